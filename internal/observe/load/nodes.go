package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// jitter is how far the timing of scrapes may push a rate outside 0 to 1.
	jitter = 0.1
	// rounding is the same for a user's query, which has no such excuse.
	rounding = 1e-6
	// agreement is how far two samples of one node may differ, as when it is scraped twice, and still be the same.
	// In a unit of the query's own, it is a part of their size.
	agreement = 0.02
)

// nodeFigure is one part of a node's reading.
type nodeFigure struct {
	// name is what the user should look for when it is missing.
	name  string
	query string
	field func(*cluster.Reading) *float64
	// share turns a sample into a share of the node, where it is none yet.
	share    func(value float64, node *corev1.Node) float64
	slack    float64
	pressure bool
	// ownUnit is set where a value is no share, and so has no bounds.
	ownUnit bool
}

func (q promQL) nodeFigures() []nodeFigure {
	pressure := func(resource string, field func(*cluster.Reading) *float64) nodeFigure {
		return nodeFigure{name: resource + " pressure", query: q.nodePressure(resource), field: field, slack: jitter, pressure: true}
	}
	return []nodeFigure{
		{name: "node_cpu_seconds_total", query: q.nodeCPU(), field: func(r *cluster.Reading) *float64 { return &r.CPU }, slack: jitter},
		{name: "node_memory_MemAvailable_bytes", query: q.nodeMemoryAvailable(), field: func(r *cluster.Reading) *float64 { return &r.Memory }, share: usedMemory},
		pressure("cpu", func(r *cluster.Reading) *float64 { return &r.CPUPressure }),
		pressure("memory", func(r *cluster.Reading) *float64 { return &r.MemoryPressure }),
		pressure("io", func(r *cluster.Reading) *float64 { return &r.IOPressure }),
	}
}

// usedMemory is 0 while more is available than is allocatable, as on an empty node.
func usedMemory(available float64, node *corev1.Node) float64 {
	size := allocatable(node, corev1.ResourceMemory)
	if size <= 0 || math.IsInf(available, 0) {
		return math.NaN()
	}
	return max(0, 1-available/size)
}

// nodeReadings turns replies into each node's readings.
type nodeReadings struct {
	*answer
	// window is the widened one.
	window  time.Duration
	session *session
	figures []nodeFigure
	names   *nodeNames
}

func newNodeReadings(a *answer, s *session, q promQL) *nodeReadings {
	figures := q.nodeFigures()
	if query := a.load.Request.Query; query != "" {
		figures = []nodeFigure{{
			name: "the query", query: query, field: func(r *cluster.Reading) *float64 { return &r.Value },
			slack: rounding, ownUnit: a.load.Request.OwnUnit,
		}}
	}
	return &nodeReadings{answer: a, window: q.window, session: s, figures: figures, names: indexNames(a.nodes)}
}

// samples holds, for each figure, the values that one node had at one time.
type samples [][]float64

func (n *nodeReadings) add(to samples, figure int, node *corev1.Node, value float64) samples {
	if to == nil {
		to = make(samples, len(n.figures))
	}
	if share := n.figures[figure].share; share != nil {
		value = share(value, node)
	}
	to[figure] = append(to[figure], value)
	return to
}

// readPresent sets each node's reading and its age, or why it has none.
func (n *nodeReadings) readPresent(ctx context.Context) error {
	var queries []string
	for _, figure := range n.figures {
		queries = append(queries, figure.query)
	}
	replies, err := askAll(append(queries, nodeAge(n.session.now)), func(query string) (model.Vector, error) { return n.session.instant(ctx, query) })
	if err != nil {
		return err
	}
	replies, ages := replies[:len(n.figures)], n.ages(replies[len(n.figures)])
	byNode := map[*corev1.Node]samples{}
	for i, reply := range replies {
		for _, sample := range reply {
			if node := n.names.find(sample.Metric); node != nil && n.session.now.Sub(sample.Timestamp.Time()) <= n.window {
				byNode[node] = n.add(byNode[node], i, node, float64(sample.Value))
			}
		}
	}
	for _, node := range n.nodes {
		load, err := n.reading(byNode[node], n.now)
		if err != nil {
			n.load.Unknown[node.Name] = err.Error()
			continue
		}
		var scraped bool
		if load.Age, scraped = ages[node]; !scraped && n.load.Request.Query == "" {
			// Its last scrape failed, so all that is known is that its samples lie within the window.
			load.Age = n.window
		}
		n.load.Nodes[node.Name] = load
	}
	if err := n.someNodeKnown(); err != nil {
		return fmt.Errorf("%s: %w", n.session.server, n.whyNone(replies, ages, err))
	}
	return nil
}

