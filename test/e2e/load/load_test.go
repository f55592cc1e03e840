//go:build e2e

// Package load puts the built-in queries to a real Prometheus and a real VictoriaMetrics,
// which hold series shaped as node_exporter, cAdvisor and KubeVirt shape them.
package load

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/test/rig"
)

func level(value float64) func(float64) float64 { return func(float64) float64 { return value } }

func rising(rate float64) func(float64) float64 {
	return func(seconds float64) float64 { return 1000 + rate*seconds }
}

func addNode(h *rig.Samples, instance string, busy float64, pressure bool, from, to time.Duration) {
	for core, share := range []float64{busy + 0.1, busy - 0.1} {
		labels := fmt.Sprintf("job=node instance=%s cpu=%d mode=", instance, core)
		h.Add("node_cpu_seconds_total", labels+"idle", from, to, rising(1-share))
		h.Add("node_cpu_seconds_total", labels+"user", from, to, rising(share-0.05))
		h.Add("node_cpu_seconds_total", labels+"system", from, to, rising(0.05))
	}
	h.Add("node_memory_MemAvailable_bytes", "job=node instance="+instance, from, to, level(75<<30))
	for i, resource := range []string{"cpu", "memory", "io"} {
		if pressure {
			h.Add("node_pressure_"+resource+"_waiting_seconds_total", "job=node instance="+instance, from, to, rising(0.1*float64(i+1)))
		}
	}
}

// record writes ten windows. Exporters and series come and go in the middle, and one pod spikes at the end.
func record(h *rig.Samples, window time.Duration) {
	middle, end := 5*window, 10*window
	addNode(h, "10.0.0.1:9100", 0.8, true, 0, end)
	addNode(h, "no-psi.example.test", 0.3, false, 0, end)
	addNode(h, "late", 0.2, true, middle, end)
	addNode(h, "gone", 0.2, true, 0, middle)

	container := func(labels string, cores float64) {
		labels += " namespace=n"
		h.Add("container_cpu_usage_seconds_total", labels, 0, end, rising(cores))
		h.Add("container_memory_working_set_bytes", labels, 0, end, level(cores*1000))
		for _, device := range []string{" device=sda", " device=sdb"} {
			h.Add("container_fs_reads_bytes_total", labels+device, 0, end, rising(cores*10))
			h.Add("container_fs_writes_bytes_total", labels+device, 0, end, rising(cores*40))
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
	h.Add("container_cpu_usage_seconds_total", "namespace=n pod=spiky container=app", 0, end, func(s float64) float64 { return 1000 + s + 3*max(0, s-spike) })

	// Each launcher's counters start from zero.
	vm := func(labels string, from, to time.Duration) {
		counter := func(rate float64) func(float64) float64 {
			return func(seconds float64) float64 { return rate * (seconds - from.Seconds()) }
		}
		h.Add("kubevirt_vmi_cpu_usage_seconds_total", labels, from, to, counter(2))
		for _, id := range []string{"0", "1"} {
			h.Add("kubevirt_vmi_vcpu_delay_seconds_total", labels+" id="+id, from, to, counter(0.25))
			h.Add("kubevirt_vmi_storage_read_traffic_bytes_total", labels+" drive="+id, from, to, counter(10))
			h.Add("kubevirt_vmi_storage_write_traffic_bytes_total", labels+" drive="+id, from, to, counter(40))
		}
		h.Add("kubevirt_vmi_memory_resident_bytes", labels, from, to, level(4096))
		h.Add("kubevirt_vmi_dirty_rate_bytes_per_second", labels, from, to, level(64))
	}
	vm("namespace=n name=moved node=a", 0, middle)
	vm("namespace=n name=moved node=b", middle, end)
	vm("namespace=kubevirt exported_namespace=n name=relabelled node=a", 0, end)
}

func recording(span, interval time.Duration) *rig.Samples {
	return &rig.Samples{Start: time.Now().Add(-span - time.Hour).Truncate(time.Hour), Interval: interval}
}

var aMinute = cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute}

func TestTheBuiltInQueriesAreRight(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		for _, pace := range []struct{ asked, window, scrape time.Duration }{
			{4 * time.Second, 4 * time.Second, time.Second},
			{time.Minute, time.Minute, 15 * time.Second},
			{time.Minute, 2 * time.Minute, 30 * time.Second},
			{time.Minute, 4 * time.Minute, time.Minute},
		} {
			t.Run(fmt.Sprintf("a window of %s, scraped every %s", pace.asked, pace.scrape), func(t *testing.T) {
				h := recording(10*pace.window, pace.scrape)
				record(h, pace.window)
				r := newReplay(t, program, h, "a", "no-psi", "late", "gone")
				r.Node("a").Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.1"}}
				checkRecord(r, pace.asked, pace.window, pace.scrape)
			})
		}
	})
}

