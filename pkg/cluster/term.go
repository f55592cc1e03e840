package cluster

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// term is a term of pod affinity or anti-affinity, resolved. Pods with equal terms share one.
type term struct {
	topologyKey string
	selector    labels.Selector
	// namespaces is sorted, and is {NamespaceAll} for all.
	namespaces []string
	// doubt, if it has a code, says why it is not known which pods are meant.
	doubt Reason

	// selected counts the pods that it selects, and holders those that have it as anti-affinity. Each is made when first needed.
	selected, holders *tally
	// settled is as selected, without the pods that are on their way out.
	settled *tally
	// requiredBy are the pods that have it as required affinity, and preferredBy counts those that have it as a preference, by weight.
	requiredBy  []*Pod
	preferredBy []weighted
}

// termKey has the namespace of the term's pod only where the term names no other.
type termKey struct{ namespace, term string }

func (v *View) termOf(pod *corev1.Pod, spec *corev1.PodAffinityTerm) *term {
	if len(spec.MatchLabelKeys)+len(spec.MismatchLabelKeys) > 0 {
		merged := *spec
		merged.LabelSelector = withLabelKeys(merged.LabelSelector, pod, metav1.LabelSelectorOpIn, spec.MatchLabelKeys)
		merged.LabelSelector = withLabelKeys(merged.LabelSelector, pod, metav1.LabelSelectorOpNotIn, spec.MismatchLabelKeys)
		spec = &merged
	}
	key := termKey{term: fingerprint(spec)}
	if len(spec.Namespaces) == 0 && spec.NamespaceSelector == nil {
		key.namespace = pod.Namespace
	}
	return cached(&v.terms, key, func() *term {
		t := &term{topologyKey: spec.TopologyKey, namespaces: []string{key.namespace}}
		if key.namespace == "" {
			t.namespaces, t.doubt = v.namespacesOf(spec)
		}
		var err error
		if t.selector, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
			t.selector, t.doubt = labels.Nothing(), Because(InvalidConstraint, "a selector in its pod affinity is invalid: %v", err)
		}
		return t
	})
}

// withLabelKeys adds the pod's own values of the keys to a selector. The API server
// has done so for a pod that it admitted, but not for one that is still to be made.
func withLabelKeys(selector *metav1.LabelSelector, pod *corev1.Pod, op metav1.LabelSelectorOperator, keys []string) *metav1.LabelSelector {
	for _, key := range keys {
		value, ok := pod.Labels[key]
		if !ok || selector == nil || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return r.Key == key && r.Operator == op && len(r.Values) == 1
		}) {
			continue
		}
		selector = &metav1.LabelSelector{
			MatchLabels:      selector.MatchLabels,
			MatchExpressions: append(slices.Clip(selector.MatchExpressions), metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}}),
		}
	}
	return selector
}

// namespacesOf returns the namespaces that a term names or selects. In doubt it returns all.
func (v *View) namespacesOf(spec *corev1.PodAffinityTerm) ([]string, Reason) {
	all := []string{metav1.NamespaceAll}
	names := slices.Clone(spec.Namespaces)
	if spec.NamespaceSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(spec.NamespaceSelector)
		if err != nil {
			return all, Because(InvalidConstraint, "a namespace selector in pod affinity is invalid: %v", err)
		}
		if selector.Empty() {
			return all, Reason{}
		}
		if reason, unreadable := v.Unreadable(Namespaces); unreadable {
			return all, reason
		}
		for _, namespace := range v.snapshot.Namespaces {
			if selector.Matches(labels.Set(namespace.Labels)) {
				names = append(names, namespace.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), Reason{}
}

func (t *term) matches(pod *corev1.Pod) bool {
	_, named := slices.BinarySearch(t.namespaces, pod.Namespace)
	return (named || len(t.namespaces) == 1 && t.namespaces[0] == metav1.NamespaceAll) && t.selector.Matches(labels.Set(pod.Labels))
}

func (v *View) selectedBy(t *term) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, namespace := range t.namespaces {
			for pod := range v.Matching(namespace, t.selector) {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// termIndex finds the terms that may select a pod, without trying them all.
type termIndex struct {
	// anchored files each term under the values of one label that it requires, and the rest are loose.
	anchored map[anchor][]*term
	loose    []*term
	keys     []string
}

// anchor has no namespace for a term that spans several.
type anchor struct {
	namespace string
	label
}

func (x *termIndex) add(t *term) {
	var best []anchor
	crowd := 0
	requirements, _ := t.selector.Requirements()
	for i := range requirements {
		r := &requirements[i]
		if !namesValues(r) {
			continue
		}
		var anchors []anchor
		others := 0
		for _, value := range distinctValues(r) {
			a := anchor{label: label{r.Key(), value}}
			if len(t.namespaces) == 1 {
				a.namespace = t.namespaces[0]
			}
			anchors, others = append(anchors, a), others+len(x.anchored[a])
		}
		if best == nil || others < crowd {
			best, crowd = anchors, others
		}
	}
	if best == nil {
		x.loose = append(x.loose, t)
		return
	}
	for _, a := range best {
		x.anchored[a] = append(x.anchored[a], t)
	}
	if !slices.Contains(x.keys, best[0].key) {
		x.keys = append(x.keys, best[0].key)
	}
}

// selecting returns the terms that select a pod.
func (x *termIndex) selecting(pod *corev1.Pod) []*term {
	var found []*term
	try := func(terms []*term) {
		for _, t := range terms {
			if t.matches(pod) {
				found = append(found, t)
			}
		}
	}
	try(x.loose)
	for _, key := range x.keys {
		if value, ok := pod.Labels[key]; ok {
			try(x.anchored[anchor{pod.Namespace, label{key, value}}])
			try(x.anchored[anchor{metav1.NamespaceAll, label{key, value}}])
		}
	}
	return found
}
