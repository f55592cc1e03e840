// Package makeroom is MakeRoom: when a VM is Pending only because the free room is
// scattered over the nodes, it migrates the cheapest set of VMs that lets it start.
package makeroom

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	codeMakingRoom     cluster.Code = "MakingRoom"
	codeCannotMakeRoom cluster.Code = "CannotMakeRoom"
	codeRoomReserved   cluster.Code = "RoomReserved"
)

// pluginArgs configures MakeRoom, which migrates VMs so that a Pending VM can start. It has no settings.
type pluginArgs struct{}

// Plugin is MakeRoom.
var Plugin = framework.Define("MakeRoom", func(pluginArgs) (*plugin, error) {
	return &plugin{candidates: map[*cluster.Pod]candidate{}}, nil
})

// plugin remembers nothing between cycles. A node that some VMs have left is then the cheapest to go on with.
type plugin struct {
	// reserved holds the pending VMs that are to start on each node.
	reserved   map[*cluster.Node][]*cluster.Pod
	candidates map[*cluster.Pod]candidate
	// severalLackRoom is set if more than one pending VM needs moves.
	severalLackRoom bool
}

func (*plugin) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

// Prepare reserves the room that is being made, so that the strategies whose turn comes earlier do not refill it.
func (p *plugin) Prepare(c *framework.Cycle) {
	for _, pending := range p.reserveFreeRoom(c, func(*cluster.Pod, *cluster.Node) {}) {
		if found, _ := p.findRoom(c, pending); found.node != nil {
			p.reserved[found.node] = []*cluster.Pod{pending}
			return
		}
	}
}

func (p *plugin) Balance(ctx context.Context, c *framework.Cycle) error {
	lacking := p.reserveFreeRoom(c, func(pending *cluster.Pod, node *cluster.Node) {
		c.Stay(pending, cluster.Because(codeMakingRoom, "it needs no further move: %s has room for it, counting what is on its way out", node.Name))
	})
	// unfinished is a VM whose moves the limits stretch over further cycles. To begin on another's could take their destinations.
	var unfinished *cluster.Pod
	for _, pending := range lacking {
		if err := ctx.Err(); err != nil {
			return err
		}
		if unfinished != nil {
			c.Stay(pending, cluster.Because(codeMakingRoom, "room is made for %s first", nameOf(unfinished)))
			continue
		}
		found, whyNot := p.findRoom(c, pending)
		if found.node == nil {
			c.Stay(pending, whyNot...)
			continue
		}
		for _, move := range found.moves {
			if !c.Propose(move).Accepted() {
				unfinished = pending
			}
		}
		p.reserved[found.node] = []*cluster.Pod{pending}
		if unfinished == nil {
			c.Stay(pending, cluster.Because(codeMakingRoom, "this plan's moves off %s make room for it", found.node.Name))
		} else {
			c.Stay(pending, cluster.Because(codeMakingRoom, "moves off %s make room for it, and some must wait for a later cycle", found.node.Name))
		}
	}
	return nil
}

// reserveFreeRoom starts the reservations anew, with the pending VMs that need no move. It returns the others, the most urgent first.
func (p *plugin) reserveFreeRoom(c *framework.Cycle, onReserve func(*cluster.Pod, *cluster.Node)) (lacking []*cluster.Pod) {
	view := c.View()
	p.reserved = map[*cluster.Node][]*cluster.Pod{}
	for _, pending := range pendingVMs(view) {
		i := slices.IndexFunc(view.Nodes(), func(node *cluster.Node) bool { return p.willAdmit(view, node, pending) })
		if i < 0 {
			lacking = append(lacking, pending)
			continue
		}
		node := view.Nodes()[i]
		p.reserved[node] = append(p.reserved[node], pending)
		onReserve(pending, node)
	}
	p.severalLackRoom = len(lacking) > 1
	return lacking
}

// pendingVMs returns the launchers that the scheduler has given up on, in the order in which it will try them again.
func pendingVMs(view *cluster.View) (pending []*cluster.Pod) {
	for _, vm := range view.VMs() {
		// The scheduler is making room for a nominated pod itself, by preemption.
		if pod := vm.PendingPod(); pod != nil && pod.Unschedulable() && pod.Status.NominatedNodeName == "" {
			pending = append(pending, pod)
		}
	}
	slices.SortStableFunc(pending, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	return pending
}

// willAdmit reports whether a pending VM fits a node once all that is on its way out has gone.
func (p *plugin) willAdmit(view *cluster.View, node *cluster.Node, pending *cluster.Pod) bool {
	return view.Fits(pending, node, departing(node)...) && p.roomFor(node, pending)
}

// roomFor reports whether a node will have room for a pod beside the VMs that it is reserved for.
func (p *plugin) roomFor(node *cluster.Node, pod *cluster.Pod) bool {
	pods := append(slices.Clip(p.reserved[node]), pod)
	return !slices.ContainsFunc(requested(pod), func(name corev1.ResourceName) bool { return shortfall(node, name, pods...) > 0 })
}

// departing returns the pods that take room on a node, but not for long.
func departing(node *cluster.Node) []*cluster.Pod {
	pods := slices.Clip(node.Leaving())
	for _, pod := range node.Pods() {
		if pod.Terminating() {
			pods = append(pods, pod)
		}
	}
	return pods
}

// shortfall returns how much of a resource a node will lack for some further pods, once the departing ones have gone.
func shortfall(node *cluster.Node, name corev1.ResourceName, further ...*cluster.Pod) int64 {
	short := node.Requested(name) - node.Allocatable(name)
	for _, pod := range node.Pods() {
		if pod.Terminating() && pod.Active() {
			short -= pod.Request(name)
		}
	}
	for _, pod := range further {
		short += pod.Request(name)
	}
	return short
}

// requested returns the resources that a pod takes any of.
func requested(pod *cluster.Pod) []corev1.ResourceName {
	names := []corev1.ResourceName{corev1.ResourcePods}
	for i := range pod.Spec.Containers {
		for name := range pod.Spec.Containers[i].Resources.Requests {
			if pod.Request(name) > 0 && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// FilterDestination keeps every strategy out of reserved room. A move that must be made may take it if no other node would do.
func (p *plugin) FilterDestination(c *framework.Cycle, move framework.Move) []cluster.Reason {
	pending := p.reserved[move.To]
	if len(pending) == 0 || p.roomFor(move.To, move.Pod) && !repels(move.Pod) && !slices.ContainsFunc(pending, repels) {
		return nil
	}
	if move.Rank == framework.Must {
		elsewhere := slices.DeleteFunc(slices.Clone(c.View().Nodes()), func(node *cluster.Node) bool { return len(p.reserved[node]) > 0 })
		if c.View().FirstFit(move.Pod, elsewhere) == nil {
			return nil
		}
	}
	return []cluster.Reason{cluster.Because(codeRoomReserved, "the room on %s is kept for %s, which is Pending", move.To.Name, nameOf(pending[0]))}
}

// repels reports whether a pod has required anti-affinity, by which a newcomer might bar a pending VM whatever the room.
func repels(pod *cluster.Pod) bool {
	a := pod.Affinity()
	return a != nil && a.PodAntiAffinity != nil && len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
}

func nameOf(launcher *cluster.Pod) string { return launcher.Namespace + "/" + launcher.VM().Name }
