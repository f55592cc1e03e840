//go:build e2e

// Package load puts the built-in queries to a real Prometheus, which
// holds series shaped as node_exporter, cAdvisor and KubeVirt shape them.
package load

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func level(value float64) func(float64) float64 { return func(float64) float64 { return value } }

func rising(rate float64) func(float64) float64 {
	return func(seconds float64) float64 { return 1000 + rate*seconds }
}

// record writes ten windows. Exporters and series come and go in the middle, and one pod spikes at the end.
func record(h *history, window time.Duration) {
	middle, end := 5*window, 10*window
	node := func(instance string, busy float64, pressure bool, from, to time.Duration) {
		for core, share := range []float64{busy + 0.1, busy - 0.1} {
			labels := fmt.Sprintf("job=node instance=%s cpu=%d mode=", instance, core)
			h.add("node_cpu_seconds_total", labels+"idle", from, to, rising(1-share))
			h.add("node_cpu_seconds_total", labels+"user", from, to, rising(share-0.05))
			h.add("node_cpu_seconds_total", labels+"system", from, to, rising(0.05))
		}
		h.add("node_memory_MemAvailable_bytes", "job=node instance="+instance, from, to, level(75<<30))
		for i, resource := range []string{"cpu", "memory", "io"} {
			if pressure {
				h.add("node_pressure_"+resource+"_waiting_seconds_total", "job=node instance="+instance, from, to, rising(0.1*float64(i+1)))
			}
		}
	}
	node("10.0.0.1:9100", 0.8, true, 0, end)
	node("no-psi.example.test", 0.3, false, 0, end)
	node("late", 0.2, true, middle, end)
	node("gone", 0.2, true, 0, middle)

	container := func(labels string, cores float64) {
		labels += " namespace=n"
		h.add("container_cpu_usage_seconds_total", labels, 0, end, rising(cores))
		h.add("container_memory_working_set_bytes", labels, 0, end, level(cores*1000))
		for _, device := range []string{" device=sda", " device=sdb"} {
			h.add("container_fs_reads_bytes_total", labels+device, 0, end, rising(cores*10))
			h.add("container_fs_writes_bytes_total", labels+device, 0, end, rising(cores*40))
		}
	}
	container("pod=web container=app job=cadvisor", 1)
	container("pod=web container=app job=scraped-twice", 1)
	container("pod=web container=sidecar", 0.5)
	container("pod=web container=POD", 0.1)
	container("pod=web", 1.6)
	container("pod=sandboxed", 2)
	container("id=/kubepods", 9)
	spike := (end - 5*window/4).Seconds()
	h.add("container_cpu_usage_seconds_total", "namespace=n pod=spiky container=app", 0, end, func(s float64) float64 { return 1000 + s + 3*max(0, s-spike) })

	// Each launcher's counters start from zero.
	vm := func(labels string, from, to time.Duration) {
		counter := func(rate float64) func(float64) float64 {
			return func(seconds float64) float64 { return rate * (seconds - from.Seconds()) }
		}
		h.add("kubevirt_vmi_cpu_usage_seconds_total", labels, from, to, counter(2))
		for _, id := range []string{"0", "1"} {
			h.add("kubevirt_vmi_vcpu_delay_seconds_total", labels+" id="+id, from, to, counter(0.25))
			h.add("kubevirt_vmi_storage_read_traffic_bytes_total", labels+" drive="+id, from, to, counter(10))
			h.add("kubevirt_vmi_storage_write_traffic_bytes_total", labels+" drive="+id, from, to, counter(40))
		}
		h.add("kubevirt_vmi_memory_resident_bytes", labels, from, to, level(4096))
		h.add("kubevirt_vmi_dirty_rate_bytes_per_second", labels, from, to, level(64))
	}
	vm("namespace=n name=moved node=a", 0, middle)
	vm("namespace=n name=moved node=b", middle, end)
	vm("namespace=kubevirt exported_namespace=n name=relabelled node=a", 0, end)
}

