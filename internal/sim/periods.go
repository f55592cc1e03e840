package sim

import (
	"cmp"
	"strings"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// State is something that can be true of a node for a while.
type State string

// The states. A node may be in several at once.
const (
	// Hot is as in NodeSample.
	Hot State = "hot"
	// Contended means that its workloads' usual load takes more than strainedAbove of its cores.
	Contended State = "contended"
	Cordoned  State = "cordoned"
	Down      State = "down"
	// Absent means that it has yet to join.
	Absent State = "absent"
)

// strainedAbove is the share of a node's cores over which its workloads wait for them.
const strainedAbove = 0.85

// Period is a stretch of time, measured in cycles, for which a node was in a state.
type Period struct {
	Node     string
	State    State
	From, To time.Duration
	// Open is set if the run ended first.
	Open bool
	// Why is the planner's last reason, in that time, for not relieving a Hot node.
	Why string
}

type periodKey struct {
	host  *host
	state State
}

// trackStates begins, extends and ends a node's periods.
func (j *judge) trackStates(w *World, h *host, usual truth) {
	j.track(w, h, Hot, usual.hot(h))
	j.track(w, h, Contended, usual.samples[h].cpu > strainedAbove)
	j.track(w, h, Cordoned, w.present(h) && h.node.Spec.Unschedulable)
	j.track(w, h, Down, w.present(h) && h.down)
	j.track(w, h, Absent, !w.present(h))
}

func (j *judge) track(w *World, h *host, state State, holds bool) {
	key := periodKey{h, state}
	i, open := j.openPeriods[key]
	switch {
	case open:
		j.result.Periods[i].To, j.result.Periods[i].Open = w.elapsed, holds
		if !holds {
			delete(j.openPeriods, key)
		}
	case holds:
		j.openPeriods[key] = len(j.result.Periods)
		j.result.Periods = append(j.result.Periods, Period{Node: h.name, State: state, From: w.elapsed, To: w.elapsed, Open: true})
	}
}

// explainHeat keeps a plan's reasons with the periods of heat that are open.
func (j *judge) explainHeat(plan *framework.Plan) {
	unexplained := map[string]*Period{}
	for key, i := range j.openPeriods {
		if key.state == Hot {
			unexplained[key.host.name] = &j.result.Periods[i]
		}
	}
	explain := func(node string, reasons []cluster.Reason, prefix ...string) {
		if period := unexplained[node]; period != nil && len(reasons) > 0 {
			period.Why = strings.Join(append(prefix, reasons[0].String()), ": ")
			delete(unexplained, node)
		}
	}
	for _, move := range plan.Moves {
		if move.Hold != nil {
			explain(move.From, []cluster.Reason{*move.Hold})
		}
	}
	for _, a := range plan.Nodes {
		explain(a.Node, a.Reasons)
	}
	for _, stay := range plan.Stays {
		explain(stay.Node, stay.Reasons, cmp.Or(stay.VM, stay.Pod))
	}
}
