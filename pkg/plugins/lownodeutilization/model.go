package lownodeutilization

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// tolerance keeps a node that is exactly on a bound from crossing it by rounding.
const tolerance = 1e-9

// model is the nodes whose load is known, at one instant, with the bounds that follow from it.
type model struct {
	args      *pluginArgs
	gauge     gauge
	resources []corev1.ResourceName
	// under and over are the thresholds and the targets, by resource.
	under, over []float64
	measured    bool
	// byHistory is set if nodes are judged by their workloads' history, with the objective of objective.go.
	byHistory bool
	scratch   []float64

	nodes  []*node
	byNode map[*cluster.Node]*node
	groups []*peerGroup
}

// node is a node whose load is known.
type node struct {
	*cluster.Node
	reading    cluster.Reading
	noPressure bool
	// base is the node's load as read, size what it can bear, and shift what moves add to base.
	base, size, shift amounts
	// arriving is the part of shift that lagging readings have yet to show of moves onto the node.
	arriving amounts
	// departing is what shift takes off for moves from the node that are planned, under way, or not yet shown by the readings.
	departing amounts
	// unmeasured is the memory of the workloads that this cycle sends here without a reading of it.
	unmeasured float64
	// rate converts a pod's use into this node's load. Each gauge has its own meaning for it.
	rate float64

	// losing and gaining are set while the readings lag behind a move; blind, if that move's load is not known.
	losing, gaining, blind bool
	// swing is how far the score is above its median over sustainedFor, and may be negative.
	swing float64
	forecast

	// peers are the nodes that it is compared with, and peerOf the groups that it is part of.
	peers  *peerGroup
	peerOf []*peerGroup

	class cluster.Class
	// contended is what its gauge said of it before any move of this cycle.
	contended bool
	// tier is nil for a node that receives nothing in this cycle.
	tier *tier
	// relieving is set on a node whose relief has begun, and due on one that is to be relieved in this cycle.
	relieving, due bool
	// refill is set on a node that is among the underused receivers.
	refill  bool
	reasons []cluster.Reason
}

// newModel builds the model at a time, from the reading that pick takes of each node.
func (b *balancer) newModel(at time.Time, pick func(cluster.NodeLoad) (cluster.Reading, bool)) *model {
	m := &model{args: &b.args, resources: b.args.Thresholds.Resources(), measured: b.load != nil, byNode: make(map[*cluster.Node]*node, len(b.c.Nodes()))}
	for _, name := range m.resources {
		m.under, m.over = append(m.under, b.args.Thresholds[name]), append(m.over, b.args.TargetThresholds[name])
	}
	if m.byHistory = b.args.History.Duration > 0; m.byHistory {
		// The one pair of thresholds holds for CPU and for memory.
		m.resources, m.under, m.over = historyResources, append(m.under, m.under[0]), append(m.over, m.over[0])
	}
	m.gauge = b.newGauge(m.resources, at)
	for _, object := range b.c.Nodes() {
		n := &node{Node: object}
		if b.load != nil {
			load, ok := b.load.Nodes[object.Name]
			if ok {
				n.reading, ok = pick(load)
			}
			if !ok || b.load.Error != "" {
				continue
			}
			n.noPressure = load.NoPressure && b.args.MetricsUtilization.LoadProfile.usesPressure()
		}
		if m.gauge.read(n) {
			size := len(n.base)
			n.shift, n.arriving, n.departing = make(amounts, size), make(amounts, size), make(amounts, size)
			m.nodes = append(m.nodes, n)
			m.byNode[object] = n
		}
	}
	m.groupPeers(b.peers)
	if b.load != nil {
		m.credit(b.transfers, at, b.load)
	}
	if g, ok := m.gauge.(historyGauge); ok {
		g.forecast(m.nodes, b.transfers)
	}
	m.gauge.calibrate(m.groups)
	for _, n := range m.nodes {
		m.tally(n, 1)
	}
	for _, n := range m.nodes {
		n.class = m.classify(n)
	}
	return m
}

func clamp(score float64) float64 { return min(max(score, 0), 100) }

// score is not capped at 100, so that relief shows on a node that is far beyond saturation.
func (m *model) score(n *node, k int) float64 { return m.gauge.score(n, k, nil, 0) }

