package lownodeutilization

import (
	"cmp"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// receivers are the possible destinations. A node that is not cold, but under the mean, takes a VM if no cold node will do.
type receivers struct {
	cold, belowMean tier
	// all are the nodes that may receive, coldest first as the cycle began, and underused those of them to refill under history.
	all, underused []*node
}

// tier is nodes that are equally welcome, coldest first as the cycle began.
type tier struct {
	nodes []*node
	// tooHeavy holds burdens that would overheat every node. Nodes only fill up, so any greater burden would too.
	tooHeavy []amounts
}

func (b *balancer) findReceivers() {
	excesses := make(map[*node]float64, len(b.nodes))
	for _, n := range b.nodes {
		// A node that is shedding load is credited generously, so it may only look cold.
		if n.Spec.Unschedulable || n.losing && b.wasHot(n) || n.blind || n.due {
			continue
		}
		b.receivers.all, excesses[n] = append(b.receivers.all, n), b.excess(n, nil)
	}
	slices.SortStableFunc(b.receivers.all, func(x, y *node) int { return cmp.Compare(excesses[x], excesses[y]) })
	for _, n := range b.receivers.all {
		if b.byHistory && !b.awaitsHistory() && !n.losing && b.underused(n, 0) {
			n.refill = true
			b.receivers.underused = append(b.receivers.underused, n)
		}
		if n.class == cluster.Cold {
			n.tier = &b.receivers.cold
		} else if b.args.UseDeviationThresholds && b.belowMean(n) {
			n.tier = &b.receivers.belowMean
		} else {
			continue
		}
		n.tier.nodes = append(n.tier.nodes, n)
	}
}

// wasHot reports whether a node is hot without its credit for moves.
func (b *balancer) wasHot(n *node) bool {
	for k := range b.resources {
		if b.gauge.score(n, k, n.shift, -1) > b.high(n, k) {
			return true
		}
	}
	return false
}

func (b *balancer) tiersFor(pod *cluster.Pod) []*tier {
	if pod.VM() == nil {
		return []*tier{&b.receivers.cold}
	}
	return []*tier{&b.receivers.cold, &b.receivers.belowMean}
}

func covers(a, b amounts) bool {
	for i := range a {
		if a[i] < b[i] {
			return false
		}
	}
	return true
}

// mostUnfit is how many nodes are kept for making room on.
const mostUnfit = 16

// destination places a pod among the receivers. Failing that, it also returns
// the first few nodes that could take the load but that the pod does not fit.
func (b *balancer) destination(move framework.Move, burden amounts) (found framework.Placement, unfit []*node) {
	if b.byHistory {
		return b.destinationByGain(move)
	}
	for _, t := range b.tiersFor(move.Pod) {
		if slices.ContainsFunc(t.tooHeavy, func(known amounts) bool { return covers(burden, known) }) {
			continue
		}
		first := slices.IndexFunc(t.nodes, func(n *node) bool { return b.takes(n, burden) })
		if first < 0 {
			t.tooHeavy = append(slices.DeleteFunc(t.tooHeavy, func(known amounts) bool { return covers(known, burden) }), burden)
			continue
		}
		placement := b.place(move, func(node *cluster.Node) bool {
			n := b.byNode[node]
			return n != nil && n.tier == t && b.takes(n, burden)
		})
		if placement.To != nil {
			return placement, nil
		}
		if found.Refused == nil {
			found = placement
		}
		for _, n := range t.nodes[first:min(first+mostUnfit, len(t.nodes))] {
			if n.Node != move.Pod.Node() && b.takes(n, burden) && !b.c.View().Fits(move.Pod, n.Node) {
				unfit = append(unfit, n)
			}
		}
	}
	return found, unfit
}

// mostFutile is how many nodes a search passes over before it ends. The coldest come first, so there is little hope for the rest.
const mostFutile = 32

// destinationByGain is destination under history, where any node will do at which the move gains more than its Cost.
func (b *balancer) destinationByGain(move framework.Move) (found framework.Placement, unfit []*node) {
	from := b.byNode[move.Pod.Node()]
	onlyRefills := b.onlyRefills(from)
	eligible := func(n *node) bool {
		return n != nil && n != from && !n.blind && (!onlyRefills || n.refill && !b.refilled(n))
	}
	var uneven *node
	worthwhile := func(n *node) bool {
		o := b.outcomeAt(move.Pod, n)
		if o.gain <= move.Cost || o.excess > 0 {
			return false
		}
		// Evenness gives way to contention only when no other move will do.
		if move.Rank == framework.Should && o.overBound > 0 {
			uneven = cmp.Or(uneven, n)
			return false
		}
		return true
	}
	futile := 0
	serves := func(node *cluster.Node) bool {
		n := b.byNode[node]
		if futile >= mostFutile || !eligible(n) {
			return false
		}
		ok := worthwhile(n)
		if !ok {
			futile++
		}
		return ok
	}
	// Only a few nodes are to be refilled. If none of them will do, a search of the whole cluster is spared.
	if !onlyRefills || slices.ContainsFunc(b.receivers.underused, func(n *node) bool { return eligible(n) && worthwhile(n) && b.c.View().Fits(move.Pod, n.Node) }) {
		found = b.place(move, serves)
	}
	if found.To != nil {
		return found, nil
	}
	if found.Refused == nil && uneven != nil {
		found.Refused = uneven.Node
		found.Reasons = []cluster.Reason{cluster.Because(framework.CodeWouldOverheat, "with its load, %s would be over its high bound", uneven.Name)}
	}
	for _, n := range b.receivers.all[:min(len(b.receivers.all), mostUnfit)] {
		if eligible(n) && !b.c.View().Fits(move.Pod, n.Node) && worthwhile(n) {
			unfit = append(unfit, n)
		}
	}
	return found, unfit
}

// refills reports whether a node has load to spare for a peer that is still underused.
func (b *balancer) refills(n *node) bool {
	r := &b.receivers
	if len(r.underused) == 0 || n.blind || n.gaining || b.belowMean(n) {
		return false
	}
	for i := 0; i < len(r.underused); {
		switch u := r.underused[i]; {
		case b.refilled(u):
			u.refill = false
			r.underused = slices.Delete(r.underused, i, i+1)
		case slices.Contains(u.peerOf, n.peers):
			return true
		default:
			i++
		}
	}
	return false
}

// refilled reports whether a node that was underused now lacks too little to pay for a move.
func (b *balancer) refilled(n *node) bool {
	if !b.underused(n, -comfort) {
		return true
	}
	lacking, _ := b.unevenness(n, nil, 0)
	return lacking <= b.price(1, n)
}

// whyNowhere explains the failure of destination.
func (b *balancer) whyNowhere(pod *cluster.Pod, found framework.Placement, unfit []*node) []cluster.Reason {
	switch {
	case found.Refused != nil:
		return found.Reasons
	case len(unfit) > 0:
		reasons := b.c.View().Fit(pod, unfit[0].Node)
		return slices.Insert(reasons, 0, cluster.Because(framework.CodeNoNodeFits, "it fits no node that could take its load, of which %s is the coldest", unfit[0].Name))
	case b.byHistory:
		return []cluster.Reason{cluster.Because(framework.CodeWouldOverheat, "on any other node, its load would do about as much harm as it does here")}
	case !slices.ContainsFunc(b.tiersFor(pod), func(t *tier) bool { return len(t.nodes) > 0 }):
		return []cluster.Reason{cluster.Because(codeNoColdNode, "no node is cold enough to receive it")}
	}
	return []cluster.Reason{cluster.Because(framework.CodeWouldOverheat, "its load would make any cold node hot")}
}
