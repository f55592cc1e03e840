//go:build bench

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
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
			var asked atomic.Int64
			server := httptest.NewServer(prometheus(snapshot, &asked))
			defer server.Close()
			reader, err := load.New(load.Options{Providers: []policy.MetricsProvider{{Source: policy.Prometheus, Prometheus: &policy.PrometheusServer{URL: server.URL}}}})
			if err != nil {
				b.Fatal(err)
			}
			defer reader.Close()
			for b.Loop() {
				for _, request := range needs.Loads {
					if read := reader.Read(b.Context(), snapshot, request); len(read.Nodes) != nodes || len(read.VMs) != len(snapshot.VMIs) {
						b.Fatalf("read %d nodes and %d VMs: %s %v", len(read.Nodes), len(read.VMs), read.Error, read.Notes)
					}
				}
			}
			queries.add(fmt.Sprint(nodes), fmt.Sprint(len(snapshot.VMIs)), fmt.Sprint(asked.Load()/int64(b.N)), span(b.Elapsed()/time.Duration(b.N)))
		})
	}
	fmt.Print(queries)
}

// prometheus answers each query with one sample for each VM, launcher or node.
func prometheus(s *cluster.Snapshot, asked *atomic.Int64) http.HandlerFunc {
	var nodes, pods, vms []string
	sample := func(labels string, args ...any) string {
		return fmt.Sprintf(`{"metric":{%s},"value":[%d,"0.5"]}`, fmt.Sprintf(labels, args...), s.Time.Unix())
	}
	for _, node := range s.Nodes {
		nodes = append(nodes, sample(`"instance":%q`, node.Name))
	}
	for _, pod := range s.Pods {
		pods = append(pods, sample(`"namespace":%q,"pod":%q`, pod.Namespace, pod.Name))
	}
	for _, vmi := range s.VMIs {
		vms = append(vms, sample(`"namespace":%q,"name":%q`, vmi.Namespace, vmi.Name))
	}
	return func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		series := nodes
		if query := r.FormValue("query"); strings.Contains(query, "kubevirt_") {
			series = vms
		} else if strings.Contains(query, "container_") {
			series = pods
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]}}`, strings.Join(series, ","))
	}
}
