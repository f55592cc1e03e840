package load

import (
	"fmt"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// promQL writes the built-in queries for one window. They need no recording rules.
type promQL struct{ window time.Duration }

func duration(d time.Duration) string { return model.Duration(max(d, time.Millisecond)).String() }

// scrapeInterval is the usual time, in seconds, between the last two samples of a counter's series.
func scrapeInterval(counter string) string {
	return fmt.Sprintf(`quantile(0.5, idelta(%[1]s[%[2]s]) / irate(%[1]s[%[2]s]) > 0)`, counter, duration(longestInterval))
}

// nodeAge is the age, in seconds, of each node's newest sample. It does without time(), which VictoriaMetrics sets back.
func nodeAge(now time.Time) string {
	return fmt.Sprintf(`%s - timestamp(node_memory_MemAvailable_bytes)`, model.TimeFromUnixNano(now.UnixNano()))
}

// coverage is the part of the window that a node's samples cover: all the modes of one core add up to it. Where it is
// short, as after an exporter's restart or while remote write lags, rate comes out low by as much. Too little gives no sample.
func (q promQL) coverage() string {
	return fmt.Sprintf(`(sum without (cpu, mode) (rate(node_cpu_seconds_total{cpu="0"}[%s])) > 0.4)`, duration(q.window))
}

// nodeCPU is the busy share of a node's cores.
func (q promQL) nodeCPU() string {
	return fmt.Sprintf(`1 - avg without (cpu, mode) (rate(node_cpu_seconds_total{mode="idle"}[%s])) / %s`, duration(q.window), q.coverage())
}

func (q promQL) nodeMemoryAvailable() string {
	return q.mean("node_memory_MemAvailable_bytes")
}

func (q promQL) nodePressure(resource string) string {
	return fmt.Sprintf(`rate(node_pressure_%s_waiting_seconds_total[%s]) / %s`, resource, duration(q.window), q.coverage())
}

// A rollup turns the samples of each series into one value.
type rollup func(series string) string

func (q promQL) mean(series string) string {
	return fmt.Sprintf(`avg_over_time(%s[%s])`, series, duration(q.window))
}

// slope is a counter's rate. Unlike rate, it is right however little of the window the samples cover.
// It may be 0 for too few samples, so it suits only figures for which 0 means unknown.
func (q promQL) slope(series string) string {
	return fmt.Sprintf(`deriv(%s[%s]) >= 0`, series, duration(q.window))
}

// strictSlope is -Inf for a series with too few samples, so that no sum of the others passes for the whole.
// Where the slope is not positive, the last two samples tell an idle series from one that was reset, and
// from a single sample, whose slope VictoriaMetrics gives as 0.
func (q promQL) strictSlope(series string) string {
	return fmt.Sprintf(`deriv(%[1]s[%[2]s]) > 0 or irate(%[1]s[%[2]s]) or count_over_time(%[1]s[%[2]s]) * -Inf`, series, duration(q.window))
}

const allPods = `pod!=""`

// perPod adds up a pod's containers. cAdvisor also has a series for the pod as a whole, which is used only where
// they give no sum. The inner max counts a container once though it was restarted, or is scraped twice.
func perPod(of rollup, metric, pods string) string {
	return fmt.Sprintf(`sum by (namespace, pod) (max by (namespace, pod, container, device) (%s)) >= 0 or sum by (namespace, pod) (max by (namespace, pod, device) (%s)) >= 0`,
		of(metric+`{`+pods+`,container!="",container!="POD"}`), of(metric+`{`+pods+`,container=""}`))
}

// perVM adds up a VM's vCPUs or drives. A migration ends one series and starts another, of which the inner max takes one.
func perVM(of rollup, metric string) string {
	return fmt.Sprintf(`sum by (%[1]s) (max by (%[1]s, id, drive) (%[2]s)) >= 0`, "namespace, exported_namespace, name", of(metric))
}

// vmDemand is the cores that each VM used or waited for.
func (q promQL) vmDemand() string {
	used := perVM(q.strictSlope, vmCPU)
	return sum(used, perVM(q.slope, vmCPUWait)) + " or " + used
}

// launcherCPU stands in for vmDemand where KubeVirt is not scraped. Each launcher pod of a VM is named after it.
func (q promQL) launcherCPU() string {
	return fmt.Sprintf(`max by (namespace, name) (label_replace(%s, "name", "$1", "pod", "virt-launcher-(.+)-.{5}"))`,
		perPod(q.strictSlope, podCPU, `pod=~"virt-launcher-.*"`))
}

func sum(a, b string) string { return "(" + a + ") + (" + b + ")" }

func median(query string, lookback, every time.Duration) string {
	return fmt.Sprintf(`quantile_over_time(0.5, (%s)[%s:%s])`, query, duration(lookback), duration(every))
}

// maxSteps bounds the cost of a long lookback.
const maxSteps = 60

// stepsBefore returns the times of the earlier readings: evenly spaced, from the lookback's start until one step ago.
func stepsBefore(now time.Time, window, lookback time.Duration) promv1.Range {
	count := min(maxSteps, max(1, lookback/max(time.Second, min(window/2, lookback/4))))
	step := max(time.Second, (lookback / count).Truncate(time.Millisecond))
	return promv1.Range{Start: now.Add(-count * step), End: now.Add(-step), Step: step}
}
