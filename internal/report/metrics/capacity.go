package metrics

import (
	"cmp"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// SetCapacity records whether the cluster can bear a loss, or with nil that this is not known. Any goroutine may call it.
func (m *Metrics) SetCapacity(c *report.Capacity) {
	s := samples{}
	if c != nil {
		const points = 100
		worst := c.Losses[0]
		load := cmp.Or(worst.Used, &worst.Requested)
		s[of(capacityBearable, c.Lose)] = oneIf(c.Bearable)
		s[of(capacityStranded, c.Lose)] = float64(worst.Stranded)
		s[of(capacitySpare, c.Lose)] = float64(len(c.Spare))
		s[of(capacityLoad, c.Lose, "cpu")] = load.CPU / points
		s[of(capacityLoad, c.Lose, "memory")] = load.Memory / points
	}
	m.latest.capacity.Store(&s)
}

// addCordoned counts the VMs that each cordoned node still runs, where KubeVirt's objects can be seen.
func (s samples) addCordoned(snapshot *cluster.Snapshot) {
	if len(snapshot.VMIs) == 0 {
		return
	}
	for _, node := range snapshot.Nodes {
		if node.Spec.Unschedulable {
			s[of(cordonedVMs, node.Name)] = 0
		}
	}
	for _, vmi := range snapshot.VMIs {
		count := of(cordonedVMs, vmi.Status.NodeName)
		if _, cordoned := s[count]; cordoned && !vmi.IsFinal() {
			s[count]++
		}
	}
}
