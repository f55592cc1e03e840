package kubevirtevictor

import (
	"context"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// firstToEvacuate is the first KubeVirt whose webhook refuses the eviction that it turns into a migration.
// Earlier ones let it through, and leave the VM's life to a disruption budget.
var firstToEvacuate = version.MajorMinor(1, 3)

// tooOldToEvacuate goes by the reported version. One that is not known is left to the dry run in evacuate.
func tooOldToEvacuate(kubeVirt cluster.KubeVirt) (cluster.Reason, bool) {
	// A KubeVirt that takes a target node is recent, whatever its build calls itself.
	if kubeVirt.CannotAim == "" || kubeVirt.Resource == nil {
		return cluster.Reason{}, false
	}
	reported := kubeVirt.Resource.Status.ObservedKubeVirtVersion
	if parsed, err := version.ParseGeneric(reported); err != nil || parsed.AtLeast(firstToEvacuate) {
		return cluster.Reason{}, false
	}
	return cluster.Because(codeKubeVirtTooOld, "KubeVirt %s cannot show that an eviction would migrate it; that takes %s or later", reported, firstToEvacuate), true
}

// evacuate evicts a launcher, which KubeVirt's webhook turns into a migration. Our cache may be
// behind, and the webhook may be missing, so a dry run has to show first that the pod would survive.
func evacuate(ctx context.Context, clients framework.Clients, move framework.PlannedMove) (framework.Started, error) {
	err := clients.Kubernetes.PolicyV1().Evictions(move.Namespace).Evict(ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: move.Namespace, Name: move.Pod},
		DeleteOptions: &metav1.DeleteOptions{
			DryRun:        []string{metav1.DryRunAll},
			Preconditions: metav1.NewUIDPreconditions(string(move.UID)),
		},
	})
	switch {
	case err == nil:
		return framework.Started{}, apierrors.NewBadRequest("a dry run shows that the eviction would stop the VM, not migrate it")
	case !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "Eviction triggered evacuation"):
		return framework.Started{}, notBegun(err)
	}
	return framework.RequestEviction(ctx, clients, move)
}

// evacuating reports whether an evacuation of the VM from its node is waiting or running.
func evacuating(vm *cluster.VM) bool {
	node := vm.Status.NodeName
	if node == "" {
		return false
	}
	for _, migration := range vm.Migrations() {
		if !migration.IsFinal() && migration.Annotations[kubevirtv1.EvacuationMigrationAnnotation] == node {
			return true
		}
	}
	return vm.Status.EvacuationNodeName == node
}

// byDescheduler reports whether KubeVirt, from 1.7 on, recorded a descheduler as the cause of the VM's evacuation.
func byDescheduler(vm *cluster.VM) bool {
	return vm.Annotations[kubevirtv1.EvictionSourceAnnotation] == "descheduler"
}

// followEvacuation never finds a move stuck: KubeVirt retries an evacuation until it succeeds, even if its object is deleted.
func (e *evictor) followEvacuation(c *framework.Cycle, vm *cluster.VM, move *cluster.PastMove) {
	seen := move.Handle != ""
	for _, migration := range vm.Migrations() {
		if migration.Annotations[kubevirtv1.EvacuationMigrationAnnotation] != move.From ||
			migration.IsFinal() && migration.Name != move.Handle && migration.CreationTimestamp.Time.Before(move.Started.Add(-dateRounding)) {
			continue
		}
		move.Handle = migration.Name
		if migration.Status.Phase == kubevirtv1.MigrationFailed {
			move.Detail = whyFailed(migration.Status.MigrationState)
		}
	}
	age := c.Now().Sub(move.Started)
	switch {
	case leftSource(vm, move):
		succeed(move, vm.Status.NodeName, vm.Status.MigrationState)
	case vm.IsFinal():
		fail(move, "the VM has stopped")
	case evacuating(vm):
		if stall := vm.Stall(); stall != nil {
			move.Detail = stall.Reason.String()
		} else if age > e.args.StuckAfter.Duration*setUpPatience {
			c.Note(cluster.Because(codeMigrationOverdue, "the evacuation of VM %s/%s from %s began at %s, and KubeVirt retries it until it succeeds or is called off",
				vm.Namespace, vm.Name, move.From, instant(move.Started)))
		}
	case seen && move.Detail != "", age >= cacheLag:
		failAsKnown(move, "KubeVirt is not evacuating the VM")
	}
}
