// Package cluster holds what is known about a cluster at one instant, and the
// indexed view of it that answers "does it fit there, and if not why".
package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// Snapshot is everything that planning may know. Its objects are shared with
// caches and with other cycles, so nobody may change them. Order does not matter.
type Snapshot struct {
	// Time is the planner's only clock.
	Time time.Time `json:"time"`

	Nodes           []*corev1.Node                  `json:"nodes,omitempty"`
	Pods            []*corev1.Pod                   `json:"pods,omitempty"`
	Namespaces      []*corev1.Namespace             `json:"namespaces,omitempty"`
	PriorityClasses []*schedulingv1.PriorityClass   `json:"priorityClasses,omitempty"`
	Budgets         []*policyv1.PodDisruptionBudget `json:"budgets,omitempty"`
	Claims          []*corev1.PersistentVolumeClaim `json:"claims,omitempty"`
	Volumes         []*corev1.PersistentVolume      `json:"volumes,omitempty"`
	// CSINodes and Quotas are empty, not Unreadable, if the account may not read them.
	CSINodes []*storagev1.CSINode    `json:"csiNodes,omitempty"`
	Quotas   []*corev1.ResourceQuota `json:"quotas,omitempty"`

	VMIs       []*kubevirtv1.VirtualMachineInstance          `json:"vmis,omitempty"`
	Migrations []*kubevirtv1.VirtualMachineInstanceMigration `json:"migrations,omitempty"`
	KubeVirt   KubeVirt                                      `json:"kubeVirt,omitzero"`

	// Extra holds the objects that plugins asked for in Needs.Resources.
	Extra map[Resource][]*unstructured.Unstructured `json:"extra,omitempty"`
	// Unreadable says why a resource could not be read. A resource that the cluster does not serve is merely empty.
	Unreadable map[Resource]string `json:"unreadable,omitempty"`
	// MissingAnnotations are those of Needs.Annotations that a file was saved without.
	MissingAnnotations []string `json:"missingAnnotations,omitempty"`

	// Loads answers the requests in Needs.Loads.
	Loads   []*Load `json:"loads,omitempty"`
	History History `json:"history,omitzero"`
}

// KubeVirt describes the cluster's KubeVirt installation.
type KubeVirt struct {
	// Resource is the KubeVirt custom resource, or nil if there is none or it is unreadable.
	Resource *kubevirtv1.KubeVirt `json:"resource,omitempty"`
	// CannotAim says why a migration cannot be given a destination, as before KubeVirt 1.6. It is empty if it can.
	CannotAim string `json:"cannotAim,omitempty"`
}

// Resource names a kind of object as kubectl does: its plural, then a dot and its group if it has one.
type Resource string

// The resources that every snapshot holds.
const (
	Nodes           Resource = "nodes"
	Pods            Resource = "pods"
	Namespaces      Resource = "namespaces"
	PriorityClasses Resource = "priorityclasses.scheduling.k8s.io"
	Budgets         Resource = "poddisruptionbudgets.policy"
	Claims          Resource = "persistentvolumeclaims"
	Volumes         Resource = "persistentvolumes"
	CSINodes        Resource = "csinodes.storage.k8s.io"
	Quotas          Resource = "resourcequotas"
	VMIs            Resource = "virtualmachineinstances.kubevirt.io"
	Migrations      Resource = "virtualmachineinstancemigrations.kubevirt.io"
	KubeVirts       Resource = "kubevirts.kubevirt.io"
)
