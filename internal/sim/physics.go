package sim

import (
	"math"
	"time"
)

const (
	// wanderMemory is how long a VM's load takes to forget where it was.
	wanderMemory = time.Minute
	// meterNoise is the standard deviation of each sample of a node, as a part of its value.
	meterNoise = 0.02
)

// demand is the load that is put on a node, in cores and bytes.
type demand struct{ cpu, memory float64 }

// nodeSample is what a node goes through, in parts of the node and of the time.
type nodeSample struct{ cpu, memory, cpuPressure, memoryPressure float64 }

// guestSample is a workload's use and waiting, in cores.
type guestSample struct{ cpu, wait float64 }

// bear returns what a demand does to a node. The curves are not the planner's, which must do without knowing them.
func (h *host) bear(d demand) nodeSample {
	wanted := d.cpu / h.cores
	s := nodeSample{cpu: min(wanted, 1), memory: min(d.memory/h.memory, 1)}
	if wanted <= 1 {
		cube := wanted * wanted * wanted
		s.cpuPressure = 0.3 * cube * cube * cube * cube
	} else {
		s.cpuPressure = 1 - 0.7*math.Exp(-3*(wanted-1))
	}
	s.memoryPressure = 3 * max(0, s.memory-0.9)
	return s
}

// demands sums a figure of each guest by node.
func (w *World) demands(cores func(*guest) float64) map[*host]demand {
	sums := make(map[*host]demand, len(w.hosts))
	for _, h := range w.hosts {
		sums[h] = demand{h.ownCPU, h.ownMemory}
	}
	for _, g := range w.guests {
		d := sums[g.host]
		sums[g.host] = demand{d.cpu + cores(g), d.memory + g.memory}
	}
	return sums
}

func usualLoad(g *guest) float64 { return g.usual }

// dailyPeak is a time of each day at which a guest uses so many cores.
type dailyPeak struct {
	from, lasts time.Duration
	cores       float64
}

// usualAt returns a guest's usual load at a time of the run, which starts at midnight if there are daily peaks.
func (g *guest) usualAt(elapsed time.Duration) float64 {
	switch {
	case g.recording != nil:
		return g.recording.mean(elapsed, 1)
	case g.burn != nil:
		return *g.burn
	}
	for _, peak := range g.daily {
		if ((elapsed-peak.from)%day+day)%day < peak.lasts {
			return peak.cores
		}
	}
	return g.calm
}

// load returns the cores that a guest wants at this instant.
func (w *World) load(g *guest) float64 {
	if g.spikeEnd > w.elapsed+warmUp {
		return max(g.cores, g.usual)
	}
	return g.usual * max(0, 1+*w.scenario.Wander*g.wander)
}

// runLoad moves each guest's load on by a tick, and meters the result.
func (w *World) runLoad() {
	keep := math.Exp(-float64(tick) / float64(wanderMemory))
	fresh := math.Sqrt(1 - keep*keep)
	for _, h := range w.hosts {
		h.demand = demand{h.ownCPU, h.ownMemory}
	}
	for _, g := range w.guests {
		if !w.recorded {
			g.wander = keep*g.wander + fresh*w.loadRand.NormFloat64()
		}
		if spikes := w.scenario.Spikes; spikes != nil && w.loadRand.Float64()*float64(spikes.Every.Duration) < float64(tick) {
			g.spikeEnd = w.elapsed + warmUp + time.Duration(w.loadRand.Float64()*float64(spikes.Longest.Duration))
		}
		if w.elapsed%time.Minute == 0 {
			g.usual = g.usualAt(w.elapsed)
		}
		g.wanted = w.load(g)
		g.host.demand.cpu += g.wanted
		g.host.demand.memory += g.memory
	}
	for _, h := range w.hosts {
		s, noise := h.bear(h.demand), 1+meterNoise*w.loadRand.NormFloat64()
		h.granted, h.pressure = s.cpu*h.cores/max(h.demand.cpu, 1e-9), s.cpuPressure
		s.cpu, s.cpuPressure = min(1, s.cpu*noise), min(1, s.cpuPressure*noise)
		h.meter.add(s, w.depth)
	}
	for _, g := range w.guests {
		used := g.wanted * g.host.granted
		g.meter.add(guestSample{cpu: used, wait: g.wanted - used + used*g.host.pressure/20}, w.depth)
	}
	w.gatherHistory()
	if w.elapsed >= 0 {
		w.judge.endured(w)
	}
}
