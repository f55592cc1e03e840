package sim

import (
	"cmp"
	"math"
	"slices"
)

// The scores that a run can be judged by. They are computed here anew, from the truth, so that the planner does not mark its own work.
const (
	cpuUsage          = "CPUUsage"
	cpuCombined       = "CPUCombined"
	cpuMemoryCombined = "CPUMemoryCombined"
)

var judgedProfiles = []string{cpuUsage, cpuCombined, cpuMemoryCombined}

// truth is the state of the nodes that are up, under some demand.
type truth struct {
	profile string
	samples map[*host]nodeSample
	// mean has pressure only from busy nodes, as the scores do.
	mean      nodeSample
	meanScore float64
	high      float64
}

func (w *World) truth(demands map[*host]demand) truth {
	t := truth{profile: w.scenario.LoadProfile, samples: map[*host]nodeSample{}}
	up := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return !w.up(h) || h.unread != "" })
	for _, h := range up {
		t.samples[h] = h.bear(demands[h])
	}
	// A cordoned node can take no load, so it does not count in the mean, unless that leaves nothing to compare.
	peers := slices.DeleteFunc(slices.Clone(up), func(h *host) bool { return h.node.Spec.Unschedulable })
	if len(peers) < 2 {
		peers = up
	}
	for _, h := range peers {
		t.mean = t.mean.plus(t.samples[h].gated(), 1/float64(len(peers)))
	}
	for _, h := range peers {
		t.meanScore += t.score(t.samples[h]) / float64(len(peers))
	}
	t.high = t.meanScore + w.scenario.HotAbove
	return t
}

func (s nodeSample) gated() nodeSample {
	if s.cpu <= 0.7 {
		s.cpuPressure = 0
	}
	if s.memory <= 0.7 {
		s.memoryPressure = 0
	}
	return s
}

func (t truth) score(s nodeSample) float64 {
	s = s.gated()
	switch {
	case t.profile == cpuMemoryCombined:
		d := s.plus(t.mean, -1)
		distance := math.Hypot(math.Hypot(max(d.cpu, 0), max(d.memory, 0)), math.Hypot(max(d.cpuPressure, 0), max(d.memoryPressure, 0)))
		return 100 * min(1, 3*distance)
	case t.profile == cpuCombined && t.mean.cpu >= 0.8:
		return 100 * s.cpuPressure
	}
	return 100 * s.cpu
}

func (t truth) hot(h *host) bool {
	s, up := t.samples[h]
	return up && t.score(s) > t.high
}

func (t truth) worstPressure() (worst float64) {
	for _, s := range t.samples {
		worst = max(worst, 100*s.cpuPressure)
	}
	return worst
}

// LowerBound returns the moves needed if each hot node gave up its busiest workloads first, and any destination would do.
// It is 0 where the score counts memory, since the busiest workload may then not be the one that relieves most.
func (w *World) LowerBound() (moves int) {
	if w.scenario.LoadProfile == cpuMemoryCombined {
		return 0
	}
	demands := w.demands(usualLoad)
	t := w.truth(demands)
	for _, g := range slices.SortedStableFunc(slices.Values(w.guests), func(a, b *guest) int { return cmp.Compare(b.usual, a.usual) }) {
		if d := demands[g.host]; t.hot(g.host) && t.score(g.host.bear(d)) > t.high {
			demands[g.host] = demand{d.cpu - g.usual, d.memory - g.memory}
			moves++
		}
	}
	return moves
}
