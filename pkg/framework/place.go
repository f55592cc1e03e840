package framework

import (
	"cmp"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// shortlist is how many more nodes are compared by load once one suits in every other way. It keeps the search short in a large cluster.
const shortlist = 16

// Search narrows the nodes that Place looks at. The zero value is the profile's ready, uncordoned nodes.
type Search struct {
	// Among, if set, picks the nodes that would serve the strategy's purpose.
	Among func(*cluster.Node) bool
	// Order, if not nil, lists the nodes to look at. Of two that suit equally the earlier wins, and not the colder.
	Order []*cluster.Node
}

// Placement is where a workload should go or, if To is nil, why there is no such node.
type Placement struct {
	To *cluster.Node
	// Refused is the first node that the pod fits but may not go to, and Reasons say why not.
	// If it fits none, Refused is nil and Reasons say so.
	Refused *cluster.Node
	Reasons []cluster.Reason
}

// Place finds the best destination for a move's Pod at its Rank, and changes nothing. The pod fits there, no
// destination filter objects, and the move worsens no concern of its rank or above. Among such nodes it
// prefers, in this order: one that stays cool, the workloads' own preferences, the scorers' sum, and the coldest.
// Whether the pod may move at all is for Propose to say.
func (c *Cycle) Place(move Move, search Search) Placement {
	claim, _ := c.claim(move.Pod)
	return c.place(c.withRank(move), claim, search)
}

func (c *Cycle) place(move Move, claim Claim, search Search) Placement {
	view, pod, ranking := c.run.view, move.Pod, c.scope.coldestFirst(c.run)
	nodes, ordered := search.Order, search.Order != nil
	if !ordered {
		nodes = ranking.nodes
	}
	leads := claim.Aimed && c.leader == nil && len(view.Dependents(pod, nil)) > 0
	if leads {
		// Trying the group's moves reorders the ranking.
		nodes = slices.Clone(nodes)
	}
	vetting := c.newVetting(move, claim)
	ideal := merit{preference: vetting.best, score: MaxScore * float64(len(c.scope.scorers))}
	found := Placement{Reasons: noNodeFits}
	var best merit
	compared, groupTrials := 0, 0

	for node := range view.Candidates(pod, nodes) {
		if search.Among != nil && !search.Among(node) {
			continue
		}
		m := c.meritOf(pod, claim, node, ordered)
		// No later node is in a better state than this one is without the pod.
		outlook := unknownLoad
		if !ordered && (m.load.level != cool || best.load.level != cool) {
			outlook = ranking.byNode[node].level
		}
		overheats := m.load.level == hot && move.Rank != Must && (found.To != nil || found.Refused != nil)
		if overheats && outlook == hot {
			break
		}
		if !overheats && (found.To == nil || m.compare(best) > 0) && view.Fits(pod, node) {
			reasons := vetting.vetoes(node)
			if leads && len(reasons) == 0 {
				if groupTrials++; groupTrials > shortlist {
					break
				}
				reasons = c.groupVetoes(move, claim, node)
			}
			if len(reasons) == 0 {
				found, best = Placement{To: node}, m
			} else if found.To == nil && found.Refused == nil {
				found.Refused, found.Reasons = node, reasons
			}
		}
		if found.To == nil || best.load.level > outlook || best.compareRules(ideal) < 0 {
			continue
		}
		if compared++; compared == shortlist || ordered || best.load.level == unknownLoad {
			break
		}
	}
	return found
}

// merit is how well a destination suits a pod.
type merit struct {
	load       load
	preference cluster.Preference
	score      float64
}

func (c *Cycle) meritOf(pod *cluster.Pod, claim Claim, node *cluster.Node, ordered bool) merit {
	m := merit{preference: c.run.view.Preference(pod, node)}
	if m.load, _ = c.scope.loadOf(node, pod); ordered {
		m.load.points = 0
	}
	if claim.Aimed {
		// Our taints are there to tell the scheduler what the load model knows better.
		m.preference.SoftTaints = 0
	}
	for _, scorer := range c.scope.scorers {
		caller := c.run.enter(scorer.config)
		if score := scorer.plugin.ScoreDestination(scorer.cycle, pod, node); score > 0 {
			m.score += min(score, MaxScore)
		}
		c.run.executing.Store(caller)
	}
	return m
}

// compare is positive if m is the better.
func (m merit) compare(other merit) int {
	const rounding = 1e-9
	if order := cmp.Or(cmp.Compare(other.load.level, m.load.level), m.compareRules(other)); order != 0 {
		return order
	}
	return cmp.Compare(other.load.points, m.load.points+rounding)
}

func (m merit) compareRules(other merit) int {
	return cmp.Or(m.preference.Compare(other.preference), cmp.Compare(m.score, other.score))
}

// The costs of a move before any MoveCoster adds to them.
const (
	migrationCost = 1
	evictionCost  = 3
	leastCost     = 0.1
)

// Cost says how dear it is to move a workload: 1 for a VM and 3 for a pod, which is restarted, plus what the profile's move costs add.
func (c *Cycle) Cost(pod *cluster.Pod) float64 {
	cost := float64(evictionCost)
	if pod.VM() != nil {
		cost = migrationCost
	}
	for _, coster := range c.scope.costers {
		caller := c.run.enter(coster.config)
		cost += coster.plugin.MoveCost(coster.cycle, pod)
		c.run.executing.Store(caller)
	}
	if cost >= leastCost {
		return cost
	}
	return leastCost
}
