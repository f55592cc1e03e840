package report_test

import (
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

func prefersFast(pod *corev1.Pod) {
	fast := corev1.NodeSelectorRequirement{Key: "fast", Operator: corev1.NodeSelectorOpExists}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{fast}}},
		},
	}}
}

func TestANodeThatAStrategyRulesOutIsExplained(t *testing.T) {
	const (
		duplicates = "plugins: {balance: {enabled: [RemoveDuplicates]}}"
		affinity   = `plugins: {deschedule: {enabled: [RemovePodsViolatingNodeAffinity]}},
			pluginConfig: [{name: RemovePodsViolatingNodeAffinity, args: {nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}}]`
	)
	for name, test := range map[string]struct{ profile, pod, want string }{
		"a node with its share":              {duplicates, "web-0", `b +HasItsShare .*\n +c +fits`},
		"a replica that is no duplicate":     {duplicates, "web-2", `a +HasItsShare .*\n +c +fits`},
		"a node that is liked no better":     {affinity, "web-0", `b +PassedOver .*\n +NotPreferred .*\n +c +fits`},
		"a pod with no preference":           {affinity, "plain", `b +fits\n +c +fits`},
		"a node that the profile leaves out": {duplicates + `, nodeSelector: "!fast"`, "plain", `b +fits\n +c +NodeNotSelected`},
	} {
		c := ft.NewCluster("a", "b", "c")
		c.Node("c").Labels["fast"] = ""
		c.AddReplicas("web", []string{"a", "a", "b"}, prefersFast)
		c.AddPod("plain", "a")
		planner, view := ft.Planner(t, plugins.Builtin(), "profiles: [{name: only, "+test.profile+"}]"), cluster.NewView(&c.Snapshot)
		x := report.Explainer{Planner: planner, View: view, Plan: report.NewPlan(view, c.Plan(t, planner).Plan)}
		text := printed(t, x, report.Terminal{Width: 200}, report.Subject{Kind: report.PodKind, Namespace: "default", Name: test.pod})
		if !regexp.MustCompile(test.want).MatchString(text) {
			t.Errorf("%s: want %s in\n%s", name, test.want, text)
		}
	}
}

func TestAPodPastTheCyclesLimitIsSaidToWaitForIt(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.Node("a").Spec.Taints = []corev1.Taint{{Key: "retired", Effect: corev1.TaintEffectNoSchedule}}
	c.AddReplicas("web", []string{"a", "a", "a", "b"})
	planner := ft.Planner(t, plugins.Builtin(), "maxNoOfPodsToEvictTotal: 1\nprofiles: [{name: p, plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}}]")
	view := cluster.NewView(&c.Snapshot)
	x := report.Explainer{Planner: planner, View: view, Plan: report.NewPlan(view, c.Plan(t, planner).Plan)}
	for pod, want := range map[string]string{
		"web-2": `RemovePodsViolatingNodeTaints would move it: it does not tolerate a taint of its node, but the limits`,
		"web-3": `no strategy has cause to move it`,
	} {
		text := printed(t, x, report.Terminal{Width: 300}, report.Subject{Kind: report.PodKind, Namespace: "default", Name: pod})
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("want %s in\n%s", want, text)
		}
	}
}
