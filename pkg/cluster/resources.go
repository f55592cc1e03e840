package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// resources is an amount of each resource: CPU in millicores, the rest in their own units.
type resources struct {
	cpu, memory, pods int64
	// other is sorted by name. There are too few for a map to pay.
	other []amount
}

func resourcesOf(list corev1.ResourceList) resources {
	var r resources
	r.addList(list)
	return r
}

func (r *resources) addList(list corev1.ResourceList) {
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.cpu += quantity.MilliValue()
		case corev1.ResourceMemory:
			r.memory += quantity.Value()
		case corev1.ResourcePods:
			r.pods += quantity.Value()
		default:
			r.addOther(name, quantity.Value())
		}
	}
}

func (r *resources) addOther(name corev1.ResourceName, value int64) {
	i, found := slices.BinarySearchFunc(r.other, name, func(a amount, name corev1.ResourceName) int { return cmp.Compare(a.name, name) })
	if !found {
		r.other = slices.Insert(r.other, i, amount{name: name})
	}
	r.other[i].value += value
}

func requestsOf(pod *corev1.Pod) resources {
	if len(pod.Spec.InitContainers) > 0 || !askedByContainers(pod) {
		r := resourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
		r.pods = 1
		return r
	}
	// What is left is a plain sum, for which the helper would build several maps.
	var r resources
	for i := range pod.Spec.Containers {
		r.addList(pod.Spec.Containers[i].Resources.Requests)
	}
	r.pods = 1
	return r
}

// askedByContainers reports whether the specs of a pod's containers alone say what it requests.
func askedByContainers(pod *corev1.Pod) bool {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i := range statuses {
			if statuses[i].Resources != nil {
				return false
			}
		}
	}
	return pod.Spec.Resources == nil && len(pod.Spec.Overhead) == 0
}

// recentRequests holds the last few pods whose requests were summed. Replicas share their containers, and so do VMs of one size.
type recentRequests struct {
	pods [4]*Pod
	last int
}

// fill sets a pod's requests.
func (r *recentRequests) fill(pod *Pod) {
	for _, known := range r.pods {
		if known != nil && sameRequests(known.Pod, pod.Pod) {
			pod.requests = known.requests
			return
		}
	}
	pod.requests = requestsOf(pod.Pod)
	r.last = (r.last + 1) % len(r.pods)
	r.pods[r.last] = pod
}

// sameRequests reports whether two pods share all that their requests follow from.
func sameRequests(a, b *corev1.Pod) bool {
	return sameSlice(a.Spec.Containers, b.Spec.Containers) && sameSlice(a.Spec.InitContainers, b.Spec.InitContainers) &&
		askedByContainers(a) && askedByContainers(b)
}

func (r *resources) get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.cpu
	case corev1.ResourceMemory:
		return r.memory
	case corev1.ResourcePods:
		return r.pods
	default:
		for _, a := range r.other {
			if a.name == name {
				return a.value
			}
		}
		return 0
	}
}

func (r *resources) add(o *resources, sign int64) {
	r.cpu += sign * o.cpu
	r.memory += sign * o.memory
	r.pods += sign * o.pods
	for _, a := range o.other {
		r.addOther(a.name, sign*a.value)
	}
}

func (r *resources) equal(o *resources) bool {
	return r.cpu == o.cpu && r.memory == o.memory && r.pods == o.pods && slices.Equal(r.other, o.other)
}
