package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// CodePaused is the code of the reason that holds every move during a pause.
const CodePaused Code = "Paused"

// FailureStreak is the moves of one kind that have failed since the last success. A long streak
// pauses all moves for some cycles, since the fault is then likely the cluster's.
type FailureStreak struct {
	// Pods are the first few different pods whose moves failed.
	Pods []types.UID `json:"pods,omitempty"`
	// Namespaces has the namespace of each of them.
	Namespaces []string `json:"namespaces,omitempty"`
	// LastError is why the latest one failed.
	LastError string `json:"lastError,omitempty"`
	// PauseCycles is the length of the last pause that the streak caused, and CyclesLeft what remains of it.
	PauseCycles int `json:"pauseCycles,omitempty"`
	CyclesLeft  int `json:"cyclesLeft,omitempty"`
}

// Paused returns why no move may start, or nil.
func (h *History) Paused(time.Time) *Reason {
	for _, streak := range []*FailureStreak{&h.FailedMigrations, &h.FailedEvictions} {
		if streak.CyclesLeft > 0 {
			return new(Because(CodePaused, "at least %d moves in a row have failed, the last with: %s", len(streak.Pods), streak.LastError))
		}
	}
	return nil
}
