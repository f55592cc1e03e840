// Package loop runs the cycles, one at a time: observe, plan, act, remember, report. Runner is the cycle, which a run,
// an apply and a simulation share. Loop adds what a run needs: the timer, the lease, new policies, logs and metrics.
package loop

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report/events"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/internal/run/state"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	// turnTimeout is how long a plugin may take before it counts as hung.
	turnTimeout = 2 * time.Minute
	// stuckAfter is far longer than any one step of a cycle may take.
	stuckAfter = 15 * time.Minute
	// retryAfter is the longest wait after a cycle that could not do its work.
	retryAfter = 5 * time.Second
)

// Source gives the config.
type Source interface {
	// Config is called at the start of each cycle.
	Config(ctx context.Context) Config
	// Changed receives when the config may have changed and should not wait for the interval. It may be nil.
	Changed() <-chan struct{}
}

// Leadership says whether this replica is the one to act, as a lease.Lease does.
type Leadership interface {
	Held() error
	Won() <-chan struct{}
}

// Options are what a loop works with.
type Options struct {
	REST    *rest.Config
	Source  Source
	Metrics *metrics.Metrics
	// State names the ConfigMap that holds the state.
	State types.NamespacedName
	// Leadership is nil where there is no election.
	Leadership Leadership
	// Veto, if set, may give a reason to write nothing in a cycle.
	Veto func(*cluster.Snapshot) error
	// OnCycle are called on the loop's goroutine after each cycle in which this replica led and saw the cluster.
	OnCycle []func(context.Context, Cycle)
}

// Loop is one run.
type Loop struct {
	options  Options
	observer *observe.Observer
	runner   Runner
	report   *reporter

	config Config
	// pause is the one that the last cycle began with.
	pause *cluster.Pause
	// sentMoves is set if the last cycle sent any.
	sentMoves bool

	// progress is when the running cycle last ended a step, or nil between cycles.
	progress atomic.Pointer[time.Time]
	// unready is why the loop cannot plan, the watches aside.
	unready atomic.Pointer[error]
}

// New takes the first config, and starts to watch the cluster. The loop must be closed.
func New(ctx context.Context, options Options) (*Loop, error) {
	config := options.Source.Config(ctx)
	observer, err := observe.New(ctx, options.REST, observe.Options{ReadOnly: config.DryRun, SingleRun: config.Interval == 0})
	if err != nil {
		return nil, err
	}
	actor, err := act.New(options.REST, observer)
	if err != nil {
		return nil, err
	}
	store, err := state.Open(ctx, options.REST, options.State)
	if err != nil {
		return nil, err
	}
	recorder, err := events.Start(ctx, options.REST)
	if err != nil {
		return nil, err
	}
	l := &Loop{options: options, observer: observer, report: newReporter(ctx, options.Metrics, recorder)}
	l.runner = Runner{Observer: observer, Actor: actor, State: store, Plan: l.plan, Veto: options.Veto, OnPlan: l.report.planned}
	actor.Permit = func() error {
		l.step()
		return l.leads()
	}
	actor.OnOutcome = l.report.started
	if err := l.adopt(config.Planner); err != nil {
		l.Close()
		return nil, err
	}
	l.take(config)
	return l, nil
}

// Close ends the watches, and sends the last events.
func (l *Loop) Close() {
	l.observer.Close()
	l.runner.State.Close()
	l.report.events.Close()
}

