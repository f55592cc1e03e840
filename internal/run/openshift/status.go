package openshift

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-io/descheduler/internal/run/loop"
)

// KubeDeschedulers is the resource that configures OpenShift's descheduler.
var KubeDeschedulers = schema.GroupVersionResource{Group: "operator.openshift.io", Version: "v1", Resource: "kubedeschedulers"}

// condition is OpenShift's, which unlike Kubernetes' has no generation of its own.
type condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}

type statusHolder struct {
	Status struct {
		ObservedGeneration int64       `json:"observedGeneration"`
		Conditions         []condition `json:"conditions"`
	} `json:"status"`
}

// WriteStatus tells, in the conditions of the resource that a cycle followed, how that went.
// It keeps other people's conditions, and makes no request if nothing has changed.
func WriteStatus(ctx context.Context, client dynamic.Interface, resource *unstructured.Unstructured, c loop.Cycle) error {
	var holder statusHolder
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(resource.Object, &holder); err != nil {
		return err
	}
	status := &holder.Status
	changed := status.ObservedGeneration != resource.GetGeneration()
	status.ObservedGeneration = resource.GetGeneration()
	for _, wanted := range conditionsOf(c) {
		i := slices.IndexFunc(status.Conditions, func(c condition) bool { return c.Type == wanted.Type })
		if i < 0 {
			i, status.Conditions = len(status.Conditions), append(status.Conditions, condition{})
		}
		old := status.Conditions[i]
		if wanted.LastTransitionTime = old.LastTransitionTime; old.Status != wanted.Status {
			wanted.LastTransitionTime = metav1.NewTime(c.Snapshot.Time)
		}
		status.Conditions[i], changed = wanted, changed || wanted != old
	}
	if !changed {
		return nil
	}
	patch, err := json.Marshal(holder)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = client.Resource(KubeDeschedulers).Namespace(resource.GetNamespace()).
		Patch(ctx, resource.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// conditionsOf leaves out all that differs from cycle to cycle, so that an idle one writes nothing.
func conditionsOf(c loop.Cycle) []condition {
	const fine = "AsExpected"
	available := condition{Type: "Available", Status: metav1.ConditionTrue, Reason: fine}
	acting := condition{Type: "Acting", Status: metav1.ConditionTrue, Reason: "Automatic"}
	configured := condition{Type: "TargetConfigControllerDegraded", Status: metav1.ConditionFalse, Reason: fine}
	degraded := condition{Type: "Degraded", Status: metav1.ConditionFalse, Reason: fine}
	degrade := func(reason, message string) {
		if degraded.Status == metav1.ConditionFalse {
			degraded.Status, degraded.Reason, degraded.Message = metav1.ConditionTrue, reason, message
		}
	}
	rest := func(reason, message string) {
		acting.Status, acting.Reason, acting.Message = metav1.ConditionFalse, reason, message
	}

	if err := c.Config.Invalid; err != nil {
		const longest = 4096
		message := err.Error()
		degrade("InvalidSpec", strings.ToValidUTF8(message[:min(len(message), longest)], ""))
		configured.Status, configured.Reason, configured.Message = degraded.Status, degraded.Reason, degraded.Message
	}
	switch {
	case c.Plan == nil:
		rest("InvalidSpec", "There is no usable spec.")
		available.Status, available.Reason, available.Message = acting.Status, acting.Reason, acting.Message
	case c.Config.DryRun:
		rest("DryRun", "Moves are only planned, until mode is Automatic and the resource is managed.")
	case c.History.Pause.On(c.Snapshot.Time):
		rest("Paused", "Moves are "+c.History.Pause.String()+".")
	case c.Paused() != nil:
		rest("Paused", "Too many moves in a row have failed. More are tried after some cycles.")
		degrade(acting.Reason, acting.Message)
	}
	for _, load := range c.Snapshot.Loads {
		if load.Error != "" {
			degrade("LoadUnknown", "No load can be read from "+string(load.Request.Source)+". The log says why.")
		}
	}
	if c.Plan != nil && len(c.Plan.Failures) > 0 {
		degrade("PluginFailed", c.Plan.Failures[0].Plugin+" failed. The log says why.")
	}
	return []condition{available, acting, degraded, configured}
}
