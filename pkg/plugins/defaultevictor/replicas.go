package defaultevictor

import (
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// countReplicas counts the pods of a pod's owner that have neither finished nor been deleted, and stops at enough.
// Beside a pod that has finished itself, all count, or a lone survivor would keep its failed fellows from being cleared away.
func countReplicas(pod *cluster.Pod, enough uint) uint {
	if pod.VM() != nil {
		// The other pods of a VMI belong to its migrations.
		return 1
	}
	var count uint
	for _, replica := range pod.Workload().Pods {
		if !pod.Active() || replica.Active() && !replica.Terminating() {
			count++
		}
		if count == enough {
			break
		}
	}
	return count
}
