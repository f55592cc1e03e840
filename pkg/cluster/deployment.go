package cluster

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

// Deployment returns the name of the pod's Deployment, or "". It outlasts a rollout, which the pod's Workload does not.
func (p *Pod) Deployment() string {
	if p.workload.Kind != "ReplicaSet" {
		return ""
	}
	// A Deployment names each ReplicaSet after itself and the hash that it labels the pods with.
	hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if name, found := strings.CutSuffix(p.workload.Name, hash); found && hash != "" {
		return strings.TrimSuffix(name, "-")
	}
	return ""
}
