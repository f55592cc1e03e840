package cluster

import "time"

// MigrationEnd returns when the VM's last migration ended, or false if it has had none or is in one. A node wrote that
// time, and its clock may be behind, so the result is no earlier than the API server's date for the migration allows.
func (vm *VM) MigrationEnd() (time.Time, bool) {
	state := vm.Status.MigrationState
	if state == nil || state.EndTimestamp == nil {
		return time.Time{}, false
	}
	end := state.EndTimestamp.Time
	start := end
	if state.StartTimestamp.Before(state.EndTimestamp) {
		start = state.StartTimestamp.Time
	}
	var asked time.Time
	for _, migration := range vm.migrations {
		if migration.UID == state.MigrationUID {
			asked = migration.CreationTimestamp.Time
		}
	}
	// The target pod is made later than the migration object, and outlives it.
	for _, pod := range vm.launchers {
		if pod.Name == state.TargetPod {
			asked = pod.CreationTimestamp.Time
		}
	}
	if asked.After(start) {
		end = end.Add(asked.Sub(start))
	}
	return end, true
}
