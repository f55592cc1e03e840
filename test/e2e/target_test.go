//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

type vmi = kubevirtv1.VirtualMachineInstance

// leavePolicy migrates every VM off the node "source".
func leavePolicy(evictorArgs string) string {
	return `apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: leave
  pluginConfig:
  - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
  - {name: KubeVirtMigrationEvictor, args: {` + evictorArgs + `}}
  - {name: RemovePodsViolatingNodeTaints, args: {includedTaints: [leave]}}
  plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}
`
}

func askToLeave(c *rigtest.Cluster) {
	c.Must(c.EditNode(c.Context(), "source", func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "leave", Effect: corev1.TaintEffectNoSchedule})
	}))
}

// avoided makes a node the last choice.
var avoided = []corev1.Taint{{Key: "avoid", Effect: corev1.TaintEffectPreferNoSchedule}}

func TestEachVMGoesWhereItsTargetPodCanRunAtTheFirstAttempt(t *testing.T) {
	c := rigtest.New(t)
	const avx = kubevirtv1.CPUFeatureLabel + "avx512f"
	// Each VM is let onto two nodes beside its own: one that lacks something, and one that would be the last choice.
	c.Must(c.AddNodes(c.Context(),
		standin.Node{Name: "source", Labels: map[string]string{avx: "true", "disk": "ssd"}},
		standin.Node{Name: "able", Labels: map[string]string{avx: "true"}, Taints: avoided},
		standin.Node{Name: "old-qemu", Labels: map[string]string{kubevirtv1.SupportedMachineTypeLabel + standin.MachineType: "false"}},
		standin.Node{Name: "small", MemoryGiB: 8}, standin.Node{Name: "plain"}, standin.Node{Name: "going"},
		standin.Node{Name: "pool", Taints: []corev1.Taint{{Key: "pool", Effect: corev1.TaintEffectNoSchedule}}}))
	c.Must(c.EditNode(c.Context(), "going", func(n *corev1.Node) { n.Finalizers = []string{"example.com/wait"} }))
	c.Must(c.Client.Delete(c.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "going"}}))
	c.Must(c.Client.Create(c.Context(), &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "plain"}, Spec: storagev1.CSINodeSpec{
		Drivers: []storagev1.CSINodeDriver{{Name: standin.CSIDriver, NodeID: "plain", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(0))}}},
	}}))
	c.Must(c.AddClaim(c.Context(), "attach-limit", "disk", corev1.ReadWriteMany, ""))
	c.Tune(func(b *standin.Behaviour) {
		b.Admit = func(p *corev1.Pod) {
			if p.Namespace == "admitted" {
				p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: "pool", Operator: corev1.TolerationOpExists})
			}
		}
	})

	tests := map[string]struct {
		other, want   string
		before, after func(*vmi)
	}{
		"machine-type": {other: "old-qemu", want: "able"},
		"deleted-node": {other: "going", want: "able"},
		"admitted":     {other: "pool", want: "pool"},
		"passthrough":  {other: "plain", want: "able", before: func(v *vmi) { v.Spec.Domain.CPU.Model = kubevirtv1.CPUModeHostPassthrough }},
		"tpm":          {other: "able", want: "able", before: func(v *vmi) { v.Spec.Domain.Devices.TPM = &kubevirtv1.TPMDevice{Persistent: new(true)} }},
		"hotplug":      {other: "small", want: "able", after: func(v *vmi) { v.Spec.Domain.Memory.Guest = new(resource.MustParse("8Gi")) }},
		"unpinned": {
			other: "able", want: "able",
			before: func(v *vmi) { v.Spec.NodeSelector = map[string]string{"disk": "ssd"} }, after: func(v *vmi) { v.Spec.NodeSelector = nil },
		},
		"attach-limit": {other: "plain", want: "able", before: func(v *vmi) {
			claim := &kubevirtv1.PersistentVolumeClaimVolumeSource{PersistentVolumeClaimVolumeSource: corev1.PersistentVolumeClaimVolumeSource{ClaimName: "disk"}}
			v.Spec.Volumes = []kubevirtv1.Volume{{Name: "disk", VolumeSource: kubevirtv1.VolumeSource{PersistentVolumeClaim: claim}}}
		}},
	}
	for name, test := range tests {
		c.Must(c.StartVMs(c.Context(), standin.VM{Namespace: name, Name: name, Node: "source", Edit: func(v *vmi) {
			v.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"source", "able", test.other}},
				}}},
			}}}
			if test.before != nil {
				test.before(v)
			}
		}}))
		if test.after != nil {
			c.Must(c.EditVM(c.Context(), name, name, test.after))
		}
	}
	askToLeave(c)

	d := c.Run(leavePolicy("stuckAfter: 10s"), "--descheduling-interval=500ms")
	c.Await("all have moved, or one has not gone as planned", func() bool {
		ledger := c.Ledger()
		return len(ledger.Migrations)-len(ledger.With(standin.Unfinished)) >= len(tests) || d.Cycles() > 60
	})
	for name, test := range tests {
		made := migrationsOfTenant(c, name)
		if len(made) != 1 || made[0].Outcome != standin.Succeeded || made[0].To != test.want {
			t.Errorf("%s: want one migration, to %s; got %v", name, test.want, made)
		}
	}
}

