package cluster_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestAMigrationDoesNotEndBeforeItBeganOnANodeWhoseClockIsBehind(t *testing.T) {
	for skew, want := range map[time.Duration]time.Duration{0: 35 * time.Second, -time.Hour: 30 * time.Second} {
		c := frameworktest.NewCluster("a", "b")
		vm := c.AddVM("vm", "b")
		created := c.Time.Add(-time.Minute)
		vm.Pod.CreationTimestamp = metav1.NewTime(created)
		vm.VMI.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
			TargetPod:      vm.Pod.Name,
			StartTimestamp: new(metav1.NewTime(created.Add(5*time.Second + skew))),
			EndTimestamp:   new(metav1.NewTime(created.Add(35*time.Second + skew))),
		}
		if end, ended := cluster.NewView(&c.Snapshot).VMs()[0].MigrationEnd(); !ended || end.Sub(created) != want {
			t.Errorf("with a skew of %s, it ended %s after its target pod was made, want %s", skew, end.Sub(created), want)
		}
	}
}
