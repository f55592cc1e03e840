package cluster

import "slices"

// BrokenPreferences returns the pod's own preferred affinity rules that do not hold where it is, but could elsewhere.
func (v *View) BrokenPreferences(pod *Pod) []Reason {
	node := pod.node
	if node == nil {
		return nil
	}
	soft := &v.successorOf(pod).preferences
	var reasons []Reason
	if soft.nodes != nil && v.scored(soft.nodes).byNode[node.index] < soft.nodes.best {
		reasons = append(reasons, Because(NodeAffinityMismatch, "another node meets more of its preferred node affinity"))
	}
	own := [1]presence{pod.presences()[0]}
	q := question{view: v, pod: pod, node: node, home: true, gone: own[:]}
	for _, w := range soft.neighbours[:soft.own] {
		d := w.domainOf(node)
		if d == nowhere {
			continue
		}
		near := q.podCount(w.tally, d).all
		if w.weight < 0 && near > 0 {
			reasons = append(reasons, Because(PodAntiAffinity, "it prefers to keep from %s, which is %s", q.blockerName(&exclusion{tally: w.tally}, d), w.topology.place(node)))
		}
		if w.weight > 0 && near == 0 && w.total > w.counts[d].all {
			reasons = append(reasons, Because(PodAffinityUnmet, "no pod that it prefers to be near is %s", w.topology.place(node)))
		}
	}
	return reasons
}

// Party is a pod whose move would help another's required rule to hold.
type Party struct {
	Pod *Pod
	// Helps reports whether a node is one to which it would have to go.
	Helps func(*Node) bool
}

// Parties returns the pods that the pod's required anti-affinity rules out where they
// are, and those that its required affinity asks for but that are elsewhere.
func (v *View) Parties(pod *Pod) []Party {
	next := v.successorOf(pod)
	var parties []Party
	add := func(t, except *tally, wanted bool) {
		d := t.domainOf(pod.node)
		if d == nowhere {
			return
		}
		helps := func(node *Node) bool { return (t.domainOf(node) == d) == wanted }
		for _, other := range t.members {
			if other != pod && other.node != nil && !helps(other.node) && !slices.Contains(other.tallies, except) {
				parties = append(parties, Party{other, helps})
			}
		}
	}
	for _, b := range next.exclusions {
		if b.code == PodAntiAffinity {
			add(b.tally, b.except, false)
		}
	}
	for _, t := range next.affinities {
		if t.counts[t.domainOf(pod.node)].staying() == 0 {
			add(t, nil, true)
		}
	}
	return parties
}
