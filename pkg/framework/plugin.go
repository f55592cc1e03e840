// Package framework is what plugins are written against: the extension points, the
// registry, and the planner that turns a snapshot and a policy into a plan.
//
// Planning does no I/O and reads no clock, and neither may a plugin. Each profile gets a
// new instance of each of its plugins in each cycle, so a plugin may cache in its own fields.
package framework

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Point is an extension point, named by its key in the policy.
type Point string

// The extension points.
const (
	DeschedulePoint        Point = "deschedule"
	BalancePoint           Point = "balance"
	FilterPoint            Point = "filter"
	PreEvictionFilterPoint Point = "preevictionfilter"
	EvictPoint             Point = "evict"
	DestinationFilterPoint Point = "destinationfilter"
	DestinationScorePoint  Point = "destinationscore"
	MoveCostPoint          Point = "movecost"
)

// Descheduler proposes pods that should not stay where they are. All profiles' run before any Balancer.
// An error ends the plugin's turn; a panic or a hang also voids the moves that it proposed.
type Descheduler interface {
	Deschedule(ctx context.Context, c *Cycle) error
}

// Balancer proposes moves or taints from a view of all nodes. It fails as a Descheduler does.
type Balancer interface {
	Balance(ctx context.Context, c *Cycle) error
}

// Filter says whether a pod may be moved at all, by returning every reason why not.
// It must be cheap. If it panics or hangs, its profile moves nothing in that cycle.
type Filter interface {
	Filter(c *Cycle, pod *cluster.Pod) []cluster.Reason
}

// PreEvictionFilter says whether a pod may be moved now. It is asked only about a pod that was picked.
type PreEvictionFilter interface {
	PreEvictionFilter(c *Cycle, pod *cluster.Pod) []cluster.Reason
}

// NodeFitter is a PreEvictionFilter that can have the framework refuse any move of a pod that fits no other node.
type NodeFitter interface {
	// NodeFit says whether fit is required, and which nodes count for it.
	NodeFit() (nodes labels.Selector, required bool)
}

// DestinationFilter says why a move's Pod may not go To a node that it fits, at the move's Rank. It must be cheap.
// It binds every strategy of its profile, and if it panics or hangs, that profile sends nothing anywhere in that cycle.
//
// A strategy that is a DestinationFilter too guards what it has achieved: without being listed, it
// is asked about every profile's moves to the nodes that its own profile selects.
type DestinationFilter interface {
	FilterDestination(c *Cycle, move Move) []cluster.Reason
}

// MaxScore is a DestinationScorer's highest score.
const MaxScore = 100

// DestinationScorer ranks the nodes that remain, from 0 to MaxScore. A higher sum beats a colder node, but not the workloads'
// own preferences. Give MaxScore wherever you have no objection, since the search ends early only at such a node.
type DestinationScorer interface {
	ScoreDestination(c *Cycle, pod *cluster.Pod, to *cluster.Node) float64
}

// MoveCoster adds to the cost of moving a workload, on the scale of Cycle.Cost. Strategies move cheap workloads first.
type MoveCoster interface {
	MoveCost(c *Cycle, pod *cluster.Pod) float64
}

// LoadModel is a strategy or a destination filter that knows how loaded the nodes are.
// By it, Place ranks nodes, and the framework refuses any move under the rank of Must that leaves a node hot.
type LoadModel interface {
	// Excess returns by how many points a node is over its high bound, or if negative under it, once
	// the assumed moves are done and a pod has arrived, if one is given.
	Excess(c *Cycle, node *cluster.Node, arriving *cluster.Pod) (points float64, known bool)
	// Assume is told of each accepted move, whoever proposed it, before the view shows it. The
	// destination is nil if it is not known. It returns the function that takes the move back.
	Assume(c *Cycle, pod *cluster.Pod, to *cluster.Node) (undo func())
}

// Advisor is a strategy that can tell a user why it would not send a pod to a node, beyond what Place would say.
type Advisor interface {
	Objections(c *Cycle, pod *cluster.Pod, to *cluster.Node) []cluster.Reason
}

// Needer is a plugin that declares what it wants in the snapshot. One that does not gets whole objects and no load.
type Needer interface {
	Needs() cluster.Needs
}

// Defaulter is an args struct that fills in what the user left out. The receiver must be a pointer.
type Defaulter interface {
	Default()
}

// Validator is an args struct that checks itself, after defaulting. Errors are placed under path.
type Validator interface {
	Validate(path *field.Path) field.ErrorList
}

// Warner is an args struct that can point out what is valid but may surprise. Each entry's Detail is shown as a warning.
type Warner interface {
	Warnings(path *field.Path) field.ErrorList
}
