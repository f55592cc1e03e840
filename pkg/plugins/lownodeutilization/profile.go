package lownodeutilization

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// loadProfile is a built-in formula for a node's score.
type loadProfile string

const (
	cpuUsage             loadProfile = "CPUUsage"
	cpuPressure          loadProfile = "CPUPSIPressure"
	cpuPressureWhenBusy  loadProfile = "CPUPSIPressureByUtilization"
	memoryPressure       loadProfile = "MemoryPSIPressure"
	ioPressure           loadProfile = "IOPSIPressure"
	cpuCombined          loadProfile = "CPUCombined"
	cpuAndMemoryCombined loadProfile = "CPUMemoryCombined"
)

var loadProfiles = []loadProfile{cpuUsage, cpuPressure, cpuPressureWhenBusy, memoryPressure, ioPressure, cpuCombined, cpuAndMemoryCombined}

// historyProfiles are those that history can stand in for. It weighs the same things under each.
var historyProfiles = []loadProfile{cpuUsage, cpuCombined, cpuAndMemoryCombined}

func (p loadProfile) usesPressure() bool { return p != "" && p != cpuUsage }

func (p loadProfile) usesMean() bool { return p == cpuCombined || p == cpuAndMemoryCombined }

func (p loadProfile) pressureOnly() bool {
	return slices.Contains([]loadProfile{cpuPressure, cpuPressureWhenBusy, memoryPressure, ioPressure}, p)
}

const (
	// busy is the use under which pressure is put down to a pod's own limit, and does not count.
	busy = 0.7
	// crowded is the mean CPU use from which only pressure tells nodes apart.
	crowded = 0.8
	// amplification scales a node's distance from the mean, in CPUMemoryCombined.
	amplification = 3
	// mostMemory is the part of its memory that no move takes a node over.
	mostMemory = 0.95
)

// The amounts of a profileGauge: cores wanted, bytes resident, and I/O pressure caused.
const (
	demand = iota
	resident
	stalls
)

// profileGauge computes a load profile from use and pressure, and predicts both after a move.
type profileGauge struct {
	profile loadProfile
	load    *cluster.Load
	// past is set for an earlier reading, of which a workload's latest use says less than its usual use.
	past bool
	// waits holds the cores that each node's workloads wait for. The gauges of one cycle share it.
	waits map[*cluster.Node]float64
}

// signals are the terms of the formulas. Pressure is 0 unless the node is busy.
type signals struct {
	cpu, memory, cpuPressure, memoryPressure float64
}

func (g *profileGauge) read(n *node) bool {
	r, cores, memory := n.reading, n.cores(), float64(n.Allocatable(corev1.ResourceMemory))
	if cores == 0 || memory == 0 || n.noPressure && g.profile == ioPressure {
		return false
	}
	n.size = amounts{cores, memory, 1}
	n.base = amounts{r.CPU * cores, r.Memory * memory, r.IOPressure}
	// On a busy node, use understates demand by the time that workloads were kept waiting. rate is demand over use.
	n.rate = 1
	if r.CPU > busy {
		waiting := g.waiting(n)
		if waiting == 0 {
			waiting = n.base[demand] * r.CPUPressure / 4
		}
		n.rate = 1 + waiting/n.base[demand]
		n.base[demand] += waiting
	}
	return true
}

func (g *profileGauge) waiting(n *node) float64 {
	sum, known := g.waits[n.Node]
	if !known {
		for pod := range n.residents() {
			use, _ := g.load.Of(pod)
			sum += use.CPUWait
		}
		g.waits[n.Node] = sum
	}
	return sum
}

func (g *profileGauge) calibrate(groups []*peerGroup) {
	for _, group := range groups {
		var mean signals
		weight := 1 / float64(len(group.members))
		for _, n := range group.members {
			s := g.signals(n, nil, 0)
			mean.cpu += weight * min(s.cpu, 1)
			mean.memory += weight * s.memory
			mean.cpuPressure += weight * s.cpuPressure
			mean.memoryPressure += weight * s.memoryPressure
		}
		group.signals = mean
	}
}

// cpuUse follows demand from the use that was read. It passes 1 only where a node is full and more is wanted.
func cpuUse(n *node, extra amounts, factor float64) float64 {
	before, after := n.base[demand]/n.size[demand], n.with(demand, extra, factor)/n.size[demand]
	const full = 0.97
	if n.reading.CPU >= full {
		return max(0, after+n.reading.CPU-min(before, 1))
	}
	return max(0, n.reading.CPU+(after-before)/n.rate)
}

func predictedCPUPressure(n *node, extra amounts, factor float64) float64 {
	return cpuCurve.predict(n, n.reading.CPUPressure, n.base[demand]/n.size[demand], n.with(demand, extra, factor)/n.size[demand])
}

func predictedMemoryPressure(n *node, extra amounts, factor float64) float64 {
	return memoryCurve.predict(n, n.reading.MemoryPressure, n.reading.Memory, n.with(resident, extra, factor)/n.size[resident])
}

func (g *profileGauge) signals(n *node, extra amounts, factor float64) signals {
	s := signals{cpu: cpuUse(n, extra, factor), memory: n.with(resident, extra, factor) / n.size[resident]}
	if s.cpu > busy {
		s.cpuPressure = predictedCPUPressure(n, extra, factor)
	}
	if s.memory > busy {
		s.memoryPressure = predictedMemoryPressure(n, extra, factor)
	}
	return s
}

