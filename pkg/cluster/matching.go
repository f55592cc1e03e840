package cluster

import (
	"iter"
	"slices"
	"sort"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// labelKey is a label's key among the pods of a namespace, or of all.
type labelKey struct{ namespace, key string }

// Matching yields the pods of a namespace, or with "" of all, that a selector selects: in any phase, bound
// or not, and always in the same order. It is fast if the selector requires some label.
func (v *View) Matching(namespace string, selector labels.Selector) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, pod := range v.mayMatch(namespace, selector) {
			if selector.Matches(labels.Set(pod.Labels)) && !yield(pod) {
				return
			}
		}
	}
}

// mayMatch returns the pods that have the rarest of the labels that a selector requires.
func (v *View) mayMatch(namespace string, selector labels.Selector) []*Pod {
	if _, selectable := selector.Requirements(); !selectable {
		return nil
	}
	var narrowest []*Pod
	narrowed := false
	for key, values := range requiredLabels(selector) {
		if pods := v.labelled(namespace, key, values); !narrowed || len(pods) < len(narrowest) {
			narrowest, narrowed = pods, true
		}
	}
	return narrowest
}

func namesValues(r *labels.Requirement) bool {
	op := r.Operator()
	return op == selection.In || op == selection.Equals || op == selection.DoubleEquals
}

func distinctValues(r *labels.Requirement) []string {
	values := r.ValuesUnsorted()
	slices.Sort(values)
	return slices.Compact(values)
}

// labelled returns the pods that have a label, as requiredLabels yields it.
func (v *View) labelled(namespace, key string, values []string) []*Pod {
	if key == "" {
		return v.podsIn(namespace)
	}
	var pods []*Pod
	if values[0] == anyValue {
		for _, i := range v.withLabelKey(namespace)[key] {
			pods = v.extend(pods, int(i))
		}
		return pods
	}
	byValue := cached(&v.byLabel, labelKey{namespace, key}, func() map[string][]*Pod {
		byValue := map[string][]*Pod{}
		for _, i := range v.withLabelKey(namespace)[key] {
			value := v.pods[i].Labels[key]
			byValue[value] = v.extend(byValue[value], int(i))
		}
		return byValue
	})
	if len(values) == 1 {
		return byValue[values[0]]
	}
	for _, value := range values {
		pods = append(pods, byValue[value]...)
	}
	return pods
}

// withLabelKey returns, for each key of a label in a namespace, the positions of the pods that have it.
func (v *View) withLabelKey(namespace string) map[string][]int32 {
	return cached(&v.byLabelKey, namespace, func() map[string][]int32 {
		byKey := map[string][]int32{}
		from, to := v.span(namespace)
		for i := from; i < to; i++ {
			for key := range v.pods[i].Labels {
				byKey[key] = append(byKey[key], int32(i))
			}
		}
		return byKey
	})
}

func (v *View) podsIn(namespace string) []*Pod {
	from, to := v.span(namespace)
	return v.pods[from:to]
}

// span returns where a namespace's pods start and end among all.
func (v *View) span(namespace string) (from, to int) {
	if namespace == metav1.NamespaceAll {
		return 0, len(v.pods)
	}
	return sort.Search(len(v.pods), func(i int) bool { return v.pods[i].Namespace >= namespace }),
		sort.Search(len(v.pods), func(i int) bool { return v.pods[i].Namespace > namespace })
}
