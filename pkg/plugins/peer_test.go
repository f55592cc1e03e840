package plugins_test

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	podutil "sigs.k8s.io/descheduler/pkg/descheduler/pod"
	frameworkfake "sigs.k8s.io/descheduler/pkg/framework/fake"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/nodeutilization"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/podlifetime"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removeduplicates"
	failed "sigs.k8s.io/descheduler/pkg/framework/plugins/removefailedpods"
	restarts "sigs.k8s.io/descheduler/pkg/framework/plugins/removepodshavingtoomanyrestarts"
	antiaffinity "sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatinginterpodantiaffinity"
	affinity "sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodeaffinity"
	taints "sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodetaints"
	spread "sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingtopologyspreadconstraint"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// strategy is one of upstream's ten.
type strategy struct {
	name      string
	point     framework.Point
	build     pluginregistry.PluginBuilder
	defaults  pluginregistry.PluginArgDefaulter
	emptyArgs runtime.Object
	// args are the choices, as YAML, that both implementations are given.
	args []string
	// goal is nil for a strategy that is hosted, and so chooses no node.
	goal oracle
}

const (
	bothAffinities = `nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]`
	bothSpreads    = `constraints: [DoNotSchedule, ScheduleAnyway]`
	onlyDefault    = `namespaces: {include: [default]}`
)

var strategies = []strategy{
	{
		podlifetime.PluginName, framework.DeschedulePoint, podlifetime.New, podlifetime.SetDefaults_PodLifeTimeArgs, &podlifetime.PodLifeTimeArgs{},
		[]string{`maxPodLifeTimeSeconds: 1`, `maxPodLifeTimeSeconds: 86400, ` + onlyDefault, `states: [Running], ownerKinds: {exclude: [Job]}`}, nil,
	},
	{
		failed.PluginName, framework.DeschedulePoint, failed.New, failed.SetDefaults_RemoveFailedPodsArgs, &failed.RemoveFailedPodsArgs{},
		[]string{``, `reasons: [Evicted]`, `minPodLifetimeSeconds: 1, excludeOwnerKinds: [Job]`}, nil,
	},
	{
		restarts.PluginName, framework.DeschedulePoint, restarts.New, restarts.SetDefaults_RemovePodsHavingTooManyRestartsArgs, &restarts.RemovePodsHavingTooManyRestartsArgs{},
		[]string{`podRestartThreshold: 3`, `podRestartThreshold: 10, states: [Running]`}, nil,
	},
	{
		taints.PluginName, framework.DeschedulePoint, taints.New, taints.SetDefaults_RemovePodsViolatingNodeTaintsArgs, &taints.RemovePodsViolatingNodeTaintsArgs{},
		[]string{``, `includePreferNoSchedule: true`, `excludedTaints: [dedicated=db]`}, nil,
	},
	{
		affinity.PluginName, framework.DeschedulePoint, affinity.New, affinity.SetDefaults_RemovePodsViolatingNodeAffinityArgs, &affinity.RemovePodsViolatingNodeAffinityArgs{},
		[]string{bothAffinities, bothAffinities + ", " + onlyDefault, bothAffinities + `, labelSelector: {matchLabels: {tier: web}}`}, nodeAffinityOracle,
	},
	{
		antiaffinity.PluginName, framework.DeschedulePoint, antiaffinity.New, antiaffinity.SetDefaults_RemovePodsViolatingInterPodAntiAffinityArgs, &antiaffinity.RemovePodsViolatingInterPodAntiAffinityArgs{},
		[]string{``, onlyDefault, `labelSelector: {matchLabels: {tier: web}}`}, antiAffinityOracle,
	},
	{
		removeduplicates.PluginName, framework.BalancePoint, removeduplicates.New, removeduplicates.SetDefaults_RemoveDuplicatesArgs, &removeduplicates.RemoveDuplicatesArgs{},
		[]string{``, onlyDefault, `excludeOwnerKinds: [Job]`}, duplicatesOracle,
	},
	{
		spread.PluginName, framework.BalancePoint, spread.New, spread.SetDefaults_RemovePodsViolatingTopologySpreadConstraintArgs, &spread.RemovePodsViolatingTopologySpreadConstraintArgs{},
		[]string{bothSpreads, bothSpreads + ", " + onlyDefault, bothSpreads + `, topologyBalanceNodeFit: false`}, spreadOracle,
	},
	{
		nodeutilization.HighNodeUtilizationPluginName, framework.BalancePoint, nodeutilization.NewHighNodeUtilization, nodeutilization.SetDefaults_HighNodeUtilizationArgs, &nodeutilization.HighNodeUtilizationArgs{},
		[]string{`thresholds: {cpu: 30}`, `thresholds: {cpu: 30}, numberOfNodes: 1`, `thresholds: {cpu: 30}, evictableNamespaces: {exclude: [other]}`}, packingOracle,
	},
	{
		nodeutilization.LowNodeUtilizationPluginName, framework.BalancePoint, nodeutilization.NewLowNodeUtilization, nodeutilization.SetDefaults_LowNodeUtilizationArgs, &nodeutilization.LowNodeUtilizationArgs{},
		[]string{`thresholds: {cpu: 30}, targetThresholds: {cpu: 60}`, `thresholds: {cpu: 30}, targetThresholds: {cpu: 60}, evictableNamespaces: {exclude: [other]}`}, balanceOracle,
	},
}

