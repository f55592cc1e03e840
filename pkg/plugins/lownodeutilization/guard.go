package lownodeutilization

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// knownShare is the share of the pod that was last asked about, since a search asks for one pod at many nodes.
type knownShare struct {
	pod *cluster.Pod
	share
	known bool
	// unmeasured is what unmeasuredMemory says of it.
	unmeasured float64
	// leaving is what its leaving does for its node, under history. An assumed move outdates it.
	leaving departure
	// outcome is that of its move to the last node asked about. A search asks about each node several times running.
	outcome outcome
}

func (b *balancer) shareOf(pod *cluster.Pod) (share, bool) {
	if b.last.pod != pod {
		from := b.byNode[pod.Node()]
		b.last = knownShare{pod: pod, unmeasured: b.unmeasuredMemory(pod)}
		b.last.share, b.last.known = b.gauge.share(pod, from)
		if b.byHistory && from != nil {
			b.last.leaving = b.depart(from, b.last.share)
		}
	}
	return b.last.share, b.last.known
}

// outcomeAt judges a pod's move to a node, under history.
func (b *balancer) outcomeAt(pod *cluster.Pod, to *node) outcome {
	// For a new pod, this also clears the last outcome.
	share, _ := b.shareOf(pod)
	if b.last.outcome.to != to {
		b.last.outcome = b.outcomeOf(cmp.Or(b.byNode[pod.Node()], to), to, share, b.last.leaving)
	}
	return b.last.outcome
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
		share, known := b.shareOf(arriving)
		if known && b.byHistory {
			return b.outcomeAt(arriving, n).excess, true
		}
		source = cmp.Or(b.byNode[arriving.Node()], n)
		if known {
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
	source, target, unmeasured := b.byNode[pod.Node()], b.byNode[to], b.last.unmeasured
	apply := func(factor float64) {
		if !pod.Active() {
			return
		}
		if known {
			b.move(share, source, target, factor)
		}
		if target != nil {
			target.unmeasured += factor * unmeasured
		}
		b.last.pod = nil
	}
	apply(1)
	return func() { apply(-1) }
}

// unmeasuredMemory returns the bytes that a workload may hold if there is no reading of its memory, and otherwise 0.
func (b *balancer) unmeasuredMemory(pod *cluster.Pod) float64 {
	if b.load == nil {
		return 0
	}
	if use, _ := b.load.Of(pod); use.Memory > 0 {
		return 0
	}
	bytes := pod.Request(corev1.ResourceMemory)
	if vm := pod.VM(); vm != nil && vm.Spec.Domain.Memory != nil && vm.Spec.Domain.Memory.Guest != nil {
		// An overcommitted guest has more than it requests. Hugepages are set aside already.
		bytes = max(bytes, vm.Spec.Domain.Memory.Guest.Value()-pod.Hugepages())
	}
	return float64(bytes)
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
	case b.gauge.outOfMemory(n, share.burden, b.last.unmeasured):
		return []cluster.Reason{cluster.Because(codeOutOfMemory, "by the readings, %s would run out of memory with it", n.Name)}
	case known && optional && !b.gauge.bears(n, share.burden):
		return []cluster.Reason{cluster.Because(framework.CodeWouldOverheat, "with its load, %s would need more than it has", n.Name)}
	}
	return nil
}

var noReading = cluster.Because(codeNoReading, "there is no reading of its own use, so a move's effect cannot be told")
