package kubevirtevictor

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// attempt is a VM's migration to a node. With no VM it stands for that of any.
type attempt struct {
	vm types.UID
	to string
}

// reachScore has a VM try other nodes before one that it failed to reach, and of those the one that failed longest ago.
// A node that any VM has just failed to reach comes after the others too, or a broken one would be tried by each VM in turn.
func (e *evictor) reachScore(c *framework.Cycle, pod *cluster.Pod, to *cluster.Node) float64 {
	vm := runningVM(pod)
	if vm == nil {
		return framework.MaxScore
	}
	if e.failed == nil {
		e.failed = failures(c)
	}
	const half = framework.MaxScore / 2
	window := e.args.MigrationHistoryWindow.Duration
	if at, ok := e.failed[attempt{vm.UID, to.Name}]; ok && c.Now().Sub(at) < window {
		return half * float64(c.Now().Sub(at)) / float64(window)
	}
	if at, ok := e.failed[attempt{to: to.Name}]; ok && c.Now().Sub(at) < e.args.MigrationCooldown.Duration {
		return half
	}
	return framework.MaxScore
}

// failures returns when each attempt last failed. Migration objects outlast a restart, but a cancelled one is only in the history.
func failures(c *framework.Cycle) map[attempt]time.Time {
	failed := map[attempt]time.Time{}
	note := func(vm types.UID, to string, at time.Time) {
		for _, key := range []attempt{{vm, to}, {to: to}} {
			if at.After(failed[key]) {
				failed[key] = at
			}
		}
	}
	for _, move := range c.PastMoves() {
		// A request that was refused, or a pod that was, says nothing of the node.
		if move.State == cluster.Failed && move.Action == cluster.Migrate && move.Ended.After(move.Started) && move.Detail != cluster.QuotaRejection {
			note(move.Workload, move.To, move.Ended)
		}
	}
	for _, vm := range c.View().VMs() {
		for _, migration := range vm.Migrations() {
			if migration.Status.Phase == kubevirtv1.MigrationFailed {
				note(vm.UID, destinationOf(migration), spanOf(migration).end)
			}
		}
	}
	return failed
}

// destinationOf returns the node that a migration reached or was sent to, or "".
func destinationOf(migration *kubevirtv1.VirtualMachineInstanceMigration) string {
	if state := migration.Status.MigrationState; state != nil && state.TargetNode != "" {
		return state.TargetNode
	}
	return cmp.Or(migration.Annotations[toAnnotation], migration.Spec.AddedNodeSelector[corev1.LabelHostname])
}