// peer runs upstream's own strategy and DefaultEvictor on filled caches, with none of our code in between.
type peer struct {
	frameworkfake.HandleImpl
	view    *cluster.View
	evicted sets.Set[string]
}

func (p *peer) Evictor() frameworktypes.Evictor { return p }

// Evict answers as the Eviction API does under the budgets of randomCluster, which allow all or nothing.
func (p *peer) Evict(_ context.Context, object *corev1.Pod, _ evictions.EvictOptions) error {
	pod := p.view.Pod(object.Namespace, object.Name)
	for _, budget := range p.view.Budgets(pod) {
		if budget.Status.DisruptionsAllowed == 0 && pod.Active() && !pod.Terminating() {
			return errors.New("too many requests")
		}
	}
	p.evicted.Insert(pod.String())
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fill[T runtime.Object](t testing.TB, informer cache.SharedIndexInformer, objects []T) {
	for _, object := range objects {
		must(t, informer.GetIndexer().Add(object))
	}
}

func runPeer(t testing.TB, s strategy, snapshot *cluster.Snapshot, argsText, evictorText string) *peer {
	ctx := klog.NewContext(t.Context(), klog.Logger{})
	factory := informers.NewSharedInformerFactory(nil, 0)
	p := &peer{view: cluster.NewView(snapshot), evicted: sets.New[string]()}
	p.SharedInformerFactoryImpl = factory
	// Upstream's own index gives pods in no fixed order, and a seed should always give the same result.
	p.GetPodsAssignedToNodeFuncImpl = func(node string, keep podutil.FilterFunc) (pods []*corev1.Pod, _ error) {
		for _, pod := range snapshot.Pods {
			if pod.Spec.NodeName == node && (keep == nil || keep(pod)) {
				pods = append(pods, pod)
			}
		}
		return pods, nil
	}
	fill(t, factory.Core().V1().Pods().Informer(), snapshot.Pods)
	fill(t, factory.Core().V1().Nodes().Informer(), snapshot.Nodes)
	fill(t, factory.Core().V1().Namespaces().Informer(), snapshot.Namespaces)
	fill(t, factory.Policy().V1().PodDisruptionBudgets().Informer(), snapshot.Budgets)

	var evictorArgs defaultevictor.DefaultEvictorArgs
	must(t, yaml.UnmarshalStrict([]byte(evictorText), &evictorArgs))
	filter, err := defaultevictor.New(ctx, &evictorArgs, p)
	must(t, err)
	p.EvictorFilterImpl = filter.(frameworktypes.EvictorPlugin)

	args := s.emptyArgs.DeepCopyObject()
	must(t, yaml.UnmarshalStrict([]byte(argsText), args))
	s.defaults(args)
	plugin, err := s.build(ctx, args, p)
	must(t, err)
	var status *frameworktypes.Status
	if s.point == framework.BalancePoint {
		status = plugin.(frameworktypes.BalancePlugin).Balance(ctx, snapshot.Nodes)
	} else {
		status = plugin.(frameworktypes.DeschedulePlugin).Deschedule(ctx, snapshot.Nodes)
	}
	if status != nil {
		must(t, status.Err)
	}
	return p
}
