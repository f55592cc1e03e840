package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// sortedByName sorts each namespace by itself, on names copied out of the objects. A large
// cluster's objects are far more than the processor's caches hold, and each visit is a wait.
func sortedByName[T any](objects []*T, meta func(*T) *metav1.ObjectMeta) []*T {
	type named struct {
		name   string
		object *T
	}
	type group struct{ size, next int }
	groups := map[string]*group{}
	groupOf, unsorted := make([]*group, len(objects)), make([]string, len(objects))
	namespaces := make([]string, len(objects))
	for i, object := range objects {
		m := meta(object)
		namespaces[i], unsorted[i] = m.Namespace, m.Name
	}
	for i, namespace := range namespaces {
		groupOf[i] = cached(&groups, namespace, func() *group { return &group{} })
		groupOf[i].size++
	}
	start := 0
	for _, namespace := range slices.Sorted(maps.Keys(groups)) {
		g := groups[namespace]
		g.next, start = start, start+g.size
	}
	all := make([]named, len(objects))
	for i, g := range groupOf {
		all[g.next] = named{unsorted[i], objects[i]}
		g.next++
	}
	for _, g := range groups {
		slices.SortFunc(all[g.next-g.size:g.next], func(a, b named) int { return strings.Compare(a.name, b.name) })
	}
	sorted := make([]*T, len(objects))
	for i := range all {
		sorted[i] = all[i].object
	}
	return sorted
}

// named searches a list that is sorted by namespace and name.
func named[T metav1.Object](sorted []T, namespace, name string) (none T) {
	i, found := slices.BinarySearchFunc(sorted, name, func(object T, name string) int {
		return cmp.Or(strings.Compare(object.GetNamespace(), namespace), strings.Compare(object.GetName(), name))
	})
	if !found {
		return none
	}
	return sorted[i]
}

// indexPods counts on a replica coming right after its fellows, and having the same answers.
func (v *View) indexPods() {
	objects := sortedByName(v.snapshot.Pods, func(pod *corev1.Pod) *metav1.ObjectMeta { return &pod.ObjectMeta })
	store := make([]Pod, len(objects))
	v.pods = make([]*Pod, len(objects))
	nodeNames := make([]string, len(objects))
	v.workloads = make(map[types.UID]*Workload, len(v.snapshot.VMIs))
	var previous *Pod
	var sizes recentRequests
	for i, object := range objects {
		pod := &store[i]
		v.pods[i], pod.Pod, nodeNames[i] = pod, object, object.Spec.NodeName
		sizes.fill(pod)

		if owner := ownerOf(object); previous != nil && previous.workload.UID == owner.UID {
			pod.workload = previous.workload
		} else {
			pod.workload = cached(&v.workloads, owner.UID, func() *Workload { return &Workload{UID: owner.UID, Kind: owner.Kind, Name: owner.Name} })
		}
		pod.workload.Pods = v.extend(pod.workload.Pods, i)
		pod.digest()
		if pod.active && len(antiAffinityOf(object.Spec.Affinity)) > 0 {
			v.withAntiAffinity = append(v.withAntiAffinity, pod)
		}
		previous = pod
	}
	v.bindPods(nodeNames)
}

// bindPods puts each pod on its node. As a pass of its own, it finds the nodes still in the processor's caches.
func (v *View) bindPods(nodeNames []string) {
	counts := make([]int, len(v.nodes))
	for i, pod := range v.pods {
		if node := v.nodesByName[nodeNames[i]]; node != nil {
			pod.origin, pod.node = node, node
			counts[node.index]++
			pod.book(1)
		} else if nominated := v.nodesByName[pod.Status.NominatedNodeName]; nominated != nil && pod.active && !pod.terminating {
			nominated.nominees = append(nominated.nominees, pod)
		}
	}
	slots := make([]*Pod, len(v.pods))
	for i, node := range v.nodes {
		node.pods, slots = slots[:0:counts[i]], slots[counts[i]:]
	}
	for _, pod := range v.pods {
		if pod.node != nil {
			pod.node.pods = append(pod.node.pods, pod)
		}
	}
}

// extend appends the ith pod to a list. A list of neighbours is a part of v.pods, and takes no memory of its own.
func (v *View) extend(list []*Pod, i int) []*Pod {
	if from := i - len(list); len(list) == 0 || list[0] == v.pods[from] {
		return v.pods[from : i+1 : i+1]
	}
	return append(list, v.pods[i])
}
