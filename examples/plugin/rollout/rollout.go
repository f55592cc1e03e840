// Package rollout is an evictor that moves a Deployment's pod as `kubectl rollout restart`
// does, so that with maxSurge a new pod is ready before the old one goes.
package rollout

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Plugin is Rollout. The descheduler's account must be able to patch Deployments.
var Plugin = framework.Define("Rollout", func(struct{}) (rollout, error) { return rollout{}, nil })

type rollout struct{}

func (rollout) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

// Claim leaves every other pod to the next evictor, or to the Eviction API.
func (rollout) Claim(_ *framework.Cycle, pod *cluster.Pod) (framework.Claim, bool) {
	return framework.Claim{Action: "Rollout", WholeWorkload: true}, pod.Deployment() != "" && pod.Active()
}

// Evict writes the pod's UID and not the time, so that a repeated request starts no second rollout.
func (rollout) Evict(ctx context.Context, clients framework.Clients, move framework.PlannedMove) (framework.Started, error) {
	patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"example.com/restarted-for": %q}}}}}`, move.UID)
	_, err := clients.Kubernetes.AppsV1().Deployments(move.Namespace).Patch(ctx, move.Deployment, types.MergePatchType, patch, metav1.PatchOptions{})
	return framework.Started{Background: true}, err
}
