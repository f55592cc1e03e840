package web

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// mostQueued bounds the list of workloads that wait for their turn.
const mostQueued = 200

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
}

type mode string

const (
	acting  mode = "Acting"
	dryRun  mode = "DryRun"
	paused  mode = "Paused"
	blocked mode = "Blocked"
	waiting mode = "Waiting"
)

// statusOf describes a cycle, or with none the wait for the first.
func statusOf(c *loop.Cycle, plan *report.Plan) status {
	s := status{
		TypeMeta: metav1.TypeMeta{APIVersion: report.APIVersion, Kind: "Status"},
		Mode:     acting, InFlight: []report.PastMove{}, Recent: []report.PastMove{},
	}
	switch {
	case c == nil:
		s.Mode, s.Why = waiting, "No cycle has ended yet. With several replicas, only the leader runs them."
		return s
	case plan == nil:
		s.Mode, s.Why = waiting, "There is no usable policy, so nothing is planned."
	case c.Config.DryRun:
		s.Mode = dryRun
	case c.Vetoed != nil:
		s.Mode, s.Why = blocked, "Nothing is written: "+c.Vetoed.Error()
	case c.Paused() != nil:
		s.Mode, s.Why = paused, "No move starts: "+c.Paused().String()+"."
	case len(plan.Moves) > 0 && !slices.ContainsFunc(plan.Moves, func(m report.Move) bool { return m.Hold == nil || m.Hold.Code != framework.CodeDryRun }):
		s.Mode = dryRun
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
	if plan == nil {
		return s
	}
	for _, flight := range plan.InFlight {
		// A VM that has arrived is listed until its migration object catches up.
		if !ours[flight.Workload] && flight.From != flight.To {
			flight.State = cluster.Running
			s.InFlight = append(s.InFlight, flight)
		}
	}
	brief := *plan
	brief.Stays = nil
	for _, stay := range plan.Stays {
		if stay.Limit != "" && len(brief.Stays) < mostQueued {
			brief.Stays = append(brief.Stays, stay)
		}
	}
	s.Plan = &brief
	return s
}
