package lownodeutilization

import (
	"cmp"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// knownShare is the share of the pod that was last asked about, since a search asks for one pod at many nodes.
type knownShare struct {
	pod *cluster.Pod
	share
	known bool
	// leaving is what its leaving does for its node, under history. An assumed move outdates it.
	leaving departure
}

func (b *balancer) shareOf(pod *cluster.Pod) (share, bool) {
	if b.last.pod != pod {
		from := b.byNode[pod.Node()]
		b.last = knownShare{pod: pod}
		b.last.share, b.last.known = b.gauge.share(pod, from)
		if b.byHistory && from != nil {
			b.last.leaving = b.depart(from, b.last.share)
		}
	}
	return b.last.share, b.last.known
}

// Excess implements framework.LoadModel. A pod with no reading adds nothing.
func (b *balancer) Excess(c *framework.Cycle, node *cluster.Node, arriving *cluster.Pod) (float64, bool) {
	b.survey(c)
	n := b.byNode[node]
	if n == nil {
		return 0, false
	}
	source := n
	if arriving != nil {
		source = cmp.Or(b.byNode[arriving.Node()], n)
		if share, known := b.shareOf(arriving); known && b.byHistory {
			return b.excessWith(n, share, b.excessFrom(source, n, share.burden), b.last.leaving), true
		} else if known {
			return b.excessFrom(source, n, share.burden), true
		}
	}
	excess := b.excessFrom(source, n, nil)
	if over := b.contention(n, share{}, 0).total() - hotContention; over > 0 {
		excess = max(excess, over)
	}
	return excess, true
}

// Assume implements framework.LoadModel.
func (b *balancer) Assume(c *framework.Cycle, pod *cluster.Pod, to *cluster.Node) (undo func()) {
	b.survey(c)
	share, known := b.shareOf(pod)
	if !known || !pod.Active() {
		return func() {}
	}
	source, target := b.byNode[pod.Node()], b.byNode[to]
	b.move(share, source, target, 1)
	b.last.pod = nil
	return func() {
		b.last.pod = nil
		b.move(share, source, target, -1)
	}
}

// FilterDestination keeps every move within a node's real memory, and all but those that must be made off nodes of unknown load.
func (b *balancer) FilterDestination(c *framework.Cycle, move framework.Move) []cluster.Reason {
	b.survey(c)
	if b.load == nil {
		return nil
	}
	optional := move.Rank != framework.Must
	// With no readings at all, the other strategies go on as if the policy had none, unless it lists this one only to guard them.
	onlyGuards := c.Point() == framework.DestinationFilterPoint
	n := b.byNode[move.To]
	if n == nil {
		if optional && (onlyGuards || len(b.nodes) > 0) {
			return []cluster.Reason{b.whyUnknown(move.To)}
		}
		return nil
	}
	share, known := b.shareOf(move.Pod)
	switch {
	case !known && optional && onlyGuards:
		return []cluster.Reason{noReading}
	case known && b.gauge.outOfMemory(n, share.burden):
		return []cluster.Reason{cluster.Because(codeOutOfMemory, "by the readings, %s would run out of memory with it", n.Name)}
	case known && optional && !b.gauge.bears(n, share.burden):
		return []cluster.Reason{cluster.Because(framework.CodeWouldOverheat, "with its load, %s would need more than it has", n.Name)}
	}
	return nil
}

var noReading = cluster.Because(codeNoReading, "there is no reading of its own use, so a move's effect cannot be told")
