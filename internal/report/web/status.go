package web

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// mostStays bounds each list of workloads that stay.
const mostStays = 200

// status is the document that the live page draws.
type status struct {
	metav1.TypeMeta `json:",inline"`
	Mode            mode `json:"mode"`
	// Why explains any mode but Acting and DryRun.
	Why string `json:"why,omitempty"`
	// Pause is the administrator's, while it is in force.
	Pause *cluster.Pause `json:"pause,omitempty"`
	// PolicyError is why the last edit of the policy is not in force.
	PolicyError     string  `json:"policyError,omitempty"`
	IntervalSeconds float64 `json:"intervalSeconds,omitempty"`
	// Plan is the last cycle's. Of its stays it holds only the first of those that wait for a limit.
	Plan *report.Plan `json:"plan,omitempty"`
	// InFlight has anybody's moves, and Recent ours that have ended, newest first.
	InFlight []report.PastMove `json:"inFlight"`
	Recent   []report.PastMove `json:"recent"`
	// Waits are the VMs that wait most for CPU, the longest first.
	Waits []wait `json:"waits,omitempty"`
	// BrokenRules are the first of the BrokenRuleCount rules that stay broken, the required ones first.
	BrokenRules     []report.Stay `json:"brokenRules,omitempty"`
	BrokenRuleCount int           `json:"brokenRuleCount,omitempty"`
	Week            *week         `json:"week,omitempty"`
}

type mode string

const (
	acting        mode = "Acting"
	dryRun        mode = "DryRun"
	outsideWindow mode = "OutsideWindow"
	paused        mode = "Paused"
	blocked       mode = "Blocked"
	waiting       mode = "Waiting"
)

// explainerOf describes a cycle's plan together with what became of it.
func explainerOf(c *loop.Cycle) *report.Explainer {
	view := cluster.NewView(c.Snapshot)
	x := &report.Explainer{Planner: c.Config.Planner, View: view, Plan: report.NewPlan(view, c.Plan)}
	switch {
	case c.Config.DryRun:
		x.Hold = new(cluster.Because(framework.CodeDryRun, "the descheduler is in dry run"))
	case c.Vetoed != nil:
		x.Hold = new(cluster.Because(codeNotStarted, "nothing is written: %s", c.Vetoed))
	}
	for i, move := range x.Plan.Moves {
		x.Plan.Moves[i].Hold = cmp.Or(move.Hold, whyNotStarted(c.Result, move.UID))
	}
	return x
}

const codeNotStarted cluster.Code = "NotStarted"

// whyNotStarted returns nil unless acting on a pod's move went wrong.
func whyNotStarted(result act.Result, uid types.UID) *cluster.Reason {
	if i := slices.IndexFunc(result.Stale, func(s framework.Stay) bool { return s.UID == uid }); i >= 0 {
		return &result.Stale[i].Reasons[0]
	}
	err := result.Err
	if i := slices.IndexFunc(result.Outcomes, func(o framework.Outcome) bool { return o.Move.UID == uid }); i >= 0 {
		err = result.Outcomes[i].Err
	}
	if err == nil {
		return nil
	}
	return new(cluster.Because(codeNotStarted, "it was not started: %s", err))
}

// allHeld reports whether every profile only plans.
func allHeld(x *report.Explainer) bool {
	return len(x.Plan.Holds) > 0 && len(x.Plan.Holds) == len(x.Planner.Policy().Profiles)
}

func outsideItsWindows(hold framework.Note) bool {
	return hold.Reason.Code == framework.CodeOutsideWindow
}

// statusOf describes a cycle, or with none the wait for the first.
func statusOf(c *loop.Cycle, x *report.Explainer) status {
	s := status{
		TypeMeta: metav1.TypeMeta{APIVersion: report.APIVersion, Kind: "Status"},
		Mode:     acting, InFlight: []report.PastMove{}, Recent: []report.PastMove{},
	}
	switch {
	case c == nil:
		s.Mode, s.Why = waiting, "No cycle has ended yet. With several replicas, only the leader runs them."
		return s
	case x == nil:
		s.Mode, s.Why = waiting, "There is no usable policy, so nothing is planned."
	case c.Config.DryRun:
		s.Mode = dryRun
	case c.Vetoed != nil:
		s.Mode, s.Why = blocked, "Nothing is written: "+c.Vetoed.Error()
	case allHeld(x) && !slices.ContainsFunc(x.Plan.Holds, outsideItsWindows):
		s.Mode = dryRun
	case c.Paused() != nil:
		s.Mode, s.Why = paused, "No move starts: "+c.Paused().String()+"."
	case allHeld(x):
		s.Mode, s.Why = outsideWindow, "No move starts until one of the policy's maintenance windows opens."
	}
	if c.History.Pause.On(c.Snapshot.Time) {
		s.Pause = c.History.Pause
	}
	s.IntervalSeconds = c.Config.Interval.Seconds()
	if c.Config.Invalid != nil {
		s.PolicyError = c.Config.Invalid.Error()
	}

	ours := map[report.Workload]bool{}
	for _, m := range slices.Backward(c.History.Moves) {
		move := report.PastMoveOf(m)
		if m.Over() {
			s.Recent = append(s.Recent, move)
		} else {
			s.InFlight, ours[move.Workload] = append(s.InFlight, move), true
		}
	}
	if x == nil {
		return s
	}
	plan := x.Plan
	s.Waits, s.Week = longestWaits(x.View), weekOf(c.Plan)
	broken := brokenRules(plan)
	s.BrokenRules, s.BrokenRuleCount = broken[:min(len(broken), mostStays)], len(broken)
	for _, flight := range plan.InFlight {
		// A VM that has arrived is listed until its migration object catches up.
		if !ours[flight.Workload] && flight.From != flight.To {
			flight.State = cluster.Running
			s.InFlight = append(s.InFlight, flight)
		}
	}
	brief := *plan
	brief.Nodes, brief.Stays = x.Nodes(), nil
	for _, stay := range plan.Stays {
		if stay.Limit != "" && len(brief.Stays) < mostStays {
			brief.Stays = append(brief.Stays, stay)
		}
	}
	s.Plan = &brief
	return s
}

func brokenRules(plan *report.Plan) []report.Stay {
	var required, preferred []report.Stay
	for _, stay := range plan.Stays {
		if !stay.BreaksRule() {
			continue
		}
		if stay.Reasons[0].Code == strategy.CodeRequiredRuleBroken {
			required = append(required, stay)
		} else {
			preferred = append(preferred, stay)
		}
	}
	return append(required, preferred...)
}
