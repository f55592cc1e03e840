// Package trim cuts pods, nodes and VMIs down to the parts that cluster.Fields
// names, and makes the parts that are equal in many objects one in memory.
package trim

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Object trims an object in place. Its parts may then be shared with other objects, so none may be
// changed. It is safe for concurrent use on different objects, and to trim one twice changes nothing.
func Object(object runtime.Object, keep cluster.Fields, annotations ...string) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	if keep == 0 {
		return
	}
	switch object := object.(type) {
	case *corev1.Pod:
		trimMeta(&object.ObjectMeta, annotations)
		trimPod(object, keep)
	case *corev1.Node:
		trimMeta(&object.ObjectMeta, annotations)
		trimNode(object)
	case *kubevirtv1.VirtualMachineInstance:
		trimMeta(&object.ObjectMeta, annotations)
		trimVMI(object)
	}
}

func trimMeta(meta *metav1.ObjectMeta, declared []string) {
	meta.Namespace, meta.GenerateName, meta.Finalizers = shareString(meta.Namespace), "", nil
	meta.Labels = shareMap(meta.Labels)
	meta.OwnerReferences = shareSlice(meta.OwnerReferences)
	var annotations map[string]string
	for key, value := range meta.Annotations {
		if keepsAnnotation(key) || cluster.CoversAnnotation(declared, key) {
			if annotations == nil {
				annotations = map[string]string{}
			}
			annotations[key] = value
		}
	}
	meta.Annotations = shareMap(annotations)
}

func keepsAnnotation(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	for _, domain := range []string{"kubernetes.io", "k8s.io", "kubevirt.io", "evenkeel.io"} {
		if rest, ok := strings.CutSuffix(prefix, domain); ok && (rest == "" || strings.HasSuffix(rest, ".")) {
			// That one holds the whole manifest.
			return key != corev1.LastAppliedConfigAnnotation
		}
	}
	return false
}

func trimNode(node *corev1.Node) {
	status := &node.Status
	*status = corev1.NodeStatus{
		Capacity: shareResources(status.Capacity), Allocatable: shareResources(status.Allocatable),
		Conditions: status.Conditions, Addresses: status.Addresses,
	}
}

func trimVMI(vmi *kubevirtv1.VirtualMachineInstance) {
	spec, status := &vmi.Spec, &vmi.Status
	var volumes []kubevirtv1.Volume
	for _, volume := range spec.Volumes {
		kept := kubevirtv1.Volume{Name: volume.Name, VolumeSource: kindOf(volume.VolumeSource)}
		kept.PersistentVolumeClaim, kept.DataVolume = volume.PersistentVolumeClaim, volume.DataVolume
		volumes = append(volumes, kept)
	}
	resources := spec.Domain.Resources
	resources.Requests, resources.Limits = shareResources(resources.Requests), shareResources(resources.Limits)
	*spec = kubevirtv1.VirtualMachineInstanceSpec{
		Domain:                    kubevirtv1.DomainSpec{CPU: spec.Domain.CPU, Memory: spec.Domain.Memory, Machine: spec.Domain.Machine, Resources: resources},
		NodeSelector:              shareMap(spec.NodeSelector),
		Affinity:                  sharePointer(spec.Affinity),
		Tolerations:               shareSlice(spec.Tolerations),
		TopologySpreadConstraints: shareSlice(spec.TopologySpreadConstraints),
		EvictionStrategy:          spec.EvictionStrategy,
		PriorityClassName:         spec.PriorityClassName,
		SchedulerName:             spec.SchedulerName,
		Architecture:              spec.Architecture,
		Volumes:                   volumes,
	}
	*status = kubevirtv1.VirtualMachineInstanceStatus{
		Phase: status.Phase, NodeName: shareString(status.NodeName), Conditions: status.Conditions, QOSClass: status.QOSClass,
		EvacuationNodeName: status.EvacuationNodeName, MigrationState: status.MigrationState, MigrationMethod: status.MigrationMethod,
		Machine: status.Machine, Memory: status.Memory, CurrentCPUTopology: status.CurrentCPUTopology,
	}
}
