package makeroom

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

const (
	// The search for one VM's room tries so many moves off one node, and in all. It then takes the cheapest set that it has found.
	trialsPerNode = 200
	trialsPerVM   = 2000
	// rounding keeps a set from counting as cheaper than an equal one.
	rounding = 1e-9
)

// room is a node, with the moves that free enough of it.
type room struct {
	node  *cluster.Node
	moves []framework.Move
	cost  float64
}

// candidate is a running VM, with what its move costs or why it cannot be made.
type candidate struct {
	*cluster.Pod
	cost     float64
	refusals []cluster.Reason
}

func (p *plugin) candidate(c *framework.Cycle, pod *cluster.Pod) candidate {
	vm, known := p.candidates[pod]
	if !known {
		vm = candidate{Pod: pod, cost: c.Cost(pod), refusals: c.Movable(pod).Refusals}
		if len(vm.refusals) == 0 && c.View().FirstFit(pod, c.View().Nodes()) == nil {
			vm.refusals = []cluster.Reason{cluster.Because(framework.CodeNoNodeFits, "it fits no other node")}
		}
		p.candidates[pod] = vm
	}
	return vm
}

// site is a node on which a pending VM lacks nothing but room.
type site struct {
	*cluster.Node
	// movable are its VMs that may leave, the largest first, and obstacle is one that stays.
	movable  []candidate
	obstacle candidate
	// short is the largest share of any of its resources that is lacking, and leastCost a cost that no set of moves can beat.
	short, leastCost float64
}

// search looks for the cheapest room for one pending VM, by branch and bound over trials.
type search struct {
	*plugin
	c         *framework.Cycle
	pending   *cluster.Pod
	resources []corev1.ResourceName

	rank  framework.Rank
	where framework.Search
	// trials is how many are left at the site in hand.
	trials int
	best   room
}

// findRoom returns the cheapest room or, if that has no node, why there is none. It changes nothing.
func (p *plugin) findRoom(c *framework.Cycle, pending *cluster.Pod) (room, []cluster.Reason) {
	s := &search{plugin: p, c: c, pending: pending, resources: requested(pending), best: room{cost: math.Inf(1)}}
	sites, whyNone := s.sites()
	if len(sites) == 0 {
		return room{}, whyNone
	}
	c.Simulate(func() {
		// Filling the tightest node first keeps the larger gaps for the larger VMs, and for the other pending ones.
		tightest := tightestFirst(c.Nodes())
		s.rank = framework.Should
		if p.severalLackRoom {
			s.where.Order = tightest
		}
		s.visit(sites)
		if s.best.node == nil {
			// Only now may preferences give way.
			s.rank, s.where.Order = framework.Contention, tightest
			s.visit(sites)
		}
	})
	if s.best.node != nil {
		return s.best, nil
	}
	nearest := slices.MinFunc(sites, func(a, b *site) int { return cmp.Compare(a.short, b.short) })
	reasons := []cluster.Reason{cluster.Because(codeCannotMakeRoom, "no migrations were found that free enough of any node; %s comes nearest", nearest.Name)}
	for _, reason := range nearest.obstacle.refusals {
		about := cluster.Because(reason.Code, "%s stays on %s: %s", nameOf(nearest.obstacle.Pod), nearest.Name, reason)
		about.Plugin = reason.Plugin
		reasons = append(reasons, about)
	}
	return room{}, reasons
}

// sites returns the nodes on which room could be made, the most promising first, or why there is none.
func (s *search) sites() (sites []*site, whyNone []cluster.Reason) {
	whyNone = []cluster.Reason{cluster.Because(codeCannotMakeRoom, "no node of the profile would take it, however much room were made there")}
	for _, node := range s.c.Nodes() {
		tooSmall := func(name corev1.ResourceName) bool { return node.Allocatable(name) < s.pending.Request(name) }
		notRoom := func(reason cluster.Reason) bool { return reason.Code != cluster.InsufficientRoom }
		if slices.ContainsFunc(s.resources, tooSmall) || slices.ContainsFunc(s.c.View().Fit(s.pending, node, departing(node)...), notRoom) {
			continue
		}
		if others := s.reserved[node]; len(others) > 0 {
			whyNone = []cluster.Reason{cluster.Because(codeMakingRoom, "%s is to start on %s first", nameOf(others[0]), node.Name)}
			continue
		}
		sites = append(sites, s.newSite(node))
	}
	slices.SortStableFunc(sites, func(a, b *site) int { return cmp.Compare(a.leastCost, b.leastCost) })
	return sites, whyNone
}

