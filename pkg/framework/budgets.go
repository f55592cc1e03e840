package framework

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// budgetRefusals foretells the Eviction API's answer, so that a plan lists only evictions that will be let through.
func (r *run) budgetRefusals(pod *cluster.Pod) []cluster.Reason {
	if ignoresBudgets(pod) {
		return nil
	}
	if reason, unreadable := r.view.Unreadable(cluster.Budgets); unreadable {
		return []cluster.Reason{reason}
	}
	budgets := r.view.Budgets(pod)
	if len(budgets) == 0 {
		return nil
	}
	budget := budgets[0]
	var reason cluster.Reason
	switch {
	case len(budgets) > 1:
		reason = cluster.Because(CodeBudget, "disruption budgets %s and %s both select it, so the Eviction API refuses it", budget.Name, budgets[1].Name)
	case r.costsNothing(pod, budget):
		return nil
	case budget.Status.ObservedGeneration < budget.Generation:
		reason = cluster.Because(CodeBudget, "disruption budget %s was changed, and its status is not yet up to date", budget.Name)
	case budget.Status.DisruptionsAllowed <= r.tally.budgets[budget]:
		reason = cluster.Because(CodeBudget, "disruption budget %s allows no further eviction", budget.Name)
	default:
		return nil
	}
	return []cluster.Reason{reason}
}

// spendBudget counts an eviction against the pod's budgets, and returns those.
func (r *run) spendBudget(pod *cluster.Pod) (spent []*policyv1.PodDisruptionBudget) {
	if ignoresBudgets(pod) {
		return nil
	}
	for _, budget := range r.view.Budgets(pod) {
		if !r.costsNothing(pod, budget) {
			r.tally.budgets[budget]++
			spent = append(spent, budget)
		}
	}
	return spent
}

func ignoresBudgets(pod *cluster.Pod) bool {
	return !pod.Active() || pod.Status.Phase == corev1.PodPending || pod.Terminating()
}

// costsNothing reports whether the budget lets an unready pod go without counting it.
func (r *run) costsNothing(pod *cluster.Pod, budget *policyv1.PodDisruptionBudget) bool {
	if pod.Ready() {
		return false
	}
	if rule := budget.Spec.UnhealthyPodEvictionPolicy; rule != nil && *rule == policyv1.AlwaysAllow {
		return true
	}
	return budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy-r.tally.budgets[budget] >= budget.Status.DesiredHealthy
}
