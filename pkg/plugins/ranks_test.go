package plugins_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func (w *world) taint(node string, effect corev1.TaintEffect) {
	w.Node(node).Spec.Taints = append(w.Node(node).Spec.Taints, corev1.Taint{Key: "reserved", Effect: effect})
}

func (l *workload) pin() { l.vm.VMI.Status.Conditions[0].Status = corev1.ConditionFalse }

func TestAVMThatMustLeaveGoesToTheColdestNodeWhicheverProfileKnowsTheLoad(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.taint("a", corev1.TaintEffectNoSchedule)
	w.addVM("vm", "a", 1, noRule, "")
	w.addVM("idle", "c", 0, noRule, "", ft.Requesting("5", "2Gi"))
	w.background = map[string]float64{"b": 9.5, "c": 0.5}
	planner := ft.Planner(t, plugins.Builtin(), policyOf([]enabled{nodeTaints}, []enabled{byUse}))
	w.want(t, planner, "vm to c")

	// A hot node is still better than none.
	w.Node("c").Spec.Unschedulable = true
	w.want(t, planner, "vm to b")
}

func TestAPreferNoScheduleTaintIsLeftOnlyForACoolNodeWithoutOne(t *testing.T) {
	w := newWorld("a", "b")
	w.taint("a", corev1.TaintEffectPreferNoSchedule)
	w.addVM("vm", "a", 1, noRule, "")
	planner := running(t, enabled{nodeTaints.point, nodeTaints.name, "includePreferNoSchedule: true"}, byUse)
	w.want(t, planner, "vm to b")

	w.background["b"] = 5.5
	w.want(t, planner).WantStay(t, "vm", framework.CodeWouldOverheat)

	w.background["b"] = 0
	w.taint("b", corev1.TaintEffectPreferNoSchedule)
	w.want(t, planner).WantStay(t, "vm", "NoBetterNode")
}

func TestNoMoveTakesMoreMemoryThanANodeReallyHasFree(t *testing.T) {
	w := newWorld("a", "b")
	w.taint("a", corev1.TaintEffectNoSchedule)
	w.addVM("vm", "a", 1, noRule, "").gibibytes = 30
	w.addVM("swollen", "b", 0, noRule, "").gibibytes = 80
	w.want(t, running(t, nodeTaints, byUse)).WantStay(t, "vm", "OutOfMemory")
}

func TestAVMWithNoReadingOfItsMemoryCountsWithItsRequest(t *testing.T) {
	for _, balancer := range []enabled{byUse, byHistory} {
		w := newWorld("a", "b")
		w.taint("a", corev1.TaintEffectNoSchedule)
		for _, name := range []string{"vm-0", "vm-1"} {
			w.addVM(name, "a", 1, noRule, "", ft.Requesting("1", "20Gi")).gibibytes = 0
		}
		w.addVM("swollen", "b", 0, noRule, "").gibibytes = 60
		w.want(t, running(t, nodeTaints, balancer), "vm-0 to b").WantStay(t, "vm-1", "OutOfMemory")
	}
}

func TestAThresholdThatTheMetricsAPICannotMeasureIsIgnoredWithAWarning(t *testing.T) {
	for thresholds, want := range map[string][]string{"cpu: 60, example.com/gpu: 60": {"vm to b"}, "example.com/gpu: 60": nil} {
		p, problems := policy.Read("policy.yaml", fmt.Appendf(nil, `
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders: [{source: KubernetesMetrics}]
profiles:
- name: p
  pluginConfig:
  - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
  - {name: LowNodeUtilization, args: {thresholds: {%s}, targetThresholds: {%[1]s}, metricsUtilization: {source: KubernetesMetrics}}}
  plugins: {balance: {enabled: [LowNodeUtilization]}}`, thresholds))
		must(t, problems.Err())
		planner, problems := framework.NewPlanner(plugins.Builtin(), p)
		if len(problems) != 1 || problems[0].Severity != policy.Warning || !strings.Contains(problems[0].Message, "is ignored") {
			t.Fatalf("the problems are %v, want one warning", problems)
		}
		w := newWorld("a", "b")
		w.addVM("vm", "a", 3, noRule, "")
		w.background["a"] = 5
		w.want(t, planner, want...)
	}
}

