package framework

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// namedReplicas is how many of a workload's newest pods an eviction remembers by UID.
	namedReplicas = 8
	// replacementSpread is how much later than a workload's first new pod another may still be the replacement.
	replacementSpread = 10 * time.Minute
)

// replicasBefore records the pods that a workload has as one of them is evicted. It is nil if no replacement is due.
func (r *run) replicasBefore(move Move, claim Claim) *cluster.Replicas {
	pod, workload := move.Pod, move.Pod.Workload()
	leavesForGood := workload.Kind == "DaemonSet" && !move.Restart
	if claim.Live || !pod.Active() || len(pod.OwnerReferences) == 0 || leavesForGood {
		return nil
	}
	if known := r.tally.replicas[workload]; known != nil {
		return known
	}
	known := &cluster.Replicas{}
	for _, replica := range slices.Backward(slices.SortedStableFunc(slices.Values(r.podsOf(identityOfPod(pod))), byCreation)) {
		if len(known.Newest) == namedReplicas {
			known.RestCreatedBy = replica.CreationTimestamp.Time
			break
		}
		known.Newest = append(known.Newest, replica.UID)
	}
	r.tally.replicas[workload] = known
	return known
}

func byCreation(a, b *cluster.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }

// newPods returns the pods that a move's workload has gained since, but for those that replace another, oldest first.
func (r *run) newPods(move *cluster.PastMove, taken map[types.UID]bool) []*cluster.Pod {
	before := move.Replicas
	if before == nil {
		// The move was not planned here, so its start is all that there is to go by. Creation times are whole seconds.
		before = &cluster.Replicas{RestCreatedBy: move.Started.Add(-2 * time.Second)}
	}
	var pods []*cluster.Pod
	for _, pod := range r.podsOf(identityOfMove(move.MoveRef)) {
		if pod.UID != move.UID && !taken[pod.UID] && pod.CreationTimestamp.After(before.RestCreatedBy) && !slices.Contains(before.Newest, pod.UID) {
			pods = append(pods, pod)
		}
	}
	slices.SortStableFunc(pods, byCreation)
	return pods
}

func (r *run) knownReplacements() map[types.UID]bool {
	taken := map[types.UID]bool{}
	for _, move := range r.plan.History.Moves {
		taken[move.Replacement] = true
	}
	return taken
}

// findReplacements watches where the replacements of evicted pods land, and starts a back-off on a node that one came back to.
// Replicas are alike, so any new one on the node that a pod left counts as that pod's return, and those are matched first.
func (r *run) findReplacements() {
	history, taken := &r.plan.History, r.knownReplacements()
	for _, returned := range []bool{true, false} {
		for i := range history.Moves {
			move := &history.Moves[i]
			if move.State != cluster.Succeeded || move.VM != "" || move.Landed != "" {
				continue
			}
			pods := r.newPods(move, taken)
			j := slices.IndexFunc(pods, func(pod *cluster.Pod) bool {
				late := pod.CreationTimestamp.Sub(pods[0].CreationTimestamp.Time) > replacementSpread && !move.WholeWorkload
				return pod.Spec.NodeName != "" && (!returned || pod.Spec.NodeName == move.From && !late)
			})
			if j < 0 {
				continue
			}
			taken[pods[j].UID] = true
			move.Landed, move.Replacement, move.Replicas = pods[j].Spec.NodeName, pods[j].UID, nil
			if returned && !move.Restart {
				backOff(history, backoffKey{identityOfMove(move.MoveRef), move.From}, r.plan.Time, failedBackoffCycles, "its last replacement came straight back to this node")
			}
		}
	}
}

// reserveForReplacements keeps the room that an evicted pod was expected to take, until its replacement has a node.
func (r *run) reserveForReplacements() {
	for _, move := range r.plan.History.Moves {
		to := r.view.Node(move.To)
		if move.State != cluster.Succeeded || move.Replicas == nil || to == nil || r.plan.Time.Sub(move.Started) > evictionPatience {
			continue
		}
		if replicas := r.podsOf(identityOfMove(move.MoveRef)); len(replicas) > 0 {
			r.view.Reserve(to, replicas[0])
		}
	}
}

// awaitsReplacement reports whether a move still counts against its workload's limit, however long ago it was.
func (r *run) awaitsReplacement(move cluster.PastMove) bool {
	return move.Replicas != nil && move.State != cluster.Failed &&
		r.planner.policy.MaxNoOfPodsToEvictPerWorkload != nil && r.view.Workload(move.Workload) != nil
}

// notRecreated counts, for each workload, the pods that we evicted and for which it has made no new pod.
func (r *run) notRecreated() map[types.UID]uint {
	missing, taken := map[types.UID]uint{}, r.knownReplacements()
	for i := range r.plan.History.Moves {
		move := &r.plan.History.Moves[i]
		if !r.awaitsReplacement(*move) {
			continue
		}
		if pod := r.view.Pod(move.Namespace, move.Pod); pod != nil && pod.UID == move.UID && pod.Moving() {
			// It counts as a move in flight.
			continue
		}
		if pods := r.newPods(move, taken); len(pods) > 0 {
			taken[pods[0].UID] = true
		} else {
			missing[move.Workload]++
		}
	}
	return missing
}
