package trim

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func trimPod(pod *corev1.Pod, keep cluster.Fields) {
	spec, status := &pod.Spec, &pod.Status
	*status = corev1.PodStatus{
		Phase:                      shareString(status.Phase),
		QOSClass:                   shareString(status.QOSClass),
		StartTime:                  status.StartTime,
		NominatedNodeName:          status.NominatedNodeName,
		Reason:                     status.Reason,
		Conditions:                 conditions(status.Conditions, keep),
		ContainerStatuses:          containerStatuses(status.ContainerStatuses, spec.Containers, keep),
		InitContainerStatuses:      containerStatuses(status.InitContainerStatuses, spec.InitContainers, keep),
		EphemeralContainerStatuses: containerStatuses(status.EphemeralContainerStatuses, nil, keep),
	}
	*spec = corev1.PodSpec{
		NodeName:                  shareString(spec.NodeName),
		SchedulerName:             shareString(spec.SchedulerName),
		PriorityClassName:         shareString(spec.PriorityClassName),
		Priority:                  shareNumber(spec.Priority),
		PreemptionPolicy:          spec.PreemptionPolicy,
		SchedulingGates:           spec.SchedulingGates,
		RuntimeClassName:          spec.RuntimeClassName,
		HostNetwork:               spec.HostNetwork,
		NodeSelector:              shareMap(spec.NodeSelector),
		Affinity:                  sharePointer(spec.Affinity),
		Tolerations:               shareSlice(spec.Tolerations),
		TopologySpreadConstraints: shareSlice(spec.TopologySpreadConstraints),
		Containers:                containers(spec.Containers, keep),
		InitContainers:            containers(spec.InitContainers, keep),
		Resources:                 sharePointer(spec.Resources),
		Overhead:                  shareResources(spec.Overhead),
		ResourceClaims:            spec.ResourceClaims,
		Volumes:                   volumes(spec.Volumes),
	}
}

func containers(all []corev1.Container, keep cluster.Fields) []corev1.Container {
	kept := make([]corev1.Container, len(all))
	for i := range all {
		c := &all[i]
		kept[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		if keep&cluster.ImageFields != 0 {
			kept[i].Image = c.Image
		}
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				kept[i].Ports = append(kept[i].Ports, port)
			}
		}
	}
	// Workloads that share nothing else often request the same.
	return shareSliceWith(kept, func(c *corev1.Container) {
		c.Resources.Requests, c.Resources.Limits = shareResources(c.Resources.Requests), shareResources(c.Resources.Limits)
	})
}

// volumes keeps a name only where it leads to a claim. Another may be random, and would keep replicas from sharing.
func volumes(all []corev1.Volume) []corev1.Volume {
	kept := make([]corev1.Volume, len(all))
	for i := range all {
		kept[i].VolumeSource = kindOf(all[i].VolumeSource)
		if all[i].PersistentVolumeClaim != nil || all[i].Ephemeral != nil {
			kept[i].Name, kept[i].PersistentVolumeClaim = all[i].Name, all[i].PersistentVolumeClaim
		}
	}
	return shareSlice(kept)
}

// kindOf takes a struct of pointers, of which one is set, and returns one in which the same points to nothing in particular.
func kindOf[Source corev1.VolumeSource | kubevirtv1.VolumeSource](source Source) Source {
	fields := reflect.ValueOf(&source).Elem()
	for i := range fields.NumField() {
		if field := fields.Field(i); field.Kind() == reflect.Pointer && !field.IsNil() {
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
	return source
}

func conditions(all []corev1.PodCondition, keep cluster.Fields) []corev1.PodCondition {
	if keep&cluster.StatusFields != 0 {
		return all
	}
	var kept []corev1.PodCondition
	for _, c := range all {
		// The scheduler does not reserve the requests of a resize that is infeasible.
		if c.Type == corev1.PodReady || c.Type == corev1.PodResizePending || c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			kept = append(kept, corev1.PodCondition{Type: shareString(c.Type), Status: shareString(c.Status), Reason: c.Reason, LastTransitionTime: c.LastTransitionTime})
		}
	}
	return kept
}

// containerStatuses keeps a container's resources only during a resize, when they differ from those in its spec.
func containerStatuses(all []corev1.ContainerStatus, specs []corev1.Container, keep cluster.Fields) []corev1.ContainerStatus {
	var kept []corev1.ContainerStatus
	for i := range all {
		status := &all[i]
		resizing := status.Resources != nil && slices.ContainsFunc(specs, func(c corev1.Container) bool {
			equal := func(list corev1.ResourceList) bool {
				return maps.EqualFunc(list, c.Resources.Requests, resource.Quantity.Equal)
			}
			return c.Name == status.Name && (!equal(status.Resources.Requests) || status.AllocatedResources != nil && !equal(status.AllocatedResources))
		})
		if !resizing && keep&cluster.StatusFields == 0 {
			continue
		}
		s := corev1.ContainerStatus{Name: shareString(status.Name)}
		if resizing {
			s.Resources, s.AllocatedResources = status.Resources, status.AllocatedResources
		}
		if keep&cluster.StatusFields != 0 {
			s.State, s.LastTerminationState = status.State, status.LastTerminationState
			s.Ready, s.Started, s.RestartCount = status.Ready, status.Started, status.RestartCount
		}
		kept = append(kept, s)
	}
	return kept
}
