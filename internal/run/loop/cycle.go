package loop

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/run/state"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

var tracer = otel.Tracer("github.com/evenkeel-io/descheduler")

// Config is what the policy asks of the next cycle.
type Config struct {
	// Planner is of the last good policy. It stays the same until the policy changes, and is nil while there is none.
	Planner *framework.Planner
	// Interval is the time from the start of one cycle to the start of the next. 0 means only one.
	Interval time.Duration
	DryRun   bool
	// Invalid is why the latest edit is not in force, or why there is no policy.
	Invalid error
	// Unsure is why the policy, or the pause, may have changed unseen. Nothing is written while it is set.
	Unsure error
}

// Cycle is what one cycle saw, decided and did. Nobody may change it.
type Cycle struct {
	Config   Config
	Snapshot *cluster.Snapshot
	// Plan is nil while there is no policy.
	Plan   *framework.Plan
	Result act.Result
	// History includes the moves that this cycle started.
	History cluster.History
	// Log is the long record of moves, this cycle's included.
	Log cluster.MoveLog
	// Vetoed is why nothing was written, or nil.
	Vetoed error
}

// Acts reports whether the plan is one to be carried out.
func (c Cycle) Acts() bool { return c.Plan != nil && !c.Config.DryRun && c.Vetoed == nil }

// Paused returns why the plan's moves were held, or nil.
func (c Cycle) Paused() *cluster.Reason {
	if !c.Acts() {
		return nil
	}
	return c.Plan.Paused
}

// Observer gives the cluster with its load.
type Observer interface {
	Snapshot(ctx context.Context) (*cluster.Snapshot, error)
}

// Runner runs the cycles of a run, an apply or a simulation. Its caller says when, so it never waits.
type Runner struct {
	Observer Observer
	Actor    *act.Actor
	// State, if set, keeps the history for other processes, and holds the pause.
	State *state.Store
	// Plan, if set, stands in for the planner's own.
	Plan func(context.Context, *cluster.Snapshot) (*framework.Plan, error)
	// Veto, if set, may give a reason to write nothing in a cycle.
	Veto func(*cluster.Snapshot) error
	// OnPlan, if set, is called between planning and acting.
	OnPlan func(Cycle)
	// History is what the last cycle left for the next.
	History cluster.History

	// lifted is set once our taints are gone, until a cycle acts again.
	lifted bool
}

// Cycle observes, plans, acts and remembers. Its error is why it got no further than planning. The result says how acting went.
func (r *Runner) Cycle(ctx context.Context, config Config) (c Cycle, err error) {
	c = Cycle{Config: config, History: r.History}
	observing, span := tracer.Start(ctx, "observe")
	c.Snapshot, err = r.Observer.Snapshot(observing)
	span.End()
	if err != nil {
		return c, err
	}
	if r.State != nil {
		var unsure error
		c.History, unsure = r.State.Load(ctx, c.History, c.Snapshot.Time)
		c.Config.Unsure = cmp.Or(config.Unsure, unsure)
		r.History, r.Actor.Pause = c.History, r.State.ConfirmPause
	}
	c.History.Interval = config.Interval
	c.Snapshot.History = c.History
	c.Vetoed = c.Config.Unsure
	if c.Vetoed == nil && r.Veto != nil {
		c.Vetoed = r.Veto(c.Snapshot)
	}
	if config.Planner != nil {
		if c.Plan, err = r.plan(ctx, c); err != nil {
			return c, err
		}
		c.History = c.Plan.History
	}
	if r.OnPlan != nil {
		r.OnPlan(c)
	}
	r.act(ctx, &c)
	r.remember(ctx, &c)
	return c, nil
}

func (r *Runner) remember(ctx context.Context, c *Cycle) {
	r.History = c.History
	if r.State == nil {
		return
	}
	// Whoever may no longer write leaves the state to its successor.
	if c.Acts() && (r.Actor.Permit == nil || r.Actor.Permit() == nil) {
		r.State.Save(ctx, c.History, c.Plan.Ended, c.Snapshot.Time)
	}
	c.Log = r.State.Log()
}

func (r *Runner) plan(ctx context.Context, c Cycle) (*framework.Plan, error) {
	ctx, span := tracer.Start(ctx, "plan")
	defer span.End()
	if r.Plan != nil {
		return r.Plan(ctx, c.Snapshot)
	}
	return c.Config.Planner.Plan(ctx, c.Snapshot)
}

func (r *Runner) act(ctx context.Context, c *Cycle) {
	ctx, span := tracer.Start(ctx, "act")
	defer span.End()
	switch {
	case c.Acts():
		r.lifted = false
		c.Result = r.Actor.Act(ctx, c.Config.Planner, c.Plan)
		c.History = c.Result.History
	case c.Vetoed == nil && c.Config.Interval > 0 && !r.lifted:
		// Only once, so that a dry run beside a real one does not fight it over the taints.
		c.Result = r.Actor.Act(ctx, nil, &framework.Plan{Taints: act.Lifts(c.Snapshot.Nodes)})
		r.lifted = c.Result.Err == nil && !slices.ContainsFunc(c.Result.Taints, worthRetrying)
	}
}

func worthRetrying(o act.TaintOutcome) bool { return o.Err != nil && !apierrors.IsForbidden(o.Err) }
