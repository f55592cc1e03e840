package plugins_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const placementPolicy = `
profiles:
- name: placement
  pluginConfig:
  - {name: RemovePodsViolatingNodeAffinity, args: {` + bothAffinities + `}}
  - {name: RemovePodsViolatingTopologySpreadConstraint, args: {` + bothSpreads + `}}
  - {name: HighNodeUtilization, args: {thresholds: {cpu: 20}}}
  plugins:
    deschedule: {enabled: [RemovePodsViolatingNodeAffinity, RemovePodsViolatingInterPodAntiAffinity]}
    balance: {enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, HighNodeUtilization]}
`

func apart(name string) ft.PodOption {
	affinity := &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: app(name), TopologyKey: corev1.LabelHostname}},
	}}
	return func(pod *corev1.Pod) { pod.Spec.Affinity = affinity }
}

func spreadOver(name, key string, kind corev1.UnsatisfiableConstraintAction) ft.PodOption {
	constraints := []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: kind, LabelSelector: app(name)}}
	return func(pod *corev1.Pod) { pod.Spec.TopologySpreadConstraints = constraints }
}

func TestNoMemberOfADatabaseOnDedicatedNodesIsEvictedForBalance(t *testing.T) {
	for _, midUpdate := range []bool{false, true} {
		c := ft.NewCluster("db1", "db2", "db3", "web1", "web2")
		for i, node := range c.Nodes {
			node.Labels[corev1.LabelTopologyZone] = []string{"east", "east", "east", "west", "west"}[i]
			if i < 3 {
				node.Labels["pool"], node.Spec.Taints = "db", []corev1.Taint{{Key: "db", Effect: corev1.TaintEffectNoSchedule}}
			} else {
				c.AddPod(node.Name, node.Name, ft.Requesting("5", "1Gi"))
			}
		}
		members := c.AddReplicas("db", []string{"db1", "db2", "db3"}, ft.OwnedBy("StatefulSet", "db"), apart("db"),
			spreadOver("db", corev1.LabelTopologyZone, corev1.ScheduleAnyway), func(pod *corev1.Pod) {
				pod.Spec.NodeSelector, pod.Spec.Tolerations = map[string]string{"pool": "db"}, []corev1.Toleration{{Key: "db", Operator: corev1.TolerationOpExists}}
			})
		c.AddBudget("db", 1)
		if midUpdate {
			members[2].Status.Conditions, members[2].Spec.Containers[0].Image = nil, "next"
		}
		result := c.Plan(t, ft.Planner(t, plugins.Builtin(), placementPolicy))
		result.WantMoved(t)
		result.WantStay(t, "db-2", "NoBetterNode")
	}
}

func TestNodeFitLetsOneOfTenPodsLeaveATaintedNodeWhenThereIsRoomForOne(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.Node("a").Spec.Taints = []corev1.Taint{{Key: "retired", Effect: corev1.TaintEffectNoSchedule}}
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 10), ft.Requesting("1", "1Gi"))
	c.AddPod("filler", "b", ft.Requesting("9", "1Gi"))
	result := c.Plan(t, ft.Planner(t, plugins.Builtin(), `
profiles:
- name: taints
  pluginConfig: [{name: DefaultEvictor, args: {nodeFit: true}}]
  plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}`))
	result.WantMoved(t, "web-0")
	result.WantStay(t, "web-1", "NoNodeFits")
}

func TestAPlacementStrategyStopsAtTheCyclesLimit(t *testing.T) {
	c := ft.NewCluster("a", "b", "c", "d", "e")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 20), apart("web"), spreadOver("web", corev1.LabelHostname, corev1.ScheduleAnyway), ft.Requesting("200m", "1Gi"))
	result := c.Plan(t, ft.Planner(t, plugins.Builtin(), strings.Replace(placementPolicy, ", HighNodeUtilization]", "]", 1)+"maxNoOfPodsToEvictTotal: 1"))
	if len(result.Moves) != 1 || len(result.Stays) != 3 {
		t.Errorf("want one move, and one stay for each of the three strategies that would go on; got %v and %v", result.Moved(), result.Stays)
	}
}

