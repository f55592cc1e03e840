// Package sim runs the real planner and the real act step against an in-memory cluster, in virtual
// time. The planner sees only lagging, noisy readings; the simulator judges it by the truth.
package sim

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The version and kind of scenario that this release reads.
const (
	APIVersion = "evenkeel.io/v1alpha1"
	Kind       = "Scenario"
)

// Scenario describes a cluster and what befalls it. With a seed, it fixes a whole run. docs/simulator.md is its manual.
type Scenario struct {
	metav1.TypeMeta `json:",inline"`
	Name            string `json:"name"`
	Description     string `json:"description,omitempty"`

	Duration metav1.Duration `json:"duration,omitzero"`
	Interval metav1.Duration `json:"interval,omitzero"`
	// History is how long Prometheus has known the workloads at the start.
	History metav1.Duration `json:"history,omitzero"`
	// LoadProfile is the score that the run is judged by, and that the default policy balances.
	LoadProfile string `json:"loadProfile,omitempty"`
	// HotAbove is how many points over the mean make a node hot.
	HotAbove float64 `json:"hotAbove,omitempty"`

	Nodes    []NodeGroup `json:"nodes"`
	VMs      []VMGroup   `json:"vms"`
	HotSpots *HotSpots   `json:"hotSpots,omitempty"`
	// Wander is the standard deviation of each VM's load, as a part of its usual load.
	Wander *float64 `json:"wander,omitempty"`
	Spikes *Spikes  `json:"spikes,omitempty"`
	// FailureRate is the part of migrations that fail.
	FailureRate float64 `json:"failureRate,omitempty"`
	Events      []Event `json:"events,omitempty"`
}

// NodeGroup is alike nodes, named NAME-1 onwards.
type NodeGroup struct {
	Name   string            `json:"name"`
	Count  int               `json:"count"`
	Cores  int               `json:"cores"`
	Memory resource.Quantity `json:"memory"`
	// JoinAt is when the nodes join the cluster, if not at the start.
	JoinAt metav1.Duration `json:"joinAt,omitzero"`
}

// VMGroup is VMs drawn from the same ranges, named NAME-1 onwards.
type VMGroup struct {
	Name string `json:"name"`
	// Nodes lists the nodes or groups of nodes that they start on. The default is all that are there at the start.
	Nodes   []string `json:"nodes,omitempty"`
	PerNode int      `json:"perNode"`
	Cores   Range    `json:"cores"`
	// MemoryPerCore times its cores is a VM's memory.
	MemoryPerCore resource.Quantity `json:"memoryPerCore"`
	// Busy is the part of its cores that a VM usually uses.
	Busy Range `json:"busy"`
	// Daily lists the times of day at which they are busier, or quieter, than that.
	Daily []Peak `json:"daily,omitempty"`
	// DirtyRate is the bytes of its memory that a VM writes each second.
	DirtyRate resource.Quantity `json:"dirtyRate,omitzero"`

	// These are the parts of the group that cannot live-migrate, have no eviction strategy, and select their own node.
	Unmigratable       float64 `json:"unmigratable,omitempty"`
	NoEvictionStrategy float64 `json:"noEvictionStrategy,omitempty"`
	Pinned             float64 `json:"pinned,omitempty"`
}

// Peak is a time of each day.
type Peak struct {
	// From is counted from midnight, at which a run starts.
	From metav1.Duration `json:"from"`
	For  metav1.Duration `json:"for"`
	// Busy is the part of its cores that a VM uses then.
	Busy Range `json:"busy"`
}

// Range is the bounds of an even draw. Max defaults to Min.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max,omitempty"`
}

// HotSpots makes noisy neighbours of some VMs on some nodes, drawn at random.
type HotSpots struct {
	Nodes int `json:"nodes"`
	VMs   int `json:"vms"`
	// Burn is the cores that each of them uses.
	Burn Range `json:"burn"`
	// Every is how often they calm down and others take over. By default they never do.
	Every metav1.Duration `json:"every,omitzero"`
}

// Spikes makes each VM use all its cores now and then.
type Spikes struct {
	// Every is the mean time between one VM's spikes.
	Every metav1.Duration `json:"every"`
	// Longest is the most that one lasts.
	Longest metav1.Duration `json:"longest"`
}

// Event befalls nodes, named singly or by group.
type Event struct {
	At       metav1.Duration `json:"at"`
	Cordon   []string        `json:"cordon,omitempty"`
	Uncordon []string        `json:"uncordon,omitempty"`
	// Fail takes nodes down. Their VMs start again elsewhere.
	Fail    []string `json:"fail,omitempty"`
	Recover []string `json:"recover,omitempty"`
}
