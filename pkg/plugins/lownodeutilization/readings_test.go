package lownodeutilization_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	. "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest" //nolint:revive // builders read best unqualified
)

const (
	deviation = "useDeviationThresholds: true\nthresholds: {MetricResource: 0}\ntargetThresholds: {MetricResource: 10}\n"
	gib       = 1 << 30
)

func profile(name string) string {
	return deviation + "metricsUtilization: {loadProfile: " + name + "}\n"
}

// metered is a cluster of 10-core nodes with readings.
type metered struct {
	*Cluster
	load *cluster.Load
}

func meter(readings map[string]cluster.Reading) metered {
	m := metered{NewCluster(), &cluster.Load{
		Request: cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute},
		Nodes:   map[string]cluster.NodeLoad{}, VMs: map[string]cluster.PodLoad{}, Pods: map[string]cluster.PodLoad{},
	}}
	for name, reading := range readings {
		m.AddNode(name)
		m.load.Nodes[name] = cluster.NodeLoad{Reading: reading}
	}
	m.Loads = []*cluster.Load{m.load}
	return m
}

func hotAndCold() metered {
	return meter(map[string]cluster.Reading{"hot": {CPU: 0.6}, "cold": {CPU: 0.1}})
}

func (m metered) vm(name, node string, use cluster.PodLoad, options ...PodOption) VM {
	m.load.VMs["default/"+name] = use
	return m.AddVM(name, node, options...)
}

func TestEachProfileScoresByItsFormula(t *testing.T) {
	busy := cluster.Reading{CPU: 0.9, Memory: 0.8, CPUPressure: 0.4, MemoryPressure: 0.1, IOPressure: 0.25}
	throttled := cluster.Reading{CPU: 0.5, Memory: 0.4, CPUPressure: 0.6, MemoryPressure: 0.3}
	full := cluster.Reading{CPU: 0.8, CPUPressure: 0.05}
	for _, tc := range []struct {
		profile     string
		other       cluster.Reading
		first, then float64
	}{
		{"CPUUsage", throttled, 90, 50},
		{"CPUPSIPressure", throttled, 40, 60},
		{"CPUPSIPressureByUtilization", throttled, 40, 0},
		{"MemoryPSIPressure", throttled, 10, 30},
		{"IOPSIPressure", throttled, 25, 0},
		{"CPUCombined", throttled, 90, 50},
		{"CPUCombined", full, 40, 5},
		{"CPUMemoryCombined", cluster.Reading{CPU: 0.7, Memory: 0.6, CPUPressure: 0.9}, 300 * math.Sqrt(0.1*0.1+0.1*0.1+0.2*0.2+0.05*0.05), 0},
	} {
		plan := balance(t, meter(map[string]cluster.Reading{"a": busy, "b": tc.other}).Cluster, profile(tc.profile))
		if a, b := assessment(plan, "a").Worst().Now, assessment(plan, "b").Worst().Now; math.Abs(a-tc.first)+math.Abs(b-tc.then) > 1e-6 {
			t.Errorf("%s: got %g and %g, want %g and %g", tc.profile, a, b, tc.first, tc.then)
		}
	}
}

func TestPressureFromAPodsOwnLimitDoesNotMakeANodeHot(t *testing.T) {
	for _, name := range []string{"CPUPSIPressureByUtilization", "CPUCombined", "CPUMemoryCombined"} {
		m := meter(map[string]cluster.Reading{"throttled": {CPU: 0.3, CPUPressure: 0.9}, "other": {CPU: 0.3}})
		m.vm("vm", "throttled", cluster.PodLoad{CPU: 1, CPUWait: 2})
		if plan := balance(t, m.Cluster, profile(name)); len(plan.Moves) > 0 || assessment(plan, "throttled").Class == cluster.Hot {
			t.Errorf("%s: got %+v", name, plan.Nodes)
		}
	}
}

func TestANodeWithNoReadingIsLeftOutAndNamed(t *testing.T) {
	m := hotAndCold()
	m.AddNode("blank")
	m.load.Unknown = map[string]string{"blank": "its sample is NaN"}
	m.vm("vm", "hot", cluster.PodLoad{CPU: 2})
	plan := balance(t, m.Cluster, profile("CPUCombined"))
	if a := assessment(plan, "blank"); a.Class != cluster.Unknown || !strings.Contains(fmt.Sprint(a.Reasons), "NaN") {
		t.Errorf("got %+v", a)
	}
	if len(plan.Moves) != 1 || plan.Moves[0].To != "cold" || assessment(plan, "hot").Worst().Low != 35 {
		t.Errorf("got %+v and %+v", plan.Moves, plan.Nodes)
	}
}

