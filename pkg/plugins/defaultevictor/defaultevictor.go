// Package defaultevictor holds DefaultEvictor, the filter that every profile has.
// It keeps system pods, pods with local state and those that the user set aside where they are.
package defaultevictor

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// Plugin is DefaultEvictor. It cannot be disabled.
var Plugin = framework.Define("DefaultEvictor", build).Required()

const (
	codeMirrorPod            cluster.Code = "MirrorPod"
	codeStaticPod            cluster.Code = "StaticPod"
	codeTerminating          cluster.Code = "Terminating"
	codeOptedOut             cluster.Code = "OptedOut"
	codeNamespaceExcluded    cluster.Code = "NamespaceExcluded"
	codeNamespaceNotSelected cluster.Code = "NamespaceNotSelected"
	codeNotAVM               cluster.Code = "NotAVM"
	codeNotSelected          cluster.Code = "NotSelected"
	codeNoOwner              cluster.Code = "NoOwner"
	codeTooFewReplicas       cluster.Code = "TooFewReplicas"
	codeTooYoung             cluster.Code = "TooYoung"

	codeLocalStorage      cluster.Code = "LocalStorage"
	codeDaemonSetPod      cluster.Code = "DaemonSetPod"
	codeSystemCritical    cluster.Code = "SystemCritical"
	codePriorityThreshold cluster.Code = "PriorityThreshold"
	codeVolumeClaim       cluster.Code = "VolumeClaim"
	codeNoBudget          cluster.Code = "NoBudget"
	codeResourceClaim     cluster.Code = "ResourceClaim"
)

const configSourceAnnotation = "kubernetes.io/config.source"

type evictor struct {
	args             pluginArgs
	forPods, forVMs  []protection
	pods, namespaces labels.Selector
	nodes            labels.Selector
	// threshold is nil until the cycle's first pod needs it.
	threshold *threshold
}

func build(args pluginArgs) (*evictor, error) {
	e := &evictor{args: args, forPods: args.protections()}
	e.forVMs = slices.DeleteFunc(args.protections(), func(p protection) bool {
		return slices.Contains(args.PodProtections.DisabledForVMs, p)
	})
	var podsErr, namespacesErr, nodesErr error
	e.pods, podsErr = selectorOrAll(args.LabelSelector)
	e.namespaces, namespacesErr = selectorOrAll(args.NamespaceLabelSelector)
	e.nodes, nodesErr = labels.Parse(args.NodeSelector)
	return e, errors.Join(podsErr, namespacesErr, nodesErr)
}

func selectorOrAll(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

func (*evictor) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (e *evictor) NodeFit() (labels.Selector, bool) { return e.nodes, e.args.NodeFit }

// refusals gathers reasons. It stays nil for a pod that passes, which then costs no allocation.
type refusals []cluster.Reason

func (r *refusals) add(code cluster.Code, format string, args ...any) {
	*r = append(*r, cluster.Because(code, format, args...))
}

// unreadable reports whether a resource could not be read, and adds that as a reason.
func (r *refusals) unreadable(view *cluster.View, resource cluster.Resource) bool {
	reason, unreadable := view.Unreadable(resource)
	if unreadable {
		*r = append(*r, reason)
	}
	return unreadable
}

func (e *evictor) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	var r refusals
	answer := consent.ToEvict(pod)
	e.binding(&r, pod, answer)
	if e.args.KeepLastReadyReplica && c.Point() == framework.BalancePoint && !pod.IsLauncher() && strategy.IsOnlyReadyReplica(pod) {
		r.add(codeTooFewReplicas, "it is its workload's only ready replica, and balance is not worth an outage")
	}
	if answer.Given() {
		return r
	}
	protections := e.forPods
	if len(e.forVMs) < len(e.forPods) && pod.IsLauncher() {
		protections = e.forVMs
	}
	for _, protection := range protections {
		e.protect(&r, c.View(), pod, protection)
	}
	e.selection(&r, pod, c.Now())
	return r
}

// binding holds the rules that an opt-in does not lift.
func (e *evictor) binding(r *refusals, pod *cluster.Pod, answer consent.Answer) {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		r.add(codeMirrorPod, "it is a mirror pod, which only its kubelet can move")
	}
	if source, ok := pod.Annotations[configSourceAnnotation]; ok && source != "api" {
		r.add(codeStaticPod, "it is a static pod, which only its kubelet can move")
	}
	if pod.Terminating() {
		r.add(codeTerminating, "it is being deleted")
	}
	if e.args.VMsOnly && !pod.IsLauncher() {
		r.add(codeNotAVM, "it runs no VM, and vmsOnly is set")
	}
	if answer == consent.False {
		r.add(codeOptedOut, `it is annotated `+consent.Evict+`: "false"`)
	}
	if e.args.NoEvictionPolicy == mandatory && consent.PrefersToStay(pod) {
		r.add(codeOptedOut, "it is annotated "+consent.PreferNoEviction+", and noEvictionPolicy is Mandatory")
	}
	switch namespaces := e.args.Namespaces; {
	case matchesAny(namespaces.Exclude, pod.Namespace):
		r.add(codeNamespaceExcluded, "its namespace is in namespaces.exclude")
	case len(namespaces.Include) > 0 && !matchesAny(namespaces.Include, pod.Namespace):
		r.add(codeNamespaceExcluded, "its namespace is not in namespaces.include")
	}
}

func matchesAny(patterns []string, name string) bool {
	for _, pattern := range patterns {
		if start, open := strings.CutSuffix(pattern, "*"); name == pattern || open && strings.HasPrefix(name, start) {
			return true
		}
	}
	return false
}

// selection holds the rules that an opt-in lifts and podProtections does not.
func (e *evictor) selection(r *refusals, pod *cluster.Pod, now time.Time) {
	if len(pod.OwnerReferences) == 0 && pod.Status.Phase != corev1.PodFailed {
		r.add(codeNoOwner, "it has no owner, so nothing would replace it")
	}
	if !e.pods.Matches(labels.Set(pod.Labels)) {
		r.add(codeNotSelected, "labelSelector does not select it")
	}
	if least := e.args.MinReplicas; least > 1 && len(pod.OwnerReferences) == 1 {
		if replicas := countReplicas(pod, least); replicas < least {
			r.add(codeTooFewReplicas, "minReplicas is %d, and its owner has %d", least, replicas)
		}
	}
	switch age, started := e.args.MinPodAge, pod.Status.StartTime; {
	case age == nil:
	case started == nil:
		r.add(codeTooYoung, "it has not started, and minPodAge is %s", age.Duration)
	case min(now.Sub(started.Time), now.Sub(pod.CreationTimestamp.Time)) < age.Duration:
		// The start is by its node's clock, which may be behind.
		r.add(codeTooYoung, "it started less than minPodAge (%s) ago", age.Duration)
	}
}

func (e *evictor) PreEvictionFilter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	var r refusals
	if e.namespaces.Empty() || r.unreadable(c.View(), cluster.Namespaces) {
		return r
	}
	if namespace := c.View().Namespace(pod.Namespace); namespace == nil {
		r.add(codeNamespaceNotSelected, "its namespace was not found, so namespaceLabelSelector cannot select it")
	} else if !e.namespaces.Matches(labels.Set(namespace.Labels)) {
		r.add(codeNamespaceNotSelected, "namespaceLabelSelector does not select its namespace")
	}
	return r
}
