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

// census turns pods' constraints into tallies, counting as kube-scheduler does.
type census struct {
	view       *cluster.View
	topologies map[topologyKey]*topology
}

type topologyKey struct {
	pool          strategy.PoolKey
	key, required string
}

// take returns a tally for each distinct constraint of some pods of one namespace. Soft ones are left out unless asked for.
func (c *census) take(pods []*cluster.Pod, soft bool, movable func(*cluster.Pod) bool) []*tally {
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

func (c *census) ruleOf(constraints strategy.Constraints, constraint corev1.TopologySpreadConstraint, selector labels.Selector) rule {
	var required []string
	for _, other := range constraints.Spread {
		if other.WhenUnsatisfiable == constraint.WhenUnsatisfiable {
			required = append(required, other.TopologyKey)
		}
	}
	pool := constraints.Pool(
		constraint.NodeAffinityPolicy == nil || *constraint.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
		constraint.NodeTaintsPolicy != nil && *constraint.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
	)
	key := topologyKey{pool.Key(), constraint.TopologyKey, strings.Join(required, ",")}
	if c.topologies[key] == nil {
		c.topologies[key] = newTopology(constraint.TopologyKey, required, pool.Among(c.view.Nodes()))
	}
	r := rule{
		topology: c.topologies[key], selector: selector.String(),
		maxSkew: max(1, int(constraint.MaxSkew)), hard: constraint.WhenUnsatisfiable == corev1.DoNotSchedule,
	}
	if constraint.MinDomains != nil {
		r.minDomains = int(*constraint.MinDomains)
	}
	return r
}

func (c *census) count(r rule, namespace string, selector labels.Selector) *tally {
	t := newTally(r)
	awaited := 0
	for pod := range c.view.Matching(namespace, selector) {
		switch {
		case strategy.Present(pod):
			t.counted = append(t.counted, pod)
			t.add(t.domainOf[pod.Node()], 1)
		case strategy.Awaited(pod):
			awaited++
		}
	}
	t.await(awaited)
	return t
}
