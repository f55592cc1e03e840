package lownodeutilization_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	. "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest" //nolint:revive // builders read best unqualified
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
	"github.com/evenkeel-io/descheduler/pkg/plugins/lownodeutilization"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const fixed = "thresholds: {cpu: 20}\ntargetThresholds: {cpu: 50}\n"

func balance(t *testing.T, c *Cluster, args string) Result {
	t.Helper()
	return c.Run(t, lownodeutilization.Plugin, args, kubevirtevictor.Plugin)
}

func cores(n string) PodOption { return Requesting(n, "1Gi") }

func assessment(plan Result, node string) framework.Assessment {
	return plan.Nodes[slices.IndexFunc(plan.Nodes, func(a framework.Assessment) bool { return a.Node == node })]
}

func wantNodeReason(t *testing.T, plan Result, node string, code cluster.Code) {
	t.Helper()
	if reasons := assessment(plan, node).Reasons; !slices.ContainsFunc(reasons, func(r cluster.Reason) bool { return r.Code == code }) {
		t.Errorf("%s has reasons %v, want %s", node, reasons, code)
	}
}

func wantNote(t *testing.T, plan Result, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(plan.Notes), text) {
		t.Errorf("got notes %v, want %q", plan.Notes, text)
	}
}

func TestOneLargeMoveIsPreferredToManySmallOnes(t *testing.T) {
	c := NewCluster("hot", "cold")
	c.AddReplicas("small", slices.Repeat([]string{"hot"}, 5), cores("1"))
	c.AddPod("large", "hot", cores("3"))
	plan := balance(t, c, fixed)
	plan.WantMoved(t, "large")
	if score := assessment(plan, "hot").Worst(); score.Now != 80 || score.Predicted != 50 || plan.Moves[0].To != "cold" {
		t.Errorf("got %+v and %+v", score, plan.Moves)
	}
}

func TestTheLowestPriorityThatCanHelpGoesFirst(t *testing.T) {
	c := NewCluster("hot", "cold")
	c.AddPod("important", "hot", cores("3"), WithPriority(100))
	c.AddPod("useless", "hot", Requesting("0", "1Gi"), WithPriority(-1))
	c.AddPod("reluctant", "hot", cores("2"), Annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", ""))
	c.AddPod("humble", "hot", cores("1"))
	plan := balance(t, c, fixed)
	plan.WantMoved(t, "humble")
	plan.WantStay(t, "useless", "GainTooSmall")
}

func TestAPodIsNotReluctantIfItsAnnotationSaysFalse(t *testing.T) {
	c := NewCluster("hot", "cold")
	c.AddPod("important", "hot", cores("4"), WithPriority(100))
	c.AddPod("willing", "hot", cores("2"), Annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", "false"))
	c.AddPod("small", "hot", cores("1"))
	balance(t, c, fixed).WantMoved(t, "willing")
}

func TestAPodThatWouldMakeAnyNodeHotStaysAndItsNeighboursGo(t *testing.T) {
	c := NewCluster("hot", "cold")
	c.AddPod("whale", "hot", cores("6"))
	c.AddPod("neighbour", "hot", cores("1"))
	plan := balance(t, c, fixed)
	plan.WantMoved(t, "neighbour")
	plan.WantStay(t, "whale", "WouldOverheat")
}

func TestNothingIsSentToANodeThatTheSchedulerWouldAvoid(t *testing.T) {
	c := NewCluster("hot", "cold")
	c.Node("cold").Spec.Taints = []corev1.Taint{{Key: "DeletionCandidateOfClusterAutoscaler", Effect: corev1.TaintEffectPreferNoSchedule}}
	c.AddPod("pod", "hot", cores("3"))
	tolerant := c.AddPod("tolerant", "hot", cores("2"))
	c.AddVM("vm", "hot", cores("2"))
	plan := balance(t, c, fixed)
	plan.WantMoved(t)
	plan.WantStay(t, "pod", "NodeAvoided")
	plan.WantStay(t, "vm", "NodeAvoided")

	tolerant.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	balance(t, c, fixed).WantMoved(t, "tolerant")
}

func TestAPodStaysIfItsSelectorRulesOutTheColdNode(t *testing.T) {
	c := NewCluster("hot", "cold")
	c.Node("hot").Labels["pool"] = "fast"
	for _, pod := range c.AddReplicas("web", []string{"hot", "hot"}, cores("3")) {
		pod.Spec.NodeSelector = map[string]string{"pool": "fast"}
	}
	balance(t, c, fixed).WantStay(t, "web-0", "NoNodeFits")
}

func repel(pod *corev1.Pod, app, topology string) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: topology, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}}}
}

