// Package softtainter steers the scheduler away from hot nodes with PreferNoSchedule
// taints. It follows the node classes that its profile's LowNodeUtilization publishes.
package softtainter

import (
	"context"
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// The keys are OpenShift's, so that tolerations written for its descheduler keep working.
const (
	warmKey = cluster.OpenShiftTaintPrefix + "appropriate"
	hotKey  = cluster.OpenShiftTaintPrefix + "overutilized"
)

const (
	// A node that is within nearBound points of the bound that it crossed keeps its taints for settleCycles.
	nearBound    = 2
	settleCycles = 4
	// A node that was hot keeps its taints while its forecast is over busy, in percent of its CPU.
	busy = 70
	// A node whose load is unknown keeps its taints for unknownCycles.
	unknownCycles = 10
)

const codeNothingToFollow cluster.Code = "NothingToFollow"

// pluginArgs are the settings of SoftTainter. It has none.
type pluginArgs struct{}

// Plugin is SoftTainter.
var Plugin = framework.Define("SoftTainter", func(pluginArgs) (tainter, error) { return tainter{}, nil }).Last()

type tainter struct{}

func (tainter) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (tainter) Balance(_ context.Context, c *framework.Cycle) error {
	classes := map[*cluster.Node]cluster.Class{}
	anyCold := false
	for _, node := range c.Nodes() {
		if assessment, ok := c.Assessment(node); ok {
			classes[node] = steadied(c, node, assessment)
			anyCold = anyCold || classes[node] == cluster.Cold
		}
	}
	if len(classes) == 0 {
		c.Note(cluster.Because(codeNothingToFollow, "no node is tainted, since the profile has no LowNodeUtilization to say which are hot"))
	}
	for node, class := range classes {
		switch {
		case class == cluster.Hot:
			c.Taint(node, warmKey, hotKey)
		case class == cluster.Warm && anyCold:
			// With no cold node to prefer, this taint would be on every node, and tell the scheduler nothing.
			c.Taint(node, warmKey)
		case class == cluster.Unknown && recent(c, node, class, unknownCycles):
			c.Taint(node, node.SoftTaints()...)
		}
	}
	return nil
}

// steadied returns a node's class, with hysteresis. A node that turns hot is hot at once.
func steadied(c *framework.Cycle, node *cluster.Node, a framework.Assessment) cluster.Class {
	if a.Class == cluster.Hot || a.Class == cluster.Unknown {
		return a.Class
	}
	nearHigh, nearlyWarm, nearlyCold := false, false, !node.Spec.Unschedulable
	for _, score := range a.Scores {
		near := min(nearBound, (score.High-score.Low)/4)
		nearHigh = nearHigh || score.Now > score.High-near
		nearlyWarm = nearlyWarm || score.Now > score.Low-near
		nearlyCold = nearlyCold && score.Now <= score.Low+near
	}
	settling := recent(c, node, a.Class, settleCycles)
	stillBusy := a.Forecast != nil && a.Forecast.Soon > busy
	// A node that is shedding load is credited generously, and may turn out to be hot still.
	if slices.Contains(node.SoftTaints(), hotKey) && (a.Lagging || stillBusy || nearHigh && settling) {
		return cluster.Hot
	}
	// Usual load drifts so slowly that a node may stay beside the low bound for days.
	switch steady := settling || a.Forecast != nil; {
	case steady && nearlyWarm && len(node.SoftTaints()) > 0:
		return cluster.Warm
	case steady && nearlyCold && len(node.SoftTaints()) == 0:
		return cluster.Cold
	}
	return a.Class
}

// recent reports whether a node has been in its class for fewer than so many cycles. In a one-shot run it has not.
func recent(c *framework.Cycle, node *cluster.Node, class cluster.Class, cycles time.Duration) bool {
	return c.Lasted(node, class) < cycles*c.View().Snapshot().History.Interval
}