func TestNothingMovesOnLoadThatIsUnknown(t *testing.T) {
	m := hotAndCold()
	m.AddVM("unread", "hot")
	balance(t, m.Cluster, profile("CPUCombined")).WantStay(t, "unread", "NoReading")
	m.vm("vm", "hot", cluster.PodLoad{CPU: 2})
	m.load.Error = "connection refused"
	plan := balance(t, m.Cluster, profile("CPUCombined"))
	plan.WantMoved(t)
	wantNote(t, plan, "connection refused")
}

func TestANodeWithoutPSIIsNamedAndItsUseStillCounts(t *testing.T) {
	m := meter(map[string]cluster.Reading{"pressed": {CPU: 0.95, CPUPressure: 0.4}, "roomy": {CPU: 0.75, CPUPressure: 0.02}, "deaf": {}})
	m.load.Nodes["deaf"] = cluster.NodeLoad{Reading: cluster.Reading{CPU: 0.99}, NoPressure: true}
	m.vm("vm", "pressed", cluster.PodLoad{CPU: 0.5})
	plan := balance(t, m.Cluster, profile("CPUCombined"))
	wantNote(t, plan, "[deaf] among them, so only their use counts; add psi=1")
	if len(plan.Moves) != 1 || plan.Moves[0].To != "roomy" || !assessment(plan, "deaf").NoPressure || assessment(plan, "deaf").Class == cluster.Cold {
		t.Errorf("got %+v and %+v", plan.Moves, plan.Nodes)
	}
}

func TestTheCheapestOfEqualReliefsIsChosen(t *testing.T) {
	m := hotAndCold()
	m.vm("big", "hot", cluster.PodLoad{CPU: 2, Memory: 32 * gib})
	m.vm("dirty", "hot", cluster.PodLoad{CPU: 2, Memory: 4 * gib, DirtyRate: 200 << 20})
	m.AddPod("a-pod", "hot")
	m.load.Pods["default/a-pod"] = cluster.PodLoad{CPU: 2}
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t, "dirty")
	m.vm("light", "hot", cluster.PodLoad{CPU: 2, Memory: 4 * gib})
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t, "light")
}

func TestNoMoveExhaustsItsDestinationsMemory(t *testing.T) {
	m := meter(map[string]cluster.Reading{"hot": {CPU: 0.6}, "cold": {CPU: 0.1, Memory: 0.9}})
	m.vm("vm", "hot", cluster.PodLoad{CPU: 2, Memory: 8 * gib})
	balance(t, m.Cluster, profile("CPUUsage")).WantStay(t, "vm", "WouldOverheat")
}

func TestOnASaturatedNodeWaitingCountsAsDemand(t *testing.T) {
	m := meter(map[string]cluster.Reading{"swamped": {CPU: 1, CPUPressure: 0.8}, "idle": {CPU: 0.2}})
	m.vm("starved", "swamped", cluster.PodLoad{CPU: 3, CPUWait: 3})
	balance(t, m.Cluster, profile("CPUUsage")).WantStay(t, "starved", "WouldOverheat")
	m.load.VMs["default/starved"] = cluster.PodLoad{CPU: 3, CPUWait: 0.1}
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t, "starved")
}

func TestHeatIsNotRelievedTwiceWhileReadingsLag(t *testing.T) {
	m := hotAndCold()
	m.vm("stayer", "hot", cluster.PodLoad{CPU: 2})
	m.AddMigration(m.vm("mover", "hot", cluster.PodLoad{CPU: 2}), "cold")
	plan := balance(t, m.Cluster, profile("CPUUsage"))
	plan.WantMoved(t)
	if got := assessment(plan, "cold").Worst().Now; math.Abs(got-30) > 1e-6 {
		t.Errorf("the destination scores %g, want 30", got)
	}

	m = hotAndCold()
	m.vm("stayer", "hot", cluster.PodLoad{CPU: 2})
	state := &kubevirtv1.VirtualMachineInstanceMigrationState{SourceNode: "hot", TargetNode: "cold", Completed: true, EndTimestamp: new(metav1.NewTime(m.Time.Add(-10 * time.Second)))}
	m.vm("moved", "cold", cluster.PodLoad{CPU: 2}).VMI.Status.MigrationState = state
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t)
	m.Time = m.Time.Add(2 * time.Minute)
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t, "stayer")
}

func TestAnEvictedPodIsCreditedAfterItIsGone(t *testing.T) {
	m := hotAndCold()
	for _, pod := range m.AddReplicas("web", []string{"hot", "hot"}) {
		m.load.Pods["default/"+pod.Name] = cluster.PodLoad{CPU: 2}
	}
	plan := balance(t, m.Cluster, profile("CPUUsage"))
	plan.WantMoved(t, "web-0")
	m.History, m.Pods, m.Time = plan.Remember(m.Time, []framework.Outcome{{Move: plan.Moves[0]}}), m.Pods[1:], m.Time.Add(30*time.Second)
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t)
}

