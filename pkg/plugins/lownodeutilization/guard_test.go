package lownodeutilization_test

import (
	"testing"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
	. "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest" //nolint:revive // builders read best unqualified
)

var protected = Annotated(consent.Protect, "true")

// withAndWithoutHistory runs a test under each way of balancing.
func withAndWithoutHistory(t *testing.T, test func(t *testing.T, plan func(metered) Result)) {
	t.Run("without history", func(t *testing.T) {
		test(t, func(m metered) Result { return balance(t, m.Cluster, profile("CPUUsage")) })
	})
	t.Run("with history", func(t *testing.T) {
		test(t, func(m metered) Result {
			m.load.Request.History = week
			return balance(t, m.Cluster, withHistory)
		})
	})
}

func TestAProtectedVMMovesOnlyIfNoOtherWillDo(t *testing.T) {
	withAndWithoutHistory(t, func(t *testing.T, plan func(metered) Result) {
		m := meter(map[string]cluster.Reading{"hot": {CPU: 0.5}, "cold": {CPU: 0.1}})
		m.vm("database", "hot", cluster.PodLoad{CPU: 1.5}, protected)
		plan(m).WantMoved(t, "database")
		m.vm("one", "hot", cluster.PodLoad{CPU: 0.7}, WithPriority(100))
		m.vm("two", "hot", cluster.PodLoad{CPU: 0.6}, WithPriority(100))
		plan(m).WantMoved(t, "one", "two")
	})
}

func TestAProtectedVMIsNotMovedToMakeRoom(t *testing.T) {
	withAndWithoutHistory(t, func(t *testing.T, plan func(metered) Result) {
		m := meter(map[string]cluster.Reading{"hot": {CPU: 0.7}, "cold": {CPU: 0.05}, "warm": {CPU: 0.4}})
		m.vm("busy", "hot", cluster.PodLoad{CPU: 3, Memory: gib}, Requesting("100m", "20Gi"))
		m.AddPod("ballast", "cold", Requesting("100m", "78Gi"))
		idle := m.vm("idle", "cold", cluster.PodLoad{CPU: 0.02, Memory: gib}, Requesting("100m", "4Gi"))
		plan(m).WantMoved(t, "idle", "busy")
		protected(idle.Pod)
		plan(m).WantMoved(t)
	})
}

func TestAProtectedVMIsNotMovedOnlyToRefillANode(t *testing.T) {
	r := record("empty", "a", "b", "c", "d", "e")
	for _, node := range []string{"a", "b", "c", "d", "e"} {
		r.vms(10, node, 0.45, flat(0.45))
	}
	for _, pod := range r.Pods {
		if pod.Spec.NodeName != "e" {
			protected(pod)
		}
	}
	plan := r.plan(t)
	for _, move := range plan.Moves {
		if move.From != "e" {
			t.Errorf("got %+v", move)
		}
	}
	if len(plan.Moves) == 0 {
		t.Errorf("nothing moves: %v", plan.Stays)
	}
}

func TestMemoryIsNotFreeUntilTheVMThatHoldsItHasGone(t *testing.T) {
	withAndWithoutHistory(t, func(t *testing.T, plan func(metered) Result) {
		for memory, moved := range map[float64][]string{0.85: {"busy"}, 0.9: nil} {
			m := meter(map[string]cluster.Reading{"hot": {CPU: 0.6, Memory: 0.6}, "cold": {CPU: 0.1, Memory: memory}, "other": {CPU: 0.4, Memory: 0.3}})
			m.vm("busy", "hot", cluster.PodLoad{CPU: 2, Memory: 8 * gib})
			m.AddMigration(m.vm("leaving", "cold", cluster.PodLoad{CPU: 0.1, Memory: 40 * gib}), "other")
			plan(m).WantMoved(t, moved...)
		}
	})
}

func TestMemoryThatIsStillBeingCopiedDoesNotSetOffMoreMoves(t *testing.T) {
	r := record("source", "target", "other")
	r.vms(5, "target", 0.1, flat(0.1))
	r.AddMigration(r.metered.vm("large", "source", cluster.PodLoad{Memory: 30 * gib}), "target")
	for node, memory := range map[string]float64{"source": 0.7, "target": 0.4 + 0.25, "other": 0.55} {
		r.edit(node, func(n *cluster.Reading) { n.Memory = memory })
	}
	plan := r.plan(t)
	plan.WantMoved(t)
	wantNodeReason(t, plan, "target", "Settling")
}
