package capacity

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	codeNodeNeeded cluster.Code = "NodeNeeded"

	// To empty a node, no other is filled past these shares of its CPU, at the peak, and of its real memory.
	fullCPU, fullMemory = 0.8, 0.9
)

// findSpare drains the emptiest nodes onto the fullest, and then gives back as many as it takes to bear the loss again.
func (a *analysis) findSpare(ctx context.Context, c *report.Capacity) error {
	fullest := byMemory(a.up, (*cluster.Node).Requested)
	needed := map[*cluster.Node]cluster.Reason{}
	var drained []*cluster.Node
	var rollbacks []func()
	for _, node := range slices.Backward(fullest) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, filled := needed[node]; filled {
			continue
		}
		rollback, arrivals := a.checkpoint(), len(a.meter.arrivals)
		if reason, ok := a.drain(node, fullest); !ok {
			needed[node] = reason
			rollback()
			continue
		}
		drained, rollbacks = append(drained, node), append(rollbacks, rollback)
		for _, arrival := range a.meter.arrivals[arrivals:] {
			if _, known := needed[arrival.to]; !known {
				needed[arrival.to] = cluster.Because(codeNodeNeeded, "it would take the workloads of emptier nodes")
			}
		}
	}

	for back := max(1, a.question.Nodes); len(drained) > 0; back *= 2 {
		if a.bearsLoss(ctx, drained) {
			break
		}
		keep := max(0, len(drained)-back)
		for _, node := range drained[keep:] {
			needed[node] = cluster.Because(codeNodeNeeded, "it could be emptied, but is kept so that the cluster can lose %s", a.question.phrase())
		}
		rollbacks[keep]()
		drained = drained[:keep]
	}
	for _, node := range a.up {
		if slices.Contains(drained, node) {
			c.Spare = append(c.Spare, node.Name)
		} else {
			c.Needed = append(c.Needed, report.NeededNode{Name: node.Name, Reason: needed[node]})
		}
	}
	return ctx.Err()
}

// bearsLoss reports whether the loss strands nothing, and leaves enough CPU, with some nodes switched off.
func (a *analysis) bearsLoss(ctx context.Context, off []*cluster.Node) bool {
	on := slices.DeleteFunc(slices.Clone(a.up), func(node *cluster.Node) bool { return slices.Contains(off, node) })
	if len(on) <= a.question.Nodes {
		return false
	}
	outages, _ := a.outages(on)
	rest := a.meter.without(a.meter.total, slices.Concat(off, a.down))
	return !slices.ContainsFunc(outages, func(o outage) bool {
		defer a.checkpoint()()
		if left := a.meter.without(rest, o.nodes); ctx.Err() != nil || a.meter.known() && left.used.cores > left.size.cores {
			return true
		}
		_, stranded := a.rehearse(o)
		return len(stranded) > 0
	})
}

// drain does as kubectl drain would: VMs migrate, and other pods start again. If it fails, the caller takes it back.
func (a *analysis) drain(node *cluster.Node, order []*cluster.Node) (whyNot cluster.Reason, ok bool) {
	if slices.ContainsFunc(controlPlaneKeys, func(key string) bool { _, has := node.Labels[key]; return has }) {
		return cluster.Because(codeNodeNeeded, "it runs the control plane"), false
	}
	if a.meter.known() && !a.meter.nodes[node].read {
		return cluster.Because("LoadUnknown", "its load is unknown"), false
	}
	var vms []*cluster.Pod
	for _, pod := range node.Pods() {
		if !pod.Restarts() {
			continue
		}
		if reason, blocks := a.blocksDrain(pod); blocks {
			return reason, false
		}
		if pod.IsLauncher() {
			vms = append(vms, pod)
		}
	}
	moveAll := func(workloads []*cluster.Pod) []*cluster.Pod {
		slices.SortStableFunc(workloads, hardestFirst)
		return a.moveAll(workloads, order, a.meter.hasHeadroom)
	}
	left := moveAll(vms)
	if len(left) == 0 {
		left = moveAll(a.Lose(node))
	}
	if len(left) > 0 {
		return cluster.Because(framework.CodeNoNodeFits, "%s fits no other node that has load to spare", workloadOf(left[0])), false
	}
	return cluster.Reason{}, true
}

func (a *analysis) blocksDrain(pod *cluster.Pod) (cluster.Reason, bool) {
	exhausted := func(budget *policyv1.PodDisruptionBudget) bool { return budget.Status.DisruptionsAllowed <= 0 }
	switch vm := pod.VM(); {
	case pod.IsLauncher():
		if vm == nil || !vm.IsMigratable() || vm.EvictionStrategy() == kubevirtv1.EvictionStrategyExternal {
			return cluster.Because("NotMigratable", "%s cannot be live-migrated", workloadOf(pod)), true
		}
	case len(pod.OwnerReferences) == 0:
		return cluster.Because("NoOwner", "nothing would replace %s", workloadOf(pod)), true
	case slices.ContainsFunc(a.View().Budgets(pod), exhausted):
		return cluster.Because(framework.CodeBudget, "a disruption budget allows no eviction of %s", workloadOf(pod)), true
	}
	return cluster.Reason{}, false
}

// hasHeadroom reports whether a node could take a workload for good, even if both peak at once.
func (m *meter) hasHeadroom(node *cluster.Node, d demand) bool {
	u := m.nodes[node]
	if !u.read {
		return !m.known()
	}
	return u.peak+max(d.cores, d.past.Stats().Peak) <= fullCPU*u.size.cores && u.memory+d.memory <= fullMemory*u.size.memory
}
