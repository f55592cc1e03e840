// Package act carries out a plan, and is the only writer of taints and moves.
// It checks each move once more, and never sends one twice.
package act

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	// writeTimeout is longer than any webhook may take.
	writeTimeout = 45 * time.Second
	// stopGrace lets a write that is under way get its answer when the run is told to stop.
	stopGrace = 5 * time.Second
	// checkLife is for how long a confirmation of the cache is trusted, and with it each check against the cache.
	checkLife = 15 * time.Second
	// After mostUnanswered moves in a row without a clear answer, the rest wait for the next plan.
	mostUnanswered = 3
)

// Cache is a live copy of the cluster, as an observe.Observer is.
type Cache interface {
	// Now is the time by the cluster's clock, which dates the history.
	Now() time.Time
	// Confirm makes sure, with requests if need be, that the copy is current. InTouch makes none.
	Confirm(ctx context.Context) error
	InTouch(ctx context.Context) error
	Objects(ctx context.Context) (*cluster.Snapshot, error)
	// Pod, Node and VMI return the same pointer until the object changes, and nil if there is none.
	Pod(namespace, name string) *corev1.Pod
	Node(name string) *corev1.Node
	VMI(namespace, name string) *kubevirtv1.VirtualMachineInstance
}

// Actor writes to one cluster.
type Actor struct {
	// Permit, if set, is asked before each write. Its error stops the act.
	Permit func() error
	// Pause, if set, is asked before each move. Its error stops the act.
	Pause func(context.Context) (*cluster.Pause, error)
	// OnOutcome, if set, is told of each move as soon as the API server has answered.
	OnOutcome func(framework.Outcome)

	clients framework.Clients
	cache   Cache
}

// Result is what came of acting.
type Result struct {
	Taints []TaintOutcome
	// Cancels are the stuck moves that were to be called off. The Reason of each is why it was stuck.
	Cancels []framework.Outcome
	// Outcomes are those of the moves that were sent.
	Outcomes []framework.Outcome
	// Stale says why the moves that no longer held were not sent.
	Stale []framework.Stay
	// History is the plan's, with the outcomes added.
	History cluster.History
	// Err is why the act stopped before the end of the plan.
	Err error

	// confirmed is when the cache was last confirmed.
	confirmed time.Time
	// refused is set once an eviction has failed. The remaining moves are then checked apart, so that further failures do not affect them.
	refused bool
}

// Through returns an actor that writes through the given clients, which must not repeat a request by themselves.
func Through(clients framework.Clients, cache Cache) *Actor {
	return &Actor{clients: clients, cache: cache}
}

// New returns an actor. It makes no request.
func New(config *rest.Config, cache Cache) (*Actor, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return noRetry{next} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	client, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	a := Through(framework.Clients{Kubernetes: plainDryRuns{client}}, cache)
	a.clients.Dynamic, err = dynamic.NewForConfigAndClient(config, httpClient)
	return a, err
}

// noRetry hides Retry-After from client-go, which would repeat a move up to ten times, long after it was checked.
type noRetry struct{ next http.RoundTripper }

func (t noRetry) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil && (request.Method == http.MethodPost || request.Method == http.MethodDelete) {
		response.Header.Del("Retry-After")
	}
	return response, err
}

// Act writes a plan's taints, calls off its stuck moves, and starts those of its moves that are
// not held and still hold. It does not wait for a move's end. A plan with nothing to do costs no request.
func (a *Actor) Act(ctx context.Context, planner *framework.Planner, plan *framework.Plan) (result Result) {
	result.History = plan.History
	moves := withoutHeld(plan.Moves)
	if len(plan.Taints)+len(plan.Cancels)+len(moves) == 0 {
		return result
	}
	if result.Err = a.confirm(ctx, &result); result.Err != nil {
		return result
	}
	result.History = plan.Remember(a.cache.Now(), nil)
	permitted := func() error { return a.permitted(ctx) }
	if result.Taints, result.Err = writeTaints(ctx, a.clients.Kubernetes, plan.Taints, permitted); result.Err != nil {
		return result
	}
	for _, move := range plan.Cancels {
		if result.Err = a.cancel(ctx, planner, move, &result); result.Err != nil {
			return result
		}
	}
	for len(moves) > 0 && result.Err == nil {
		moves, result.Err = a.startSome(ctx, planner, plan, moves, &result)
	}
	return result
}

func withoutHeld(moves []framework.PlannedMove) []framework.PlannedMove {
	return slices.DeleteFunc(slices.Clone(moves), func(move framework.PlannedMove) bool { return move.Hold != nil })
}

// confirm makes sure that the cache is current, unless this act has done so lately. Watches can fall mute at any time.
func (a *Actor) confirm(ctx context.Context, result *Result) error {
	if time.Since(result.confirmed) <= checkLife {
		return nil
	}
	err := a.cache.Confirm(ctx)
	result.confirmed = time.Now()
	return err
}

