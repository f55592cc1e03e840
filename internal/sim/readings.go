package sim

import (
	"math/bits"
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// meter keeps running totals of the latest samples, as a counter in Prometheus does.
type meter[S interface{ plus(S, float64) S }] struct {
	totals []S
	count  int
}

func (a nodeSample) plus(b nodeSample, factor float64) nodeSample {
	return nodeSample{a.cpu + factor*b.cpu, a.memory + factor*b.memory, a.cpuPressure + factor*b.cpuPressure, a.memoryPressure + factor*b.memoryPressure}
}

func (a guestSample) plus(b guestSample, factor float64) guestSample { //nolint:unused // meter calls it
	return guestSample{a.cpu + factor*b.cpu, a.wait + factor*b.wait}
}

func (m *meter[S]) add(sample S, depth int) {
	if m.totals == nil {
		// A length that is a power of two spares a division at each use.
		m.totals = make([]S, 1<<bits.Len(uint(depth)))
	}
	total := m.total(m.count).plus(sample, 1)
	m.count++
	m.totals[m.count&(len(m.totals)-1)] = total
}

func (m *meter[S]) total(count int) S { return m.totals[count&(len(m.totals)-1)] }

// mean returns the average over so many ticks that ended some ticks ago, if the meter goes back that far.
func (m *meter[S]) mean(ago, ticks int) (mean S, ok bool) {
	end := m.count - ago
	start := max(end-ticks, 0)
	if end <= start || m.count-start >= len(m.totals) {
		return mean, false
	}
	return mean.plus(m.total(end).plus(m.total(start), -1), 1/float64(end-start)), true
}

func ticks(d time.Duration) int { return int((d + tick - 1) / tick) }

// read answers a request as a monitoring system would: each node is scraped at its own moment, so its reading lags.
// A user's own query is not evaluated, and reads as CPU use.
func (w *World) read(request cluster.LoadRequest) *cluster.Load {
	load := &cluster.Load{
		Request: request, Nodes: map[string]cluster.NodeLoad{}, Unknown: map[string]string{}, History: w.historyFor(request),
		Pods: map[string]cluster.PodLoad{}, VMs: make(map[string]cluster.PodLoad, len(w.vms)),
	}
	if w.suffers(PrometheusDown) {
		return &cluster.Load{Request: request, Error: "Prometheus does not answer"}
	}
	if request.Query != "" {
		load.Notes = []string{"the simulator does not evaluate PromQL, and answers the query with CPU use"}
	}
	window := ticks(request.Window)
	// past holds how many ticks ago each earlier reading ended, oldest first.
	var past []int
	for ago := ticks(request.Lookback); ago > 0; ago -= ticks(min(request.Window/2, request.Lookback/4)) {
		past = append(past, ago)
	}
	for _, h := range w.hosts {
		switch {
		case !w.present(h):
		case h.down:
			load.Unknown[h.name] = "its last sample is stale"
		case h.unread != "":
			load.Unknown[h.name] = h.unread
		default:
			w.readNode(load, h, window, past)
		}
	}
	uses := make([]float64, 0, len(past)+1)
	for _, g := range w.guests {
		now, ok := g.meter.mean(g.host.lag, window)
		if !ok {
			continue
		}
		use := cluster.PodLoad{CPU: now.cpu, Value: now.cpu, Memory: g.memory}
		if request.Source == cluster.Prometheus {
			use.CPUWait, use.DirtyRate = now.wait, g.dirtyRate
		}
		if uses = append(uses[:0], now.cpu); len(past) > 0 {
			for _, ago := range past {
				if then, ok := g.meter.mean(g.host.lag+ago, window); ok {
					uses = append(uses, then.cpu)
				}
			}
			slices.Sort(uses)
			use.SteadyCPU = uses[len(uses)/2]
		}
		if g.vmi != nil {
			load.VMs[g.key()] = use
		} else {
			load.Pods[g.key()] = use
		}
	}
	return load
}

func (w *World) readNode(load *cluster.Load, h *host, window int, past []int) {
	node := cluster.NodeLoad{NoPressure: load.Request.Source != cluster.Prometheus}
	at := func(ago int) (cluster.Reading, bool) {
		s, ok := h.meter.mean(h.lag+ago, window)
		reading := cluster.Reading{Time: w.now().Add(-time.Duration(ago) * tick), CPU: s.cpu, Memory: s.memory, Value: s.cpu}
		if !node.NoPressure {
			reading.CPUPressure, reading.MemoryPressure = s.cpuPressure, s.memoryPressure
		}
		return reading, ok
	}
	var ok bool
	if node.Reading, ok = at(0); !ok {
		load.Unknown[h.name] = "it has not been scraped yet"
		return
	}
	for _, ago := range past {
		if reading, ok := at(ago); ok {
			node.Past = append(node.Past, reading)
		}
	}
	load.Nodes[h.name] = node
}
