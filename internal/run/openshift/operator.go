package openshift

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const operatorNamespace = "openshift-kube-descheduler-operator"

// Rival returns an error if OpenShift's own descheduler runs, or the operator that would start it.
// It follows the same resource, so that each move would be made twice, and the status fought over.
func Rival(snapshot *cluster.Snapshot) error {
	var rival *corev1.Pod
	for _, pod := range snapshot.Pods {
		if pod.Namespace != operatorNamespace || pod.Labels["app.kubernetes.io/name"] == "evenkeel" ||
			pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		if (pod.Labels["app"] == "descheduler" || pod.Labels["name"] == "descheduler-operator") && (rival == nil || pod.Name < rival.Name) {
			rival = pod
		}
	}
	if rival == nil {
		return nil
	}
	return fmt.Errorf("OpenShift's own descheduler is installed (pod %s/%s): remove its operator and its Deployment to hand over", rival.Namespace, rival.Name)
}
