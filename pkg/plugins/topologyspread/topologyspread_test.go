package topologyspread_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/defaultevictor"
	"github.com/evenkeel-io/descheduler/pkg/plugins/topologyspread"
)

const (
	zone, host = corev1.LabelTopologyZone, corev1.LabelHostname
	hard, soft = corev1.DoNotSchedule, corev1.ScheduleAnyway
	both       = "constraints: [DoNotSchedule, ScheduleAnyway]"
)

// zoned returns a cluster in which the first letter of a node's name is its zone.
func zoned(nodes string) *ft.Cluster {
	c := ft.NewCluster(strings.Fields(nodes)...)
	for _, node := range c.Nodes {
		node.Labels[zone] = node.Name[:1]
	}
	return c
}

func over(key string, kind corev1.UnsatisfiableConstraintAction, changes ...func(*corev1.TopologySpreadConstraint)) ft.PodOption {
	constraint := corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: kind, LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": "web"}),
	}
	for _, change := range changes {
		change(&constraint)
	}
	return func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, constraint)
	}
}

func web(c *ft.Cluster, nodes string, options ...ft.PodOption) []*corev1.Pod {
	return c.AddReplicas("web", strings.Fields(nodes), options...)
}

func run(t *testing.T, c *ft.Cluster, args string) ft.Result {
	t.Helper()
	return c.Run(t, topologyspread.Plugin, args, defaultevictor.Plugin)
}

func TestTheFullestDomainGivesSoThatFewestPodsMove(t *testing.T) {
	c := zoned("a b c")
	web(c, "a a a a a b b b", over(zone, hard))
	run(t, c, "").WantMoved(t, "web-4", "web-3")
}

func TestTheLowestPriorityMovesFirst(t *testing.T) {
	c := zoned("a b")
	web(c, "a a a", over(zone, hard), ft.WithPriority(100))[1].Spec.Priority = new(int32(1))
	run(t, c, "").WantMoved(t, "web-1")
}

func TestProtectedPodsAndPodsOutOfScopeCount(t *testing.T) {
	c := zoned("a b")
	pods := web(c, "a a a b b", over(zone, soft))
	pods[3].OwnerReferences, pods[4].Labels["frozen"] = nil, "true"
	run(t, c, both+"\nlabelSelector: {matchExpressions: [{key: frozen, operator: DoesNotExist}]}").WantMoved(t)
}

func TestOnlyPodsThatCarryTheConstraintMove(t *testing.T) {
	c := zoned("a b")
	over(zone, hard)(web(c, "a a a a a")[0])
	run(t, c, "").WantMoved(t, "web-0")
}

func TestWithFewerDomainsThanMinDomainsNoPodHasAnywhereToGo(t *testing.T) {
	c := zoned("a b")
	web(c, "a a a b", over(zone, hard, func(c *corev1.TopologySpreadConstraint) { c.MinDomains = new(int32(3)) }))
	result := run(t, c, "")
	result.WantMoved(t)
	result.WantStay(t, "web-2", "NoBetterNode")

	c.AddNode("c").Labels[zone] = "c"
	run(t, c, "").WantMoved(t, "web-2")
}

func TestTwoConstraintsThatPullApartMoveNothing(t *testing.T) {
	for _, kind := range []corev1.UnsatisfiableConstraintAction{hard, soft} {
		c := zoned("a1 a2 a3 b1")
		web(c, "a1 a2 a3 b1", over(zone, kind), over(host, kind))
		run(t, c, both).WantMoved(t)
	}
}

func TestOneMoveCanMendTwoConstraints(t *testing.T) {
	c := zoned("a1 a2 b1 b2")
	web(c, "a2 a1 a1 b1", over(zone, soft), over(host, soft))
	if moves := run(t, c, both).Moves; len(moves) != 1 || moves[0].From != "a1" || moves[0].To != "b2" {
		t.Errorf("the moves are %+v, want one from a1 to b2", moves)
	}
}

func TestASoftConstraintYieldsToAHardOne(t *testing.T) {
	c := zoned("a1 a2 a3 b1")
	web(c, "a1 a2 a3 b1", over(zone, hard), over(host, soft))
	run(t, c, both).WantMoved(t, "web-2")
}

func TestSoftConstraintsAreEnforcedOnlyWhenAskedFor(t *testing.T) {
	c := zoned("a b")
	web(c, "a a", over(zone, soft))
	run(t, c, "").WantMoved(t)
	run(t, c, both).WantMoved(t, "web-1")
}

func TestOnlyWithoutTopologyBalanceNodeFitIsOnePodEvictedTowardAFullDomain(t *testing.T) {
	c := zoned("a b")
	web(c, "a a a a", over(zone, hard))
	c.AddPod("filler", "b", ft.Requesting("10", "1Gi"))
	run(t, c, "").WantStay(t, "web-3", "NoBetterNode")
	result := run(t, c, "topologyBalanceNodeFit: false")
	result.WantMoved(t, "web-3")
	result.WantStay(t, "web-2", "NoNodeFits")

	// No new node would help where a taint is in the way.
	c.Node("b").Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
	run(t, c, "topologyBalanceNodeFit: false").WantMoved(t)
}

func TestMatchLabelKeysCountEachRevisionApart(t *testing.T) {
	c := zoned("a b")
	for _, pod := range web(c, "a a b b", over(zone, hard, func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{"revision"} })) {
		pod.Labels["revision"] = pod.Spec.NodeName
	}
	run(t, c, "").WantMoved(t, "web-1", "web-3")
}

func TestNodesThatThePolicyLeavesOutAreNoDomains(t *testing.T) {
	c := zoned("a b c")
	c.Node("c").Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	web(c, "a a a a b b", over(zone, hard, func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) }))
	run(t, c, "").WantMoved(t, "web-3")
}

func TestNoSecondPodIsEvictedForTheGapThatAReplacementWillFill(t *testing.T) {
	c := zoned("a b c")
	last := web(c, "a a b a", over(zone, hard), ft.OwnedBy("StatefulSet", "web"))[3]
	last.DeletionTimestamp = new(metav1.NewTime(c.Time))
	run(t, c, "").WantMoved(t)

	last.DeletionTimestamp, last.Spec.NodeName = nil, ""
	run(t, c, "").WantMoved(t)
}

func TestNoSecondPodIsEvictedBeforeAReplacementIsEvenMade(t *testing.T) {
	c := zoned("a b c")
	web(c, "a a a c c", over(zone, hard))
	first := run(t, c, "")
	if len(first.Moves) != 1 {
		t.Fatalf("got the moves %v", first.Moves)
	}
	c.Pods = slices.DeleteFunc(c.Pods, func(pod *corev1.Pod) bool { return pod.UID == first.Moves[0].UID })
	c.History = first.Remember(c.Time, []framework.Outcome{{Move: first.Moves[0]}})
	c.Time = c.Time.Add(30 * time.Second)
	waiting := run(t, c, "")
	waiting.WantMoved(t)
	if !slices.ContainsFunc(waiting.Stays, func(s framework.Stay) bool { return s.Reasons[0].Code == "AwaitsReplacement" }) {
		t.Errorf("got the stays %v", waiting.Stays)
	}

	// The owner makes none.
	c.History, c.Time = waiting.History, c.Time.Add(time.Minute)
	if moves := run(t, c, "").Moves; len(moves) != 1 {
		t.Errorf("got the moves %v", moves)
	}
}
