package framework

import (
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Try runs a trial, in which the strategy proposes moves and looks at the result. If it returns false, its
// moves and stays are all taken back, from the plan, the view, the limits and the budgets. Trials may nest.
func (c *Cycle) Try(trial func() (keep bool)) (kept bool) {
	r := c.run
	steps, moves, stays, full := len(r.undo), len(r.plan.Moves), len(r.plan.Stays), c.full
	r.trials++
	kept = trial()
	r.trials--
	if !kept {
		r.rollBack(steps)
		r.plan.Moves, r.plan.Stays, c.full = r.plan.Moves[:moves], r.plan.Stays[:stays], full
	}
	if r.trials == 0 {
		r.undo = r.undo[:steps]
	}
	return kept
}

// rollBack takes back all but the first so many steps of the open trials.
func (r *run) rollBack(steps int) {
	for _, undo := range slices.Backward(r.undo[steps:]) {
		undo()
	}
	r.undo = r.undo[:steps]
}

// Simulate runs a trial that is never kept, and returns the moves that were accepted in it. It stands for as many cycles as
// they would take: no limit on moves at a time applies, and a disruption budget need only allow one eviction.
func (c *Cycle) Simulate(trial func()) (moves []PlannedMove) {
	r := c.run
	unlimited, first := r.unlimited, len(r.plan.Moves)
	c.Try(func() bool {
		r.unlimited, c.full = true, nil
		trial()
		moves = slices.Clone(r.plan.Moves[first:])
		return false
	})
	r.unlimited = unlimited
	return moves
}

// assume applies a move to the limits, the budgets, the load models and the view. In a trial it notes how to take that back.
func (r *run) assume(pod *cluster.Pod, to *cluster.Node, live bool) {
	onUndo := func(undo func()) {
		if r.trials > 0 && undo != nil {
			r.undo = append(r.undo, undo)
		}
	}
	from := pod.Node()
	touch := func() { r.touched = append(r.touched, from, to) }
	touch()
	onUndo(touch)

	r.tally.count(pod)
	onUndo(func() { r.tally.uncount(pod) })
	if !live && !r.unlimited {
		for _, budget := range r.spendBudget(pod) {
			onUndo(func() { r.tally.budgets[budget]-- })
		}
	}
	for _, model := range r.models {
		caller := r.enter(model.config)
		onUndo(model.plugin.Assume(model.cycle, pod, to))
		r.executing.Store(caller)
	}
	if keepsRoom := live || r.freesNoRoom; r.trials > 0 {
		onUndo(r.view.Suppose(pod, to, keepsRoom))
	} else {
		r.view.Assume(pod, to, keepsRoom)
	}
}

// acceptGroup accepts a move together with those of the pods that must stay with it, in that order, or none of them.
func (c *Cycle) acceptGroup(move Move, j judgement) (reasons []cluster.Reason) {
	homes := make([]*cluster.Node, len(j.dependents))
	for i, pod := range j.dependents {
		homes[i] = pod.Node()
	}
	leader, unlimited := c.leader, c.run.unlimited
	if c.point == MaintenancePoint && c.run.tally.total == 0 {
		// A group larger than the limits could never leave. So it starts whole once nothing else moves, and KubeVirt queues the excess.
		c.run.unlimited = true
	}
	c.Try(func() bool {
		c.accept(move, j)
		c.leader = move.Pod
		for i, pod := range j.dependents {
			if pod.Node() != homes[i] {
				// An earlier one has brought it along.
				continue
			}
			if why := c.bringAlong(pod, move); len(why) > 0 {
				reasons = []cluster.Reason{cluster.Because(CodeStaysTogether, "%s must stay with it, and cannot move too: %s", nameOf(pod), why[0])}
				return false
			}
		}
		return true
	})
	c.leader, c.run.unlimited = leader, unlimited
	return reasons
}

func (c *Cycle) bringAlong(pod *cluster.Pod, leader Move) []cluster.Reason {
	move := Move{Pod: pod, Rank: leader.Rank, Reason: "it must stay with " + nameOf(leader.Pod)}
	if c.run.followers != nil {
		if move.To = c.run.followers[pod.UID]; move.To == nil {
			return []cluster.Reason{cluster.Because(CodeStale, "the plan has no move for it")}
		}
	}
	if claim := c.Movable(pod); !claim.Aimed && len(claim.Refusals) == 0 {
		return []cluster.Reason{cluster.Because(CodeStaysTogether, "only the scheduler can choose its node")}
	}
	return c.admit(move).Reasons
}

// groupVetoes says why the pods that must stay with a workload could not follow it to a node, given time.
func (c *Cycle) groupVetoes(move Move, claim Claim, to *cluster.Node) (reasons []cluster.Reason) {
	j := judgement{claim: claim, to: to, dependents: c.run.view.Dependents(move.Pod, to)}
	c.Simulate(func() { reasons = c.acceptGroup(move, j) })
	return reasons
}

// nameOf names a workload as its owner knows it.
func nameOf(pod *cluster.Pod) string {
	if vm := pod.VM(); vm != nil {
		return vm.Namespace + "/" + vm.Name
	}
	return pod.String()
}
