package framework

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Plan is what one cycle decided, and why. It is plain data, and holds on to no object of the snapshot.
type Plan struct {
	Time time.Time `json:"time"`
	// Moves are to be started in this order, but for those that are held.
	Moves []PlannedMove `json:"moves,omitempty"`
	// Taints are to be written before any move.
	Taints []TaintChange `json:"taints,omitempty"`
	// Cancels are our moves in flight that are stuck.
	Cancels []cluster.PastMove `json:"cancels,omitempty"`
	// Ended are our moves that were found to have ended since the last cycle.
	Ended []cluster.PastMove `json:"ended,omitempty"`
	// Holds say why each profile that only plans does so.
	Holds []Note `json:"holds,omitempty"`
	// Paused is why every move is held, or nil.
	Paused *cluster.Reason `json:"paused,omitempty"`

	// Nodes is how each profile's balancer saw each node.
	Nodes []Assessment `json:"nodes,omitempty"`
	// Stays are the pods that a strategy would have liked to move.
	Stays    []Stay    `json:"stays,omitempty"`
	Notes    []Note    `json:"notes,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
	// Samples are the metrics that plugins recorded.
	Samples []Sample `json:"samples,omitempty"`
	// Loads are the readings that the plan was made on. The filters get them again when a move is checked.
	Loads []*cluster.Load `json:"-"`

	// History is the snapshot's, brought up to date. Remember adds what came of acting.
	History cluster.History `json:"history,omitzero"`
}

// PlannedMove is an accepted move.
type PlannedMove struct {
	cluster.MoveRef `json:",inline"`
	// ToHostname is the kubernetes.io/hostname label of To, which need not be its name.
	ToHostname string `json:"toHostname,omitempty"`
	// Point is where the strategy ran.
	Point Point   `json:"point"`
	Cost  float64 `json:"cost,omitempty"`
	Rank  Rank    `json:"rank,omitempty"`
	// With is the "namespace/name" of the pod that this one must stay with, whose move comes first.
	With string `json:"with,omitempty"`
	// Hold is why the move is only planned, and is not to be started.
	Hold *cluster.Reason `json:"hold,omitempty"`
	// After is the "namespace/name" of a pod that must leave To first.
	After              string `json:"after,omitempty"`
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds,omitempty"`
	// Shares is the pod's load, by cluster.LoadRequest.String.
	Shares map[string]cluster.PodLoad `json:"shares,omitempty"`
	// Replicas is for the history, to tell the pod's replacement by.
	Replicas *cluster.Replicas `json:"-"`
}

// Stay says why a pod is left where it is.
type Stay struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	VM        string    `json:"vm,omitempty"`
	Node      string    `json:"node"`
	// Profile and Plugin name the strategy that would have moved it.
	Profile string           `json:"profile"`
	Plugin  string           `json:"plugin"`
	Reasons []cluster.Reason `json:"reasons"`
	Limit   Limit            `json:"limit,omitempty"`
}

// Note is something that the user should know.
type Note struct {
	Profile string         `json:"profile,omitempty"`
	Reason  cluster.Reason `json:"reason"`
}

// Failure is a plugin's error, panic or hang.
type Failure struct {
	Profile string `json:"profile"`
	Plugin  string `json:"plugin"`
	Message string `json:"message"`
	// Stack is that of a panic. It differs from run to run, so it is not stored.
	Stack string `json:"-"`
}
