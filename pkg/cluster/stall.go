package cluster

import (
	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// MigrationBlocked is the code for a migration or evacuation that was asked for, and that KubeVirt is not carrying out.
const MigrationBlocked Code = "MigrationBlocked"

// QuotaRejection is the sentence of a Stall whose code is QuotaExceeded.
const QuotaRejection = "a resource quota has no room for its migration's target pod"

// Stall is why a VM that was asked to migrate is going nowhere.
type Stall struct {
	Reason Reason
	// Migration is nil if the VM is only marked for evacuation.
	Migration *kubevirtv1.VirtualMachineInstanceMigration
	// Target is the migration's target pod. Only a migration that has one holds one of KubeVirt's slots.
	Target *Pod
}

// blockers are the conditions that keep a migration Pending, for as long as they like.
var blockers = map[kubevirtv1.VirtualMachineInstanceMigrationConditionType]Reason{
	kubevirtv1.VirtualMachineInstanceMigrationRejectedByResourceQuota: Because(QuotaExceeded, QuotaRejection),
	kubevirtv1.VirtualMachineInstanceMigrationBlockedByBackup:         Because(MigrationBlocked, "its migration waits for a backup to end"),
	kubevirtv1.VirtualMachineInstanceMigrationBlockedByUtilityVolumes: Because(MigrationBlocked, "its migration waits for utility volumes to be detached"),
}

// Stall returns nil unless the VM's migration or evacuation cannot proceed. Such a VM is not moving, and its load stays where it is.
func (vm *VM) Stall() *Stall {
	migration := vm.unfinished()
	if migration == nil {
		return vm.stalledEvacuation()
	}
	target := vm.Target(migration)
	if target == nil {
		for _, condition := range migration.Status.Conditions {
			if reason, blocks := blockers[condition.Type]; blocks && condition.Status == corev1.ConditionTrue && migration.Status.Phase == kubevirtv1.MigrationPending {
				return &Stall{Reason: reason, Migration: migration}
			}
		}
		return nil
	}
	// KubeVirt passes an abort on only once copying has begun.
	preparing := migration.Status.Phase == kubevirtv1.MigrationPreparingTarget || migration.Status.Phase == kubevirtv1.MigrationTargetReady
	if migration.DeletionTimestamp == nil || !preparing || vm.copying(migration) {
		return nil
	}
	return &Stall{Migration: migration, Target: target, Reason: Because(MigrationBlocked,
		"its migration %s was cancelled in phase %s, where it keeps a migration slot until its target pod %s is deleted",
		migration.Name, migration.Status.Phase, target.Name)}
}

func (vm *VM) copying(migration *kubevirtv1.VirtualMachineInstanceMigration) bool {
	state := vm.Status.MigrationState
	return state != nil && state.MigrationUID == migration.UID && state.StartTimestamp != nil
}

// stalledEvacuation finds a mark for which KubeVirt will make no migration. Nothing clears it when a drain is abandoned.
func (vm *VM) stalledEvacuation() *Stall {
	switch {
	case vm.Status.EvacuationNodeName == "" || vm.Status.EvacuationNodeName != vm.Status.NodeName || vm.IsFinal():
		return nil
	case vm.strategy == kubevirtv1.EvictionStrategyExternal:
		return &Stall{Reason: Because(MigrationBlocked, "it is marked for evacuation, which its eviction strategy, External, leaves to another controller")}
	case !vm.IsMigratable():
		return &Stall{Reason: Because(MigrationBlocked, "it is marked for evacuation, but cannot live-migrate")}
	}
	return nil
}
