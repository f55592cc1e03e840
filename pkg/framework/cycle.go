package framework

import (
	"iter"
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Cycle is a plugin's window on one round of planning, and the only place where plugins meet.
// It is not safe for concurrent use, nor valid after the call that it was passed to.
type Cycle struct {
	run    *run
	scope  *scope
	plugin string
	point  Point
	// full is the verdict that told this strategy that the cycle's limit is reached.
	full *Verdict
	// leader is the pod whose dependents are being proposed.
	leader *cluster.Pod
}

// Now returns the snapshot's time.
func (c *Cycle) Now() time.Time { return c.run.plan.Time }

// Profile returns the name of the profile that is being planned.
func (c *Cycle) Profile() string { return c.scope.name }

// Point returns the extension point of the strategy whose turn it is.
func (c *Cycle) Point() Point { return c.point }

// View returns the whole cluster, with the moves in flight and the accepted moves applied.
func (c *Cycle) View() *cluster.View { return c.run.view }

// Nodes returns the ready nodes that the policy and the profile select, cordoned ones included, sorted by name.
func (c *Cycle) Nodes() []*cluster.Node { return slices.Clone(c.scope.nodes) }

// Pods yields the pods on Nodes, in any phase, but for those that are moving already.
func (c *Cycle) Pods() iter.Seq[*cluster.Pod] {
	return func(yield func(*cluster.Pod) bool) {
		for _, node := range c.scope.nodes {
			for _, pod := range node.Pods() {
				if !pod.Moving() && !yield(pod) {
					return
				}
			}
		}
	}
}

// HasProvider reports whether the policy has a source of readings, and so whether Needs.OptionalLoads were asked of it.
func (c *Cycle) HasProvider(source cluster.LoadSource) bool {
	return provides(c.run.planner.policy, source)
}

// PastMoves returns our moves in flight and those that ended lately, oldest first.
func (c *Cycle) PastMoves() []cluster.PastMove { return c.run.plan.History.Moves }

// Full reports whether this strategy has been told that the cycle's limit is reached, so that nothing more is worth proposing.
func (c *Cycle) Full() bool { return c.full != nil }

// Stay records why a strategy leaves a pod that it would have liked to move. Propose does so for a move that it refuses.
func (c *Cycle) Stay(pod *cluster.Pod, reasons ...cluster.Reason) {
	c.recordStay(pod, Verdict{Reasons: c.sign(reasons)})
}

// Note tells the user something that concerns no single pod or node.
func (c *Cycle) Note(reason cluster.Reason) {
	reason.Plugin = c.plugin
	c.run.plan.Notes = append(c.run.plan.Notes, Note{Profile: c.scope.name, Reason: reason})
}

func (c *Cycle) recordStay(pod *cluster.Pod, verdict Verdict) {
	stay := Stay{
		Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, Node: pod.Spec.NodeName,
		Profile: c.scope.name, Plugin: c.plugin, Reasons: verdict.Reasons, Limit: verdict.Limit,
	}
	if vm := pod.VM(); vm != nil {
		stay.VM = vm.Name
	}
	// There may be a stay for every pod, and append alone grows a long slice by just a quarter.
	stays := c.run.plan.Stays
	if len(stays) == cap(stays) {
		stays = slices.Grow(stays, len(stays))
	}
	c.run.plan.Stays = append(stays, stay)
}

// sign returns the reasons with this plugin's name on those that have none.
func (c *Cycle) sign(reasons []cluster.Reason) []cluster.Reason {
	return appendSigned(nil, reasons, c.plugin)
}

func appendSigned(to, reasons []cluster.Reason, plugin string) []cluster.Reason {
	for _, reason := range reasons {
		if reason.Plugin == "" {
			reason.Plugin = plugin
		}
		to = append(to, reason)
	}
	return to
}
