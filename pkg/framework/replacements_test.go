package framework_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// evict takes the plan's pods away, as the API server would, and lets time pass.
func evict(c *ft.Cluster, plan ft.Result, wait time.Duration) {
	act(c, plan, nil, wait)
	c.Pods = slices.DeleteFunc(c.Pods, func(pod *corev1.Pod) bool { return slices.Contains(plan.Moved(), pod.Name) })
}

func TestAReplicaThatWasNeverRecreatedCountsAgainstItsWorkloadForGood(t *testing.T) {
	const policy = "maxNoOfPodsToEvictPerWorkload: 1\n" + proposeAll
	for _, ready := range []bool{true, false} {
		c := ft.NewCluster("a", "b")
		for _, pod := range c.AddReplicas("web", slices.Repeat([]string{"a"}, 5)) {
			if !ready {
				pod.Status.Conditions = nil
			}
		}
		for range 72 {
			evict(c, planWith(t, c, policy), time.Hour)
		}
		if len(c.Pods) != 4 {
			t.Fatalf("%d of 5 replicas are left after three days, want 4", len(c.Pods))
		}
		if why := planWith(t, c, policy).Stays[0].Reasons[0].String(); !strings.Contains(why, "has not recreated 1 of") {
			t.Errorf("the reason is %q", why)
		}

		c.AddPod("web-new", "b", ft.OwnedBy("ReplicaSet", "web")).CreationTimestamp = metav1.NewTime(c.Time)
		planWith(t, c, policy).WantMoved(t, "web-1")
	}
}

func TestAMissingReplicaCountsOnceWhileItTerminatesAndWhileItsReplacementStarts(t *testing.T) {
	c := ft.NewCluster("a", "b")
	pods := c.AddReplicas("web", slices.Repeat([]string{"a"}, 4))
	act(c, planWith(t, c, "maxNoOfPodsToEvictPerWorkload: 1\n"+proposeAll), nil, time.Minute)
	pods[0].DeletionTimestamp = &metav1.Time{Time: c.Time}
	pods[0].Spec.NodeName = "b"
	const policy = "maxNoOfPodsToEvictPerWorkload: 2\nprofiles: [{name: p, plugins: {balance: {enabled: [Send]}}}]"
	planWith(t, c, policy, sendAll("a", "b")).WantMoved(t, "web-1")

	c.AddPod("web-new", "", ft.OwnedBy("ReplicaSet", "web")).Status = corev1.PodStatus{Phase: corev1.PodPending}
	planWith(t, c, policy, sendAll("a", "b")).WantMoved(t, "web-1")
}

func TestADaemonSetPodThatHadToLeaveItsNodeIsNotMissed(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("agent", []string{"a", "a"}, ft.OwnedBy("DaemonSet", "agent"))
	const policy = "maxNoOfPodsToEvictPerWorkload: 1\nprofiles: [{name: p, plugins: {balance: {enabled: [Send]}}}]"
	evict(c, planWith(t, c, policy, sendAll("a", "b")), time.Minute)
	planWith(t, c, policy, sendAll("a", "b")).WantMoved(t, "agent-1")
}

func TestAPodThatComesBackIsEvictedAsSeldomWhateverTheClocksSay(t *testing.T) {
	evictionsInADay := func(skew time.Duration, others int) (evictions int) {
		c := ft.NewCluster("a", "b")
		c.History.Interval = 15 * time.Minute
		c.AddReplicas("web", append([]string{"a"}, slices.Repeat([]string{"b"}, others)...))
		for range 96 {
			plan, evicted := c.Run(t, sendAll("a", "b"), ""), c.Time
			evict(c, plan, c.History.Interval)
			for range plan.Moves {
				evictions++
				c.AddPod(fmt.Sprint("back-", evictions), "a", ft.OwnedBy("ReplicaSet", "web")).CreationTimestamp = metav1.NewTime(evicted.Add(skew))
			}
		}
		return evictions
	}
	for _, skew := range []time.Duration{0, -3 * time.Second, 3 * time.Second, -time.Hour, time.Hour} {
		for _, others := range []int{0, 20} {
			if got := evictionsInADay(skew, others); got != 5 {
				t.Errorf("with a skew of %s and %d other replicas: %d evictions, want 5", skew, others, got)
			}
		}
	}
}
