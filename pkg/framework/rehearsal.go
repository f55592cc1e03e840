package framework

import "github.com/evenkeel-io/descheduler/pkg/cluster"

// Rehearsal is a trial with no policy, of what the scheduler could do if nodes were lost or drained. No filter, budget
// or limit applies, and each move is over at once, as are those in flight. It is not safe for concurrent use.
type Rehearsal struct{ cycle *Cycle }

// NewRehearsal begins one on a snapshot, which it does not change.
func NewRehearsal(snapshot *cluster.Snapshot) *Rehearsal {
	r := &run{view: cluster.NewView(snapshot), unlimited: true, trials: 1}
	r.view.Settle()
	r.countFlights()
	return &Rehearsal{&Cycle{run: r, scope: &scope{profile: &profile{}, nodes: r.view.Nodes()}}}
}

// View returns the cluster as the rehearsal has left it.
func (h *Rehearsal) View() *cluster.View { return h.cycle.run.view }

// Checkpoint returns the function that takes back all that is done from now on.
func (h *Rehearsal) Checkpoint() (rollback func()) {
	r := h.cycle.run
	steps := len(r.undo)
	return func() { r.rollBack(steps) }
}

// Lose takes a node away with its pods, and returns the workloads that have to start again.
func (h *Rehearsal) Lose(node *cluster.Node) []*cluster.Pod {
	r := h.cycle.run
	workloads, undo := r.view.Lose(node)
	r.undo = append(r.undo, undo, func() { r.touched = append(r.touched, node) })
	return workloads
}

// Move puts a workload on the node that Place finds for it, and returns that node, or nil if there is none.
func (h *Rehearsal) Move(pod *cluster.Pod, search Search) *cluster.Node {
	to := h.cycle.place(Move{Pod: pod, Rank: Must}, Claim{}, search).To
	if to != nil {
		h.cycle.run.assume(pod, to, false)
	}
	return to
}
