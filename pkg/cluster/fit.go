package cluster

import "slices"

// The codes of the reasons that Fit gives.
const (
	NodeNotReady         Code = "NodeNotReady"
	NodeCordoned         Code = "NodeCordoned"
	UntoleratedTaint     Code = "UntoleratedTaint"
	NodeSelectorMismatch Code = "NodeSelectorMismatch"
	NodeAffinityMismatch Code = "NodeAffinityMismatch"
	// CPUMismatch is for a node whose processor cannot take over a running VM.
	CPUMismatch Code = "CPUMismatch"
	// InsufficientRoom is for a node with too little of any resource free, or no pod slot.
	InsufficientRoom Code = "InsufficientRoom"
	HostPortTaken    Code = "HostPortTaken"
	PodAffinityUnmet Code = "PodAffinityUnmet"
	// PodAntiAffinity is for the pod's own anti-affinity, and RepelledByPod for another pod's.
	PodAntiAffinity Code = "PodAntiAffinity"
	RepelledByPod   Code = "RepelledByPod"
	SpreadViolated  Code = "SpreadViolated"
	// VolumeOutOfReach is for a node that a bound volume's node affinity or zone rules out.
	VolumeOutOfReach Code = "VolumeOutOfReach"
	// ClaimInUse is for a ReadWriteOncePod claim that another pod holds.
	ClaimInUse Code = "ClaimInUse"

	// With the following codes the answer is not known, and no node counts as fitting.

	// ClaimUnusable is for a claim that is missing, unbound or being deleted, or whose volume is missing.
	ClaimUnusable Code = "ClaimUnusable"
	// DeviceClaimed is for a pod with resource claims, whose devices only the scheduler can allocate.
	DeviceClaimed Code = "DeviceClaimed"
	// InvalidConstraint is for a selector that does not parse.
	InvalidConstraint Code = "InvalidConstraint"
	// Unreadable is for an answer that depends on objects that could not be read.
	Unreadable Code = "Unreadable"
)

// Fit returns every reason why the scheduler would not put the pod's successor on the node, or none
// if it fits. A pod's successor is its replacement, made once the pod is gone; a VM's is the target
// pod that KubeVirt would build while the source still runs. The pods in without are taken to be gone
// from the node, and from where they run now.
//
// Of the pod's own node it says whether the pod would be admitted where it is. There a VM does not
// count against itself, and a peer that is terminating or moving away does not repel it.
//
// It does not know conflicts between inline disks, and counts only CSI volumes toward a node's attach limit.
func (v *View) Fit(pod *Pod, node *Node, without ...*Pod) []Reason {
	q := v.ask(pod, node, without)
	q.explain = true
	q.answer()
	return q.reasons
}

// Fits reports whether Fit would return no reason. It is the cheap way to ask about many nodes.
func (v *View) Fits(pod *Pod, node *Node, without ...*Pod) bool {
	q := v.ask(pod, node, without)
	return q.answer()
}

// question is one pod put to one node.
type question struct {
	view *View
	pod  *Pod
	next *successor
	node *Node
	// home is set if the pod runs on the node now.
	home bool
	// gone are the presences that do not count.
	gone []presence

	explain bool
	refused bool
	reasons []Reason
}

// ask prepares a question, which is valid until the next. With no node it is about any but the pod's own.
func (v *View) ask(pod *Pod, node *Node, without []*Pod) question {
	q := question{view: v, pod: pod, next: v.successorOf(pod), node: node, home: node != nil && node == pod.origin}
	q.gone = v.gone[:0]
	for _, s := range pod.presences() {
		if s.node != nil && (!q.next.overlaps || q.home || s.node != pod.origin) {
			q.gone = append(q.gone, s)
		}
	}
	for _, other := range without {
		for _, s := range other.presences() {
			if s.node != nil && (s.node == node || s.node == other.origin) && !slices.Contains(q.gone, s) {
				q.gone = append(q.gone, s)
			}
		}
	}
	v.gone = q.gone
	return q
}

// answer puts the checks, the cheapest first, and stops at the first refusal unless it is to explain.
func (q *question) answer() bool {
	q.checkNode()
	if q.open() {
		q.checkRoom()
	}
	if q.open() {
		q.checkExclusions()
	}
	if q.open() {
		q.checkAffinity()
	}
	if q.open() {
		q.checkSpread()
		q.checkSettledSpread()
		q.checkAttachLimits()
	}
	return !q.refused
}

// open reports whether further checks could add anything.
func (q *question) open() bool { return !q.refused || q.explain }

// refuse records a no, and reports whether its reason is wanted. Making one allocates.
func (q *question) refuse() bool {
	q.refused = true
	return q.explain
}

func (q *question) say(code Code, format string, args ...any) {
	q.reasons = append(q.reasons, Because(code, format, args...))
}

// checkNode judges what no move can change.
func (q *question) checkNode() {
	if len(q.next.doubts) > 0 && q.refuse() {
		q.reasons = append(q.reasons, q.next.doubts...)
	}
	for _, r := range q.next.rules {
		if !r.admitted.has(q.node) && (!q.home || !r.migration) && q.refuse() {
			q.reasons = append(q.reasons, r.why(q.node))
		}
	}
}
