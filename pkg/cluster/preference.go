package cluster

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Preference is how well a node suits a pod by the rules that the scheduler weighs but does not require.
// It describes the cluster once the moves under way are over, with the pod itself left out.
type Preference struct {
	// Taints counts the PreferNoSchedule taints of others that the pod does not tolerate, and SoftTaints those of ours.
	Taints, SoftTaints int
	// NodeAffinity is the summed weight of the preferred terms that the node meets.
	NodeAffinity int
	// PodAffinity is the summed weight of preferred affinity, less anti-affinity, between the pod and
	// its neighbours there. Their rules about the pod count as its own do.
	PodAffinity int
	// Skew is by how many pods its ScheduleAnyway spread constraints would be exceeded.
	Skew int
}

// Compare is positive if the scheduler would favour p, and negative if other. Taints weigh most with it.
func (p Preference) Compare(other Preference) int {
	return cmp.Or(
		cmp.Compare(other.Taints+other.SoftTaints, p.Taints+p.SoftTaints),
		cmp.Compare(p.NodeAffinity+p.PodAffinity, other.NodeAffinity+other.PodAffinity),
		cmp.Compare(other.Skew, p.Skew),
	)
}

// preferences are a successor's soft rules.
type preferences struct {
	tolerations []corev1.Toleration
	nodes       *nodeScores
	// neighbours holds its own terms, which are so many, then those of other pods that select it.
	neighbours []weighted
	own        int
	spreads    []spread
}

// weighted is a tally whose every pod adds a weight, which is negative for anti-affinity, to its domain.
type weighted struct {
	*tally
	weight int
}

// nodeScores is a list of preferred node terms. It is put to the nodes when first needed.
type nodeScores struct {
	terms  []corev1.PreferredSchedulingTerm
	byNode []int32
	best   int32
}

// Preference returns how well a node, which may be the pod's own, suits the pod.
func (v *View) Preference(pod *Pod, node *Node) Preference {
	soft := &v.successorOf(pod).preferences
	var p Preference
	for i := range node.avoided {
		switch taint := &node.avoided[i]; {
		case tolerates(soft.tolerations, taint):
		case IsSoftTaint(*taint):
			p.SoftTaints++
		default:
			p.Taints++
		}
	}
	if soft.nodes != nil {
		p.NodeAffinity = int(v.scored(soft.nodes).byNode[node.index])
	}
	if len(soft.neighbours)+len(soft.spreads) == 0 {
		return p
	}
	own := [1]presence{pod.presences()[0]}
	q := question{view: v, pod: pod, gone: own[:]}
	for _, w := range soft.neighbours {
		if d := w.domainOf(node); d != nowhere {
			p.PodAffinity += w.weight * int(q.podCount(w.tally, d).all)
		}
	}
	for i := range soft.spreads {
		p.Skew += q.excessSkew(&soft.spreads[i], node)
	}
	return p
}

// BestPreference returns a preference that no node beats, so that a search can stop at one that equals it.
func (v *View) BestPreference(pod *Pod) Preference {
	soft := &v.successorOf(pod).preferences
	var p Preference
	if soft.nodes != nil {
		p.NodeAffinity = int(v.scored(soft.nodes).best)
	}
	for _, w := range soft.neighbours {
		p.PodAffinity += max(0, w.weight) * int(w.total)
	}
	return p
}

func (v *View) scored(s *nodeScores) *nodeScores {
	if s.byNode != nil {
		return s
	}
	s.byNode = make([]int32, len(v.nodes))
	// The scheduler places no pod by terms that do not parse.
	if terms, err := nodeaffinity.NewPreferredSchedulingTerms(s.terms); err == nil {
		for i, node := range v.nodes {
			s.byNode[i] = int32(min(terms.Score(node.Node), math.MaxInt32))
			s.best = max(s.best, s.byNode[i])
		}
	}
	return s
}

