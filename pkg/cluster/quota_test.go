package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func addQuota(c *ft.Cluster, name corev1.ResourceName, hard, used string) *corev1.ResourceQuota {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "q"}}
	quota.Spec.Hard, quota.Status.Used = corev1.ResourceList{name: resource.MustParse(hard)}, corev1.ResourceList{name: resource.MustParse(used)}
	c.Quotas = append(c.Quotas, quota)
	return quota
}

func wantQuota(t *testing.T, v *cluster.View, vm ft.VM, wantRefusals, wantWaits int) {
	t.Helper()
	if refusals, waits := v.CheckQuotas(in(v, vm.Pod)); len(refusals) != wantRefusals || len(waits) != wantWaits {
		t.Errorf("%s: refusals %v and waits %v, want %d and %d", vm.VMI.Name, refusals, waits, wantRefusals, wantWaits)
	}
}

func TestAQuotaMustHaveRoomForTheTargetBesideTheSource(t *testing.T) {
	for entry, need := range map[corev1.ResourceName]string{
		"cpu": "100m", "requests.cpu": "100m", "limits.cpu": "100m", "memory": "2Gi", "limits.memory": "3Gi", "pods": "1", "count/pods": "1",
		"requests.example.com/dongle": "2", "persistentvolumeclaims": "1", "requests.storage": "10Mi",
		"count/virtualmachineinstancemigrations.kubevirt.io": "1",
	} {
		t.Run(string(entry), func(t *testing.T) {
			for used, refusals := range map[string]int{"0": 0, "1m": 1} {
				c := ft.NewCluster("a", "b")
				vm := c.AddVM("vm", "a", needing("example.com/dongle", "2"), mounting("vm-state"))
				vm.Pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("3Gi")}
				claim, _ := addClaim(c, "vm-state", "")
				claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Mi")}
				addQuota(c, entry, need, used).Spec.Hard["services"] = resource.MustParse("0")
				wantQuota(t, savedViewOf(t, c), vm, refusals, 0)
			}
		})
	}
}

func TestAQuotaBindsOnlyThePodsInItsScope(t *testing.T) {
	class := func(op corev1.ScopeSelectorOperator, values ...string) corev1.ResourceQuotaSpec {
		return corev1.ResourceQuotaSpec{ScopeSelector: &corev1.ScopeSelector{
			MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: op, Values: values}},
		}}
	}
	for refusals, specs := range [][]corev1.ResourceQuotaSpec{
		{{Scopes: []corev1.ResourceQuotaScope{"NotTerminating", "BestEffort"}}, class("In", "low"), class("NotIn", "high"), class("DoesNotExist")},
		{{Scopes: []corev1.ResourceQuotaScope{"NotTerminating", "NotBestEffort"}}, class("In", "high"), class("NotIn", "low"), class("Exists")},
	} {
		for _, spec := range specs {
			c := ft.NewCluster("a", "b")
			vm := c.AddVM("vm", "a")
			vm.Pod.Spec.PriorityClassName = "high"
			quota := addQuota(c, corev1.ResourcePods, "1", "1")
			quota.Spec.Scopes, quota.Spec.ScopeSelector = spec.Scopes, spec.ScopeSelector
			wantQuota(t, savedViewOf(t, c), vm, refusals, 0)
		}
	}
}

func TestVMsTakeTurnsAtAQuotaWithRoomForOneTarget(t *testing.T) {
	c := ft.NewCluster("a", "b")
	first, second := c.AddVM("first", "a"), c.AddVM("second", "a")
	quota := addQuota(c, corev1.ResourcePods, "3", "2")
	v := viewOf(c)
	wantQuota(t, v, second, 0, 0)
	v.Assume(in(v, first.Pod), v.Node("b"), true)
	wantQuota(t, v, second, 0, 1)

	c.AddMigration(first, "b")
	quota.Status.Used[corev1.ResourcePods] = resource.MustParse("3")
	wantQuota(t, viewOf(c), second, 0, 1)
}