func migrationsOfTenant(c *rigtest.Cluster, namespace string) []standin.Migration {
	return slices.DeleteFunc(c.Ledger().Migrations, func(m standin.Migration) bool { return m.Namespace != namespace })
}

func TestNeitherAFullQuotaNorAnAbandonedDrainStopsBalancing(t *testing.T) {
	const policy = `apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: balance
  pluginConfig:
  - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
  - {name: LowNodeUtilization, args: {thresholds: {cpu: 30}, targetThresholds: {cpu: 62}}}
  plugins: {balance: {enabled: [LowNodeUtilization]}}
`
	c := rigtest.New(t)
	c.Must(c.AddNodes(c.Context(), standin.Node{Name: "source", Cores: 10}, standin.Node{Name: "cold", Cores: 10}))
	// A VM requests a tenth of a core for each vCPU. One of the tenant's would relieve the node; of the others it takes two.
	c.Must(c.StartVMs(c.Context(),
		standin.VM{Namespace: "tenant", Name: "a", Node: "source", VCPUs: 20}, standin.VM{Namespace: "tenant", Name: "b", Node: "source", VCPUs: 20},
		standin.VM{Namespace: "tenant", Name: "c", Node: "source", VCPUs: 20},
		standin.VM{Name: "free-1", Node: "source", VCPUs: 8}, standin.VM{Name: "free-2", Node: "source", VCPUs: 8},
		standin.VM{Name: "external", Node: "source", Strategy: kubevirtv1.EvictionStrategyExternal}))
	c.Must(c.LimitPods(c.Context(), "tenant", 3))
	wantRefusal(t, evictLauncher(c, "external"), "Eviction triggered evacuation")

	file := c.Dir + "/quota-policy.yaml"
	c.Must(os.WriteFile(file, []byte(policy), 0o600))
	plan := c.Command(rig.Account, "plan", "--policy-config-file="+file).Stdout
	for _, want := range []string{"free-1", "free-2", "VM default/external stays on source"} {
		if !strings.Contains(plan, want) {
			t.Errorf("the plan does not say %q:\n%s", want, plan)
		}
	}
	if why := c.Command(rig.Account, "explain", "vm/a", "-n=tenant", "--policy-config-file="+file).Stdout; !strings.Contains(why, "the quota pods has 0 left") {
		t.Errorf("the quota is not named:\n%s", why)
	}

	// The last release's role shows no quota, so only KubeVirt's answer tells of it.
	role := &rbacv1.ClusterRole{}
	c.Must(c.Client.Get(c.Context(), client.ObjectKey{Name: "evenkeel"}, role))
	for i, rule := range role.Rules {
		role.Rules[i].Resources = slices.DeleteFunc(rule.Resources, func(r string) bool { return r == "resourcequotas" })
	}
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "csinodes") })
	c.Must(c.Client.Update(c.Context(), role))
	d := c.Run(policy, "--descheduling-interval=500ms")
	c.Await("the other VMs have relieved the node", func() bool { return len(c.Ledger().With(standin.Succeeded)) == 2 })
	d.AwaitLog("quota has no room")
	d.AwaitCycles(2)
	if made := migrationsOfTenant(c, "tenant"); len(made) != 1 || made[0].Outcome != standin.Cancelled {
		t.Errorf("want one attempt in the tenant's namespace, cancelled; got %v", made)
	}
	if advice := c.Command(rig.Account, "doctor", "--policy-config-file="+file).Stdout; !strings.Contains(advice, "list, watch resourcequotas") {
		t.Errorf("doctor does not say what to grant:\n%s", advice)
	}
}

