package load

import (
	"cmp"
	"context"
	"sync"
)

// mostWarnings of one reply become notes.
const mostWarnings = 3

// fromPrometheus asks in two rounds, so that a server that is down or slow gets few queries and costs one timeout.
// Only the first round, the nodes' present load, is indispensable.
func (a *answer) fromPrometheus(ctx context.Context, server *server) error {
	s, err := server.open(ctx)
	if err != nil {
		return err
	}
	request, q := a.load.Request, promQL{window: a.window}
	nodes := newNodeReadings(a, s, q)
	present, err := a.askAll(s, len(nodes.figures), func(i int) (*reply, error) { return s.instant(ctx, nodes.figures[i].query, a.now) })
	if err != nil {
		return err
	}
	if err := nodes.setPresent(present); err != nil {
		return err
	}

	var group sync.WaitGroup
	steps := stepsBefore(a.now, a.window, request.Lookback)
	if request.Lookback > 0 {
		group.Go(func() {
			past, err := a.askAll(s, len(nodes.figures), func(i int) (*reply, error) { return s.over(ctx, nodes.figures[i].query, steps) })
			if err != nil {
				a.note("earlier readings are missing, so no heat can be shown to have lasted: %v", err)
				return
			}
			nodes.setPast(past)
		})
	}
	switch {
	case request.Query == "":
		group.Go(func() { a.load.Pods = a.shares(ctx, s, "pods", podKey, q.podFigures(request.Lookback, steps.every)) })
		group.Go(func() { a.load.VMs = a.shares(ctx, s, "VMs", vmKey, q.vmFigures(request.Lookback, steps.every)) })
	case request.PodQuery != "":
		group.Go(func() { a.ownShares(ctx, s) })
	}
	group.Wait()
	return nil
}

// askAll runs queries side by side. It returns the first error, with the replies of those that did succeed.
func (a *answer) askAll(s *session, count int, ask func(i int) (*reply, error)) ([]*reply, error) {
	replies, errs := make([]*reply, count), make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			if replies[i], errs[i] = ask(i); errs[i] != nil {
				return
			}
			warnings := replies[i].Warnings
			for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
				a.note("Prometheus warns: %s", s.excerpt(warning))
			}
		})
	}
	group.Wait()
	return replies, cmp.Or(errs...)
}
