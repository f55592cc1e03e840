package kubevirtevictor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const overQuota = kubevirtv1.VirtualMachineInstanceMigrationRejectedByResourceQuota

func block(m *migration, condition kubevirtv1.VirtualMachineInstanceMigrationConditionType) {
	m.Status.Phase = kubevirtv1.MigrationPending
	m.Status.Conditions = []kubevirtv1.VirtualMachineInstanceMigrationCondition{{Type: condition, Status: corev1.ConditionTrue}}
}

func wantNote(t *testing.T, result ft.Result, fragment string) {
	t.Helper()
	if notes := fmt.Sprint(result.Notes); !strings.Contains(notes, fragment) {
		t.Errorf("no note says %q: %s", fragment, notes)
	}
}

func TestAFullQuotaHoldsBackOnlyItsOwnVMs(t *testing.T) {
	w := newWorld(t, "")
	w.AddVM("tenant", "a", ft.InNamespace("busy"))
	w.AddVM("free", "a")
	one := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}
	w.Quotas = []*corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Namespace: "busy", Name: "q"}, Status: corev1.ResourceQuotaStatus{Hard: one, Used: one}}}
	result := w.plan()
	result.WantMoved(t, "free")
	result.WantStay(t, "tenant", cluster.QuotaExceeded)
}

func TestABlockedMigrationIsCancelledAtOnceAndItsCauseNamed(t *testing.T) {
	for condition, cause := range map[kubevirtv1.VirtualMachineInstanceMigrationConditionType]string{
		overQuota: "quota", kubevirtv1.VirtualMachineInstanceMigrationBlockedByBackup: "backup",
		kubevirtv1.VirtualMachineInstanceMigrationBlockedByUtilityVolumes: "utility volumes",
	} {
		w, _, m := migrating(t, "")
		block(m, condition)
		if result := w.cycle(time.Second); len(result.Cancels) != 1 || len(result.Moves) > 0 {
			t.Fatalf("%s: cancels %+v, moves %v", condition, result.Cancels, result.Moved())
		}
		w.Migrations = nil
		w.wantEnded(w.cycle(time.Second), cluster.Failed, cause)
	}
}

func TestAQuotaThatCannotBeSeenIsNotTriedWithEachVMInTurn(t *testing.T) {
	w, _, m := migrating(t, "")
	block(m, overQuota)
	w.AddVM("neighbour", "a")
	w.cycle(time.Second).WantStay(t, "neighbour", cluster.QuotaExceeded)

	w.Migrations = nil
	w.AddVM("stranger", "a", ft.InNamespace("other"))
	result := w.cycle(time.Second)
	result.WantMoved(t, "stranger")
	result.WantStay(t, "neighbour", cluster.QuotaExceeded)

	w.Time, w.Migrations = w.Time.Add(15*time.Minute), nil
	w.plan().WantMoved(t, "neighbour", "vm")
}

func TestAnEvacuationThatCannotProceedHoldsNothingUp(t *testing.T) {
	for name, test := range map[string]struct {
		stall func(*world, ft.VM)
		note  string
	}{
		"over quota":     {func(w *world, vm ft.VM) { block(w.addEvacuation(vm), overQuota) }, "stays on a: a resource quota"},
		"external":       {func(_ *world, vm ft.VM) { *vm.VMI.Spec.EvictionStrategy = kubevirtv1.EvictionStrategyExternal }, "VM tenant/drained stays on a"},
		"not migratable": {func(_ *world, vm ft.VM) { vm.VMI.Status.Conditions[0].Status = corev1.ConditionFalse }, "cannot live-migrate"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			drained := w.AddVM("drained", "a", ft.InNamespace("tenant"))
			drained.VMI.Status.EvacuationNodeName = "a"
			w.AddVM("first", "a")
			w.AddVM("second", "a")
			if said := reasons(w.plan(), "first"); !strings.Contains(said, "tenant/drained") {
				t.Errorf("the VM that goes first is not named in %q", said)
			}

			test.stall(w, drained)
			result := w.plan()
			result.WantMoved(t, "first", "second")
			wantNote(t, result, test.note)
		})
	}
}

func TestAnEvacuationWithNowhereToGoKeepsItsSlotButNoOtherVMWaiting(t *testing.T) {
	w := newWorld(t, "")
	drained := w.AddVM("drained", "a")
	drained.VMI.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"}
	w.schedule(drained, w.addEvacuation(drained), "")
	w.AddVM("first", "a")
	w.AddVM("second", "a")
	w.plan().WantMoved(t, "first")
}

func TestAMigrationCancelledWhileItsTargetPreparesKeepsItsSlotAndSaysHowToFreeIt(t *testing.T) {
	w, vm, m := migrating(t, "")
	w.schedule(vm, m, "b")
	m.Status.Phase = kubevirtv1.MigrationPreparingTarget
	w.cycle(11 * time.Minute)
	w.AddVM("first", "a")
	w.AddVM("second", "a")

	result := w.plan()
	result.WantMoved(t, "first")
	result.WantStay(t, "vm", cluster.MigrationBlocked)
	wantNote(t, result, "until its target pod virt-launcher-"+m.Name+" is deleted")
	if flights := cluster.NewView(&w.Snapshot).Flights(); len(flights) > 0 {
		t.Errorf("it is taken to be on its way: %+v", flights)
	}
}
