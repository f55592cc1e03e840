package kubevirtevictor

import (
	"time"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// cooldown keeps a VM still after its last migration, whoever began it and however it ended.
// KubeVirt keeps five finished migrations of a VM, so this takes constant time.
func (e *evictor) cooldown(vm *cluster.VM, now time.Time) (cluster.Reason, bool) {
	var last span
	recent := 0
	count := func(s span) {
		if now.Sub(s.end) <= e.args.MigrationHistoryWindow.Duration {
			recent++
		}
		if s.end.After(last.end) {
			last = s
		}
	}
	state := vm.Status.MigrationState
	end, stateEnded := vm.MigrationEnd()
	if stateEnded {
		written := spanOfState(state)
		count(span{start: written.start.Add(end.Sub(written.end)), end: end})
	}
	for _, migration := range vm.Migrations() {
		counted := stateEnded && state.MigrationUID == migration.UID
		// An object older than the VMI belonged to an earlier one of the same name.
		if migration.IsFinal() && !counted && !migration.CreationTimestamp.Before(&vm.CreationTimestamp) {
			count(spanOf(migration))
		}
	}
	if last.end.IsZero() {
		return cluster.Reason{}, false
	}

	longest := e.args.MaxMigrationCooldown.Duration
	length := min(longest, max(e.args.MigrationCooldown.Duration, last.end.Sub(last.start)))
	for range recent - 1 {
		length += min(length, longest-length)
	}
	until := last.end.Add(length)
	if !now.Before(until) {
		return cluster.Reason{}, false
	}
	return cluster.Because(codeCooldown, "it cools down until %s, %s after its last migration (%d within migrationHistoryWindow)",
		instant(until), length, recent), true
}

// span is when a migration ran.
type span struct{ start, end time.Time }

func spanOfState(state *kubevirtv1.VirtualMachineInstanceMigrationState) span {
	s := span{start: state.EndTimestamp.Time, end: state.EndTimestamp.Time}
	if state.StartTimestamp != nil {
		s.start = state.StartTimestamp.Time
	}
	return s
}

// spanOf dates a finished migration. One that failed before it copied anything has no state of its own.
func spanOf(migration *kubevirtv1.VirtualMachineInstanceMigration) span {
	if state := migration.Status.MigrationState; state != nil && state.EndTimestamp != nil {
		return spanOfState(state)
	}
	end := migration.CreationTimestamp.Time
	for _, transition := range migration.Status.PhaseTransitionTimestamps {
		if transition.PhaseTransitionTimestamp.After(end) {
			end = transition.PhaseTransitionTimestamp.Time
		}
	}
	return span{start: end, end: end}
}

// instant is a time that is formatted only if its reason is read.
type instant time.Time

func (i instant) String() string { return time.Time(i).UTC().Format(time.RFC3339) }
