package framework

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// Planner is a policy assembled from a registry. Once its fields are set, it is safe for concurrent use.
type Planner struct {
	// TurnTimeout is how long one plugin may take before it counts as hung. 0 means no limit.
	TurnTimeout time.Duration
	// OnTurn, if set, is called as a strategy starts. The strategy gets the context, and done is called when it ends.
	OnTurn func(ctx context.Context, profile, plugin string, point Point) (_ context.Context, done func())
	// Approved is set if a person has chosen the moves, so that manual workloads move like any other.
	Approved bool

	policy   *policy.Policy
	selector labels.Selector
	profiles []*profile

	mu sync.Mutex
	// hung holds the plugins that overran their turn. Each is left out until its channel closes,
	// so that one which never returns costs one goroutine, not one a cycle.
	hung map[*config]<-chan struct{}
}

// NewPlanner resolves a policy's plugins and checks their args. It lists every
// problem, and returns no planner if any is an error. It needs no cluster.
func NewPlanner(registry Registry, p *policy.Policy) (*Planner, policy.Problems) {
	registry = slices.Clone(registry)
	byName, err := registry.index()
	if err != nil {
		return nil, policy.Problems{{Message: err.Error(), Severity: policy.Error}}
	}
	a := &assembler{registry: registry, index: byName, policy: p}
	planner := &Planner{policy: p, selector: selector(p.NodeSelector), hung: map[*config]<-chan struct{}{}}
	for i, spec := range p.Profiles {
		name := spec.Name
		if planner.profile(name) != nil {
			name = fmt.Sprintf("%s#%d", name, i)
		}
		assembled := a.profile(i, name)
		for _, c := range assembled.configs {
			a.checkProviders(c)
		}
		planner.profiles = append(planner.profiles, assembled)
	}
	if a.problems.Err() != nil {
		return nil, a.problems
	}
	return planner, a.problems
}

func (p *Planner) profile(name string) *profile {
	for _, candidate := range p.profiles {
		if candidate.name == name {
			return candidate
		}
	}
	return nil
}

// evictor finds an evictor in the named profile or, should a reload have removed that, in any.
func (p *Planner) evictor(profileName, name string) *config {
	var found *config
	for _, candidate := range p.profiles {
		for _, c := range candidate.configs {
			if c.name == name && (found == nil || candidate.name == profileName) {
				found = c
			}
		}
	}
	return found
}

// Needs returns the union of what the policy's plugins want in the snapshot.
func (p *Planner) Needs() cluster.Needs {
	union := cluster.Needs{Fields: cluster.CoreFields}
	whole := false
	for _, profile := range p.profiles {
		for _, c := range profile.configs {
			union.Loads = appendNew(union.Loads, c.needs.Loads)
			for _, request := range c.needs.OptionalLoads {
				if provides(p.policy, request.Source) {
					union.Loads = appendNew(union.Loads, []cluster.LoadRequest{request})
				}
			}
			union.Annotations = appendNew(union.Annotations, c.needs.Annotations)
			union.Resources = appendNew(union.Resources, c.needs.Resources)
			union.Fields |= c.needs.Fields
			whole = whole || c.needs.Fields == 0
		}
	}
	if whole {
		union.Fields = 0
	}
	return union
}

func appendNew[T comparable](set, items []T) []T {
	for _, item := range items {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

// Policy returns the effective policy: default plugins listed, and every plugin's args defaulted.
func (p *Planner) Policy() *policy.Policy {
	effective := *p.policy
	effective.Profiles = nil
	for _, profile := range p.profiles {
		spec := profile.spec
		spec.PluginConfig, spec.Plugins = nil, policy.Plugins{}
		for _, at := range pointSets(&spec.Plugins) {
			for _, c := range profile.at[at.point] {
				at.set.Enabled = append(at.set.Enabled, c.name)
			}
			for _, c := range profile.configs {
				if c.byDefault && slices.Contains(c.points, at.point) && !slices.Contains(profile.at[at.point], c) {
					at.set.Disabled = append(at.set.Disabled, c.name)
				}
			}
		}
		for _, c := range profile.configs {
			spec.PluginConfig = append(spec.PluginConfig, policy.PluginConfig{Name: c.name, Args: c.args})
		}
		effective.Profiles = append(effective.Profiles, spec)
	}
	return &effective
}

// Plan decides what should move. The same snapshot gives the same plan. It fails only if the context ends.
func (p *Planner) Plan(ctx context.Context, snapshot *cluster.Snapshot) (*Plan, error) {
	r, err := p.attempt(ctx, snapshot, func(r *run) error {
		if err := r.follow(ctx); err != nil {
			return err
		}
		if err := r.runStrategies(ctx); err != nil {
			return err
		}
		r.planTaints()
		r.rememberClasses()
		r.measureEffects()
		r.countEnded()
		if err := r.confinePause(ctx); err != nil {
			return err
		}
		return r.saveStates(ctx)
	})
	if err == nil {
		err = r.planManual(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.plan.History.Planned = make([]cluster.MoveRef, len(r.plan.Moves))
	for i, move := range r.plan.Moves {
		r.plan.History.Planned[i] = move.MoveRef
	}
	r.holdIfPaused()
	return r.plan, nil
}

// runStrategies gives each strategy its turn. Profiles that only plan come
// after all that act, so that they take no room and no limit from those.
func (r *run) runStrategies(ctx context.Context) error {
	selected := 0
	for _, node := range r.view.Nodes() {
		if node.Ready() && r.planner.selector.Matches(labels.Set(node.Labels)) {
			selected++
		}
	}
	points := []Point{DeschedulePoint, BalancePoint}
	if selected < 2 {
		r.tooFewNodes = new(cluster.Because(CodeTooFewNodes, "nothing that runs can move with %d ready and selected nodes", selected))
		r.plan.Notes = append(r.plan.Notes, Note{Reason: *r.tooFewNodes})
		points = points[:1]
	}
	r.bindPlacement()
	if err := r.prepare(ctx); err != nil {
		return err
	}
	for _, held := range []bool{false, true} {
		for _, point := range points {
			for _, s := range r.scopes {
				if (s.hold != nil) != held {
					continue
				}
				for _, strategy := range s.at[point] {
					if err := r.takeTurn(ctx, s, point, strategy); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (r *run) takeTurn(ctx context.Context, s *scope, point Point, strategy *config) error {
	built := r.instances[strategy]
	if built == nil {
		return nil
	}
	if onTurn := r.planner.OnTurn; onTurn != nil {
		var done func()
		ctx, done = onTurn(ctx, s.name, strategy.name, point)
		defer done()
	}
	c := &Cycle{run: r, scope: s, plugin: strategy.name, point: point}
	return r.guard(ctx, strategy, func(ctx context.Context) {
		var err error
		if descheduler, ok := built.(Descheduler); ok && point == DeschedulePoint {
			err = descheduler.Deschedule(ctx, c)
		} else if balancer, ok := built.(Balancer); ok {
			err = balancer.Balance(ctx, c)
		}
		if err != nil {
			r.plan.Failures = append(r.plan.Failures, Failure{Profile: s.name, Plugin: strategy.name, Message: err.Error()})
		}
	})
}
