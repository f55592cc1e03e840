package framework

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Move is a strategy's proposal.
type Move struct {
	Pod *cluster.Pod
	// To is where the pod should go, and it must fit there. A VM is sent there; a pod goes where the
	// scheduler likes. Find it with Place, or leave it nil if the pod only has to leave.
	To *cluster.Node
	// After is a pod that must have left To before this one fits. Its own move comes first,
	// and this one is held, with its room kept, until a later cycle proposes it again.
	After *cluster.Pod
	// Restart is set if the pod is only to end, so that a replacement on the same node is as good as any.
	// Without it, a workload whose replacement comes back is in back-off on that node.
	Restart bool
	// Rank says what the move may give up. The default is Must for a Descheduler, unless Restart is set, and otherwise Should.
	Rank Rank
	// Reason tells the user why, in a few words.
	Reason string
	// Gain is the predicted relief of the source, and Cost what the move is judged to cost, both in points of its score.
	Gain, Cost float64
}

// Verdict is the framework's answer to a proposal.
type Verdict struct {
	// Reasons say why the move is refused.
	Reasons []cluster.Reason
	// Limit is set if the move is refused only because too many others are under way.
	Limit Limit
}

// Accepted reports whether nothing speaks against the move.
func (v Verdict) Accepted() bool { return len(v.Reasons) == 0 }

// Propose puts a move to the filters, the disruption budgets, all that Place asks of a destination, and the limits. An accepted
// move joins the plan and changes the view, for every plugin. A refused one is recorded with its reasons.
// The VMs whose required affinity the move would break are moved along with it, or it is refused.
func (c *Cycle) Propose(move Move) Verdict {
	if c.full != nil && !c.run.abandoned.Load() {
		return *c.full
	}
	verdict := c.admit(c.withRank(move))
	if verdict.Limit == CycleLimit {
		c.full = new(verdict)
	}
	if !verdict.Accepted() {
		c.recordStay(move.Pod, verdict)
	}
	return verdict
}

// Check returns the verdict that Propose would give, and changes nothing.
func (c *Cycle) Check(move Move) Verdict {
	move = c.withRank(move)
	j := c.judge(move)
	if j.Accepted() && len(j.dependents) > 0 {
		c.Try(func() bool {
			j.Reasons = c.acceptGroup(move, j)
			return false
		})
	}
	return j.Verdict
}

func (c *Cycle) withRank(move Move) Move {
	switch {
	case move.Rank != "":
	case c.point == DeschedulePoint && !move.Restart, c.point == MaintenancePoint:
		move.Rank = Must
	default:
		move.Rank = Should
	}
	return move
}

// admit judges a move, and accepts it if it may.
func (c *Cycle) admit(move Move) Verdict {
	j := c.judge(move)
	if !j.Accepted() {
		return j.Verdict
	}
	if len(j.dependents) > 0 {
		return Verdict{Reasons: c.acceptGroup(move, j)}
	}
	c.accept(move, j)
	return Verdict{}
}

// judgement is a verdict with what was found out on the way.
type judgement struct {
	Verdict
	claim   Claim
	evictor string
	to      *cluster.Node
	// dependents are the pods that have to move too.
	dependents []*cluster.Pod
}

func (c *Cycle) judge(move Move) (j judgement) {
	pod := move.Pod
	j.claim, j.evictor = c.movable(pod)
	if j.Reasons = j.claim.Refusals; !j.Accepted() {
		return j
	}
	j.Reasons = c.askAll(nil, PreEvictionFilterPoint, pod)
	if !move.Restart {
		j.Reasons = append(j.Reasons, c.cameBack(pod)...)
	}
	if !j.claim.Live {
		j.Reasons = append(j.Reasons, c.run.budgetRefusals(pod)...)
	}
	if !j.Accepted() {
		return j
	}
	if j.to, j.Reasons = c.destination(move, j.claim); !j.Accepted() {
		return j
	}
	if j.claim.Live || !move.Restart {
		j.dependents = c.run.view.Dependents(pod, j.to)
	}
	if len(j.dependents) > 0 && (!j.claim.Aimed || move.After != nil) {
		j.Reasons = []cluster.Reason{cluster.Because(CodeStaysTogether, "%s must stay with it, and the two cannot be sent to one place at once", nameOf(j.dependents[0]))}
	}
	if !j.Accepted() || c.run.unlimited {
		return j
	}
	if j.Verdict = c.run.limitVerdict(pod); j.Accepted() && len(j.claim.Waits) > 0 {
		j.Verdict = Verdict{Reasons: j.claim.Waits, Limit: EvictorLimit}
	}
	return j
}

func (c *Cycle) cameBack(pod *cluster.Pod) []cluster.Reason {
	if backoff, ok := c.run.backoffs[backoffKey{uid: identityOfPod(pod), node: pod.Spec.NodeName}]; ok {
		return []cluster.Reason{backoffReason(CodeCameBack, backoff)}
	}
	return nil
}

func (c *Cycle) accept(move Move, j judgement) {
	r, pod := c.run, move.Pod
	planned := PlannedMove{
		MoveRef: cluster.MoveRef{
			Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Workload: pod.Workload().UID,
			From: pod.Spec.NodeName, Placed: move.To != nil, Restart: move.Restart, Action: j.claim.Action,
			Profile: c.scope.name, Plugin: c.plugin, Evictor: j.evictor, Reason: move.Reason, Gain: move.Gain,
		},
		Point: c.point, Rank: move.Rank, Cost: move.Cost, Hold: c.scope.hold, GracePeriodSeconds: r.planner.policy.GracePeriodSeconds,
	}
	planned.Deployment, planned.WholeWorkload = pod.Deployment(), j.claim.WholeWorkload
	planned.Replicas = r.replicasBefore(move, j.claim)
	if vm := pod.VM(); vm != nil && pod.Active() {
		planned.VM = vm.Name
	}
	if c.leader != nil {
		planned.With = c.leader.String()
	}
	if j.to != nil {
		planned.To, planned.ToHostname = j.to.Name, j.to.Labels[corev1.LabelHostname]
	}
	if move.After != nil && move.To != nil {
		planned.After = move.After.String()
		planned.Hold = cmp.Or(planned.Hold, new(cluster.Because(CodeWaitsForRoom, "it waits until %s has left %s", planned.After, planned.To)))
	}
	planned.Shares = r.sharesOf(pod)
	r.plan.Moves = append(r.plan.Moves, planned)
	r.assume(pod, j.to, j.claim.Live)
}
