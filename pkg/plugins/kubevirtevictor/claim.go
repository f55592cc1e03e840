package kubevirtevictor

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
)

// runningVM returns the VM of a launcher that has not finished, or nil.
func runningVM(pod *cluster.Pod) *cluster.VM {
	if vm := pod.VM(); vm != nil && pod.Active() {
		return vm
	}
	return nil
}

// Filter holds the policy's wishes, which bind any other evictor of VMs too. What keeps a VM safe is in Claim.
func (e *evictor) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	vm := runningVM(pod)
	if vm == nil {
		return nil
	}
	var reasons []cluster.Reason
	if e.args.OptIn && consent.ToEvict(pod) != consent.True {
		reasons = append(reasons, cluster.Because(codeNotOptedIn, `optIn is set, and the VM is not annotated `+consent.Evict+`: "true"`))
	}
	if reason, cooling := e.cooldown(vm, c.Now()); cooling && c.Point() != framework.MaintenancePoint {
		reasons = append(reasons, reason)
	}
	return reasons
}

// PreEvictionFilter holds a VM back while a pod of its last migration is still alive, since KubeVirt would only queue the next.
func (*evictor) PreEvictionFilter(_ *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	if vm := runningVM(pod); vm == nil || vm.Pod() != pod || pod.Moving() || vm.Stall() != nil {
		return nil
	}
	for _, other := range pod.Workload().Pods {
		if other != pod && other.Active() {
			return []cluster.Reason{cluster.Because(codeOtherLauncher, "its other launcher, %s, has yet to finish", other.Name)}
		}
	}
	return nil
}

func (e *evictor) Claim(c *framework.Cycle, pod *cluster.Pod) (framework.Claim, bool) {
	vm := runningVM(pod)
	if vm == nil {
		return framework.Claim{}, false
	}
	view := c.View()
	claim := framework.Claim{Action: cluster.Migrate, Live: true, Aimed: true, Refusals: cannotMigrate(view, vm, pod)}
	if cannotAim := view.Snapshot().KubeVirt.CannotAim; e.args.Mode == modeEvict || cannotAim != "" {
		claim.Action, claim.Aimed = cluster.Evacuate, false
		if reason, old := tooOldToEvacuate(view.Snapshot().KubeVirt); old {
			claim.Refusals = append(claim.Refusals, reason)
		}
		if danger := evictionDanger(vm, pod); danger != "" {
			claim.Refusals = append(claim.Refusals, cluster.Because(codeEvictionStopsVM,
				"it can only be evicted (%s), and that would stop it: %s", cmp.Or(cannotAim, "mode is Evict"), danger))
		}
	}
	if len(claim.Refusals) > 0 || pod.Moving() {
		return claim, true
	}
	if claim.Refusals, claim.Waits = e.checkQuota(c, pod); len(claim.Refusals) == 0 {
		claim.Waits = append(claim.Waits, e.traffic.waits(c, pod)...)
	}
	return claim, true
}

// cannotMigrate returns the reasons that hold in either mode.
func cannotMigrate(view *cluster.View, vm *cluster.VM, pod *cluster.Pod) []cluster.Reason {
	var reasons []cluster.Reason
	if reason, unreadable := view.Unreadable(cluster.Migrations); unreadable {
		reasons = append(reasons, reason)
	}
	// A VMI with no strategy of its own takes the cluster's, which may be External.
	if reason, unreadable := view.Unreadable(cluster.KubeVirts); unreadable && vm.Spec.EvictionStrategy == nil {
		reasons = append(reasons, reason)
	}
	switch state, stall := vm.Status.MigrationState, vm.Stall(); {
	case pod.Moving():
		// The framework says so.
	case vm.DeletionTimestamp != nil:
		reasons = append(reasons, cluster.Because(codeVMNotRunning, "the VM is shutting down"))
	case vm.Status.Phase != kubevirtv1.Running:
		reasons = append(reasons, cluster.Because(codeVMNotRunning, "the VM is not running: its phase is %q", vm.Status.Phase))
	case vm.Pod() != pod:
		reasons = append(reasons, cluster.Because(codeOtherLauncher, "the VM does not run in this launcher"))
	case stall != nil && stall.Migration != nil:
		reasons = append(reasons, stall.Reason)
	case state != nil && state.StartTimestamp != nil && state.EndTimestamp == nil && !state.Completed && !state.Failed:
		reasons = append(reasons, cluster.Because(codeMigrating, "the VM is migrating"))
	}
	if !vm.IsMigratable() {
		reasons = append(reasons, notMigratable(vm))
	}
	if vm.EvictionStrategy() == kubevirtv1.EvictionStrategyExternal {
		reasons = append(reasons, cluster.Because(codeExternal, "its eviction strategy is External, so another controller moves it"))
	}
	return reasons
}

func notMigratable(vm *cluster.VM) cluster.Reason {
	for i := range vm.Status.Conditions {
		condition := &vm.Status.Conditions[i]
		if condition.Type == kubevirtv1.VirtualMachineInstanceIsMigratable && condition.Status == corev1.ConditionFalse {
			said := strings.Trim(condition.Reason+": "+condition.Message, ": ")
			return cluster.Because(codeNotMigratable, "KubeVirt cannot live-migrate it: %s", cmp.Or(said, "no reason is given"))
		}
	}
	return cluster.Because(codeNotMigratable, "KubeVirt has not said that it can live-migrate")
}

// evictionDanger says why KubeVirt's webhook would let an eviction of a migratable VM through.
func evictionDanger(vm *cluster.VM, pod *cluster.Pod) string {
	switch strategy := vm.EvictionStrategy(); {
	case strategy == kubevirtv1.EvictionStrategyExternal:
		return ""
	case !migratesOnEviction(strategy):
		return "its eviction strategy is " + string(strategy) + ", not LiveMigrate"
	case !strings.HasPrefix(pod.Name, "virt-launcher") || pod.Annotations[kubevirtv1.DomainAnnotation] != vm.Name:
		return "KubeVirt would not know the pod for the VM's launcher"
	}
	return ""
}

func migratesOnEviction(strategy kubevirtv1.EvictionStrategy) bool {
	return strategy == kubevirtv1.EvictionStrategyLiveMigrate || strategy == kubevirtv1.EvictionStrategyLiveMigrateIfPossible
}
