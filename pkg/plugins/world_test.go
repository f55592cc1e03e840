package plugins_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

// rule is one placement rule, which the VMs and pods of a test carry and the oracles read.
type rule string

const (
	noRule       rule = ""
	mustAvoid    rule = "required anti-affinity"
	mustJoin     rule = "required affinity"
	mustRunOn    rule = "required node affinity"
	mustSpread   rule = "hard spread"
	shouldAvoid  rule = "preferred anti-affinity"
	shouldJoin   rule = "preferred affinity"
	shouldRunOn  rule = "preferred node affinity"
	shouldSpread rule = "soft spread"
)

// about returns the rule as it concerns the pods of an app, on one host or over zones, or the nodes labelled fast.
func (r rule) about(name string) ft.PodOption {
	terms := []corev1.PodAffinityTerm{{LabelSelector: app(name), TopologyKey: corev1.LabelHostname}}
	weighted := []corev1.WeightedPodAffinityTerm{{Weight: 10, PodAffinityTerm: terms[0]}}
	fast := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "fast", Operator: corev1.NodeSelectorOpExists}}}
	var affinity corev1.Affinity
	switch r {
	case noRule:
		return func(*corev1.Pod) {}
	case mustSpread:
		return spreadOver(name, corev1.LabelTopologyZone, corev1.DoNotSchedule)
	case shouldSpread:
		return spreadOver(name, corev1.LabelTopologyZone, corev1.ScheduleAnyway)
	case mustAvoid:
		return apart(name)
	case mustJoin:
		affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	case shouldAvoid:
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: weighted}
	case shouldJoin:
		affinity.PodAffinity = &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: weighted}
	case mustRunOn:
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{fast}}}
	case shouldRunOn:
		affinity.NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 10, Preference: fast}}}
	}
	return func(pod *corev1.Pod) { pod.Spec.Affinity = &affinity }
}

// world is a cluster of nodes with 10 cores and 100 GiB, whose readings follow its workloads.
type world struct {
	*ft.Cluster
	workloads []*workload
	// background is the cores that a node uses by itself.
	background map[string]float64
}

type workload struct {
	name, app string
	pod       *corev1.Pod
	vm        *ft.VM
	cores     float64
	gibibytes float64
	// nightly is the cores that it adds for two hours of each night.
	nightly float64
	rule    rule
	// target is the app that its rule is about.
	target string
}

func newWorld(nodes ...string) *world {
	return &world{Cluster: ft.NewCluster(nodes...), background: map[string]float64{}}
}

// addVM adds a VM of the app that its name begins with, up to any dash.
func (w *world) addVM(name, node string, cores float64, r rule, target string, options ...ft.PodOption) *workload {
	group, _, _ := strings.Cut(name, "-")
	vm := w.AddVM(name, node, append(options, ft.Labelled("app", group), r.about(target))...)
	vm.VMI.Spec.Affinity, vm.VMI.Spec.TopologySpreadConstraints = vm.Pod.Spec.Affinity, vm.Pod.Spec.TopologySpreadConstraints
	w.workloads = append(w.workloads, &workload{name: name, app: group, pod: vm.Pod, vm: &vm, cores: cores, gibibytes: 2, rule: r, target: target})
	return w.workloads[len(w.workloads)-1]
}

func (w *world) addReplicas(name string, nodes []string, cores float64, r rule, target string, options ...ft.PodOption) {
	for _, pod := range w.AddReplicas(name, nodes, append(options, r.about(target))...) {
		w.workloads = append(w.workloads, &workload{name: pod.Name, app: name, pod: pod, cores: cores, gibibytes: 2, rule: r, target: target})
	}
}

func (l *workload) node() string { return l.pod.Spec.NodeName }

func (l *workload) moveTo(node string) {
	if l.pod.Spec.NodeName = node; l.vm != nil {
		l.vm.VMI.Status.NodeName = node
	}
}

func (w *world) workloadOf(move framework.PlannedMove) *workload {
	return w.workloads[slices.IndexFunc(w.workloads, func(l *workload) bool { return l.pod.Name == move.Pod })]
}

// use returns the shares of a node's CPU and memory that are wanted.
func (w *world) use(node string) (cpu, memory float64) {
	cpu = w.background[node] / 10
	for _, l := range w.workloads {
		if l.node() == node {
			cpu, memory = cpu+l.cores/10, memory+l.gibibytes/100
		}
	}
	return cpu, memory
}

// plan gives exact readings, and plans a cycle.
func (w *world) plan(t testing.TB, planner *framework.Planner) ft.Result {
	t.Helper()
	w.Loads = nil
	for _, request := range planner.Needs().Loads {
		load := &cluster.Load{Request: request, Nodes: map[string]cluster.NodeLoad{}, Pods: map[string]cluster.PodLoad{}}
		for _, l := range w.workloads {
			load.Pods["default/"+l.pod.Name] = cluster.PodLoad{CPU: l.cores, Memory: l.gibibytes * (1 << 30)}
		}
		for _, node := range w.Nodes {
			cpu, memory := w.use(node.Name)
			load.Nodes[node.Name] = cluster.NodeLoad{Reading: cluster.Reading{Time: w.Time, CPU: min(cpu, 1), Memory: min(memory, 1)}}
		}
		if request.History > 0 {
			load.History = w.history(request.History)
		}
		w.Loads = append(w.Loads, load)
	}
	return w.Plan(t, planner)
}

