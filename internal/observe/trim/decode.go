package trim

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	containerLists = "Containers InitContainers"
	statusLists    = "ContainerStatuses InitContainerStatuses"
	eachStatus     = "Status.ContainerStatuses Status.InitContainerStatuses"
)

var (
	// unusedOfPod is the bulk of what Object drops from every pod.
	unusedOfPod = wireMask{}.
			dropping("ObjectMeta", "ManagedFields GenerateName Finalizers").
			dropping("Spec", "SecurityContext ImagePullSecrets ServiceAccountName DeprecatedServiceAccount RestartPolicy DNSPolicy").
			dropping("Spec.Containers Spec.InitContainers", fieldsBut[corev1.Container]("Name Image Ports Resources RestartPolicy")).
			dropping("Spec.Volumes.VolumeSource.Projected", "Sources").
			dropping("Status", "HostIP HostIPs PodIP PodIPs").
			dropping(eachStatus, "Image ImageID ContainerID VolumeMounts User")

	// These two split a pod into its containers, as they are kept without StatusFields, and the rest.
	withoutContainers = wireMask{}.dropping("Spec", containerLists).dropping("Status", statusLists)
	onlyContainers    = wireMask{}.
				dropping("ObjectMeta", fieldsBut[metav1.ObjectMeta]("")).
				dropping("Spec", fieldsBut[corev1.PodSpec](containerLists)).
				dropping("Status", fieldsBut[corev1.PodStatus](statusLists)).
				dropping(eachStatus, fieldsBut[corev1.ContainerStatus]("Name Resources AllocatedResources"))
)

// AppendPod appends a pod's protobuf encoding, without most of what Object would drop for any Fields but 0.
// Decoding those parts only to drop them would take most of the time of a start.
func AppendPod(to, encoded []byte) ([]byte, error) { return unusedOfPod.appendKept(to, encoded) }

// PodDecoder decodes and trims the pods of a list. Replicas follow one another there,
// so it takes a pod's containers from the pod before if they are encoded alike.
type PodDecoder struct {
	// Keep must have some Fields.
	Keep cluster.Needs

	previous                    *corev1.Pod
	previousContainers, scratch []byte
}

// Decode returns the pod that Object would make of a protobuf encoding.
func (d *PodDecoder) Decode(encoded []byte) (_ *corev1.Pod, err error) {
	if d.scratch, err = onlyContainers.appendKept(d.scratch[:0], encoded); err != nil {
		return nil, err
	}
	replica := d.previous != nil && d.Keep.Fields&cluster.StatusFields == 0 && bytes.Equal(d.scratch, d.previousContainers)
	if replica {
		if d.scratch, err = withoutContainers.appendKept(d.scratch[:0], encoded); err != nil {
			return nil, err
		}
		encoded = d.scratch
	}
	pod := &corev1.Pod{}
	if err := pod.Unmarshal(encoded); err != nil {
		return nil, err
	}
	Object(pod, d.Keep.Fields, d.Keep.Annotations...)
	if replica {
		pod.Spec.Containers, pod.Spec.InitContainers = d.previous.Spec.Containers, d.previous.Spec.InitContainers
		pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = d.previous.Status.ContainerStatuses, d.previous.Status.InitContainerStatuses
	} else {
		d.previous, d.previousContainers, d.scratch = pod, d.scratch, d.previousContainers
	}
	return pod, nil
}
