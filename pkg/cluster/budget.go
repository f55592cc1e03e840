package cluster

import (
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type budget struct {
	object   *policyv1.PodDisruptionBudget
	selector labels.Selector
}

func (v *View) indexBudgets() {
	byName := func(a, b *policyv1.PodDisruptionBudget) int { return strings.Compare(a.Name, b.Name) }
	for _, object := range slices.SortedFunc(slices.Values(v.snapshot.Budgets), byName) {
		// As in the Eviction API, a selector that does not parse selects nothing.
		if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
			v.budgets.add(budget{object, selector}, []string{object.Namespace}, selector)
		}
	}
}

// Budgets returns the disruption budgets that select a pod, sorted by name.
func (v *View) Budgets(pod *Pod) []*policyv1.PodDisruptionBudget {
	var selecting []*policyv1.PodDisruptionBudget
	for _, b := range v.budgets.find(pod.Pod, func(b budget) bool { return b.selects(pod) }) {
		selecting = append(selecting, b.object)
	}
	return selecting
}

// HasBudget reports whether Budgets would return any, and is cheaper.
func (v *View) HasBudget(pod *Pod) bool {
	return slices.ContainsFunc(v.budgets.candidates(pod.Pod, make([]int, 0, 16)), func(i int) bool { return v.budgets.items[i].selects(pod) })
}

func (b budget) selects(pod *Pod) bool {
	return b.object.Namespace == pod.Namespace && b.selector.Matches(labels.Set(pod.Labels))
}
