package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// CodePaused is the code of the reason that holds every move during a pause.
const CodePaused Code = "Paused"

// Pause is an administrator's request that no move start.
type Pause struct {
	Since time.Time `json:"since,omitzero"`
	// Until is zero for a pause that lasts until it is ended.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// On reports whether the pause, which may be nil, is in force.
func (p *Pause) On(now time.Time) bool { return p != nil && (p.Until.IsZero() || now.Before(p.Until)) }

// String says how long the pause lasts, and why.
func (p Pause) String() string {
	text := "paused until descheduler resume"
	if !p.Until.IsZero() {
		text = "paused until " + p.Until.UTC().Format(time.RFC3339)
	}
	if p.Reason != "" {
		text += " (" + p.Reason + ")"
	}
	return text
}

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
func (h *History) Paused(now time.Time) *Reason {
	if h.Pause.On(now) {
		return new(Because(CodePaused, "moves are %s", h.Pause))
	}
	for _, streak := range []*FailureStreak{&h.FailedMigrations, &h.FailedEvictions} {
		if streak.CyclesLeft > 0 {
			return new(Because(CodePaused, "at least %d moves in a row have failed, the last with: %s", len(streak.Pods), streak.LastError))
		}
	}
	return nil
}