func TestNoPreferenceIsFollowedOntoANodeThatWouldBeHot(t *testing.T) {
	for _, test := range []struct {
		rule     rule
		strategy enabled
	}{{shouldSpread, topologySpread}, {shouldRunOn, nodeAffinity}, {shouldAvoid, affinityRules}} {
		w := newWorld("a", "b")
		w.Node("a").Labels[corev1.LabelTopologyZone], w.Node("b").Labels[corev1.LabelTopologyZone], w.Node("b").Labels["fast"] = "east", "west", "yes"
		w.addVM("db-0", "a", 1, test.rule, "db").pin()
		w.addVM("db-1", "a", 1, test.rule, "db")
		w.want(t, running(t, test.strategy, byUse), "db-1 to b")
		w.background["b"] = 5.5
		if codes := w.want(t, running(t, test.strategy, byUse)).Codes("db-1"); !slices.Contains(codes, framework.CodeWouldOverheat) {
			t.Errorf("%s: db-1 stays for %v", test.rule, codes)
		}
	}
}

func TestAPreferenceGivesWayToContentionOnlyWhenNoOtherMoveWillDo(t *testing.T) {
	for _, carrier := range []string{"the VM that moves", "its neighbour"} {
		w := newWorld("a", "b")
		rules := map[string]rule{carrier: shouldAvoid}
		w.addVM("db-0", "a", 3.5, rules["the VM that moves"], "db")
		w.addVM("db-1", "b", 0.1, rules["its neighbour"], "db")
		planner := running(t, byUse)

		w.background["a"] = 3.5
		w.want(t, planner).WantStay(t, "db-0", framework.CodePreferenceLost)
		w.background["a"] = 5.6
		if moves := w.want(t, planner, "db-0 to b").Moves; len(moves) == 1 && moves[0].Rank != framework.Contention {
			t.Errorf("the move has the rank %s", moves[0].Rank)
		}
		w.background["a"] = 2.3
		w.addVM("other", "a", 3.3, noRule, "")
		w.want(t, planner, "other to b")
	}
}

func TestAVMIsSentPastAColderNodeToOneThatItsPreferencesFavour(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.addVM("db-0", "a", 2, shouldAvoid, "db")
	w.addVM("db-1", "b", 0.1, shouldAvoid, "db")
	w.background = map[string]float64{"a": 5, "c": 2}
	w.want(t, running(t, byUse), "db-0 to c")
}

func TestVMsThatMustStayTogetherMoveTogetherInOrderOrStay(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.addVM("cache", "a", 2, noRule, "")
	front := w.addVM("front", "a", 0.1, mustJoin, "app")
	w.addVM("app", "a", 0.1, mustJoin, "cache", ft.Requesting("100m", "40Gi"))
	w.addVM("large", "b", 0, noRule, "", ft.Requesting("100m", "70Gi")).pin()
	w.background = map[string]float64{"a": 5, "c": 1}
	w.KubeVirt.Resource = generous()
	planner := running(t, byUse)
	plan := w.want(t, planner, "cache to c", "app to c", "front to c")

	w.Loads = nil
	again, err := planner.Recheck(t.Context(), &w.Snapshot, plan.Moves)
	must(t, err)
	if len(again.Moves) != 3 || len(again.Stays) > 0 {
		t.Errorf("checked again, the group is %v, with the stays %v", again.Moves, again.Stays)
	}
	front.pin()
	again, err = planner.Recheck(t.Context(), &w.Snapshot, plan.Moves)
	must(t, err)
	if len(again.Moves) > 0 {
		t.Errorf("a part of the group would start: %v", again.Moves)
	}
	w.want(t, planner).WantStay(t, "cache", framework.CodeStaysTogether)
}

func TestAGroupThatExceedsALimitDoesNotHoldUpOtherMoves(t *testing.T) {
	w := newWorld("a", "b")
	w.addVM("cache", "a", 2, noRule, "")
	w.addVM("app-0", "a", 0.1, mustJoin, "cache")
	w.addVM("app-1", "a", 0.1, mustJoin, "cache")
	w.addVM("other", "a", 1, noRule, "")
	w.background["a"] = 3.5
	w.want(t, running(t, byUse), "other to b").WantStay(t, "cache", framework.CodeStaysTogether)
}