// Run runs cycles until the context ends. With no interval it runs one, and returns why that failed, if it did.
func (l *Loop) Run(ctx context.Context) error {
	if l.config.Interval == 0 {
		return l.cycle(ctx)
	}
	for {
		began := time.Now()
		err := l.cycle(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if l.config.Interval == 0 {
			return err // an edit asked for a last cycle
		}
		wait := l.config.Interval - time.Since(began)
		// A cycle that sent moves has used its limits, so the next one waits for its time.
		if err != nil && !l.sentMoves {
			wait = min(wait, retryAfter)
		}
		l.report.cycleError(err, wait)
		if !l.await(ctx, wait) {
			return nil
		}
		l.step()
		l.take(l.options.Source.Config(ctx))
	}
}

// cycle runs one cycle under the config in force. Its error is why it could not do all its work.
func (l *Loop) cycle(ctx context.Context) (err error) {
	l.step()
	defer l.progress.Store(nil)
	l.sentMoves = false
	status := metrics.State{DryRun: l.config.DryRun, PolicyInvalid: l.config.Invalid != nil}
	defer func() { l.publish(status) }()

	standingBy := l.leads()
	l.report.standingBy(standingBy)
	if standingBy != nil {
		l.options.Metrics.Idle()
		return nil
	}
	status.Leader = true
	l.publish(status)

	began := time.Now()
	ctx, span := tracer.Start(ctx, "cycle")
	defer func() {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}()
	c, err := l.runner.Cycle(ctx, l.config)
	if err != nil {
		l.options.Metrics.Skipped()
		return err
	}
	l.sentMoves = len(c.Result.Outcomes) > 0

	status.DryRun = status.DryRun || c.Vetoed != nil
	l.pause = c.Snapshot.History.Pause
	l.report.remembered(c.History, l.runner.State.Err(), l.observer.Now())
	l.report.finished(c, time.Since(began))
	for _, hook := range l.options.OnCycle {
		l.step()
		hook(ctx, c)
	}
	if c.Result.Err != nil {
		return fmt.Errorf("stopped acting: %w", c.Result.Err)
	}
	return c.Config.Unsure
}

// publish adds to the status what the state says.
func (l *Loop) publish(status metrics.State) {
	history, now := &l.runner.History, l.observer.Now()
	status.Paused = history.Paused(now) != nil
	status.PauseRequested = history.Pause.On(now)
	status.StateUnsaved = l.runner.State.Err() != nil
	l.options.Metrics.SetState(status)
}

// inCycle marks the loop's own plans, as a hook may use the planner at any time.
type inCycle struct{}

func (l *Loop) plan(ctx context.Context, snapshot *cluster.Snapshot) (*framework.Plan, error) {
	l.step()
	return l.config.Planner.Plan(context.WithValue(ctx, inCycle{}, true), snapshot)
}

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
		l.options.Metrics.Turn(profile, plugin, time.Since(began))
	}
}

// await returns when the next cycle is due, or false if there is to be none.
func (l *Loop) await(ctx context.Context, wait time.Duration) bool {
	var won <-chan struct{}
	if l.options.Leadership != nil {
		won = l.options.Leadership.Won()
	}
	for due := time.After(wait); ; {
		select {
		case <-ctx.Done():
			return false
		case <-due:
			return true
		case <-won:
			// Another leader may have written taints in the meantime.
			l.runner.lifted = false
			if !l.sentMoves {
				return true
			}
		case <-l.runner.State.Changed():
			if pause, err := l.runner.State.Pause(ctx); err == nil && !reflect.DeepEqual(pause, l.pause) {
				l.pause, l.runner.History.Pause = pause, pause
				return true
			}
		case <-l.options.Source.Changed():
			if !l.options.Source.Config(ctx).same(l.config) {
				return true
			}
		}
	}
}

func (c Config) same(other Config) bool {
	return c.Planner == other.Planner && c.Interval == other.Interval && c.DryRun == other.DryRun &&
		fmt.Sprint(c.Invalid, c.Unsure) == fmt.Sprint(other.Invalid, other.Unsure)
}

// take puts a config into force. A policy that cannot be observed for is refused like any bad edit.
func (l *Loop) take(config Config) {
	if config.Planner != l.config.Planner {
		if err := l.adopt(config.Planner); err != nil {
			config.Planner, config.Invalid = l.config.Planner, err
		}
	}
	l.config = config
	l.report.config(config)
	unready := config.Unsure
	if config.Planner == nil && unready == nil {
		unready = fmt.Errorf("there is no usable policy: %w", config.Invalid)
	}
	l.unready.Store(&unready)
}

func (l *Loop) adopt(planner *framework.Planner) error {
	wants := observe.Wants{Needs: cluster.Needs{Fields: cluster.CoreFields}}
	if planner != nil {
		planner.TurnTimeout, planner.OnTurn = turnTimeout, l.onTurn
		wants = observe.WantsOf(planner)
	}
	if err := l.observer.Want(wants); err != nil {
		return err
	}
	l.config.Planner = planner
	return nil
}

func (l *Loop) leads() error {
	if l.options.Leadership == nil {
		return nil
	}
	return l.options.Leadership.Held()
}

func (l *Loop) step() { l.progress.Store(new(time.Now())) }

// Alive fails only if a cycle is stuck, which a restart may fix. An API server that is down is no such case.
func (l *Loop) Alive(context.Context) error {
	if last := l.progress.Load(); last != nil && time.Since(*last) > stuckAfter {
		return fmt.Errorf("the cycle has made no progress for %s", time.Since(*last).Round(time.Second))
	}
	return nil
}

// Able fails if another replica might do better than this one.
func (l *Loop) Able(ctx context.Context) error {
	return errors.Join(l.Alive(ctx), l.observer.InTouch(ctx))
}

// Ready fails unless this replica could plan now, whether or not it leads.
func (l *Loop) Ready(ctx context.Context) error {
	return errors.Join(*l.unready.Load(), l.Able(ctx))
}
