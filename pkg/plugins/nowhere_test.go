package plugins_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

func TestPodsThatFitNowhereLeaveOneAtATimeAndNeverTheLast(t *testing.T) {
	for _, s := range []enabled{nodeTaints, {framework.DeschedulePoint, "PodLifeTime", "maxPodLifeTimeSeconds: 1"}} {
		w := newWorld("a", "b")
		w.taint("a", corev1.TaintEffectNoSchedule)
		w.taint("b", corev1.TaintEffectNoSchedule)
		w.addReplicas("api", []string{"a"}, 1, noRule, "")
		w.addReplicas("web", []string{"a", "a", "b"}, 1, noRule, "")
		planner := running(t, s)
		plan := w.plan(t, planner)
		plan.WantStay(t, "api-0", framework.CodeNoNodeFits)
		if len(plan.Moves) != 1 {
			t.Fatalf("%s moves %v, want one replica of web", s.name, plan.Moved())
		}
		replacement := w.workloadOf(plan.Moves[0]).pod
		replacement.Spec.NodeName, replacement.Status = "", corev1.PodStatus{Phase: corev1.PodPending}
		for _, move := range w.plan(t, planner).Moves {
			if move.From != "" {
				t.Errorf("%s moves %s while a replacement is pending", s.name, move.Pod)
			}
		}
	}
}

func TestNoPodIsEvictedWhileItsClaimIsBeingDeleted(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.Claims = []*corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data", DeletionTimestamp: new(metav1.NewTime(c.Time))}}}
	c.AddReplicas("db", []string{"a", "a", "b"}, func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	})
	result := c.Plan(t, running(t, enabled{framework.DeschedulePoint, "PodLifeTime", "maxPodLifeTimeSeconds: 1"}))
	result.WantMoved(t)
	result.WantStay(t, "db-0", cluster.ClaimUnusable)
}

func TestAFinishedPodNeedsNeitherFitNorASecondNode(t *testing.T) {
	for _, nodes := range [][]string{{"a"}, {"a", "b"}} {
		c := ft.NewCluster(nodes...)
		c.AddPod("dead", "a", ft.Requesting("50", "1Gi")).Status.Phase = corev1.PodFailed
		c.AddPod("alive", "a", ft.Requesting("50", "1Gi"))
		c.Plan(t, ft.Planner(t, plugins.Builtin(), `
profiles:
- name: p
  pluginConfig: [{name: DefaultEvictor, args: {nodeFit: true}}, {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1}}]
  plugins: {deschedule: {enabled: [RemoveFailedPods, PodLifeTime]}}`)).WantMoved(t, "dead")
	}
}

// The scheduler has put two replacements on c, and a third eviction was expected to land there.
func TestReplicasAreNotCountedWhileAnEvictionIsInFlight(t *testing.T) {
	for _, s := range []enabled{topologySpread, duplicates} {
		w := newWorld("a", "b", "c")
		for _, node := range w.Nodes {
			node.Labels[corev1.LabelTopologyZone] = node.Name
		}
		w.addReplicas("web", []string{"a", "a", "a", "b", "c", "c"}, 1, mustSpread, "web")
		leaving := w.workloads[0].pod
		w.History.Moves = []cluster.PastMove{{State: cluster.Running, Started: w.Time, MoveRef: cluster.MoveRef{
			Namespace: leaving.Namespace, Pod: leaving.Name, UID: leaving.UID, Workload: leaving.OwnerReferences[0].UID,
			From: "a", To: "c", Action: cluster.Evict, Evictor: framework.EvictionAPI,
		}}}
		w.want(t, running(t, s)).WantStay(t, "web-5", "AwaitsReplacement")
	}
}

func TestRoomIsKeptForAReplacementUntilItHasANode(t *testing.T) {
	for age, want := range map[time.Duration][]string{time.Second: nil, 2 * time.Minute: {"api-0 to b"}} {
		w := newWorld("a", "b")
		w.Node("b").Labels["fast"] = "yes"
		w.addReplicas("api", []string{"a"}, 1, shouldRunOn, "", ft.Requesting("3", "1Gi"))
		w.addReplicas("web", []string{"b"}, 1, noRule, "", ft.Requesting("4", "1Gi"))
		replica := w.workloads[1].pod
		w.History.Moves = []cluster.PastMove{{
			MoveRef: cluster.MoveRef{Namespace: replica.Namespace, Pod: "gone", UID: "gone", Workload: replica.OwnerReferences[0].UID, From: "a", To: "b"},
			State:   cluster.Succeeded, Started: w.Time.Add(-age), Replicas: &cluster.Replicas{Newest: []types.UID{replica.UID}},
		}}
		w.want(t, running(t, nodeAffinity), want...)
	}
}

func TestAVMIsNotSentToACompanionThatIsTerminating(t *testing.T) {
	w := newWorld("a", "b")
	w.taint("a", corev1.TaintEffectNoSchedule)
	w.addReplicas("db", []string{"b"}, 1, noRule, "")
	w.addVM("app", "a", 1, mustJoin, "db")
	w.want(t, running(t, nodeTaints), "app to b")
	w.workloads[0].pod.DeletionTimestamp = new(metav1.NewTime(w.Time))
	w.want(t, running(t, nodeTaints)).WantStay(t, "app", cluster.PodAffinityUnmet)
}
