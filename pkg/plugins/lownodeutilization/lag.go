package lownodeutilization

import (
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// transfer is a workload that has changed nodes, or is about to, while readings still show it where it was.
// Without credit for these, the same heat would be relieved twice.
type transfer struct {
	// from and to may be nil: the node is gone, or not yet known.
	from, to *cluster.Node
	// pod is nil once it is gone.
	pod  *cluster.Pod
	use  cluster.PodLoad
	read bool
	// end is zero while the move is under way.
	end time.Time
	// vanishes is set if the load will not turn up anywhere else.
	vanishes bool
}

func findTransfers(c *framework.Cycle, load *cluster.Load) []transfer {
	view, request := c.View(), load.Served()
	oldest := c.Now().Add(-request.Lookback)
	var transfers []transfer
	add := func(t transfer) {
		if t.pod != nil {
			t.use, t.read = load.Of(t.pod)
		}
		if t.from != t.to && t.unseen(load, t.from, oldest)+t.unseen(load, t.to, oldest) > 0 {
			transfers = append(transfers, t)
		}
	}
	for _, flight := range view.Flights() {
		add(transfer{from: flight.From, to: flight.To, pod: flight.Pod})
	}
	for _, vm := range view.VMs() {
		state := vm.Status.MigrationState
		if end, ended := vm.MigrationEnd(); ended && !state.Failed && state.TargetNode == vm.Status.NodeName && vm.Pod() != nil {
			add(transfer{from: view.Node(state.SourceNode), to: view.Node(state.TargetNode), pod: vm.Pod(), end: end})
		}
	}
	evicted := map[*cluster.Pod]bool{}
	for _, move := range c.PastMoves() {
		if move.VM != "" || move.State != cluster.Succeeded {
			continue
		}
		// When the pod stopped is not recorded. Half a window stands in for its grace period.
		t := transfer{from: view.Node(move.From), to: view.Node(move.Landed), end: move.Ended.Add(load.Request.Window / 2)}
		if pod := view.Pod(move.Namespace, move.Pod); pod != nil && pod.UID == move.UID && pod.Active() {
			t.end, evicted[pod] = time.Time{}, true
		}
		t.use, t.read = move.Shares[load.Request.String()]
		if move.Landed != move.From {
			add(t)
		}
	}
	for pod := range c.Pods() {
		if pod.Terminating() && pod.Active() && !evicted[pod] && (pod.VM() == nil || pod.VM().Pod() == pod) {
			if _, read := load.Of(pod); read {
				add(transfer{from: pod.Node(), pod: pod, vanishes: true})
			}
		}
	}
	return transfers
}

// unseen returns the part of the transfer that a node's reading for a time does not show. It errs on
// the high side: the source looks cooler, and the destination warmer, than they are.
func (t transfer) unseen(load *cluster.Load, node *cluster.Node, at time.Time) float64 {
	switch {
	case t.end.IsZero():
		return 1
	case node == nil:
		return 0
	}
	return load.Unseen(node.Name, t.end, at)
}

// credit shifts the load that readings taken at a time have on the wrong nodes.
func (m *model) credit(transfers []transfer, at time.Time, load *cluster.Load) {
	var homeless []amounts
	for _, t := range transfers {
		from, to := m.byNode[t.from], m.byNode[t.to]
		carried, known := m.gauge.carried(t, from)
		part := func(share float64) amounts {
			part := make(amounts, len(carried))
			part.add(carried, share)
			return part
		}
		if unseen := t.unseen(load, t.from, at); from != nil && unseen > 0 {
			from.shift.add(carried, -unseen)
			from.departing.add(carried, unseen)
			from.losing, from.blind = true, from.blind || !known
			if t.to == nil && !t.vanishes {
				homeless = append(homeless, part(unseen))
			}
		}
		if unseen := t.unseen(load, t.to, at); to != nil && unseen > 0 {
			to.expect(part(unseen))
			to.blind = to.blind || !known
		}
	}
	// The scheduler has yet to place these. Expect each on the coldest node, lest the mean sink in the meantime.
	if len(homeless) > 0 {
		m.gauge.calibrate(m.groups)
	}
	for _, carried := range homeless {
		var coldest *node
		var least float64
		for _, n := range m.nodes {
			if n.losing || n.Spec.Unschedulable {
				continue
			}
			if score := m.score(n, 0); coldest == nil || score < least {
				coldest, least = n, score
			}
		}
		if coldest != nil {
			coldest.expect(carried)
		}
	}
}

func (n *node) expect(load amounts) {
	n.shift.add(load, 1)
	n.arriving.add(load, 1)
	n.gaining = true
}