func TestAQuerysValueIsSharedOutByPodQueryThenUseThenRequests(t *testing.T) {
	for _, tc := range []struct {
		podQuery, want string
		shares         map[string]cluster.PodLoad
	}{
		{"use", "by-query", map[string]cluster.PodLoad{"default/by-query": {Value: 1}, "default/by-use": {Value: 0.1, CPU: 1}, "default/whale": {Value: 2}}},
		{"", "by-use", map[string]cluster.PodLoad{"default/by-query": {CPU: 0.1}, "default/by-use": {CPU: 1}, "default/whale": {CPU: 2}}},
		{"", "by-request", nil},
	} {
		m := meter(map[string]cluster.Reading{"hot": {Value: 0.6}, "cold": {Value: 0.1}})
		m.load.Request.Query, m.load.Request.PodQuery, m.load.Pods = "load", tc.podQuery, tc.shares
		m.AddPod("by-query", "hot")
		m.AddPod("by-use", "hot")
		m.AddPod("by-request", "hot", cores("1"))
		m.AddPod("whale", "hot", cores("2"))
		balance(t, m.Cluster, deviation+fmt.Sprintf("metricsUtilization: {prometheus: {query: load, podQuery: %q}}", tc.podQuery)).WantMoved(t, tc.want)
	}
}

func TestTheMetricsAPIMeasuresUseNotRequests(t *testing.T) {
	m := hotAndCold()
	m.load.Request.Source = cluster.KubernetesMetrics
	m.AddPod("greedy", "hot", cores("5"))
	m.AddPod("busy", "hot")
	m.load.Pods = map[string]cluster.PodLoad{"default/greedy": {CPU: 0.01}, "default/busy": {CPU: 2}}
	balance(t, m.Cluster, fixed+"metricsUtilization: {metricsServer: true}").WantMoved(t, "busy")
}

func TestAVMIsNotSentBackWithinTheHour(t *testing.T) {
	m := hotAndCold()
	m.vm("vm", "hot", cluster.PodLoad{CPU: 2}).VMI.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
		SourceNode: "cold", TargetNode: "hot", Completed: true, EndTimestamp: new(metav1.NewTime(m.Time.Add(-30 * time.Minute))),
	}
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t)
	m.Time = m.Time.Add(31 * time.Minute)
	balance(t, m.Cluster, profile("CPUUsage")).WantMoved(t, "vm")
}

func TestAnIdleVMMakesRoomAndTheBusyOneFollowsInOrder(t *testing.T) {
	m := meter(map[string]cluster.Reading{"hot": {CPU: 0.7}, "cold": {CPU: 0.05}, "warm": {CPU: 0.4}})
	m.vm("busy", "hot", cluster.PodLoad{CPU: 3, Memory: gib}, Requesting("100m", "20Gi"))
	m.AddPod("ballast", "cold", Requesting("100m", "78Gi"))
	idle := m.vm("idle", "cold", cluster.PodLoad{CPU: 0.02, Memory: gib}, Requesting("100m", "4Gi"))
	wantHeld := func(move framework.PlannedMove) {
		t.Helper()
		if move.VM != "busy" || move.To != "cold" || move.After != "default/virt-launcher-idle" || move.Hold == nil {
			t.Errorf("got %+v, want busy to wait for idle", move)
		}
	}
	plan := balance(t, m.Cluster, profile("CPUUsage"))
	if !slices.Equal(plan.Moved(), []string{"idle", "busy"}) || plan.Moves[0].To != "warm" || plan.Moves[0].Hold != nil {
		t.Fatalf("got %+v\n%v", plan.Moves, plan.Stays)
	}
	wantHeld(plan.Moves[1])

	migration := m.AddMigration(idle, "warm")
	plan = balance(t, m.Cluster, profile("CPUUsage"))
	plan.WantMoved(t, "busy")
	wantHeld(plan.Moves[0])

	migration.Status.Phase, idle.VMI.Status.NodeName, idle.Pod.Status.Phase = kubevirtv1.MigrationSucceeded, "warm", "Succeeded"
	if moves := balance(t, m.Cluster, profile("CPUUsage")).Moves; len(moves) != 1 || moves[0].Hold != nil {
		t.Errorf("got %+v, want busy to go now", moves)
	}
	// A VM that carries real load is not pushed aside.
	migration.Status.Phase, idle.VMI.Status.NodeName, idle.Pod.Status.Phase = kubevirtv1.MigrationFailed, "cold", "Running"
	m.Migrations, m.Pods = nil, m.Pods[:3]
	m.load.VMs["default/idle"] = cluster.PodLoad{CPU: 0.8, Memory: gib}
	balance(t, m.Cluster, profile("CPUUsage")).WantStay(t, "busy", "NoNodeFits")
}
