package upstream_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/nodeutilization"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/upstream"
)

const (
	scriptedProfile = "profiles: [{name: p, plugins: {deschedule: {enabled: [Scripted]}}}]\n"
	metricsAPI      = "metricsProviders: [{source: KubernetesMetrics}]"
)

func TestAPluginThatIsBuiltOnceKeepsItsWatchAndSeesEachCycle(t *testing.T) {
	var watches []context.Context
	var seen []string
	once := upstream.Define[scripted, *metav1.Status](upstream.Plugin{
		Name: "Scripted", BuildOnce: true,
		New: func(ctx context.Context, _ runtime.Object, h frameworktypes.Handle) (frameworktypes.Plugin, error) {
			watches = append(watches, ctx)
			pods, collector, events := h.SharedInformerFactory().Core().V1().Pods(), h.MetricsCollector(), 0
			lister := pods.Lister()
			_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { events++ }, DeleteFunc: func(any) { events++ }})
			return scripted{handle: h, script: func(ctx context.Context, h frameworktypes.Handle) error {
				listed, listErr := lister.List(labels.Everything())
				usage, usageErr := collector.AllNodesUsage()
				seen = append(seen, fmt.Sprint(listed[0].Name, " ", events, " ", usage["a"]["cpu"]))
				return errors.Join(listErr, usageErr, evict(ctx, h, listed[0]))
			}}, err
		},
	})
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a")
	planner := ft.Planner(t, framework.Registry{once}, scriptedProfile+metricsAPI)
	if len(watches) > 0 {
		t.Error("checking the policy opened a watch")
	}
	for _, cpu := range []float64{0.1, 0.9} {
		c.SetLoad("a", cluster.Reading{CPU: cpu})
		c.Advance(t, c.Plan(t, planner), time.Minute)
		goruntime.GC()
	}
	if got, want := fmt.Sprint(seen), "[web 1 1 web-next 3 9]"; got != want || len(watches) != 1 || watches[0].Err() != nil {
		t.Fatalf("it saw %s, want %s; its watches are %v", got, want, watches)
	}

	c.Run(t, ft.ProposeAll, "")
	apitest.Eventually(t, "the watch of a policy that was replaced ends", func() bool {
		goruntime.GC()
		return watches[0].Err() != nil
	})
}

func TestTheCollectorAndPrometheusAreNilWhereThePolicyLacksTheirProviders(t *testing.T) {
	result := plan(t, ft.NewCluster("a", "b"), "", hosted(cluster.Needs{}, func(_ context.Context, h frameworktypes.Handle) error {
		return fmt.Errorf("nil: %t %t", h.MetricsCollector() == nil, h.PrometheusClient() == nil)
	}))
	wantFailure(t, result, "Scripted", "nil: true true")
}

func TestUpstreamsOwnBalancerActsOnTheRealReadings(t *testing.T) {
	stock := upstream.Define[*nodeutilization.LowNodeUtilization, *nodeutilization.LowNodeUtilizationArgs](upstream.Plugin{
		Name: "Stock", New: nodeutilization.NewLowNodeUtilization,
	})
	const args = "{thresholds: {cpu: 30}, targetThresholds: {cpu: 60}, metricsUtilization: {source: KubernetesMetrics}}"
	c := ft.NewCluster("a", "b")
	for i, pod := range c.AddReplicas("web", []string{"a", "a", "a"}) {
		pod.Spec.Priority = new(int32(i))
		c.SetPodLoad(pod, cluster.PodLoad{CPU: 2})
	}
	c.SetLoad("a", cluster.Reading{CPU: 0.9})
	c.SetLoad("b", cluster.Reading{CPU: 0.1})
	c.Run(t, stock, args).WantMoved(t, "web-0", "web-1")
}

func TestOnlyAThirdPartysHostedPluginMakesARunReadTheMetricsAPI(t *testing.T) {
	own := ft.Planner(t, framework.Registry{hosted(cluster.Needs{}, nil)}, scriptedProfile+metricsAPI)
	stock := ft.Planner(t, framework.Registry{upstream.RemoveFailedPods}, "profiles: [{name: p, plugins: {deschedule: {enabled: [RemoveFailedPods]}}}]\n"+metricsAPI)
	if len(own.Needs().Loads) != 1 || len(stock.Needs().Loads) != 0 {
		t.Errorf("they need %v and %v", own.Needs().Loads, stock.Needs().Loads)
	}
}
