package app_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestApplySkipsAMoveWhoseReasonHasGoneEvenIfOthersFillTheLimit(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b", "c", "spare")
	c.AddPod("new-1", "a")
	c.AddPod("new-2", "a")
	c.AddPod("forgiven", "b")
	c.AddPod("misplaced", "c")
	tainted := []corev1.Taint{{Key: "repair", Effect: corev1.TaintEffectNoSchedule}}
	c.Node("b").Spec.Taints, c.Node("c").Spec.Taints = tainted, tainted
	server := apitest.Start(t, &c.Snapshot)
	policy := mountPolicy(t, "maxNoOfPodsToEvictTotal: 2\nprofiles: [{name: taints, plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}}]")
	plan := tempFile(t, ask(t, server, "plan", policy.flag(), "-o", "json"))

	c.Node("a").Spec.Taints, c.Node("b").Spec.Taints = tainted, nil
	server.Put("nodes", c.Node("a"))
	server.Put("nodes", c.Node("b"))
	wantIn(t, ask(t, server, "apply", plan, "--wait=false"), "forgiven: RemovePodsViolatingNodeTaints no longer finds that it should move")
	if got := evicted(server); got != "misplaced" {
		t.Errorf("evicted %q", got)
	}
}

func TestAManualVMMovesOnlyWhenAPlanIsApplied(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddVM("db", "a").VMI.Annotations = map[string]string{framework.AutomationAnnotation: "manual"}
	server := apitest.Start(t, &c.Snapshot)
	policy := mountPolicy(t, oldPodsOf("default"))
	p := startRun(t, server.URL, policy.flag(), looped)
	p.awaitMetric(`descheduler_moves_held{reason="Manual"} 1`)
	p.awaitCycles(2)
	wantIn(t, ask(t, server, "explain", "vm/db", policy.flag()), "moves only when a plan is applied")
	if migrations := apitest.List[kubevirtv1.VirtualMachineInstanceMigration](server, "virtualmachineinstancemigrations"); len(migrations) > 0 {
		t.Fatal("the run migrated it")
	}
	wantIn(t, ask(t, server, "apply", "--wait=false", tempFile(t, ask(t, server, "plan", policy.flag(), "-o", "json"))), "started  vm default/db: Migrate from a to b")
}
