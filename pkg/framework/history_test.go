package framework_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// act remembers that each of the plan's moves met with err, and lets time pass.
func act(c *frameworktest.Cluster, plan frameworktest.Result, err error, wait time.Duration) {
	var outcomes []framework.Outcome
	for _, move := range plan.Moves {
		outcomes = append(outcomes, framework.Outcome{Move: move, Err: err})
	}
	c.History = plan.Remember(c.Time, outcomes)
	c.Time = c.Time.Add(wait)
}

func TestARefusedPodRestsSoThatAnotherGetsTheLimit(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.History.Interval = time.Minute
	c.AddReplicas("web", []string{"a", "a"})
	const policy = "maxNoOfPodsToEvictTotal: 1\n" + proposeAll
	act(c, planWith(t, c, policy), apierrors.NewTooManyRequests("no", 0), time.Minute)
	plan := planWith(t, c, policy)
	plan.WantStay(t, "web-0", "Resting")
	plan.WantMoved(t, "web-1")
	c.Time = c.Time.Add(4 * time.Minute)
	planWith(t, c, policy).WantMoved(t, "web-0")
}

func TestAMoveWhoseReplyWasLostIsNotMadeTwice(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.History.Interval = 10 * time.Second
	c.AddReplicas("web", []string{"a", "a"})
	const policy = "maxNoOfPodsToEvictTotal: 1\n" + proposeAll
	act(c, planWith(t, c, policy), errors.New("connection reset"), 10*time.Second)
	plan := planWith(t, c, policy)
	plan.WantMoved(t)

	act(c, plan, nil, 2*time.Minute)
	if ended := planWith(t, c, policy).Ended; len(ended) != 1 || ended[0].State != cluster.Failed {
		t.Errorf("with the pod still there, got %+v, want one failed move", ended)
	}
}

func TestAWorkloadThatComesBackRestsThereForLongerEachTime(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.History.Interval = time.Minute
	c.AddPod("web-0", "a", frameworktest.OwnedBy("ReplicaSet", "web"))
	replace := func(name, node string) {
		c.Pods = nil
		c.AddPod(name, node, frameworktest.OwnedBy("ReplicaSet", "web")).CreationTimestamp = metav1.NewTime(c.Time.Add(-time.Minute))
	}
	for round, rest := range []time.Duration{10 * time.Minute, 20 * time.Minute, 40 * time.Minute} {
		plan := c.Run(t, sendAll("a", "b"), "")
		plan.WantMoved(t, fmt.Sprint("web-", round))
		act(c, plan, nil, time.Minute)
		name := fmt.Sprint("web-", round+1)
		replace(name, "a")
		act(c, c.Run(t, sendAll("a", "b"), ""), nil, rest-time.Second)

		c.Run(t, sendAll("a", "b"), "").WantStay(t, name, "CameBack")
		// A strategy that only wants it restarted is not held up.
		c.Run(t, frameworktest.ProposeAll, "").WantMoved(t, name)
		c.Time = c.Time.Add(time.Second)
	}
	act(c, c.Run(t, sendAll("a", "b"), ""), nil, time.Minute)
	replace("landed", "b")
	plan := c.Run(t, sendAll("b", "a"), "")
	plan.WantStay(t, "landed", framework.CodeLeftRecently)
	if last := plan.History.Moves[len(plan.History.Moves)-1]; last.Landed != "b" {
		t.Errorf("got %+v, want it to have landed on b", last)
	}
	act(c, plan, nil, time.Hour)
	c.Run(t, sendAll("b", "a"), "").WantMoved(t, "landed")
}

func TestTheHistoryForgetsWhatIsGone(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	act(c, planWith(t, c, proposeAll), apierrors.NewTooManyRequests("no", 0), 2*time.Hour)
	c.Pods = nil
	if history := planWith(t, c, proposeAll).History; len(history.Moves)+len(history.Rests) > 0 {
		t.Errorf("got %+v", history)
	}
}

func TestABackOffLastsTenSingleRunsHoweverFarApartTheyAre(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web-0", "a", frameworktest.OwnedBy("ReplicaSet", "web"))
	act(c, c.Run(t, sendAll("a", "b"), ""), nil, 30*time.Minute)
	c.Pods = nil
	c.AddPod("web-1", "a", frameworktest.OwnedBy("ReplicaSet", "web"))
	for range 10 {
		plan := c.Run(t, sendAll("a", "b"), "")
		plan.WantStay(t, "web-1", "CameBack")
		act(c, plan, nil, 30*time.Minute)
	}
	c.Run(t, sendAll("a", "b"), "").WantMoved(t, "web-1")
}