func TestAPodIsNotEvictedFromOneThatRequiresIt(t *testing.T) {
	w := newWorld("a", "b")
	w.addReplicas("cache", []string{"a"}, 1, noRule, "", ft.Requesting("4", "1Gi"))
	w.addReplicas("app", []string{"a"}, 1, mustJoin, "cache", ft.Requesting("3", "1Gi"))
	w.want(t, running(t, byRequests)).WantStay(t, "cache-0", framework.CodeStaysTogether)
}

func TestAVMDoesNotLeaveAZoneEmptyThatAHardSpreadNeeds(t *testing.T) {
	w := newWorld("a", "b")
	w.Node("a").Labels[corev1.LabelTopologyZone], w.Node("b").Labels[corev1.LabelTopologyZone] = "east", "west"
	w.addVM("db-0", "a", 2, mustSpread, "db")
	w.addVM("db-1", "b", 0.1, mustSpread, "db")
	w.background["a"] = 7
	w.want(t, running(t, byUse)).WantStay(t, "db-0", framework.CodeNoNodeFits, cluster.SpreadViolated)
}

func TestPackingAndSpreadingDoNotUndoEachOther(t *testing.T) {
	w := newWorld("a", "b")
	w.addReplicas("web", []string{"a"}, 1, noRule, "", ft.Requesting("3", "1Gi"))
	w.addReplicas("db", []string{"b"}, 1, noRule, "", ft.Requesting("4", "1Gi"))
	w.want(t, running(t, packing), "web-0 to b")
	w.want(t, running(t, packing, byRequests)).WantStay(t, "web-0", "NoBetterNode", framework.CodeWouldOverheat)

	w = newWorld("a", "b")
	w.addReplicas("web", []string{"a", "b"}, 1, noRule, "")
	w.want(t, running(t, packing, duplicates)).WantStay(t, "web-1", "NoBetterNode", "HasItsShare")
	w.workloads[1].moveTo("a")
	w.want(t, running(t, packing, duplicates)).WantStay(t, "web-1", "NoBetterNode", "KeptEmpty")
}

func expanded(t *testing.T, options policy.Options) *framework.Planner {
	p, problems := options.Expand()
	must(t, problems.Err())
	planner, problems := framework.NewPlanner(plugins.Builtin(), p)
	must(t, problems.Err())
	return planner
}

func TestCompactAndScalePacksByRealLoadWhenItIsGivenASource(t *testing.T) {
	w := newWorld("a", "b")
	w.addVM("left", "a", 5, noRule, "")
	right := w.addVM("right", "b", 5, noRule, "")
	options := policy.Options{Profiles: []string{"CompactAndScale", "EvictPodsWithLocalStorage"}}
	w.want(t, expanded(t, options), "right to a")
	options.PrometheusURL = "https://prometheus.invalid"
	planner := expanded(t, options)
	w.want(t, planner).WantStay(t, "right", "NoBetterNode", framework.CodeWouldOverheat)
	right.cores = 2
	w.want(t, planner, "right to a")

	w.Loads = nil
	w.Plan(t, planner).WantStay(t, "right", "NoBetterNode", "LoadUnknown")
}

func TestBesideTheKubeVirtProfileTheOtherProfilesMoveVMs(t *testing.T) {
	w := newWorld("a", "b")
	w.taint("a", corev1.TaintEffectNoSchedule)
	w.addVM("vm", "a", 1, noRule, "")
	w.addVM("anchored", "a", 1, noRule, "", ft.Annotated(consent.PreferNoEviction, "true"))
	w.addReplicas("web", []string{"a", "b"}, 0.1, noRule, "")
	options := policy.Options{Profiles: []string{"AffinityAndTaints", "KubeVirtRelieveAndMigrate"}, PrometheusURL: "https://prometheus.invalid"}
	if got := w.plan(t, expanded(t, options)).Moved(); !slices.Equal(got, []string{"vm", "web-0"}) {
		t.Errorf("%v move", got)
	}
	options.VMsOnly = true
	w.want(t, expanded(t, options), "vm to b").WantStay(t, "web-0", "NotAVM")
}

