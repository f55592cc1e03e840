package framework

import (
	"context"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Recheck puts moves to a newer snapshot, which needs no load, as if their strategies had just proposed them.
// The result's Moves may be started, unless their profile holds them. Its Stays say why the others are stale.
// A move that waited for room is among the Moves once the room is there.
func (p *Planner) Recheck(ctx context.Context, snapshot *cluster.Snapshot, moves []PlannedMove) (*Plan, error) {
	r, err := p.attempt(ctx, snapshot, func(r *run) error {
		r.withoutLoad = true
		r.bindPlacement()
		followers := routes{}
		for _, move := range moves {
			if move.With != "" {
				followers[move.UID] = r.view.Node(move.To)
			}
		}
		return r.guard(ctx, nil, func(context.Context) {
			for _, move := range moves {
				r.recheck(move, followers)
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

func (r *run) recheck(old PlannedMove, followers routes) {
	if old.With != "" && slices.ContainsFunc(r.plan.Moves, func(m PlannedMove) bool { return m.UID == old.UID }) {
		// Its leader has brought it along.
		return
	}
	stale := func(reason cluster.Reason) {
		r.plan.Stays = append(r.plan.Stays, Stay{
			Namespace: old.Namespace, Pod: old.Pod, UID: old.UID, VM: old.VM, Node: old.From,
			Profile: old.Profile, Plugin: old.Plugin, Reasons: []cluster.Reason{reason},
		})
	}
	i := slices.IndexFunc(r.scopes, func(s *scope) bool { return s.name == old.Profile })
	move := Move{Pod: r.view.Pod(old.Namespace, old.Pod), Restart: old.Restart, Rank: old.Rank, Reason: old.Reason, Gain: old.Gain, Cost: old.Cost}
	aimed := old.To != "" && (old.Placed || old.VM != "")
	if aimed {
		move.To = r.view.Node(old.To)
	}
	switch pod := move.Pod; {
	case i < 0:
		stale(cluster.Because(CodeStale, "the policy has no profile %q", old.Profile))
	case pod == nil:
		stale(cluster.Because(CodeStale, "the pod is gone"))
	case pod.UID != old.UID:
		stale(cluster.Because(CodeStale, "another pod of the same name has taken its place"))
	case pod.Spec.NodeName != old.From:
		stale(cluster.Because(CodeStale, "the pod is on %s now", pod.Spec.NodeName))
	case old.VM != "" && (pod.VM() == nil || pod.VM().Pod() != pod):
		stale(cluster.Because(CodeStale, "the VM no longer runs in this pod"))
	case aimed && move.To == nil:
		stale(cluster.Because(CodeStale, "node %s is gone", old.To))
	default:
		c := &Cycle{run: r, scope: r.scopes[i], plugin: old.Plugin, point: old.Point, planned: followers}
		at := len(r.plan.Moves)
		if claim := c.Movable(pod); len(claim.Refusals) == 0 && claim.Action != old.Action {
			stale(cluster.Because(CodeStale, "it was planned as %s, and would now be %s", old.Action, claim.Action))
		} else if c.Propose(move).Accepted() {
			fresh := &r.plan.Moves[at]
			fresh.Placed, fresh.Shares, fresh.With = old.Placed, old.Shares, old.With
		}
	}
}
