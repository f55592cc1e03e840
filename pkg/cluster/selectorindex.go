package cluster

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// selectorIndex finds the items whose selectors may select a pod, without trying them all. It files each
// under one label that the selector requires, and under its namespaces.
type selectorIndex[T any] struct {
	items []T
	// byKey holds positions in items. A selector that requires no label is under the key "".
	byKey map[string]map[bucket][]int
}

// bucket has NamespaceAll for any namespace.
type bucket struct{ namespace, value string }

// anyValue is no label's value.
const anyValue = " any"

var allNamespaces = []string{metav1.NamespaceAll}

// add files an item that selects pods only in the given namespaces, where it is least crowded.
func (x *selectorIndex[T]) add(item T, namespaces []string, selector labels.Selector) {
	type filing struct {
		key                string
		values, namespaces []string
	}
	scopes := [][]string{namespaces}
	if len(namespaces) > 1 {
		scopes = [][]string{allNamespaces, namespaces}
	}
	var best filing
	least := -1
	for key, values := range requiredLabels(selector) {
		for _, scope := range scopes {
			crowd := len(scope) * len(values)
			if least >= 0 && crowd >= least {
				continue
			}
			for b := range buckets(scope, values) {
				crowd += len(x.byKey[key][b])
			}
			if least < 0 || crowd < least {
				best, least = filing{key, values, scope}, crowd
			}
		}
	}
	filed := cached(&x.byKey, best.key, func() map[bucket][]int { return map[bucket][]int{} })
	for b := range buckets(best.namespaces, best.values) {
		filed[b] = append(filed[b], len(x.items))
	}
	x.items = append(x.items, item)
}

func buckets(namespaces, values []string) iter.Seq[bucket] {
	return func(yield func(bucket) bool) {
		for _, namespace := range namespaces {
			for _, value := range values {
				if !yield(bucket{namespace, value}) {
					return
				}
			}
		}
	}
}

// requiredLabels yields the keys that a selector requires to have one of some values. If there are
// none it yields those that must merely exist, and if there are none of those, the key "".
func requiredLabels(selector labels.Selector) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		requirements, _ := selector.Requirements()
		byValue := slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return namesValues(&r) })
		found := false
		for i := range requirements {
			r, values := &requirements[i], []string{anyValue}
			if namesValues(r) {
				values = distinctValues(r)
			} else if byValue || r.Operator() != selection.Exists {
				continue
			}
			found = true
			if !yield(r.Key(), values) {
				return
			}
		}
		if !found {
			yield("", []string{anyValue})
		}
	}
}

// find returns, in the order in which they were added, the items that may select a pod and pass a test.
func (x *selectorIndex[T]) find(pod *corev1.Pod, selects func(T) bool) []T {
	var found []T
	for _, i := range x.candidates(pod, make([]int, 0, 16)) {
		if selects(x.items[i]) {
			found = append(found, x.items[i])
		}
	}
	return found
}

// candidates appends the sorted positions of the items that may select a pod.
func (x *selectorIndex[T]) candidates(pod *corev1.Pod, positions []int) []int {
	lookUp := func(filed map[bucket][]int, value string) {
		positions = append(positions, filed[bucket{pod.Namespace, value}]...)
		positions = append(positions, filed[bucket{metav1.NamespaceAll, value}]...)
	}
	if len(x.items) == 0 {
		return positions
	}
	lookUp(x.byKey[""], anyValue)
	for key, value := range pod.Labels {
		if filed := x.byKey[key]; filed != nil {
			lookUp(filed, value)
			lookUp(filed, anyValue)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}
