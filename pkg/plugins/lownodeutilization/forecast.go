package lownodeutilization

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// publishable returns a node's forecast as the user sees it.
func (b *balancer) publishable(n *node) *framework.Forecast {
	f := &framework.Forecast{
		Usual: 100 * n.part(usualCores, nil, 0), Soon: 100 * n.part(soonCores, nil, 0), Present: 100 * n.part(presentCores, nil, 0),
		Past: make([]uint8, len(n.past)), PastEnd: b.load.History.End(),
	}
	for step, cores := range n.past {
		f.Past[step] = uint8(min(max(100*cores/n.size[usualCores]+0.5, 0), math.MaxUint8))
	}
	return f
}

// remarkOnUsualLoad says why a node is hot although it may not look it, or is not although it looks it.
func (b *balancer) remarkOnUsualLoad(n *node) {
	c, usual := b.contention(n, share{}, 0), b.score(n, usualCores)
	switch present := 100 * n.reading.CPU; {
	case c.total() > hotContention:
		n.reasons = append(n.reasons, cluster.Because(codeContention, "it %s", b.describeContention(n, c)))
	case n.class != cluster.Hot && !n.losing && present > b.presentMean(n)+b.over[usualCores] && present > b.high(n, usualCores):
		n.reasons = append(n.reasons, cluster.Because(codeUsuallyCool, "it is at %.0f%% of its CPU, but usually %.0f%%, and has room", present, usual))
	}
}

// presentMean returns the mean use of CPU that was read on a node's peers, or 0 if the bounds are fixed.
func (b *balancer) presentMean(n *node) float64 {
	if !b.args.UseDeviationThresholds {
		return 0
	}
	return 100 * n.peers.signals.cpu
}

// describeContention completes a sentence about a node with the greatest part of its contention.
func (b *balancer) describeContention(n *node, c contention) string {
	switch max(c.cpu, c.memory, c.recurring) {
	case c.memory:
		return fmt.Sprintf("is running out of memory, at %.0f%%%s", 100*n.reading.Memory, underPressure(n.hiddenMemory, n.reading.MemoryPressure))
	case c.cpu:
		return fmt.Sprintf("is short of CPU: its workloads want %.0f%%%s, and usually %.0f%%",
			100*n.part(presentCores, nil, 0), underPressure(n.hiddenCPU, n.reading.CPUPressure), b.score(n, usualCores))
	}
	return fmt.Sprintf("holds workloads that peak together at about %s, when they want %.0f%% of its CPU", b.timeOfDay(n.peakAgo()), 100*n.peak/n.size[usualCores])
}

func underPressure(hidden, pressure float64) string {
	if hidden == 0 {
		return ""
	}
	return fmt.Sprintf(" with pressure at %.0f%%", 100*pressure)
}

// peakAgo returns how many steps ago the node's past was at its peak.
func (n *node) peakAgo() int { return len(n.past) - 1 - slices.Index(n.past, n.peak) }

func (b *balancer) timeOfDay(ago int) string {
	return b.load.History.End().Add(-time.Duration(ago) * cluster.HistoryStep).UTC().Format("15:04 UTC")
}

// reasonByHistory says why a workload moves.
func (b *balancer) reasonByHistory(from, to *node, c *candidate) string {
	if c.eases || b.tooContended(from) && !b.overBound(from, b.worst(from)) {
		with, without := b.contention(from, share{}, 0), b.contention(from, c.share, -1)
		eased := contention{with.cpu - without.cpu, with.memory - without.memory, with.recurring - without.recurring}
		if partner := b.peaksWith(from, c.pod); partner != "" && eased.recurring > max(eased.cpu, eased.memory) {
			return fmt.Sprintf("it and %s peak together at about %s, when the workloads of %s want %.0f%% of its CPU",
				partner, b.timeOfDay(from.peakAgo()), from.Name, 100*from.peak/from.size[usualCores])
		}
		return from.Name + " " + b.describeContention(from, eased)
	}
	words := [...]string{usualCores: "usually uses %.0f%% of its CPU", residentBytes: "uses %.0f%% of its memory"}
	if k := b.worst(from); b.overBound(from, k) {
		return fmt.Sprintf("%s "+words[k]+", and the bound is %.0f%%", from.Name, b.score(from, k), b.high(from, k))
	}
	k := usualCores
	if b.floor(to, residentBytes)-b.score(to, residentBytes) > b.floor(to, usualCores)-b.score(to, usualCores) {
		k = residentBytes
	}
	return fmt.Sprintf("%s "+words[k]+", far under the mean of %.0f%%", to.Name, b.score(to, k), b.mean(to, k))
}

// peaksWith names the neighbour that rises most at a node's peak, if the pod rises then too.
func (b *balancer) peaksWith(n *node, pod *cluster.Pod) (partner string) {
	if len(n.past) == 0 {
		return ""
	}
	ago := n.peakAgo()
	rise := func(pod *cluster.Pod) float64 {
		series := b.load.History.Of(pod)
		cores, _ := series.At(ago)
		// A workload that is about as busy as ever does not peak.
		return cores - 1.25*series.Stats().Mean
	}
	if rise(pod) <= 0 {
		return ""
	}
	var most float64
	for other := range n.workloads() {
		if other != pod && rise(other) > most {
			most, partner = rise(other), nameOf(other)
		}
	}
	return partner
}

// nameOf names a workload as its owner knows it.
func nameOf(pod *cluster.Pod) string {
	if vm := pod.VM(); vm != nil {
		return vm.Namespace + "/" + vm.Name
	}
	return pod.String()
}
