// Package affinityrules is AffinityRules: it moves the workloads whose pod affinity, anti-affinity,
// node affinity or node selector no longer holds, and lists the rules that stay broken.
package affinityrules

import (
	"context"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

const codeTooFewReplicas cluster.Code = "TooFewReplicas"

// pluginArgs configures AffinityRules, which moves the workloads whose affinity, anti-affinity or node selector no longer holds.
type pluginArgs struct {
	strategy.Scope `json:",inline"`
	// RequiredOnly leaves preferred rules as they are.
	RequiredOnly bool `json:"requiredOnly,omitempty"`
}

// Plugin is AffinityRules.
var Plugin = framework.Define("AffinityRules", func(args pluginArgs) (*plugin, error) {
	inScope, err := args.Matcher()
	return &plugin{requiredOnly: args.RequiredOnly, inScope: inScope}, err
})

type plugin struct {
	requiredOnly bool
	inScope      func(*cluster.Pod) bool

	c         *framework.Cycle
	unsettled strategy.Unsettled
}

func (*plugin) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

// ruleKind is required rules or preferred ones.
type ruleKind struct {
	code cluster.Code
	// broken returns the rules of a pod's own that do not hold.
	broken func(*cluster.Pod) []cluster.Reason
	// fix makes a move that restores one, or says why there is none.
	fix func(pod *cluster.Pod, rule cluster.Reason) []cluster.Reason
}

func (p *plugin) Deschedule(_ context.Context, c *framework.Cycle) error {
	p.c, p.unsettled = c, strategy.FindUnsettled(c)
	p.enforce(ruleKind{strategy.CodeRequiredRuleBroken, p.brokenRequired, p.fixRequired})
	if !p.requiredOnly {
		p.enforce(ruleKind{strategy.CodePreferredRuleBroken, c.View().BrokenPreferences, p.fixPreferred})
	}
	return nil
}

func (p *plugin) enforce(kind ruleKind) {
	var pods []*cluster.Pod
	for pod := range p.c.Pods() {
		if hasRules(pod) && p.inScope(pod) && len(kind.broken(pod)) > 0 {
			pods = append(pods, pod)
		}
	}
	strategy.Sort(p.c, pods)
	obstacles := map[*cluster.Pod][]cluster.Reason{}
	for _, pod := range pods {
		if rules := kind.broken(pod); len(rules) > 0 && !pod.Moving() {
			obstacles[pod] = kind.fix(pod, rules[0])
		}
	}
	// A later move may have restored the rule of a pod that could not move itself.
	for _, pod := range pods {
		if rules := kind.broken(pod); len(rules) > 0 && !pod.Moving() {
			p.c.Stay(pod, slices.Concat([]cluster.Reason{cluster.Because(kind.code, "%s", rules[0])}, obstacles[pod])...)
		}
	}
}

// hasRules leaves out a launcher that is not its VM's present one.
func hasRules(pod *cluster.Pod) bool {
	if vm := pod.VM(); vm != nil && vm.Pod() != pod {
		return false
	}
	return pod.Affinity() != nil || len(strategy.ConstraintsOf(pod).NodeSelector) > 0
}

func (p *plugin) brokenRequired(pod *cluster.Pod) []cluster.Reason {
	view, node := p.c.View(), pod.Node()
	if pod.Moving() || view.Fits(pod, node) {
		return nil
	}
	return slices.DeleteFunc(view.Fit(pod, node), func(reason cluster.Reason) bool {
		switch reason.Code {
		case cluster.PodAffinityUnmet, cluster.PodAntiAffinity, cluster.NodeAffinityMismatch:
			return false
		case cluster.NodeSelectorMismatch:
			// KubeVirt adds selectors of its own, which are no rule of the user's.
			return strategy.ConstraintsOf(pod).Pool(view, true, false).Has(node)
		}
		return true
	})
}

// fixRequired moves the pod or, if it cannot move, the other party to its rule.
func (p *plugin) fixRequired(pod *cluster.Pod, rule cluster.Reason) []cluster.Reason {
	obstacles := p.send(framework.Move{Pod: pod, Rank: framework.Must, Reason: "a required rule is broken: " + rule.String()}, framework.Search{})
	if len(obstacles) == 0 {
		return obstacles
	}
	view := p.c.View()
	move := framework.Move{Rank: framework.Must, Reason: "it breaks a required rule of " + pod.Name + ", which cannot move"}
	before := len(p.brokenRequired(pod))
	fixed := p.c.Try(func() bool {
		for _, party := range view.Parties(pod) {
			if move.Pod = party.Pod; p.inScope(party.Pod) && len(p.brokenRequired(pod)) == before {
				p.send(move, framework.Search{Among: party.Helps})
			}
		}
		return len(p.brokenRequired(pod)) < before
	})
	if fixed {
		return nil
	}
	return obstacles
}

func (p *plugin) fixPreferred(pod *cluster.Pod, rule cluster.Reason) []cluster.Reason {
	view := p.c.View()
	if refusals := p.c.Movable(pod).Refusals; len(refusals) > 0 {
		return refusals
	}
	if !pod.IsLauncher() && strategy.IsOnlyReadyReplica(pod) {
		return []cluster.Reason{cluster.Because(codeTooFewReplicas, "it is its workload's only ready replica, and a preference is not worth an outage")}
	}
	if p.unsettled[pod.Workload().UID] {
		return []cluster.Reason{cluster.Because(strategy.CodeAwaitsReplacement, "another replica was just evicted, and its replacement has no node yet")}
	}
	weight := func(node *cluster.Node) int {
		preference := view.Preference(pod, node)
		return preference.NodeAffinity + preference.PodAffinity
	}
	here := weight(pod.Node())
	return p.send(framework.Move{Pod: pod, Rank: framework.Should, Reason: "a preferred rule is broken: " + rule.String()},
		framework.Search{Among: func(node *cluster.Node) bool { return weight(node) > here }})
}

// send makes a move, or returns why it cannot. It records no stay, since the rule may yet be restored in another way.
func (p *plugin) send(move framework.Move, search framework.Search) (obstacles []cluster.Reason) {
	if refusals := p.c.Movable(move.Pod).Refusals; len(refusals) > 0 {
		return refusals
	}
	found := p.c.Place(move, search)
	if found.To == nil && found.Refused == nil {
		return []cluster.Reason{cluster.Because(strategy.CodeNoBetterNode, "no node that meets its rules can take it")}
	}
	if found.To == nil {
		return found.Reasons
	}
	move.To = found.To
	p.c.Try(func() bool {
		obstacles = p.c.Propose(move).Reasons
		return len(obstacles) == 0
	})
	return obstacles
}
