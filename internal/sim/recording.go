package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// recording is a workload's load as it really was, constant within each step.
type recording struct {
	step time.Duration
	// lead is how much of it lies before the start of the run.
	lead time.Duration
	// totals holds the sum of the cores of all steps before each.
	totals []float64
}

func newRecording(cores []float64, step, lead time.Duration) *recording {
	r := &recording{step: step, lead: lead, totals: make([]float64, len(cores)+1)}
	for i, c := range cores {
		r.totals[i+1] = r.totals[i] + c
	}
	return r
}

// mean returns the mean cores of so many steps, up to the one that holds a time of the run.
func (r *recording) mean(elapsed time.Duration, steps int) float64 {
	end := min(max(int((r.lead+elapsed)/r.step), 0)+1, len(r.totals)-1)
	start := max(end-steps, 0)
	return (r.totals[end] - r.totals[start]) / float64(end-start)
}

// unevenNodes counts the nodes whose guests' mean load over the past week is far over the mean of the nodes.
func (w *World) unevenNodes() (uneven int) {
	const unevenAbove = 0.12
	t := w.truth(w.demands(func(g *guest) float64 { return g.recording.mean(w.elapsed, int(week/g.recording.step)) }))
	for _, s := range t.samples {
		if s.cpu > t.mean.cpu+unevenAbove {
			uneven++
		}
	}
	return uneven
}

// Replay takes a real cluster through its recorded load again, under a planner and with no balancing.
func Replay(ctx context.Context, name string, snapshot *cluster.Snapshot, seed uint64, planner *framework.Planner) (*Result, error) {
	play := func(planner *framework.Planner) (*Result, error) {
		w, err := fromRecord(name, snapshot, seed)
		if err != nil {
			return nil, err
		}
		return w.Run(ctx, planner)
	}
	result, err := play(planner)
	if err != nil {
		return nil, err
	}
	result.Unbalanced, err = play(nil)
	return result, err
}

// fromRecord makes a world whose policy knows the first day of the record, or half of a shorter one, and meets the rest as it comes.
func fromRecord(name string, snapshot *cluster.Snapshot, seed uint64) (*World, error) {
	w := FromSnapshot(name, snapshot, seed)
	history := w.savedHistory
	if history.Steps() < 2 {
		return nil, fmt.Errorf("%s holds no history of load to replay: save it with descheduler snapshot, under a policy that sets history", name)
	}
	span := time.Duration(history.Steps()) * cluster.HistoryStep
	lead := min(span/2, day).Truncate(cluster.HistoryStep)
	w.savedHistory, w.start = nil, history.End().Add(lead-span)

	s := w.scenario
	s.Duration.Duration, s.History.Duration, s.Interval.Duration, s.Wander = span-lead, lead, time.Minute, new(0.0)
	s.LoadProfile = cpuUsage
	s.Description = fmt.Sprintf("The load recorded from %s to %s UTC, with each workload starting where it is now.",
		w.start.Format(dayAndTime), history.End().Format(dayAndTime))

	view := cluster.NewView(snapshot)
	cores := make([]float64, history.Steps())
	for _, g := range w.guests {
		series := history.Of(view.Pod(g.pod.Namespace, g.pod.Name))
		missing := g.calm
		if series != nil {
			missing = series.Stats().Mean
		}
		clear(cores)
		series.AddTo(cores, 1, missing)
		g.recording = newRecording(cores, cluster.HistoryStep, lead)
	}
	w.recorded = true
	w.antedate(span - lead)
	return w, nil
}

const dayAndTime = "Mon 2 Jan 15:04"

// antedate makes the guests older by the time that is replayed, so that none begins its run in the future, and forgets their migrations.
func (w *World) antedate(by time.Duration) {
	for _, g := range w.guests {
		g.pod = g.pod.DeepCopy()
		g.pod.CreationTimestamp.Time = g.pod.CreationTimestamp.Add(-by)
		if started := g.pod.Status.StartTime; started != nil {
			started.Time = started.Add(-by)
		}
		if g.vmi != nil {
			g.vmi.CreationTimestamp.Time = g.vmi.CreationTimestamp.Add(-by)
			g.vmi.Status.MigrationState, g.migrations = nil, nil
		}
	}
}
