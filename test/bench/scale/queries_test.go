//go:build bench

package main

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// BenchmarkQueries counts what a cycle under KubeVirtRelieveAndMigrate asks of a stand-in for Prometheus.
func BenchmarkQueries(b *testing.B) {
	vms := scenarios[1]
	needs := vms.planner(b, true).Needs()
	queries := newTable("Nodes", "VMs", "Prometheus queries per cycle", "Time to read the replies")
	for _, nodes := range []int{small, large} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			snapshot := vms.snapshot(nodes, needs)
			readings := newPrometheus(snapshot)
			server := httptest.NewServer(readings)
			defer server.Close()
			reader, err := load.New(load.Options{Providers: []policy.MetricsProvider{{Source: policy.Prometheus, Prometheus: &policy.PrometheusServer{URL: server.URL}}}})
			if err != nil {
				b.Fatal(err)
			}
			defer reader.Close()
			for b.Loop() {
				for _, request := range needs.Loads {
					// History is read beside the cycles, and only once.
					request.History = 0
					if read := reader.Read(b.Context(), snapshot, request); len(read.Nodes) != nodes || len(read.VMs) != len(snapshot.VMIs) {
						b.Fatalf("read %d nodes and %d VMs: %s %v", len(read.Nodes), len(read.VMs), read.Error, read.Notes)
					}
				}
			}
			queries.add(fmt.Sprint(nodes), fmt.Sprint(len(snapshot.VMIs)), fmt.Sprint(readings.asked.Load()/int64(b.N)), span(b.Elapsed()/time.Duration(b.N)))
		})
	}
	fmt.Print(queries)
}
