package framework

import (
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// measureWithin is for how long a move's effect may still be measured once the readings show it. Later load is not the move's doing.
const measureWithin = 15 * time.Minute

// measureEffects compares each moved workload's own load before and after its move. Other moves and other workloads play no part.
func (r *run) measureEffects() {
	for i := range r.plan.History.Moves {
		move := &r.plan.History.Moves[i]
		if move.Effect != nil || move.State == cluster.Failed || move.Over() && move.Shares == nil {
			continue
		}
		pod := r.podAfter(move)
		if pod == nil {
			continue
		}
		if move.Shares == nil {
			// Another process began it, and the readings are still of its old node.
			move.Shares = r.sharesOf(pod)
		}
		if move.Over() && pod.Spec.NodeName == move.Landed && !pod.Moving() {
			r.measureEffect(move, pod)
		}
	}
}

// podAfter returns the pod that runs a moved workload now, or nil.
func (r *run) podAfter(move *cluster.PastMove) *cluster.Pod {
	if vm := r.view.VM(move.Namespace, move.VM); vm != nil && vm.UID == move.Workload {
		return vm.Pod()
	}
	if workload := r.view.Workload(move.Workload); workload != nil && move.Replacement != "" {
		for _, pod := range workload.Pods {
			if pod.UID == move.Replacement {
				return pod
			}
		}
	}
	return nil
}

func (r *run) measureEffect(move *cluster.PastMove, pod *cluster.Pod) {
	for _, load := range r.view.Snapshot().Loads {
		before, hadReading := move.Shares[load.Request.String()]
		after, hasReading := load.Of(pod)
		shown := load.Unseen(move.Landed, move.Ended, r.plan.Time) == 0
		late := load.Unseen(move.Landed, move.Ended.Add(measureWithin), r.plan.Time) == 0
		if !hadReading || !hasReading || !shown || late {
			continue
		}
		move.Effect = &cluster.Effect{Before: before, After: after}
		if move.Gain > 0 {
			move.ObservedGain = new(move.Gain * move.Effect.Lasted())
		}
		return
	}
}

// sharesOf returns a pod's load, by request.
func (r *run) sharesOf(pod *cluster.Pod) (shares map[string]cluster.PodLoad) {
	for _, load := range r.view.Snapshot().Loads {
		if share, ok := load.Of(pod); ok {
			if shares == nil {
				shares = map[string]cluster.PodLoad{}
			}
			shares[load.Request.String()] = share
		}
	}
	return shares
}
