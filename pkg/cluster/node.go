package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A PreferNoSchedule taint is ours if it has this value, and its key has one of these prefixes.
const (
	SoftTaintValue       = "evenkeel"
	SoftTaintPrefix      = "evenkeel.io/"
	OpenShiftTaintPrefix = "nodeutilization.descheduler.openshift.io/"
)

// IsSoftTaintKey reports whether a taint of ours may have this key.
func IsSoftTaintKey(key string) bool {
	return strings.HasPrefix(key, SoftTaintPrefix) || strings.HasPrefix(key, OpenShiftTaintPrefix)
}

// IsSoftTaint reports whether a taint is one of ours.
func IsSoftTaint(taint corev1.Taint) bool {
	return taint.Value == SoftTaintValue && taint.Effect == corev1.TaintEffectPreferNoSchedule && IsSoftTaintKey(taint.Key)
}

// Node is a node in a View. Its Spec.Taints lacks our own taints, so that they never count against a move.
type Node struct {
	*corev1.Node

	// index is its place in View.Nodes.
	index uint
	// free is what is left of allocatable by pods and leaving.
	free       resources
	softTaints []string
	// avoided are its PreferNoSchedule taints, ours included.
	avoided     []corev1.Taint
	allocatable resources
	// pods is replaced on change, never edited, so that a caller may range over it while it proposes moves.
	pods      []*Pod
	requested resources
	// leaving holds the pods of moves in flight that still take room here.
	leaving []*Pod
	// nominees are the unbound pods for which the scheduler is making room here.
	nominees []*Pod
	// reserved is the room that is kept for evicted pods' replacements.
	reserved resources
}

func newNode(object *corev1.Node, index uint) Node {
	n := Node{Node: object, index: index, allocatable: resourcesOf(object.Status.Allocatable)}
	if len(object.Status.Allocatable) == 0 {
		n.allocatable = resourcesOf(object.Status.Capacity)
	}
	n.free.add(&n.allocatable, 1)
	for _, taint := range object.Spec.Taints {
		if taint.Effect == corev1.TaintEffectPreferNoSchedule {
			n.avoided = append(n.avoided, taint)
		}
		if IsSoftTaint(taint) {
			n.softTaints = append(n.softTaints, taint.Key)
		}
	}
	if n.softTaints != nil {
		slices.Sort(n.softTaints)
		stripped := *object
		stripped.Spec.Taints = slices.DeleteFunc(slices.Clone(object.Spec.Taints), IsSoftTaint)
		n.Node = &stripped
	}
	return n
}

// Pods returns the node's pods, in any phase, as they will be once the moves
// in flight and the accepted moves are done. The slice must not be changed.
func (n *Node) Pods() []*Pod { return n.pods }

// Leaving returns the pods that are on their way out but still take room here, as a migrating VM does.
func (n *Node) Leaving() []*Pod { return n.leaving }

// Ready reports whether the Ready condition is true or absent.
func (n *Node) Ready() bool {
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return true
}

// Allocatable returns how much of a resource pods may request: CPU in millicores, the rest in their own units.
func (n *Node) Allocatable(name corev1.ResourceName) int64 { return n.allocatable.get(name) }

// Requested returns the sum of the requests of the active pods among Pods.
func (n *Node) Requested(name corev1.ResourceName) int64 { return n.requested.get(name) }

// SoftTaints returns the sorted keys of our own taints that the node carries.
func (n *Node) SoftTaints() []string { return n.softTaints }
