package kubevirtevictor

import (
	corev1 "k8s.io/api/core/v1"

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
	var use cluster.PodLoad
	for _, load := range c.View().Snapshot().Loads {
		if use.Memory == 0 {
			use, _ = load.Of(pod)
		}
	}
	memory := use.Memory
	if memory == 0 {
		memory = float64(pod.Request(corev1.ResourceMemory))
	}
	work := memory / halfwayMemory * (1 + use.DirtyRate/heavyDirtying)
	return mostAddedCost * work / (work + 1)
}
