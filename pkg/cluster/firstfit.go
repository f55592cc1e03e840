package cluster

import (
	"iter"
	"math/bits"

	corev1 "k8s.io/api/core/v1"
)

// FirstFit returns the first of the nodes, other than the pod's own, that the pod fits, or nil.
// It rules out most nodes without looking at them, so it is much cheaper than a loop over Fits.
func (v *View) FirstFit(pod *Pod, nodes []*Node) *Node {
	candidates := v.candidates(pod)
	if candidates.empty() {
		return nil
	}
	if sameSlice(nodes, v.nodes) {
		for i, word := range candidates {
			for ; word != 0; word &= word - 1 {
				if node := nodes[i*64+bits.TrailingZeros64(word)]; v.Fits(pod, node) {
					return node
				}
			}
		}
		return nil
	}
	for _, node := range nodes {
		if candidates.has(node) && v.Fits(pod, node) {
			return node
		}
	}
	return nil
}

// Candidates yields, in order, those of the nodes that the pod may fit: all that it does, other than its own, and few
// besides. Fits has the last word. It is for a search that has a cheaper reason to pass over most nodes.
func (v *View) Candidates(pod *Pod, nodes []*Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		candidates := v.candidates(pod)
		if candidates.empty() {
			return
		}
		// The caller may ask other questions in between.
		v.scratch = nil
		for _, node := range nodes {
			if candidates.has(node) && !yield(node) {
				break
			}
		}
		v.scratch = candidates
	}
}

// candidates returns a set, valid until the next call, that holds every other node that the pod fits, and few besides.
func (v *View) candidates(pod *Pod) nodeSet {
	q := v.ask(pod, nil, nil)
	next := q.next
	if len(next.doubts) > 0 {
		return nil
	}
	s := append(v.scratch[:0], next.rules[0].admitted...)
	v.scratch = s
	for _, r := range next.rules[1:] {
		s.keep(r.admitted)
	}
	for _, own := range []*Node{pod.origin, pod.node} {
		if own != nil {
			s.put(own, false)
		}
	}
	if s.empty() {
		return nil
	}

	keepRoom := func(name corev1.ResourceName, need int64) {
		if need > 0 {
			s.keep(v.nodesWith(amount{name, need}))
		}
	}
	keepRoom(corev1.ResourceCPU, next.requests.cpu)
	keepRoom(corev1.ResourceMemory, next.requests.memory)
	keepRoom(corev1.ResourcePods, next.requests.pods)
	for _, need := range next.requests.other {
		keepRoom(need.name, need.value)
	}

	for _, b := range next.exclusions {
		q.dropExcluded(s, b)
	}
	if !q.firstOfGroup() {
		for _, t := range next.affinities {
			s.keep(v.occupied(t))
		}
	}
	for i := range next.spreads {
		spread := &next.spreads[i]
		for d, nodes := range spread.topology.sets {
			if q.skew(spread, domain(d)) > spread.maxSkew {
				s.drop(nodes)
			}
		}
	}
	return s
}

// dropExcluded takes out the domains in which a member is, but not one that only the pod itself occupies,
// nor one with a member that is spared.
func (q *question) dropExcluded(s nodeSet, b exclusion) {
	t := b.tally
	occupied := q.view.occupied(t)
	for _, own := range q.gone {
		if d := t.countedIn(own); d != nowhere {
			t.topology.put(occupied, d, q.podCount(t, d).all > 0)
		}
	}
	if b.except == nil {
		s.drop(occupied)
	} else {
		for i, spared := range q.view.occupied(b.except) {
			s[i] &^= occupied[i] &^ spared
		}
	}
	for _, own := range q.gone {
		if d := t.countedIn(own); d != nowhere {
			t.topology.put(occupied, d, true)
		}
	}
}

func (v *View) occupied(t *tally) nodeSet {
	if t.occupied == nil {
		t.occupied = v.newNodeSet()
		for d, n := range t.counts {
			t.topology.put(t.occupied, d, n.all > 0)
		}
	}
	return t.occupied
}
