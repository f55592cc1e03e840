package framework

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Follow brings the snapshot's history up to date as Plan does, but runs no strategy. The plan has no moves.
func (p *Planner) Follow(ctx context.Context, snapshot *cluster.Snapshot) (*Plan, error) {
	r, err := p.attempt(ctx, snapshot, func(r *run) error { return r.follow(ctx) })
	if err != nil {
		return nil, err
	}
	r.countEnded()
	return r.plan, nil
}

// Obsolete returns a stay for each move of a saved plan that its strategy no longer asks for. The snapshot needs no
// load, so a strategy that reads load is not asked. A move that could not be made anyway is left for Recheck to explain.
func (p *Planner) Obsolete(ctx context.Context, snapshot *cluster.Snapshot, moves []PlannedMove) ([]Stay, error) {
	var doubted []PlannedMove
	r, err := p.attempt(ctx, snapshot, func(r *run) error {
		r.unlimited, r.withoutLoad = true, true
		var found []PlannedMove
		err := r.guard(ctx, nil, func(context.Context) {
			found = slices.DeleteFunc(slices.Clone(moves), func(move PlannedMove) bool { return !r.canReconsider(move) })
		})
		if err != nil {
			return err
		}
		if doubted = found; len(doubted) == 0 {
			return nil
		}
		return r.runStrategies(ctx)
	})
	if err != nil {
		return nil, err
	}

	// A balancer may pick another replica this time, or relieve the node of another pod.
	type cause struct{ profile, plugin, about string }
	causes := sets.New[cause]()
	note := func(profile, plugin string, pod *cluster.Pod) {
		for _, about := range []string{string(pod.UID), string(pod.Workload().UID), pod.Spec.NodeName} {
			causes.Insert(cause{profile, plugin, about})
		}
	}
	for _, move := range r.plan.Moves {
		note(move.Profile, move.Plugin, r.view.Pod(move.Namespace, move.Pod))
	}
	for _, stay := range r.plan.Stays {
		note(stay.Profile, stay.Plugin, r.view.Pod(stay.Namespace, stay.Pod))
	}

	var obsolete []Stay
	for _, move := range doubted {
		pod := r.view.Pod(move.Namespace, move.Pod)
		has := func(about string) bool { return causes.Has(cause{move.Profile, move.Plugin, about}) }
		alike := move.Point == BalancePoint && (has(string(pod.Workload().UID)) || move.Gain > 0 && has(move.From))
		// A pod that another strategy has taken first was never put to this one.
		if !has(string(pod.UID)) && !alike && !pod.Moving() {
			obsolete = append(obsolete, staleStay(move, "%s no longer finds that it should move; the plan said: %s", move.Plugin, move.Reason))
		}
	}
	return obsolete, nil
}

// canReconsider reports whether a move's strategy can say, without load, whether it still wants the move.
func (r *run) canReconsider(move PlannedMove) bool {
	pod := r.view.Pod(move.Namespace, move.Pod)
	s := r.scopeNamed(move.Profile)
	if pod == nil || pod.UID != move.UID || s == nil || move.With != "" {
		return false
	}
	asked := slices.ContainsFunc(s.at[move.Point], func(c *config) bool { return c.name == move.Plugin && len(c.needs.Loads) == 0 })
	c := &Cycle{run: r, scope: s, plugin: move.Plugin, point: move.Point}
	return asked && len(c.Movable(pod).Refusals) == 0
}
