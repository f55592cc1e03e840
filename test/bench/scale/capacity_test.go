//go:build bench

package main

import (
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/capacity"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

// BenchmarkCapacity fails if the answer for 500 nodes and 5,000 VMs takes more processor time than ten plans of the shipped profile.
func BenchmarkCapacity(b *testing.B) {
	const mostPlans = 10
	vms := scenario{sources: []func(int) objects{synthetic.VMs}}
	planner := vms.planner(b, true)
	snapshot := vms.snapshot(small, planner.Needs())
	var plan cost
	b.Run("plan", func(b *testing.B) { plan = measure(b, planner, snapshot) })
	b.Run("capacity", func(b *testing.B) {
		began := cpuTime(b)
		for b.Loop() {
			answer, err := capacity.Assess(b.Context(), snapshot, capacity.Question{Nodes: 1})
			// Only a bearable loss goes on to the search for spare nodes, which is the larger part of the work.
			if err != nil || !answer.Bearable || len(answer.Losses) != small {
				b.Fatal(err, answer)
			}
			b.ReportMetric(float64(len(answer.Spare)), "spare-nodes")
		}
		cpu := (cpuTime(b) - began) / time.Duration(b.N)
		b.ReportMetric(float64(cpu.Microseconds())/1000, "cpu-ms/op")
		if plan.cpu == 0 {
			return
		}
		plans := float64(cpu) / float64(plan.cpu)
		b.ReportMetric(plans, "plans")
		if plans > mostPlans {
			b.Errorf("it takes as long as %.1f plans, want at most %d", plans, mostPlans)
		}
	})
}
