package cluster

// Suppose is Assume for a trial: it returns the function that takes the move back.
// Moves must be taken back in reverse order. Like Assume, it is for the framework.
func (v *View) Suppose(pod *Pod, to *Node, live bool) (undo func()) {
	type contents struct {
		node          *Node
		pods, leaving []*Pod
	}
	var before []contents
	for _, node := range []*Node{pod.node, to} {
		if node != nil {
			before = append(before, contents{node, node.pods, node.leaving})
		}
	}
	from, left, moving := pod.node, pod.left, pod.moving
	v.Assume(pod, to, live)
	return func() {
		pod.book(-1)
		pod.node, pod.left, pod.moving = from, left, moving
		for _, was := range before {
			was.node.pods, was.node.leaving = was.pods, was.leaving
			v.changed = append(v.changed, was.node)
		}
		pod.book(1)
		v.flights = v.flights[:len(v.flights)-1]
		v.rollbacks++
	}
}

// Rollbacks counts the moves that trials have taken back. Flights only grows while this
// stays the same, so a plugin that counts flights as they come starts again when it changes.
func (v *View) Rollbacks() int { return v.rollbacks }
