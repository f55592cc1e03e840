package upstream

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// objects returns the snapshot's objects of one kind: typed for those that every snapshot holds, else unstructured.
// An error fails the plugin, since a lister has no way to tell it from an empty list.
func (h *handle) objects(kind schema.GroupVersionResource) ([]metav1.Object, error) {
	h.looked.Store(true)
	view := h.view()
	s := view.Snapshot()
	resource := cluster.Resource(kind.GroupResource().String())
	if reason, unreadable := view.Unreadable(resource); unreadable {
		return nil, h.fail(fmt.Errorf("%s", reason))
	}
	switch kind {
	case corev1.SchemeGroupVersion.WithResource("nodes"):
		// The view's nodes lack our own taints.
		nodes := make([]metav1.Object, len(view.Nodes()))
		for i, node := range view.Nodes() {
			nodes[i] = node.Node
		}
		return nodes, nil
	case corev1.SchemeGroupVersion.WithResource("pods"):
		return asObjects(s.Pods), nil
	case corev1.SchemeGroupVersion.WithResource("namespaces"):
		return asObjects(s.Namespaces), nil
	case corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"):
		return asObjects(s.Claims), nil
	case corev1.SchemeGroupVersion.WithResource("persistentvolumes"):
		return asObjects(s.Volumes), nil
	case policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"):
		return asObjects(s.Budgets), nil
	case schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"):
		return asObjects(s.PriorityClasses), nil
	}
	if !slices.Contains(h.plugin.Needs.Resources, kind) {
		return nil, h.fail(fmt.Errorf("it reads %s, which it did not declare: add {Group: %q, Version: %q, Resource: %q} to Needs.Resources in its upstream.Plugin",
			resource, kind.Group, kind.Version, kind.Resource))
	}
	return asObjects(s.Extra[resource]), nil
}

func asObjects[T metav1.Object](typed []T) []metav1.Object {
	objects := make([]metav1.Object, len(typed))
	for i, object := range typed {
		objects[i] = object
	}
	return objects
}
