package loop

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

var tracer = otel.Tracer("github.com/evenkeel-io/descheduler")

// cycle runs one cycle under the orders in force. Its error is why it could not do all its work.
func (l *Loop) cycle(ctx context.Context) (err error) {
	l.step()
	defer l.progress.Store(nil)
	l.sentMoves = false
	state := metrics.State{DryRun: l.orders.DryRun, PolicyInvalid: l.orders.Invalid != nil, Paused: l.pause.on()}
	defer func() { l.config.Metrics.SetState(state) }()

	standingBy := l.leads()
	l.report.standingBy(standingBy)
	if standingBy != nil {
		l.config.Metrics.Idle()
		return nil
	}
	state.Leader = true
	l.config.Metrics.SetState(state)

	began := time.Now()
	ctx, span := tracer.Start(ctx, "cycle")
	defer func() {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}()
	c, err := l.decide(ctx)
	if err != nil {
		l.config.Metrics.Skipped()
		return err
	}
	l.report.planned(c)
	l.carryOut(ctx, &c)
	l.pause.endCycle(c.Result.Outcomes)
	l.history, l.sentMoves = c.History, len(c.Result.Outcomes) > 0

	state.DryRun, state.Paused = state.DryRun || c.Vetoed != nil, l.pause.on()
	l.report.paused(&l.pause)
	l.report.finished(c, time.Since(began))
	for _, hook := range l.config.OnCycle {
		l.step()
		hook(ctx, c)
	}
	if c.Result.Err != nil {
		return fmt.Errorf("stopped acting: %w", c.Result.Err)
	}
	return l.orders.Unsure
}

func (l *Loop) decide(ctx context.Context) (c Cycle, err error) {
	c = Cycle{Orders: l.orders, History: l.history, Vetoed: l.orders.Unsure}
	observing, span := tracer.Start(ctx, "observe")
	c.Snapshot, err = l.observer.Snapshot(observing)
	span.End()
	if err != nil {
		return c, err
	}
	l.step()
	c.History.Interval = l.orders.Interval
	c.Snapshot.History = c.History
	if c.Vetoed == nil && l.config.Veto != nil {
		c.Vetoed = l.config.Veto(c.Snapshot)
	}
	if c.Orders.Planner == nil {
		return c, nil
	}

	ctx, span = tracer.Start(ctx, "plan")
	defer span.End()
	if c.Plan, err = c.Orders.Planner.Plan(context.WithValue(ctx, inCycle{}, true), c.Snapshot); err != nil {
		return c, err
	}
	l.pause.beginCycle(c.Plan.Ended)
	if c.Paused = c.acts() && l.pause.on(); c.Paused {
		l.pause.hold(c.Plan.Moves)
	}
	return c, nil
}

func (l *Loop) carryOut(ctx context.Context, c *Cycle) {
	ctx, span := tracer.Start(ctx, "act")
	defer span.End()
	switch {
	case c.acts():
		l.lifted = false
		c.Result = l.actor.Act(ctx, c.Orders.Planner, c.Plan)
	case c.Vetoed == nil && c.Orders.Interval > 0 && !l.lifted:
		// Only once, so that a dry run beside a real one does not fight it over the taints.
		c.Result = l.actor.Act(ctx, nil, &framework.Plan{Taints: act.Lifts(c.Snapshot.Nodes)})
		l.lifted = c.Result.Err == nil && !worthRetrying(c.Result.Taints)
	}
	if c.Plan != nil {
		c.History = c.Result.History(c.Plan)
	}
}

func worthRetrying(outcomes []act.TaintOutcome) bool {
	return slices.ContainsFunc(outcomes, func(o act.TaintOutcome) bool { return o.Err != nil && !apierrors.IsForbidden(o.Err) })
}

// inCycle marks the loop's own plans, as a hook may use the planner at any time.
type inCycle struct{}

func (l *Loop) onTurn(ctx context.Context, profile, plugin string, point framework.Point) (context.Context, func()) {
	if ctx.Value(inCycle{}) == nil {
		return ctx, func() {}
	}
	l.step()
	began := time.Now()
	ctx, span := tracer.Start(ctx, plugin, trace.WithAttributes(
		attribute.String("profile", profile), attribute.String("plugin", plugin), attribute.String("operation", string(point))))
	return ctx, func() {
		span.End()
		l.config.Metrics.Turn(profile, plugin, time.Since(began))
	}
}
