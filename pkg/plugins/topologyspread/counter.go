package topologyspread

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// counter turns pods' constraints into tallies, counting as kube-scheduler does.
type counter struct {
	view       *cluster.View
	numberings map[string]*numbering
	topologies map[topologyKey]*topology
}

type topologyKey struct {
	key, required string
	// rules is the fingerprint of those that narrow its nodes.
	rules  string
	taints bool
}

// tallies returns a tally for each distinct constraint of some pods of one namespace. Soft ones are left out unless asked for.
func (c *counter) tallies(pods []*cluster.Pod, soft bool, movable func(*cluster.Pod) bool) []*tally {
	var tallies []*tally
	byRule := map[rule]*tally{}
	byConstraints := map[string][]*tally{}
	for _, pod := range pods {
		constraints := strategy.ConstraintsOf(pod)
		key := fingerprint(pod, constraints)
		carried, known := byConstraints[key]
		if !known {
			for _, constraint := range constraints.Spread {
				selector, ok := selectorOf(pod, constraint)
				if !ok || !soft && constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
					continue
				}
				r := c.ruleOf(constraints, constraint, selector)
				if byRule[r] == nil {
					byRule[r] = c.count(r, pod.Namespace, selector)
					tallies = append(tallies, byRule[r])
				}
				carried = append(carried, byRule[r])
			}
			byConstraints[key] = carried
		}
		if movable(pod) {
			for _, t := range carried {
				t.carriers = append(t.carriers, pod)
			}
		}
	}
	return tallies
}

// fingerprint is equal for pods that have the same constraints over the same nodes.
func fingerprint(pod *cluster.Pod, w strategy.Constraints) string {
	key := strategy.Fingerprint(&corev1.PodSpec{
		NodeSelector: w.NodeSelector, Affinity: &corev1.Affinity{NodeAffinity: &w.NodeAffinity},
		Tolerations: w.Tolerations, TopologySpreadConstraints: w.Spread,
	})
	for i := range w.Spread {
		for _, label := range w.Spread[i].MatchLabelKeys {
			if value, has := pod.Labels[label]; has {
				key += "," + label + "=" + value
			}
		}
	}
	return key
}

// selectorOf returns false for a constraint under which the scheduler counts no pod.
func selectorOf(pod *cluster.Pod, constraint corev1.TopologySpreadConstraint) (labels.Selector, bool) {
	selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
	if err != nil || constraint.LabelSelector == nil {
		return nil, false
	}
	own := maps.Clone(pod.Labels)
	maps.DeleteFunc(own, func(label, _ string) bool { return !slices.Contains(constraint.MatchLabelKeys, label) })
	same, _ := labels.SelectorFromSet(own).Requirements()
	selector = selector.Add(same...)
	return selector, !selector.Empty()
}

func (c *counter) ruleOf(constraints strategy.Constraints, constraint corev1.TopologySpreadConstraint, selector labels.Selector) rule {
	r := rule{
		topology: c.topologyOf(constraints, constraint), selector: selector.String(),
		maxSkew: max(1, int(constraint.MaxSkew)), hard: constraint.WhenUnsatisfiable == corev1.DoNotSchedule,
	}
	if constraint.MinDomains != nil {
		r.minDomains = int(*constraint.MinDomains)
	}
	return r
}

func (c *counter) topologyOf(constraints strategy.Constraints, constraint corev1.TopologySpreadConstraint) *topology {
	var required []string
	for _, other := range constraints.Spread {
		if other.WhenUnsatisfiable == constraint.WhenUnsatisfiable {
			required = append(required, other.TopologyKey)
		}
	}
	affinity := constraint.NodeAffinityPolicy == nil || *constraint.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor
	taints := constraint.NodeTaintsPolicy != nil && *constraint.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	var rules corev1.PodSpec
	if affinity {
		rules.NodeSelector = constraints.NodeSelector
		rules.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: constraints.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		}}
	}
	if taints {
		rules.Tolerations = constraints.Tolerations
	}
	key := constraint.TopologyKey
	id := topologyKey{key, strings.Join(required, ","), strategy.Fingerprint(&rules), taints}
	if c.topologies[id] != nil {
		return c.topologies[id]
	}

	pool := constraints.Pool(c.view, affinity, taints)
	// The scheduler leaves out a node that lacks any of the keys.
	for _, label := range required {
		pool = pool.And(c.view.Labelled(label))
	}
	if c.numberings[key] == nil {
		c.numberings[key] = newNumbering(key, c.view.Nodes())
	}
	c.topologies[id] = &topology{numbering: c.numberings[key], pool: pool, domains: c.view.Domains(key, pool)}
	return c.topologies[id]
}

func (c *counter) count(r rule, namespace string, selector labels.Selector) *tally {
	t := newTally(r)
	awaited := 0
	for pod := range c.view.Matching(namespace, selector) {
		switch {
		case strategy.Present(pod):
			t.counted = append(t.counted, pod)
			t.add(t.domainOf(pod.Node()), 1)
		case strategy.Awaited(pod):
			awaited++
		}
	}
	t.await(awaited)
	return t
}
