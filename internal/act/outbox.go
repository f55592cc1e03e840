package act

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// The API server takes about 0.1 s over an eviction, mostly waiting for its cache. So once
// warmUp moves in a row have succeeded within prompt, up to mostAtOnce evictions overlap.
const (
	warmUp     = 3
	prompt     = time.Second
	mostAtOnce = 16
)

// outbox sends moves, and records their outcomes in the order in which they were sent.
type outbox struct {
	actor   *Actor
	planner *framework.Planner
	plan    *framework.Plan
	result  *Result

	pending []request
	// streak is how many moves in a row have succeeded promptly.
	streak int
	// checkedApart is set if no move's check counted on an eviction before it.
	checkedApart bool
	// spoiled is set once a move has failed that the checks of later ones may have counted on.
	spoiled bool
}

type request struct {
	move   cluster.MoveRef
	sent   time.Time
	answer <-chan framework.Outcome
}

// overlaps reports whether a move may be sent while others are. A plugin's evictor is promised one call at a time.
func overlaps(move cluster.MoveRef) bool { return move.Evictor == framework.EvictionAPI }

// makeWay waits for answers until a move may be sent.
func (o *outbox) makeWay(move framework.PlannedMove) error {
	for len(o.pending) > 0 && !o.mayJoin(move.MoveRef) {
		if err := o.receive(); err != nil {
			return err
		}
	}
	return nil
}

// mayJoin reports whether a move may be sent beside the pending ones. It may not if an
// answer has yet to be read, or if the move may need the room that one of them frees.
func (o *outbox) mayJoin(move cluster.MoveRef) bool {
	return o.streak >= warmUp && len(o.pending) < mostAtOnce && overlaps(move) && overlaps(o.pending[0].move) &&
		len(o.pending[0].answer) == 0 && !slices.ContainsFunc(o.pending, func(r request) bool { return r.move.From == move.To })
}

func (o *outbox) send(ctx context.Context, move framework.PlannedMove) {
	answer := make(chan framework.Outcome, 1)
	o.pending = append(o.pending, request{move.MoveRef, o.actor.cache.Now(), answer})
	go func() {
		writeCtx, done := forWrite(ctx)
		outcome := o.planner.Start(writeCtx, o.actor.clients, move)
		done()
		answer <- outcome
	}()
}

// receive waits for the oldest request. It fails if no more should be sent.
func (o *outbox) receive() error {
	r := o.pending[0]
	o.pending = o.pending[1:]
	outcome := <-r.answer
	if o.streak++; outcome.Err != nil || o.actor.cache.Now().Sub(r.sent) > prompt {
		o.streak = 0
	}
	if outcome.Err != nil {
		evicts := outcome.Move.Action == cluster.Evict
		o.spoiled = o.spoiled || !evicts || !o.checkedApart
		o.result.refused = o.result.refused || evicts
	}
	o.result.Outcomes = append(o.result.Outcomes, outcome)
	o.plan.Record(&o.result.History, r.sent, outcome)
	if o.actor.OnOutcome != nil {
		o.actor.OnOutcome(outcome)
	}
	if unanswered(o.result.Outcomes) {
		return fmt.Errorf("%d moves in a row got no clear answer: %w", mostUnanswered, outcome.Err)
	}
	return nil
}

// drain waits for every request, so that none goes unrecorded.
func (o *outbox) drain() (err error) {
	for len(o.pending) > 0 {
		err = cmp.Or(err, o.receive())
	}
	return err
}
