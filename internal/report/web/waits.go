package web

import (
	"cmp"
	"slices"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	mostWaits = 50
	// leastWait is the share of its time under which a VM's wait is not worth showing.
	leastWait = 0.01
)

// wait is how long a VM is kept from the CPU. CPU and CPUWait are in cores.
type wait struct {
	report.Workload `json:",inline"`
	Node            string  `json:"node"`
	CPU             float64 `json:"cpu"`
	CPUWait         float64 `json:"cpuWait"`
	Share           float64 `json:"share"`
}

// longestWaits lists the VMs that wait most, by the first source of load that reads their wait.
func longestWaits(view *cluster.View) (waits []wait) {
	for _, vm := range view.VMs() {
		pod := vm.Pod()
		if pod == nil {
			continue
		}
		for _, load := range view.Snapshot().Loads {
			if reading, _ := load.Of(pod); report.WaitShare(reading) >= leastWait {
				waits = append(waits, wait{
					Workload: report.WorkloadOf(vm.Namespace, pod.Name, vm.Name), Node: pod.Spec.NodeName,
					CPU: reading.CPU, CPUWait: reading.CPUWait, Share: report.WaitShare(reading),
				})
				break
			}
		}
	}
	slices.SortStableFunc(waits, func(a, b wait) int { return cmp.Compare(b.Share, a.Share) })
	return waits[:min(len(waits), mostWaits)]
}
