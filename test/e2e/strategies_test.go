//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/prometheus/common/model"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

// stage is a cluster in which one strategy has something to do for the Deployment "web".
type stage struct {
	*rigtest.Cluster
	t *testing.T
}

// newStage starts with the one node "a", so that the first pods land there.
func newStage(t *testing.T) stage {
	s := stage{rigtest.New(t), t}
	s.addNode("a")
	return s
}

// addNode adds a node of 10 cores, in the zone that the first letter of its name stands for.
func (s stage) addNode(name string) {
	s.Must(s.AddNodes(s.Context(), standin.Node{Name: name, Cores: 10, Labels: map[string]string{corev1.LabelTopologyZone: name[:1]}}))
}

func (s stage) deploy(name string, replicas int32, cpu string, changes ...func(*appsv1.Deployment)) {
	deployment := rig.Deployment(name, replicas, cpu)
	for _, change := range changes {
		change(deployment)
	}
	s.Must(s.Deploy(s.Context(), deployment, int(replicas)))
}

// editOne changes one of web's pods, or its status, and returns its name.
func (s stage) editOne(change func(*corev1.Pod)) string {
	var pods corev1.PodList
	s.Must(s.Client.List(s.Context(), &pods, client.MatchingLabels(rig.App("web"))))
	before := &pods.Items[0]
	after := before.DeepCopy()
	change(after)
	s.Must(s.Client.Patch(s.Context(), after.DeepCopy(), client.MergeFrom(before)))
	s.Must(s.Client.Status().Patch(s.Context(), after, client.MergeFrom(before)))
	return before.Name
}

// settles runs the strategy until web's ready pods are spread as wanted, checks that it
// then stops with just so many evictions made, and returns the names of the evicted pods.
func (s stage) settles(point, strategy, args string, evictions int, want map[string]int) (evicted []string) {
	s.t.Helper()
	d := s.Run(fmt.Sprintf(`apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: only
  pluginConfig: [{name: %s, args: {%s}}]
  plugins: {%s: {enabled: [%[1]s]}}
`, strategy, args, point), "--descheduling-interval=300ms")
	spreadAsWanted := func() error {
		if got := s.Spread(rig.App("web")); !maps.Equal(got, want) {
			return fmt.Errorf("web is spread as %v, want %v", got, want)
		}
		return nil
	}
	s.Await("the evictions are made", func() bool { return len(s.Audit(rig.Account, isEviction)) >= evictions })
	d.Eventually(spreadAsWanted)
	d.AwaitCycles(3)
	d.Eventually(spreadAsWanted)
	for _, request := range s.Audit(rig.Account, isEviction) {
		evicted = append(evicted, request.Name)
	}
	counted := d.Metric("descheduler_pods_evicted_total", model.LabelSet{"strategy": model.LabelValue(strategy), "result": "success"})
	if len(evicted) != evictions || counted != float64(evictions) {
		s.t.Errorf("%v were evicted and the metric counts %v, want %d", evicted, counted, evictions)
	}
	return evicted
}

func (s stage) evictsOnly(pod, strategy, args string) {
	s.t.Helper()
	// With fewer than two nodes nothing is planned. This one is never open, since a failed pod's replacement is on its way already.
	s.Must(s.AddNodes(s.Context(), standin.Node{Name: "b", Cordoned: true}))
	if evicted := s.settles("deschedule", strategy, args, 1, map[string]int{"a": 2}); !slices.Equal(evicted, []string{pod}) {
		s.t.Errorf("%v were evicted, want %s", evicted, pod)
	}
}

func inZone(zone string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}}}
}

func preferringZone(zone string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: inZone(zone)}},
		}}
	}
}

func TestTheStrategyPodLifeTimeEvictsTheOldPodsThatItSelects(t *testing.T) {
	s := newStage(t)
	s.deploy("web", 2, "1")
	mortal := s.editOne(func(pod *corev1.Pod) { pod.Labels["mortal"] = "true" })
	s.evictsOnly(mortal, "PodLifeTime", `maxPodLifeTimeSeconds: 1, states: [Running], labelSelector: {matchLabels: {mortal: "true"}}`)
}

