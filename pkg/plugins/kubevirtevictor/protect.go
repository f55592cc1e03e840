package kubevirtevictor

import (
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
)

// idleCores is the use under which a workload disturbs no neighbour.
const idleCores = 0.25

// ScoreDestination puts a node that migrations fail to reach, and one where the workload would disturb a protected VM, after the others.
func (e *evictor) ScoreDestination(c *framework.Cycle, pod *cluster.Pod, to *cluster.Node) float64 {
	score := e.reachScore(c, pod, to)
	if e.protected.disturbs(c, pod, to) {
		return score * 3 / 4
	}
	return score
}

// protectedNodes says, of each node that was asked about in a cycle, whether it runs a protected VM.
type protectedNodes map[*cluster.Node]bool

// disturbs reports whether a workload that is not known to be idle would join a protected VM on a node.
func (p *protectedNodes) disturbs(c *framework.Cycle, pod *cluster.Pod, to *cluster.Node) bool {
	view := c.View()
	if *p == nil {
		*p = protectedNodes{}
	}
	protected, known := (*p)[to]
	if !known {
		protected = slices.ContainsFunc(to.Pods(), func(other *cluster.Pod) bool { return consent.Protected(other) && other.VM().Pod() == other })
		(*p)[to] = protected
	}
	if !protected {
		return false
	}
	for _, load := range view.Snapshot().Loads {
		if use, read := load.Of(pod); read && load.Request.Query == "" {
			return max(use.CPU+use.CPUWait, use.SteadyCPU) >= idleCores
		}
	}
	return true
}