func (n *nodeReadings) ages(reply model.Vector) map[*corev1.Node]time.Duration {
	ages := map[*corev1.Node]time.Duration{}
	for _, sample := range reply {
		if node := n.names.find(sample.Metric); node != nil {
			ages[node] = max(ages[node], seconds(sample.Value, time.Hour))
		}
	}
	return ages
}

// whyNone finds the common cause where no node has a reading.
func (n *nodeReadings) whyNone(replies []model.Vector, ages map[*corev1.Node]time.Duration, fallback error) error {
	first := replies[0]
	switch {
	case len(first) > 0 && !slices.ContainsFunc(first, func(s *model.Sample) bool { return n.names.find(s.Metric) != nil }):
		return fmt.Errorf("no sample names a node of this cluster in its instance or node label; one has instance=%q and node=%q",
			n.session.excerpt(string(first[0].Metric["instance"])), n.session.excerpt(string(first[0].Metric["node"])))
	case len(first) > 0:
		return fallback
	case len(replies) == 1:
		return errors.New("the query gave no samples")
	case len(ages) > 0:
		return fmt.Errorf("node_cpu_seconds_total has too few samples in a window of %s, and node_exporter's newest is %s old: if samples arrive late, raise --load-window",
			duration(n.window), slices.Min(slices.Collect(maps.Values(ages))).Round(time.Second))
	}
	return fmt.Errorf("it has no samples of node_cpu_seconds_total from the last %s: check that it scrapes node_exporter", duration(n.window))
}

// readPast adds earlier readings to the nodes that have a present one.
func (n *nodeReadings) readPast(ctx context.Context, steps promv1.Range) error {
	replies, err := askAll(n.figures, func(figure nodeFigure) (model.Matrix, error) { return n.session.over(ctx, figure.query, steps) })
	if err != nil {
		return err
	}
	byNode := map[*corev1.Node]map[model.Time]samples{}
	for i, reply := range replies {
		for _, series := range reply {
			node := n.names.find(series.Metric)
			if node == nil {
				continue
			}
			if byNode[node] == nil {
				byNode[node] = map[model.Time]samples{}
			}
			// The times are taken from the reply, since a caching front end shifts them to its own grid.
			for _, p := range series.Values {
				byNode[node][p.Timestamp] = n.add(byNode[node][p.Timestamp], i, node, float64(p.Value))
			}
		}
	}
	for node, byTime := range byNode {
		load, known := n.load.Nodes[node.Name]
		if !known {
			continue
		}
		for _, at := range slices.Sorted(maps.Keys(byTime)) {
			ago := n.session.now.Sub(at.Time())
			then, err := n.reading(byTime[at], n.now.Add(-ago).UTC())
			if err == nil && ago > 0 && (load.NoPressure || !then.NoPressure) {
				load.Past = append(load.Past, then.Reading)
			}
		}
		n.load.Nodes[node.Name] = load
	}
	return nil
}

// reading returns a node's load at one time, or why it is not known.
func (n *nodeReadings) reading(all samples, at time.Time) (cluster.NodeLoad, error) {
	load := cluster.NodeLoad{Reading: cluster.Reading{Time: at}}
	for i, figure := range n.figures {
		if all == nil || len(all[i]) == 0 {
			if !figure.pressure {
				return load, fmt.Errorf("%s has no sample for it, or only old ones", figure.name)
			}
			load.NoPressure = true
			continue
		}
		value, err := figure.value(all[i])
		if err != nil {
			return load, err
		}
		*figure.field(&load.Reading) = value
	}
	return load, nil
}

// value returns what a node's samples agree on.
func (f nodeFigure) value(samples []float64) (float64, error) {
	// A NaN among the samples makes both NaN.
	low, high := slices.Min(samples), slices.Max(samples)
	size := 1.0
	if f.ownUnit {
		size = max(-low, high)
	}
	switch {
	case math.IsNaN(high):
		return 0, fmt.Errorf("%s gives NaN for it", f.name)
	case math.IsInf(size, 0):
		return 0, fmt.Errorf("%s gives an infinite value for it", f.name)
	case high-low > agreement*size:
		return 0, fmt.Errorf("%s gives different samples for it, from %.3g to %.3g: two series name this node", f.name, low, high)
	case f.ownUnit:
		return high, nil
	case low < -f.slack || high > 1+f.slack:
		return 0, fmt.Errorf("%s gives %.4g for it, which is not between 0 and 1", f.name, high)
	}
	return min(1, max(0, high)), nil
}
