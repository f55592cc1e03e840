// Package loop runs the cycles, one at a time: observe, plan, act, remember, report.
// It holds the guards that decide whether a plan is acted on at all.
package loop

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report/events"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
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

// Orders are what the policy asks of the next cycle.
type Orders struct {
	// Planner is of the last good policy. It stays the same until the policy changes, and is nil while there is none.
	Planner *framework.Planner
	// Interval is the time from the start of one cycle to the start of the next. 0 means only one.
	Interval time.Duration
	DryRun   bool
	// Invalid is why the latest edit is not in force, or why there is no policy.
	Invalid error
	// Unsure is why the policy may have changed unseen. Nothing is written while it is set.
	Unsure error
}

// Source gives the orders.
type Source interface {
	// Orders is called at the start of each cycle.
	Orders(ctx context.Context) Orders
	// Changed receives when the orders may have changed and should not wait for the interval. It may be nil.
	Changed() <-chan struct{}
}

// Leadership says whether this replica is the one to act, as a lease.Lease does.
type Leadership interface {
	Held() error
	Won() <-chan struct{}
}

// Config is what a loop works with.
type Config struct {
	REST    *rest.Config
	Source  Source
	Metrics *metrics.Metrics
	// Leadership is nil where there is no election.
	Leadership Leadership
	// Veto, if set, may give a reason to write nothing in a cycle.
	Veto func(*cluster.Snapshot) error
	// OnCycle are called on the loop's goroutine after each cycle in which this replica led and saw the cluster.
	OnCycle []func(context.Context, Cycle)
}

// Cycle is what one cycle saw, decided and did. Nobody may change it.
type Cycle struct {
	Orders   Orders
	Snapshot *cluster.Snapshot
	// Plan is nil while there is no policy.
	Plan   *framework.Plan
	Result act.Result
	// History includes the moves that this cycle started.
	History cluster.History
	// Vetoed is why nothing was written, or nil.
	Vetoed error
	// Paused is set if moves were held because too many have failed.
	Paused bool
}

// acts reports whether the plan is to be carried out.
func (c Cycle) acts() bool { return c.Plan != nil && !c.Orders.DryRun && c.Vetoed == nil }

// Loop is one run.
type Loop struct {
	config   Config
	observer *observe.Observer
	actor    *act.Actor
	report   *reporter

	orders  Orders
	history cluster.History
	pause   pause
	// lifted is set once our taints are gone, until the loop acts again.
	lifted bool
	// sentMoves is set if the last cycle sent any.
	sentMoves bool

	// progress is when the running cycle last ended a step, or nil between cycles.
	progress atomic.Pointer[time.Time]
	// unready is why the loop cannot plan, the watches aside.
	unready atomic.Pointer[error]
}

// New takes the first orders, and starts to watch the cluster. The loop must be closed.
func New(ctx context.Context, config Config) (*Loop, error) {
	orders := config.Source.Orders(ctx)
	observer, err := observe.New(ctx, config.REST, observe.Options{ReadOnly: orders.DryRun})
	if err != nil {
		return nil, err
	}
	l := &Loop{config: config, observer: observer}
	if l.actor, err = act.New(config.REST, observer); err != nil {
		return nil, err
	}
	recorder, err := events.Start(ctx, config.REST)
	if err != nil {
		return nil, err
	}
	l.report = newReporter(ctx, config.Metrics, recorder)
	l.actor.Permit = func() error {
		l.step()
		return l.leads()
	}
	l.actor.OnOutcome = l.report.started
	if err := l.adopt(orders.Planner); err != nil {
		l.Close()
		return nil, err
	}
	l.take(orders)
	return l, nil
}

// Close ends the watches, and sends the last events.
func (l *Loop) Close() {
	l.observer.Close()
	l.report.events.Close()
}

// Run runs cycles until the context ends. With no interval it runs one, and returns why that failed, if it did.
func (l *Loop) Run(ctx context.Context) error {
	if l.orders.Interval == 0 {
		return l.cycle(ctx)
	}
	for {
		began := time.Now()
		err := l.cycle(ctx)
		if ctx.Err() != nil {
			return nil
		}
		wait := l.orders.Interval - time.Since(began)
		// A cycle that sent moves has used its limits, so the next one waits for its time.
		if err != nil && !l.sentMoves {
			wait = min(wait, retryAfter)
		}
		l.report.cycleError(err, wait)
		if !l.await(ctx, wait) {
			return nil
		}
		l.step()
		l.take(l.config.Source.Orders(ctx))
	}
}

// await returns when the next cycle is due, or false if there is to be none.
func (l *Loop) await(ctx context.Context, wait time.Duration) bool {
	var won <-chan struct{}
	if l.config.Leadership != nil {
		won = l.config.Leadership.Won()
	}
	for due := time.After(wait); ; {
		select {
		case <-ctx.Done():
			return false
		case <-due:
			return true
		case <-won:
			// Another leader may have written taints in the meantime.
			l.lifted = false
			if !l.sentMoves {
				return true
			}
		case <-l.config.Source.Changed():
			if !l.config.Source.Orders(ctx).same(l.orders) {
				return true
			}
		}
	}
}

func (o Orders) same(other Orders) bool {
	return o.Planner == other.Planner && o.Interval == other.Interval && o.DryRun == other.DryRun &&
		fmt.Sprint(o.Invalid, o.Unsure) == fmt.Sprint(other.Invalid, other.Unsure)
}

// take puts orders into force. A policy that cannot be observed for is refused like any bad edit.
func (l *Loop) take(orders Orders) {
	if orders.Planner != l.orders.Planner {
		if err := l.adopt(orders.Planner); err != nil {
			orders.Planner, orders.Invalid = l.orders.Planner, err
		}
	}
	l.orders = orders
	l.report.orders(orders)
	unready := orders.Unsure
	if orders.Planner == nil && unready == nil {
		unready = fmt.Errorf("there is no usable policy: %w", orders.Invalid)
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
	l.orders.Planner = planner
	return nil
}

func (l *Loop) leads() error {
	if l.config.Leadership == nil {
		return nil
	}
	return l.config.Leadership.Held()
}

func (l *Loop) step() { l.progress.Store(new(time.Now())) }

// Alive fails only if a cycle is stuck, which a restart may cure. An API server that is down is no such case.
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
