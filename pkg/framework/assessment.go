package framework

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// CodeSaturated is that of a balancer's note that every node which may take workloads is contended.
const CodeSaturated cluster.Code = "Saturated"

// Assessment is how a balancer sees one node.
type Assessment struct {
	Node string `json:"node"`
	// Profile and Plugin are filled in by Publish.
	Profile string `json:"profile"`
	Plugin  string `json:"plugin"`
	// Class counts the moves in flight, but not those of this cycle.
	Class cluster.Class `json:"class"`
	// Scores has one entry for each thresholded resource, and none for an unknown node.
	Scores []Score `json:"scores,omitempty"`
	// Deviation is set if the bounds follow the mean.
	Deviation bool `json:"deviation,omitempty"`
	// Reading is the node's load as it was read, if the scores come from readings.
	Reading    *cluster.Reading `json:"reading,omitempty"`
	NoPressure bool             `json:"noPressure,omitempty"`
	// Lagging is set while the readings have not caught up with a move to or from the node, so that its scores are estimates.
	Lagging bool `json:"lagging,omitempty"`
	// Contended is set if the readings show the node to be short of CPU or memory, whatever its class.
	Contended bool `json:"contended,omitempty"`
	// Forecast is set if the node is judged by its workloads' history. Its scores are then its usual load.
	Forecast *Forecast `json:"forecast,omitempty"`
	// Reasons say why the node is unknown, why it stays hot as a whole, or why its class is not what its reading suggests. Its pods' own reasons are in the plan's Stays.
	Reasons []cluster.Reason `json:"reasons,omitempty"`
}

// Forecast is the CPU that a node's workloads want, in percent of its cores. It may be over 100.
type Forecast struct {
	// Usual is the mean over the history, Present the median of the last minutes, and Soon what is expected of the next half hour.
	Usual   float64 `json:"usual"`
	Present float64 `json:"present"`
	Soon    float64 `json:"soon"`
	// StaysContended is set if the node is hot by its contention, now or recurring, even once this cycle's moves are done.
	StaysContended bool `json:"staysContended,omitempty"`
	// Past is the sum over the workloads that the node holds now, wherever they were then. It has
	// one entry to each cluster.HistoryStep, oldest first, up to PastEnd. In JSON it is base64.
	Past    []uint8   `json:"past,omitempty"`
	PastEnd time.Time `json:"pastEnd,omitzero"`
}

// Score is one resource of a node against its bounds, in points from 0 to 100.
type Score struct {
	Resource corev1.ResourceName `json:"resource"`
	Now      float64             `json:"now"`
	// Predicted is the score once this cycle's moves are done.
	Predicted float64 `json:"predicted"`
	Low       float64 `json:"low"`
	High      float64 `json:"high"`
}

// Worst returns the score that is furthest over, or nearest to, its high bound.
func (a Assessment) Worst() Score {
	var worst Score
	for i, score := range a.Scores {
		if i == 0 || score.Now-score.High > worst.Now-worst.High {
			worst = score
		}
	}
	return worst
}

// Publish shares a node's assessment with the profile's later plugins and with the user. It replaces an earlier one.
func (c *Cycle) Publish(a Assessment) {
	a.Profile, a.Plugin, a.Reasons = c.scope.name, c.plugin, c.sign(a.Reasons)
	if i, ok := c.scope.assessed[a.Node]; ok {
		c.run.plan.Nodes[i] = a
		return
	}
	c.scope.assessed[a.Node] = len(c.run.plan.Nodes)
	c.run.plan.Nodes = append(c.run.plan.Nodes, a)
}

// Assessment returns what a plugin of this profile has published about a node in this cycle.
func (c *Cycle) Assessment(node *cluster.Node) (Assessment, bool) {
	i, ok := c.scope.assessed[node.Name]
	if !ok {
		return Assessment{}, false
	}
	return c.run.plan.Nodes[i], true
}

// Lasted returns for how long this profile's earlier cycles have seen a node in a class
// without a break. That is 0 in a one-shot run, whose History.Interval is 0.
func (c *Cycle) Lasted(node *cluster.Node, class cluster.Class) time.Duration {
	if last, ok := c.run.classes[profileNode{c.scope.name, node.Name}]; ok && last.Class == class {
		return c.Now().Sub(last.Since)
	}
	return 0
}
