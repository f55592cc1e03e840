package framework

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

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
		streak.Namespaces = append(slices.Clip(streak.Namespaces), move.Namespace)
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

// confinePause turns a pause that is all but wholly one namespace's doing into a back-off of
// that namespace, if any other has a workload that may move.
func (r *run) confinePause(ctx context.Context) error {
	history := &r.plan.History
	for _, streak := range []*cluster.FailureStreak{&history.FailedMigrations, &history.FailedEvictions} {
		namespace, confined := troubledNamespace(streak)
		if streak.CyclesLeft == 0 || !confined {
			continue
		}
		if err := r.guard(ctx, nil, func(context.Context) { confined = r.othersMayMove(namespace) }); err != nil {
			return err
		}
		if !confined {
			continue
		}
		why := fmt.Sprintf("several moves in a row have failed in namespace %s, the last with: %s", namespace, streak.LastError)
		backOff(history, namespaceKey(namespace), r.plan.Time, failedBackoffCycles, why)
		*streak = cluster.FailureStreak{}
		reason := cluster.Because(CodeResting, "%s", why)
		r.plan.Notes = append(r.plan.Notes, Note{Reason: reason})
		for i := range r.plan.Moves {
			if move := &r.plan.Moves[i]; move.Namespace == namespace {
				move.Hold = cmp.Or(move.Hold, &reason)
			}
		}
	}
	return nil
}

// namespaceKey is for the back-off of a whole namespace. Its name stands for its UID, which takes a permission to know.
func namespaceKey(namespace string) backoffKey { return backoffKey{uid: types.UID(namespace)} }

// troubledNamespace returns the namespace that all of a streak's failures but one are in.
func troubledNamespace(streak *cluster.FailureStreak) (string, bool) {
	failures := map[string]int{}
	for _, namespace := range streak.Namespaces {
		if failures[namespace]++; failures[namespace] == failuresToPause-1 {
			return namespace, true
		}
	}
	return "", false
}

func (r *run) othersMayMove(namespace string) bool {
	for _, s := range r.scopes {
		c := &Cycle{run: r, scope: s}
		for _, pod := range r.view.Pods() {
			if pod.Namespace != namespace && pod.Active() && (pod.Moving() || len(c.Movable(pod).Refusals) == 0) {
				return true
			}
		}
	}
	return false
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
