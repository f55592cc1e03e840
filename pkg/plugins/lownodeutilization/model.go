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

	nodes  []*node
	byNode map[*cluster.Node]*node
	// sums holds each resource's total score, for the mean.
	sums []float64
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
	// rate converts a pod's use into this node's load. Each gauge has its own meaning for it.
	rate float64

	// losing and gaining are set while the readings lag behind a move; blind, if that move's load is not known.
	losing, gaining, blind bool
	// swing is how far the score is above its median over sustainedFor, and may be negative.
	swing float64

	class   cluster.Class
	welcome welcome
	// relieving is set on a node whose relief has begun, and due on one that is to be relieved in this cycle.
	relieving, due bool
	reasons        []cluster.Reason
}

// newModel builds the model at a time, from the reading that pick takes of each node.
func (b *balancer) newModel(at time.Time, pick func(cluster.NodeLoad) (cluster.Reading, bool)) *model {
	m := &model{args: &b.args, resources: b.args.Thresholds.Resources(), measured: b.load != nil, byNode: make(map[*cluster.Node]*node, len(b.c.Nodes()))}
	for _, name := range m.resources {
		m.under, m.over = append(m.under, b.args.Thresholds[name]), append(m.over, b.args.TargetThresholds[name])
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
			n.shift, n.arriving = make(amounts, len(n.base)), make(amounts, len(n.base))
			m.nodes = append(m.nodes, n)
			m.byNode[object] = n
		}
	}
	if b.load != nil {
		m.credit(b.transfers, at, b.load)
	}
	m.gauge.calibrate(m.nodes)
	m.sums = make([]float64, len(m.resources))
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

func (m *model) tally(n *node, sign float64) {
	for k := range m.sums {
		m.sums[k] += sign * clamp(m.score(n, k))
	}
}

// move shifts a share from one node to another, and the mean with it.
func (m *model) move(s share, from, to *node) {
	m.tally(from, -1)
	m.tally(to, -1)
	from.shift.add(s.relief, -1)
	to.shift.add(s.burden, 1)
	m.tally(from, 1)
	m.tally(to, 1)
}

func (m *model) mean(k int) float64 { return m.sums[k] / float64(len(m.nodes)) }

func (m *model) low(k int) float64 {
	if m.args.UseDeviationThresholds {
		return clamp(m.mean(k) - m.under[k])
	}
	return m.under[k]
}

func (m *model) high(k int) float64 {
	if m.args.UseDeviationThresholds {
		return clamp(m.mean(k) + m.over[k])
	}
	return m.over[k]
}

// even is the score under which further relief is worth nothing.
func (m *model) even(k int) float64 {
	if m.args.UseDeviationThresholds {
		return m.mean(k)
	}
	return m.under[k]
}

// clearance is how far under the high bound a move must leave a node, since measured load wanders.
func (m *model) clearance(k int) float64 {
	if !m.measured {
		return 0
	}
	return min(1, (m.high(k)-m.even(k))/10)
}

// margin is how far a steep score must be from the high bound, on either side, to rule out chance. It is 0 for any other.
func (m *model) margin() float64 {
	if g, ok := m.gauge.(*profileGauge); ok && g.steep() {
		return 4 * m.clearance(0)
	}
	return 0
}

// worst returns the resource that is furthest over, or nearest to, its high bound.
func (m *model) worst(n *node) int {
	worst, excess := 0, math.Inf(-1)
	for k := range m.resources {
		if e := m.score(n, k) - m.high(k); e > excess {
			worst, excess = k, e
		}
	}
	return worst
}

func (m *model) classify(n *node) cluster.Class {
	class := cluster.Cold
	for k := range m.resources {
		score := clamp(m.score(n, k))
		if score > m.high(k)+tolerance {
			return cluster.Hot
		}
		if score > m.low(k)+tolerance || n.Spec.Unschedulable {
			class = cluster.Warm
		}
	}
	return class
}

// strain returns how near to its high bound a node would come with a burden, as a figure
// that is 0 on the bound and negative under it, and whether the node can take the burden.
func (m *model) strain(n *node, burden amounts) (float64, bool) {
	worst := math.Inf(-1)
	for k := range m.resources {
		// A node that is in a lull will be back at its usual level.
		over := m.gauge.score(n, k, burden, 1) - min(n.swing, 0) - m.high(k)
		if over > tolerance-max(m.clearance(k), m.margin()) {
			return over, false
		}
		worst = max(worst, over)
	}
	return worst, m.gauge.bears(n, burden)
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
