package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	stockevictor "sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removeduplicates"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/defaultevictor"
	"github.com/evenkeel-io/descheduler/pkg/plugins/upstream"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// script is the body of a Deschedule plugin in upstream's style.
type script func(ctx context.Context, h frameworktypes.Handle) error

type scripted struct {
	script script
	handle frameworktypes.Handle
}

func (scripted) Name() string { return "Scripted" }

func (s scripted) Deschedule(ctx context.Context, _ []*corev1.Node) *frameworktypes.Status {
	return &frameworktypes.Status{Err: s.script(ctx, s.handle)}
}

func hosted(needs cluster.Needs, s script) framework.Definition {
	return upstream.Define[scripted, *metav1.Status](upstream.Plugin{
		Name: "Scripted", Needs: needs,
		New: func(_ context.Context, _ runtime.Object, h frameworktypes.Handle) (frameworktypes.Plugin, error) {
			return scripted{s, h}, nil
		},
	})
}

// plan runs a plugin named Scripted, under further lines of policy, and does not mind if it fails.
func plan(t *testing.T, c *ft.Cluster, more string, registry ...framework.Definition) ft.Result {
	t.Helper()
	c.AllowFailures = true
	return c.Plan(t, ft.Planner(t, registry, scriptedProfile+more))
}

func wantFailure(t *testing.T, result ft.Result, plugin, text string) {
	t.Helper()
	if len(result.Failures) != 1 || result.Failures[0].Plugin != plugin || !strings.Contains(result.Failures[0].Message, text) {
		t.Errorf("failures are %v, want one of %s that says %q", result.Failures, plugin, text)
	}
	result.WantMoved(t)
}

func evict(ctx context.Context, h frameworktypes.Handle, pod *corev1.Pod) error {
	return h.Evictor().Evict(ctx, pod, evictions.EvictOptions{Reason: "scripted"})
}

func TestAStockPluginsPicksAreProposedAndItsProtectedOnesExplained(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("old", "a")
	c.AddPod("daemon", "a", ft.OwnedBy("DaemonSet", "daemon"))
	c.AddVM("vm", "a", ft.Annotated("descheduler.alpha.kubernetes.io/evict", "true"))
	result := c.Run(t, upstream.PodLifeTime, "states: [Running]", defaultevictor.Plugin)
	result.WantMoved(t, "old")
	result.WantStay(t, "daemon", "DaemonSetPod")
	result.WantStay(t, "vm", "VMUnclaimed")
}

func TestARefusalIsNotLoggedAsAnError(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a"})
	c.AddBudget("web", 0)
	var log strings.Builder
	ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&log))))
	planner := ft.Planner(t, framework.Registry{hosted(cluster.Needs{}, func(ctx context.Context, h frameworktypes.Handle) error {
		logger := klog.FromContext(ctx).WithName("scripted").WithValues("key", "value")
		logger.Error(evict(ctx, h, c.Pods[0]), "refused")
		logger.Error(errors.New("real"), "broken")
		return nil
	})}, "profiles: [{name: p, plugins: {deschedule: {enabled: [Scripted]}}}]")
	if _, err := planner.Plan(ctx, &c.Snapshot); err != nil || strings.Contains(log.String(), "refused") || !strings.Contains(log.String(), "broken") {
		t.Errorf("got %v and the log %q", err, log.String())
	}
}

func TestOurOwnSoftTaintsAreHiddenFromHostedPlugins(t *testing.T) {
	c := ft.NewCluster("ours", "theirs")
	for _, node := range c.Nodes {
		node.Spec.Taints = []corev1.Taint{{Key: "evenkeel.io/hot", Effect: corev1.TaintEffectPreferNoSchedule}}
		c.AddPod(node.Name, node.Name)
	}
	c.Node("ours").Spec.Taints[0].Value = cluster.SoftTaintValue
	c.Run(t, upstream.RemovePodsViolatingNodeTaints, "includePreferNoSchedule: true").WantMoved(t, "theirs")
}

