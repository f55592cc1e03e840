package lownodeutilization

import (
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// testHeat decides which nodes are due for relief: those whose heat has lasted, so that a spike moves nothing.
func (b *balancer) testHeat() {
	if b.load != nil && !b.byHistory {
		b.markRelieving()
	}
	if !slices.ContainsFunc(b.nodes, func(n *node) bool { return n.class == cluster.Hot || n.relieving }) {
		return
	}
	doubt := b.heatTest()
	for _, n := range b.nodes {
		switch hot := n.class == cluster.Hot; {
		case !hot && !n.relieving:
		case n.blind || b.hotOnlyByArrivals(n):
			if hot {
				n.reasons = append(n.reasons, cluster.Because(codeSettling, "its readings have not caught up with its moves, and only they can tell whether it is hot"))
			}
		case b.awaitsHistory() && !b.tooContended(n):
			n.reasons = append(n.reasons, historyAwaited)
		case n.relieving:
			// Its median may be over the bound although this reading is not.
			n.due = true
		default:
			reasons := doubt(n)
			n.due, n.reasons = len(reasons) == 0, append(n.reasons, reasons...)
		}
	}
}

// heatTest returns what finds the reason, if any, to doubt that a hot node's heat has lasted.
func (b *balancer) heatTest() func(*node) []cluster.Reason {
	wanted := b.args.SustainedFor.Duration
	switch {
	case wanted == 0:
	case b.byHistory && b.load.Request.Lookback > 0:
		// The estimates go by medians.
	case b.load != nil && b.load.Request.Lookback > 0:
		series := b.replay()
		return func(n *node) []cluster.Reason { return b.doubtReadings(n, series[n]) }
	case b.c.View().Snapshot().History.Interval == 0:
		b.c.Note(cluster.Because(codeSustainSkipped, "sustainedFor was not tested: a single cycle can look back only through Prometheus"))
	default:
		return func(n *node) []cluster.Reason {
			if b.c.Lasted(n.Node, cluster.Hot) < wanted {
				return notSustained("it has not been hot for %s", wanted)
			}
			return nil
		}
	}
	return func(*node) []cluster.Reason { return nil }
}

// awaitsHistory reports whether a later cycle will have the history that this one lacks, as just after a restart.
// Until then only contention is relieved, since the history may show any other move to be futile.
func (b *balancer) awaitsHistory() bool { return b.byHistory && b.load.HistoryPending }

var historyAwaited = cluster.Because(codeAwaitsHistory, "the history of load is still being read, and until then only contention is relieved")

func notSustained(format string, span time.Duration) []cluster.Reason {
	return []cluster.Reason{cluster.Because(codeNotSustained, format, span)}
}

// doubtReadings tests a hot node's history. Heat that chance could explain must last longer than the history goes back.
func (b *balancer) doubtReadings(n *node, series []excess) []cluster.Reason {
	wanted, lookback := b.args.SustainedFor.Duration, b.load.Served().Lookback
	g, modelled := b.gauge.(*profileGauge)
	switch longer := 3 * lookback; {
	case !sustained(series, 0, wanted, lookback):
		return notSustained("it has not been hot for %s", wanted)
	case !modelled || b.c.Lasted(n.Node, cluster.Hot) >= longer:
	case !sustained(series, b.margin(n), wanted, lookback):
		return notSustained("it is over its bound by no more than this score wanders, and such heat must last for %s", longer)
	case g.score(n, 0, g.spikes(n), -1) <= b.high(n, 0)+b.margin(n):
		return notSustained("it is hot through its workloads' spikes, and such heat must last for %s", longer)
	}
	return nil
}

// hotOnlyByArrivals reports whether a node is within its bounds but for the credit for moves onto it, which errs on the high side:
// a migrating VM's memory shows on its destination while it is still being copied.
func (b *balancer) hotOnlyByArrivals(n *node) bool {
	if !n.gaining || b.contention(n, share{burden: n.arriving}, -1).total() > hotContention {
		return false
	}
	for k := range b.resources {
		if b.gauge.score(n, k, n.arriving, -1) > b.high(n, k) {
			return false
		}
	}
	return true
}

// markRelieving finds the nodes whose relief began so lately that the readings still hold the heat that began it.
func (b *balancer) markRelieving() {
	since := b.c.Now().Add(-b.load.Served().Lookback - b.load.Served().Window)
	for _, move := range b.c.PastMoves() {
		n := b.byNode[b.c.View().Node(move.From)]
		if n != nil && move.Plugin == name && move.Profile == b.c.Profile() && move.Gain > 0 && (!move.Over() || move.Ended.After(since)) {
			n.relieving = true
		}
	}
}

// excess is how far a node was over its high bound, some time ago.
type excess struct {
	ago    time.Duration
	points float64
}

// replay models each earlier reading as if the moves since had been made already,
// and returns each node's excesses, now first. It sets each node's swing.
func (b *balancer) replay() map[*node][]excess {
	var steps []time.Time
	for _, n := range b.nodes {
		for _, reading := range b.load.Nodes[n.Name].Past {
			if !slices.ContainsFunc(steps, reading.Time.Equal) {
				steps = append(steps, reading.Time)
			}
		}
	}
	slices.SortFunc(steps, func(a, b time.Time) int { return b.Compare(a) })
	series := make(map[*node][]excess, len(b.nodes))
	record := func(m *model, at time.Time) {
		for _, then := range m.nodes {
			if n := b.byNode[then.Node]; n != nil {
				series[n] = append(series[n], excess{b.c.Now().Sub(at), m.score(then, 0) - m.high(then, 0)})
			}
		}
	}
	record(b.model, b.c.Now())
	for _, step := range steps {
		record(b.newModel(step, func(load cluster.NodeLoad) (cluster.Reading, bool) {
			i := slices.IndexFunc(load.Past, func(r cluster.Reading) bool { return r.Time.Equal(step) })
			if i < 0 {
				return cluster.Reading{}, false
			}
			return load.Past[i], true
		}), step)
	}
	for n, excesses := range series {
		points := make([]float64, len(excesses))
		for i, e := range excesses {
			points[i] = e.points
		}
		slices.Sort(points)
		n.swing = excesses[0].points - points[len(points)/2]
	}
	return series
}

// sustained reports whether a node was hot by a margin at every reading over the wanted time. A spike stays in the
// readings for a window after it ends, so heat that rose and fell by more than it ever stood clear
// of the bound must have lasted for the whole lookback, which is a window longer.
func sustained(series []excess, margin float64, wanted, lookback time.Duration) bool {
	over := func(span time.Duration) (least, most float64, covered bool) {
		least, most = series[0].points, series[0].points
		for _, e := range series[1:] {
			least, most = min(least, e.points), max(most, e.points)
			// Steps are whole seconds, and need not divide the span.
			if e.ago >= span*9/10 {
				return least, most, true
			}
		}
		return least, most, false
	}
	if least, most, covered := over(wanted); covered && least-margin > most-least {
		return true
	}
	least, _, covered := over(lookback)
	return covered && least > margin
}