func TestTheBuiltInQueriesAreRightOnARealPrometheus(t *testing.T) {
	for _, pace := range []struct{ window, scrape time.Duration }{
		{4 * time.Second, time.Second}, {time.Minute, 15 * time.Second}, {time.Minute, 30 * time.Second},
	} {
		t.Run(fmt.Sprintf("a window of %s, scraped every %s", pace.window, pace.scrape), func(t *testing.T) {
			window := pace.window
			h := &history{start: time.Now().Add(-11 * window).Truncate(time.Second), scrape: pace.scrape}
			record(h, window)
			reader, err := load.New(load.Options{Providers: []policy.MetricsProvider{{Source: policy.Prometheus, Prometheus: &policy.PrometheusServer{URL: h.serve(t)}}}})
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			c := frameworktest.NewCluster("a", "no-psi", "late", "gone")
			c.Node("a").Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}}
			request := cluster.LoadRequest{Source: cluster.Prometheus, Window: window, Lookback: 4 * window}
			read := func(at time.Duration) *cluster.Load {
				c.Time = h.start.Add(at)
				l := reader.Read(t.Context(), &c.Snapshot, request)
				if l.Error != "" || len(l.Notes) > 0 {
					t.Fatalf("at %s: %s %v", at, l.Error, l.Notes)
				}
				return l
			}
			want := func(what string, want, got any) {
				t.Helper()
				if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0.001, 0)); diff != "" {
					t.Errorf("%s at %s: %s", what, c.Time.Sub(h.start), diff)
				}
			}

			l := read(10 * window)
			a := cluster.NodeLoad{Reading: cluster.Reading{Time: c.Time, CPU: 0.8, Memory: 0.25, CPUPressure: 0.1, MemoryPressure: 0.2, IOPressure: 0.3}}
			for ago := request.Lookback; ago > 0; ago -= window / 2 {
				then := a.Reading
				then.Time = c.Time.Add(-ago)
				a.Past = append(a.Past, then)
			}
			want("a node", a, l.Nodes["a"])
			want("a node without PSI", cluster.Reading{Time: c.Time, CPU: 0.3, Memory: 0.25}, l.Nodes["no-psi"].Reading)
			want("the mark of no PSI", true, l.Nodes["no-psi"].NoPressure)
			want("a node whose exporter is gone", true, strings.Contains(l.Unknown["gone"], "only old ones"))
			want("pods", map[string]cluster.PodLoad{
				"n/web":       {CPU: 1.5, SteadyCPU: 1.5, Memory: 1500, IO: 150},
				"n/sandboxed": {CPU: 2, SteadyCPU: 2, Memory: 2000, IO: 200},
				"n/spiky":     {CPU: 4, SteadyCPU: 1},
			}, l.Pods)

			vm := cluster.PodLoad{CPU: 2, SteadyCPU: 2, CPUWait: 0.5, Memory: 4096, IO: 100, DirtyRate: 64}
			for at := 5 * window; at <= 7*window; at += window / 10 {
				l = read(at)
				want("VMs around a migration", map[string]cluster.PodLoad{"n/moved": vm, "n/relabelled": vm}, l.VMs)
				for _, name := range []string{"late", "gone"} {
					if node, known := l.Nodes[name]; known && math.Abs(node.CPU-0.2) > 0.001 {
						t.Errorf("at %s, part of a window puts %s at %.2f", at, name, node.CPU)
					}
				}
			}

			request.Query = fmt.Sprintf(`avg by (instance) (rate(node_cpu_seconds_total{mode="user"}[%s]))`, window)
			request.PodQuery = `container_memory_working_set_bytes{container=~"sidecar|POD"}`
			l = read(10 * window)
			want("a user's query", []float64{0.75, 0.75, 600}, []float64{l.Nodes["a"].Value, l.Nodes["a"].Past[0].Value, l.Pods["n/web"].Value})
			request.Query = "sum("
			want("a query that does not parse", true, strings.Contains(reader.Read(t.Context(), &c.Snapshot, request).Error, "parse error"))
		})
	}
}
