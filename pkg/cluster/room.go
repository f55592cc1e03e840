package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Reserve keeps room on a node for one more pod like the given one. It is for the framework.
func (v *View) Reserve(node *Node, like *Pod) { node.reserved.add(&like.requests, 1) }

func (q *question) checkRoom() {
	need := &q.next.requests
	q.checkAmount(corev1.ResourceCPU, need.cpu)
	q.checkAmount(corev1.ResourceMemory, need.memory)
	q.checkAmount(corev1.ResourcePods, need.pods)
	for _, a := range need.other {
		q.checkAmount(a.name, a.value)
	}
}

func (q *question) checkAmount(name corev1.ResourceName, need int64) {
	if need == 0 {
		return
	}
	free := q.node.free.get(name) - q.node.reserved.get(name)
	for _, s := range q.gone {
		if s.node == q.node {
			free += s.pod.requests.get(name)
		}
	}
	// The scheduler keeps the room that a pod has made for itself by preemption.
	for _, nominee := range q.node.nominees {
		if nominee != q.pod && nominee.Priority() >= q.pod.Priority() {
			free -= nominee.requests.get(name)
		}
	}
	switch {
	case need <= free || !q.refuse():
	case name == corev1.ResourcePods:
		q.say(InsufficientRoom, "the node has no pod slot free")
	default:
		q.say(InsufficientRoom, "it requests %s of %s, and the node has %s free", amount{name, need}, name, amount{name, max(0, free)})
	}
}

// amount is so much of a resource.
type amount struct {
	name  corev1.ResourceName
	value int64
}

func (a amount) String() string {
	const mebi = 1 << 20
	switch {
	case a.name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(a.value, resource.DecimalSI).String()
	case a.value >= mebi:
		return resource.NewQuantity(a.value/mebi*mebi, resource.BinarySI).String()
	default:
		return resource.NewQuantity(a.value, resource.DecimalSI).String()
	}
}

// vacancy is the nodes that have some amount free, as of so many entries of View.changed.
type vacancy struct {
	nodes nodeSet
	seen  int
}

// nodesWith returns the nodes that have an amount free.
func (v *View) nodesWith(a amount) nodeSet {
	stale := v.nodes
	room := v.vacancies[a]
	if room == nil {
		room = cached(&v.vacancies, a, func() *vacancy { return &vacancy{nodes: v.newNodeSet()} })
	} else if since := v.changed[room.seen:]; len(since) < len(stale) {
		stale = since
	}
	for _, node := range stale {
		room.nodes.put(node, node.free.get(a.name) >= a.value)
	}
	room.seen = len(v.changed)
	return room.nodes
}
