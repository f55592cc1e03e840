// Package strategy holds what strategies share: the args that say which pods they look at,
// the order in which they pick pods, and the steps from a pod that should leave to its move.
package strategy

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
)

// Namespaces narrows a strategy to some namespaces. Give one of the two lists.
type Namespaces struct {
	// Include lists the only namespaces whose pods may be moved, by their exact names.
	Include []string `json:"include,omitempty"`
	// Exclude lists the namespaces whose pods stay, by their exact names.
	Exclude []string `json:"exclude,omitempty"`
}

// Has reports whether the namespace's pods may be moved. The receiver may be nil.
func (n *Namespaces) Has(namespace string) bool {
	return n == nil || (len(n.Include) == 0 || slices.Contains(n.Include, namespace)) && !slices.Contains(n.Exclude, namespace)
}

// Validate refuses both lists together. The receiver may be nil.
func (n *Namespaces) Validate(path *field.Path) field.ErrorList {
	if n != nil && len(n.Include) > 0 && len(n.Exclude) > 0 {
		return field.ErrorList{field.Forbidden(path, "give include or exclude, not both")}
	}
	return nil
}

// Scope is the args that say which pods a strategy may move. The other pods still count as neighbours.
type Scope struct {
	// Namespaces narrows the pods that may be moved by their namespace.
	Namespaces *Namespaces `json:"namespaces,omitempty"`
	// LabelSelector narrows the pods that may be moved by their labels.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// Validate checks the namespaces and the selector.
func (s Scope) Validate(path *field.Path) field.ErrorList {
	errs := s.Namespaces.Validate(path.Child("namespaces"))
	if _, err := metav1.LabelSelectorAsSelector(s.LabelSelector); err != nil {
		errs = append(errs, field.Invalid(path.Child("labelSelector"), field.OmitValueType{}, err.Error()))
	}
	return errs
}

// Matcher returns a test for the pods that are in scope and Settled.
func (s Scope) Matcher() (func(*cluster.Pod) bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(s.LabelSelector, &metav1.LabelSelector{}))
	if err != nil {
		return nil, err
	}
	return func(pod *cluster.Pod) bool {
		return Settled(pod) && s.Namespaces.Has(pod.Namespace) && selector.Matches(labels.Set(pod.Labels))
	}, nil
}

// Present reports whether a pod is, or is about to be, on its Node to stay.
func Present(pod *cluster.Pod) bool { return pod.Node() != nil && pod.Active() && !pod.Terminating() }

// Settled reports whether a pod is Present and no move has it in hand.
func Settled(pod *cluster.Pod) bool { return !pod.Moving() && Present(pod) }

// Awaited reports whether a pod stands for a replica that the scheduler has yet to place. To
// forget those would be to evict a second pod for the gap that the first is about to fill.
func Awaited(pod *cluster.Pod) bool {
	switch {
	case !pod.Active() || pod.IsLauncher() && pod.Moving():
		return false
	case pod.Terminating():
		// Other controllers make the replacement at once, and it speaks for itself.
		return pod.Workload().Kind == "StatefulSet"
	default:
		return pod.Node() == nil
	}
}

// IsOnlyReadyReplica reports whether evicting a pod would leave its workload with no ready pod.
func IsOnlyReadyReplica(pod *cluster.Pod) bool {
	serves := func(p *cluster.Pod) bool { return Settled(p) && p.Ready() }
	return serves(pod) && !slices.ContainsFunc(pod.Workload().Pods, func(other *cluster.Pod) bool { return other != pod && serves(other) })
}

// Sort puts the pods that should move first at the front. Protected VMs come last, and within that: lowest priority,
// then weakest quality of service, then those
// that do not ask to stay, then the cheapest, then the last by name, since a StatefulSet's first pod is often its primary.
func Sort(c *framework.Cycle, pods []*cluster.Pod) {
	type weighed struct {
		*cluster.Pod
		protected, reluctance int
		cost                  float64
	}
	all := make([]weighed, len(pods))
	for i, pod := range pods {
		all[i] = weighed{Pod: pod, reluctance: reluctance(pod), cost: c.Cost(pod)}
		if consent.Protected(pod) {
			all[i].protected = 1
		}
	}
	slices.SortFunc(all, func(a, b weighed) int {
		order := cmp.Or(cmp.Compare(a.protected, b.protected), cmp.Compare(a.Priority(), b.Priority()),
			cmp.Compare(a.reluctance, b.reluctance), cmp.Compare(a.cost, b.cost))
		if order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(b.Name, a.Name))
	})
	for i := range all {
		pods[i] = all[i].Pod
	}
}

func reluctance(pod *cluster.Pod) int {
	rank := 0
	switch pod.Status.QOSClass {
	case corev1.PodQOSBurstable:
		rank = 2
	case corev1.PodQOSGuaranteed:
		rank = 4
	}
	if consent.PrefersToStay(pod) {
		rank++
	}
	return rank
}
