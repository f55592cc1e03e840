package lownodeutilization

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// source is a hot node that is being relieved.
type source struct {
	*node
	// excess is how far it is over its high bound.
	excess float64
	// candidates are the pods not yet moved or ruled out. It is filled on the node's first turn.
	candidates []*candidate
	listed     bool
	moves      uint
}

// candidate is a pod that might leave its hot node.
type candidate struct {
	pod   *cluster.Pod
	share share
	cost  float64
	// reluctant is set if the pod asks to be moved only when no other will do.
	reluctant bool
	// protected is set for a VM that moves after all others, whatever their priority.
	protected bool
	// qos is its class's place in qosOrder.
	qos int
	// gain is the relief that it would bring now, and worth the part of that which is wanted, for its cost.
	gain, worth float64
	// detour is set once the pod is known to fit only if another makes room. Its cost then includes the other's.
	detour bool
	// weighed is set once gain and worth count its destination too, and eases if the move then eases contention. Only history sets them.
	weighed, eases bool
	// rank is Should until the pod is found to have nowhere to go without giving up a preference.
	rank framework.Rank
}

// relieve makes one move at a time, each off the node that is hottest by then, until none is hot or no move helps.
func (b *balancer) relieve(ctx context.Context) error {
	var queue []*source
	// The hottest is last.
	enqueue := func(s *source) {
		k := b.worst(s.node)
		s.excess = b.level(s.node, k, nil) - b.high(s.node, k) + b.contention(s.node, share{}, 0).total()
		at, _ := slices.BinarySearchFunc(queue, s, func(a, b *source) int { return cmp.Compare(a.excess, b.excess) })
		queue = slices.Insert(queue, at, s)
	}
	cold := len(b.receivers.cold.nodes)
	for _, n := range b.nodes {
		switch {
		case !n.due && !b.refills(n):
		case b.args.NumberOfNodes > 0 && cold <= b.args.NumberOfNodes:
			n.reasons = append(n.reasons, cluster.Because(codeTooFewColdNodes, "%d nodes are cold, and numberOfNodes wants more than %d", cold, b.args.NumberOfNodes))
		default:
			enqueue(&source{node: n})
		}
	}
	var full []cluster.Reason
	for len(queue) > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		turn := b.earlier.nextTurn(queue)
		s := queue[turn]
		queue = slices.Delete(queue, turn, turn+1)
		switch limits := b.args.EvictionLimits; {
		case b.onlyRefills(s.node) && !b.refills(s.node):
		case full != nil:
			s.reasons = append(s.reasons, full...)
		case limits != nil && limits.Node != nil && s.moves >= *limits.Node:
			s.reasons = append(s.reasons, cluster.Because(framework.CodeNodeLimit, "evictionLimits.node (%d) is reached", *limits.Node))
		default:
			moved, verdict := b.shed(s)
			if moved {
				s.moves, s.relieving = s.moves+1, !b.byHistory
				enqueue(s)
			}
			s.reasons = append(s.reasons, verdict.Reasons...)
			if verdict.Limit == framework.CycleLimit {
				full = verdict.Reasons
			}
		}
	}
	return nil
}

// level is a source's score less a relief, at its median over the lookback.
func (b *balancer) level(n *node, k int, relief amounts) float64 {
	return b.gauge.score(n, k, relief, -1) - n.swing
}

// overBound reports whether a source needs relief in a resource. Relief that has begun goes on
// until the node is clear of the bound, or the next wander of its load would start it again.
func (b *balancer) overBound(n *node, k int) bool {
	bound := b.high(n, k)
	if n.relieving {
		bound -= b.clearance(n, k)
	}
	return clamp(b.level(n, k, nil)) > bound+tolerance
}

func (b *balancer) stillHot(n *node) bool {
	for k := range b.resources {
		if b.overBound(n, k) && !b.awaitsHistory() {
			return true
		}
	}
	return b.tooContended(n)
}

// onlyRefills reports whether a node needs no relief itself, so that only an underused peer is a reason to move anything off it.
func (b *balancer) onlyRefills(n *node) bool { return !n.due || !b.stillHot(n) }

