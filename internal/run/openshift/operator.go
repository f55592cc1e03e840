package openshift

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const operatorNamespace = "openshift-kube-descheduler-operator"

// IsSoftTainter reports whether a pod is OpenShift's soft tainter, which has a Deployment of its own
// and writes the same taints as we do. Its label is misspelled at the source.
func IsSoftTainter(pod *corev1.Pod) bool {
	return pod.Namespace == operatorNamespace && pod.Labels["app"] == "softtainer"
}

// Rival returns an error if OpenShift's own descheduler or soft tainter runs, or the operator that would start them.
// They follow the same resource, so that each move would be made twice, and the taints and the status fought over.
func Rival(snapshot *cluster.Snapshot) error {
	var rival *corev1.Pod
	for _, pod := range snapshot.Pods {
		if pod.Namespace != operatorNamespace || pod.Labels["app.kubernetes.io/name"] == "evenkeel" ||
			pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		isRival := pod.Labels["app"] == "descheduler" || pod.Labels["name"] == "descheduler-operator" || IsSoftTainter(pod)
		if isRival && (rival == nil || pod.Name < rival.Name) {
			rival = pod
		}
	}
	if rival == nil {
		return nil
	}
	return fmt.Errorf("OpenShift's own descheduler is installed (pod %s/%s): remove its operator, and its Deployments descheduler and softtainter, to hand over", rival.Namespace, rival.Name)
}
