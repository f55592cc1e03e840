package load

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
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
	return append(cpuFigures(q.perPod("rate", "container_cpu_usage_seconds_total"), lookback, every),
		shareFigure{q.perPod("avg_over_time", "container_memory_working_set_bytes"), setMemory},
		shareFigure{sum(q.perPod("rate", "container_fs_reads_bytes_total"), q.perPod("rate", "container_fs_writes_bytes_total")), setIO},
	)
}

func (q promQL) vmFigures(lookback, every time.Duration) []shareFigure {
	return append(cpuFigures(q.vmRate("kubevirt_vmi_cpu_usage_seconds_total"), lookback, every),
		shareFigure{q.vmRate("kubevirt_vmi_vcpu_delay_seconds_total"), func(l *cluster.PodLoad, v float64) { l.CPUWait = v }},
		shareFigure{q.vmLevel("kubevirt_vmi_memory_resident_bytes"), setMemory},
		shareFigure{q.vmLevel("kubevirt_vmi_dirty_rate_bytes_per_second"), func(l *cluster.PodLoad, v float64) { l.DirtyRate = v }},
		shareFigure{sum(q.vmRate("kubevirt_vmi_storage_read_traffic_bytes_total"), q.vmRate("kubevirt_vmi_storage_write_traffic_bytes_total")), setIO},
	)
}

func podKey(labels seriesLabels) string { return key(labels.Namespace, labels.Pod) }

func vmKey(labels seriesLabels) string {
	return key(cmp.Or(labels.ExportedNamespace, labels.Namespace), labels.Name)
}

// key returns "namespace/name", or "" if either is missing.
func key(namespace, name string) string {
	if namespace == "" || name == "" {
		return ""
	}
	return namespace + "/" + name
}

// usable returns the value of a series in an instant reply, if it could be an amount of use.
func (s series) usable() (float64, bool) {
	if s.Value == nil {
		return 0, false
	}
	return s.Value.value, s.Value.value >= 0 && s.Value.value < math.MaxInt64
}

// shares reads the load of each pod or of each VM. One whose CPU is not known gets no entry, lest it pass for idle.
func (a *answer) shares(ctx context.Context, s *session, whose string, keyOf func(seriesLabels) string, figures []shareFigure) map[string]cluster.PodLoad {
	replies, err := a.askAll(s, len(figures), func(i int) (*reply, error) { return s.instant(ctx, figures[i].query, a.now) })
	if err != nil {
		a.note("the load of single %s is not fully known: %v", whose, err)
	}
	if replies[0] == nil {
		return nil
	}
	shares := make(map[string]cluster.PodLoad, len(replies[0].Data.Result))
	var share cluster.PodLoad
	for i, r := range replies {
		if r == nil {
			continue
		}
		for _, one := range r.Data.Result {
			key, known := keyOf(one.Labels), false
			share, known = shares[key]
			if value, ok := one.usable(); ok && key != "" && (known || i == 0) {
				figures[i].set(&share, value)
				shares[key] = share
			}
		}
	}
	return shares
}

// ownShares reads the user's podQuery. Several series of one pod, such as its containers', add up.
func (a *answer) ownShares(ctx context.Context, s *session) {
	replies, err := a.askAll(s, 1, func(int) (*reply, error) { return s.instant(ctx, a.load.Request.PodQuery, a.now) })
	if err != nil {
		a.note("podQuery failed: %v", err)
		return
	}
	a.load.Pods = map[string]cluster.PodLoad{}
	for _, one := range replies[0].Data.Result {
		if value, ok := one.usable(); ok && podKey(one.Labels) != "" {
			key := podKey(one.Labels)
			a.load.Pods[key] = cluster.PodLoad{Value: a.load.Pods[key].Value + value}
		}
	}
	if len(a.load.Pods) == 0 {
		a.note("podQuery gave no usable sample with the labels namespace and pod")
	}
}
