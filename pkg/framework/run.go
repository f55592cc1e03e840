package framework

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// run is one attempt at a plan. A plugin that panics or hangs may have left it half changed,
// or may still be using it, so it is then thrown away and another is made without that plugin.
type run struct {
	planner *Planner
	view    *cluster.View
	plan    *Plan
	scopes  []*scope
	// instances lacks the plugins that broke.
	instances map[*config]plugin

	// unlimited lifts the limits on moves at a time, and withoutLoad leaves the load models out.
	unlimited, withoutLoad bool
	// freesNoRoom has a pod that is to be evicted keep its room.
	freesNoRoom bool
	// manualOnly is set in the run that plans for manual workloads, and sawManual once another has turned one down.
	manualOnly, sawManual bool
	// followers is set in a recheck, and says where the plan sends each pod that moves with another.
	followers map[types.UID]*cluster.Node
	// tooFewNodes is why only finished pods may be cleared away, or nil.
	tooFewNodes *cluster.Reason
	// trials is how many are open, and undo takes their moves back.
	trials int
	undo   []func()
	models []binding[LoadModel]
	// touched lists, in order, each node whose load a move has changed. An entry may be nil.
	touched []*cluster.Node
	// replaced holds our recent evictions by the pod that took the evicted one's place.
	replaced map[types.UID]*cluster.PastMove

	tally    tally
	backoffs map[backoffKey]cluster.Rest
	classes  map[profileNode]cluster.Spell
	taints   map[*cluster.Node][]string

	// states and series are what plugins have kept and recorded. A series maps to its place in the plan's Samples.
	states map[*config]reflect.Value
	series map[*config]map[string]int
	// deployments holds the pods of each Deployment, and restarting the workloads that are being replaced whole. Both are filled on first use.
	deployments map[types.UID][]*cluster.Pod
	restarting  map[types.UID]bool

	// executing is the plugin whose code runs now, to take the blame.
	executing atomic.Pointer[config]
	abandoned atomic.Bool
}

// scope is a profile within a run.
type scope struct {
	*profile
	nodes    []*cluster.Node
	selected map[*cluster.Node]bool
	// hold is why the profile only plans, or nil.
	hold *cluster.Reason
	// assessed maps a node's name to its place in the plan's Nodes.
	assessed map[string]int
	// fitRequired is set under nodeFit, and fitNodes are the nodes that count for it.
	fitRequired, fitConfined bool
	fitNodes                 []*cluster.Node

	destinationFilters []binding[DestinationFilter]
	scorers            []binding[DestinationScorer]
	costers            []binding[MoveCoster]
	models             []binding[LoadModel]
	ranking            ranking
	others             []*cluster.Node
}

// breakage is a plugin's panic or hang.
type breakage struct {
	culprit *config
	message string
	stack   string
}

func (b *breakage) Error() string { return b.culprit.name + " " + b.message }

// attempt calls work on new runs until no further plugin breaks.
func (p *Planner) attempt(ctx context.Context, snapshot *cluster.Snapshot, work func(*run) error) (*run, error) {
	broken := p.stillHung()
	for {
		r, err := p.newRun(ctx, snapshot, broken)
		if err == nil {
			err = work(r)
		}
		var b *breakage
		switch {
		case !errors.As(err, &b):
			return r, err
		case b.culprit == nil || broken[b.culprit] != nil:
			return nil, fmt.Errorf("the planner %s\n%s", b.message, b.stack)
		}
		broken[b.culprit] = b
	}
}

func (p *Planner) stillHung() map[*config]*breakage {
	p.mu.Lock()
	defer p.mu.Unlock()
	broken := map[*config]*breakage{}
	for c, returned := range p.hung {
		select {
		case <-returned:
			delete(p.hung, c)
		default:
			broken[c] = &breakage{culprit: c, message: "has still not returned from an earlier cycle"}
		}
	}
	return broken
}

