package framework

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// evictionPatience is how long an evicted pod may show no sign of it before the eviction counts as failed.
	evictionPatience = time.Minute
	// backgroundPatience is the same for a move in the background whose evictor does not follow it.
	backgroundPatience = 10 * time.Minute
	// restartPatience is how long all of a workload's pods may take to be replaced.
	restartPatience = time.Hour

	requestEvictOnlyAnnotation = "descheduler.alpha.kubernetes.io/request-evict-only"
)

// follow brings the history's moves up to date, and backs off from the workloads whose moves went wrong.
func (r *run) follow(ctx context.Context) error {
	history := &r.plan.History
	history.Moves, history.Rests = slices.Clone(history.Moves), slices.Clone(history.Rests)

	followed := map[string]bool{}
	for _, s := range r.scopes {
		for _, c := range s.configs {
			follower, ok := r.instances[c].(Follower)
			if !ok || followed[c.name] {
				continue
			}
			followed[c.name] = true
			unfinished := slices.DeleteFunc(slices.Clone(history.Moves), func(m cluster.PastMove) bool { return m.Over() || m.Evictor != c.name })
			var updates []cluster.PastMove
			cycle := &Cycle{run: r, scope: s, plugin: c.name, point: EvictPoint}
			if err := r.guard(ctx, c, func(context.Context) { updates = follower.Follow(cycle, unfinished) }); err != nil {
				return err
			}
			for _, update := range updates {
				update.Evictor = c.name
				r.update(update)
			}
		}
	}
	for _, move := range history.Moves {
		if !move.Over() && !followed[move.Evictor] {
			r.update(r.followPod(move))
		}
	}
	r.findReplacements()
	r.reserveForReplacements()
	r.forget()
	r.indexHistory()
	r.restarting = nil
	return nil
}

// update stores a move's new state. A pod has at most one unfinished move.
func (r *run) update(move cluster.PastMove) {
	history := &r.plan.History
	i := slices.IndexFunc(history.Moves, func(m cluster.PastMove) bool { return !m.Over() && m.UID == move.UID })
	if i < 0 && move.Over() {
		return
	}
	// An evictor may have the end from a node's clock, so one that cannot be right is not believed.
	if move.Over() && (move.Ended.IsZero() || move.Ended.Before(move.Started.Truncate(time.Second)) || move.Ended.After(r.plan.Time)) {
		move.Ended = r.plan.Time
	}
	if i < 0 {
		history.Moves = append(history.Moves, move)
	} else {
		history.Moves[i] = move
	}
	switch move.State {
	case cluster.Running:
	case cluster.Stuck:
		r.plan.Cancels = append(r.plan.Cancels, move)
	case cluster.Succeeded:
		r.plan.Ended = append(r.plan.Ended, move)
	case cluster.Failed:
		r.plan.Ended = append(r.plan.Ended, move)
		backOff(history, backoffKeyOf(move.MoveRef), r.plan.Time, failedBackoffCycles, "its last move failed: "+move.Detail)
	}
}

// followPod judges a move by its pod alone.
func (r *run) followPod(move cluster.PastMove) cluster.PastMove {
	if r.restartsAll(move) {
		return r.followRestart(move)
	}
	// Only its evictor can tell that a move is stuck, and safe to call off.
	move.State = cluster.Running
	pod := r.view.Pod(move.Namespace, move.Pod)
	if pod == nil || pod.UID != move.UID || pod.Terminating() || pod.Status.Phase == corev1.PodSucceeded {
		move.State, move.Detail = cluster.Succeeded, ""
		if move.Action == cluster.Evict {
			move.Ended = move.Started
		}
		return move
	}
	_, background := pod.Annotations[requestEvictOnlyAnnotation]
	patience := evictionPatience
	if background || move.Action != cluster.Evict {
		patience = backgroundPatience
	}
	switch {
	case background && pod.Status.Phase == corev1.PodFailed:
		move.State, move.Detail = cluster.Failed, "the pod failed"
	case r.plan.Time.Sub(move.Started) > patience:
		move.State, move.Detail = cluster.Failed, "the pod was still there after "+patience.String()
	}
	return move
}
