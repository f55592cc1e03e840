package plugins_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func builtInPlanner(t *testing.T, profiles ...string) *framework.Planner {
	t.Helper()
	p, problems := policy.Options{Profiles: profiles}.Expand()
	planner, more := framework.NewPlanner(plugins.Builtin(), p)
	if len(problems)+len(more) > 0 {
		t.Fatal(problems, more)
	}
	return planner
}

func TestBuiltInProfilesEvictNoOnlyReadyReplicaForBalance(t *testing.T) {
	planner := builtInPlanner(t, "LongLifecycle", "EvictPodsWithLocalStorage")
	hot := func() *ft.Cluster {
		c := ft.NewCluster("a", "b")
		c.AddPod("agent", "a", ft.OwnedBy("DaemonSet", "agent"), ft.Requesting("4", "1Gi"))
		return c
	}
	big := ft.Requesting("2", "1Gi")

	c := hot()
	c.AddPod("alone", "a", big, ft.Annotated(evictAnnotation, "true"))
	c.Plan(t, planner).WantStay(t, "alone", "TooFewReplicas")

	c = hot()
	pods := c.AddReplicas("pair", []string{"a", "b"}, ft.Requesting("1500m", "1Gi"))
	c.Plan(t, planner).WantMoved(t, "pair-0")
	pods[1].Status.Conditions = nil
	c.Plan(t, planner).WantStay(t, "pair-0", "TooFewReplicas")

	c = hot()
	c.AddVM("vm", "a", big)
	c.Plan(t, planner).WantMoved(t, "vm")
}

func TestAnOnlyReadyReplicaStillLeavesANodeThatItMustNotBeOn(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("alone", "a")
	c.Node("a").Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
	c.Plan(t, builtInPlanner(t, "AffinityAndTaints")).WantMoved(t, "alone")
}
