package framework_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// restarter moves a pod by a rollout, and says so if whole is set. It keeps a leader where it is.
type restarter struct{ whole bool }

func (r restarter) Claim(*framework.Cycle, *cluster.Pod) (framework.Claim, bool) {
	return framework.Claim{Action: "Restart", WholeWorkload: r.whole}, true
}

func (restarter) Evict(context.Context, framework.Clients, framework.PlannedMove) (framework.Started, error) {
	return framework.Started{Background: true}, nil
}

func (restarter) Filter(_ *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	if pod.Labels["role"] == "leader" {
		return []cluster.Reason{cluster.Because("Leader", "it leads")}
	}
	return nil
}

func restartOffA(t *testing.T, c *ft.Cluster, whole bool) ft.Result {
	t.Helper()
	return c.Run(t, sendAll("a", "b"), "", framework.Define("Restarter", func(struct{}) (restarter, error) { return restarter{whole}, nil }))
}

func addRevision(c *ft.Cluster, name, node string, revision int) {
	c.AddPod(fmt.Sprint(name, "-", revision), node, ft.OwnedBy("ReplicaSet", fmt.Sprint("web-", revision)),
		ft.Labelled("pod-template-hash", fmt.Sprint(revision))).CreationTimestamp = metav1.NewTime(c.Time)
}

func remove(c *ft.Cluster, name string, revision int) {
	c.Pods = slices.DeleteFunc(c.Pods, func(pod *corev1.Pod) bool { return pod.Name == fmt.Sprint(name, "-", revision) })
}

func TestAWorkloadThatComesBackFromEachRolloutBacksOff(t *testing.T) {
	for _, declared := range []bool{true, false} {
		c := ft.NewCluster("a", "b")
		c.History.Interval = time.Second
		addRevision(c, "x", "a", 0)
		addRevision(c, "y", "b", 0)
		// A rollout takes one step a cycle, and makes each new pod before it ends an old one. The last new pod lands on a.
		var steps []func()
		rollouts := 0
		for range 40 {
			plan := restartOffA(t, c, declared)
			act(c, plan, nil, time.Second)
			for range plan.Moves {
				rollouts++
				n := rollouts
				steps = append(steps,
					func() { addRevision(c, "y", "b", n) }, func() { remove(c, "x", n-1) },
					func() { addRevision(c, "x", "a", n) }, func() { remove(c, "y", n-1) })
			}
			if len(steps) > 0 {
				steps[0]()
				steps = steps[1:]
			}
		}
		// Rollouts of 4 s, then back-offs of 10 s and 20 s.
		if rollouts != 3 || len(c.History.Rests) != 1 || c.History.Rests[0].Count != 2 {
			t.Errorf("declared is %t: %d rollouts in 40 s, and the back-offs are %+v", declared, rollouts, c.History.Rests)
		}
	}
}

func TestAWorkloadIsRestartedOnceForAllItsPodsAndNotOverOneThatMustStay(t *testing.T) {
	for _, owner := range []ft.PodOption{ft.InDeployment("web"), ft.OwnedBy("StatefulSet", "web")} {
		c := ft.NewCluster("a", "b")
		pods := c.AddReplicas("web", []string{"a", "a", "b"}, owner)
		plan := restartOffA(t, c, true)
		plan.WantMoved(t, "web-0")
		plan.WantStay(t, "web-1", "AlreadyMoving")

		pods[2].Labels["role"] = "leader"
		restartOffA(t, c, true).WantStay(t, "web-0", "Leader")
	}
}

func TestARolloutThatNeverEndsFailsAndRestsTheWholeWorkload(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "a"}, ft.InDeployment("web"))
	act(c, restartOffA(t, c, true), nil, 2*time.Hour)
	restartOffA(t, c, true).WantStay(t, "web-1", "Resting")
}
