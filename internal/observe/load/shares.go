package load

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/prometheus/common/model"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	podCPU    = "container_cpu_usage_seconds_total"
	podMemory = "container_memory_working_set_bytes"
	vmCPU     = "kubevirt_vmi_cpu_usage_seconds_total"
	vmCPUWait = "kubevirt_vmi_vcpu_delay_seconds_total"
	vmMemory  = "kubevirt_vmi_memory_resident_bytes"
)

// shareFigure is one part of a pod's or a VM's share. In a list of them, CPU comes first.
type shareFigure struct {
	query string
	set   func(*cluster.PodLoad, float64)
}

func cpuFigures(query string, lookback, every time.Duration) []shareFigure {
	figures := []shareFigure{{query, func(l *cluster.PodLoad, v float64) { l.CPU = v }}}
	if lookback > 0 {
		figures = append(figures, shareFigure{median(query, lookback, every), func(l *cluster.PodLoad, v float64) { l.SteadyCPU = v }})
	}
	return figures
}

func setMemory(l *cluster.PodLoad, v float64) { l.Memory = v }

func setIO(l *cluster.PodLoad, v float64) { l.IO = v }

// podFigures has no CPUWait: a container's pressure rises under its own limit too, which no move relieves.
func (q promQL) podFigures(lookback, every time.Duration) []shareFigure {
	return append(cpuFigures(perPod(q.strictSlope, podCPU, allPods), lookback, every),
		shareFigure{perPod(q.mean, podMemory, allPods), setMemory},
		shareFigure{sum(perPod(q.slope, "container_fs_reads_bytes_total", allPods), perPod(q.slope, "container_fs_writes_bytes_total", allPods)), setIO},
	)
}

func (q promQL) vmFigures(lookback, every time.Duration) []shareFigure {
	return append(cpuFigures(perVM(q.strictSlope, vmCPU), lookback, every),
		shareFigure{perVM(q.strictSlope, vmCPUWait), func(l *cluster.PodLoad, v float64) { l.CPUWait = v }},
		shareFigure{perVM(q.mean, vmMemory), setMemory},
		shareFigure{perVM(q.mean, "kubevirt_vmi_dirty_rate_bytes_per_second"), func(l *cluster.PodLoad, v float64) { l.DirtyRate = v }},
		shareFigure{sum(perVM(q.slope, "kubevirt_vmi_storage_read_traffic_bytes_total"), perVM(q.slope, "kubevirt_vmi_storage_write_traffic_bytes_total")), setIO},
	)
}

func podKey(labels model.Metric) string {
	return key(string(labels["namespace"]), string(labels["pod"]))
}

// vmKey prefers exported_namespace, which is the exporter's own label where the scrape did not honour it.
func vmKey(labels model.Metric) string {
	return key(string(cmp.Or(labels["exported_namespace"], labels["namespace"])), string(labels["name"]))
}

// key returns "namespace/name", or "" if either is missing.
func key(namespace, name string) string {
	if namespace == "" || name == "" {
		return ""
	}
	return namespace + "/" + name
}

// amounts returns the samples that could be amounts of use, by workload. Several series of one, such as its containers', add up.
func (s *session) amounts(ctx context.Context, query string, keyOf func(model.Metric) string) (map[string]float64, error) {
	reply, err := s.instant(ctx, query)
	amounts := make(map[string]float64, len(reply))
	for _, sample := range reply {
		if key := keyOf(sample.Metric); key != "" && sample.Value >= 0 && sample.Value < math.MaxInt64 {
			amounts[key] += float64(sample.Value)
		}
	}
	return amounts, err
}

// shares reads the load of each pod or of each VM. One with no first figure gets no entry, lest it pass for idle.
func (s *session) shares(ctx context.Context, keyOf func(model.Metric) string, figures ...shareFigure) (map[string]cluster.PodLoad, error) {
	replies, err := askAll(figures, func(figure shareFigure) (map[string]float64, error) { return s.amounts(ctx, figure.query, keyOf) })
	shares := make(map[string]cluster.PodLoad, len(replies[0]))
	var share cluster.PodLoad
	for key := range replies[0] {
		share = cluster.PodLoad{}
		for i, figure := range figures {
			figure.set(&share, replies[i][key])
		}
		shares[key] = share
	}
	return shares, err
}

func (a *answer) shares(ctx context.Context, s *session, whose string, keyOf func(model.Metric) string, figures []shareFigure) map[string]cluster.PodLoad {
	shares, err := s.shares(ctx, keyOf, figures...)
	if err != nil {
		a.note("the load of single %s is not fully known: %v", whose, err)
	}
	return shares
}

// ownShares reads the user's podQuery.
func (a *answer) ownShares(ctx context.Context, s *session) {
	var err error
	a.load.Pods, err = s.shares(ctx, podKey, shareFigure{a.load.Request.PodQuery, func(l *cluster.PodLoad, v float64) { l.Value = v }})
	if err != nil {
		a.note("podQuery failed: %v", err)
		return
	}
	if len(a.load.Pods) == 0 {
		a.note("podQuery gave no usable sample with the labels namespace and pod")
	}
}
