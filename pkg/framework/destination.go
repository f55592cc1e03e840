package framework

import (
	"cmp"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// destination checks the move's destination, or finds one. It returns neither a node nor a reason for a pod that needs none.
func (c *Cycle) destination(move Move, claim Claim) (*cluster.Node, []cluster.Reason) {
	view, pod := c.run.view, move.Pod
	switch {
	case !pod.Active():
		// Whatever replaces a finished pod has done so already.
		return nil, nil
	case move.To != nil:
		return move.To, c.checkDestination(move, claim)
	case !claim.Live && (move.Restart || pod.Node() == nil):
		if !c.scope.fitRequired && (pod.Node() == nil || view.Fits(pod, pod.Node())) {
			return nil, nil
		}
		if to := view.FirstFit(pod, c.scope.fitNodes); to != nil {
			return to, nil
		}
	default:
		search := Search{Among: c.scope.countsForFit}
		found := c.place(move, claim, search)
		if found.To == nil && found.Refused == nil {
			search.Order = c.scope.otherNodes(view)
			found = c.place(move, claim, search)
		}
		if found.To != nil || found.Refused != nil {
			return found.To, found.Reasons
		}
	}
	return nil, c.fitsNowhere(move, claim)
}

func (c *Cycle) checkDestination(move Move, claim Claim) []cluster.Reason {
	view, pod := c.run.view, move.Pod
	if move.To == pod.Node() {
		return []cluster.Reason{cluster.Because(CodeSameNode, "it is on that node already")}
	}
	if !c.scope.countsForFit(move.To) && view.FirstFit(pod, c.scope.fitNodes) == nil {
		return noNodeFits
	}
	var without []*cluster.Pod
	if move.After != nil {
		without = append(without, move.After)
	}
	if reasons := view.Fit(pod, move.To, without...); len(reasons) > 0 {
		return reasons
	}
	return c.newVetting(move, claim).vetoes(move.To)
}

var noNodeFits = []cluster.Reason{cluster.Because(CodeNoNodeFits, "it fits no other node")}

// fitsNowhere judges a pod that fits no other node. One that has to leave may still be evicted, so that its
// pending replacement makes an autoscaler add a node, but only where its workload can do without it.
func (c *Cycle) fitsNowhere(move Move, claim Claim) []cluster.Reason {
	pod := move.Pod
	if claim.Live || c.scope.fitRequired || move.Rank != Must && !move.Restart {
		return noNodeFits
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		// No new node would help, and such a claim lasts only while a pod uses it.
		if used := c.run.view.Claim(pod.Namespace, volume.PersistentVolumeClaim.ClaimName); used != nil && used.DeletionTimestamp != nil {
			return []cluster.Reason{cluster.Because(cluster.ClaimUnusable, "its claim %s is being deleted, so no replacement could start", used.Name)}
		}
	}
	if !slices.ContainsFunc(c.run.view.Fit(pod, pod.Node()), isCertain) {
		// Its replacement can take the place that it leaves.
		return nil
	}
	replicas := pod.Workload().Pods
	waiting := func(other *cluster.Pod) bool { return other.Active() && other.Spec.NodeName == "" }
	if c.run.disturbed(pod) > 0 || slices.ContainsFunc(replicas, waiting) {
		return []cluster.Reason{cluster.Because(CodeNoNodeFits, "it fits no node, and another of its workload's replicas is missing already")}
	}
	serving := func(other *cluster.Pod) bool {
		return other != pod && other.Active() && other.Ready() && !other.Terminating() && !other.Moving()
	}
	if pod.Ready() && !slices.ContainsFunc(replicas, serving) {
		return []cluster.Reason{cluster.Because(CodeNoNodeFits, "it fits no node, and is its workload's last ready replica")}
	}
	return nil
}

// isCertain reports whether a reason of Fit's is a no, and not just a doubt.
func isCertain(reason cluster.Reason) bool {
	return reason.Code != cluster.DeviceClaimed && reason.Code != cluster.ClaimUnusable && reason.Code != cluster.Unreadable
}

// countsForFit reports whether a node is among those that nodeFit is confined to.
func (s *scope) countsForFit(node *cluster.Node) bool {
	if !s.fitConfined {
		return true
	}
	_, counts := slices.BinarySearchFunc(s.fitNodes, node, func(a, b *cluster.Node) int { return cmp.Compare(a.Name, b.Name) })
	return counts
}

// otherNodes returns the nodes that no strategy of the profile chooses, but that will do for a pod which has to leave.
func (s *scope) otherNodes(view *cluster.View) []*cluster.Node {
	if s.others == nil {
		s.others = slices.DeleteFunc(slices.Clone(view.Nodes()), func(node *cluster.Node) bool { return s.selected[node] && !node.Spec.Unschedulable })
	}
	return s.others
}
