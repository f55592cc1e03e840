package app_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func resourcePlanner(t *testing.T, profile, customizations string) *framework.Planner {
	t.Helper()
	p, problems := policy.Read("resource.yaml", []byte("{apiVersion: operator.openshift.io/v1, kind: KubeDescheduler, spec: "+
		"{mode: Automatic, profiles: ["+profile+"], profileCustomizations: {"+customizations+"}}}"))
	planner, more := framework.NewPlanner(plugins.Builtin(), p)
	if problems = append(problems, more...); len(problems) > 0 {
		t.Fatal(problems)
	}
	return planner
}

// Each case fills a cluster so that its profile wants to move one pod of the namespace.
var wantsToMove = map[string]func(c *ft.Cluster, options ...ft.PodOption){
	"AffinityAndTaints": func(c *ft.Cluster, options ...ft.PodOption) {
		c.Node("a").Spec.Taints = []corev1.Taint{{Key: "closed", Effect: corev1.TaintEffectNoSchedule}}
		c.AddPod("p", "a", options...)
	},
	"TopologyAndDuplicates": func(c *ft.Cluster, options ...ft.PodOption) {
		c.AddReplicas("p", []string{"a", "a"}, options...)
	},
	"LifecycleAndUtilization": func(c *ft.Cluster, options ...ft.PodOption) {
		pod := c.AddPod("p", "a", options...)
		pod.CreationTimestamp.Time = pod.CreationTimestamp.AddDate(0, 0, -1)
	},
	"LongLifecycle": func(c *ft.Cluster, options ...ft.PodOption) {
		c.AddPod("anchor", "a", ft.InNamespace("kube-system"), ft.Requesting("4", "1Gi"))
		c.AddReplicas("p", []string{"a", "b"}, options...)[0].Spec.Containers[0].Resources.Requests = ft.Resources("3", "1Gi")
	},
	"CompactAndScale": func(c *ft.Cluster, options ...ft.PodOption) {
		c.AddPod("anchor", "b", ft.InNamespace("kube-system"), ft.Requesting("5", "1Gi"))
		c.AddReplicas("p", []string{"a", "b"}, options...)
	},
}

func TestNamespaceRulesBindEveryBuiltInStrategy(t *testing.T) {
	optIn := ft.Annotated("descheduler.alpha.kubernetes.io/evict", "true")
	for profile, fill := range wantsToMove {
		for customizations, moves := range map[string]map[string]int{
			"":                              {"web": 1, "openshiftish": 1, "openshift-made-later": 0, "kube-system": 0},
			"namespaces: {included: [web]}": {"web": 1, "db": 0},
			"namespaces: {excluded: [db]}":  {"web": 1, "db": 0, "openshift-made-later": 0},
		} {
			// One planner serves them all, as it was assembled before the namespaces existed.
			planner := resourcePlanner(t, profile, customizations)
			for namespace, want := range moves {
				c := ft.NewCluster("a", "b")
				fill(c, ft.InNamespace(namespace), optIn)
				if got := c.Plan(t, planner).Moved(); len(got) != want {
					t.Errorf("%s with {%s} moved %v in %s, want %d", profile, customizations, got, namespace, want)
				}
			}
		}
	}
}
