package strategy

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// The codes of this package's reasons.
const (
	CodeNoBetterNode      cluster.Code = "NoBetterNode"
	CodeNamespaceExcluded cluster.Code = "NamespaceExcluded"
	CodeAwaitsReplacement cluster.Code = "AwaitsReplacement"
	// A stay whose first reason has one of these codes is listed among the rules that stay broken.
	CodeRequiredRuleBroken  cluster.Code = "RequiredRuleBroken"
	CodePreferredRuleBroken cluster.Code = "PreferredRuleBroken"
)

// Send proposes a move to the best node of a search, and returns that node, or nil if the pod stays.
func Send(c *framework.Cycle, move framework.Move, search framework.Search) *cluster.Node {
	found := c.Place(move, search)
	if found.To == nil {
		c.Stay(move.Pod, WhyNowhere(move, found)...)
		return nil
	}
	if move.To = found.To; !c.Propose(move).Accepted() {
		return nil
	}
	return found.To
}

// WhyNowhere words a search that found no node, for a stay.
func WhyNowhere(move framework.Move, found framework.Placement) []cluster.Reason {
	reasons := []cluster.Reason{cluster.Because(CodeNoBetterNode, "%s, but no better node can take it", move.Reason)}
	if found.Refused != nil {
		reasons = append(reasons, found.Reasons...)
	}
	return reasons
}

// Relocate moves the pods that break a required rule where they are, the most expendable first.
func Relocate(c *framework.Cycle, breaks func(*cluster.Pod) bool, reason string) {
	var pods []*cluster.Pod
	for pod := range c.Pods() {
		if breaks(pod) {
			pods = append(pods, pod)
		}
	}
	Sort(c, pods)
	for _, pod := range pods {
		// An earlier move may have taken away the neighbour that it clashed with.
		if !c.Full() && breaks(pod) {
			Send(c, framework.Move{Pod: pod, Rank: framework.Must, Reason: reason}, framework.Search{})
		}
	}
}

// replacementPatience is how long an evicted pod's replacement is waited for. Its owner may never make one.
const replacementPatience = time.Minute

// Unsettled holds the workloads with an eviction from an earlier cycle whose replacement has no node yet. The scheduler
// may not put that where it is expected, so a strategy that counts replicas by node or zone would count wrongly.
type Unsettled map[types.UID]bool

// FindUnsettled returns the cycle's unsettled workloads.
func FindUnsettled(c *framework.Cycle) Unsettled {
	unsettled := Unsettled{}
	for _, move := range c.PastMoves() {
		awaited := move.State == cluster.Succeeded && move.Replacement == "" && c.Now().Sub(move.Started) < replacementPatience
		if move.VM == "" && (awaited || !move.Over()) {
			unsettled[move.Workload] = true
		}
	}
	return unsettled
}

// Holds reports whether a pod's workload is unsettled, and if so records that as the reason why the pod stays.
func (u Unsettled) Holds(c *framework.Cycle, pod *cluster.Pod) bool {
	if !u[pod.Workload().UID] {
		return false
	}
	c.Stay(pod, cluster.Because(CodeAwaitsReplacement, "another replica was just evicted, and its replacement may fill the gap"))
	return true
}