func TestTheStrategyRemoveFailedPodsClearsAPodThatFailedForAGivenReason(t *testing.T) {
	s := newStage(t)
	s.deploy("web", 2, "1")
	failed := s.editOne(func(pod *corev1.Pod) { pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "NodeShutdown" })
	s.evictsOnly(failed, "RemoveFailedPods", "minPodLifetimeSeconds: 0, reasons: [NodeShutdown]")
}

func TestTheStrategyForRestartsEvictsThePodThatKeepsRestarting(t *testing.T) {
	s := newStage(t)
	s.deploy("web", 2, "1")
	crashing := s.editOne(func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 7 })
	s.evictsOnly(crashing, "RemovePodsHavingTooManyRestarts", "podRestartThreshold: 5")
}

func TestTheStrategyForTaintsMovesThePodsThatDoNotTolerateANewTaint(t *testing.T) {
	s := newStage(t)
	s.deploy("web", 2, "1")
	s.deploy("tolerant", 1, "1", func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	})
	s.addNode("b")
	s.Must(s.EditNode(s.Context(), "a", func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule})
	}))
	s.settles("deschedule", "RemovePodsViolatingNodeTaints", "", 2, map[string]int{"b": 2})
}

func TestTheStrategyForNodeAffinityMovesAsManyPodsAsThePreferredNodeCanTake(t *testing.T) {
	s := newStage(t)
	s.deploy("web", 3, "3", preferringZone("b"))
	s.addNode("b")
	s.deploy("filler", 1, "3", preferringZone("b"))
	s.settles("deschedule", "RemovePodsViolatingNodeAffinity", "nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]", 2, map[string]int{"a": 1, "b": 2})
}

func TestTheStrategyForAntiAffinityMovesOneOfTwoPodsThatHaveComeToClash(t *testing.T) {
	s := newStage(t)
	s.addNode("b")
	s.deploy("web", 2, "1", func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{LabelSelector: d.Spec.Selector, TopologyKey: corev1.LabelTopologyZone},
		}}}
	})
	s.addNode("c")
	s.Must(s.EditNode(s.Context(), "b", func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "a" }))
	// The pod on b is the more expendable.
	var pods corev1.PodList
	s.Must(s.Client.List(s.Context(), &pods, client.MatchingFields{"spec.nodeName": "a"}))
	keep := pods.Items[0].DeepCopy()
	metav1.SetMetaDataAnnotation(&keep.ObjectMeta, "descheduler.alpha.kubernetes.io/prefer-no-eviction", "true")
	s.Must(s.Client.Patch(s.Context(), keep, client.MergeFrom(&pods.Items[0])))
	s.settles("deschedule", "RemovePodsViolatingInterPodAntiAffinity", "", 1, map[string]int{"a": 1, "c": 1})
}

func TestTheStrategyRemoveDuplicatesGivesEachNewNodeAReplica(t *testing.T) {
	s := newStage(t)
	s.deploy("web", 3, "1")
	s.addNode("b")
	s.addNode("c")
	s.settles("balance", "RemoveDuplicates", "", 2, map[string]int{"a": 1, "b": 1, "c": 1})
}

func TestTheStrategyForSpreadEvensOutZonesWithTheFewestEvictions(t *testing.T) {
	s := newStage(t)
	s.deploy("web", 6, "1", func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: d.Spec.Selector},
		}
	})
	s.addNode("b")
	s.addNode("c")
	s.settles("balance", "RemovePodsViolatingTopologySpreadConstraint", "", 4, map[string]int{"a": 2, "b": 2, "c": 2})
}

func TestTheStrategyHighNodeUtilizationEmptiesAnUnderUsedNode(t *testing.T) {
	s := newStage(t)
	// This scheduler spreads. The preference stands in for one that packs.
	s.deploy("web", 2, "1", preferringZone("b"))
	s.addNode("b")
	s.deploy("filler", 1, "6", preferringZone("b"))
	s.settles("balance", "HighNodeUtilization", "thresholds: {cpu: 30}", 2, map[string]int{"b": 2})
}
