package kubevirtevictor

import (
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	// mostAddedCost brings a migration up to, but never quite to, the cost of restarting a pod.
	mostAddedCost = 2
	// A VM with this much memory adds half of that, and this dirty rate counts as its memory once more.
	halfwayMemory = 32 << 30
	heavyDirtying = 64 << 20
)

// MoveCost adds the work of copying a VM's memory.
func (*evictor) MoveCost(c *framework.Cycle, pod *cluster.Pod) float64 {
	if runningVM(pod) == nil {
		return 0
	}
	memory, dirtyRate := c.View().MemoryToCopy(pod)
	work := memory / halfwayMemory * (1 + dirtyRate/heavyDirtying)
	return mostAddedCost * work / (work + 1)
}