func TestAPodStaysIfAnotherRepelsItFromTheColdNodesZone(t *testing.T) {
	c := NewCluster("hot", "cold", "warm")
	c.Node("cold").Labels["zone"], c.Node("warm").Labels["zone"] = "east", "east"
	c.AddReplicas("web", []string{"hot", "hot"}, cores("3"))
	repel(c.AddPod("hermit", "warm", cores("3")), "web", "zone")
	balance(t, c, fixed).WantStay(t, "web-0", "NoNodeFits")
}

func TestNoMemberOfADatabaseOnDedicatedNodesIsEvicted(t *testing.T) {
	c := NewCluster("db-a", "db-b", "db-c", "general")
	members := c.AddReplicas("db", []string{"db-a", "db-b", "db-c"}, cores("3"), OwnedBy("StatefulSet", "db"))
	for i, pod := range members {
		c.Nodes[i].Labels["dedicated"], pod.Spec.NodeSelector = "db", map[string]string{"dedicated": "db"}
		c.Nodes[i].Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
		repel(pod, "db", corev1.LabelHostname)
	}
	c.Node("db-a").Status.Allocatable[corev1.ResourceCPU] = Resources("4", "1")[corev1.ResourceCPU]
	c.Node("db-c").Status.Allocatable[corev1.ResourceCPU] = Resources("40", "1")[corev1.ResourceCPU]
	c.AddBudget("db", 1)
	members[1].Status.Conditions = nil
	plan := balance(t, c, fixed)
	plan.WantMoved(t)
	plan.WantStay(t, "db-0", "NoNodeFits")
}

func TestADestinationIsFilledOnlyToItsHighBound(t *testing.T) {
	c := NewCluster("a", "b", "cold")
	c.AddReplicas("web", slices.Repeat([]string{"a", "b"}, 5), cores("2"))
	if plan := balance(t, c, fixed); len(plan.Moves) != 2 || plan.Moves[0].From == plan.Moves[1].From {
		t.Errorf("got %+v, want one move off each hot node", plan.Moves)
	}
}

func TestUpstreamsArgsKeepTheirMeaning(t *testing.T) {
	for args, want := range map[string]int{
		fixed:                               3,
		fixed + "numberOfNodes: 1":          3,
		fixed + "numberOfNodes: 2":          0,
		fixed + "evictionLimits: {node: 1}": 1,
		fixed + "evictableNamespaces: {exclude: [default]}":                                0,
		"thresholds: {pods: 1}\ntargetThresholds: {pods: 5}":                               3,
		"thresholds: {cpu: 20, memory: 0}\ntargetThresholds: {cpu: 90, memory: 6}":         2,
		"useDeviationThresholds: true\nthresholds: {cpu: 10}\ntargetThresholds: {cpu: 10}": 5,
	} {
		c := NewCluster("hot", "cold", "colder")
		c.AddReplicas("web", slices.Repeat([]string{"hot"}, 8), cores("1"))
		if got := len(balance(t, c, args).Moves); got != want {
			t.Errorf("%q: got %d moves, want %d", args, got, want)
		}
	}
}

func TestOnlyAVMMayGoToANodeThatIsMerelyUnderTheMean(t *testing.T) {
	const args = "useDeviationThresholds: true\nthresholds: {cpu: 30}\ntargetThresholds: {cpu: 10}"
	c := NewCluster("hot", "mild")
	c.AddPod("ballast", "hot", cores("6"))
	c.AddPod("pod", "hot", cores("1"))
	c.AddPod("resident", "mild", cores("4"))
	balance(t, c, args).WantStay(t, "pod", "NoColdNode")
	c.AddVM("vm", "hot", cores("1"))
	balance(t, c, args).WantMoved(t, "vm")
}