// shed makes the best move off a node. If a limit holds that move up, it returns the verdict and makes
// no other: a lesser move now would be one more in all.
func (b *balancer) shed(s *source) (moved bool, wait framework.Verdict) {
	if !s.listed {
		b.listCandidates(s)
	}
	b.weigh(s)
	for len(s.candidates) > 0 {
		c := s.candidates[0]
		s.candidates = s.candidates[1:]
		if c.pod.Moving() {
			continue
		}
		verdict, tried := b.try(s, c)
		switch {
		case !tried:
		case verdict.Accepted():
			return true, framework.Verdict{}
		case verdict.Limit == framework.CycleLimit, verdict.Limit == framework.NodeLimit, verdict.Limit == framework.EvictorLimit:
			return false, verdict
		}
	}
	return false, framework.Verdict{}
}

func (b *balancer) listCandidates(s *source) {
	s.listed = true
	for _, pod := range s.Pods() {
		if !pod.Active() || pod.Moving() || pod.Terminating() || pod.IsAttachment() {
			continue
		}
		if b.args.EvictableNamespaces.Excludes(pod.Namespace) {
			b.c.Stay(pod, cluster.Because(strategy.CodeNamespaceExcluded, "evictableNamespaces excludes its namespace"))
			continue
		}
		share, known := b.gauge.share(pod, s.node)
		if !known {
			b.stay(pod, noReading)
			continue
		}
		s.candidates = append(s.candidates, &candidate{
			pod: pod, share: share, rank: framework.Should, cost: b.c.Cost(pod), protected: consent.Protected(pod),
			reluctant: consent.PrefersToStay(pod), qos: slices.Index(qosOrder, pod.Status.QOSClass),
		})
	}
}

// stay records why a pod stays. Where it may not move at all, that is the reason to give.
func (b *balancer) stay(pod *cluster.Pod, reason cluster.Reason) {
	if refusals := b.c.Movable(pod).Refusals; len(refusals) > 0 {
		b.c.Stay(pod, refusals...)
		return
	}
	b.c.Stay(pod, reason)
}

// weigh puts the candidates in the order in which to try them.
func (b *balancer) weigh(s *source) {
	if b.byHistory {
		b.weighByHistory(s)
	} else {
		b.weighByScores(s)
	}
	slices.SortStableFunc(s.candidates, byMerit)
}

// surplusWeight is the worth of relief beyond comfort. Beyond the even level it is worth nothing.
const surplusWeight = 0.25

func (b *balancer) weighByScores(s *source) {
	for _, c := range s.candidates {
		c.gain, c.worth = 0, 0
	}
	for k := range b.resources {
		if !b.overBound(s.node, k) {
			continue
		}
		now := b.level(s.node, k, nil)
		needed, useful := now-b.high(s.node, k)+comfort*b.clearance(s.node, k), now-b.even(s.node, k)
		for _, c := range s.candidates {
			relief := now - b.level(s.node, k, c.share.relief)
			c.gain = max(c.gain, relief)
			c.worth += (min(relief, needed) + surplusWeight*max(0, min(relief, useful)-needed)) * b.earlier.favour(c.pod) / c.cost
		}
	}
}

// weighByHistory gives each candidate the most that it could gain, which is with a destination that it does no harm.
func (b *balancer) weighByHistory(s *source) {
	refills := b.refills(s.node)
	for _, c := range s.candidates {
		var refilled gain
		if refills {
			refilled.evenness = -100 * (c.share.burden[usualCores]/s.size[usualCores] + c.share.burden[residentBytes]/s.size[residentBytes])
		}
		c.weighed = false
		b.value(s, c, refilled)
	}
}

// value sets a candidate's gain and worth under history, given what it adds to the cost of its destination.
func (b *balancer) value(s *source, c *candidate, added gain) {
	leaving := b.depart(s.node, c.share)
	g := leaving.less(added)
	c.gain, c.eases = g.total(), leaving.eases(g)
	c.worth = c.gain * b.earlier.favour(c.pod) / c.cost
}

var qosOrder = []corev1.PodQOSClass{corev1.PodQOSBestEffort, corev1.PodQOSBurstable, corev1.PodQOSGuaranteed}

