package kubevirtevictor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	// cacheLag is how long a move may go unseen before it counts as never begun.
	cacheLag = time.Minute
	// dateRounding allows for the API server telling its time in whole seconds.
	dateRounding = 2 * time.Second
	// setUpPatience is how many times stuckAfter a target that has a node may take to start, as when it pulls an image.
	setUpPatience = 5
	// defaultCompletionTimeout is KubeVirt's, in seconds per GiB.
	defaultCompletionTimeout = 150
)

// adopt returns our running moves that the history lacks.
func adopt(c *framework.Cycle, known []cluster.PastMove) []cluster.PastMove {
	var adopted []cluster.PastMove
	for _, vm := range c.View().VMs() {
		move, ok := runningMove(c, vm)
		if !ok || slices.ContainsFunc(known, func(m cluster.PastMove) bool { return m.UID == move.UID }) {
			continue
		}
		adopted = append(adopted, move)
	}
	return adopted
}

func runningMove(c *framework.Cycle, vm *cluster.VM) (cluster.PastMove, bool) {
	for _, migration := range vm.Migrations() {
		if !migration.IsFinal() && isOurs(migration) {
			return moveOf(vm, migration), true
		}
	}
	pod := vm.Pod()
	if pod == nil || !evacuating(vm) || !byDescheduler(vm) {
		return cluster.PastMove{}, false
	}
	return cluster.PastMove{
		MoveRef: cluster.MoveRef{
			Namespace: vm.Namespace, Pod: pod.Name, UID: pod.UID, VM: vm.Name, Workload: vm.UID, From: vm.Status.NodeName,
			Action: cluster.Evacuate, Profile: c.Profile(), Plugin: name, Reason: "an evacuation from before this process started",
		},
		State: cluster.Running, Started: c.Now(),
	}, true
}

func (e *evictor) followMigration(c *framework.Cycle, vm *cluster.VM, move *cluster.PastMove) {
	migration := migrationOf(vm, move)
	if migration == nil {
		switch {
		case leftSource(vm, move):
			succeed(move, vm.Status.NodeName, vm.Status.MigrationState)
		case move.State == cluster.Stuck || c.Now().Sub(move.Started) >= cacheLag:
			failAsKnown(move, "its migration object is gone")
		}
		return
	}
	move.Handle, move.To = migration.Name, cmp.Or(migration.Annotations[toAnnotation], move.To)

	// The VMI hears of the end first. A failure before the hand-off leaves an earlier migration's state on it.
	state := migration.Status.MigrationState
	if own := vm.Status.MigrationState; own != nil && own.MigrationUID == migration.UID {
		state = own
	}
	ended := state != nil && state.EndTimestamp != nil
	switch phase := migration.Status.Phase; {
	case phase == kubevirtv1.MigrationFailed || state != nil && state.Failed:
		if migration.DeletionTimestamp != nil {
			failAsKnown(move, "its migration was cancelled")
		} else {
			fail(move, whyFailed(state))
		}
		if ended {
			move.Ended = state.EndTimestamp.Time
		} else if end := spanOf(migration).end; end.After(migration.CreationTimestamp.Time) {
			move.Ended = end
		}
	case leftSource(vm, move):
		succeed(move, vm.Status.NodeName, state)
	case phase == kubevirtv1.MigrationSucceeded && c.Now().Sub(spanOf(migration).end) >= cacheLag:
		// The VM has had the time to show up elsewhere, so it has come back since.
		succeed(move, move.To, state)
	case vm.IsFinal():
		fail(move, "the VM has stopped")
	case !migration.IsFinal():
		e.watchOver(c, vm, move, migration, state)
	}
}

// migrationOf finds a move's object. It may lack the move's name if the write's reply was lost, or another leader made it.
func migrationOf(vm *cluster.VM, move *cluster.PastMove) *kubevirtv1.VirtualMachineInstanceMigration {
	var named *kubevirtv1.VirtualMachineInstanceMigration
	for _, migration := range vm.Migrations() {
		switch {
		case !isOursFrom(migration, move.UID):
		case !migration.IsFinal():
			return migration
		case migration.Name == move.Handle:
			named = migration
		}
	}
	return named
}

