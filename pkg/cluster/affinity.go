package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func antiAffinityOf(a *corev1.Affinity) []corev1.PodAffinityTerm {
	if a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// termsOf resolves a template's terms. If one is in doubt, so is the successor, and there are none.
func (v *View) termsOf(next *successor, template *corev1.Pod, specs []corev1.PodAffinityTerm) []*term {
	var terms []*term
	for i := range specs {
		t := v.termOf(template, &specs[i])
		if t.doubt.Code != "" {
			next.doubts = append(next.doubts, t.doubt)
			return nil
		}
		terms = append(terms, t)
	}
	return terms
}

// selected counts the pods that a term selects.
func (v *View) selected(t *term) *tally {
	if t.selected == nil {
		t.selected = v.newTally(t.topologyKey)
		for pod := range v.selectedBy(t) {
			t.selected.addPod(pod)
		}
	}
	return t.selected
}

// BreaksAntiAffinity reports whether the pod's own required anti-affinity rules out a neighbour where it is.
// Fit says so too, but also works out all else that the pod asks of a node.
func (v *View) BreaksAntiAffinity(pod *Pod) bool {
	if pod.node == nil {
		return false
	}
	var next successor
	v.addAntiAffinity(&next, pod.Pod, pod.Affinity())
	own := pod.presences()
	q := question{view: v, pod: pod, next: &next, node: pod.node, home: pod.node == pod.origin, gone: own[:]}
	q.checkExclusions()
	return q.refused
}

func (v *View) addAntiAffinity(next *successor, template *corev1.Pod, affinity *corev1.Affinity) {
	for _, t := range v.termsOf(next, template, antiAffinityOf(affinity)) {
		b := exclusion{code: PodAntiAffinity, format: "its anti-affinity keeps it from %s, which is %s"}
		if t.exception == nil {
			b.tally = v.selected(t)
		} else {
			b.tally, b.except = v.selected(t.exception.broad), v.selected(t.exception.spared)
		}
		next.exclusions = append(next.exclusions, b)
	}
}

func (v *View) addPodAffinity(next *successor, template *corev1.Pod) {
	affinity := template.Spec.Affinity
	if affinity == nil || affinity.PodAffinity == nil {
		return
	}
	specs := affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	terms := v.termsOf(next, template, specs)
	if len(terms) == 0 {
		return
	}
	// For the scheduler a pod counts only if it matches every term.
	matchesAll := func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(terms, func(t *term) bool { return !t.matches(pod) })
	}
	var key *termList
	for _, t := range terms {
		entry := termList{t, key}
		key = cached(&v.termLists, entry, func() *termList { return &entry })
	}
	next.matchesOwnAffinity = matchesAll(template)
	next.affinities = cached(&v.affinities, key, func() []*tally {
		tallies := make([]*tally, len(terms))
		for i, t := range terms {
			tallies[i] = v.newTally(t.topologyKey)
			for pod := range v.selectedBy(t) {
				if matchesAll(pod.Pod) {
					tallies[i].addPod(pod)
				}
			}
		}
		return tallies
	})
}

// termList is a list of terms that can be a map's key, since equal lists are made one.
type termList struct {
	last *term
	rest *termList
}

func (q *question) checkAffinity() {
	for _, t := range q.next.affinities {
		d := t.domainOf(q.node)
		peers := q.podCount(t, d)
		if q.home {
			peers.all = peers.staying()
		}
		switch {
		case d == nowhere:
			if q.refuse() {
				q.say(PodAffinityUnmet, "the node lacks the label %s, which its pod affinity needs", t.topology.key)
			}
		case peers.all == 0 && !q.firstOfGroup() && q.refuse():
			q.say(PodAffinityUnmet, "no pod that its affinity asks for is %s", t.topology.place(q.node))
		}
	}
}

// KeepsAffinity reports whether a pod that fits a node would still meet its required
// affinity there once the pods that are terminating or moving away are gone. The scheduler counts those too.
func (v *View) KeepsAffinity(pod *Pod, node *Node) bool {
	if len(v.successorOf(pod).affinities) == 0 {
		return true
	}
	q := v.ask(pod, node, nil)
	abandoned := func(t *tally) bool { return q.podCount(t, t.domainOf(node)).staying() == 0 }
	return !slices.ContainsFunc(q.next.affinities, abandoned) || q.firstOfGroup()
}

// firstOfGroup reports whether the pod would be the first of a group that keeps together, which may start anywhere.
func (q *question) firstOfGroup() bool {
	for _, t := range q.next.affinities {
		others := t.total
		for _, s := range q.gone {
			if t.countedIn(s) != nowhere {
				others--
			}
		}
		if others > 0 {
			return false
		}
	}
	return q.next.matchesOwnAffinity
}

// addRepellers keeps the successor from the pods whose anti-affinity selects it.
func (v *View) addRepellers(next *successor, template *corev1.Pod) {
	if v.repellers == nil {
		v.indexRepellers()
	}
	for _, t := range v.repellers.selecting(template) {
		if t.doubt.Code != "" {
			next.doubts = append(next.doubts, t.doubt)
			continue
		}
		for _, h := range t.holders {
			b := exclusion{tally: h.all, code: RepelledByPod, format: "%s repels it by anti-affinity, and is %s"}
			if value, ok := template.Labels[h.key]; ok {
				b.except = h.sparing[value]
			}
			next.exclusions = append(next.exclusions, b)
		}
	}
}

// holders counts the pods that have a term as anti-affinity, each with an exception on one key, or with none if that is "".
type holders struct {
	key string
	all *tally
	// sparing counts those whose exception names a value.
	sparing map[string]*tally
}

func (v *View) indexRepellers() {
	v.repellers = &termIndex{}
	for _, pod := range v.withAntiAffinity {
		specs := antiAffinityOf(pod.Spec.Affinity)
		for i := range specs {
			if pod.vm != nil && keepsLaunchersApart(&specs[i]) {
				continue
			}
			v.addHolder(v.termOf(pod.Pod, &specs[i]), pod)
		}
	}
}

func (v *View) addHolder(t *term, pod *Pod) {
	e := cmp.Or(t.exception, &exception{broad: t})
	t = e.broad
	if len(t.holders) == 0 {
		v.repellers.add(t)
	}
	// A tally counts a pod once, so its second exception on a key needs another.
	i := slices.IndexFunc(t.holders, func(h *holders) bool {
		return h.key == e.key && (e.key == "" || !slices.Contains(pod.tallies, h.all))
	})
	if i < 0 {
		i = len(t.holders)
		t.holders = append(t.holders, &holders{key: e.key, all: v.newTally(t.topologyKey)})
	}
	h := t.holders[i]
	h.all.addPod(pod)
	for _, value := range e.values {
		cached(&h.sparing, value, func() *tally { return v.newTally(t.topologyKey) }).addPod(pod)
	}
}
