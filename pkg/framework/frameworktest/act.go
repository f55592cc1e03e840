package frameworktest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Start acts on the last plan as a run does: it checks the moves once more, and has their
// evictors start those that still hold, through clients such as client-go's fakes. The cluster does not change.
func (c *Cluster) Start(t testing.TB, result Result, clients framework.Clients) []framework.Outcome {
	t.Helper()
	var outcomes []framework.Outcome
	for _, move := range c.recheck(t, result) {
		outcomes = append(outcomes, c.planner.Start(t.Context(), clients, move))
	}
	return outcomes
}

func (c *Cluster) recheck(t testing.TB, result Result) []framework.PlannedMove {
	t.Helper()
	held := func(move framework.PlannedMove) bool { return move.Hold != nil }
	snapshot := c.observe(c.planner.Needs())
	snapshot.History, snapshot.Loads = result.History, result.Loads
	checked, err := c.planner.Recheck(t.Context(), snapshot, slices.DeleteFunc(slices.Clone(result.Moves), held))
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(checked.Moves, held)
}

// Advance carries the last plan out, and lets an interval pass, so that the next Run or Plan is the following cycle.
// A VM arrives at its destination. A pod's replacement does too if the strategy chose one, and otherwise comes back to
// its node if it fits there. Nodes' readings stay as they were set. A move that restarts a workload replaces all its pods.
func (c *Cluster) Advance(t testing.TB, result Result, interval time.Duration) {
	t.Helper()
	var outcomes []framework.Outcome
	for _, move := range c.recheck(t, result) {
		outcomes = append(outcomes, framework.Outcome{Move: move})
		c.carryOut(move)
	}
	c.History = result.Remember(c.Time, outcomes)
	c.History.Interval = interval
	c.Time = c.Time.Add(interval)
}

func (c *Cluster) carryOut(move framework.PlannedMove) {
	view := cluster.NewView(&c.Snapshot)
	moved := view.Pod(move.Namespace, move.Pod)
	for _, old := range moved.Workload().Pods {
		if old != moved && (!move.WholeWorkload || !old.Active()) {
			continue
		}
		c.Pods = slices.DeleteFunc(c.Pods, func(pod *corev1.Pod) bool { return pod == old.Pod })
		if !old.Active() || len(old.OwnerReferences) == 0 {
			continue
		}
		pod := c.successor(old.Pod)
		if old == moved && (move.Placed || move.VM != "") && move.To != "" {
			pod.Spec.NodeName = move.To
		}
		if deployment := old.Deployment(); move.WholeWorkload && deployment != "" {
			inRevision(pod, deployment, fmt.Sprint(c.Time.Unix()))
		}
		if vm := old.VM(); vm != nil {
			now := new(metav1.NewTime(c.Time))
			vm.Status.NodeName = pod.Spec.NodeName
			vm.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
				SourceNode: move.From, TargetNode: pod.Spec.NodeName, TargetPod: pod.Name, StartTimestamp: now, EndTimestamp: now, Completed: true,
			}
		}
		c.schedule(pod)
	}
}

// successor returns a new pod like an old one, with the same load. Its name is the old one's with "-next" added.
func (c *Cluster) successor(old *corev1.Pod) *corev1.Pod {
	pod := old.DeepCopy()
	pod.Name += "-next"
	pod.UID += "-next"
	pod.CreationTimestamp = metav1.NewTime(c.Time)
	pod.Status = fixture.Pod(pod.Namespace, pod.Name, "", nil, c.Time).Status
	if load, read := c.readings.workloads[workloadKey{name: old.Namespace + "/" + old.Name}]; read {
		c.SetPodLoad(pod, load.share)
	}
	return pod
}

// schedule adds a pod on the node that it names if it fits there, or else on the first that it fits, or else as pending.
func (c *Cluster) schedule(pod *corev1.Pod) {
	c.Pods = append(c.Pods, pod)
	if c.vmiOf(pod) != nil {
		return
	}
	wanted := pod.Spec.NodeName
	pod.Spec.NodeName = ""
	view := cluster.NewView(&c.Snapshot)
	nodes := view.Nodes()
	if node := view.Node(wanted); node != nil {
		nodes = append([]*cluster.Node{node}, nodes...)
	}
	if node := view.FirstFit(view.Pod(pod.Namespace, pod.Name), nodes); node != nil {
		pod.Spec.NodeName = node.Name
	} else {
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	}
}

func (c *Cluster) vmiOf(pod *corev1.Pod) *kubevirtv1.VirtualMachineInstance {
	for _, vmi := range c.VMIs {
		if metav1.IsControlledBy(pod, vmi) {
			return vmi
		}
	}
	return nil
}

// InDeployment makes the pod one of a Deployment's.
func InDeployment(name string) PodOption {
	return func(pod *corev1.Pod) { inRevision(pod, name, "first") }
}

func inRevision(pod *corev1.Pod, deployment, hash string) {
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	fixture.Own(pod, "apps/v1", "ReplicaSet", deployment+"-"+hash)
}
