package framework

import (
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// A first back-off is measured in cycles, since one that is shorter than the interval would have no effect.
const (
	refusedBackoffCycles = 4
	failedBackoffCycles  = 10
	longestBackoff       = 6 * time.Hour

	// An ended move is kept for keepMoves, but no more than mostMoves of them are.
	keepMoves = time.Hour
	mostMoves = 1000
)

// Outcome is what came of starting a move.
type Outcome struct {
	Move PlannedMove
	Started
	Err error
}

// Refused reports whether the move certainly did not begin. After any other error it may have.
func (o Outcome) Refused() bool {
	var status apierrors.APIStatus
	if !errors.As(o.Err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError
}

// Remember returns the history for the next snapshot, given what came of the moves that were started at that time.
func (p *Plan) Remember(started time.Time, outcomes []Outcome) cluster.History {
	history := p.History
	history.Moves, history.Rests = slices.Clone(history.Moves), slices.Clone(history.Rests)
	for _, outcome := range outcomes {
		p.Record(&history, started, outcome)
	}
	return history
}

// Record is Remember for one more outcome. It changes the history in place, so that must be one that Remember returned.
func (p *Plan) Record(history *cluster.History, started time.Time, outcome Outcome) {
	move := cluster.PastMove{
		MoveRef: outcome.Move.MoveRef, Handle: outcome.Handle, State: cluster.Running, Started: started,
		Shares: outcome.Move.Shares, Replicas: outcome.Move.Replicas,
	}
	for i := range p.Nodes {
		if a := &p.Nodes[i]; a.Node == move.From && a.Profile == move.Profile {
			move.SourceScore = a.Worst().Now
			break
		}
	}
	if outcome.Err != nil {
		move.Detail = outcome.Err.Error()
	}
	if outcome.Refused() {
		move.State, move.Ended = cluster.Failed, started
	}
	history.Moves = append(history.Moves, move)
	if outcome.Refused() {
		backOff(history, backoffKeyOf(move.MoveRef), started, refusedBackoffCycles, "the API refused its last move: "+move.Detail)
	}
	countOutcome(history, outcome)
}

type backoffKey struct {
	uid  types.UID
	node string
}

// backoffKeyOf names a VM or a restarted workload as a whole, and any other pod apart from its fellow replicas.
func backoffKeyOf(move cluster.MoveRef) backoffKey {
	if move.VM != "" || move.WholeWorkload {
		return backoffKey{uid: identityOfMove(move)}
	}
	return backoffKey{uid: move.UID}
}

// backOff starts a back-off that is twice as long as the last one, if that is still remembered.
func backOff(history *cluster.History, key backoffKey, now time.Time, cycles int, why string) {
	i := slices.IndexFunc(history.Rests, func(r cluster.Rest) bool { return r.UID == key.uid && r.Node == key.node })
	if i < 0 {
		i = len(history.Rests)
		history.Rests = append(history.Rests, cluster.Rest{UID: key.uid, Node: key.node})
	}
	r := &history.Rests[i]
	if now.Before(r.Until) {
		return
	}
	length := time.Duration(cycles) * history.Interval
	if length == 0 {
		// Single runs are about as far apart as this one is from the last move.
		apart := time.Minute
		if n := len(history.Moves); n > 0 {
			apart = max(apart, now.Sub(history.Moves[n-1].Started))
		}
		length = time.Duration(cycles) * min(apart, longestBackoff/time.Duration(cycles))
	}
	limit := max(length, longestBackoff)
	for range r.Count {
		length = min(2*length, limit)
	}
	r.Count, r.Until, r.Why = r.Count+1, now.Add(length), why
}

// forget drops what has no further bearing, so that the history stays small.
func (r *run) forget() {
	history, now := &r.plan.History, r.plan.Time
	surplus := len(history.Moves) - mostMoves
	history.Moves = slices.DeleteFunc(history.Moves, func(m cluster.PastMove) bool {
		stale := m.Over() && !r.awaitsReplacement(m) && (surplus > 0 || now.Sub(m.Ended) > max(keepMoves, 2*history.Interval))
		if stale {
			surplus--
		}
		return stale
	})
	if len(history.Rests) == 0 {
		return
	}
	exists := make(map[types.UID]bool, len(history.Rests))
	for _, backoff := range history.Rests {
		exists[backoff.UID] = len(r.podsOf(backoff.UID)) > 0
	}
	for _, pod := range r.view.Pods() {
		if _, named := exists[pod.UID]; named {
			exists[pod.UID] = true
		}
	}
	history.Rests = slices.DeleteFunc(history.Rests, func(backoff cluster.Rest) bool {
		return now.After(backoff.Until) && (!exists[backoff.UID] || now.Sub(backoff.Until) > longestBackoff)
	})
}

func (r *run) indexHistory() {
	r.backoffs = map[backoffKey]cluster.Rest{}
	for _, backoff := range r.plan.History.Rests {
		if backoff.Until.After(r.plan.Time) {
			r.backoffs[backoffKey{backoff.UID, backoff.Node}] = backoff
		}
	}
	r.classes = map[profileNode]cluster.Spell{}
	for _, last := range r.plan.History.Spells {
		r.classes[profileNode{last.Profile, last.Node}] = last
	}
}

type profileNode struct{ profile, node string }

func (r *run) rememberClasses() {
	r.plan.History.Spells = nil
	for _, a := range r.plan.Nodes {
		last, ok := r.classes[profileNode{a.Profile, a.Node}]
		if !ok || last.Class != a.Class {
			last = cluster.Spell{Profile: a.Profile, Node: a.Node, Class: a.Class, Since: r.plan.Time}
		}
		r.plan.History.Spells = append(r.plan.History.Spells, last)
	}
}
