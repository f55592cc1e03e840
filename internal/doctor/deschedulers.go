package doctor

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/evenkeel-io/descheduler/internal/run/openshift"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const nameLabel = "app.kubernetes.io/name"

// checkDeschedulers reports the running deschedulers that are not in dry run, if they are more than one install of ours,
// and any of ours that cannot act for want of its lease.
func (e Exam) checkDeschedulers(ctx context.Context, view *cluster.View) Findings {
	var ours, others []string
	var leases Findings
	seen := map[*cluster.Workload]bool{}
	for _, pod := range view.Pods() {
		if pod.Status.Phase != corev1.PodRunning || pod.Terminating() || seen[pod.Workload()] {
			continue
		}
		isDescheduler, isOurs := recognize(pod.Pod)
		if !isDescheduler {
			continue
		}
		seen[pod.Workload()] = true
		switch whole := e.fetch(ctx, pod); {
		case isDryRun(commandLine(whole)):
		case isOurs:
			leases = append(leases, e.checkLease(ctx, view, whole)...)
			ours = append(ours, "pod "+pod.String()+" (Evenkeel)")
		default:
			others = append(others, "pod "+pod.String())
		}
	}
	const check = "deschedulers"
	if len(others) == 0 && len(ours) < 2 {
		return append(leases, Finding{Check: check, Severity: OK, Message: "no other is at work"})
	}
	return append(leases, Finding{
		Check: check, Severity: Warning, Details: append(others, ours...),
		Message: "another is at work, and two can undo each other's moves",
		Fix:     "keep one, or put the other in dry run",
	})
}

// recognize knows the pods of upstream, OpenShift and Koordinator by their labels or images, and leaves their operators out.
func recognize(pod *corev1.Pod) (isDescheduler, isOurs bool) {
	if pod.Labels[nameLabel] == "evenkeel" {
		return pod.Labels["app.kubernetes.io/component"] == "descheduler", true
	}
	if openshift.IsSoftTainter(pod) {
		return true, false
	}
	for _, container := range pod.Spec.Containers {
		repository, _, _ := strings.Cut(path.Base(container.Image), ":")
		if strings.Contains(repository, "descheduler") && !strings.Contains(repository, "operator") {
			return true, strings.Contains(container.Image, "evenkeel")
		}
	}
	return pod.Labels["app"] == "descheduler" || pod.Labels[nameLabel] == "descheduler", false
}

func isDryRun(commandLine []string) bool {
	dry := false
	for _, arg := range commandLine {
		if flag, value, hasValue := strings.Cut(arg, "="); flag == "--dry-run" {
			on, _ := strconv.ParseBool(value)
			dry = on || !hasValue
		}
	}
	return dry
}

// fetch returns a pod with the parts that a snapshot drops. If that fails it has no flags, and so counts as acting.
func (e Exam) fetch(ctx context.Context, pod *cluster.Pod) *corev1.Pod {
	// A list, since the descheduler's account may not get.
	found, err := e.Client.CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", pod.Name).String(),
	})
	if err != nil || len(found.Items) == 0 {
		return pod.Pod
	}
	return &found.Items[0]
}

func commandLine(pod *corev1.Pod) []string {
	var words []string
	for _, container := range pod.Spec.Containers {
		words = slices.Concat(words, container.Command, container.Args)
	}
	return words
}

// checkTaints finds the taints of OpenShift's tainter, which hold the keys that ours need.
func checkTaints(view *cluster.View) Findings {
	var found []string
	for _, node := range view.Nodes() {
		for _, taint := range node.Spec.Taints {
			if strings.HasPrefix(taint.Key, "nodeutilization.descheduler.openshift.io/") {
				found = append(found, node.Name+": "+taint.ToString())
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return Findings{{
		Check: "taints", Severity: Warning, Details: found,
		Message: "another descheduler's soft taints steer the scheduler, and Evenkeel will not lift them",
		Fix:     "once that descheduler is gone, remove each with `kubectl taint node NODE KEY-`",
	}}
}
