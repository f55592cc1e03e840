package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// PendingPod returns the launcher of a VM that is to start and has no node yet, or nil.
func (vm *VM) PendingPod() *Pod {
	if i := slices.IndexFunc(vm.launchers, (*Pod).startsVM); i >= 0 && vm.pod == nil && vm.DeletionTimestamp == nil {
		return vm.launchers[i]
	}
	return nil
}

// startsVM reports whether a launcher is a VM's first, and unbound. The scheduler is asked about that very pod, not about a target.
func (p *Pod) startsVM() bool {
	return p.Spec.NodeName == "" && p.active && !p.terminating && p.Labels[kubevirtv1.MigrationJobLabel] == ""
}

// Unschedulable reports whether the scheduler has looked for a node for the pod, and found none.
func (p *Pod) Unschedulable() bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
	})
}