func TestAPodIsNotEvictedTowardANodeThatTheSchedulerWouldPassOver(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.Node("a").Labels["fast"] = "yes"
	w.addReplicas("web", []string{"a", "a"}, 1, shouldRunOn, "")
	w.want(t, running(t, duplicates)).WantStay(t, "web-1", "NoBetterNode", framework.CodePreferenceLost)

	// Every replacement would land on b, the one node without a soft taint, and it has room for one in its share.
	w = newWorld("a", "b", "c")
	w.addReplicas("web", []string{"a", "a", "a"}, 1, noRule, "")
	w.writeTaints([]framework.TaintChange{{Node: "a", Add: []string{cluster.SoftTaintPrefix + "warm"}}, {Node: "c", Add: []string{cluster.SoftTaintPrefix + "warm"}}})
	w.want(t, running(t, duplicates), "web-2 to b").WantStay(t, "web-1", "NoBetterNode", framework.CodePassedOver)
}

func TestNodesThatCouldTakeNothingDoNotLowerTheMean(t *testing.T) {
	const kvm = "devices.kubevirt.io/kvm"
	for name, reserve := range map[string]func(*world, string){
		"cordoned":      func(w *world, node string) { w.Node(node).Spec.Unschedulable = true },
		"tainted":       func(w *world, node string) { w.taint(node, corev1.TaintEffectNoSchedule) },
		"avoided":       func(w *world, node string) { w.taint(node, corev1.TaintEffectPreferNoSchedule) },
		"without KVM":   func(w *world, node string) { delete(w.Node(node).Status.Allocatable, kvm) },
		"another pool":  func(w *world, node string) { delete(w.Node(node).Labels, "fast") },
		"being deleted": func(w *world, node string) { w.Node(node).DeletionTimestamp = &w.Node(node).CreationTimestamp },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b", "x", "y", "z")
			for _, node := range w.Nodes {
				node.Labels["fast"], node.Status.Allocatable = "yes", node.Status.Allocatable.DeepCopy()
				node.Status.Allocatable[kvm] = resource.MustParse("100")
			}
			for _, node := range []string{"x", "y", "z"} {
				reserve(w, node)
			}
			w.addVM("vm", "a", 1.5, mustRunOn, "").pod.Spec.Containers[0].Resources.Requests[kvm] = resource.MustParse("1")
			w.background = map[string]float64{"a": 6, "b": 4}
			w.want(t, running(t, byMeanUse), "vm to b")
		})
	}
}

func TestNodesWithoutAResourceAreNoPartOfItsMean(t *testing.T) {
	const gpu = "example.com/gpu"
	w := newWorld("a", "b", "x", "y", "z")
	for _, node := range w.Nodes[:2] {
		node.Status.Allocatable = node.Status.Allocatable.DeepCopy()
		node.Status.Allocatable[gpu] = resource.MustParse("8")
	}
	w.addReplicas("train", strings.Fields("a a a a a a b b"), 1, noRule, "", func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse("1")
	})
	args := fmt.Sprintf("useDeviationThresholds: true, thresholds: {%s: 10}, targetThresholds: {%[1]s: 10}", gpu)
	w.want(t, running(t, enabled{framework.BalancePoint, "LowNodeUtilization", args}), "train-0 to b", "train-1 to b")
}

func TestAProtectedVMMovesLastAndIsSparedBusyNeighbours(t *testing.T) {
	protect := ft.Annotated(consent.Protect, "true")
	w := newWorld("a", "b", "c")
	w.taint("a", corev1.TaintEffectNoSchedule)
	w.addVM("trading", "b", 0.1, noRule, "", protect)
	busy := w.addVM("busy", "a", 2, noRule, "")
	w.background["c"] = 2
	planner := running(t, nodeTaints, byUse)
	w.want(t, planner, "busy to c")
	busy.cores = 0.1
	w.want(t, planner, "busy to b")
	busy.cores, w.Node("c").Spec.Unschedulable = 2, true
	w.want(t, planner, "busy to b")

	w = newWorld("a", "b")
	w.addVM("db-0", "a", 2, mustAvoid, "db")
	w.addVM("db-1", "a", 3, mustAvoid, "db", protect)
	w.background["a"] = 2.5
	w.want(t, running(t, affinityRules), "db-0 to b")
	w.want(t, running(t, byUse), "db-0 to b")
}
