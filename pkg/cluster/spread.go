package cluster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

// spread is a topology spread constraint.
type spread struct {
	*tally
	maxSkew int32
	// self is 1 if the pod counts for its own constraint.
	self int32
	// tooFew is set if there are fewer domains than minDomains, so that the least count is taken to be 0.
	tooFew     bool
	minDomains int32
	// ignoresLost is set if the taint of a lost node takes that node out of the spread.
	ignoresLost bool
}

// eligibility says which nodes take part in a spread: those with the keys of all the pod's hard constraints, that pass the rules.
type eligibility struct {
	key, allKeys string
	rules        [3]*rule
}

type eligibleNodes struct {
	nodes   nodeSet
	domains int32
}

type spreadKey struct {
	eligibility
	namespace, selector string
	settled             bool
}

type spreadCount struct {
	tally    *tally
	selector labels.Selector
	err      error
}

func (v *View) addSpreads(next *successor, template *corev1.Pod, selected [2]*rule, tolerated *rule) {
	if len(template.Spec.TopologySpreadConstraints) == 0 {
		return
	}
	var doubts []Reason
	next.spreads, doubts = v.spreadsOf(template, selected, tolerated, corev1.DoNotSchedule, false, next.overlaps && v.snapshot.KubeVirt.CannotAim == "")
	next.doubts = append(next.doubts, doubts...)
	if next.overlaps {
		next.settledSpreads, _ = v.spreadsOf(template, selected, tolerated, corev1.DoNotSchedule, true, false)
	}
	next.preferences.spreads, _ = v.spreadsOf(template, selected, tolerated, corev1.ScheduleAnyway, true, false)
}

// spreadsOf resolves a template's constraints of one kind. With pinned set, its pod will have a selector for one node.
func (v *View) spreadsOf(
	template *corev1.Pod, selected [2]*rule, tolerated *rule, kind corev1.UnsatisfiableConstraintAction, settled, pinned bool,
) (spreads []spread, doubts []Reason) {
	var keys []string
	for _, c := range template.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == kind {
			keys = append(keys, c.TopologyKey)
		}
	}
	for _, c := range template.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != kind {
			continue
		}
		key := spreadKey{eligibility: eligibility{key: c.TopologyKey, allKeys: strings.Join(keys, " ")}, namespace: template.Namespace, settled: settled}
		confined := c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor
		if confined {
			copy(key.rules[:], selected[:])
		}
		if c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor {
			key.rules[2] = tolerated
		}
		eligible := v.eligible(key.eligibility, keys)

		selector := withLabelKeys(c.LabelSelector, template, metav1.LabelSelectorOpIn, c.MatchLabelKeys)
		if selector != nil {
			key.selector = "?" + fingerprint(selector)
		}
		count := cached(&v.spreads, key, func() spreadCount { return v.countSpread(key, selector, eligible) })
		if count.err != nil {
			doubts = append(doubts, Because(InvalidConstraint, "the selector of its spread over %s is invalid: %v", c.TopologyKey, count.err))
			continue
		}

		s := spread{tally: count.tally, maxSkew: c.MaxSkew}
		if count.selector.Matches(labels.Set(template.Labels)) {
			s.self = 1
		}
		domains := eligible.domains
		if pinned && confined {
			// The selector that aims a migration leaves the scheduler one domain.
			domains = min(domains, 1)
		}
		if c.MinDomains != nil {
			s.minDomains = *c.MinDomains
		}
		s.tooFew = domains < s.minDomains
		s.ignoresLost = key.rules[2] != nil && !schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, template.Spec.Tolerations, &unreachable, true)
		spreads = append(spreads, s)
	}
	return spreads, doubts
}

func (v *View) eligible(e eligibility, keys []string) eligibleNodes {
	return cached(&v.eligibles, e, func() eligibleNodes {
		nodes := v.allNodes()
		for _, key := range keys {
			nodes.keep(v.topology(key).withLabel)
		}
		for _, r := range e.rules {
			if r != nil {
				nodes.keep(r.admitted)
			}
		}
		return eligibleNodes{nodes: nodes, domains: int32(v.topology(e.key).domainsIn(nodes))}
	})
}

func (v *View) countSpread(key spreadKey, spec *metav1.LabelSelector, eligible eligibleNodes) spreadCount {
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return spreadCount{err: err}
	}
	t := v.newTally(key.key)
	t.settled = key.settled
	t.within, t.levels = eligible.nodes, []int32{eligible.domains}
	// The scheduler counts no pod for an empty selector, and none that is terminating.
	if !selector.Empty() {
		for pod := range v.Matching(key.namespace, selector) {
			if !pod.terminating {
				t.addPod(pod)
			}
		}
	}
	return spreadCount{tally: t, selector: selector}
}

// skew returns by how much a domain, with the pod in it, would exceed the emptiest.
func (q *question) skew(s *spread, d domain) int32 {
	count := q.podCount(s.tally, d).all + s.self
	if s.tooFew {
		return count
	}
	if s.ignoresLost && q.view.lost > 0 {
		return count - q.leastAmongReady(s)
	}
	least := s.least
	for _, gone := range q.gone {
		if left := s.countedIn(gone); left != nowhere {
			least = min(least, q.podCount(s.tally, left).all)
		}
	}
	return count - least
}

// excessSkew returns by how much the pod on a node would exceed a constraint. A node outside all domains exceeds it most.
func (q *question) excessSkew(s *spread, node *Node) int {
	d := s.topology.domainOf[node.index]
	if d == nowhere {
		return int(s.total) + 1
	}
	return int(max(0, q.skew(s, d)-s.maxSkew))
}

// checkSettledSpread keeps a VM from emptying a domain. The scheduler would allow that, since it still sees the source pod there.
func (q *question) checkSettledSpread() {
	if q.home || q.refused || q.pod.node == nil {
		return
	}
	own := [1]presence{q.pod.presences()[0]}
	after := question{view: q.view, pod: q.pod, gone: own[:]}
	for i := range q.next.settledSpreads {
		s := &q.next.settledSpreads[i]
		if after.excessSkew(s, q.node) > after.excessSkew(s, q.pod.node) && q.refuse() {
			q.say(SpreadViolated, "once it has left, its spread over %s would have a skew of more than %d", s.topology.key, s.maxSkew)
		}
	}
}

func (q *question) checkSpread() {
	for i := range q.next.spreads {
		s := &q.next.spreads[i]
		d := s.topology.domainOf[q.node.index]
		if d == nowhere {
			if q.refuse() {
				q.say(SpreadViolated, "the node lacks the label %s, over which it is spread", s.topology.key)
			}
		} else if skew := q.skew(s, d); skew > s.maxSkew && q.refuse() {
			q.say(SpreadViolated, "its spread over %s would have a skew of %d, and allows %d", s.topology.key, skew, s.maxSkew)
		}
	}
}
