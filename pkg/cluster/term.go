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
	namespaces  namespaceScope
	// doubt, if it has a code, says why it is not known which pods are meant.
	doubt Reason

	// exception is set if its selector has a NotIn.
	exception *exception

	// selected counts the pods that it selects, and holders those that have it as anti-affinity. Each is made when first needed.
	selected *tally
	holders  []*holders
	// settled is as selected, without the pods that are on their way out.
	settled *tally
	// requiredBy are the pods that have it as required affinity, and preferredBy counts those that have it as a preference, by weight.
	requiredBy  []*Pod
	preferredBy []weighted
}

// exception states a term as the pods of one term but for those of another. With mismatchLabelKeys each tenant's term
// selects nearly every pod, and this lets all of them share one count.
type exception struct {
	key    string
	values []string
	// broad is the term without its NotIn, and spared the same with an In.
	broad, spared *term
}

// termKey has the namespace of the term's pod only where the term names no other.
type termKey struct{ namespace, term string }

// termSource is all that a term follows from. Replicas share their specs, so this finds most terms without encoding them.
type termSource struct {
	spec *corev1.PodAffinityTerm
	// labelValues are the pod's values of the spec's label keys.
	namespace, labelValues string
}

func (v *View) termOf(pod *corev1.Pod, spec *corev1.PodAffinityTerm) *term {
	source := termSource{spec: spec, namespace: pod.Namespace}
	for _, keys := range [][]string{spec.MatchLabelKeys, spec.MismatchLabelKeys} {
		for _, key := range keys {
			if value, ok := pod.Labels[key]; ok {
				source.labelValues += key + "=" + value + ","
			}
		}
	}
	return cached(&v.termsBySource, source, func() *term { return v.resolveTerm(pod, spec) })
}

func (v *View) resolveTerm(pod *corev1.Pod, spec *corev1.PodAffinityTerm) *term {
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
		t := &term{topologyKey: spec.TopologyKey, namespaces: namespaceScope{candidates: []string{key.namespace}}}
		if key.namespace == "" {
			t.namespaces, t.doubt = v.scopeOf(spec)
		}
		var err error
		if t.selector, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
			t.selector, t.doubt = labels.Nothing(), Because(InvalidConstraint, "a selector in its pod affinity is invalid: %v", err)
		}
		if t.doubt.Code == "" && spec.LabelSelector != nil {
			t.exception = v.exceptionOf(pod, spec)
		}
		return t
	})
}

// exceptionOf takes a term apart at its last NotIn, which is where mismatchLabelKeys puts one.
func (v *View) exceptionOf(pod *corev1.Pod, spec *corev1.PodAffinityTerm) *exception {
	for i, r := range slices.Backward(spec.LabelSelector.MatchExpressions) {
		if r.Operator != metav1.LabelSelectorOpNotIn {
			continue
		}
		replacing := func(with ...metav1.LabelSelectorRequirement) *term {
			changed := spec.DeepCopy()
			changed.MatchLabelKeys, changed.MismatchLabelKeys = nil, nil
			changed.LabelSelector.MatchExpressions = slices.Replace(changed.LabelSelector.MatchExpressions, i, i+1, with...)
			return v.resolveTerm(pod, changed)
		}
		r.Operator = metav1.LabelSelectorOpIn
		return &exception{key: r.Key, values: r.Values, broad: replacing(), spared: replacing(r)}
	}
	return nil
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

func (t *term) matches(pod *corev1.Pod) bool {
	return t.selector.Matches(labels.Set(pod.Labels)) && t.namespaces.has(pod.Namespace)
}

// selectedBy searches the term's namespaces one by one, or all pods by label, whichever is less work.
func (v *View) selectedBy(t *term) iter.Seq[*Pod] {
	namespaces := t.namespaces.candidates
	if len(namespaces) > 1 && len(v.mayMatch(metav1.NamespaceAll, t.selector)) < len(namespaces) {
		namespaces = allNamespaces
	}
	return func(yield func(*Pod) bool) {
		for _, namespace := range namespaces {
			for _, pod := range v.mayMatch(namespace, t.selector) {
				if t.matches(pod.Pod) && !yield(pod) {
					return
				}
			}
		}
	}
}

// termIndex finds the terms that select a pod.
type termIndex struct{ index selectorIndex[*term] }

func (x *termIndex) add(t *term) { x.index.add(t, t.namespaces.candidates, t.selector) }

func (x *termIndex) selecting(pod *corev1.Pod) []*term {
	return x.index.find(pod, func(t *term) bool { return t.matches(pod) })
}