func TestBadArgsOfAStrategyAreRefusedWithTheirCause(t *testing.T) {
	for _, test := range [][3]string{
		{"RemoveDuplicates", `{namespaces: {include: [a], exclude: [b]}}`, "include or exclude, not both"},
		{"RemovePodsViolatingInterPodAntiAffinity", `{labelSelector: {matchExpressions: [{key: a, operator: Near}]}}`, `"Near" is not a valid`},
		{"RemovePodsViolatingNodeAffinity", `{}`, "nodeAffinityType: Required"},
		{"RemovePodsViolatingTopologySpreadConstraint", `{constraints: [Hard]}`, `"DoNotSchedule", "ScheduleAnyway"`},
		{"HighNodeUtilization", `{thresholds: {cpu: 120}}`, "from 0 to 100"},
		{"HighNodeUtilization", `{thresholds: {cpu: 20}, evictionModes: [All]}`, "OnlyThresholdingResources"},
		{"PodLifeTime", `{maxPodLifetimeSeconds: 60}`, `did you mean "maxPodLifeTimeSeconds"`},
		{"PodLifeTime", `{states: [Asleep]}`, "states must be one of"},
		{"RemovePodsHavingTooManyRestarts", `{}`, "threshold"},
	} {
		p, problems := policy.Read("policy.yaml", fmt.Appendf(nil, "{apiVersion: %s, kind: %s, profiles: [{name: p, pluginConfig: [{name: %s, args: %s}]}]}", policy.APIVersion, policy.Kind, test[0], test[1]))
		must(t, problems.Err())
		if _, problems = framework.NewPlanner(plugins.Builtin(), p); !strings.Contains(fmt.Sprint(problems.Err()), test[2]) {
			t.Errorf("%s %s: got %v, want %q", test[0], test[1], problems.Err(), test[2])
		}
	}
}

// crowd returns nodes in three zones with 30 pods each, in workloads of ten. Of every ten workloads one has
// anti-affinity, two have a spread and one prefers a zone. A tenth of the nodes are left empty.
func crowd(size int) *ft.Cluster {
	c, d := ft.NewCluster(), newDice(1)
	for i := range size {
		node := c.AddNode(fmt.Sprint("n", i))
		node.Labels[corev1.LabelTopologyZone], node.Status.Allocatable[corev1.ResourceCPU] = fmt.Sprint("z", i%3), ft.Resources("32", "0")[corev1.ResourceCPU]
	}
	likesZone := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
		Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"z0"}}}},
	}}}}
	for w := range 3 * size {
		name, nodes := fmt.Sprint("w", w), make([]string, 10)
		for i := range nodes {
			nodes[i] = c.Nodes[d.IntN(size*9/10)].Name
		}
		if w%20 == 0 {
			nodes[1] = nodes[0]
		}
		options := []ft.PodOption{ft.InNamespace(fmt.Sprint("ns", w%97)), ft.Requesting("500m", "1Gi")}
		switch w % 10 {
		case 0:
			options = append(options, apart(name))
		case 1:
			options = append(options, spreadOver(name, corev1.LabelTopologyZone, corev1.DoNotSchedule))
		case 2:
			options = append(options, spreadOver(name, corev1.LabelTopologyZone, corev1.ScheduleAnyway))
		case 3:
			options = append(options, func(pod *corev1.Pod) { pod.Spec.Affinity = likesZone })
		}
		c.AddReplicas(name, nodes, options...)
	}
	return c
}

// BenchmarkPlacement plans the five placement strategies together, with no limit on evictions.
func BenchmarkPlacement(b *testing.B) {
	fill := func(c *ft.Cluster, every int) {
		for i := 0; i < len(c.Nodes); i += every {
			c.AddPod(fmt.Sprint("filler", i), c.Nodes[i].Name, ft.Requesting("0", "100Gi"), ft.OwnedBy("DaemonSet", "filler"))
		}
	}
	giant := func(c *ft.Cluster, option ft.PodOption) {
		nodes := make([]string, len(c.Nodes))
		for i := range nodes {
			nodes[i] = c.Nodes[i/2].Name
		}
		c.AddReplicas("giant", nodes, option)
	}
	for _, shape := range []struct {
		name  string
		spoil func(*ft.Cluster)
	}{
		{"ordinary", func(*ft.Cluster) {}},
		{"nothing-fits", func(c *ft.Cluster) { fill(c, 1) }},
		{"one-zone-full", func(c *ft.Cluster) { fill(c, 3) }},
		{"giant-apart", func(c *ft.Cluster) { giant(c, apart("giant")) }},
		{"giant-spread", func(c *ft.Cluster) { giant(c, spreadOver("giant", corev1.LabelHostname, corev1.DoNotSchedule)) }},
	} {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, size), func(b *testing.B) {
				c, planner := crowd(size), ft.Planner(b, plugins.Builtin(), placementPolicy)
				shape.spoil(c)
				for b.Loop() {
					b.ReportMetric(float64(len(c.Plan(b, planner).Moves)), "moves")
				}
			})
		}
	}
}
