package lownodeutilization

import (
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
)

const (
	// A VM is moved to make room only if it is cheap, and its load is at most this part of the newcomer's.
	cheapCost = 2
	idlePart  = 0.25
	// roomSearch is how many of the coldest nodes are searched for such a VM.
	roomSearch = 3
)

// room is a way to fit a VM on a node that is one idle VM short of room.
type room struct {
	on  *node
	pod *cluster.Pod
	// to is where the idle VM goes, or nil if it is on its way already.
	to *cluster.Node
}

// findRoom looks for room among the nodes that could take a VM's load. An ordinary
// pod gets none, since nothing would keep the scheduler from placing it elsewhere.
func (b *balancer) findRoom(c *candidate, unfit []*node) (room, bool) {
	if c.pod.VM() == nil || len(unfit) == 0 || !b.c.Movable(c.pod).Aimed {
		return room{}, false
	}
	view := b.c.View()
	for _, n := range unfit {
		for _, leaving := range n.Leaving() {
			if view.Fits(c.pod, n.Node, leaving) {
				return room{on: n, pod: leaving}, true
			}
		}
	}
	for _, n := range unfit[:min(len(unfit), roomSearch)] {
		if slices.ContainsFunc(view.Fit(c.pod, n.Node), func(r cluster.Reason) bool { return r.Code != cluster.InsufficientRoom }) {
			continue
		}
		best, least := room{}, float64(cheapCost)
		for _, idle := range n.Pods() {
			if idle.VM() == nil || !idle.Active() || idle.Moving() || idle.Priority() > c.pod.Priority() || consent.Protected(idle) ||
				b.args.EvictableNamespaces.Excludes(idle.Namespace) || b.c.Cost(idle) >= least || !view.Fits(c.pod, n.Node, idle) {
				continue
			}
			share, known := b.gauge.share(idle, n)
			if !known || !b.idle(share, c) {
				continue
			}
			if claim := b.c.Movable(idle); len(claim.Refusals) > 0 || !claim.Aimed {
				continue
			}
			if to := b.refuge(idle, share); to != nil {
				best, least = room{on: n, pod: idle, to: to}, b.c.Cost(idle)
			}
		}
		if best.pod != nil {
			return best, true
		}
	}
	return room{}, false
}

// idle reports whether a share is slight beside the candidate's, in the resource that the candidate is moved for.
func (b *balancer) idle(s share, c *candidate) bool {
	from := b.byNode[c.pod.Node()]
	k := b.worst(from)
	return b.level(from, k, nil)-b.level(from, k, s.burden) <= idlePart*c.gain
}

// refuge finds a node for an idle VM. It brings next to no load, so any node that stays under its high bound will do.
func (b *balancer) refuge(pod *cluster.Pod, s share) *cluster.Node {
	move := framework.Move{Pod: pod, Rank: framework.Should}
	if b.byHistory {
		return b.c.Place(move, framework.Search{Among: func(node *cluster.Node) bool { return b.byNode[node] != nil && !b.byNode[node].blind }}).To
	}
	if found, _ := b.destination(move, s.burden); found.To != nil {
		return found.To
	}
	return b.c.Place(move, framework.Search{Among: func(node *cluster.Node) bool {
		n := b.byNode[node]
		return n != nil && n.class == cluster.Warm && !n.losing && !n.blind
	}}).To
}

// makeRoom proposes the idle VM's move, but only if the move that it serves would be accepted too.
func (b *balancer) makeRoom(c *candidate, r room) framework.Verdict {
	if r.to == nil {
		return framework.Verdict{}
	}
	if verdict := b.c.Check(framework.Move{Pod: c.pod, To: r.on.Node, After: r.pod, Rank: c.rank}); !verdict.Accepted() {
		b.c.Stay(c.pod, verdict.Reasons...)
		return verdict
	}
	return b.c.Propose(framework.Move{
		Pod: r.pod, To: r.to, Cost: b.price(b.c.Cost(r.pod), r.on),
		Reason: "makes room for " + c.pod.Namespace + "/" + c.pod.VM().Name,
	})
}
