package capacity

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// After an answer the monitor waits so many times as long as that took, and at least leastWaitBetween.
	waitFactor       = 20
	leastWaitBetween = 10 * time.Second
)

// Monitor keeps a run's answer up to date, on a goroutine of its own.
type Monitor struct {
	// snapshots holds the newest that was offered and not yet taken.
	snapshots chan *cluster.Snapshot
}

// Watch answers a question about the snapshots that are offered, until the context ends. It
// publishes each answer, or nil if there is none, and logs when the verdict changes.
func Watch(ctx context.Context, question Question, publish func(*report.Capacity)) *Monitor {
	m := &Monitor{snapshots: make(chan *cluster.Snapshot, 1)}
	go m.run(ctx, question, publish)
	return m
}

// Offer hands over a snapshot, and never waits. Only one goroutine may call it.
func (m *Monitor) Offer(snapshot *cluster.Snapshot) {
	select {
	case <-m.snapshots:
	default:
	}
	m.snapshots <- snapshot
}

func (m *Monitor) run(ctx context.Context, question Question, publish func(*report.Capacity)) {
	logger := klog.FromContext(ctx).WithValues("lose", question.String())
	bearable, failing := true, false
	for {
		var snapshot *cluster.Snapshot
		select {
		case <-ctx.Done():
			return
		case snapshot = <-m.snapshots:
		}
		began := time.Now()
		answer, err := assessSafely(ctx, snapshot, question)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			logger.Error(err, "Capacity cannot be assessed")
		case err == nil && answer.Bearable != bearable:
			bearable = answer.Bearable
			logger.Info("Capacity", "bearable", bearable, "verdict", answer.Verdict)
		}
		failing = err != nil
		publish(answer)
		select {
		case <-ctx.Done():
		case <-time.After(max(leastWaitBetween, waitFactor*time.Since(began))):
		}
	}
}

// assessSafely keeps a fault here from ending the run.
func assessSafely(ctx context.Context, snapshot *cluster.Snapshot, question Question) (_ *report.Capacity, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panicked: %v\n%s", value, debug.Stack())
		}
	}()
	return Assess(ctx, snapshot, question)
}
