package strategy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Constraints is what a pod's successor will ask of the scheduler. Its fields must not be changed.
type Constraints struct {
	NodeSelector    map[string]string
	NodeAffinity    corev1.NodeAffinity
	PodAntiAffinity []corev1.PodAffinityTerm
	Tolerations     []corev1.Toleration
	Spread          []corev1.TopologySpreadConstraint
}

// ConstraintsOf reads a pod's constraints, or a VM's from its VMI, since a launcher keeps those of its last migration.
func ConstraintsOf(pod *cluster.Pod) Constraints {
	c := Constraints{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations, Spread: pod.SpreadConstraints()}
	affinity := pod.Affinity()
	if vm := pod.VM(); vm != nil {
		c.NodeSelector = vm.Spec.NodeSelector
	}
	if affinity != nil && affinity.NodeAffinity != nil {
		c.NodeAffinity = *affinity.NodeAffinity
	}
	if affinity != nil && affinity.PodAntiAffinity != nil {
		c.PodAntiAffinity = affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return c
}

// Pool returns the nodes that a pod belongs on, whatever else runs there: by its node
// selector and required node affinity, by their taints, or by both. With neither it returns all.
func (c Constraints) Pool(view *cluster.View, affinity, taints bool) cluster.Pool {
	selector, required := c.NodeSelector, c.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if !affinity {
		selector, required = nil, nil
	}
	pool := view.Selected(selector, required)
	if taints {
		pool = pool.And(view.Tolerated(c.Tolerations))
	}
	return pool
}

// Fingerprint returns a text that is equal for equal parts of API objects.
func Fingerprint(part interface{ Marshal() ([]byte, error) }) string {
	// The generated encoders sort map keys, and fail on no value.
	data, _ := part.Marshal()
	return string(data)
}

// Breaks reports whether the pod would be refused on its own node for one of these reasons.
func Breaks(view *cluster.View, pod *cluster.Pod, codes ...cluster.Code) bool {
	return !view.Fits(pod, pod.Node()) && slices.ContainsFunc(view.Fit(pod, pod.Node()), func(reason cluster.Reason) bool {
		return slices.Contains(codes, reason.Code)
	})
}
