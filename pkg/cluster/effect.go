package cluster

import "time"

// Effect is a workload's own load just before its move, and as soon as the readings showed it on its new node.
type Effect struct {
	Before PodLoad `json:"before"`
	After  PodLoad `json:"after"`
}

// Lasted returns how much of its demand for CPU the workload still has, from 0 to 1. The rest would have left the source anyway.
func (e Effect) Lasted() float64 {
	// A workload that was idle was moved for its memory, which it takes along.
	const idleCores = 0.1
	before := e.Before.CPU + e.Before.CPUWait
	if before < idleCores {
		return 1
	}
	return min(1, (e.After.CPU+e.After.CPUWait)/before)
}

// MoveLog is the long record of our moves, for people to read. Planning does not use it.
type MoveLog struct {
	// Since is how far back the log goes.
	Since time.Time `json:"since,omitzero"`
	// Moves are oldest first.
	Moves []PastMove `json:"moves,omitempty"`
}
