package load

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"
)

// promQL writes the built-in queries for one window. They need no recording rules.
type promQL struct{ window time.Duration }

func duration(d time.Duration) string { return model.Duration(max(d, time.Millisecond)).String() }

// nodeCPU is the busy share of a node's cores. Where samples cover only part of the window, as after an exporter's
// restart, rate comes out low, and too little idle time reads as heat. All the modes of one core add up to that
// coverage, so dividing by them mends it. Too little coverage gives no sample.
func (q promQL) nodeCPU() string {
	return fmt.Sprintf(`1 - avg without (cpu, mode) (rate(node_cpu_seconds_total{mode="idle"}[%[1]s]))`+
		` / (sum without (cpu, mode) (rate(node_cpu_seconds_total{cpu="0"}[%[1]s])) > 0.4)`, duration(q.window))
}

func (q promQL) nodeMemoryAvailable() string {
	return fmt.Sprintf(`avg_over_time(node_memory_MemAvailable_bytes[%s])`, duration(q.window))
}

func (q promQL) nodePressure(resource string) string {
	return fmt.Sprintf(`rate(node_pressure_%s_waiting_seconds_total[%s])`, resource, duration(q.window))
}

// perPod adds up a pod's containers. cAdvisor also has a series for the pod as a whole, which is used only where
// there are no others. The inner max counts a container once though it was restarted, or is scraped twice.
func (q promQL) perPod(function, metric string) string {
	return fmt.Sprintf(`sum by (namespace, pod) (max by (namespace, pod, container, device) (%[1]s(%[2]s{pod!="",container!="",container!="POD"}[%[3]s]))) or `+
		`sum by (namespace, pod) (max by (namespace, pod, device) (%[1]s(%[2]s{pod!="",container=""}[%[3]s])))`, function, metric, duration(q.window))
}

const vmLabels = "namespace, exported_namespace, name"

// vmRate is the rate of a VM's counter, summed over its vCPUs or drives. A migration ends one series and starts
// another, and a sum of their rates would miss the scrapes around the switch: all of them, with two to a window.
// A slope is right however little of the window its series covers. With no two samples in the window, the last slope counts.
func (q promQL) vmRate(metric string) string {
	return fmt.Sprintf(`sum by (%[1]s) (max by (%[1]s, id, drive) (deriv(%[2]s[%[3]s]) >= 0) or max by (%[1]s, id, drive) (irate(%[2]s[%[4]s])))`,
		vmLabels, metric, duration(q.window), duration(2*q.window))
}

func (q promQL) vmLevel(metric string) string {
	return fmt.Sprintf(`max by (%s) (avg_over_time(%s[%s]))`, vmLabels, metric, duration(q.window))
}

func sum(a, b string) string { return "(" + a + ") + (" + b + ")" }

func median(query string, lookback, every time.Duration) string {
	return fmt.Sprintf(`quantile_over_time(0.5, (%s)[%s:%s])`, query, duration(lookback), duration(every))
}

// mostSteps bounds the cost of a long lookback.
const mostSteps = 60

// steps are the times of the earlier readings: evenly spaced, from the lookback's start until one step ago.
type steps struct {
	first, last time.Time
	every       time.Duration
}

func stepsBefore(now time.Time, window, lookback time.Duration) steps {
	count := min(mostSteps, max(1, lookback/max(time.Second, min(window/2, lookback/4))))
	every := max(time.Second, (lookback / count).Truncate(time.Millisecond))
	return steps{first: now.Add(-count * every), last: now.Add(-every), every: every}
}
