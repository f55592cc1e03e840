package strategy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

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

// Pool is the rules that decide which nodes a pod belongs on, whatever else runs there. The zero value admits all.
type Pool struct {
	spec   corev1.PodSpec
	taints bool
}

// Pool returns the rules of node selector and required node affinity, those of taints, or both.
func (c Constraints) Pool(affinity, taints bool) *Pool {
	p := &Pool{taints: taints}
	if affinity {
		p.spec.NodeSelector = c.NodeSelector
		p.spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: c.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		}}
	}
	if taints {
		p.spec.Tolerations = c.Tolerations
	}
	return p
}

// PoolKey is equal for pools with the same rules, so that their nodes are found once.
type PoolKey struct {
	spec   string
	taints bool
}

// Key returns the pool's key.
func (p *Pool) Key() PoolKey { return PoolKey{Fingerprint(&p.spec), p.taints} }

// Among returns those of the nodes that the pool admits.
func (p *Pool) Among(nodes []*cluster.Node) []*cluster.Node {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: p.spec})
	var admitted []*cluster.Node
	for _, node := range nodes {
		// As for the scheduler, a term that does not parse matches nothing.
		if matches, _ := required.Match(node.Node); !matches {
			continue
		}
		if !p.taints || tolerated(p.spec.Tolerations, node) {
			admitted = append(admitted, node)
		}
	}
	return admitted
}

// Fingerprint returns a text that is equal for equal parts of API objects.
func Fingerprint(part interface{ Marshal() ([]byte, error) }) string {
	// The generated encoders sort map keys, and fail on no value.
	data, _ := part.Marshal()
	return string(data)
}

func tolerated(tolerations []corev1.Toleration, node *cluster.Node) bool {
	_, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule
	}, true)
	return !untolerated
}

// Breaks reports whether the pod would be refused on its own node for one of these reasons.
func Breaks(view *cluster.View, pod *cluster.Pod, codes ...cluster.Code) bool {
	return !view.Fits(pod, pod.Node()) && slices.ContainsFunc(view.Fit(pod, pod.Node()), func(reason cluster.Reason) bool {
		return slices.Contains(codes, reason.Code)
	})
}