func TestAMigrationCancelledWhileItsTargetPreparesIsReportedUntilItsPodIsDeleted(t *testing.T) {
	c := rigtest.New(t)
	c.Must(c.AddNodes(c.Context(), standin.Node{Name: "source"}, standin.Node{Name: "other"}))
	c.Must(c.StartVMs(c.Context(), standin.VM{Name: "vm", Node: "source"}))
	c.Tune(func(b *standin.Behaviour) { b.TargetsHang = true })
	askToLeave(c)
	d := c.Run(leavePolicy(""), "--descheduling-interval=500ms")
	var migrations kubevirtv1.VirtualMachineInstanceMigrationList
	c.Await("the target is being prepared", func() bool {
		return c.Client.List(c.Context(), &migrations) == nil && len(migrations.Items) == 1 && migrations.Items[0].Status.Phase == kubevirtv1.MigrationPreparingTarget
	})
	c.Must(c.Client.Delete(c.Context(), &migrations.Items[0]))

	_, rest, _ := strings.Cut(d.AwaitLog("keeps a migration slot"), "its target pod ")
	target, _, _ := strings.Cut(rest, " ")
	why := c.Command(rig.Account, "explain", "vm/vm", "-n=default", "--profiles=LongLifecycle").Stdout
	if strings.Contains(why, "on its way") || !strings.Contains(why, target) {
		t.Errorf("want it to stay because of %s:\n%s", target, why)
	}
	if len(c.Ledger().With(standin.Unfinished)) != 1 {
		t.Fatalf("the migration has ended by itself: %v", c.Ledger().Migrations)
	}
	c.Must(c.Client.Delete(c.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: target}}))
	c.Await("the migration has ended", func() bool { return len(c.Ledger().With(standin.Unfinished)) == 0 })
	c.Must(c.Harm())
}

func TestAFailedVMTriesAnotherNodeAndAFailingTenantRestsAlone(t *testing.T) {
	c := rigtest.New(t)
	c.Must(c.AddNodes(c.Context(), standin.Node{Name: "source"}, standin.Node{Name: "broken", Cores: 256}, standin.Node{Name: "sound"}))
	c.Must(c.StartVMs(c.Context(), standin.VM{Name: "ballast", Node: "sound"}, standin.VM{Name: "first", Node: "source"}))
	c.Tune(func(b *standin.Behaviour) {
		b.Fate = func(m standin.Migration) standin.Fate {
			if m.To == "broken" || m.Namespace == "tenant" {
				return standin.Fail
			}
			return standin.Succeed
		}
	})
	askToLeave(c)
	policy := leavePolicy("migrationCooldown: 1s")

	// Each run starts with no memory of the last.
	for _, want := range []string{"broken", "sound"} {
		d := c.Run(policy, "--descheduling-interval=300ms")
		made := len(c.Ledger().With(standin.Failed))
		c.Await("a migration has ended", func() bool { m := c.Ledger().Migrations; return len(m) > made && m[made].Outcome != standin.Unfinished })
		d.Kill()
		if m := c.Ledger().Migrations[made]; m.To != want {
			t.Fatalf("want it sent to %s: %v", want, m)
		}
	}

	for i := range 8 {
		c.Must(c.StartVMs(c.Context(), standin.VM{Namespace: "tenant", Name: fmt.Sprint("vm-", i), Node: "source"}))
	}
	d := c.Run(policy, "--descheduling-interval=300ms")
	d.AwaitLog("have failed in namespace tenant")
	c.Must(c.StartVMs(c.Context(), standin.VM{Name: "neighbour", Node: "source"}))
	c.Await("the other namespace's VM moves", func() bool { return c.Placement()["default/neighbour"] != "source" })
	if paused := d.Lines(`"Paused`); len(paused) > 0 {
		t.Errorf("all were paused: %v", paused)
	}
}
