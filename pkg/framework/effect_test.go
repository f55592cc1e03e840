package framework_test

import (
	"context"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// readsLoad is a strategy that only asks for readings.
type readsLoad cluster.LoadRequest

func (r readsLoad) Needs() cluster.Needs {
	return cluster.Needs{Loads: []cluster.LoadRequest{cluster.LoadRequest(r)}}
}

func (readsLoad) Balance(context.Context, *framework.Cycle) error { return nil }

func TestAMovesEffectIsItsOwnVMsLoadOnceTheReadingsShowIt(t *testing.T) {
	request := cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute}
	reader := framework.Define("Reader", func(struct{}) (readsLoad, error) { return readsLoad(request), nil })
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
		move := planWith(t, c, `
metricsProviders: [{source: Prometheus, prometheus: {url: "http://prometheus"}}]
profiles: [{name: p, plugins: {balance: {enabled: [Reader]}}}]`, reader).History.Moves[0]
		if (move.Effect != nil) != tc.measured || (move.ObservedGain != nil) != tc.measured {
			t.Errorf("%s: got %+v", name, move)
		} else if tc.measured && (move.Effect.After.CPU != 3 || *move.ObservedGain != 15) {
			t.Errorf("%s: the effect is %+v, and the gain %g", name, *move.Effect, *move.ObservedGain)
		}
	}
}