func (w *world) history(span time.Duration) *cluster.LoadHistory {
	history := new(cluster.LoadHistory).Extend(w.Time, span)
	for _, l := range w.workloads {
		set := history.SetPod
		if l.vm != nil {
			set = history.SetVM
		}
		for at := w.Time.Add(-span); !at.After(w.Time); at = at.Add(cluster.HistoryStep) {
			cores := l.cores
			if at.Hour() == 2 || at.Hour() == 3 {
				cores += l.nightly
			}
			set("default/"+l.name, at.Truncate(cluster.HistoryStep), cores)
		}
	}
	return history.History()
}

// want fails the test unless the plan's moves, as "NAME to NODE", are those given.
func (w *world) want(t *testing.T, planner *framework.Planner, want ...string) ft.Result {
	t.Helper()
	result := w.plan(t, planner)
	var got []string
	for _, move := range result.Moves {
		got = append(got, w.workloadOf(move).name+" to "+move.To)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the moves are %q, want %q; stays: %v", got, want, result.Stays)
	}
	return result
}

// enabled is a strategy with its args.
type enabled struct {
	point      framework.Point
	name, args string
}

const byCPU = "metricsUtilization: {loadProfile: CPUUsage}, "

var (
	nodeTaints     = enabled{framework.DeschedulePoint, "RemovePodsViolatingNodeTaints", ""}
	nodeAffinity   = enabled{framework.DeschedulePoint, "RemovePodsViolatingNodeAffinity", bothAffinities}
	antiAffinity   = enabled{framework.DeschedulePoint, "RemovePodsViolatingInterPodAntiAffinity", ""}
	affinityRules  = enabled{framework.DeschedulePoint, "AffinityRules", ""}
	duplicates     = enabled{framework.BalancePoint, "RemoveDuplicates", ""}
	topologySpread = enabled{framework.BalancePoint, "RemovePodsViolatingTopologySpreadConstraint", bothSpreads}
	packing        = enabled{framework.BalancePoint, "HighNodeUtilization", "thresholds: {cpu: 30}"}
	softTaints     = enabled{framework.BalancePoint, "SoftTainter", ""}
	byRequests     = enabled{framework.BalancePoint, "LowNodeUtilization", "thresholds: {cpu: 30}, targetThresholds: {cpu: 60}"}
	byUse          = enabled{framework.BalancePoint, "LowNodeUtilization", byCPU + "thresholds: {MetricResource: 40}, targetThresholds: {MetricResource: 60}"}
	byMeanUse      = enabled{framework.BalancePoint, "LowNodeUtilization", byCPU + "useDeviationThresholds: true, thresholds: {MetricResource: 0}, targetThresholds: {MetricResource: 10}"}
	byHistory      = enabled{byMeanUse.point, byMeanUse.name, byMeanUse.args + ", history: 24h"}
)

// policyOf returns a policy with a profile for each list of strategies.
func policyOf(profiles ...[]enabled) string {
	text := "metricsProviders: [{source: Prometheus, prometheus: {url: \"https://prometheus.invalid\"}}]\nprofiles:\n"
	for i, strategies := range profiles {
		configs, names := "{name: DefaultEvictor, args: {evictLocalStoragePods: true}}", map[framework.Point]string{}
		configs += ", {name: KubeVirtMigrationEvictor, args: {migrationCooldown: 1s, maxMigrationCooldown: 1s}}"
		for _, s := range strategies {
			configs += fmt.Sprintf(", {name: %s, args: {%s}}", s.name, s.args)
			names[s.point] += s.name + ", "
		}
		var sets []string
		for point, list := range names {
			sets = append(sets, fmt.Sprintf("%s: {enabled: [%s]}", point, list))
		}
		text += fmt.Sprintf("- {name: p%d, pluginConfig: [%s], plugins: {%s}}\n", i, configs, strings.Join(sets, ", "))
	}
	return text
}

func running(t testing.TB, strategies ...enabled) *framework.Planner {
	t.Helper()
	return ft.Planner(t, plugins.Builtin(), policyOf(strategies))
}

// generous returns a KubeVirt that runs ten migrations at once, from one node too.
func generous() *kubevirtv1.KubeVirt {
	kubeVirt := &kubevirtv1.KubeVirt{}
	kubeVirt.Spec.Configuration.MigrationConfiguration = &kubevirtv1.MigrationConfiguration{
		ParallelMigrationsPerCluster: new(uint32(10)), ParallelOutboundMigrationsPerNode: new(uint32(10)),
	}
	return kubeVirt
}
