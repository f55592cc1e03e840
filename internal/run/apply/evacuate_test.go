package apply_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/apply"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
)

// threeVMs are on node a, which is one more than KubeVirt migrates off a node at once.
func threeVMs() *ft.Cluster {
	c := ft.NewCluster("a", "b")
	for i := range 3 {
		c.AddVM(fmt.Sprint("vm", i), "a", ft.Labelled("name", fmt.Sprint("vm", i)))
	}
	return c
}

// stageEvacuation cordons node a, and plans to empty it.
func stageEvacuation(t *testing.T, c *ft.Cluster) *scene {
	t.Parallel()
	c.Node("a").Spec.Unschedulable = true
	planner := ft.Planner(t, framework.Registry{kubevirtevictor.Plugin}, "profiles: [{name: vms}]")
	planned, err := planner.Evacuate(t.Context(), &c.Snapshot, []string{"a"})
	if err != nil {
		t.Fatal(err)
	}
	view := cluster.NewView(&c.Snapshot)
	plan := report.NewPlan(view, planned)
	plan.Evacuation = report.NewEvacuation(view, []string{"a"}, plan.Moves, planner.Policy())
	return &scene{T: t, server: apitest.Start(t, &c.Snapshot), planner: planner, plan: plan}
}

func (s *scene) uncordon() {
	node := apitest.List[corev1.Node](s.server, "nodes")[0]
	node.Spec.Unschedulable = false
	s.server.Put("nodes", node)
}

// endMigrations has the open migrations succeed, but for those of the named VMs.
func (s *scene) endMigrations(failing ...string) {
	for _, migration := range apitest.List[kubevirtv1.VirtualMachineInstanceMigration](s.server, migrations) {
		if migration.IsFinal() {
			continue
		}
		migration.Status.Phase = kubevirtv1.MigrationFailed
		if !slices.Contains(failing, migration.Spec.VMIName) {
			migration.Status.Phase = kubevirtv1.MigrationSucceeded
			s.relocate(migration.Spec.VMIName)
		}
		s.server.Put(migrations, migration)
	}
}

func (s *scene) relocate(name string) {
	for _, vmi := range apitest.List[kubevirtv1.VirtualMachineInstance](s.server, "virtualmachineinstances") {
		if vmi.Name == name {
			vmi.Status.NodeName = "b"
			s.server.Put("virtualmachineinstances", vmi)
			s.server.Delete("pods", vmi.Namespace, "virt-launcher-"+name)
		}
	}
}

// afterStarts calls do once so many moves have started, and after each later one.
func (s *scene) afterStarts(n int, do func()) {
	s.onStart = func() {
		if n--; n <= 0 {
			do()
		}
	}
}

func TestAnEvacuationGoesInWavesAndASecondApplyFindsItDone(t *testing.T) {
	s := stageEvacuation(t, threeVMs())
	s.afterStarts(2, func() { s.endMigrations() })
	s.finish(true, apply.Tally{Done: 3}, "(3 of 3)\n3 done, 0 failed, 0 skipped.\nNo VM is left on a.")
	if beforeAnyEnded, _, _ := strings.Cut(s.progress.String(), "done"); strings.Count(beforeAnyEnded, "started") != 2 {
		t.Errorf("the first wave is not of two:\n%s", &s.progress)
	}
	s.finish(true, apply.Tally{Skipped: 3}, "3 skipped.\nNo VM is left on a.")
}

func TestAnEvacuationGoesOnPastAFailureAndNamesTheVMsThatRemain(t *testing.T) {
	c := threeVMs()
	c.AddVM("bridged", "a").VMI.Status.Conditions[0].Status = corev1.ConditionFalse
	s := stageEvacuation(t, c)
	s.afterStarts(2, func() { s.endMigrations("vm0") })
	s.finish(true, apply.Tally{Done: 2, Failed: 1, LeftBehind: 2}, "remains  vm default/bridged: on a\nremains  vm default/vm0: on a\n")
}

func TestAnEvacuationIsRefusedUntilItsNodeIsCordoned(t *testing.T) {
	s := stageEvacuation(t, threeVMs())
	s.uncordon()
	if err := s.apply(t.Context(), true, apply.Tally{}, ""); err == nil || !strings.Contains(err.Error(), "kubectl cordon a") || len(apitest.List[kubevirtv1.VirtualMachineInstanceMigration](s.server, migrations)) > 0 {
		t.Errorf("the error is %v, and the writes are %v", err, s.server.Writes(""))
	}
}

func TestUncordoningTheNodeEndsAnEvacuation(t *testing.T) {
	s := stageEvacuation(t, threeVMs())
	s.afterStarts(2, func() {
		s.uncordon()
		s.endMigrations()
	})
	s.finish(true, apply.Tally{Done: 2, Skipped: 1, LeftBehind: 1}, "vm2: a is not cordoned")
}

func TestAPauseEndsAnEvacuation(t *testing.T) {
	s := stageEvacuation(t, threeVMs())
	state := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: stateKey.Namespace, Name: stateKey.Name}}
	s.server.Put("configmaps", state)
	s.afterStarts(2, func() {
		state.Data = map[string]string{"pause": "{}"}
		s.server.Put("configmaps", state)
		s.endMigrations()
	})
	s.finish(true, apply.Tally{Done: 2, Skipped: 1, LeftBehind: 1}, "vm2: moves are paused")
}

func TestAGroupThatIsLargerThanTheLimitsIsEvacuatedWhole(t *testing.T) {
	c := threeVMs()
	for _, vmi := range c.VMIs[1:] {
		vmi.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": "vm0"}},
		}}}}
	}
	s := stageEvacuation(t, c)
	s.afterStarts(3, func() { s.endMigrations() })
	s.finish(true, apply.Tally{Done: 3}, "No VM is left on a.")
}