func (p *Planner) newRun(ctx context.Context, snapshot *cluster.Snapshot, broken map[*config]*breakage) (*run, error) {
	r := &run{
		planner:   p,
		view:      cluster.NewView(snapshot),
		plan:      &Plan{Time: snapshot.Time, Loads: snapshot.Loads, History: snapshot.History},
		instances: map[*config]plugin{},
		taints:    map[*cluster.Node][]string{},
	}
	r.countFlights()
	r.indexHistory()
	for _, profile := range p.profiles {
		for _, c := range profile.configs {
			if b := broken[c]; b != nil {
				r.plan.Failures = append(r.plan.Failures, Failure{Profile: profile.name, Plugin: c.name, Message: b.message, Stack: b.stack})
			}
		}
		s := r.newScope(profile)
		r.scopes = append(r.scopes, s)
		if s.hold != nil {
			r.plan.Holds = append(r.plan.Holds, Note{Profile: s.name, Reason: *s.hold})
		}
		if err := r.guard(ctx, nil, func(context.Context) { r.instantiate(s, broken) }); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *run) newScope(p *profile) *scope {
	s := &scope{profile: p, selected: map[*cluster.Node]bool{}, assessed: map[string]int{}, fitNodes: r.view.Nodes()}
	for _, node := range r.view.Nodes() {
		if set := labels.Set(node.Labels); r.planner.selector.Matches(set) && p.selector.Matches(set) {
			s.selected[node] = true
			if node.Ready() {
				s.nodes = append(s.nodes, node)
			}
		}
	}
	switch {
	case p.spec.DryRun:
		s.hold = new(cluster.Because(CodeDryRun, "profile %s is in dry run", p.name))
	case !p.spec.Open(r.plan.Time):
		s.hold = new(cluster.Because(CodeOutsideWindow, "profile %s is outside its windows", p.name))
	}
	return s
}

func (r *run) instantiate(s *scope, broken map[*config]*breakage) {
	for _, c := range s.configs {
		if broken[c] != nil {
			continue
		}
		r.executing.Store(c)
		built, err := c.buildFor(r.view)
		if err != nil {
			r.plan.Failures = append(r.plan.Failures, Failure{Profile: s.name, Plugin: c.name, Message: err.Error()})
			continue
		}
		r.instances[c] = built
	}
	for _, c := range s.at[PreEvictionFilterPoint] {
		fitter, ok := r.instances[c].(NodeFitter)
		if !ok {
			continue
		}
		r.executing.Store(c)
		if counts, required := fitter.NodeFit(); required {
			var nodes []*cluster.Node
			for _, node := range s.fitNodes {
				if counts == nil || counts.Matches(labels.Set(node.Labels)) {
					nodes = append(nodes, node)
				}
			}
			s.fitRequired, s.fitNodes = true, nodes
			s.fitConfined = len(nodes) < len(r.view.Nodes())
		}
	}
}

// errAbandoned unwinds a plugin that goes on calling the cycle after its time is up.
var errAbandoned = errors.New("the plugin's turn is over")

// unwindTime is how long a plugin whose time is up is given to return by itself.
const unwindTime = 100 * time.Millisecond

// guard runs plugin code on behalf of owner, and returns a breakage if it panics or hangs.
func (r *run) guard(ctx context.Context, owner *config, work func(context.Context)) error {
	turn := ctx
	if timeout := r.planner.TurnTimeout; timeout > 0 {
		var cancel context.CancelFunc
		turn, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var panicked *breakage
	returned := make(chan struct{})
	r.executing.Store(owner)
	go func() {
		defer close(returned)
		finished := false
		defer func() {
			if value := recover(); !finished {
				panicked = &breakage{culprit: r.executing.Load(), message: fmt.Sprintf("panicked: %v", value), stack: string(debug.Stack())}
			}
		}()
		work(turn)
		finished = true
	}()

	select {
	case <-returned:
	case <-turn.Done():
	}
	if turn.Err() == nil {
		if panicked != nil {
			return panicked
		}
		return nil
	}
	r.abandoned.Store(true)
	if err := ctx.Err(); err != nil {
		return err
	}
	late := &breakage{culprit: owner, message: fmt.Sprintf("did not finish within %s", r.planner.TurnTimeout)}
	select {
	case <-returned:
		// It was slow or looping, not blocked, so the filter that happened to be running is not at fault.
		if owner == nil {
			late.culprit = r.executing.Load()
		}
	case <-time.After(unwindTime):
		late.culprit = r.executing.Load()
		r.planner.mu.Lock()
		defer r.planner.mu.Unlock()
		r.planner.hung[late.culprit] = returned
	}
	return late
}

// enter notes that a plugin's code is about to run, and returns who ran before.
// The caller restores that without defer, so that a panic leaves the culprit in place.
func (r *run) enter(c *config) *config {
	if r.abandoned.Load() {
		panic(errAbandoned)
	}
	return r.executing.Swap(c)
}
