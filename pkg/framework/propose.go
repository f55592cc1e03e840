package framework

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Move is a strategy's proposal.
type Move struct {
	Pod *cluster.Pod
	// To is where the pod should go, and it must fit there. A VM is sent there; a pod goes where the
	// scheduler likes. Leave it nil if the pod only has to leave.
	To *cluster.Node
	// After is a pod that must have left To before this one fits. Its own move comes first,
	// and this one is held, with its room kept, until a later cycle proposes it again.
	After *cluster.Pod
	// Restart is set if the pod is only to end, so that a replacement on the same node is as good as any.
	// Without it, a workload whose replacement comes back is rested on that node.
	Restart bool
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

// Propose puts a move to the filters, fit, the disruption budgets and the limits. An accepted move joins
// the plan and changes the view, for every plugin. A refused one is recorded with its reasons.
func (c *Cycle) Propose(move Move) Verdict {
	if c.full != nil && !c.run.abandoned.Load() {
		return *c.full
	}
	j := c.judge(move)
	switch {
	case j.Accepted():
		c.accept(move, j)
		return j.Verdict
	case j.Limit == CycleLimit:
		c.full = &j.Verdict
	}
	c.recordStay(move.Pod, j.Verdict)
	return j.Verdict
}

// Check returns the verdict that Propose would give, and changes nothing.
func (c *Cycle) Check(move Move) Verdict { return c.judge(move).Verdict }

// judgement is a verdict with what was found out on the way.
type judgement struct {
	Verdict
	claim   Claim
	evictor string
	to      *cluster.Node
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
	if j.Verdict = c.run.limitVerdict(pod); j.Accepted() && len(j.claim.Waits) > 0 {
		j.Verdict = Verdict{Reasons: j.claim.Waits, Limit: EvictorLimit}
	}
	return j
}

func (c *Cycle) cameBack(pod *cluster.Pod) []cluster.Reason {
	if rest, ok := c.run.rests[restKey{uid: pod.Workload().UID, node: pod.Spec.NodeName}]; ok {
		return []cluster.Reason{restReason(codeCameBack, rest)}
	}
	return nil
}

// destination checks the move's destination or, where fit is required, finds one.
func (c *Cycle) destination(move Move, claim Claim) (*cluster.Node, []cluster.Reason) {
	view, pod := c.run.view, move.Pod
	to := move.To
	switch {
	case to != nil && to == pod.Node():
		return nil, []cluster.Reason{cluster.Because(codeSameNode, "it is on that node already")}
	case to != nil && c.scope.fitNowhere(view, pod, to):
		to = nil
	case to != nil && move.After != nil:
		return to, view.Fit(pod, to, move.After)
	case to != nil:
		return to, view.Fit(pod, to)
	case claim.Live:
		to = view.FirstFit(pod, c.byPreference(pod))
	case c.scope.fitRequired:
		to = view.FirstFit(pod, c.scope.fitNodes)
	default:
		return nil, nil
	}
	if to == nil {
		return nil, []cluster.Reason{cluster.Because(codeNoNodeFits, "it fits no other node")}
	}
	return to, nil
}

// fitNowhere reports whether a destination does not count for nodeFit, and the pod fits no node that does.
func (s *scope) fitNowhere(view *cluster.View, pod *cluster.Pod, to *cluster.Node) bool {
	if len(s.fitNodes) == len(view.Nodes()) {
		return false
	}
	_, counts := slices.BinarySearchFunc(s.fitNodes, to, func(a, b *cluster.Node) int { return cmp.Compare(a.Name, b.Name) })
	return !counts && view.FirstFit(pod, s.fitNodes) == nil
}

// byPreference orders the nodes for a live move that names none, since nobody else will choose:
// selected nodes first, then those that do not ask to be avoided, then the emptiest.
func (c *Cycle) byPreference(pod *cluster.Pod) []*cluster.Node {
	type ranked struct {
		node *cluster.Node
		rank float64
	}
	const unselected = 1000
	all := make([]ranked, len(c.scope.fitNodes))
	for i, node := range c.scope.fitNodes {
		rank := float64(len(node.SoftTaints())) + min(1, float64(node.Requested(corev1.ResourceMemory))/float64(max(1, node.Allocatable(corev1.ResourceMemory))))
		for j := range node.Spec.Taints {
			taint := &node.Spec.Taints[j]
			if taint.Effect == corev1.TaintEffectPreferNoSchedule && !schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, taint, true) {
				rank += 4
			}
		}
		if !c.scope.selected[node] {
			rank += unselected
		}
		all[i] = ranked{node, rank}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	nodes := make([]*cluster.Node, len(all))
	for i := range all {
		nodes[i] = all[i].node
	}
	return nodes
}

func (c *Cycle) accept(move Move, j judgement) {
	r, pod := c.run, move.Pod
	planned := PlannedMove{
		MoveRef: cluster.MoveRef{
			Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Workload: pod.Workload().UID,
			From: pod.Spec.NodeName, Placed: move.To != nil, Restart: move.Restart, Action: j.claim.Action,
			Profile: c.scope.name, Plugin: c.plugin, Evictor: j.evictor, Reason: move.Reason, Gain: move.Gain,
		},
		Point: c.point, Cost: move.Cost, Hold: c.scope.hold, GracePeriodSeconds: r.planner.policy.GracePeriodSeconds,
	}
	planned.Replicas = r.replicasBefore(move, j.claim)
	if vm := pod.VM(); vm != nil && pod.Active() {
		planned.VM = vm.Name
	}
	if j.to != nil {
		planned.To, planned.ToHostname = j.to.Name, j.to.Labels[corev1.LabelHostname]
	}
	if move.After != nil && move.To != nil {
		planned.After = move.After.String()
		planned.Hold = cmp.Or(planned.Hold, new(cluster.Because(codeWaitsForRoom, "it waits until %s has left %s", planned.After, planned.To)))
	}
	for _, load := range r.view.Snapshot().Loads {
		if share, ok := load.Of(pod); ok {
			if planned.Shares == nil {
				planned.Shares = map[string]cluster.PodLoad{}
			}
			planned.Shares[load.Request.String()] = share
		}
	}
	r.plan.Moves = append(r.plan.Moves, planned)

	r.tally.count(pod)
	if !j.claim.Live {
		r.spendBudget(pod)
	}
	r.view.Assume(pod, j.to, j.claim.Live)
}
