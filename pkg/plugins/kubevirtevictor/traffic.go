package kubevirtevictor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const defaultDrainTaint = "kubevirt.io/drain"

// traffic is the migrations that a new one has to share KubeVirt with, in one cycle.
type traffic struct {
	// seen is how many of the view's flights are counted, as of so many rollbacks.
	seen, rollbacks int
	total           uint32
	outbound        map[string]uint32
	// stalled are the VMs whose migration goes nowhere but holds a slot.
	stalled []*cluster.VM
	// draining is a VM that somebody else is evacuating.
	draining *cluster.VM
}

func (t *traffic) waits(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	view := c.View()
	if t.outbound == nil {
		t.draining = drainingVM(c)
		for _, vm := range view.VMs() {
			if stall := vm.Stall(); stall != nil && stall.Target != nil {
				t.stalled = append(t.stalled, vm)
			}
		}
	}
	if t.outbound == nil || t.rollbacks != view.Rollbacks() {
		t.seen, t.total, t.rollbacks, t.outbound = 0, 0, view.Rollbacks(), map[string]uint32{}
		for _, vm := range t.stalled {
			t.count(vm)
		}
	}
	for flights := view.Flights(); t.seen < len(flights); t.seen++ {
		if vm := runningVM(flights[t.seen].Pod); vm != nil {
			t.count(vm)
		}
	}

	var waits []cluster.Reason
	if t.draining != nil && c.Point() == framework.BalancePoint {
		waits = append(waits, cluster.Because(codeDraining, "node %s is being drained, and its VMs, such as %s/%s, go first",
			t.draining.Status.NodeName, t.draining.Namespace, t.draining.Name))
	}
	perCluster, perNode := view.MigrationSlots()
	if t.total >= perCluster {
		waits = append(waits, cluster.Because(codeClusterMigrations, "KubeVirt's parallelMigrationsPerCluster (%d) is reached", perCluster))
	}
	if t.outbound[pod.Spec.NodeName] >= perNode {
		waits = append(waits, cluster.Because(codeNodeMigrations, "KubeVirt's parallelOutboundMigrationsPerNode (%d) is reached", perNode))
	}
	return waits
}

func (t *traffic) count(vm *cluster.VM) {
	t.total++
	t.outbound[vm.Status.NodeName]++
}

// drainingVM returns a VM with an evacuation that no descheduler asked for, and that is running or only waits for a slot.
func drainingVM(c *framework.Cycle) *cluster.VM {
	view := c.View()
	taintKey := ptr.Deref(view.MigrationConfig().NodeDrainTaintKey, defaultDrainTaint)
	isDrain := func(taint corev1.Taint) bool {
		return taint.Key == taintKey && taint.Effect == corev1.TaintEffectNoSchedule
	}
	for _, vm := range view.VMs() {
		node := view.Node(vm.Status.NodeName)
		if node == nil || vm.Pod() == nil || vm.IsFinal() {
			continue
		}
		// The taint evacuates without marking, and KubeVirt may make no object until a slot is free.
		tainted := slices.ContainsFunc(node.Spec.Taints, isDrain) && vm.IsMigratable() && migratesOnEviction(vm.EvictionStrategy())
		drained := tainted || evacuating(vm) && !byDescheduler(vm) && !weEvacuate(c.PastMoves(), vm)
		if drained && canProceed(view, vm) {
			return vm
		}
	}
	return nil
}

// canProceed reports whether the VM's migration has a node to go to, or would find one.
func canProceed(view *cluster.View, vm *cluster.VM) bool {
	if vm.Stall() != nil {
		return false
	}
	placed := func(launcher *cluster.Pod) bool {
		return launcher != vm.Pod() && launcher.Active() && launcher.Spec.NodeName != ""
	}
	return slices.ContainsFunc(vm.Pod().Workload().Pods, placed) || view.FirstFit(vm.Pod(), view.Nodes()) != nil
}

func weEvacuate(moves []cluster.PastMove, vm *cluster.VM) bool {
	return slices.ContainsFunc(moves, func(m cluster.PastMove) bool {
		return m.Action == cluster.Evacuate && !m.Over() && m.Workload == vm.UID && m.From == vm.Status.NodeName
	})
}
