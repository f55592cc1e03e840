package framework_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

var errWebhook = apierrors.NewBadRequest("the webhook is broken")

// pausedAfter has one move meet with err, and returns how many cycles then hold their moves.
func pausedAfter(t *testing.T, c *frameworktest.Cluster, err error) (cycles int) {
	const policy = "maxNoOfPodsToEvictTotal: 1\n" + proposeAll
	first := planWith(t, c, policy)
	act(c, first, err, time.Second)
	if err == nil {
		c.Pods = c.Pods[1:]
	}
	for ; ; cycles++ {
		plan := planWith(t, c, policy)
		if len(plan.Moves) != 1 || (plan.Moves[0].Hold == nil) != (plan.Paused == nil) {
			t.Fatalf("the pause is %v, and the moves are %+v", plan.Paused, plan.Moves)
		}
		if plan.Paused == nil {
			return cycles
		}
		c.History = plan.History
	}
}

func TestPausesGrowWhileMovesFailAndStartOverAfterASuccess(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 20))
	var got []int
	for i := range 15 {
		var err error = errWebhook
		if i == 9 {
			c.History.Rests, err = nil, nil
		}
		got = append(got, pausedAfter(t, c, err))
	}
	if want := []int{0, 0, 0, 0, 5, 10, 20, 40, 40, 0, 0, 0, 0, 0, 5}; !slices.Equal(got, want) {
		t.Errorf("the pauses last %v cycles, want %v", got, want)
	}
}

func TestNeitherOneBadPodNorBudgetsPauseTheRun(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 20))
	for range 10 {
		c.History.Rests = nil
		if n := pausedAfter(t, c, errWebhook); n != 0 {
			t.Fatalf("one pod paused it for %d cycles", n)
		}
	}
	for range 10 {
		if n := pausedAfter(t, c, apierrors.NewTooManyRequests("the budget allows none", 0)); n != 0 {
			t.Fatalf("budgets paused it for %d cycles", n)
		}
	}
}

func TestMigrationsThatFailHoldTheSameCyclesMovesThoughEvictionsSucceed(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	plan := &framework.Plan{}
	for _, pod := range c.AddReplicas("stuck", slices.Repeat([]string{"a"}, 5)) {
		move := cluster.MoveRef{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, VM: pod.Name, Workload: pod.UID, Action: cluster.Migrate}
		plan.History = plan.Remember(c.Time, []framework.Outcome{{Move: framework.PlannedMove{MoveRef: move}, Started: framework.Started{Background: true}}, {}})
	}
	c.History, c.Time = plan.History, c.Time.Add(11*time.Minute)
	result := planWith(t, c, proposeAll)
	if len(result.Moves) == 0 || result.Moves[0].Hold == nil || result.Moves[0].Hold.Code != cluster.CodePaused {
		t.Errorf("the moves are %+v", result.Moves)
	}
}

func TestOneNamespacesFailuresRestItAloneButThoseOfSeveralPauseAll(t *testing.T) {
	for failing, pauses := range map[string]bool{"aaaaa": false, "aabaa": false, "aabba": true} {
		c := frameworktest.NewCluster("a", "b")
		for i, namespace := range failing {
			c.AddPod(fmt.Sprint("web-", i), "a", frameworktest.InNamespace(string(namespace)))
		}
		act(c, planWith(t, c, proposeAll), errWebhook, time.Second)
		c.AddPod("neighbour", "a", frameworktest.InNamespace("a"))
		c.AddPod("stranger", "a", frameworktest.InNamespace("z"))

		plan := planWith(t, c, proposeAll)
		if held := slices.DeleteFunc(slices.Clone(plan.Moves), func(m framework.PlannedMove) bool { return m.Hold == nil }); (plan.Paused != nil) != pauses ||
			len(plan.Moves) != 2 || held[0].Pod != "neighbour" || (len(held) == 2) != pauses {
			t.Fatalf("%s: the pause is %v, and the moves are %+v", failing, plan.Paused, plan.Moves)
		}
		if c.History = plan.History; !pauses {
			// The namespace takes no place under the limits either.
			planWith(t, c, "maxNoOfPodsToEvictTotal: 1\n"+proposeAll).WantMoved(t, "stranger")
		}
	}
}