func (s *search) newSite(node *cluster.Node) *site {
	at, scarcest := &site{Node: node}, corev1.ResourceMemory
	for _, name := range s.resources {
		short := float64(shortfall(node, name, s.pending)) / float64(node.Allocatable(name))
		if short > at.short || short == at.short && name < scarcest {
			at.short, scarcest = short, name
		}
	}
	for _, pod := range node.Pods() {
		if pod.VM() == nil || !strategy.Settled(pod) {
			continue
		}
		if vm := s.candidate(s.c, pod); len(vm.refusals) == 0 {
			at.movable = append(at.movable, vm)
		} else if at.obstacle.Pod == nil || pod.Request(scarcest) > at.obstacle.Request(scarcest) {
			at.obstacle = vm
		}
	}
	slices.SortStableFunc(at.movable, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.Request(scarcest), a.Request(scarcest)), cmp.Compare(a.cost, b.cost))
	})
	at.leastCost = s.leastCost(node, at.movable)
	return at
}

func (s *search) visit(sites []*site) {
	left := trialsPerVM
	for _, at := range sites {
		if left <= 0 || at.leastCost >= s.best.cost-rounding {
			return
		}
		s.trials = trialsPerNode
		s.extend(at, room{node: at.Node}, at.movable)
		left -= trialsPerNode - s.trials
	}
}

// extend tries each way to complete a room, whose moves so far are applied, with some of the VMs.
func (s *search) extend(at *site, begun room, vms []candidate) {
	view := s.c.View()
	if s.willAdmit(view, at.Node, s.pending) {
		if begun.cost < s.best.cost-rounding {
			s.best = begun
		}
		return
	}
	for i, vm := range vms {
		if s.trials == 0 || begun.cost+s.leastCost(at.Node, vms[i:]) >= s.best.cost-rounding {
			return
		}
		if vm.Moving() {
			// An earlier one has brought it along.
			continue
		}
		s.trials--
		s.c.Try(func() bool {
			before := len(view.Flights())
			move, refusals := s.migrate(vm.Pod)
			if len(refusals) > 0 {
				if at.obstacle.Pod == nil {
					at.obstacle = candidate{Pod: vm.Pod, refusals: refusals}
				}
				return false
			}
			next := room{node: at.Node, moves: append(slices.Clip(begun.moves), move), cost: begun.cost}
			for _, flight := range view.Flights()[before:] {
				next.cost += s.c.Cost(flight.Pod)
			}
			s.extend(at, next, vms[i+1:])
			return false
		})
	}
}

// migrate proposes a VM's move to the best node, or says why it stays.
func (s *search) migrate(pod *cluster.Pod) (framework.Move, []cluster.Reason) {
	move := framework.Move{Pod: pod, Rank: s.rank, Reason: "it makes room for " + nameOf(s.pending) + ", which is Pending"}
	found := s.c.Place(move, s.where)
	if move.To = found.To; move.To == nil {
		return move, found.Reasons
	}
	return move, s.c.Propose(move).Reasons
}

// leastCost returns a lower bound on the cost of freeing what a node still lacks with some of the VMs. It is infinite if all would not do.
func (s *search) leastCost(node *cluster.Node, vms []candidate) (least float64) {
	for _, name := range s.resources {
		short := float64(shortfall(node, name, s.pending))
		if short <= 0 {
			continue
		}
		var total, largest float64
		cheapest, cheapestPerUnit := math.Inf(1), math.Inf(1)
		for _, vm := range vms {
			size := float64(vm.Request(name))
			total, largest = total+size, max(largest, size)
			cheapest, cheapestPerUnit = min(cheapest, vm.cost), min(cheapestPerUnit, vm.cost/size)
		}
		if total < short {
			return math.Inf(1)
		}
		least = max(least, math.Ceil(short/largest)*cheapest, short*cheapestPerUnit)
	}
	return least
}

func tightestFirst(nodes []*cluster.Node) []*cluster.Node {
	free := func(node *cluster.Node) int64 {
		return node.Allocatable(corev1.ResourceMemory) - node.Requested(corev1.ResourceMemory)
	}
	slices.SortStableFunc(nodes, func(a, b *cluster.Node) int { return cmp.Compare(free(a), free(b)) })
	return nodes
}
