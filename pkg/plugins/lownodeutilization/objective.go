package lownodeutilization

import (
	"math"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// With history, a node has a cost, in points: its contention, now or recurring, plus how far its usual load is
// outside the band. A move is made for what it takes off the cost of both nodes. The figures are measured by make bench-traces.
const (
	// Contention costs nothing up to these parts of a node, and 100 on a full one.
	cpuOnset, memoryOnset = 0.75, 0.85
	// soonWeight is the weight of contention for CPU that is expected soon.
	soonWeight = 0.5
	// presentAllowance is the most by which the load soon is expected to be under the present load, as a part of the node.
	presentAllowance = 0.1
	// recurringWeight is the weight of each step of the past: all of a week's together weigh 6.
	recurringWeight = 6.0 / stepsInWeek
	// changeWeight is the relief that is doubted for each point by which a node's load typically changes in a step.
	changeWeight = 1.4
	// hotContention is the contention that makes a node hot.
	hotContention = 2
	// farUnder is how many times the band's width under the mean a node must be to be refilled.
	farUnder = 1.5

	stepsInWeek = float64(7 * 24 * time.Hour / cluster.HistoryStep)
)

// penalty is convex, so that two nodes which share a load cost less than one which bears it all.
func penalty(part, onset float64) float64 {
	over := max(0, part-onset) / (1 - onset)
	return 100 * over * over
}

// recurringCost weighs the penalty of each step. A history of over a week weighs as much as a week.
func recurringCost(past []float64, cores float64) float64 {
	var squares float64
	for _, wanted := range past {
		if over := wanted - cpuOnset*cores; over > 0 {
			squares += over * over
		}
	}
	// The penalty is a square, so that of the root of the sum is the sum of the penalties.
	return penalty(cpuOnset+math.Sqrt(squares)/cores, cpuOnset) * recurringWeight * min(1, stepsInWeek/float64(len(past)))
}

// contention is the cost of a node's workloads being kept waiting.
type contention struct{ cpu, memory, recurring float64 }

func (c contention) total() float64 { return c.cpu + c.memory + c.recurring }

// contention returns a node's, with factor times a share added. It is nothing without history.
func (m *model) contention(n *node, s share, factor float64) contention {
	if !m.byHistory {
		return contention{}
	}
	soon := max(n.part(soonCores, s.burden, factor), n.part(presentCores, s.burden, factor)+n.hiddenCPU-presentAllowance)
	c := contention{
		cpu:       soonWeight * penalty(soon, cpuOnset),
		memory:    penalty(n.part(residentBytes, s.burden, factor)+n.hiddenMemory, memoryOnset),
		recurring: n.recurring,
	}
	if s.burden == nil || len(n.past) == 0 {
		return c
	}
	cores, usual := n.size[usualCores], s.burden[usualCores]
	if n.peak+max(0, factor)*max(s.past.Stats().Peak, usual) > cpuOnset*cores {
		m.scratch = append(m.scratch[:0], n.past...)
		s.past.AddTo(m.scratch, factor, usual)
		c.recurring = recurringCost(m.scratch, cores)
	}
	return c
}

// tooContended reports whether a node is hot by its contention.
func (m *model) tooContended(n *node) bool {
	return m.contention(n, share{}, 0).total() > hotContention
}

// floor is the score under which a node is refilled.
func (m *model) floor(n *node, k int) float64 {
	if !m.args.UseDeviationThresholds {
		return math.Inf(-1)
	}
	return m.mean(n, k) - max(m.under[k], farUnder*m.over[k])
}

// unevenness returns by how many points a node is short of being comfortably within the band: as it is, and with factor times a load added.
func (m *model) unevenness(n *node, load amounts, factor float64) (before, after float64) {
	for k := range m.resources {
		high, floor, room := m.high(n, k), m.floor(n, k), comfort*m.clearance(n, k)
		outside := func(score float64) float64 { return max(0, score-high+room) + max(0, floor+room-score) }
		before += outside(m.score(n, k))
		after += outside(m.gauge.score(n, k, load, factor))
	}
	return before, after
}

// gain is by how much a move lowers the cost of nodes. Either part may be negative.
type gain struct{ contention, evenness float64 }

func (g gain) total() float64 { return g.contention + g.evenness }

// departure is what a workload's leaving does for its node.
type departure struct {
	gain
	// doubt is the part of the gain in contention that is not counted on.
	doubt float64
	// contended is set if the node is hot by its contention.
	contended bool
}

// depart doubts half of the relief, lest contention only be passed between nodes. It doubts more on a node
// whose load is always changing, where the relief may well come by itself.
func (m *model) depart(from *node, s share) departure {
	before := m.contention(from, share{}, 0).total()
	unevenBefore, unevenAfter := m.unevenness(from, s.burden, -1)
	d := departure{
		gain:      gain{before - m.contention(from, s, -1).total(), unevenBefore - unevenAfter},
		contended: before > hotContention,
	}
	if d.contention > 0 {
		d.doubt = d.contention/2 + changeWeight*from.typicalChange()
	}
	return d
}

// less returns the gain of the whole move, given what it adds to the cost of its destination.
func (d departure) less(added gain) gain {
	eased := d.contention - added.contention
	return gain{min(eased, max(0, eased-d.doubt)), d.evenness - added.evenness}
}

// eases reports whether a move of that gain is one for contention.
func (d departure) eases(g gain) bool { return d.contended && g.contention > 0 }

// arrive returns what a share adds to a node's cost.
func (m *model) arrive(to *node, s share) gain {
	unevenBefore, unevenAfter := m.unevenness(to, s.burden, 1)
	return gain{m.contention(to, s, 1).total() - m.contention(to, share{}, 0).total(), unevenAfter - unevenBefore}
}

// outcome is what a move to one node would come to.
type outcome struct {
	to   *node
	gain float64
	// overBound is by how many points the node would be over its high bound, and excess what LoadModel's Excess says of it.
	overBound, excess float64
}

// outcomeOf judges a move. Where it eases contention, it may give up evenness, and may add less
// contention than it relieves. Of the nodes that will do, that of most gain counts as the coldest.
func (m *model) outcomeOf(from, to *node, s share, leaving departure) outcome {
	g := leaving.less(m.arrive(to, s))
	o := outcome{to: to, gain: g.total(), overBound: m.excessFrom(from, to, s.burden)}
	o.excess = o.overBound
	if g.contention < 0 {
		if over := m.contention(to, s, 1).total() - hotContention; over > 0 {
			o.excess = max(o.excess, over)
		}
	}
	if o.excess <= 0 || leaving.eases(g) {
		const tieBreak = 0.01
		o.excess = tieBreak*min(o.excess, 0) - max(o.gain, 0)
	}
	return o
}

// underused reports whether a node is under its peers' mean in all, and by so many points or more under its floor in something.
func (m *model) underused(n *node, by float64) bool {
	if !m.belowMean(n) {
		return false
	}
	for k := range m.resources {
		if m.score(n, k) < m.floor(n, k)-by*m.clearance(n, k) {
			return true
		}
	}
	return false
}
