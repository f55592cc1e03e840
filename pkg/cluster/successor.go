package cluster

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// successor is all that bears on where the next pod of a workload may go. Replicas share one.
type successor struct {
	requests resources
	// overlaps is set if it starts while the pod still runs, as a VM's target pod does.
	overlaps   bool
	doubts     []Reason
	rules      []*rule
	exclusions []exclusion
	// affinities has a tally for each term of its pod affinity, and matchesOwnAffinity is set if it matches those itself.
	affinities         []*tally
	matchesOwnAffinity bool
	// spreads are its hard spread constraints as the scheduler counts them. For a VM,
	// settledSpreads are the same as they will count once the source pods are gone.
	spreads, settledSpreads []spread
	preferences             preferences
}

func (v *View) successorOf(pod *Pod) *successor {
	if pod.next != nil {
		return pod.next
	}
	switch model := pod.workload.model; {
	case pod.vm != nil && pod.Active() && !pod.startsVM():
		pod.next = v.targetOf(pod)
	case model != nil && alike(pod, model):
		pod.next = model.next
	default:
		pod.next = &successor{requests: pod.requests}
		v.constrain(pod.next, pod.Pod)
		pod.workload.model = pod
	}
	return pod.next
}

// constrain gives a successor the constraints of a pod like the template.
func (v *View) constrain(next *successor, template *corev1.Pod) {
	if len(template.Spec.ResourceClaims) > 0 {
		next.doubts = append(next.doubts, Because(DeviceClaimed, "it claims devices, and which nodes have them free is not known"))
	}
	selected, tolerated := v.addNodeRules(next, template)
	v.addVolumes(next, template)
	v.addPorts(next, template)
	v.addAntiAffinity(next, template, template.Spec.Affinity)
	v.addPodAffinity(next, template)
	v.addRepellers(next, template)
	v.addSpreads(next, template, selected, tolerated)
	v.addPreferences(next, template)
}

// alike reports whether two pods agree in everything that constrain reads.
func alike(a, b *Pod) bool {
	x, y := &a.Spec, &b.Spec
	return a.requests.equal(&b.requests) && a.Namespace == b.Namespace &&
		equalMaps(a.Labels, b.Labels) && equalMaps(x.NodeSelector, y.NodeSelector) &&
		len(x.ResourceClaims) == len(y.ResourceClaims) &&
		equalPointers(x.Affinity, y.Affinity) &&
		equalSlices(x.TopologySpreadConstraints, y.TopologySpreadConstraints) &&
		slices.EqualFunc(x.Tolerations, y.Tolerations, func(s, t corev1.Toleration) bool { return s.MatchToleration(&t) }) &&
		slices.Equal(claimNames(x), claimNames(y)) && slices.Equal(hostPorts(x), hostPorts(y))
}

// Equal parts are mostly shared, so these look at the addresses first.

func equalPointers[T any](a, b *T) bool { return a == b || reflect.DeepEqual(a, b) }

func equalMaps(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b)
}

func equalSlices[T any](a, b []T) bool { return sameSlice(a, b) || reflect.DeepEqual(a, b) }

// sameSlice reports whether two slices are one, as the parts that replicas share are.
func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
