package standin

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

// The exporters, by the names that a scrape's parameter "exporter" takes.
const (
	NodeExporter = "node-exporter"
	CAdvisor     = "cadvisor"
	VirtHandler  = "virt-handler"
)

// exposition is a page in Prometheus's text format. Its series carry their own job and instance.
type exposition struct {
	bytes.Buffer
	// stamp, unless it is zero, is when the counters were read. Without it, a scrape that a busy machine delays bends their rates.
	stamp time.Time
}

func (e *exposition) counter(name, labels string, value float64) {
	if e.stamp.IsZero() {
		e.gauge(name, labels, value)
		return
	}
	fmt.Fprintf(e, "%s{%s} %g %d\n", name, labels, value, e.stamp.UnixMilli())
}

// gauge has no timestamp, so that Prometheus marks it stale as soon as it is gone.
func (e *exposition) gauge(name, labels string, value float64) {
	fmt.Fprintf(e, "%s{%s} %g\n", name, labels, value)
}

// export serves all exporters of all nodes at once, with exact timestamps. Given the parameters exporter, node and
// housekeeping, it serves one as it really is: only cAdvisor has timestamps, and they lag.
func (s *StandIn) export(w http.ResponseWriter, r *http.Request) {
	exporter, node := r.FormValue("exporter"), r.FormValue("node")
	housekeeping, _ := time.ParseDuration(r.FormValue("housekeeping"))
	serves := func(name string) bool { return exporter == "" || exporter == name }
	var page exposition
	s.mu.Lock()
	s.count(time.Now())
	if exporter == "" {
		page.stamp = s.counted
	}
	for name, m := range s.measure(s.behaviour.Wander, s.counted) {
		h := s.hosts[name]
		if h.Silent || node != "" && node != name {
			continue
		}
		if serves(NodeExporter) {
			page.nodeExporter(h, m)
		}
		for p, load := range m.pods {
			if exporter == CAdvisor {
				page.stamp = lastHousekeeping(p.Name, s.counted, housekeeping)
			}
			if serves(CAdvisor) {
				page.cadvisor(p, load, max(0, p.used-load.Cores*m.granted()*s.counted.Sub(page.stamp).Seconds()))
			}
			if serves(VirtHandler) && p.holdsGuest() {
				page.virtHandler(p, load, s.release)
			}
		}
	}
	s.mu.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	_, _ = page.WriteTo(w) // Prometheus records a scrape that failed.
}

// lastHousekeeping returns when cAdvisor last sampled a pod. Its samples are from 2/3 to 4/3 of the mean apart.
func lastHousekeeping(pod string, now time.Time, mean time.Duration) time.Time {
	if mean <= 0 {
		return now
	}
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, pod)
	phase := time.Duration(hash.Sum64() % uint64(mean))
	for tick := now.Truncate(mean).Add(phase); ; tick = tick.Add(-mean) {
		jitter := rand.New(rand.NewPCG(hash.Sum64(), uint64(tick.UnixNano()))).Int64N(int64(mean / 3))
		if at := tick.Add(time.Duration(jitter)); !at.After(now) {
			return at
		}
	}
}

func (e *exposition) nodeExporter(h *host, m *measurement) {
	target := fmt.Sprintf(`job="node-exporter",instance=%q`, cmp.Or(h.Instance, h.node.Name))
	for cpu := range int(h.cores()) {
		for mode, seconds := range map[string]float64{"idle": h.idle, "user": 0.9 * h.busy, "system": 0.1 * h.busy, "iowait": 0} {
			e.counter("node_cpu_seconds_total", fmt.Sprintf(`%s,cpu="%d",mode=%q`, target, cpu, mode), seconds)
		}
	}
	e.gauge("node_memory_MemTotal_bytes", target, h.memory())
	e.gauge("node_memory_MemAvailable_bytes", target, h.memory()*max(0, 1-m.Memory))
	e.gauge("node_uname_info", fmt.Sprintf(`%s,nodename=%q`, target, h.node.Name), 1)
	if !h.PSIOff {
		e.counter("node_pressure_cpu_waiting_seconds_total", target, h.cpuWait)
		e.counter("node_pressure_memory_waiting_seconds_total", target, h.memoryWait)
		e.counter("node_pressure_io_waiting_seconds_total", target, h.ioWait)
	}
}

// cadvisor shows a pod's use twice, as the kubelet does: for its cgroup, and for its containers.
func (e *exposition) cadvisor(p *pod, load Load, used float64) {
	cgroup := func(id, labels string, share float64) {
		labels = fmt.Sprintf(`job="kubelet",metrics_path="/metrics/cadvisor",instance="%s:10250",node=%[1]q,namespace=%q,pod=%q,id=%q%s`,
			p.Spec.NodeName, p.Namespace, p.Name, id, labels)
		e.counter("container_cpu_usage_seconds_total", labels+`,cpu="total"`, share*used)
		e.gauge("container_memory_working_set_bytes", labels, share*load.MemoryBytes)
	}
	slice := "/kubepods.slice/kubepods-pod" + strings.ReplaceAll(string(p.UID), "-", "_") + ".slice"
	cgroup(slice, "", 1)
	cgroup(slice+"/sandbox.scope", `,container="POD",name="sandbox"`, 0)
	for _, c := range p.Spec.Containers {
		cgroup(slice+"/"+c.Name+".scope", fmt.Sprintf(`,container=%q,name=%[1]q,image=%q`, c.Name, c.Image), 1/float64(len(p.Spec.Containers)))
	}
}

func (e *exposition) virtHandler(p *pod, load Load, release Release) {
	// The pod label is the scraped handler's, never the launcher's.
	labels := fmt.Sprintf(`job="kubevirt-prometheus-metrics",instance="%s:8443",pod="virt-handler-%[1]s",container="virt-handler",node=%[1]q,namespace=%q,name=%q`,
		p.Spec.NodeName, p.Namespace, p.vm.Name)
	e.counter("kubevirt_vmi_cpu_usage_seconds_total", labels, p.used)
	count := vCPUs(p.vm.VirtualMachineInstance)
	for id := range count {
		vcpu := fmt.Sprintf(`%s,id="%d"`, labels, id)
		e.counter("kubevirt_vmi_vcpu_seconds_total", vcpu+`,state="running"`, p.used/float64(count))
		e.counter("kubevirt_vmi_vcpu_delay_seconds_total", vcpu, p.delayed/float64(count))
	}
	e.gauge("kubevirt_vmi_memory_resident_bytes", labels, load.MemoryBytes)
	e.gauge("kubevirt_vmi_memory_domain_bytes", labels, float64(guestMemory(p.vm.VirtualMachineInstance)))
	e.gauge("kubevirt_vmi_info", fmt.Sprintf(`%s,phase="running",vmi_pod=%q`, labels, p.Name), 1)
	if !release.Old && !p.vm.migrating() {
		e.gauge("kubevirt_vmi_dirty_rate_bytes_per_second", labels, float64(int64(load.DirtyBytesPerSecond)/MiB*MiB))
	}
}
