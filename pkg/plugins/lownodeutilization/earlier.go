package lownodeutilization

import (
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Readings wander, so choices that are about as good would take turns in a plan that is held or only shown.
// A choice of the last cycle is therefore kept unless another is clearly better.
const (
	// keptWorth multiplies the worth of a workload that was picked.
	keptWorth = 1.5
	// keptTurn is by how many points another source must be hotter to take a source's turn.
	keptTurn = 5
)

// earlierPlan is what the last cycle planned and did not start.
type earlierPlan struct {
	// sources are those of the moves that have yet to be planned again, in order.
	sources []*cluster.Node
	// picks holds each source's workloads, in order.
	picks        map[*cluster.Node][]*cluster.Pod
	destinations map[*cluster.Pod]*cluster.Node
}

func (b *balancer) recallPlan() {
	view := b.c.View()
	b.earlier.picks, b.earlier.destinations = map[*cluster.Node][]*cluster.Pod{}, map[*cluster.Pod]*cluster.Node{}
	for _, move := range view.Snapshot().History.Planned {
		pod, to := view.Pod(move.Namespace, move.Pod), view.Node(move.To)
		if move.Plugin == name && move.Profile == b.c.Profile() && pod != nil && pod.UID == move.UID && !pod.Moving() && to != nil {
			b.earlier.sources = append(b.earlier.sources, pod.Node())
			b.earlier.picks[pod.Node()] = append(b.earlier.picks[pod.Node()], pod)
			b.earlier.destinations[pod] = to
		}
	}
}

// nextTurn returns the place of the source to relieve next, in a queue whose hottest is last.
func (e *earlierPlan) nextTurn(queue []*source) int {
	hottest := len(queue) - 1
	if len(e.sources) == 0 {
		return hottest
	}
	kept := slices.IndexFunc(queue, func(s *source) bool { return s.Node == e.sources[0] })
	if kept >= 0 && queue[kept].excess < queue[hottest].excess-keptTurn {
		return hottest
	}
	e.sources = e.sources[1:]
	if kept < 0 {
		return e.nextTurn(queue)
	}
	return kept
}

// favour returns what a pod's worth is multiplied by. Only its node's next pick is favoured, so that the picks keep their order too.
func (e *earlierPlan) favour(pod *cluster.Pod) float64 {
	picks := e.picks[pod.Node()]
	if next := slices.IndexFunc(picks, func(pick *cluster.Pod) bool { return !pick.Moving() }); next >= 0 && picks[next] == pod {
		return keptWorth
	}
	return 1
}

// place is the framework's Place, but keeps a pod's earlier destination while that will do.
func (b *balancer) place(move framework.Move, among func(*cluster.Node) bool) framework.Placement {
	if to := b.earlier.destinations[move.Pod]; to != nil && !to.Spec.Unschedulable {
		if found := b.c.Place(move, framework.Search{Among: among, Order: []*cluster.Node{to}}); found.To != nil {
			return found
		}
	}
	return b.c.Place(move, framework.Search{Among: among})
}
