// Package kinds lists the kinds of object that a snapshot holds, and the fields that are
// read from each. The watches, the files and doctor's check of permissions all go by it.
package kinds

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Object is an object of any of the kinds.
type Object interface {
	metav1.Object
	runtime.Object
}

// Kind ties a kind of object to its place in a snapshot.
type Kind struct {
	schema.GroupVersionKind
	Resource   cluster.Resource
	Namespaced bool
	// Fields are the paths that a file keeps, beside CommonFields.
	Fields string
	// OptionalFor is set if planning goes on as though there were none of a kind that it may not read.
	// It says what they are read for.
	OptionalFor string

	New  func() Object
	List func(*cluster.Snapshot) []Object
	Add  func(*cluster.Snapshot, ...runtime.Object)
}

const (
	clusterWide = false
	namespaced  = true
)

// All are the kinds, in the order of a file.
var All = []*Kind{
	listed(corev1.SchemeGroupVersion.WithKind("Node"), cluster.Nodes, clusterWide, nodeFields,
		func(s *cluster.Snapshot) *[]*corev1.Node { return &s.Nodes }),
	listed(corev1.SchemeGroupVersion.WithKind("Namespace"), cluster.Namespaces, clusterWide, namespaceFields,
		func(s *cluster.Snapshot) *[]*corev1.Namespace { return &s.Namespaces }),
	listed(schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), cluster.PriorityClasses, clusterWide, priorityClassFields,
		func(s *cluster.Snapshot) *[]*schedulingv1.PriorityClass { return &s.PriorityClasses }),
	listed(corev1.SchemeGroupVersion.WithKind("Pod"), cluster.Pods, namespaced, podFields,
		func(s *cluster.Snapshot) *[]*corev1.Pod { return &s.Pods }),
	listed(policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), cluster.Budgets, namespaced, budgetFields,
		func(s *cluster.Snapshot) *[]*policyv1.PodDisruptionBudget { return &s.Budgets }),
	listed(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), cluster.Claims, namespaced, claimFields,
		func(s *cluster.Snapshot) *[]*corev1.PersistentVolumeClaim { return &s.Claims }),
	listed(corev1.SchemeGroupVersion.WithKind("PersistentVolume"), cluster.Volumes, clusterWide, volumeFields,
		func(s *cluster.Snapshot) *[]*corev1.PersistentVolume { return &s.Volumes }),
	listed(storagev1.SchemeGroupVersion.WithKind("CSINode"), cluster.CSINodes, clusterWide, csiNodeFields,
		func(s *cluster.Snapshot) *[]*storagev1.CSINode { return &s.CSINodes }).
		optionalFor("know how many volumes a node can attach"),
	listed(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), cluster.Quotas, namespaced, quotaFields,
		func(s *cluster.Snapshot) *[]*corev1.ResourceQuota { return &s.Quotas }).
		optionalFor("know whether a quota has room for a VM's migration"),
	listed(kubevirtv1.VirtualMachineInstanceGroupVersionKind, cluster.VMIs, namespaced, vmiFields,
		func(s *cluster.Snapshot) *[]*kubevirtv1.VirtualMachineInstance { return &s.VMIs }),
	listed(kubevirtv1.VirtualMachineInstanceMigrationGroupVersionKind, cluster.Migrations, namespaced, migrationFields,
		func(s *cluster.Snapshot) *[]*kubevirtv1.VirtualMachineInstanceMigration { return &s.Migrations }),
	{
		GroupVersionKind: kubevirtv1.KubeVirtGroupVersionKind, Resource: cluster.KubeVirts, Namespaced: true, Fields: kubeVirtFields,
		New: func() Object { return &kubevirtv1.KubeVirt{} },
		Add: addKubeVirt,
		List: func(s *cluster.Snapshot) []Object {
			if s.KubeVirt.Resource == nil {
				return nil
			}
			return []Object{s.KubeVirt.Resource}
		},
	},
}

// Of returns the kind of that name, or nil.
func Of(name schema.GroupKind) *Kind {
	if i := slices.IndexFunc(All, func(k *Kind) bool { return k.GroupKind() == name }); i >= 0 {
		return All[i]
	}
	return nil
}

// Plural is the resource's name without its group.
func (k *Kind) Plural() string { return schema.ParseGroupResource(string(k.Resource)).Resource }

// addKubeVirt keeps the oldest resource, as KubeVirt's operator ignores any later one.
func addKubeVirt(s *cluster.Snapshot, objects ...runtime.Object) {
	for _, object := range objects {
		added, kept := object.(*kubevirtv1.KubeVirt), s.KubeVirt.Resource
		if kept == nil || cmp.Or(added.CreationTimestamp.Compare(kept.CreationTimestamp.Time), cmp.Compare(added.UID, kept.UID)) < 0 {
			s.KubeVirt.Resource = added
		}
	}
}

func listed[T any, P interface {
	*T
	Object
}](gvk schema.GroupVersionKind, resource cluster.Resource, namespaced bool, fields string, place func(*cluster.Snapshot) *[]P) *Kind {
	return &Kind{
		GroupVersionKind: gvk, Resource: resource, Namespaced: namespaced, Fields: fields,
		New: func() Object { return P(new(T)) },
		Add: func(s *cluster.Snapshot, objects ...runtime.Object) {
			list := slices.Grow(*place(s), len(objects))
			for _, object := range objects {
				list = append(list, object.(P))
			}
			*place(s) = list
		},
		List: func(s *cluster.Snapshot) []Object {
			objects := make([]Object, len(*place(s)))
			for i, object := range *place(s) {
				objects[i] = object
			}
			return objects
		},
	}
}

func (k *Kind) optionalFor(use string) *Kind {
	k.OptionalFor = use
	return k
}
