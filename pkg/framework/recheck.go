package framework

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Recheck puts moves to a newer snapshot, which needs no load, as if their strategies had just proposed them.
// The result's Moves may be started, unless their profile holds them. Its Stays say why the others are stale.
// A move that waited for room is among the Moves once the room is there.
func (p *Planner) Recheck(ctx context.Context, snapshot *cluster.Snapshot, moves []PlannedMove) (*Plan, error) {
	return p.recheck(ctx, snapshot, moves, false)
}

// RecheckApart is Recheck, but no move may count on the room that an earlier one frees. So the
// result still holds if some of its evictions are refused.
func (p *Planner) RecheckApart(ctx context.Context, snapshot *cluster.Snapshot, moves []PlannedMove) (*Plan, error) {
	return p.recheck(ctx, snapshot, moves, true)
}

func (p *Planner) recheck(ctx context.Context, snapshot *cluster.Snapshot, moves []PlannedMove, freesNoRoom bool) (*Plan, error) {
	r, err := p.attempt(ctx, snapshot, func(r *run) error {
		r.withoutLoad, r.freesNoRoom = true, freesNoRoom
		r.bindPlacement()
		r.followers = map[types.UID]*cluster.Node{}
		for _, move := range moves {
			if move.With != "" {
				r.followers[move.UID] = r.view.Node(move.To)
			}
		}
		return r.guard(ctx, nil, func(context.Context) {
			for _, move := range moves {
				r.recheck(move)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	return r.plan, nil
}

// StillStuck reports whether a newer snapshot, which needs no history, shows one of a plan's Cancels as stuck too.
func (p *Planner) StillStuck(ctx context.Context, snapshot *cluster.Snapshot, move cluster.PastMove) (bool, error) {
	alone := *snapshot
	alone.History = cluster.History{Moves: []cluster.PastMove{move}}
	r, err := p.attempt(ctx, &alone, func(r *run) error { return r.follow(ctx) })
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(r.plan.Cancels, func(m cluster.PastMove) bool { return m.UID == move.UID && m.Handle == move.Handle }), nil
}

func (r *run) recheck(old PlannedMove) {
	if old.With != "" && slices.ContainsFunc(r.plan.Moves, func(m PlannedMove) bool { return m.UID == old.UID }) {
		// Its leader has brought it along.
		return
	}
	stale := func(format string, args ...any) { r.plan.Stays = append(r.plan.Stays, staleStay(old, format, args...)) }
	s := r.scopeNamed(old.Profile)
	move := Move{Pod: r.view.Pod(old.Namespace, old.Pod), Restart: old.Restart, Rank: old.Rank, Reason: old.Reason, Gain: old.Gain, Cost: old.Cost}
	aimed := old.To != "" && (old.Placed || old.VM != "")
	if aimed {
		move.To = r.view.Node(old.To)
	}
	switch pod := move.Pod; {
	case s == nil:
		stale("the policy has no profile %q", old.Profile)
	case pod == nil:
		stale("the pod is gone")
	case pod.UID != old.UID:
		stale("another pod of the same name has taken its place")
	case pod.Spec.NodeName != old.From:
		stale("the pod is on %s now", pod.Spec.NodeName)
	case old.VM != "" && (pod.VM() == nil || pod.VM().Pod() != pod):
		stale("the VM no longer runs in this pod")
	case aimed && move.To == nil:
		stale("node %s is gone", old.To)
	default:
		c := &Cycle{run: r, scope: s, plugin: old.Plugin, point: old.Point}
		at := len(r.plan.Moves)
		if claim := c.Movable(pod); len(claim.Refusals) == 0 && claim.Action != old.Action {
			stale("it was planned as %s, and would now be %s", old.Action, claim.Action)
		} else if c.Propose(move).Accepted() {
			fresh := &r.plan.Moves[at]
			fresh.Placed, fresh.Shares, fresh.With = old.Placed, old.Shares, old.With
		}
	}
}

func (r *run) scopeNamed(profile string) *scope {
	if i := slices.IndexFunc(r.scopes, func(s *scope) bool { return s.name == profile }); i >= 0 {
		return r.scopes[i]
	}
	return nil
}

func staleStay(move PlannedMove, format string, args ...any) Stay {
	return move.Stay(cluster.Because(CodeStale, format, args...))
}

// Stay returns the record of a move that is dropped after all.
func (m PlannedMove) Stay(why cluster.Reason) Stay {
	return Stay{
		Namespace: m.Namespace, Pod: m.Pod, UID: m.UID, VM: m.VM, Node: m.From,
		Profile: m.Profile, Plugin: m.Plugin, Reasons: []cluster.Reason{why},
	}
}