// permitted says whether a write may go out now. Permit comes last, since the others may take time.
func (a *Actor) permitted(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := a.cache.InTouch(ctx); err != nil || a.Permit == nil {
		return err
	}
	return a.Permit()
}

// startSome checks the moves and starts them in order. It returns those that need a new check.
func (a *Actor) startSome(ctx context.Context, planner *framework.Planner, plan *framework.Plan, moves []framework.PlannedMove, result *Result) (_ []framework.PlannedMove, err error) {
	if err := a.confirm(ctx, result); err != nil {
		return nil, err
	}
	before := make(map[types.UID]parties, len(moves))
	for _, move := range moves {
		before[move.UID] = a.partiesTo(move)
	}
	snapshot, err := a.cache.Objects(ctx)
	if err != nil {
		return nil, err
	}
	snapshot.History, snapshot.Loads = result.History, plan.Loads
	recheck := planner.Recheck
	if result.refused {
		recheck = planner.RecheckApart
	}
	checked, err := recheck(ctx, snapshot, moves)
	if err != nil {
		return nil, err
	}
	result.Stale = append(result.Stale, checked.Stays...)
	// The check of each move counted on those before it, so the rest are checked again whenever one does not go ahead.
	if free := withoutHeld(checked.Moves); len(free) < len(checked.Moves) {
		for _, move := range checked.Moves {
			if move.Hold != nil {
				result.Stale = append(result.Stale, move.Stay(*move.Hold))
			}
		}
		return free, nil
	}
	expiry := result.confirmed.Add(checkLife)
	out := outbox{actor: a, planner: planner, plan: plan, result: result, checkedApart: result.refused}
	defer func() { err = cmp.Or(err, out.drain()) }()

	for i, move := range checked.Moves {
		if err := out.makeWay(move); err != nil {
			return nil, err
		}
		if a.Pause != nil {
			if result.History.Pause, err = a.Pause(ctx); err != nil {
				return nil, err
			}
		}
		if err := a.permitted(ctx); err != nil {
			return nil, err
		}
		// A group that has begun to move is not torn apart.
		if paused := result.History.Paused(a.cache.Now()); paused != nil && !result.follows(move) {
			for _, held := range checked.Moves[i:] {
				result.Stale = append(result.Stale, held.Stay(*paused))
			}
			return nil, nil
		}
		now, then := a.partiesTo(move), before[move.UID]
		switch {
		case i > 0 && (out.spoiled || now.differ(then) || time.Now().After(expiry)):
			return checked.Moves[i:], nil
		case now.differ(then):
			// Each check must settle a move, or an object that keeps changing would hold up all the others.
			result.Stale = append(result.Stale, move.Stay(cluster.Because(framework.CodeStale, "it, or its destination, changed while the move was being checked")))
			return checked.Moves[1:], nil
		}
		out.send(ctx, move)
	}
	return nil, nil
}

// follows reports whether a move belongs to a group whose leader is on its way.
func (r *Result) follows(move framework.PlannedMove) bool {
	return move.With != "" && slices.ContainsFunc(r.Outcomes, func(o framework.Outcome) bool {
		return o.Move.Namespace+"/"+o.Move.Pod == move.With && !o.Refused()
	})
}

// parties are the objects that a move concerns, as the cache had them at one time.
type parties struct {
	pod *corev1.Pod
	vmi *kubevirtv1.VirtualMachineInstance
	to  *corev1.Node
}

func (a *Actor) partiesTo(move framework.PlannedMove) parties {
	return parties{pod: a.cache.Pod(move.Namespace, move.Pod), vmi: a.cache.VMI(move.Namespace, move.VM), to: a.cache.Node(move.To)}
}

// differ reports whether anything changed that a check of the move would look at.
func (p parties) differ(old parties) bool {
	if p.pod != old.pod || p.vmi != old.vmi {
		return true
	}
	// The check may pick another node for a pod that is not sent to one, and that is no change.
	if p.to == old.to || old.to == nil || p.to != nil && p.to.Name != old.to.Name {
		return false
	}
	// Our own taints have just been written, and must not count.
	return p.to == nil || p.to.Spec.Unschedulable != old.to.Spec.Unschedulable || !maps.Equal(p.to.Labels, old.to.Labels) ||
		(&cluster.Node{Node: p.to}).Ready() != (&cluster.Node{Node: old.to}).Ready() ||
		!slices.EqualFunc(foreignTaints(p.to), foreignTaints(old.to), func(a, b corev1.Taint) bool { return a.ToString() == b.ToString() })
}

func unanswered(outcomes []framework.Outcome) bool {
	return len(outcomes) >= mostUnanswered && !slices.ContainsFunc(outcomes[len(outcomes)-mostUnanswered:], func(o framework.Outcome) bool {
		return o.Err == nil || o.Refused()
	})
}

// forWrite returns a context that outlives its parent by stopGrace, since a write that is cut off may have happened or not.
func forWrite(parent context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), writeTimeout)
	stop := context.AfterFunc(parent, func() { time.AfterFunc(stopGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
