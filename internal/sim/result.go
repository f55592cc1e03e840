package sim

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Result is what happened in a run.
type Result struct {
	Scenario    string
	Description string
	Seed        uint64
	// LoadProfile names the score of the samples.
	LoadProfile string
	Interval    time.Duration
	// Samples run from the start to the end. In a long or large run, they skip cycles.
	Samples []Sample
	// Periods are in the order in which they began.
	Periods []Period
	Moves   []Move
	Summary Summary
	// LastPlan is the planner's last word, which says why any node is still hot.
	LastPlan *framework.Plan
	// Unbalanced is the same load with no balancing. Only a replay has it.
	Unbalanced *Result
}

// Sample is the truth about every node at one time.
type Sample struct {
	At    time.Duration
	Nodes []NodeSample
}

// NodeSample is the truth about one node. Figures are in points.
type NodeSample struct {
	Name string
	// Score is that of its workloads' usual load, without wander or spikes. Low is the mean, and over High a node is hot.
	Score, Low, High      float64
	CPU, Memory, Pressure float64
	VMs                   int
	// Hot is set if Score is over High.
	Hot bool
	// Down is set for a node that has failed or has yet to join.
	Down bool
}

// Move is one migration, or one eviction of an ordinary pod.
type Move struct {
	// VM is the name of the VM, or of the pod if Evicted is set.
	VM, From, To, Reason string
	// Instance is the VMI's UID, which changes when the VM starts afresh.
	Instance        types.UID
	Start, End      time.Duration
	Failed, Evicted bool
	// Gain is the relief that the planner predicted.
	Gain float64
}

// Summary holds the figures that a run is judged by.
type Summary struct {
	// Migrations counts all that were begun, Failed ones included.
	Migrations, Failed, Evictions int
	// LowerBound is the moves needed at the start if each hot node gave up its busiest workloads first, and any destination would do.
	// It is 0 where none is known.
	LowerBound int
	// Stopped counts the VMs that an eviction shut down.
	Stopped int
	// MovedTwice counts the VMs that arrived somewhere more than once, and Returns the arrivals on a node left within the hour.
	MovedTwice, Returns int
	// Overheated counts the arrivals that left a node hot, or with its memory use as far over the mean as makes a node hot.
	Overheated int
	// HotAtStart and HotAtEnd count nodes.
	HotAtStart, HotAtEnd int
	// Balanced is when the last hot node ceased to be so. It means nothing if HotAtEnd is not 0.
	Balanced time.Duration
	// LongestHeat is the longest that any node was hot without a break.
	LongestHeat time.Duration
	// LastMove is when the last move began.
	LastMove time.Duration
	// Strained is the node-hours spent over 85% of CPU, last at LastStrain. Starved is the core-hours that were wanted but not there.
	Strained, Starved float64
	LastStrain        time.Duration
	// Uneven is the node-hours in which the past week's mean load of a node's
	// workloads was over 12 points above the mean. It is measured only on recorded load.
	Uneven float64
	// PressureAtStart and PressureAtEnd are the worst node's CPU pressure under its usual load, in points.
	PressureAtStart, PressureAtEnd float64
	// MostInFlight and MostFromNode are the most migrations that were unfinished at once, in all and from one node.
	MostInFlight, MostFromNode int
	// TaintWrites counts changes to nodes, and TaintsLost other people's taints that they dropped.
	TaintWrites, TaintsLost int
	// PlanChanges counts the cycles whose moves were not those of the cycle before.
	PlanChanges int
	// PluginFailures counts the errors, panics and hangs of plugins.
	PluginFailures int
}
