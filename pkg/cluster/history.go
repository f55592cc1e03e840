package cluster

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// History is what earlier cycles remembered. It is safe to lose: moves in flight
// and each VM's last migration are rebuilt from the cluster's objects.
type History struct {
	// Interval is the time between cycles. It is 0 in a one-shot run, where a plugin cannot wait and see.
	Interval time.Duration `json:"interval,omitempty"`
	// Moves are our moves in flight and those that ended lately, oldest first.
	Moves []PastMove `json:"moves,omitempty"`
	// Rests are the workloads to leave alone for now.
	Rests []Rest `json:"rests,omitempty"`
	// Spells say since when each node has been in its class.
	Spells []Spell `json:"spells,omitempty"`
	// Planned are the moves of the last plan, started or not, so that a strategy can stay with its choices. They are never stored.
	Planned []MoveRef `json:"-"`
	// Pause is the one that an administrator last asked for, unless it was ended by hand.
	Pause *Pause `json:"pause,omitempty"`
	// The two kinds of failure are counted apart, so that the success of one kind does not hide the failure of the other.
	FailedMigrations FailureStreak `json:"failedMigrations,omitzero"`
	FailedEvictions  FailureStreak `json:"failedEvictions,omitzero"`
	// Plugins holds each plugin's own state, by "profile/plugin". Use it through framework.State.
	Plugins map[string]json.RawMessage `json:"plugins,omitempty"`
}

// Action is how a move is carried out. An evictor may bring its own.
type Action string

// The actions of the built-in evictors.
const (
	// Evict stops a pod through the Eviction API.
	Evict Action = "Evict"
	// Migrate live-migrates a VM to a chosen node.
	Migrate Action = "Migrate"
	// Evacuate asks KubeVirt, through the Eviction API, to live-migrate a VM wherever the scheduler likes.
	Evacuate Action = "Evacuate"
)

// MoveRef says what moves where, and who wanted it.
type MoveRef struct {
	// Namespace, Pod and UID identify the pod. For a VM it is the launcher on the source node.
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	// VM is the name of the VMI, if the pod runs one.
	VM string `json:"vm,omitempty"`
	// Workload is the UID of the pod's owner, which for a VM is its VMI, or else of the pod itself.
	Workload types.UID `json:"workload,omitempty"`
	// Deployment is the name of the pod's Deployment, if it has one.
	Deployment string `json:"deployment,omitempty"`
	// WholeWorkload is set if the move replaces all of the workload's pods.
	WholeWorkload bool `json:"wholeWorkload,omitempty"`

	From string `json:"from"`
	// To is where the workload is sent or, if the scheduler chooses, expected. It may be empty.
	To string `json:"to,omitempty"`
	// Placed is set if the strategy chose To.
	Placed bool `json:"placed,omitempty"`
	// Restart is set if the pod was only to end. Any other move is futile if the workload comes back.
	Restart bool   `json:"restart,omitempty"`
	Action  Action `json:"action"`

	Profile string `json:"profile"`
	Plugin  string `json:"plugin"`
	Evictor string `json:"evictor"`
	Reason  string `json:"reason"`
	// Gain is the predicted relief of the source, in points of its score.
	Gain float64 `json:"gain,omitempty"`
}

// MoveState is how far a move has come.
type MoveState string

// The states of a move.
const (
	Running MoveState = "Running"
	// Stuck is a running move that its evictor wants to cancel.
	Stuck     MoveState = "Stuck"
	Succeeded MoveState = "Succeeded"
	Failed    MoveState = "Failed"
)

// PastMove is a move that was started.
type PastMove struct {
	MoveRef `json:",inline"`
	// Handle is the evictor's own name for the move, such as that of the migration object.
	Handle string    `json:"handle,omitempty"`
	State  MoveState `json:"state"`
	// Detail says why the move is stuck or failed.
	Detail  string    `json:"detail,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Landed is the node on which the VM, or the pod's replacement, turned up.
	Landed string `json:"landed,omitempty"`
	// Replacement is the pod that took an evicted pod's place.
	Replacement types.UID `json:"replacement,omitempty"`
	// Replicas is set while an evicted pod awaits its replacement.
	Replicas *Replicas `json:"replicas,omitempty"`

	// Shares is the pod's load when it left, by LoadRequest.String. Readings lag, and the pod is gone by then.
	Shares map[string]PodLoad `json:"shares,omitempty"`
	// SourceScore is the source's score just before the move.
	SourceScore float64 `json:"sourceScore,omitempty"`
	// Effect is set once the readings show the workload on its new node, and ObservedGain is then the part of Gain that lasted.
	Effect       *Effect  `json:"effect,omitempty"`
	ObservedGain *float64 `json:"observedGain,omitempty"`
}

// Replicas says which pods a workload had when one was evicted, so that a new one is known without comparing two machines' clocks.
type Replicas struct {
	// Newest names the few that were created last.
	Newest []types.UID `json:"newest"`
	// RestCreatedBy is the latest creation time among the others.
	RestCreatedBy time.Time `json:"restCreatedBy,omitzero"`
}

// Over reports whether the move has ended, well or badly.
func (m PastMove) Over() bool { return m.State == Succeeded || m.State == Failed }

// Rest is a back-off, which keeps a workload from being moved for a while.
type Rest struct {
	// UID is that of a pod, or of a workload for all its pods. A Deployment's is made from its name.
	UID types.UID `json:"uid"`
	// Node confines the back-off to moves off that node, other than restarts.
	Node  string    `json:"node,omitempty"`
	Until time.Time `json:"until"`
	// Count is how many back-offs in a row this one makes. Each is twice as long as the last.
	Count int    `json:"count"`
	Why   string `json:"why"`
}

// Class is how a balancer sees a node.
type Class string

// The classes of a node.
const (
	// Cold is at or under the low bound, and may receive.
	Cold Class = "cold"
	// Warm is between the bounds.
	Warm Class = "warm"
	// Hot is over the high bound.
	Hot Class = "hot"
	// Unknown has no usable reading, and is neither source nor destination.
	Unknown Class = "unknown"
)

// Spell is an unbroken run of cycles in which a profile saw a node in one class.
type Spell struct {
	Profile string    `json:"profile"`
	Node    string    `json:"node"`
	Class   Class     `json:"class"`
	Since   time.Time `json:"since"`
}
