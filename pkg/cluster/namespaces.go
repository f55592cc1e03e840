package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// namespaceScope is the namespaces in which a term selects pods.
type namespaceScope struct {
	// candidates is sorted, and has them all and maybe others. It may be allNamespaces.
	candidates []string
	// includes is nil if every candidate is meant.
	includes func(namespace string) bool
}

func (s namespaceScope) has(namespace string) bool {
	if s.includes != nil {
		return s.includes(namespace)
	}
	_, named := slices.BinarySearch(s.candidates, namespace)
	return named || slices.Equal(s.candidates, allNamespaces)
}

// scopeOf returns the namespaces that a term names or selects. In doubt it returns all.
func (v *View) scopeOf(spec *corev1.PodAffinityTerm) (namespaceScope, Reason) {
	names := slices.Compact(slices.Sorted(slices.Values(spec.Namespaces)))
	if spec.NamespaceSelector == nil {
		return namespaceScope{candidates: names}, Reason{}
	}
	scope := namespaceScope{candidates: allNamespaces}
	selector, err := metav1.LabelSelectorAsSelector(spec.NamespaceSelector)
	if err != nil {
		return scope, Because(InvalidConstraint, "a namespace selector in pod affinity is invalid: %v", err)
	}
	if selector.Empty() {
		return scope, Reason{}
	}
	if reason, unreadable := v.Unreadable(Namespaces); unreadable {
		return scope, reason
	}
	scope.includes = func(name string) bool {
		namespace := v.namespaces[name]
		return slices.Contains(names, name) || namespace != nil && selector.Matches(labels.Set(namespace.Labels))
	}
	narrowed := false
	for key, values := range requiredLabels(selector) {
		if key == "" {
			break
		}
		candidates := v.namespacesLabelled(label{key, values[0]})
		if len(values) > 1 || len(names) > 0 {
			candidates = slices.Clone(names)
			for _, value := range values {
				candidates = append(candidates, v.namespacesLabelled(label{key, value})...)
			}
			slices.Sort(candidates)
			candidates = slices.Compact(candidates)
		}
		if !narrowed || len(candidates) < len(scope.candidates) {
			scope.candidates, narrowed = candidates, true
		}
	}
	return scope, Reason{}
}

// namespacesLabelled returns the sorted names of the namespaces with a label, whose value may be anyValue.
func (v *View) namespacesLabelled(l label) []string {
	if v.namespacesByLabel == nil {
		v.namespacesByLabel = map[label][]string{}
		for _, name := range slices.Sorted(maps.Keys(v.namespaces)) {
			for key, value := range v.namespaces[name].Labels {
				for _, has := range []label{{key, value}, {key, anyValue}} {
					v.namespacesByLabel[has] = append(v.namespacesByLabel[has], name)
				}
			}
		}
	}
	return v.namespacesByLabel[l]
}