// move takes a workload's load off one node and puts it on another, or with a factor of -1 undoes that. Either node may be nil.
func (m *model) move(s share, from, to *node, factor float64) {
	m.shift(from, s, s.relief, -factor)
	m.shift(to, s, s.burden, factor)
	if from != nil {
		from.departing.add(s.relief, factor)
	}
}

// shift adds factor times a workload's load, which is its relief or its burden, to a node that may be nil, and to the means with it.
func (m *model) shift(n *node, s share, load amounts, factor float64) {
	if n == nil {
		return
	}
	m.tally(n, -1)
	n.shift.add(load, factor)
	m.tally(n, 1)
	if m.byHistory {
		n.hold(s, factor)
		n.review()
	}
}

func (m *model) low(n *node, k int) float64 {
	if m.args.UseDeviationThresholds {
		return clamp(m.mean(n, k) - m.under[k])
	}
	return m.under[k]
}

func (m *model) high(n *node, k int) float64 {
	if m.args.UseDeviationThresholds {
		return clamp(m.mean(n, k) + m.over[k])
	}
	return m.over[k]
}

// even is the score under which further relief is worth nothing.
func (m *model) even(n *node, k int) float64 {
	if m.args.UseDeviationThresholds {
		return m.mean(n, k)
	}
	return m.under[k]
}

// clearance is how far under the high bound a move must leave a node, since measured load wanders.
func (m *model) clearance(n *node, k int) float64 {
	if !m.measured {
		return 0
	}
	return min(1, (m.high(n, k)-m.even(n, k))/10)
}

// comfort is how many clearances under its bound a hot node should be brought, so that noise does not make it hot again.
const comfort = 2.5

// margin is how far a steep score must be from the high bound, on either side, to rule out chance. It is 0 for any other.
func (m *model) margin(n *node) float64 {
	if g, ok := m.gauge.(*profileGauge); ok && g.steep(n) {
		return 4 * m.clearance(n, 0)
	}
	return 0
}

// worst returns the resource that is furthest over, or nearest to, its high bound.
func (m *model) worst(n *node) int {
	worst, excess := 0, math.Inf(-1)
	for k := range m.resources {
		if e := m.score(n, k) - m.high(n, k); e > excess {
			worst, excess = k, e
		}
	}
	return worst
}

func (m *model) classify(n *node) cluster.Class {
	if m.tooContended(n) {
		return cluster.Hot
	}
	class := cluster.Cold
	for k := range m.resources {
		score := clamp(m.score(n, k))
		if score > m.high(n, k)+tolerance {
			return cluster.Hot
		}
		if score > m.low(n, k)+tolerance || n.Spec.Unschedulable {
			class = cluster.Warm
		}
	}
	return class
}

func (m *model) belowMean(n *node) bool {
	for k := range m.resources {
		if m.score(n, k) > m.mean(n, k)+tolerance {
			return false
		}
	}
	return true
}

// excess returns by how many points a node with a burden, which may be nil, would be over the level that a move must leave it under.
func (m *model) excess(n *node, burden amounts) float64 { return m.excessFrom(n, n, burden) }

// excessFrom is excess for a burden from another node. With a workload a node gains that workload's peers, whose bounds may be lower than its own.
func (m *model) excessFrom(source, n *node, burden amounts) float64 {
	worst := math.Inf(-1)
	for k := range m.resources {
		bound := m.high(n, k)
		if source.peers != n.peers {
			bound = min(bound, m.high(source, k))
		}
		// A node that is in a lull will be back at its usual level.
		over := m.gauge.score(n, k, burden, 1) - min(n.swing, 0) - bound
		worst = max(worst, over+max(m.clearance(n, k), m.margin(n))-tolerance)
	}
	return worst
}

// takes reports whether a node can take a burden and stay cool.
func (m *model) takes(n *node, burden amounts) bool {
	return m.excess(n, burden) <= 0 && m.gauge.bears(n, burden)
}

// label names a resource for the user.
func (m *model) label(k int) string {
	switch {
	case m.resources[k] != metricResource:
		return string(m.resources[k])
	case m.args.MetricsUtilization.LoadProfile != "":
		return string(m.args.MetricsUtilization.LoadProfile)
	}
	return "load"
}
