package framework

import (
	"context"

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
