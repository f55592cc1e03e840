package defaultevictor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
)

// systemCritical is the lowest priority of Kubernetes' own critical pods.
const systemCritical int32 = 2_000_000_000

const howToMoveVM = `: to let it migrate, annotate the VM's template with ` + consent.Evict +
	`: "true", or list the protection in DefaultEvictor's podProtections.disabledForVMs`

func (e *evictor) protect(r *refusals, view *cluster.View, pod *cluster.Pod, protection protection) {
	switch protection {
	case podsWithLocalStorage:
		protectLocalStorage(r, pod)
	case daemonSetPods:
		for i := range pod.OwnerReferences {
			if pod.OwnerReferences[i].Kind == "DaemonSet" {
				r.add(codeDaemonSetPod, "it belongs to a DaemonSet (protection DaemonSetPods)")
				break
			}
		}
	case systemCriticalPods:
		e.protectPriority(r, view, pod)
	case failedBarePods:
		if len(pod.OwnerReferences) == 0 && pod.Status.Phase == corev1.PodFailed {
			r.add(codeNoOwner, "it has failed and has no owner (protection FailedBarePods)")
		}
	case podsWithPVC:
		e.protectClaims(r, view, pod)
	case podsWithoutPDB:
		if !r.unreadable(view, cluster.Budgets) && !view.HasBudget(pod) {
			r.add(codeNoBudget, "no disruption budget selects it (protection PodsWithoutPDB)")
		}
	case podsWithResourceClaims:
		if len(pod.Spec.ResourceClaims) > 0 {
			r.add(codeResourceClaim, "it has resource claims (protection PodsWithResourceClaims)")
		}
	}
}

func protectLocalStorage(r *refusals, pod *cluster.Pod) {
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.EmptyDir == nil && volume.HostPath == nil:
			continue
		case pod.IsLauncher():
			r.add(codeLocalStorage, "its launcher pod has emptyDir volumes, as every VM's does (protection PodsWithLocalStorage)"+howToMoveVM)
		default:
			r.add(codeLocalStorage, "it has an emptyDir or hostPath volume (protection PodsWithLocalStorage)")
		}
		return
	}
}

func (e *evictor) protectClaims(r *refusals, view *cluster.View, pod *cluster.Pod) {
	classes := e.args.protectedClasses()
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		var why string
		switch claim := view.Claim(pod.Namespace, source.ClaimName); {
		case len(classes) == 0:
		case r.unreadable(view, cluster.Claims):
			return
		case claim == nil:
			why = ", which was not found"
		case claim.Spec.StorageClassName == nil || *claim.Spec.StorageClassName == "":
			why = ", which has no storage class"
		case slices.Contains(classes, storageClass{Name: *claim.Spec.StorageClassName}):
			why = " of storage class " + *claim.Spec.StorageClassName
		default:
			continue
		}
		format := "it uses the volume claim %s%s (protection PodsWithPVC)"
		if pod.IsLauncher() {
			format += howToMoveVM
		}
		r.add(codeVolumeClaim, format, source.ClaimName, why)
		return
	}
}

// threshold is priorityThreshold, resolved for one cycle.
type threshold struct {
	value int32
	// unknown says why there is no value.
	unknown refusals
}

func (e *evictor) protectPriority(r *refusals, view *cluster.View, pod *cluster.Pod) {
	if pod.Priority() >= systemCritical {
		r.add(codeSystemCritical, "it has a system-critical priority (protection SystemCriticalPods)")
		return
	}
	if e.threshold == nil {
		e.threshold = resolveThreshold(view, e.args.PriorityThreshold)
	}
	*r = append(*r, e.threshold.unknown...)
	if pod.Spec.Priority != nil && pod.Priority() >= e.threshold.value {
		r.add(codePriorityThreshold, "its priority, %d, is not below priorityThreshold (%d)", pod.Priority(), e.threshold.value)
	}
}

func resolveThreshold(view *cluster.View, given *priorityThreshold) *threshold {
	t := &threshold{value: systemCritical}
	switch {
	case given == nil:
	case given.Value != nil:
		t.value = *given.Value
	case given.Name != "" && !t.unknown.unreadable(view, cluster.PriorityClasses):
		for _, class := range view.Snapshot().PriorityClasses {
			if class.Name == given.Name {
				return &threshold{value: class.Value}
			}
		}
		t.unknown.add(codePriorityThreshold, "priorityThreshold names the PriorityClass %q, which does not exist", given.Name)
	}
	return t
}
