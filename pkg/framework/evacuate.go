package framework

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// MaintenancePoint is the Cycle's Point while an administrator has nodes evacuated. No policy lists plugins under it.
// A filter that only paces moves, as a cooldown does, should let these through.
const MaintenancePoint Point = "maintenance"

const (
	// maintenance stands for the strategy in an evacuation's moves and stays.
	maintenance = "Maintenance"
	// evacuationOrders is how many orders are tried before VMs are left behind.
	evacuationOrders = 3
)

// Evacuate plans the migration of every VM off some nodes, which the snapshot must show as cordoned. No limit on moves at
// a time applies, so Recheck lets only some of the moves start at once. The Stays are the VMs that cannot leave.
func (p *Planner) Evacuate(ctx context.Context, snapshot *cluster.Snapshot, nodes []string) (*Plan, error) {
	r, err := p.attempt(ctx, snapshot, func(r *run) error {
		if err := r.follow(ctx); err != nil {
			return err
		}
		r.bindPlacement()
		r.unlimited = true
		if err := r.guard(ctx, nil, func(context.Context) { newEvacuation(r, nodes).plan() }); err != nil {
			return err
		}
		r.holdIfPaused()
		return r.assess(ctx)
	})
	if err != nil {
		return nil, err
	}
	return r.plan, nil
}

type evacuation struct {
	view  *cluster.View
	nodes []string
	// cycles has one for each profile, with those that act first.
	cycles []*Cycle
}

func newEvacuation(r *run, nodes []string) *evacuation {
	e := &evacuation{view: r.view, nodes: nodes}
	for _, held := range []bool{false, true} {
		for _, s := range r.scopes {
			if (s.hold != nil) == held {
				e.cycles = append(e.cycles, &Cycle{run: r, scope: s, plugin: maintenance, point: MaintenancePoint})
			}
		}
	}
	return e
}

// plan places the large VMs first. If that leaves some behind, as a VM that few nodes suit, it tries again with those first.
func (e *evacuation) plan() {
	if len(e.cycles) == 0 {
		return
	}
	order := e.launchers()
	best, fewest := order, len(order)
	for range evacuationOrders {
		var stranded []*cluster.Pod
		emptied := e.cycles[0].Try(func() bool {
			stranded = e.moveAll(order)
			return len(stranded) == 0
		})
		if emptied {
			return
		}
		if len(stranded) < fewest {
			best, fewest = order, len(stranded)
		}
		others := slices.DeleteFunc(slices.Clone(order), func(pod *cluster.Pod) bool { return slices.Contains(stranded, pod) })
		order = append(stranded, others...)
	}
	e.moveAll(best)
}

func (e *evacuation) holds(pod *cluster.Pod) bool {
	return pod.Node() != nil && slices.Contains(e.nodes, pod.Node().Name)
}

// launchers returns a pod for each VM that is on the nodes or on its way to them, largest first.
func (e *evacuation) launchers() (pods []*cluster.Pod) {
	for _, pod := range e.view.Pods() {
		if vm := pod.VM(); pod.IsLauncher() && pod.Active() && e.holds(pod) && (vm == nil || vm.Pod() == pod || vm.Pod() == nil || pod.Moving()) {
			pods = append(pods, pod)
		}
	}
	memory := func(pod *cluster.Pod) int64 { return pod.Request(corev1.ResourceMemory) + pod.Hugepages() }
	slices.SortStableFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(memory(b), memory(a)), cmp.Compare(b.Request(corev1.ResourceCPU), a.Request(corev1.ResourceCPU)))
	})
	return pods
}

// moveAll proposes the pods in order, and returns those that are left.
func (e *evacuation) moveAll(pods []*cluster.Pod) (stranded []*cluster.Pod) {
	for _, pod := range pods {
		// An earlier VM may have brought this one along.
		if e.holds(pod) {
			e.move(pod)
		}
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return !e.holds(pod) })
}

// move proposes a VM in the profile that has the least against it.
func (e *evacuation) move(pod *cluster.Pod) {
	c := slices.MinFunc(e.cycles, func(a, b *Cycle) int { return len(a.Movable(pod).Refusals) - len(b.Movable(pod).Refusals) })
	verdict := c.admit(Move{Pod: pod, Rank: Must, Reason: fmt.Sprintf("%s is being evacuated", pod.Node().Name)})
	if verdict.Accepted() {
		return
	}
	if verdict.Reasons[0].Code == CodeNoNodeFits {
		verdict.Reasons = slices.Concat(verdict.Reasons, e.obstacles(pod))
	}
	c.recordStay(pod, verdict)
}

// obstacles says why a pod fits no node, with one node's reason for each code.
func (e *evacuation) obstacles(pod *cluster.Pod) (found []cluster.Reason) {
	for _, node := range e.view.Nodes() {
		if slices.Contains(e.nodes, node.Name) {
			continue
		}
		for _, reason := range e.view.Fit(pod, node) {
			if !slices.ContainsFunc(found, func(r cluster.Reason) bool { return r.Code == reason.Code }) {
				found = append(found, cluster.Because(reason.Code, "on %s, %s", node.Name, reason))
			}
		}
	}
	return found
}

// assess has the balancers that model load publish what the accepted moves leave on each node. They may add no move of their own.
func (r *run) assess(ctx context.Context) error {
	stays := len(r.plan.Stays)
	full := &Verdict{Limit: CycleLimit, Reasons: []cluster.Reason{cluster.Because(CodeCycleLimit, "an evacuation makes no other move")}}
	for _, model := range r.models {
		balancer, ok := model.plugin.(Balancer)
		if !ok || model.cycle.point != BalancePoint {
			continue
		}
		c := *model.cycle
		c.full = full
		var failed error
		if err := r.guard(ctx, model.config, func(ctx context.Context) { failed = balancer.Balance(ctx, &c) }); err != nil {
			return err
		}
		if failed != nil {
			r.plan.Failures = append(r.plan.Failures, Failure{Profile: c.scope.name, Plugin: c.plugin, Message: failed.Error()})
		}
	}
	r.plan.Stays = r.plan.Stays[:stays]
	return nil
}
