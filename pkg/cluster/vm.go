package cluster

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// VM is a KubeVirt virtual machine instance in a View.
type VM struct {
	*kubevirtv1.VirtualMachineInstance

	pod        *Pod
	strategy   kubevirtv1.EvictionStrategy
	launchers  []*Pod
	migrations []*kubevirtv1.VirtualMachineInstanceMigration
}

// Pod returns the launcher that runs the VM now, or nil if there is none.
func (vm *VM) Pod() *Pod { return vm.pod }

// Migrations returns the VM's migration objects, finished or not, oldest first.
func (vm *VM) Migrations() []*kubevirtv1.VirtualMachineInstanceMigration { return vm.migrations }

// Target returns the launcher that was made for a migration, or nil if there is none.
func (vm *VM) Target(migration *kubevirtv1.VirtualMachineInstanceMigration) *Pod {
	for _, pod := range vm.launchers {
		if uid := pod.Labels[kubevirtv1.MigrationJobLabel]; uid != "" && types.UID(uid) == migration.UID {
			return pod
		}
	}
	return nil
}

// EvictionStrategy returns the VM's own strategy, or else the cluster's.
func (vm *VM) EvictionStrategy() kubevirtv1.EvictionStrategy { return vm.strategy }

// unfinished returns the migration that has not ended, or nil. KubeVirt admits one at a time.
func (vm *VM) unfinished() *kubevirtv1.VirtualMachineInstanceMigration {
	for _, migration := range vm.migrations {
		if !migration.IsFinal() {
			return migration
		}
	}
	return nil
}

// indexVMs joins VMIs with their launchers and migrations.
func (v *View) indexVMs() {
	s := v.snapshot
	if len(s.VMIs) == 0 {
		return
	}
	v.vms = make([]*VM, len(s.VMIs))
	none := kubevirtv1.EvictionStrategyNone
	store := make([]VM, len(s.VMIs))
	for i, vmi := range sortedByName(s.VMIs, func(vmi *kubevirtv1.VirtualMachineInstance) *metav1.ObjectMeta { return &vmi.ObjectMeta }) {
		vm := &store[i]
		vm.VirtualMachineInstance = vmi
		vm.strategy = *cmp.Or(vmi.Spec.EvictionStrategy, v.kubeVirtConfig().EvictionStrategy, &none)
		v.vms[i] = vm
		if workload := v.workloads[vmi.UID]; workload != nil {
			vm.adopt(workload.Pods)
		}
	}

	migrations := slices.SortedFunc(slices.Values(s.Migrations), func(a, b *kubevirtv1.VirtualMachineInstanceMigration) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, migration := range migrations {
		if vm := v.VM(migration.Namespace, migration.Spec.VMIName); vm != nil {
			vm.migrations = append(vm.migrations, migration)
		}
	}
}

// adopt takes the VM's launchers. The current one is the newest active one on the VM's node.
func (vm *VM) adopt(launchers []*Pod) {
	vm.launchers = launchers
	for _, pod := range launchers {
		pod.vm = vm
		if !pod.Active() || pod.Spec.NodeName == "" || pod.Spec.NodeName != vm.Status.NodeName {
			continue
		}
		if vm.pod == nil || vm.pod.CreationTimestamp.Before(&pod.CreationTimestamp) {
			vm.pod = pod
		}
	}
}
