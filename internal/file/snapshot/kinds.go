package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// kind ties a kind of object to its place in a snapshot.
type kind struct {
	schema.GroupVersionKind
	resource   cluster.Resource
	namespaced bool
	kept       fieldMask

	fresh func() metav1.Object
	list  func(*cluster.Snapshot) []metav1.Object
	add   func(*cluster.Snapshot, metav1.Object)
}

const (
	clusterWide = false
	namespaced  = true
)

var kinds = []*kind{
	listed(corev1.SchemeGroupVersion.WithKind("Node"), cluster.Nodes, clusterWide, keptOfNodes,
		func(s *cluster.Snapshot) *[]*corev1.Node { return &s.Nodes }),
	listed(corev1.SchemeGroupVersion.WithKind("Namespace"), cluster.Namespaces, clusterWide, keptOfNamespaces,
		func(s *cluster.Snapshot) *[]*corev1.Namespace { return &s.Namespaces }),
	listed(schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), cluster.PriorityClasses, clusterWide, keptOfPriorityClasses,
		func(s *cluster.Snapshot) *[]*schedulingv1.PriorityClass { return &s.PriorityClasses }),
	listed(corev1.SchemeGroupVersion.WithKind("Pod"), cluster.Pods, namespaced, keptOfPods,
		func(s *cluster.Snapshot) *[]*corev1.Pod { return &s.Pods }),
	listed(policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), cluster.Budgets, namespaced, keptOfBudgets,
		func(s *cluster.Snapshot) *[]*policyv1.PodDisruptionBudget { return &s.Budgets }),
	listed(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), cluster.Claims, namespaced, keptOfClaims,
		func(s *cluster.Snapshot) *[]*corev1.PersistentVolumeClaim { return &s.Claims }),
	listed(corev1.SchemeGroupVersion.WithKind("PersistentVolume"), cluster.Volumes, clusterWide, keptOfVolumes,
		func(s *cluster.Snapshot) *[]*corev1.PersistentVolume { return &s.Volumes }),
	listed(kubevirtv1.VirtualMachineInstanceGroupVersionKind, cluster.VMIs, namespaced, keptOfVMIs,
		func(s *cluster.Snapshot) *[]*kubevirtv1.VirtualMachineInstance { return &s.VMIs }),
	listed(kubevirtv1.VirtualMachineInstanceMigrationGroupVersionKind, cluster.Migrations, namespaced, keptOfMigrations,
		func(s *cluster.Snapshot) *[]*kubevirtv1.VirtualMachineInstanceMigration { return &s.Migrations }),
	{
		GroupVersionKind: kubevirtv1.KubeVirtGroupVersionKind, resource: cluster.KubeVirts, namespaced: true, kept: newFieldMask(keptOfKubeVirts),
		fresh: func() metav1.Object { return &kubevirtv1.KubeVirt{} },
		add:   func(s *cluster.Snapshot, o metav1.Object) { s.KubeVirt.Resource = o.(*kubevirtv1.KubeVirt) },
		list: func(s *cluster.Snapshot) []metav1.Object {
			if s.KubeVirt.Resource == nil {
				return nil
			}
			return []metav1.Object{s.KubeVirt.Resource}
		},
	},
}

// keptOfOthers is for the kinds that plugins ask for. Nothing is known of what their other fields hold.
var keptOfOthers = newFieldMask("")

func listed[T any, P interface {
	*T
	metav1.Object
}](gvk schema.GroupVersionKind, resource cluster.Resource, namespaced bool, kept string, field func(*cluster.Snapshot) *[]P) *kind {
	return &kind{
		GroupVersionKind: gvk, resource: resource, namespaced: namespaced, kept: newFieldMask(kept),
		fresh: func() metav1.Object { return P(new(T)) },
		add:   func(s *cluster.Snapshot, o metav1.Object) { *field(s) = append(*field(s), o.(P)) },
		list: func(s *cluster.Snapshot) []metav1.Object {
			objects := make([]metav1.Object, len(*field(s)))
			for i, object := range *field(s) {
				objects[i] = object
			}
			return objects
		},
	}
}

func kindOf(gk schema.GroupKind) *kind {
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.GroupKind() == gk }); i >= 0 {
		return kinds[i]
	}
	return nil
}
