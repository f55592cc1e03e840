package framework_test

import (
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestAMovesEffectIsItsOwnVMsLoadOnceTheReadingsShowIt(t *testing.T) {
	request := cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute}
	readings := &cluster.Load{Request: request, VMs: map[string]cluster.PodLoad{"default/db": {CPU: 3}, "default/other": {CPU: 30}}}
	for name, tc := range map[string]struct {
		after    time.Duration
		load     *cluster.Load
		measured bool
	}{
		"in time":            {2 * time.Minute, readings, true},
		"readings lag":       {time.Minute, readings, false},
		"too late":           {30 * time.Minute, readings, false},
		"Prometheus is down": {2 * time.Minute, &cluster.Load{Request: request, Error: "down"}, false},
	} {
		c := frameworktest.NewCluster("a", "b")
		vm := c.AddVM("db", "b")
		c.AddVM("other", "a")
		c.Loads = []*cluster.Load{tc.load}
		c.History.Moves = []cluster.PastMove{{
			MoveRef: cluster.MoveRef{Namespace: "default", VM: "db", Workload: vm.VMI.UID, From: "a", Gain: 20},
			State:   cluster.Succeeded, Landed: "b", Ended: c.Time.Add(-tc.after), Shares: map[string]cluster.PodLoad{request.String(): {CPU: 3, CPUWait: 1}},
		}}
		move := planWith(t, c, proposeAll).History.Moves[0]
		if (move.Effect != nil) != tc.measured || (move.ObservedGain != nil) != tc.measured {
			t.Errorf("%s: got %+v", name, move)
		} else if tc.measured && (move.Effect.After.CPU != 3 || *move.ObservedGain != 15) {
			t.Errorf("%s: the effect is %+v, and the gain %g", name, *move.Effect, *move.ObservedGain)
		}
	}
}
