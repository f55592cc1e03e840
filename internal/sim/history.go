package sim

import (
	"math/rand/v2"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// historyFor answers a request's History. The first answer is what monitoring knew at the start, and gatherHistory extends it.
func (w *World) historyFor(request cluster.LoadRequest) *cluster.LoadHistory {
	history, asked := w.histories[request]
	if !asked && request.History > 0 {
		if request.Source == cluster.Prometheus {
			history = w.recall(request.History)
		}
		w.histories[request] = history
	}
	return history
}

// recall returns the history of the time before the run.
func (w *World) recall(span time.Duration) *cluster.LoadHistory {
	// An average over the history's window keeps about this much of the wander.
	const averaged = 0.55
	random := rand.New(rand.NewPCG(w.seed, 4))
	builder := w.savedHistory.Extend(w.now(), span)
	first := w.now().Add(-min(span, w.scenario.History.Duration)).Truncate(cluster.HistoryStep).Add(cluster.HistoryStep)
	for _, g := range w.guests {
		for at := first; !at.After(w.now()); at = at.Add(cluster.HistoryStep) {
			usual := g.usualAt(at.Sub(w.start) - cluster.HistoryWindow/2)
			g.record(builder, at, usual*max(0, 1+averaged**w.scenario.Wander*random.NormFloat64()))
		}
	}
	return builder.History()
}

// gatherHistory averages each guest's load over the ticks that end a step of the history, and then adds that step.
func (w *World) gatherHistory() {
	end := w.now().Truncate(cluster.HistoryStep).Add(cluster.HistoryStep)
	left := end.Sub(w.now())
	if len(w.histories) == 0 || left > cluster.HistoryWindow {
		return
	}
	w.gatheredTicks++
	for _, g := range w.guests {
		g.gathered += g.wanted
	}
	if left > tick {
		return
	}
	for request, history := range w.histories {
		builder := history.Extend(end, request.History)
		for _, g := range w.guests {
			g.record(builder, end, g.gathered/float64(w.gatheredTicks))
		}
		w.histories[request] = builder.History()
	}
	w.gatheredTicks = 0
	for _, g := range w.guests {
		g.gathered = 0
	}
}

func (g *guest) record(builder *cluster.HistoryBuilder, at time.Time, cores float64) {
	if g.vmi != nil {
		builder.SetVM(g.key(), at, cores)
	} else {
		builder.SetPod(g.key(), at, cores)
	}
}
