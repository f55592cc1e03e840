package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	targetField = "addedNodeSelector"
	tooOld      = "this KubeVirt's migrations have no " + targetField + ", which came with 1.6"

	// The trial has a field that no KubeVirt knows. A strict server so refuses it while decoding,
	// before any webhook is asked, and lists every field that it does not know.
	controlField   = "evenkeelTrial"
	trialMigration = `{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstanceMigration", "metadata": {"name": "evenkeel-trial"},
		"spec": {"vmiName": "evenkeel-trial", "` + targetField + `": {"kubernetes.io/hostname": "none"}, "` + controlField + `": true}}`
)

var firstWithTargeting = version.MajorMinor(1, 6)

// targetSupport finds out whether a migration can be given a destination, once for each version of KubeVirt.
type targetSupport struct {
	api      *api
	readOnly bool

	// answer holds for as long as KubeVirt reports what is in installed, if settled is set.
	installed [3]string
	answer    string
	settled   bool
}

// finding is what one way of asking showed.
type finding int

const (
	inconclusive finding = iota
	// lax is a schema that takes any field, and so tells nothing about this one.
	lax
	can
	cannot
)

func (a *targetSupport) whyNot(ctx context.Context, snapshot *cluster.Snapshot) string {
	if len(snapshot.VMIs) == 0 {
		return ""
	}
	var installed [3]string
	if resource := snapshot.KubeVirt.Resource; resource != nil {
		installed = [3]string{resource.Status.ObservedKubeVirtVersion, resource.Status.TargetKubeVirtVersion, resource.Status.ObservedDeploymentID}
	}
	if !a.settled || installed != a.installed {
		a.installed = installed
		a.answer, a.settled = a.findOut(ctx, snapshot.VMIs[0].Namespace, installed[0])
	}
	return a.answer
}

// findOut tries a dry run and the published schema. Both show the same CRD, so an account that
// may do only one of them comes to the same answer. The reported version is a last resort.
func (a *targetSupport) findOut(ctx context.Context, namespace, reported string) (whyNot string, settled bool) {
	ways := []func() (finding, error){
		func() (finding, error) { return a.tryDryRun(ctx, namespace) },
		func() (finding, error) { return a.readSchema(ctx) },
	}
	if a.readOnly {
		slices.Reverse(ways)
	}
	settled = true
	best := inconclusive
	for _, way := range ways {
		found, err := way()
		if err != nil {
			klog.FromContext(ctx).V(2).Info("Could not ask whether migrations can be given a target node", "err", err)
			settled = settled && apierrors.IsForbidden(err)
		}
		if best = max(best, found); best != inconclusive {
			settled = true
			break
		}
	}
	parsed, err := version.ParseGeneric(reported)
	switch {
	case best == cannot || best != can && err == nil && parsed.LessThan(firstWithTargeting):
		return tooOld, settled
	case best != inconclusive || err == nil:
		return "", settled
	}
	return fmt.Sprintf("neither a dry run, the published schema nor the version %q shows whether migrations have %s", reported, targetField), settled
}

func (a *targetSupport) tryDryRun(ctx context.Context, namespace string) (finding, error) {
	err := a.api.kubeVirt.Post().Namespace(namespace).Resource("virtualmachineinstancemigrations").
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(trialMigration)).
		Timeout(requestTimeout).MaxRetries(0).Do(ctx).Error()
	unknown := func(field string) bool { return strings.Contains(err.Error(), `unknown field "spec.`+field+`"`) }
	switch {
	case err == nil:
		return lax, nil
	case unknown(targetField):
		return cannot, nil
	case unknown(controlField):
		return can, nil
	case apierrors.IsBadRequest(err) || apierrors.IsInvalid(err):
		return lax, nil
	}
	return inconclusive, err
}

func (a *targetSupport) readSchema(ctx context.Context) (finding, error) {
	data, err := a.api.kubeVirt.Get().AbsPath("/openapi/v3/apis", kubeVirtVersion.String()).Timeout(requestTimeout).Do(ctx).Raw()
	if err != nil {
		return inconclusive, err
	}
	var published struct {
		Components struct {
			Schemas struct {
				Migration *struct {
					Properties struct {
						Spec struct {
							Open       bool                `json:"x-kubernetes-preserve-unknown-fields"`
							Properties map[string]struct{} `json:"properties"`
						} `json:"spec"`
					} `json:"properties"`
				} `json:"io.kubevirt.v1.VirtualMachineInstanceMigration"`
			} `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(data, &published); err != nil || published.Components.Schemas.Migration == nil {
		return inconclusive, err
	}
	spec := published.Components.Schemas.Migration.Properties.Spec
	if _, known := spec.Properties[targetField]; known {
		return can, nil
	}
	if spec.Open || len(spec.Properties) == 0 {
		return lax, nil
	}
	return cannot, nil
}
