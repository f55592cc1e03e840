package lownodeutilization_test

import (
	"math"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func TestAMoveIsCreditedByEachNodesTrueAgeAndWindow(t *testing.T) {
	for name, test := range map[string]struct {
		window, hotAge, coldAge time.Duration
		hot, cold               float64
	}{
		"fresh readings have seen it":      {hot: 60, cold: 10},
		"the source's are held back":       {hotAge: 45 * time.Second, hot: 50, cold: 10},
		"the destination's have not begun": {coldAge: 75 * time.Second, hot: 60, cold: 30},
		"a wide window takes longer":       {window: 4 * time.Minute, hot: 41.25, cold: 28.75},
	} {
		m := hotAndCold()
		m.load.Window = test.window
		m.load.Nodes["hot"] = cluster.NodeLoad{Reading: m.load.Nodes["hot"].Reading, Age: test.hotAge}
		m.load.Nodes["cold"] = cluster.NodeLoad{Reading: m.load.Nodes["cold"].Reading, Age: test.coldAge}
		m.vm("moved", "cold", cluster.PodLoad{CPU: 2}).VMI.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
			SourceNode: "hot", TargetNode: "cold", Completed: true, EndTimestamp: new(metav1.NewTime(m.Time.Add(-76 * time.Second))),
		}
		plan := balance(t, m.Cluster, profile("CPUUsage"))
		if hot, cold := assessment(plan, "hot").Worst().Now, assessment(plan, "cold").Worst().Now; math.Abs(hot-test.hot)+math.Abs(cold-test.cold) > 1e-6 {
			t.Errorf("%s: the nodes count as %g and %g, want %g and %g", name, hot, cold, test.hot, test.cold)
		}
	}
}
