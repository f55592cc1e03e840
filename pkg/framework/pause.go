package framework

import (
	"cmp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// failuresToPause is how many different pods' moves must fail in a row. One bad workload only backs off.
	failuresToPause = 5
	// A pause is counted in cycles, and doubles each time that the next move fails too.
	firstPause   = 5
	longestPause = 40
)

func streakOf(history *cluster.History, move cluster.MoveRef) *cluster.FailureStreak {
	if move.VM != "" {
		return &history.FailedMigrations
	}
	return &history.FailedEvictions
}

// countOutcome counts the API server's answer to a move toward a pause.
func countOutcome(history *cluster.History, outcome Outcome) {
	err := outcome.Err
	// A budget that says no, or a pod that left by itself, is the cluster working as it should.
	expected := apierrors.IsTooManyRequests(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
	if err == nil && !outcome.Background {
		*streakOf(history, outcome.Move.MoveRef) = cluster.FailureStreak{}
	} else if err != nil && !expected {
		countFailure(history, outcome.Move.MoveRef, err.Error())
	}
}

func countFailure(history *cluster.History, move cluster.MoveRef, why string) {
	// A move that fails during a pause was started before it.
	if history.FailedMigrations.CyclesLeft+history.FailedEvictions.CyclesLeft > 0 {
		return
	}
	streak := streakOf(history, move)
	streak.LastError = why
	if len(streak.Pods) < failuresToPause && !slices.Contains(streak.Pods, move.UID) {
		streak.Pods = append(slices.Clip(streak.Pods), move.UID)
	}
	if len(streak.Pods) >= failuresToPause {
		streak.PauseCycles = min(max(firstPause, 2*streak.PauseCycles), longestPause)
		streak.CyclesLeft = streak.PauseCycles
	}
}

// countEnded counts the moves that have ended toward a pause. An eviction was a success when it was accepted.
func (r *run) countEnded() {
	for _, move := range r.plan.Ended {
		if move.State == cluster.Failed {
			countFailure(&r.plan.History, move.MoveRef, move.Detail)
		} else if move.VM != "" {
			r.plan.History.FailedMigrations = cluster.FailureStreak{}
		}
	}
}

// holdIfPaused holds every move during a pause, and counts this cycle off its length.
func (r *run) holdIfPaused() {
	history := &r.plan.History
	r.plan.Paused = history.Paused(r.plan.Time)
	if r.plan.Paused == nil {
		return
	}
	for i := range r.plan.Moves {
		r.plan.Moves[i].Hold = cmp.Or(r.plan.Moves[i].Hold, r.plan.Paused)
	}
	for _, streak := range []*cluster.FailureStreak{&history.FailedMigrations, &history.FailedEvictions} {
		streak.CyclesLeft = max(0, streak.CyclesLeft-1)
	}
}
