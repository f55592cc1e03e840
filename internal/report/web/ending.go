package web

import (
	"slices"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// ending is what the last cycle made of a node that is hot when a simulation ends.
type ending struct {
	Node string `json:"node"`
	// Class and Score are by the planner's readings. Class is empty if no balancer assessed the node.
	Class cluster.Class   `json:"class,omitempty"`
	Score framework.Score `json:"score"`
	// Reasons hold for the node as a whole, and Stays for one workload each.
	Reasons []cluster.Reason `json:"reasons,omitempty"`
	Stays   []report.Stay    `json:"stays,omitempty"`
}

func endingOf(r *sim.Result) []ending {
	endings := []ending{}
	for _, p := range r.Periods {
		if p.State == sim.Hot && p.Open {
			endings = append(endings, explainEnding(p.Node, r.LastPlan))
		}
	}
	return endings
}

func explainEnding(node string, plan *framework.Plan) ending {
	e := ending{Node: node}
	if plan == nil {
		return e
	}
	if i := slices.IndexFunc(plan.Moves, func(m framework.PlannedMove) bool { return m.From == node && m.Hold != nil }); i >= 0 {
		e.Reasons = append(e.Reasons, *plan.Moves[i].Hold)
	}
	for _, a := range plan.Nodes {
		if a.Node == node && e.Class != cluster.Hot {
			e.Class, e.Score, e.Reasons = a.Class, a.Worst(), append(e.Reasons, a.Reasons...)
		}
	}
	for _, s := range plan.Stays {
		if s.Node == node {
			e.Stays = append(e.Stays, report.Stay{Workload: report.WorkloadOf(s.Namespace, s.Pod, s.VM), Reasons: s.Reasons})
		}
	}
	return e
}
