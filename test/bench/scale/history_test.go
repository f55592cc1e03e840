//go:build bench

package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

// BenchmarkHistory plans for 50,000 VMs under KubeVirtRelieveAndMigrate, with history off and with a week of it.
func BenchmarkHistory(b *testing.B) {
	const mostSlowdown, mostMebibytes = 3, 100
	vms := scenarios[1]
	shipped := vms.planner(b, true)
	p, problems := policy.Options{Profiles: []string{"KubeVirtRelieveAndMigrate"}, PrometheusURL: "http://127.0.0.1:9090", LoadHistory: new(time.Duration(0))}.Expand()
	withoutHistory, more := framework.NewPlanner(plugins.Builtin(), p)
	if len(problems)+len(more) > 0 {
		b.Fatal(problems, more)
	}
	snapshot := vms.snapshot(large, shipped.Needs())
	before := heapBytes()
	snapshot.Loads[0].History = dailyCourses(snapshot, snapshot.Loads[0])
	held := heapBytes() - before
	snapshot.Loads = append(snapshot.Loads, synthetic.Load(snapshot, withoutHistory.Needs().Loads[0]))

	var off, on cost
	b.Run("off", func(b *testing.B) { off = measure(b, withoutHistory, snapshot) })
	b.Run("a week", func(b *testing.B) { on = measure(b, shipped, snapshot) })
	slowdown := float64(on.cpu) / float64(off.cpu)
	results := newTable("VMs", "CPU time, history off", "With a week", "Ratio (at most 3)", "Moves", "The week in memory (under 100 MiB)")
	results.add(fmt.Sprint(len(snapshot.VMIs)), span(off.cpu), span(on.cpu), atMost(slowdown, mostSlowdown), fmt.Sprint(on.moves), mebibytes(held))
	fmt.Print(results)
	if slowdown > mostSlowdown || held >= mostMebibytes<<20 {
		b.Error("a target is missed")
	}
}

// dailyCourses gives each VM a noisy history about its present load. One in four triples it for two hours of each night.
func dailyCourses(s *cluster.Snapshot, load *cluster.Load) *cluster.LoadHistory {
	random := rand.New(rand.NewPCG(5, 0))
	history := load.History.Extend(s.Time, load.Request.History)
	for _, vmi := range s.VMIs {
		key := vmi.Namespace + "/" + vmi.Name
		nightly, hour := random.IntN(4) == 0, random.IntN(4)
		for at := s.Time.Add(-load.Request.History); !at.After(s.Time); at = at.Add(cluster.HistoryStep) {
			cores := load.VMs[key].CPU * (0.7 + 0.6*random.Float64())
			if nightly && (at.Hour() == hour || at.Hour() == hour+1) {
				cores *= 3
			}
			history.SetVM(key, at, cores)
		}
	}
	return history.History()
}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