func checkRecord(r *replay, asked, window, scrape time.Duration) {
	request := cluster.LoadRequest{Source: cluster.Prometheus, Window: asked, Lookback: 3*window + asked}
	l := r.read(10*window, request)
	r.want("the window", window, l.Served().Window)
	r.want("the notes", map[bool]int{true: 3}[window > asked], len(l.Notes))
	a := cluster.NodeLoad{
		Reading: cluster.Reading{Time: r.Time, CPU: 0.8, Memory: 0.25, CPUPressure: 0.1, MemoryPressure: 0.2, IOPressure: 0.3},
		Age:     scrape - 700*time.Millisecond,
	}
	for ago := 4 * window; ago > 0; ago -= window / 2 {
		then := a.Reading
		then.Time = r.Time.Add(-ago)
		a.Past = append(a.Past, then)
	}
	r.want("a node", a, l.Nodes["a"])
	r.want("a node without PSI", cluster.Reading{Time: r.Time, CPU: 0.3, Memory: 0.25}, l.Nodes["no-psi"].Reading)
	r.want("the mark of no PSI", true, l.Nodes["no-psi"].NoPressure)
	r.want("a node whose exporter is gone", true, strings.Contains(l.Unknown["gone"], "only old ones"))
	r.want("pods", map[string]cluster.PodLoad{
		"n/web":       {CPU: 1.5, SteadyCPU: 1.5, Memory: 1500, IO: 150},
		"n/sandboxed": {CPU: 2, SteadyCPU: 2, Memory: 2000, IO: 200},
		"n/spiky":     {CPU: 4, SteadyCPU: 1},
	}, l.Pods)

	vm := cluster.PodLoad{CPU: 2, SteadyCPU: 2, CPUWait: 0.5, Memory: 4096, IO: 100, DirtyRate: 64}
	for at := 5 * window; at <= 7*window; at += window / 10 {
		l = r.read(at, request)
		r.want("VMs around a migration", map[string]cluster.PodLoad{"n/moved": vm, "n/relabelled": vm}, l.VMs)
		for _, name := range []string{"late", "gone"} {
			if node, known := l.Nodes[name]; known {
				r.want("part of a window of "+name, []float64{0.2, 0.1}, []float64{node.CPU, node.CPUPressure})
			}
		}
	}

	request.Query = fmt.Sprintf(`avg by (instance) (rate(node_cpu_seconds_total{mode="user"}[%ds]))`, window/time.Second)
	request.PodQuery = `container_memory_working_set_bytes{container=~"sidecar|POD"}`
	l = r.read(10*window, request)
	r.want("a user's query", []float64{0.75, 0.75, 600}, []float64{l.Nodes["a"].Value, l.Nodes["a"].Past[0].Value, l.Pods["n/web"].Value})
	request.Query = "sum("
	r.want("a query that does not parse", true, strings.Contains(r.reader.Read(r.t.Context(), &r.Snapshot, request).Error, "parse"))
}