func (v *View) addPreferences(next *successor, template *corev1.Pod) {
	soft := &next.preferences
	soft.tolerations = template.Spec.Tolerations
	affinity := template.Spec.Affinity
	if affinity != nil && affinity.NodeAffinity != nil {
		if terms := affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution; len(terms) > 0 {
			key := fingerprint(&corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms})
			soft.nodes = cached(&v.nodeScores, key, func() *nodeScores { return &nodeScores{terms: terms} })
		}
	}
	for spec, weight := range preferredTerms(affinity) {
		soft.neighbours = append(soft.neighbours, weighted{v.settled(v.termOf(template, spec)), weight})
	}
	soft.own = len(soft.neighbours)
	for _, t := range v.attractions().selecting(template) {
		soft.neighbours = append(soft.neighbours, t.preferredBy...)
	}
}

// preferredTerms yields the preferred terms of pod affinity, and with negative weights those of anti-affinity.
func preferredTerms(affinity *corev1.Affinity) func(func(*corev1.PodAffinityTerm, int) bool) {
	return func(yield func(*corev1.PodAffinityTerm, int) bool) {
		each := func(terms []corev1.WeightedPodAffinityTerm, sign int) bool {
			for i := range terms {
				if !yield(&terms[i].PodAffinityTerm, sign*int(terms[i].Weight)) {
					return false
				}
			}
			return true
		}
		if affinity == nil || affinity.PodAffinity != nil && !each(affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution, 1) {
			return
		}
		if affinity.PodAntiAffinity != nil {
			each(affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution, -1)
		}
	}
}

// settled counts the pods that a term selects, where they will stay.
func (v *View) settled(t *term) *tally {
	if t.settled == nil {
		t.settled = v.newSettledTally(t.topologyKey)
		for pod := range v.selectedBy(t) {
			t.settled.addPod(pod)
		}
	}
	return t.settled
}

// attractions indexes the terms by which a pod's move bears on other pods: their required affinity, and their preferences.
func (v *View) attractions() *termIndex {
	if v.attracting != nil {
		return v.attracting
	}
	v.attracting = &termIndex{}
	termOf := func(pod *Pod, spec *corev1.PodAffinityTerm) *term {
		t := v.termOf(pod.Pod, spec)
		if len(t.requiredBy)+len(t.preferredBy) == 0 {
			v.attracting.add(t)
		}
		return t
	}
	for _, pod := range v.pods {
		affinity := pod.Affinity()
		if affinity == nil || !pod.active {
			continue
		}
		if affinity.PodAffinity != nil {
			required := affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			for i := range required {
				t := termOf(pod, &required[i])
				t.requiredBy = append(t.requiredBy, pod)
			}
		}
		for spec, weight := range preferredTerms(affinity) {
			t := termOf(pod, spec)
			i := slices.IndexFunc(t.preferredBy, func(w weighted) bool { return w.weight == weight })
			if i < 0 {
				i = len(t.preferredBy)
				t.preferredBy = append(t.preferredBy, weighted{v.newSettledTally(t.topologyKey), weight})
			}
			t.preferredBy[i].addPod(pod)
		}
	}
	return v.attracting
}

// Dependents returns the pods whose required affinity only this pod meets, and would no longer if it
// went to a node, or, given nil, to any other. The scheduler does not look out for them.
func (v *View) Dependents(pod *Pod, to *Node) []*Pod {
	if !pod.active || pod.terminating || pod.node == nil {
		return nil
	}
	var dependents []*Pod
	for _, t := range v.attractions().selecting(pod.Pod) {
		if len(t.requiredBy) == 0 {
			continue
		}
		selected := v.settled(t)
		d := selected.domainOf(pod.node)
		others := selected.counts[d].all - 1
		if d == nowhere || d == selected.domainOf(to) || others > 1 {
			continue
		}
		for _, other := range t.requiredBy {
			if other == pod || other.terminating || selected.domainOf(other.node) != d || slices.Contains(dependents, other) {
				continue
			}
			// A pod does not meet its own affinity.
			if others == 0 || t.matches(other.Pod) {
				dependents = append(dependents, other)
			}
		}
	}
	return dependents
}