// watchOver marks a migration that has not ended as stuck, if it is.
func (e *evictor) watchOver(c *framework.Cycle, vm *cluster.VM, move *cluster.PastMove,
	migration *kubevirtv1.VirtualMachineInstanceMigration, state *kubevirtv1.VirtualMachineInstanceMigrationState,
) {
	why := e.whyStuck(c, vm, migration, state)
	switch {
	case migration.DeletionTimestamp != nil:
		// It is being cancelled already, and Detail still says why.
		move.State = cluster.Running
	case why == "":
		move.State, move.Detail = cluster.Running, ""
	case pastCancelling(state):
		move.State, move.Detail = cluster.Running, why
		c.Note(cluster.Because(codeMigrationOverdue, "migration %s/%s is in post-copy, where to cancel it would stop the VM, but %s", vm.Namespace, migration.Name, why))
	default:
		move.State, move.Detail = cluster.Stuck, why
	}
}

// pastCancelling reports whether the guest runs on the target already, where a broken post-copy would kill it.
func pastCancelling(state *kubevirtv1.VirtualMachineInstanceMigrationState) bool {
	return state != nil && state.Mode == kubevirtv1.MigrationPostCopy
}

func (e *evictor) whyStuck(c *framework.Cycle, vm *cluster.VM,
	migration *kubevirtv1.VirtualMachineInstanceMigration, state *kubevirtv1.VirtualMachineInstanceMigrationState,
) string {
	// A migration that is left to wait would begin at some later time, on a plan that is long out of date.
	if stall := vm.Stall(); stall != nil {
		return stall.Reason.String()
	}
	// One profile's instance follows the moves of all, so the object says which patience is its own.
	patience, err := time.ParseDuration(migration.Annotations[stuckAfterAnnotation])
	if err != nil || patience <= 0 {
		patience = e.args.StuckAfter.Duration
	}
	age := c.Now().Sub(migration.CreationTimestamp.Time)
	if age <= patience {
		return ""
	}
	var to string
	if state != nil {
		to = state.TargetNode
	}
	if target := vm.Target(migration); target != nil {
		to = cmp.Or(target.Spec.NodeName, to)
	}
	copying := migration.Status.Phase == kubevirtv1.MigrationRunning || state != nil && state.StartTimestamp != nil
	limit := patience * setUpPatience
	if copying {
		limit += 2 * completionTimeout(c.View(), vm, state)
	}
	switch node := c.View().Node(to); {
	case to == "" && !copying:
		return fmt.Sprintf("its target pod had no node after %s", patience)
	case to != "" && (node == nil || !node.Ready()):
		return fmt.Sprintf("its destination, %s, is not ready", to)
	case age > limit:
		return fmt.Sprintf("it was still in phase %s after %s", migration.Status.Phase, limit)
	}
	return ""
}

// completionTimeout is about when KubeVirt should have given up copying by itself.
func completionTimeout(view *cluster.View, vm *cluster.VM, state *kubevirtv1.VirtualMachineInstanceMigrationState) time.Duration {
	config := view.MigrationConfig()
	if state != nil && state.MigrationConfiguration != nil {
		// This one has the VM's MigrationPolicy applied.
		config = state.MigrationConfiguration
	}
	memory := vm.Spec.Domain.Resources.Requests.Memory().Value()
	if guest := vm.Spec.Domain.Memory; guest != nil && guest.Guest != nil {
		memory = max(memory, guest.Guest.Value())
	}
	if pod := vm.Pod(); pod != nil {
		memory = max(memory, pod.Request(corev1.ResourceMemory)+pod.Hugepages())
	}
	perGiB := cmp.Or(max(0, ptr.Deref(config.CompletionTimeoutPerGiB, 0)), defaultCompletionTimeout)
	const gigabyte, week = 1e9, 7 * 24 * 3600
	return time.Duration(min(week, float64(perGiB)*float64(memory/gigabyte+1))) * time.Second
}

func leftSource(vm *cluster.VM, move *cluster.PastMove) bool {
	return vm.Status.NodeName != "" && vm.Status.NodeName != move.From
}

func succeed(move *cluster.PastMove, landed string, state *kubevirtv1.VirtualMachineInstanceMigrationState) {
	move.State, move.Detail, move.Landed = cluster.Succeeded, "", landed
	if state != nil && state.EndTimestamp != nil {
		move.Ended = state.EndTimestamp.Time
	}
}

func fail(move *cluster.PastMove, why string) { move.State, move.Detail = cluster.Failed, why }

// failAsKnown keeps what is known of the cause, such as why the move was stuck or the error of its write.
func failAsKnown(move *cluster.PastMove, why string) { fail(move, cmp.Or(move.Detail, why)) }

func whyFailed(state *kubevirtv1.VirtualMachineInstanceMigrationState) string {
	if state != nil && state.FailureReason != "" {
		return state.FailureReason
	}
	return "KubeVirt reports that the migration failed"
}
