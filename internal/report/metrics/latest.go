package metrics

import (
	"slices"
	"sync/atomic"

	"k8s.io/component-base/metrics"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// gauge is a family of series that the last plan alone decides.
type gauge int

const (
	nodeValue gauge = iota
	nodeThreshold
	nodeClass
	thresholdMode
	nodePressure
	psiDisabled
	loadUnknown
	hotWithoutMove
	saturated
	imbalance
	stays
	movesInFlight
	movesHeld
	recentMoves
	sourceFailed
	unreadable
	cordonedVMs
	capacityBearable
	capacityStranded
	capacitySpare
	capacityLoad
)

var gauges = [...]struct {
	name, help string
	labels     []string
}{
	nodeValue:      {"lownodeutilization_node_utilization_value", "A node's score, from 0 to 1.", []string{"profile", "node", "resource"}},
	nodeThreshold:  {"lownodeutilization_node_utilization_threshold", "A node's bounds, from 0 to 1.", []string{"profile", "node", "resource", "threshold_type"}},
	nodeClass:      {"lownodeutilization_node_classification", "0 for a cold node, 1 for a warm one, 2 for a hot one.", []string{"profile", "node"}},
	thresholdMode:  {"lownodeutilization_threshold_mode", "0 for fixed bounds, 1 for bounds that follow the mean.", []string{"profile"}},
	nodePressure:   {"node_pressure", "The share of time in which some task on a node waited.", []string{"node", "resource"}},
	psiDisabled:    {"node_psi_disabled", "1 for a node of which Prometheus has use but no pressure.", []string{"node"}},
	loadUnknown:    {"node_load_unknown", "1 for a node with no usable reading.", []string{"profile", "node"}},
	hotWithoutMove: {"node_hot_without_move", "1 for a hot node with no move off it, planned or in flight.", []string{"profile", "node"}},
	saturated:      {"cluster_saturated", "1 if every node that may take workloads is short of CPU or memory.", []string{"profile"}},
	imbalance:      {"imbalance", "The highest node's score less the lowest's, from 0 to 1.", []string{"profile", "resource"}},
	stays:          {"stays", "Pods that a strategy would have moved, by reason. One with several reasons counts under each.", []string{"profile", "strategy", "reason"}},
	movesInFlight:  {"moves_in_flight", "Our moves that have begun and are not known to have ended.", nil},
	movesHeld:      {"moves_held", "Moves that the last plan holds, by reason.", []string{"reason"}},
	recentMoves:    {"recent_moves", "Our moves that ended in about the last hour, by whether they helped.", []string{"helped"}},
	sourceFailed:   {"load_source_failed", "1 for a source of load that gave no readings.", []string{"source"}},
	unreadable:     {"resource_unreadable", "1 for a resource that could not be read.", []string{"resource"}},
	cordonedVMs:    {"cordoned_node_vms", "The VMs that a cordoned node still runs.", []string{"node"}},

	capacityBearable: {"capacity_bearable", "1 if every workload would find a place after the loss.", []string{"lose"}},
	capacityStranded: {"capacity_stranded_workloads", "Workloads that the worst loss would leave with no node.", []string{"lose"}},
	capacitySpare:    {"capacity_spare_nodes", "Nodes that could be switched off, with the loss still bearable.", []string{"lose"}},
	capacityLoad:     {"capacity_load_after_loss", "The load after the worst loss, as a share of the nodes that remain.", []string{"lose", "resource"}},
}

var classValues = map[cluster.Class]float64{cluster.Cold: 0, cluster.Warm: 1, cluster.Hot: 2}

type series struct {
	gauge  gauge
	labels [4]string
}

func of(g gauge, labels ...string) series {
	s := series{gauge: g}
	copy(s.labels[:], labels)
	return s
}

type samples map[series]float64

// latest serves the samples of the last plan. They are replaced as a whole, so a scrape sees one cycle and no stale series.
type latest struct {
	metrics.BaseStableCollector

	descriptions []*metrics.Desc
	samples      atomic.Pointer[samples]
	// capacity is worked out between plans, and is served only beside one.
	capacity atomic.Pointer[samples]
}

func newLatest() *latest {
	l := &latest{}
	for _, g := range gauges {
		l.descriptions = append(l.descriptions, metrics.NewDesc(prefix+g.name, g.help, g.labels, nil, metrics.ALPHA, ""))
	}
	l.set(nil)
	l.capacity.Store(&samples{})
	return l
}

func (l *latest) set(s samples) { l.samples.Store(&s) }

func (l *latest) DescribeWithStability(out chan<- *metrics.Desc) {
	for _, description := range l.descriptions {
		out <- description
	}
}

func (l *latest) CollectWithStability(out chan<- metrics.Metric) {
	if planned := *l.samples.Load(); planned != nil {
		l.collect(out, planned)
		l.collect(out, *l.capacity.Load())
	}
}

func (l *latest) collect(out chan<- metrics.Metric, all samples) {
	for s, value := range all {
		out <- metrics.NewLazyConstMetric(l.descriptions[s.gauge], metrics.GaugeValue, value, s.labels[:len(gauges[s.gauge].labels)]...)
	}
}

func samplesOf(snapshot *cluster.Snapshot, plan *framework.Plan, history cluster.History) samples {
	s := samples{of(movesInFlight): 0}
	relieved := map[string]bool{}
	for _, move := range plan.Moves {
		if move.Hold != nil {
			s[of(movesHeld, string(move.Hold.Code))]++
		}
		// A move that waits for a person may never be made.
		if move.Hold == nil || move.Hold.Code != framework.CodeManual {
			relieved[move.From] = true
		}
	}
	for _, move := range history.Moves {
		if move.Over() {
			helped, _ := report.Judge(move)
			s[of(recentMoves, string(helped))]++
		} else {
			relieved[move.From] = true
			s[of(movesInFlight)]++
		}
	}
	s.addNodes(plan.Nodes, relieved)
	for _, note := range plan.Notes {
		if note.Reason.Code == framework.CodeSaturated {
			s[of(saturated, note.Profile)] = 1
		}
	}
	s.addLoads(snapshot.Loads, plan.Nodes)
	s.addCordoned(snapshot)
	for _, stay := range plan.Stays {
		for i, reason := range stay.Reasons {
			if slices.IndexFunc(stay.Reasons, func(r cluster.Reason) bool { return r.Code == reason.Code }) == i {
				s[of(stays, stay.Profile, stay.Plugin, string(reason.Code))]++
			}
		}
	}
	for resource := range snapshot.Unreadable {
		s[of(unreadable, string(resource))] = 1
	}
	return s
}

func (s samples) addNodes(nodes []framework.Assessment, relieved map[string]bool) {
	const points = 100
	lowest := samples{}
	for _, a := range nodes {
		s[of(loadUnknown, a.Profile, a.Node)] = oneIf(a.Class == cluster.Unknown)
		s[of(hotWithoutMove, a.Profile, a.Node)] = oneIf(a.Class == cluster.Hot && !relieved[a.Node])
		if value, known := classValues[a.Class]; known {
			s[of(nodeClass, a.Profile, a.Node)] = value
			s[of(thresholdMode, a.Profile)] = oneIf(a.Deviation)
			s[of(saturated, a.Profile)] = 0
		}
		for _, score := range a.Scores {
			resource, now := string(score.Resource), score.Now/points
			s[of(nodeValue, a.Profile, a.Node, resource)] = now
			s[of(nodeThreshold, a.Profile, a.Node, resource, "low")] = score.Low / points
			s[of(nodeThreshold, a.Profile, a.Node, resource, "high")] = score.High / points
			spread := of(imbalance, a.Profile, resource)
			if low, seen := lowest[spread]; !seen || now < low {
				lowest[spread] = now
			}
			s[spread] = max(s[spread], now)
		}
	}
	for spread, low := range lowest {
		s[spread] -= low
	}
}

// addLoads speaks of pressure only for nodes that a balancer looks at, and only where it was asked for.
func (s samples) addLoads(loads []*cluster.Load, nodes []framework.Assessment) {
	for _, load := range loads {
		failed := of(sourceFailed, string(load.Request.Source))
		s[failed] = max(s[failed], oneIf(load.Error != ""))
		if load.Request.Source != cluster.Prometheus || load.Request.Query != "" {
			continue
		}
		for _, a := range nodes {
			reading, known := load.Nodes[a.Node]
			if !known {
				continue
			}
			if s[of(psiDisabled, a.Node)] = oneIf(reading.NoPressure); !reading.NoPressure {
				s[of(nodePressure, a.Node, "cpu")] = reading.CPUPressure
				s[of(nodePressure, a.Node, "memory")] = reading.MemoryPressure
				s[of(nodePressure, a.Node, "io")] = reading.IOPressure
			}
		}
	}
}
