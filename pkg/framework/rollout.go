package framework

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// identity names a workload in a way that outlasts a rollout, which gives a Deployment's pods a new owner.
func identity(namespace, deployment string, owner types.UID) types.UID {
	if deployment == "" {
		return owner
	}
	return types.UID("Deployment/" + namespace + "/" + deployment)
}

func identityOfPod(pod *cluster.Pod) types.UID {
	return identity(pod.Namespace, pod.Deployment(), pod.Workload().UID)
}

func identityOfMove(move cluster.MoveRef) types.UID {
	return identity(move.Namespace, move.Deployment, move.Workload)
}

// podsOf returns a workload's pods, of every revision.
func (r *run) podsOf(id types.UID) []*cluster.Pod {
	if workload := r.view.Workload(id); workload != nil {
		return workload.Pods
	}
	if r.deployments == nil {
		r.deployments = map[types.UID][]*cluster.Pod{}
		for _, pod := range r.view.Pods() {
			if workload := pod.Workload(); pod == workload.Pods[0] && pod.Deployment() != "" {
				id := identityOfPod(pod)
				r.deployments[id] = append(r.deployments[id], workload.Pods...)
			}
		}
	}
	return r.deployments[id]
}

// restartsAll reports whether a move replaces all of a workload's pods. Its evictor
// may not have said so, but then a new revision follows a move that was no eviction.
func (r *run) restartsAll(move cluster.PastMove) bool {
	if move.WholeWorkload {
		return true
	}
	return move.Action != cluster.Evict && move.Deployment != "" &&
		slices.ContainsFunc(r.newPods(&move, nil), func(pod *cluster.Pod) bool { return pod.Workload().UID != move.Workload })
}

// followRestart judges a move that replaces all of a workload's pods. It is over when none of the old ones is left.
func (r *run) followRestart(move cluster.PastMove) cluster.PastMove {
	fresh := r.newPods(&move, nil)
	remains := slices.ContainsFunc(r.podsOf(identityOfMove(move.MoveRef)), func(pod *cluster.Pod) bool {
		return pod.Active() && !pod.Terminating() && !slices.Contains(fresh, pod)
	})
	move.State, move.WholeWorkload = cluster.Running, true
	switch {
	case !remains:
		move.State, move.Detail = cluster.Succeeded, ""
	case r.plan.Time.Sub(move.Started) > restartPatience:
		move.State, move.Detail = cluster.Failed, "some of the workload's old pods were still there after "+restartPatience.String()
	}
	return move
}

// restartRefusals keeps a workload from being disturbed while it restarts, and from being restarted over a pod that has to stay.
func (c *Cycle) restartRefusals(pod *cluster.Pod, claim Claim) []cluster.Reason {
	r := c.run
	if r.restarting == nil {
		r.restarting = map[types.UID]bool{}
		for _, move := range r.plan.History.Moves {
			if !move.Over() && r.restartsAll(move) {
				r.restarting[identityOfMove(move.MoveRef)] = true
			}
		}
	}
	if len(r.restarting) > 0 && r.restarting[identityOfPod(pod)] {
		return []cluster.Reason{cluster.Because(CodeAlreadyMoving, "its whole workload is being restarted already")}
	}
	if !claim.WholeWorkload {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(r.podsOf(identityOfPod(pod))), func(other *cluster.Pod) bool { return other == pod || !other.Active() })
	if i := slices.IndexFunc(others, (*cluster.Pod).Moving); i >= 0 {
		return []cluster.Reason{cluster.Because(CodeAlreadyMoving, "its workload moves as a whole, and %s is being moved already", others[i].Name)}
	}
	for _, other := range others {
		if reasons := c.askAll(nil, FilterPoint, other); len(reasons) > 0 {
			refusal := cluster.Because(reasons[0].Code, "its workload moves as a whole, and %s has to stay: %s", other.Name, reasons[0])
			refusal.Plugin = reasons[0].Plugin
			return []cluster.Reason{refusal}
		}
	}
	return nil
}
