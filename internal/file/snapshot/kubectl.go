package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/kinds"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// kubectlCommand prints all that a plan needs but for load.
const kubectlCommand = "kubectl get nodes,pods,ns,pc,pdb,pvc,pv,csinodes,quota -A -o yaml (with KubeVirt, add vmi,vmim,kubevirt)"

// complete makes a snapshot of kubectl's output, which has no time, and cannot tell a
// kind that was not asked for from one that has no objects.
func complete(s *cluster.Snapshot) (notes []string, _ error) {
	switch {
	case len(s.Nodes) == 0:
		return nil, errors.New("it holds no nodes; use descheduler snapshot, or " + kubectlCommand)
	case len(s.Pods) == 0:
		return nil, errors.New("it holds no pods; use descheduler snapshot, or " + kubectlCommand)
	}
	s.Time = newest(s)
	notes = append(notes, "kubectl's output has no time, so its newest timestamp, "+s.Time.Format(time.RFC3339)+", stands for now")

	pods := cluster.NewView(s).Pods()
	hasVMs := len(s.VMIs) > 0 || slices.ContainsFunc(pods, (*cluster.Pod).IsLauncher)
	hasClaims := len(s.Claims) > 0 || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	})
	// The cluster must have these, so their absence means that they are not known.
	mustExist := map[cluster.Resource]bool{
		cluster.Namespaces: true, cluster.PriorityClasses: true,
		cluster.Claims: hasClaims, cluster.Volumes: hasClaims, cluster.VMIs: hasVMs, cluster.KubeVirts: hasVMs,
	}
	mayExist := map[cluster.Resource]bool{cluster.Budgets: true, cluster.Migrations: hasVMs}

	var unknown, assumed []string
	for _, k := range kinds.All {
		switch {
		case len(k.List(s)) > 0:
		case mustExist[k.Resource]:
			s.Unreadable = join(s.Unreadable, map[cluster.Resource]string{k.Resource: "the file holds none"})
			unknown = append(unknown, k.Plural())
		case mayExist[k.Resource]:
			assumed = append(assumed, k.Plural())
		}
	}
	if len(unknown) > 0 {
		notes = append(notes, fmt.Sprintf("the file holds no %s, so a workload whose move depends on them stays", strings.Join(unknown, ", ")))
	}
	if len(assumed) > 0 {
		notes = append(notes, fmt.Sprintf("the file holds no %s; if the cluster has some, it may refuse moves that are planned here", strings.Join(assumed, ", ")))
	}
	return notes, nil
}

// newest is the last moment that the objects show. A kubelet renews its node's conditions every five minutes.
func newest(s *cluster.Snapshot) time.Time {
	latest := time.Unix(0, 0)
	see := func(t time.Time) {
		if t.After(latest) {
			latest = t
		}
	}
	for _, k := range kinds.All {
		for _, object := range k.List(s) {
			see(object.GetCreationTimestamp().Time)
		}
	}
	for _, node := range s.Nodes {
		for _, condition := range node.Status.Conditions {
			see(condition.LastHeartbeatTime.Time)
		}
	}
	for _, pod := range s.Pods {
		for _, condition := range pod.Status.Conditions {
			see(condition.LastTransitionTime.Time)
		}
	}
	return latest.UTC()
}