func TestUpstreamsDefaultsShowInTheEffectivePolicy(t *testing.T) {
	planner := ft.Planner(t, framework.Registry{upstream.RemoveFailedPods}, "profiles: [{name: p, plugins: {deschedule: {enabled: [RemoveFailedPods]}}}]")
	if args := string(planner.Policy().Profiles[0].PluginConfig[0].Args); args != `{"minPodLifetimeSeconds":3600}` {
		t.Errorf("the args are %s", args)
	}
}

func TestLimitsArriveAsUpstreamsOwnErrorTypes(t *testing.T) {
	for limit, want := range map[string]string{
		"maxNoOfPodsToEvictTotal":        "*evictions.EvictionTotalLimitError",
		"maxNoOfPodsToEvictPerNode":      "*evictions.EvictionNodeLimitError",
		"maxNoOfPodsToEvictPerNamespace": "*evictions.EvictionNamespaceLimitError",
	} {
		c := ft.NewCluster("a", "b")
		pods := c.AddReplicas("web", []string{"a", "a"})
		plan(t, c, limit+": 1", hosted(cluster.Needs{}, func(ctx context.Context, h frameworktypes.Handle) error {
			first := evict(ctx, h, pods[0])
			passes := h.Evictor().Filter(pods[1]) && h.Evictor().PreEvictionFilter(pods[1])
			if got := fmt.Sprintf("%T", evict(ctx, h, pods[1])); first != nil || !passes || got != want {
				t.Errorf("%s: got %v, %t and %s, want nil, true and %s", limit, first, passes, got, want)
			}
			return nil
		})).WantMoved(t, "web-0")
	}
}

func TestTheEvictorsFiltersGiveTheFrameworksVerdicts(t *testing.T) {
	c := ft.NewCluster("a", "b")
	daemon, budgeted := c.AddPod("daemon", "a", ft.OwnedBy("DaemonSet", "daemon")), c.AddReplicas("web", []string{"a"})[0]
	c.AddBudget("web", 0)
	namesake := c.AddPod("plain", "a").DeepCopy()
	namesake.UID = "another"
	c.Run(t, hosted(cluster.Needs{}, func(ctx context.Context, h frameworktypes.Handle) error {
		e := h.Evictor()
		if e.Filter(daemon) || !e.Filter(budgeted) || e.PreEvictionFilter(budgeted) || evict(ctx, h, namesake) == nil {
			return errors.New("a wrong verdict")
		}
		return nil
	}), "", defaultevictor.Plugin).WantMoved(t)
}

func evictAllAtOnce(ctx context.Context, h frameworktypes.Handle) error {
	var group sync.WaitGroup
	pods, err := h.GetPodsAssignedToNodeFunc()("a", nil)
	for _, pod := range pods {
		group.Go(func() {
			if _, err := h.GetPodsAssignedToNodeFunc()("a", h.Evictor().Filter); err == nil {
				_ = evict(ctx, h, pod)
			}
		})
	}
	group.Wait()
	return err
}

func TestEvictionsFromManyGoroutinesKeepToTheLimit(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 100))
	if result := plan(t, c, "maxNoOfPodsToEvictPerNode: 60", hosted(cluster.Needs{}, evictAllAtOnce)); len(result.Moves) != 60 || len(result.Stays) != 40 {
		t.Errorf("%d moves and %d stays, want 60 and 40", len(result.Moves), len(result.Stays))
	}
}

type panicky struct{}

func (panicky) Filter(*framework.Cycle, *cluster.Pod) []cluster.Reason { panic("boom") }

func TestAFiltersPanicOnAPluginsGoroutineIsBlamedOnTheFilter(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "a"})
	filter := framework.Define("Panicky", func(struct{}) (panicky, error) { return panicky{}, nil }).ByDefault()
	wantFailure(t, plan(t, c, "", hosted(cluster.Needs{}, evictAllAtOnce), filter), "Panicky", "boom")
}

