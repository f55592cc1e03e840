package load

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/prometheus/common/model"
)

// longestInterval is the longest time between scrapes that is noticed. After it, Prometheus takes a series to have ended.
const longestInterval = 5 * time.Minute

// An exporter is a source of series that has a scrape interval of its own.
type exporter struct {
	name string
	// counter selects series that rise from scrape to scrape.
	counter string
}

var (
	nodeExporter = exporter{"node_exporter", `node_cpu_seconds_total{cpu="0"}`}
	cAdvisor     = exporter{"cAdvisor", podCPU + "{" + allPods + "}"}
	kubeVirt     = exporter{"KubeVirt", vmCPU}
)

// fromPrometheus asks in rounds, so that a server that is down or slow gets few queries and costs one timeout.
// Only the nodes' present load is indispensable.
func (a *answer) fromPrometheus(ctx context.Context, server *server, history *historyFetcher) error {
	s, err := server.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	s.warn = func(warning string) { a.note("Prometheus warns: %s", warning) }
	if err := s.readClock(ctx, a.now); err != nil {
		return err
	}

	// A user's own query has its range in it, so there is nothing to widen.
	windows := map[exporter]time.Duration{nodeExporter: a.window}
	if a.load.Request.Query == "" {
		if windows, err = a.findWindows(ctx, s); err != nil {
			return err
		}
	}
	a.setWindow(windows[nodeExporter])
	nodes := newNodeReadings(a, s, promQL{windows[nodeExporter]})
	if err := nodes.readPresent(ctx); err != nil {
		return err
	}

	var group sync.WaitGroup
	request := a.load.Served()
	steps := stepsBefore(s.now, request.Window, request.Lookback)
	if request.Lookback > 0 {
		group.Go(func() {
			if err := nodes.readPast(ctx, steps); err != nil {
				a.note("earlier readings are missing, so no heat can be shown to have lasted: %v", err)
			}
		})
	}
	switch {
	case request.Query == "":
		pods, vms := promQL{windows[cAdvisor]}, promQL{windows[kubeVirt]}
		group.Go(func() { a.load.Pods = a.shares(ctx, s, "pods", podKey, pods.podFigures(request.Lookback, steps.Step)) })
		group.Go(func() { a.load.VMs = a.shares(ctx, s, "VMs", vmKey, vms.vmFigures(request.Lookback, steps.Step)) })
	case request.PodQuery != "":
		group.Go(func() { a.ownShares(ctx, s) })
	}
	group.Wait()
	if request.History > 0 {
		history.answer(ctx, a, s, newHistoryQueries(windows, len(a.load.VMs) > 0))
	}
	return nil
}

// readClock sets the session's time. Samples bear the time of Prometheus's clock, which need not agree with ours.
func (s *session) readClock(ctx context.Context, ours time.Time) error {
	reply, err := s.instant(ctx, "vector(1)")
	s.now = ours.Truncate(time.Millisecond)
	if len(reply) > 0 {
		s.now = reply[0].Timestamp.Time()
	}
	return err
}

// findWindows returns, for each exporter, a window that spans enough of its scrapes.
func (a *answer) findWindows(ctx context.Context, s *session) (map[exporter]time.Duration, error) {
	exporters := []exporter{nodeExporter, cAdvisor, kubeVirt}
	replies, err := askAll(exporters, func(e exporter) (model.Vector, error) {
		intervals, err := s.instant(ctx, scrapeInterval(e.counter))
		if e != nodeExporter {
			// The queries for the workloads' load meet the same fault, and name it.
			return intervals, nil
		}
		return intervals, err
	})
	windows := map[exporter]time.Duration{}
	for i, e := range exporters {
		windows[e] = a.window
		if len(replies[i]) == 1 {
			windows[e] = a.widen(seconds(replies[i][0].Value, longestInterval), e.name)
		}
	}
	return windows, err
}

// seconds turns a sample into a duration from 0 to a limit.
func seconds(value model.SampleValue, limit time.Duration) time.Duration {
	if value > 0 {
		return time.Duration(min(float64(value), limit.Seconds()) * float64(time.Second)).Round(time.Millisecond)
	}
	return 0
}

// askAll runs queries side by side. It returns the first error, with the replies of those that did succeed.
func askAll[Q, R any](queries []Q, ask func(Q) (R, error)) ([]R, error) {
	replies, errs := make([]R, len(queries)), make([]error, len(queries))
	var group sync.WaitGroup
	for i, query := range queries {
		group.Go(func() { replies[i], errs[i] = ask(query) })
	}
	group.Wait()
	return replies, cmp.Or(errs...)
}