func TestFinishedAndTerminatingPodsAreNeitherLoadNorCandidates(t *testing.T) {
	c := NewCluster("a", "b")
	c.AddPod("web", "a", cores("4"))
	c.AddPod("done", "a", cores("4")).Status.Phase = corev1.PodSucceeded
	c.AddPod("going", "a", cores("4")).DeletionTimestamp = new(metav1.NewTime(c.Time))
	if plan := balance(t, c, fixed); len(plan.Moves) > 0 || assessment(plan, "a").Worst().Now != 40 {
		t.Errorf("got %+v and %+v", plan.Moves, plan.Nodes)
	}
}

func TestWithoutPrometheusHeatIsTimedAcrossCycles(t *testing.T) {
	c := NewCluster("hot", "cold")
	c.AddReplicas("web", []string{"hot", "hot"}, cores("3"))
	oneShot := balance(t, c, fixed+"sustainedFor: 2m")
	oneShot.WantMoved(t, "web-0")
	wantNote(t, oneShot, "sustainedFor was not tested")

	c.History.Interval = time.Minute
	for range 2 {
		plan := balance(t, c, fixed+"sustainedFor: 2m")
		plan.WantMoved(t)
		wantNodeReason(t, plan, "hot", "NotSustained")
		c.History, c.Time = plan.History, c.Time.Add(time.Minute)
	}
	balance(t, c, fixed+"sustainedFor: 2m").WantMoved(t, "web-0")
}

func TestBadArgsAreRefusedWithTheirCause(t *testing.T) {
	const scored = `"thresholds": {"MetricResource": 1}, "targetThresholds": {"MetricResource": 2}`
	for args, want := range map[string]string{
		``: "thresholds: Required",
		`"thresholds": {"cpu": 101}, "targetThresholds": {"cpu": 101}`:  "from 0 to 100",
		`"thresholds": {"cpu": 50}, "targetThresholds": {"cpu": 20}`:    "must not be less",
		`"thresholds": {"cpu": 20}, "targetThresholds": {"memory": 50}`: "needs it too",
		scored: "MetricResource needs metricsUtilization",
		scored + `, "metricsUtilization": {"source": "Prometheus"}`:                                               "needs a loadProfile",
		scored + `, "metricsUtilization": {"loadProfile": "CPU"}`:                                                 `"CPUCombined"`,
		scored + `, "metricsUtilization": {"loadProfile": "CPUUsage", "prometheus": {"query": "up"}}`:             "not both",
		scored + `, "metricsUtilization": {"loadProfile": "IOPSIPressure", "source": "KubernetesMetrics"}`:        "reports no pressure",
		scored + `, "metricsUtilization": {"loadProfile": "CPUUsage"}`:                                            "metricsProviders",
		scored + `, "metricsUtilization": {"loadProfile": "CPUUsage"}, "history": "1000h"`:                        "must be 0, or from 1h to 672h",
		scored + `, "metricsUtilization": {"loadProfile": "IOPSIPressure"}, "history": "1h"`:                      "with the loadProfile CPUMemoryCombined",
		scored + `, "metricsUtilization": {"loadProfile": "CPUUsage"}, "aggressiveness": 0`:                       "from 1 to 5",
		scored + `, "metricsUtilization": {"loadProfile": "CPUUsage"}, "evictableNamespaces": {"include": ["a"]}`: "only exclude",
	} {
		_, problems := framework.NewPlanner(framework.Registry{lownodeutilization.Plugin}, &policy.Policy{Profiles: []policy.Profile{{
			PluginConfig: []policy.PluginConfig{{Name: "LowNodeUtilization", Args: []byte("{" + args + "}")}},
			Plugins:      policy.Plugins{Balance: policy.PluginSet{Enabled: []string{"LowNodeUtilization"}}},
		}}})
		if got := fmt.Sprint(problems.Err()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", args, got, want)
		}
	}
}