func byMerit(a, b *candidate) int {
	switch {
	case a.protected && !b.protected:
		return 1
	case b.protected && !a.protected:
		return -1
	case a.rank != b.rank && a.rank == framework.Contention:
		// A preference gives way only when no other move will do.
		return 1
	case a.rank != b.rank:
		return -1
	case a.pod.Priority() != b.pod.Priority():
		return cmp.Compare(a.pod.Priority(), b.pod.Priority())
	case a.reluctant && !b.reluctant:
		return 1
	case b.reluctant && !a.reluctant:
		return -1
	case a.worth != b.worth:
		return cmp.Compare(b.worth, a.worth)
	}
	return cmp.Compare(a.qos, b.qos)
}

// try proposes a candidate's move, unless the balancer itself finds it pointless.
func (b *balancer) try(s *source, c *candidate) (_ framework.Verdict, tried bool) {
	price := b.price(c.cost, s.node)
	if c.gain <= price {
		b.stay(c.pod, cluster.Because(codeGainTooSmall, "moving it would gain %.2f points, and costs %.2f", max(c.gain, 0), price))
		return framework.Verdict{}, false
	}
	if c.protected && b.onlyRefills(s.node) {
		b.stay(c.pod, cluster.Because(codeGainTooSmall, "it is protected, and its node is not hot"))
		return framework.Verdict{}, false
	}
	if b.awaitsHistory() && !c.eases {
		b.stay(c.pod, historyAwaited)
		return framework.Verdict{}, false
	}
	if refusals := b.c.Movable(c.pod).Refusals; len(refusals) > 0 {
		b.c.Stay(c.pod, refusals...)
		return framework.Verdict{}, false
	}
	contended := b.gauge.contended(s.node) || c.eases
	if !contended {
		c.rank = framework.Should
	}
	move := framework.Move{Pod: c.pod, Rank: c.rank, Gain: c.gain, Cost: price}
	found, unfit := b.destination(move, c.share.burden)
	if move.To = found.To; move.To == nil {
		room, ok := b.findRoom(c, unfit)
		switch {
		case !ok && found.Refused != nil && contended && c.rank == framework.Should:
			c.rank = framework.Contention
			s.retry(c)
			return framework.Verdict{}, false
		case !ok:
			b.c.Stay(c.pod, b.whyNowhere(c.pod, found, unfit)...)
			return framework.Verdict{}, false
		case room.to != nil && !c.detour:
			// Two moves must beat what the other candidates do in one.
			cost := c.cost + b.c.Cost(room.pod)
			c.worth *= c.cost / cost
			c.cost = cost
			c.detour = true
			s.retry(c)
			return framework.Verdict{}, false
		}
		if verdict := b.makeRoom(c, room); !verdict.Accepted() {
			return verdict, true
		}
		move.To, move.After = room.on.Node, room.pod
	}
	if b.byHistory {
		b.value(s, c, b.arrive(b.byNode[move.To], c.share))
		if !c.weighed && move.After == nil {
			// With its destination counted, another candidate may be worth more.
			c.weighed = true
			s.retry(c)
			return framework.Verdict{}, false
		}
		k := b.worst(s.node)
		contended, move.Gain = c.eases, b.score(s.node, k)-b.level(s.node, k, c.share.relief)
	}
	if contended {
		move.Rank = framework.Contention
	}
	move.Reason = b.reason(s.node, b.byNode[move.To], c)
	return b.c.Propose(move), true
}

// reason says why a workload moves.
func (b *balancer) reason(from, to *node, c *candidate) string {
	if b.byHistory {
		return b.reasonByHistory(from, to, c)
	}
	k := b.worst(from)
	level, bound := clamp(b.level(from, k, nil)), b.high(from, k)
	if level <= bound {
		return fmt.Sprintf("%s is at %.1f%% (%s), too near its bound of %.1f%%", from.Name, level, b.label(k), bound)
	}
	return fmt.Sprintf("%s is hot (%s %.0f%%, bound %.0f%%)", from.Name, b.label(k), level, bound)
}

// retry puts a candidate back among the others, in the place that it now merits.
func (s *source) retry(c *candidate) {
	at, _ := slices.BinarySearchFunc(s.candidates, c, byMerit)
	s.candidates = slices.Insert(s.candidates, at, c)
}
