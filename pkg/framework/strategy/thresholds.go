package strategy

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Percentages gives each resource a figure from 0 to 100.
type Percentages map[corev1.ResourceName]float64

// Resources returns the keys, sorted.
func (p Percentages) Resources() []corev1.ResourceName { return slices.Sorted(maps.Keys(p)) }

// Validate requires at least one resource, and every figure in range.
func (p Percentages) Validate(path *field.Path) field.ErrorList {
	if len(p) == 0 {
		return field.ErrorList{field.Required(path, "give a percentage for at least one resource, such as cpu: 20")}
	}
	var errs field.ErrorList
	for _, name := range p.Resources() {
		if p[name] < 0 || p[name] > 100 {
			errs = append(errs, field.Invalid(path.Child(string(name)), p[name], "must be from 0 to 100"))
		}
	}
	return errs
}

// EvictableNamespaces names the namespaces whose pods count as load but are never moved.
type EvictableNamespaces struct {
	// Include is not supported here. Use DefaultEvictor's namespaces instead.
	Include []string `json:"include,omitempty"`
	// Exclude lists the namespaces by their exact names.
	Exclude []string `json:"exclude,omitempty"`
}

// Excludes reports whether the namespace's pods must stay. The receiver may be nil.
func (n *EvictableNamespaces) Excludes(namespace string) bool {
	return n != nil && slices.Contains(n.Exclude, namespace)
}

// Validate refuses an include list. The receiver may be nil.
func (n *EvictableNamespaces) Validate(path *field.Path) field.ErrorList {
	if n == nil || len(n.Include) == 0 {
		return nil
	}
	return field.ErrorList{field.Forbidden(path.Child("include"), "only exclude is supported here; to include namespaces, use DefaultEvictor's namespaces.include")}
}