func TestAHandleThatOutlivesItsTurnCannotEvict(t *testing.T) {
	c := ft.NewCluster("a", "b")
	pod := c.AddPod("web", "a")
	var kept frameworktypes.Handle
	result := plan(t, c, "", hosted(cluster.Needs{}, func(_ context.Context, h frameworktypes.Handle) error {
		kept = h
		return nil
	}))
	if evict(t.Context(), kept, pod) == nil {
		t.Error("the eviction was accepted")
	}
	result.WantMoved(t)
}

var stockFilter = upstream.Define[*stockevictor.DefaultEvictor, *stockevictor.DefaultEvictorArgs](upstream.Plugin{
	Name: "StockEvictor", New: stockevictor.New, Validate: stockevictor.ValidateDefaultEvictorArgs,
})

func TestUpstreamsOwnDefaultEvictorRunsAsAFilter(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("free", []string{"a", "a"})
	c.AddPod("single", "a")
	c.AddReplicas("important", []string{"a", "a"}, ft.WithPriority(500))
	c.AddReplicas("elsewhere", []string{"a", "a"}, ft.InNamespace("other"))
	c.PriorityClasses = append(c.PriorityClasses, priorityClass("high", 500))
	result := c.Run(t, stockFilter, `
minReplicas: 2
nodeFit: true
priorityThreshold: {name: high}
namespaceLabelSelector: {matchLabels: {kubernetes.io/metadata.name: default}}`, ft.ProposeAll)
	result.WantMoved(t, "free-0", "free-1")
	result.WantStay(t, "single", "RefusedByPlugin")
}

func TestAFilterThatCannotBeBuiltLetsNothingMoveAndFailsOnce(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a")
	c.AddPod("db", "a")
	c.AllowFailures = true
	result := c.Run(t, stockFilter, "priorityThreshold: {name: missing}", ft.ProposeAll)
	result.WantStay(t, "web", "PluginFailed")
	wantFailure(t, result, "StockEvictor", `"missing" not found`)
}

func TestUpstreamsOwnBalancePluginRunsAtItsPointAlone(t *testing.T) {
	stock := upstream.Define[*removeduplicates.RemoveDuplicates, *removeduplicates.RemoveDuplicatesArgs](upstream.Plugin{Name: "Stock", New: removeduplicates.New})
	if points := stock.Points(); !slices.Equal(points, []framework.Point{framework.BalancePoint}) {
		t.Errorf("its points are %v", points)
	}
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "a"})
	c.Run(t, stock, "").WantMoved(t, "web-1")
}

func TestWhatAConstructorGetsWrongIsReportedWhenThePolicyIsLoaded(t *testing.T) {
	for want, construct := range map[string]func(frameworktypes.Handle) error{
		"bad args": func(frameworktypes.Handle) error { return errors.New("bad args") },
		"Needs.Resources": func(h frameworktypes.Handle) error {
			h.SharedInformerFactory().Apps().V1().Deployments().Lister()
			return nil
		},
		"Needs.Loads": func(h frameworktypes.Handle) error {
			_, _, _ = h.PrometheusClient().Do(t.Context(), nil)
			return nil
		},
	} {
		definition := upstream.Define[scripted, *metav1.Status](upstream.Plugin{
			Name: "Scripted",
			New: func(_ context.Context, _ runtime.Object, h frameworktypes.Handle) (frameworktypes.Plugin, error) {
				return scripted{}, construct(h)
			},
		})
		_, problems := framework.NewPlanner(framework.Registry{definition}, &policy.Policy{Profiles: []policy.Profile{{PluginConfig: []policy.PluginConfig{{Name: "Scripted"}}}}})
		if !strings.Contains(fmt.Sprint(problems.Err()), want) {
			t.Errorf("got %v, want %q", problems.Err(), want)
		}
	}
}
