package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// QuotaExceeded is the code for a VM whose target pod a ResourceQuota would refuse.
const QuotaExceeded Code = "QuotaExceeded"

// Quotas returns the resource quotas of a namespace, sorted by name.
func (v *View) Quotas(namespace string) []*corev1.ResourceQuota {
	if v.quotas == nil && len(v.snapshot.Quotas) > 0 {
		v.quotas = map[string][]*corev1.ResourceQuota{}
		byName := func(a, b *corev1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) }
		for _, quota := range slices.SortedFunc(slices.Values(v.snapshot.Quotas), byName) {
			v.quotas[quota.Namespace] = append(v.quotas[quota.Namespace], quota)
		}
	}
	return v.quotas[namespace]
}

// CheckQuotas says why a running VM's target pod, which counts beside its launcher, would be refused. The
// waits are for quotas that will have room once the namespace's moves, in flight or accepted, have ended.
func (v *View) CheckQuotas(launcher *Pod) (refusals, waits []Reason) {
	for _, quota := range v.Quotas(launcher.Namespace) {
		if launcher.vm == nil || !inScope(quota, launcher) {
			continue
		}
		hard := quota.Spec.Hard
		if len(hard) == 0 {
			hard = quota.Status.Hard
		}
		for _, name := range slices.Sorted(maps.Keys(hard)) {
			need := v.targetUsage(launcher, name)
			if need.value == 0 {
				continue
			}
			free := need.of(hard, name) - need.of(quota.Status.Used, name)
			now, later := v.quotaLeft(quota, name, free)
			switch {
			case need.value > later:
				refusals = append(refusals, Because(QuotaExceeded, "its target pod needs %s of %s, and the quota %s has %s left",
					need, name, quota.Name, amount{need.name, max(0, later)}))
			case need.value > now:
				waits = append(waits, Because(QuotaExceeded, "the quota %s has no %s for its target pod until other migrations end", quota.Name, name))
			}
		}
	}
	return refusals, waits
}

// quotaLeft corrects what a quota's status leaves free: now for the target pods that are yet to be made, and later for the launchers that will end.
func (v *View) quotaLeft(quota *corev1.ResourceQuota, name corev1.ResourceName, free int64) (now, later int64) {
	now, later = free, free
	for _, flight := range v.flights {
		pod := flight.Pod
		if pod.vm == nil || pod.Namespace != quota.Namespace || !inScope(quota, pod) {
			continue
		}
		if slices.ContainsFunc(pod.vm.launchers, func(other *Pod) bool { return other != pod && other.active }) {
			later += v.targetUsage(pod, name).value
		} else if flight.To != flight.From {
			now -= v.targetUsage(pod, name).value
		}
	}
	return now, later
}

// of returns an entry of a list in the amount's own unit.
func (a amount) of(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if a.name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// targetUsage returns what a VM's migration takes of an entry of a quota.
func (v *View) targetUsage(launcher *Pod, entry corev1.ResourceName) amount {
	requests := &v.successorOf(launcher).requests
	if limited, ok := strings.CutPrefix(string(entry), "limits."); ok {
		// KubeVirt gives a pod the limits that a quota demands, which are at least its requests.
		name := corev1.ResourceName(limited)
		limits := resourcesOf(resourcehelper.PodLimits(launcher.Pod, resourcehelper.PodResourcesOptions{}))
		return amount{name, requests.get(name) + max(0, limits.get(name)-launcher.requests.get(name))}
	}
	name := corev1.ResourceName(strings.TrimPrefix(strings.TrimPrefix(string(entry), "requests."), "count/"))
	switch claim := v.replacedClaim(launcher); {
	case name == "virtualmachineinstancemigrations.kubevirt.io", claim != nil && name == corev1.ResourcePersistentVolumeClaims:
		return amount{name, 1}
	case claim != nil && name == corev1.ResourceStorage:
		return amount{name, claim.Spec.Resources.Requests.Storage().Value()}
	}
	return amount{name, requests.get(name)}
}

// inScope reports whether a quota counts a launcher, which has requests and no deadline.
func inScope(quota *corev1.ResourceQuota, launcher *Pod) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, name := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		scopes = append(scopes, selector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		if scope.ScopeName != corev1.ResourceQuotaScopePriorityClass {
			return scope.ScopeName != corev1.ResourceQuotaScopeNotTerminating && scope.ScopeName != corev1.ResourceQuotaScopeNotBestEffort
		}
		class := launcher.Spec.PriorityClassName
		matches := class != "" && (len(scope.Values) == 0 || slices.Contains(scope.Values, class))
		return matches != (scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpExists)
	})
}
