package act_test

import (
	"testing"

	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// stageStuck plans to cancel a migration that has been copying for too long. The function takes it on to post-copy.
func stageStuck(t *testing.T) (_ *scene, enterPostCopy func()) {
	c := frameworktest.NewCluster("a", "b")
	vm := c.AddVM("vm", "a")
	migration := c.AddMigration(vm, "b")
	migration.CreationTimestamp = vm.VMI.CreationTimestamp
	migration.Labels = map[string]string{"evenkeel.io/managed": "true"}
	migration.Annotations = map[string]string{"evenkeel.io/source-pod-uid": string(vm.Pod.UID), "evenkeel.io/source-node": "a"}
	vm.VMI.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
		MigrationUID: migration.UID, TargetNode: "b", StartTimestamp: &migration.CreationTimestamp,
	}
	s := stage(t, c)
	if len(s.plan.Cancels) != 1 {
		t.Fatalf("the plan cancels %v", s.plan.Cancels)
	}
	return s, func() {
		old := s.observer.VMI("default", "vm")
		vm.VMI.Status.MigrationState.Mode = kubevirtv1.MigrationPostCopy
		s.server.Put("virtualmachineinstances", vm.VMI)
		apitest.Eventually(t, "post-copy is seen", func() bool { return s.observer.VMI("default", "vm") != old })
	}
}

func (s *scene) wantCancels(n int) {
	s.Helper()
	result := s.act()
	if deletes := s.server.Writes("DELETE"); result.Err != nil || len(result.Cancels) != n || len(deletes) != n {
		s.Errorf("the error is %v after %v, want %d cancelled", result.Err, deletes, n)
	}
}

func TestAMigrationThatIsStillStuckIsCancelled(t *testing.T) {
	s, _ := stageStuck(t)
	s.wantCancels(1)
}

func TestAMigrationThatEnteredPostCopySinceThePlanIsNotCancelled(t *testing.T) {
	s, enterPostCopy := stageStuck(t)
	enterPostCopy()
	s.wantCancels(0)
}

func TestAMigrationThatEntersPostCopyDuringItsCheckIsNotCancelled(t *testing.T) {
	s, enterPostCopy := stageStuck(t)
	s.actor.Permit = func() error {
		enterPostCopy()
		return nil
	}
	s.wantCancels(0)
}

func TestAMigrationIsNotCancelledWithoutItsEvictorsWord(t *testing.T) {
	s, _ := stageStuck(t)
	s.planner = frameworktest.Planner(t, framework.Registry{}, "profiles: [{name: all}]")
	s.plan.Cancels[0].Pod, s.plan.Cancels[0].Started = "virt-launcher-vm", s.plan.Time
	s.wantCancels(0)
}
