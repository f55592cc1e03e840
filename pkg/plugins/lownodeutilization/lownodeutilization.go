// Package lownodeutilization moves workloads from hot nodes to cold ones. It predicts each
// move's effect on both nodes, and makes the fewest moves that leave no node hot.
package lownodeutilization

import (
	"context"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const name = "LowNodeUtilization"

// Plugin is LowNodeUtilization.
var Plugin = framework.Define(name, func(args pluginArgs) (*balancer, error) {
	return &balancer{args: args.measurable()}, nil
})

// balancer is one cycle's work. Its fields other than args are set by survey.
type balancer struct {
	args pluginArgs

	c *framework.Cycle
	// load is nil if load is the sum of requests.
	load *cluster.Load
	// transfers are the moves that the readings do not yet show in full.
	transfers []transfer
	waits     map[*cluster.Node]float64
	*model
	peers     map[*cluster.Node][]*cluster.Node
	receivers receivers
	// before holds each node's scores before any move of this cycle.
	before [][]framework.Score
	// forecasts holds their forecasts at that time, under history.
	forecasts []*framework.Forecast
	earlier   earlierPlan
	last      knownShare
}

func (b *balancer) Needs() cluster.Needs {
	needs := cluster.Needs{Fields: cluster.CoreFields}
	if request, ok := b.args.loadRequest(); ok {
		needs.Loads = []cluster.LoadRequest{request}
	}
	return needs
}

// survey builds the model of the nodes as they will be once the moves in flight are done, when it is first needed.
func (b *balancer) survey(c *framework.Cycle) {
	if b.model != nil {
		return
	}
	b.c, b.waits = c, map[*cluster.Node]float64{}
	if request, ok := b.args.loadRequest(); ok {
		b.load = c.View().Load(request)
		b.transfers = findTransfers(c, b.load)
	}
	b.peers = b.findPeers()
	b.model = b.newModel(c.Now(), func(load cluster.NodeLoad) (cluster.Reading, bool) { return load.Reading, true })
	b.testHeat()
	b.findReceivers()
	b.before, b.forecasts = make([][]framework.Score, len(b.nodes)), make([]*framework.Forecast, len(b.nodes))
	for i, n := range b.nodes {
		b.before[i], n.contended = b.scores(n), b.gauge.contended(n)
		if b.byHistory {
			b.forecasts[i] = b.publishable(n)
			b.remarkOnUsualLoad(n)
		}
	}
}

func (b *balancer) Balance(ctx context.Context, c *framework.Cycle) error {
	b.survey(c)
	b.c = c
	b.noteReadings()
	b.recallPlan()
	if err := b.relieve(ctx); err != nil {
		return err
	}
	for i, n := range b.nodes {
		for k := range b.before[i] {
			b.before[i][k].Predicted = clamp(b.score(n, k))
		}
		a := framework.Assessment{
			Node: n.Name, Class: n.class, Scores: b.before[i], Deviation: b.args.UseDeviationThresholds,
			NoPressure: n.noPressure, Lagging: n.losing || n.gaining, Reasons: n.reasons,
			Contended: n.contended, Forecast: b.forecasts[i],
		}
		if a.Forecast != nil {
			a.Forecast.StaysContended = b.tooContended(n)
		}
		if b.load != nil {
			a.Reading = new(n.reading)
		}
		c.Publish(a)
	}
	for _, node := range c.Nodes() {
		if b.byNode[node] == nil {
			c.Publish(framework.Assessment{Node: node.Name, Class: cluster.Unknown, Reasons: []cluster.Reason{b.whyUnknown(node)}})
		}
	}
	return nil
}

func (b *balancer) scores(n *node) []framework.Score {
	scores := make([]framework.Score, len(b.resources))
	for k, name := range b.resources {
		scores[k] = framework.Score{Resource: name, Now: clamp(b.score(n, k)), Low: b.low(n, k), High: b.high(n, k)}
	}
	return scores
}

func (b *balancer) whyUnknown(node *cluster.Node) cluster.Reason {
	why := b.load.Unknown[node.Name]
	switch _, read := b.load.Nodes[node.Name]; {
	case b.load.Error != "":
		why = b.load.Error
	case read:
		why = "it reports no pressure; " + pressureCure
	case why == "":
		why = "there is no sample for it"
	}
	return cluster.Because(codeLoadUnknown, "its load is unknown: %s", why)
}

// saturated reports whether there are nodes that may take workloads, and each is contended.
func (b *balancer) saturated() (some bool) {
	for _, n := range b.nodes {
		if n.Spec.Unschedulable {
			continue
		}
		if !n.contended {
			return false
		}
		some = true
	}
	return some
}

const pressureCure = "add psi=1 to the kernel command line, or run descheduler doctor if it is there"

func (b *balancer) noteReadings() {
	if b.load == nil {
		return
	}
	if b.load.Error != "" {
		b.c.Note(cluster.Because(codeLoadUnknown, "nothing is balanced while load is unknown: %s", b.load.Error))
	}
	for _, note := range b.load.Notes {
		b.c.Note(cluster.Because(codeLoadNote, "%s", note))
	}
	if b.awaitsHistory() {
		b.c.Note(historyAwaited)
	} else if b.byHistory && b.load.Error == "" && b.load.History.Steps() == 0 {
		b.c.Note(cluster.Because(codeNoHistory, "there is no history of load yet, so each workload's present load stands for its usual load"))
	}
	if b.saturated() {
		b.c.Note(cluster.Because(framework.CodeSaturated, "the cluster is saturated: every node that may take workloads is short of CPU or memory, so moving them cannot end the waiting"))
	}
	var without []string
	for _, n := range b.nodes {
		if n.noPressure {
			without = append(without, n.Name)
		}
	}
	switch {
	case len(without) == 0:
	case b.load.Request.Source == cluster.KubernetesMetrics:
		b.c.Note(cluster.Because(codeNoPressure, "the metrics API shows no pressure, so only use counts; read load from Prometheus to see it"))
	default:
		b.c.Note(cluster.Because(codeNoPressure, "pressure (PSI) is off on %d nodes, %v among them, so only their use counts; %s",
			len(without), without[:min(len(without), 5)], pressureCure))
	}
}

// Objections implements framework.Advisor.
func (b *balancer) Objections(c *framework.Cycle, pod *cluster.Pod, to *cluster.Node) []cluster.Reason {
	b.survey(c)
	n := b.byNode[to]
	switch {
	case n == nil && !slices.Contains(c.Nodes(), to):
		return []cluster.Reason{cluster.Because(codeNotCold, "it is not among the profile's ready nodes")}
	case n == nil && len(b.nodes) == 0:
		// Otherwise FilterDestination says so.
		return []cluster.Reason{b.whyUnknown(to)}
	case n == nil || n.Spec.Unschedulable || slices.Contains(b.tiersFor(pod), n.tier):
		return nil
	case b.byHistory && !n.blind:
		return nil
	case b.byHistory:
		return []cluster.Reason{cluster.Because(codeSettling, "its readings have not caught up with its moves")}
	case n.losing:
		return []cluster.Reason{cluster.Because(codeSettling, "its readings have not caught up with the moves off it")}
	}
	k := b.worst(n)
	return []cluster.Reason{cluster.Because(codeNotCold, "it is not cold: %s is at %.1f, and the low bound is %.1f", b.label(k), clamp(b.score(n, k)), b.low(n, k))}
}
