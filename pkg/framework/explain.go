package framework

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Explanation is what one profile makes of one pod, before any move of this cycle.
// Whether a strategy wants the pod moved is in the plan.
type Explanation struct {
	Profile string `json:"profile"`
	// Hold is why the profile only plans.
	Hold *cluster.Reason `json:"hold,omitempty"`
	// Action is how the pod would be moved.
	Action cluster.Action `json:"action,omitempty"`
	// Gates has an entry for everything that can refuse the pod, whether it does or not.
	Gates []Gate `json:"gates"`
	// Destinations has an entry for each other node.
	Destinations []Destination `json:"destinations"`
	// Best is the node that Place would choose, if any would do.
	Best string `json:"best,omitempty"`
}

// Gate is one verdict on a pod. It has no reasons if the pod passes.
type Gate struct {
	// Name is a plugin's, or, with no Point, that of a part of the framework.
	Name    string           `json:"name"`
	Point   Point            `json:"point,omitempty"`
	Reasons []cluster.Reason `json:"reasons,omitempty"`
}

// Destination says why a node would not do. With no reasons the pod could go there, though a strategy that is no Advisor may still pass it over.
type Destination struct {
	Node    string           `json:"node"`
	Reasons []cluster.Reason `json:"reasons,omitempty"`
}

// Explain returns every profile's verdicts on one pod.
func (p *Planner) Explain(ctx context.Context, snapshot *cluster.Snapshot, namespace, name string) ([]Explanation, error) {
	var explanations []Explanation
	_, err := p.attempt(ctx, snapshot, func(r *run) error {
		pod := r.view.Pod(namespace, name)
		if pod == nil {
			return fmt.Errorf("there is no pod %s/%s", namespace, name)
		}
		if err := r.follow(ctx); err != nil {
			return err
		}
		r.bindPlacement()
		found := make([]Explanation, len(r.scopes))
		explanations = found
		return r.guard(ctx, nil, func(context.Context) {
			for i, s := range r.scopes {
				found[i] = r.explain(s, pod)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	return explanations, nil
}

// PastLimit says why a pod stays that a plan is silent on because it reached a limit first.
// It plans again without the limits, and returns nil if no strategy has cause to move the pod even then.
func (p *Planner) PastLimit(ctx context.Context, snapshot *cluster.Snapshot, uid types.UID) (*Stay, error) {
	r, err := p.attempt(ctx, snapshot, func(r *run) error {
		if err := r.follow(ctx); err != nil {
			return err
		}
		r.unlimited = true
		return r.runStrategies(ctx)
	})
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(r.plan.Moves, func(m PlannedMove) bool { return m.UID == uid }); i >= 0 {
		m := r.plan.Moves[i]
		return &Stay{
			Namespace: m.Namespace, Pod: m.Pod, UID: uid, VM: m.VM, Node: m.From,
			Profile: m.Profile, Plugin: m.Plugin, Limit: CycleLimit,
			Reasons: []cluster.Reason{cluster.Because(CodeCycleLimit, "%s, but the limits on moves at a time are reached before its turn", m.Reason)},
		}, nil
	}
	if i := slices.IndexFunc(r.plan.Stays, func(s Stay) bool { return s.UID == uid }); i >= 0 {
		return &r.plan.Stays[i], nil
	}
	return nil, nil
}

func (r *run) explain(s *scope, pod *cluster.Pod) Explanation {
	c := &Cycle{run: r, scope: s, point: DeschedulePoint}
	if len(s.at[BalancePoint]) > 0 {
		c.point = BalancePoint
	}
	e := Explanation{Profile: s.name, Hold: s.hold}
	e.Gates = append(e.Gates, Gate{Name: "Framework", Reasons: append(c.ownRefusals(pod), c.cameBack(pod)...)})
	for _, point := range []Point{FilterPoint, PreEvictionFilterPoint} {
		for _, filter := range s.at[point] {
			e.Gates = append(e.Gates, Gate{Name: filter.name, Point: point, Reasons: appendSigned(nil, c.ask(filter, point, pod), filter.name)})
		}
	}
	claim, evictor := c.claim(pod)
	if evictor == "" {
		evictor = EvictionAPI
	}
	e.Action = claim.Action
	e.Gates = append(e.Gates, Gate{Name: evictor, Point: EvictPoint, Reasons: slices.Concat(claim.Refusals, claim.Waits)})
	if claim.Action != "" && !claim.Live {
		e.Gates = append(e.Gates, Gate{Name: "DisruptionBudgets", Reasons: r.budgetRefusals(pod)})
	}
	e.Gates = append(e.Gates, Gate{Name: "Limits", Reasons: r.limitVerdict(pod).Reasons})

	move := Move{Pod: pod, Rank: Should}
	if pod.Node() == nil || !r.view.Fits(pod, pod.Node()) {
		move.Rank = Must
	}
	if to := c.place(move, claim, Search{}).To; to != nil && pod.Active() {
		e.Best = to.Name
	}
	vetting := c.newVetting(move, claim)
	for _, node := range r.view.Nodes() {
		if node.Name == pod.Spec.NodeName {
			continue
		}
		d := Destination{Node: node.Name, Reasons: append(r.view.Fit(pod, node), vetting.vetoes(node)...)}
		if !s.selected[node] {
			d.Reasons = append(d.Reasons, cluster.Because(CodeNodeNotSelected, "nodeSelector leaves it out, so no strategy chooses it"))
		}
		e.Destinations = append(e.Destinations, d)
	}
	for _, point := range []Point{DeschedulePoint, BalancePoint} {
		for _, strategy := range s.at[point] {
			advisor, ok := r.instances[strategy].(Advisor)
			if !ok {
				continue
			}
			turn := &Cycle{run: r, scope: s, plugin: strategy.name, point: point}
			caller := r.enter(strategy)
			for i := range e.Destinations {
				d := &e.Destinations[i]
				if node := r.view.Node(d.Node); s.selected[node] {
					d.Reasons = appendSigned(d.Reasons, advisor.Objections(turn, pod, node), strategy.name)
				}
			}
			r.executing.Store(caller)
		}
	}
	return e
}
