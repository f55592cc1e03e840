package lownodeutilization

import (
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// The amounts of a historyGauge. The first two are its scores.
const (
	usualCores = iota
	residentBytes
	soonCores
	presentCores
)

var historyResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// estimate returns a workload's usual load, and its load soon. The present counts as one more reading, so it decides alone
// where there is no history. Of its departure from the usual, as much is expected to last as has tended to. The departure
// itself counts as a reading that lasts, so one that the history has never seen the like of is expected to last in full.
func estimate(present float64, past cluster.SeriesStats) (usual, soon float64) {
	readings := float64(past.Readings)
	usual = (readings*past.Mean + present) / (readings + 1)
	departure := present - usual
	if departure == 0 {
		return usual, usual
	}
	lasting := (readings*max(past.Covariance, 0) + departure*departure) / (readings*past.Variance + departure*departure)
	return usual, usual + lasting*departure
}

// historyGauge scores a node by the usual load of the workloads that it holds, in plain points of CPU and of memory.
type historyGauge struct {
	proportional
	load *cluster.Load
}

func (g historyGauge) read(n *node) bool {
	cores, memory := n.cores(), float64(n.Allocatable(corev1.ResourceMemory))
	used := n.reading.CPU * cores
	n.size = amounts{cores, memory, cores, cores}
	n.base = amounts{used, n.reading.Memory * memory, used, used}
	return cores > 0 && memory > 0
}

func (g historyGauge) carried(t transfer, _ *node) (amounts, bool) {
	return amounts{t.use.CPU, t.use.Memory, t.use.CPU, t.use.CPU}, t.read
}

func (g historyGauge) share(pod *cluster.Pod, _ *node) (share, bool) {
	use, ok := g.load.Of(pod)
	return g.shareOf(pod, use), ok
}

func (g historyGauge) shareOf(pod *cluster.Pod, use cluster.PodLoad) share {
	past, present := g.load.History.Of(pod), steadyCPU(use)+use.CPUWait
	usual, soon := estimate(present, past.Stats())
	a := amounts{usual, use.Memory, soon, present}
	return share{relief: a, burden: a, past: past}
}

// calibrate takes the mean of the present use of CPU, which only explanations need.
func (historyGauge) calibrate(groups []*peerGroup) {
	for _, group := range groups {
		group.signals = signals{}
		for _, n := range group.members {
			group.signals.cpu += n.reading.CPU / float64(len(group.members))
		}
	}
}

func (historyGauge) outOfMemory(n *node, burden amounts, unmeasured float64) bool {
	return n.overflows(residentBytes, burden, unmeasured, mostMemory)
}

func (g historyGauge) bears(n *node, burden amounts) bool { return !g.outOfMemory(n, burden, 0) }

func (historyGauge) contended(n *node) bool {
	return max(n.part(presentCores, nil, 0)+n.hiddenCPU, n.part(residentBytes, nil, 0)+n.hiddenMemory) >= strained
}

// forecast is what a node bears by the history of its workloads, beyond its amounts.
type forecast struct {
	// past is the cores that it would have needed at each step of the history, had it held the same workloads.
	past []float64
	// peak is the greatest of those, and recurring their cost.
	peak, recurring float64
	// jitter is what typicalChange has found, or negative.
	jitter float64
	// hiddenCPU and hiddenMemory are the parts of the node that pressure shows to be wanted, and use does not.
	hiddenCPU, hiddenMemory float64
}

// hold adds a workload's history to a node's, or with a factor of -1 takes it out.
func (f *forecast) hold(s share, factor float64) { s.past.AddTo(f.past, factor, s.burden[usualCores]) }

// review brings the figures that follow from a node's past up to date.
func (n *node) review() {
	if len(n.past) > 0 {
		n.peak, n.recurring = slices.Max(n.past), recurringCost(n.past, n.size[usualCores])
	}
	n.jitter = -1
}

// typicalChange returns the median change in a node's past from one step to the next, in points. Rare peaks do not raise it.
func (n *node) typicalChange() float64 {
	if len(n.past) < 2 {
		return 0
	}
	if n.jitter < 0 {
		changes := make([]float64, len(n.past)-1)
		for i := range changes {
			changes[i] = math.Abs(n.past[i+1] - n.past[i])
		}
		n.jitter = 100 * median(changes) / n.size[usualCores]
	}
	return n.jitter
}

// forecast replaces each node's reading of CPU, credited for moves, by its workloads' estimates and its own load.
func (g historyGauge) forecast(nodes []*node, transfers []transfer) {
	if len(nodes) == 0 {
		return
	}
	moved := map[*cluster.Node]bool{}
	for _, t := range transfers {
		moved[t.from], moved[t.to] = true, true
	}
	own := make([]float64, len(nodes))
	for i, n := range nodes {
		own[i] = g.sumWorkloads(n, moved[n.Node]) / n.size[usualCores]
	}
	// Most nodes need much the same for themselves, and what tells those apart is only the noise of their readings.
	const alike = 0.02
	typical := median(slices.Clone(own))
	for i, n := range nodes {
		if math.Abs(own[i]-typical) < alike {
			own[i] = typical
		}
		cores := own[i] * n.size[usualCores]
		n.base.add(amounts{cores, 0, cores, cores}, 1)
		for step := range n.past {
			n.past[step] += cores
		}
		n.review()
	}
}

// sumWorkloads sets a node's CPU to that of the workloads that it will hold, and returns the cores that are used besides.
func (g historyGauge) sumWorkloads(n *node, moved bool) (own float64) {
	cores, steady := n.size[usualCores], steadyReading(g.load.Nodes[n.Name])
	// A node and its workloads are not sampled together, so a sudden change can show in one before the
	// other. The node's own load is what is left over both by the latest readings and by their medians.
	byLatest, byMedians := n.with(presentCores, nil, 0), steady.CPU*cores
	sum, waiting := make(amounts, len(n.base)), 0.0
	n.past = make([]float64, g.load.History.Steps())
	for pod := range n.workloads() {
		if use, ok := g.load.Of(pod); ok {
			s := g.shareOf(pod, use)
			sum.add(s.burden, 1)
			n.hold(s, 1)
			byLatest -= use.CPU
			byMedians -= steadyCPU(use)
			waiting += use.CPUWait
		}
	}
	for _, i := range []int{usualCores, soonCores, presentCores} {
		n.base[i], n.shift[i] = sum[i], 0
	}
	if steady.Memory > busy {
		n.hiddenMemory = max(0, memoryCurve.demandAt(steady.MemoryPressure)-steady.Memory)
	}
	// The medians cannot be credited for moves.
	if own = max(0, byLatest); !moved {
		own = max(0, min(byLatest, byMedians))
	}
	if steady.CPU <= busy {
		// Workloads that wait on a node with room are held back by their own limits.
		return own - waiting
	}
	n.hiddenCPU = max(0, cpuCurve.demandAt(steady.CPUPressure)-steady.CPU-waiting/cores)
	return own
}

// workloads yields one pod for each workload that the node will hold once the moves under way are done.
func (n *node) workloads() iter.Seq[*cluster.Pod] {
	return func(yield func(*cluster.Pod) bool) {
		for _, pod := range n.Pods() {
			// A migration's target stands for its VM. The VM's other pods do not.
			extra := pod.IsAttachment() || pod.VM() != nil && pod.VM().Pod() != pod && !pod.Moving()
			if pod.Active() && !pod.Terminating() && !extra && !yield(pod) {
				return
			}
		}
	}
}

// steadyReading returns the median of each figure over the lookback.
func steadyReading(load cluster.NodeLoad) cluster.Reading {
	values := make([]float64, 0, len(load.Past)+1)
	of := func(figure func(cluster.Reading) float64) float64 {
		values = append(values[:0], figure(load.Reading))
		for _, reading := range load.Past {
			values = append(values, figure(reading))
		}
		return median(values)
	}
	return cluster.Reading{
		CPU:            of(func(r cluster.Reading) float64 { return r.CPU }),
		Memory:         of(func(r cluster.Reading) float64 { return r.Memory }),
		CPUPressure:    of(func(r cluster.Reading) float64 { return r.CPUPressure }),
		MemoryPressure: of(func(r cluster.Reading) float64 { return r.MemoryPressure }),
	}
}

// median sorts the values, of which there must be some.
func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
