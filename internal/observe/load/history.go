package load

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// historyStore holds what one source has told of the workloads' history, over the longest span that was asked for.
type historyStore struct {
	mu      sync.Mutex
	span    time.Duration
	history *cluster.LoadHistory
	// shorter holds the history cut to the shorter spans that were asked for.
	shorter map[time.Duration]*cluster.LoadHistory
}

func (h *historyStore) set(history *cluster.LoadHistory) {
	h.history, h.shorter = history, map[time.Duration]*cluster.LoadHistory{}
}

func (h *historyStore) last(span time.Duration) *cluster.LoadHistory {
	if h.history == nil || spanOf(h.history) <= span {
		return h.history
	}
	if h.shorter[span] == nil {
		h.shorter[span] = h.history.Extend(h.history.End(), span).History()
	}
	return h.shorter[span]
}

func spanOf(history *cluster.LoadHistory) time.Duration {
	return time.Duration(history.Steps()) * cluster.HistoryStep
}

// gather answers a request for history from the present readings: the first cycle of each step records them.
func (h *historyStore) gather(a *answer, snapshot *cluster.Snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	wanted := a.load.Request.History
	h.span = max(h.span, wanted)
	if step := a.now.Truncate(cluster.HistoryStep); step.After(h.history.End()) && len(a.load.Pods) > 0 {
		builder := h.history.Extend(step, h.span)
		for _, node := range cluster.NewView(snapshot).Nodes() {
			for _, pod := range node.Pods() {
				use, read := a.load.Of(pod)
				if vm := pod.VM(); read && vm != nil {
					builder.SetVM(key(vm.Namespace, vm.Name), step, use.CPU)
				} else if read {
					builder.SetPod(key(pod.Namespace, pod.Name), step, use.CPU)
				}
			}
		}
		h.set(builder.History())
	}
	a.load.History = h.last(wanted)
	if spanOf(a.load.History)+cluster.HistoryStep <= wanted {
		a.note("the metrics API keeps no history, so load is known only since this process began; Prometheus would have the last %s", duration(wanted))
	}
}

const (
	// settleTime is how long after a step all of its samples can be expected to have arrived.
	settleTime = 2 * time.Minute
	// retryTime is how long Prometheus is left alone after a failure.
	retryTime = 5 * time.Minute
)

// historyFetcher keeps a history up to date from Prometheus. It reads each step once.
type historyFetcher struct {
	historyStore
	// wait is Options.HistoryWait.
	wait time.Duration
	// life ends the fetch that runs in the background.
	life       context.Context
	background sync.WaitGroup

	// read holds the steps that the history has, in seconds since 1970.
	read     map[int64]bool
	fetching bool
	// err is why the last fetch stopped short, and began when it was started.
	err   error
	began time.Time
}

// answer gives the load the history that there is, and sees to it that any missing steps are fetched.
func (f *historyFetcher) answer(ctx context.Context, a *answer, s *session, queries historyQueries) {
	if fetch := f.begin(a, s, queries); fetch != nil && f.wait > 0 {
		ctx, cancel := context.WithTimeoutCause(ctx, f.wait, fmt.Errorf("a single run waits for it no longer than %s", duration(f.wait)))
		defer cancel()
		f.run(ctx, fetch)
	} else if fetch != nil {
		f.background.Go(func() { f.run(f.life, fetch) })
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	a.load.History = f.last(a.load.Request.History)
	switch {
	case f.err != nil:
		a.note("the history of load is incomplete: %v", f.err)
	case f.fetching && f.history == nil:
		a.load.HistoryPending = true
	}
}

// begin returns the fetch to run, or nil if none is due.
func (f *historyFetcher) begin(a *answer, s *session, queries historyQueries) *fetch {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.span = min(max(f.span, a.load.Request.History, cluster.HistoryStep), cluster.MaxHistory).Truncate(cluster.HistoryStep)
	if f.fetching || f.err != nil && a.now.Sub(f.began) < retryTime {
		return nil
	}
	end := s.now.Add(-settleTime).Truncate(cluster.HistoryStep)
	start := end.Add(-f.span)
	maps.DeleteFunc(f.read, func(step int64, _ bool) bool { return step <= start.Unix() || step > end.Unix() })
	var missing []time.Time
	for step := end; step.After(start); step = step.Add(-cluster.HistoryStep) {
		if !f.read[step.Unix()] {
			missing = append(missing, step)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	f.fetching, f.began = true, a.now
	// The fetch outlasts the cycle, and so must not add to its notes.
	quiet := *s
	quiet.warn = nil
	return &fetch{session: &quiet, queries: queries, pods: a.pods, old: f.history, end: end, span: f.span, missing: missing}
}

// run publishes the history only once the fetch has ended, lest moves be planned on the first few hours of it.
func (f *historyFetcher) run(ctx context.Context, fetch *fetch) {
	history, read, err := fetch.run(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fetching, f.err = false, err
	if len(read) > 0 {
		f.set(history)
	}
	for _, step := range read {
		f.read[step.Unix()] = true
	}
}
