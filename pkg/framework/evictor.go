package framework

import (
	"context"
	"fmt"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Evictor carries moves out. A pod that no evictor claims goes through the
// Eviction API, unless it runs a VM: that takes a live claim, or it stays.
type Evictor interface {
	// Claim says, while planning, whether and how this evictor would move the pod. It must be cheap.
	Claim(c *Cycle, pod *cluster.Pod) (Claim, bool)
	// Evict starts the move and returns without waiting for its end. It is called on a new instance,
	// and never while another call of Evict or Cancel is under way, so an evictor needs no lock.
	// A 4xx status error means that nothing happened. After any other error the move may have
	// begun, so it is taken to be in flight, and Started should name it all the same.
	Evict(ctx context.Context, clients Clients, move PlannedMove) (Started, error)
}

// Follower is an Evictor that knows how its moves stand. The move of any other evictor is over when its pod is gone.
type Follower interface {
	// Follow is given the evictor's unfinished moves, and returns them with State, Detail, Handle,
	// Ended and Landed brought up to date. It adds any running move of its own that they lack, as
	// after a restart. It is called while planning, even if the evictor has been disabled since.
	Follow(c *Cycle, moves []cluster.PastMove) []cluster.PastMove
	// Cancel calls off a move that Follow found stuck, both in the plan and in fresh objects just before this call.
	Cancel(ctx context.Context, clients Clients, move cluster.PastMove) error
}

// Claim is an evictor's answer about one pod.
type Claim struct {
	Action cluster.Action
	// Live is set if the workload keeps running throughout. Disruption budgets then do not bind, and fit is required.
	Live bool
	// Aimed is set if the workload goes to the move's destination, and not where the scheduler likes.
	Aimed bool
	// WholeWorkload is set if the move replaces every pod of the workload, as a rollout does. It is then made once
	// for all of them, only if the filters let all of them go, and is followed until none of them is left.
	WholeWorkload bool
	// Refusals are why the pod must stay.
	Refusals []cluster.Reason
	// Waits are why the pod must wait for other moves to end.
	Waits []cluster.Reason
}

// Clients reach the API server. An eviction whose DeleteOptions ask for a dry run is sent with ?dryRun=All as well.
type Clients struct {
	Kubernetes kubernetes.Interface
	Dynamic    dynamic.Interface
}

// Started describes a move that has begun.
type Started struct {
	// Handle is the evictor's own name for the move. Follow and Cancel get it back.
	Handle string
	// Background is set if the pod outlives the call, as in a migration.
	Background bool
}

// RequestEviction asks the Eviction API to evict the very pod that was planned, not a namesake.
// A webhook's refusal that says it began to move the workload itself counts as a start in the background.
func RequestEviction(ctx context.Context, clients Clients, move PlannedMove) (Started, error) {
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: move.Namespace,
			Name:      move.Pod,
			// KubeVirt knows a descheduler's evictions by this requester, and gives them a lower priority.
			Annotations: map[string]string{
				"requested-by": "sigs.k8s.io/descheduler",
				"reason":       fmt.Sprintf("triggered by %s/%s: %s", move.Profile, move.Plugin, move.Reason),
			},
		},
		DeleteOptions: &metav1.DeleteOptions{
			GracePeriodSeconds: move.GracePeriodSeconds,
			Preconditions:      metav1.NewUIDPreconditions(string(move.UID)),
		},
	}
	err := clients.Kubernetes.PolicyV1().Evictions(move.Namespace).Evict(ctx, eviction)
	if apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "Eviction triggered evacuation") {
		return Started{Background: true}, nil
	}
	return Started{}, err
}

// EvictionAPI is the evictor's name in a move that no plugin claimed.
const EvictionAPI = "EvictionAPI"

// Start has a planned move's evictor carry it out. It does not check the move again; Recheck does.
func (p *Planner) Start(ctx context.Context, clients Clients, move PlannedMove) Outcome {
	outcome := Outcome{Move: move}
	switch {
	case move.Hold != nil:
		outcome.Err = apierrors.NewBadRequest("the move is held: " + move.Hold.String())
	case move.Evictor == EvictionAPI:
		outcome.Started, outcome.Err = RequestEviction(ctx, clients, move)
	default:
		outcome.Err = withEvictor(p, move.MoveRef, func(evictor Evictor) (err error) {
			outcome.Started, err = evictor.Evict(ctx, clients, move)
			return err
		})
	}
	return outcome
}

// Cancel has its evictor call off one of a plan's Cancels. It does not check the move again; StillStuck does.
func (p *Planner) Cancel(ctx context.Context, clients Clients, move cluster.PastMove) error {
	return withEvictor(p, move.MoveRef, func(follower Follower) error { return follower.Cancel(ctx, clients, move) })
}

// withEvictor calls a new instance of a move's evictor, and turns a panic into an error.
func withEvictor[E any](p *Planner, move cluster.MoveRef, call func(E) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%s panicked: %v", move.Evictor, value)
		}
	}()
	config := p.evictor(move.Profile, move.Evictor)
	if config == nil {
		return apierrors.NewBadRequest("the policy has no evictor " + move.Evictor)
	}
	built, err := config.build()
	if err != nil {
		return err
	}
	evictor, ok := built.(E)
	if !ok {
		return apierrors.NewBadRequest(move.Evictor + " does not follow its moves")
	}
	return call(evictor)
}
