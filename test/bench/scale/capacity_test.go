//go:build bench

package main

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/evenkeel-io/descheduler/internal/capacity"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

// BenchmarkCapacity fails if the answer for 500 nodes and 5,000 VMs takes more processor time than ten plans of the shipped profile.
// With room, the work is the search for spare nodes. Without, it is the retries of each loss.
func BenchmarkCapacity(b *testing.B) {
	const mostPlans = 10
	vms := []func(int) objects{synthetic.VMs}
	for _, s := range []scenario{{name: "with room", sources: vms}, {name: "full", sources: vms, edit: leaveRoomForSmallVMsOnly}} {
		planner := s.planner(b, true)
		snapshot := s.snapshot(small, planner.Needs())
		var plan cost
		b.Run(s.name+"/plan", func(b *testing.B) { plan = measure(b, planner, snapshot) })
		b.Run(s.name+"/capacity", func(b *testing.B) {
			began := cpuTime(b)
			for b.Loop() {
				answer, err := capacity.Assess(b.Context(), snapshot, capacity.Question{Nodes: 1})
				if err != nil || answer.Bearable != (s.edit == nil) || len(answer.Losses) != small {
					b.Fatal(err, answer)
				}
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
}

func leaveRoomForSmallVMsOnly(s *cluster.Snapshot) {
	for _, node := range cluster.NewView(s).Nodes() {
		node.Status.Allocatable = node.Status.Allocatable.DeepCopy()
		node.Status.Allocatable[corev1.ResourceMemory] = *resource.NewQuantity(node.Requested(corev1.ResourceMemory)+3<<30, resource.BinarySI)
	}
}