// steep reports whether the score rises faster than CPU use does, and so magnifies its wander.
func (g *profileGauge) steep(n *node) bool {
	return g.profile != cpuUsage && (g.profile != cpuCombined || n.peers.signals.cpu >= crowded)
}

func (g *profileGauge) score(n *node, _ int, extra amounts, factor float64) float64 {
	switch {
	case !g.steep(n):
		return 100 * cpuUse(n, extra, factor)
	case g.profile == cpuPressureWhenBusy, g.profile == cpuCombined:
		return 100 * g.signals(n, extra, factor).cpuPressure
	case g.profile == cpuPressure:
		return 100 * predictedCPUPressure(n, extra, factor)
	case g.profile == memoryPressure:
		return 100 * predictedMemoryPressure(n, extra, factor)
	case g.profile == ioPressure:
		return 100 * n.with(stalls, extra, factor)
	}
	s := g.signals(n, extra, factor)
	above := func(value, mean float64) float64 { return max(0, value-mean) * max(0, value-mean) }
	return 100 * amplification * math.Sqrt(above(s.cpu, n.peers.signals.cpu)+above(s.memory, n.peers.signals.memory)+
		above(s.cpuPressure, n.peers.signals.cpuPressure)+above(s.memoryPressure, n.peers.signals.memoryPressure))
}

func (*profileGauge) has(*node, int) bool { return true }

func (g *profileGauge) contended(n *node) bool {
	const waiting = 0.1
	s := g.signals(n, nil, 0)
	return max(s.cpu, s.memory) >= strained || max(s.cpuPressure, s.memoryPressure) >= waiting || g.profile == ioPressure && n.with(stalls, nil, 0) >= waiting
}

func (*profileGauge) outOfMemory(n *node, burden amounts, unmeasured float64) bool {
	return n.overflows(resident, burden, unmeasured, mostMemory)
}

// bears keeps a profile that ignores a resource from exhausting it.
func (g *profileGauge) bears(n *node, burden amounts) bool {
	if g.outOfMemory(n, burden, 0) {
		return false
	}
	ignoresCPU := g.profile == memoryPressure || g.profile == ioPressure
	return !ignoresCPU || burden[demand] == 0 || cpuUse(n, burden, 1) <= 1
}

func (g *profileGauge) amounts(use cluster.PodLoad, cores float64, on *node) amounts {
	a := amounts{cores, use.Memory, 0}
	if on == nil {
		return a
	}
	if on.rate > 1 && use.CPUWait > 0 && use.CPU > 0 {
		a[demand] *= 1 + use.CPUWait/use.CPU
	} else {
		a[demand] *= on.rate
	}
	if g.profile == ioPressure && use.IO > 0 {
		var total float64
		for pod := range on.residents() {
			other, _ := g.load.Of(pod)
			total += other.IO
		}
		a[stalls] = on.reading.IOPressure * use.IO / max(total, use.IO)
	}
	return a
}

func (g *profileGauge) share(pod *cluster.Pod, on *node) (share, bool) {
	use, ok := g.load.Of(pod)
	relief := steadyCPU(use)
	// A workload that has just calmed down has less to give than its median says.
	if use.CPU < relief*3/4 {
		relief = use.CPU
	}
	return share{relief: g.amounts(use, relief, on), burden: g.amounts(use, max(use.CPU, use.SteadyCPU), on)}, ok
}

func steadyCPU(use cluster.PodLoad) float64 {
	if use.SteadyCPU > 0 {
		return use.SteadyCPU
	}
	return use.CPU
}

// spikes returns by how much a node's workloads are over their usual use. The spikes of several can
// follow each other so closely that the node's own readings never dip.
func (g *profileGauge) spikes(n *node) amounts {
	over := make(amounts, len(n.base))
	for pod := range n.residents() {
		if use, _ := g.load.Of(pod); !pod.Moving() {
			over[demand] += use.CPU - steadyCPU(use)
		}
	}
	return over
}

func (g *profileGauge) carried(t transfer, from *node) (amounts, bool) {
	if g.past {
		return g.amounts(t.use, steadyCPU(t.use), from), t.read
	}
	return g.amounts(t.use, t.use.CPU, from), t.read
}

// curve is the logistic rise of pressure with demand, which is given as a share of the node.
type curve struct {
	// middle is the demand at which tasks wait half the time, and width how much more multiplies the odds by e.
	middle, width float64
}

var (
	cpuCurve    = curve{middle: 1.05, width: 0.12}
	memoryCurve = curve{middle: 1.05, width: 0.05}
)

func (c curve) at(demand float64) float64 { return 1 / (1 + math.Exp((c.middle-demand)/c.width)) }

// demandAt is the inverse of at.
func (c curve) demandAt(pressure float64) float64 {
	pressure = min(pressure, flatTop)
	return c.middle + c.width*math.Log(pressure/(1-pressure))
}

// flatTop is the pressure over which the curve is so flat that no move would seem to help.
const flatTop = 0.95

// predict slides along the curve from the pressure that was read, so that only its slope is assumed.
// On a node without PSI there is nothing to start from, and the curve stands in for the reading.
func (c curve) predict(n *node, read, before, after float64) float64 {
	switch {
	case n.noPressure:
		return c.at(after)
	case after == before:
		return read
	}
	start := min(read, flatTop)
	odds := start / (1 - start) * math.Exp(min((after-before)/c.width, 50))
	predicted := read - start + odds/(1+odds)
	if after > before {
		// The curve is flat at its foot too, where no move would seem to hurt.
		return max(predicted, read+c.at(after)-c.at(before))
	}
	return predicted
}