func TestSamplesThatArriveLateMakeNothingLookLighter(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		const window, end = time.Minute, 10 * time.Minute
		h := recording(end, 15*time.Second)
		record(h, window)
		r := newReplay(t, program, h, "no-psi")
		l := r.read(end+20*time.Second, aMinute)
		r.want("the node, its pod and its VM", []float64{0.3, 1.5, 2}, []float64{l.Nodes["no-psi"].CPU, l.Pods["n/web"].CPU, l.VMs["n/moved"].CPU})
		r.want("the age", 34300*time.Millisecond, l.Nodes["no-psi"].Age)
	})
}

func TestAWorkloadWithTooFewSamplesIsUnknownAndAnIdleOneIsNot(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		const end, lastScrape = 10 * time.Minute, 10*time.Minute - 15*time.Second
		h := recording(end, 15*time.Second)
		addNode(h, "a", 0.5, true, 0, end)
		reset := func(seconds float64) float64 { return 2 * math.Mod(seconds, (end-40*time.Second).Seconds()) }
		for metric, labels := range map[string]string{
			"container_cpu_usage_seconds_total": "namespace=n container=app pod=", "kubevirt_vmi_cpu_usage_seconds_total": "namespace=n name=",
		} {
			h.Add(metric, labels+"new", lastScrape, end, rising(2))
			h.Add(metric, labels+"idle", 0, end, rising(0))
			h.Add(metric, labels+"reset", 0, end, reset)
		}
		h.Add("container_cpu_usage_seconds_total", "namespace=n container=sidecar pod=new", 0, end, rising(0.1))
		r := newReplay(t, program, h, "a")
		l, want := r.read(end, aMinute), map[string]cluster.PodLoad{"n/idle": {}, "n/reset": {CPU: 2}}
		r.want("pods", want, l.Pods)
		r.want("VMs", want, l.VMs)
	})
}

func TestHistoryFollowsAVMThroughMigrationsAndRestarts(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		const end = 3*time.Hour + 10*time.Minute
		for _, kubeVirtScraped := range []bool{true, false} {
			h := recording(end, time.Minute)
			addNode(h, "a", 0.5, true, 0, end)
			h.Add("container_cpu_usage_seconds_total", "namespace=default container=app pod=web", 0, end, rising(0.5))
			// The VM migrates just before its second reading, and is off at its fourth.
			for i, run := range [][2]time.Duration{{0, 58 * time.Minute}, {58 * time.Minute, 100 * time.Minute}, {130 * time.Minute, end}} {
				use := func(cores float64) func(float64) float64 {
					return func(seconds float64) float64 { return cores * (seconds - run[0].Seconds()) }
				}
				cores, labels := []float64{2, 2, 1}[i], fmt.Sprintf("namespace=default name=my-db node=node-%d", i)
				h.Add("container_cpu_usage_seconds_total", fmt.Sprintf("namespace=default container=compute pod=virt-launcher-my-db-abcd%d", i), run[0], run[1], use(cores))
				if kubeVirtScraped {
					h.Add("kubevirt_vmi_cpu_usage_seconds_total", labels, run[0], run[1], use(cores))
					h.Add("kubevirt_vmi_vcpu_delay_seconds_total", labels+" id=0", run[0], run[1], use(0.25))
				}
			}
			r, request := newReplay(t, program, h, "a"), aMinute
			r.AddPod("web", "a")
			request.History = 7 * 24 * time.Hour
			got, err := r.read(end, request).History.MarshalJSON()
			must(t, err)
			vm := map[bool]string{true: "225 225 225 - 125 125", false: "200 200 200 - 100 100"}[kubeVirtScraped]
			r.want("the history", fmt.Sprintf(`{"end":%q,"vms":{"default/my-db":%q},"pods":{"default/web":"50 50 50 50 50 50"}}`,
				h.Start.Add(3*time.Hour).UTC().Format(time.RFC3339), vm), string(got))
		}
	})
}
