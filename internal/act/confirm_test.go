package act_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

var errMute = errors.New("the watches are mute")

// mutedCache is one whose watches fall mute after its first confirmation.
type mutedCache struct {
	snapshot      cluster.Snapshot
	confirmations int
}

func (c *mutedCache) Confirm(context.Context) error {
	if c.confirmations++; c.confirmations > 1 {
		return errMute
	}
	return nil
}

func (c *mutedCache) Objects(context.Context) (*cluster.Snapshot, error) { return new(c.snapshot), nil }
func (*mutedCache) Now() time.Time                                       { return time.Now() }
func (*mutedCache) InTouch(context.Context) error                        { return nil }
func (*mutedCache) Pod(_, _ string) *corev1.Pod                          { return nil }
func (*mutedCache) Node(string) *corev1.Node                             { return nil }
func (*mutedCache) VMI(_, _ string) *kubevirtv1.VirtualMachineInstance   { return nil }

// slowEvictor takes ten seconds over each write, and finds every move stuck.
type slowEvictor struct{}

func (slowEvictor) Claim(*framework.Cycle, *cluster.Pod) (framework.Claim, bool) {
	return framework.Claim{Action: cluster.Evict}, true
}

func (slowEvictor) Evict(context.Context, framework.Clients, framework.PlannedMove) (framework.Started, error) {
	time.Sleep(10 * time.Second)
	return framework.Started{}, nil
}

func (slowEvictor) Follow(_ *framework.Cycle, moves []cluster.PastMove) []cluster.PastMove {
	for i := range moves {
		moves[i].State = cluster.Stuck
	}
	return moves
}

func (slowEvictor) Cancel(context.Context, framework.Clients, cluster.PastMove) error {
	time.Sleep(10 * time.Second)
	return nil
}

func TestALongActConfirmsTheCacheAgainAndAnIdleOneNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := withPods(5)
		slow := framework.Define("Slow", func(struct{}) (slowEvictor, error) { return slowEvictor{}, nil })
		planner := frameworktest.Planner(t, framework.Registry{slow, frameworktest.ProposeAll},
			"profiles: [{name: all, plugins: {deschedule: {enabled: [ProposeAll]}, evict: {enabled: [Slow]}}}]")
		moving, cancelling := c.Plan(t, planner).Plan, &framework.Plan{}
		for _, move := range moving.Moves {
			cancelling.Cancels = append(cancelling.Cancels, cluster.PastMove{MoveRef: move.MoveRef, State: cluster.Stuck})
		}
		for name, plan := range map[string]*framework.Plan{"moves": moving, "cancels": cancelling} {
			result := act.Through(framework.Clients{}, &mutedCache{snapshot: c.Snapshot}).Act(t.Context(), planner, plan)
			if sent := len(result.Outcomes) + len(result.Cancels); sent != 2 || !errors.Is(result.Err, errMute) {
				t.Errorf("%d %s were sent, and the error is %v", sent, name, result.Err)
			}
		}
		cache := &mutedCache{}
		if act.Through(framework.Clients{}, cache).Act(t.Context(), planner, &framework.Plan{}); cache.confirmations > 0 {
			t.Error("an empty plan had the cache confirmed")
		}
	})
}
