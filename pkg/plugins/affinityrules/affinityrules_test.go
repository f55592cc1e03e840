package affinityrules_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/affinityrules"
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
)

func terms(role string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": role}}}}
}

func weighted(role string) []corev1.WeightedPodAffinityTerm {
	return []corev1.WeightedPodAffinityTerm{{Weight: 50, PodAffinityTerm: terms(role)[0]}}
}

var (
	licensed = corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "licensed", Operator: corev1.NodeSelectorOpExists}}}

	mustJoin    = corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms("other")}}
	mustAvoid   = corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms("other")}}
	shouldJoin  = corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: weighted("other")}}
	shouldAvoid = corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: weighted("other")}}
	mustRunOn   = corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{licensed}},
	}}
	shouldRunOn = corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: licensed}},
	}}
)

func with(affinity corev1.Affinity) ft.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.Affinity = &affinity }
}

func addVM(c *ft.Cluster, name, node string, rule ft.PodOption) ft.VM {
	vm := c.AddVM(name, node, rule)
	vm.VMI.Spec.Affinity, vm.VMI.Spec.NodeSelector = vm.Pod.Spec.Affinity, nil
	if value, ok := vm.Pod.Spec.NodeSelector["licensed"]; ok {
		vm.VMI.Spec.NodeSelector = map[string]string{"licensed": value}
	}
	return vm
}

// ruled returns nodes a, b and the licensed c, with the VM "vm" on a and the VM "other" on the given node.
func ruled(rule ft.PodOption, otherNode string) (c *ft.Cluster, vm, other ft.VM) {
	c = ft.NewCluster("a", "b", "c")
	c.Node("c").Labels["licensed"] = "yes"
	return c, addVM(c, "vm", "a", rule), c.AddVM("other", otherNode, ft.Labelled("role", "other"))
}

func run(t *testing.T, c *ft.Cluster, args string, want ...string) ft.Result {
	t.Helper()
	result := c.Run(t, affinityrules.Plugin, args, kubevirtevictor.Plugin)
	var got []string
	for _, move := range result.Moves {
		got = append(got, move.VM+" to "+move.To)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the moves are %v, want %v; stays: %v", got, want, result.Stays)
	}
	return result
}

func TestEachKindOfRuleIsRestoredByOneMoveAndThenLeftAlone(t *testing.T) {
	for name, test := range map[string]struct {
		rule          ft.PodOption
		otherNode, to string
	}{
		"required affinity":       {with(mustJoin), "c", "c"},
		"required anti-affinity":  {with(mustAvoid), "a", "b"},
		"required node affinity":  {with(mustRunOn), "b", "c"},
		"preferred affinity":      {with(shouldJoin), "c", "c"},
		"preferred anti-affinity": {with(shouldAvoid), "a", "b"},
		"preferred node affinity": {with(shouldRunOn), "b", "c"},
		"node selector":           {func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"licensed": "yes"} }, "b", "c"},
	} {
		t.Run(name, func(t *testing.T) {
			c, vm, _ := ruled(test.rule, test.otherNode)
			run(t, c, "", "vm to "+test.to)
			vm.Pod.Spec.NodeName, vm.VMI.Status.NodeName = test.to, test.to
			if stays := run(t, c, "").Stays; len(stays) > 0 {
				t.Errorf("a rule that holds is listed: %v", stays)
			}
		})
	}
}

func TestWhenAVMCannotMoveTheOtherPartyToItsRequiredRuleDoes(t *testing.T) {
	for want, test := range map[string]struct {
		rule      corev1.Affinity
		otherNode string
	}{"other to a": {mustJoin, "c"}, "other to b": {mustAvoid, "a"}} {
		c, vm, other := ruled(with(test.rule), test.otherNode)
		vm.VMI.Status.Conditions[0].Status = corev1.ConditionFalse
		if stays := run(t, c, "", want).Stays; len(stays) > 0 {
			t.Errorf("a rule that is being restored is listed: %v", stays)
		}
		other.VMI.Status.Conditions[0].Status = corev1.ConditionFalse
		run(t, c, "").WantStay(t, "vm", "RequiredRuleBroken", "NotMigratable")
	}
}

func TestARuleThatNoNodeMeetsIsListedAndNothingMoves(t *testing.T) {
	c, _, _ := ruled(with(mustRunOn), "b")
	c.Node("c").Spec.Unschedulable = true
	run(t, c, "").WantStay(t, "vm", "RequiredRuleBroken", "NoBetterNode")
}

func TestRequiredRulesComeFirstAndPreferredOnesCanBeLeftOut(t *testing.T) {
	c, _, _ := ruled(with(mustRunOn), "b")
	addVM(c, "wishful", "b", with(shouldRunOn))
	run(t, c, "", "vm to c", "wishful to c")
	run(t, c, "requiredOnly: true", "vm to c")
}

func TestAnOnlyReplicaIsNotEvictedForAPreference(t *testing.T) {
	c, _, _ := ruled(func(*corev1.Pod) {}, "b")
	c.AddPod("web", "a", with(shouldRunOn))
	run(t, c, "").WantStay(t, "web", "PreferredRuleBroken", "TooFewReplicas")
}

func TestANodeThatKubeVirtMarksUnschedulableBreaksNoRule(t *testing.T) {
	c, _, _ := ruled(with(mustAvoid), "b")
	c.Node("a").Labels["kubevirt.io/schedulable"] = "false"
	run(t, c, "")
}
