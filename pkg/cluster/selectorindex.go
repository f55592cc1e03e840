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
	// filed holds positions in items, and keys are those of its labels.
	filed map[bucket][]int
	keys  map[string]bool
}

// bucket has NamespaceAll for any namespace, and the key "" for a selector that requires no label.
type bucket struct{ namespace, key, value string }

// anyValue is no label's value.
const anyValue = " any"

var (
	allNamespaces = []string{metav1.NamespaceAll}
	anyValues     = []string{anyValue}
)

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
			size := len(scope) * len(values)
			if least >= 0 && size >= least {
				continue
			}
			for b := range buckets(scope, key, values) {
				size += len(x.filed[b])
			}
			if least < 0 || size < least {
				best, least = filing{key, values, scope}, size
			}
		}
	}
	if x.filed == nil {
		x.filed, x.keys = map[bucket][]int{}, map[string]bool{}
	}
	x.keys[best.key] = true
	for b := range buckets(best.namespaces, best.key, best.values) {
		x.filed[b] = append(x.filed[b], len(x.items))
	}
	x.items = append(x.items, item)
}

func buckets(namespaces []string, key string, values []string) iter.Seq[bucket] {
	return func(yield func(bucket) bool) {
		for _, namespace := range namespaces {
			for _, value := range values {
				if !yield(bucket{namespace, key, value}) {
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
			r, values := &requirements[i], anyValues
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
			yield("", anyValues)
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
	if len(x.items) == 0 {
		return positions
	}
	lookUp := func(key, value string) {
		positions = append(positions, x.filed[bucket{pod.Namespace, key, value}]...)
		positions = append(positions, x.filed[bucket{metav1.NamespaceAll, key, value}]...)
	}
	if x.keys[""] {
		lookUp("", anyValue)
	}
	for key, value := range pod.Labels {
		if x.keys[key] {
			lookUp(key, value)
			lookUp(key, anyValue)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}
