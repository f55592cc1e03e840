//go:build bench

package main

import (
	"bufio"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

// prometheus stands in for a Prometheus that scrapes a cluster of VMs. It knows a query by the series that it names.
type prometheus struct {
	nodes, launchers, vms []series
	// asked counts the queries, and historySteps the steps of the VMs' history that were sent.
	asked, historySteps atomic.Int64
}

// series is a node or a workload. A node's figures are its share of CPU and its available bytes.
type series struct {
	labels      string
	cpu, memory float64
}

func newPrometheus(s *cluster.Snapshot) *prometheus {
	p, load := &prometheus{}, synthetic.Load(s, cluster.LoadRequest{})
	view := cluster.NewView(s)
	for _, node := range s.Nodes {
		use := load.Nodes[node.Name]
		p.nodes = append(p.nodes, series{fmt.Sprintf(`"instance":%q`, node.Name), use.CPU, (1 - use.Memory) * node.Status.Allocatable.Memory().AsApproximateFloat64()})
	}
	for _, vm := range view.VMs() {
		use, _ := load.Of(vm.Pod())
		p.vms = append(p.vms, series{fmt.Sprintf(`"namespace":%q,"name":%q`, vm.Namespace, vm.Name), use.CPU, use.Memory})
		p.launchers = append(p.launchers, series{fmt.Sprintf(`"namespace":%q,"pod":%q`, vm.Namespace, vm.Pod().Name), use.CPU, use.Memory})
	}
	return p
}

// answer returns the series that a query selects, and the value of each.
func (p *prometheus) answer(query string) ([]series, func(series) float64) {
	has := func(part string) bool { return strings.Contains(query, part) }
	constant := func(value float64) func(series) float64 { return func(series) float64 { return value } }
	selected := p.nodes
	switch {
	case has("vector(1)"), has("idelta("):
		return make([]series, 1), constant(15)
	case has("pod!~"):
		// Every pod is a launcher.
		return nil, nil
	case has("kubevirt_"):
		selected = p.vms
	case has("container_"):
		selected = p.launchers
	}
	switch {
	case has("cpu_usage"), has(`mode="idle"`):
		return selected, func(s series) float64 { return s.cpu }
	case has("memory") && has("avg_over_time"):
		return selected, func(s series) float64 { return s.memory }
	}
	return selected, constant(0)
}

func (p *prometheus) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.asked.Add(1)
	number := func(name string) float64 {
		value, _ := strconv.ParseFloat(r.FormValue(name), 64) // one that is absent is 0
		return value
	}
	selected, valueOf := p.answer(r.FormValue("query"))
	start, end, step, now := number("start"), number("end"), number("step"), number("time")
	if now == 0 {
		now = float64(time.Now().Unix())
	}
	kind, isHistory := "vector", step == cluster.HistoryStep.Seconds()
	if step > 0 {
		kind = "matrix"
	}
	out := bufio.NewWriter(w)
	defer out.Flush()
	fmt.Fprintf(out, `{"status":"success","data":{"resultType":%q,"result":[`, kind)
	for i, s := range selected {
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		if step == 0 {
			fmt.Fprintf(out, `{"metric":{%s},"value":[%.3f,"%g"]}`, s.labels, now, valueOf(s))
			continue
		}
		var points []string
		for at := start; at < end+step/2; at += step {
			value := valueOf(s)
			if isHistory {
				// Each VM has a daily cycle, at a time of its own.
				value *= 1 + 0.3*math.Sin(2*math.Pi*at/(24*time.Hour).Seconds()+float64(i))
			}
			points = append(points, fmt.Sprintf(`[%.3f,"%g"]`, at, value))
		}
		fmt.Fprintf(out, `{"metric":{%s},"values":[%s]}`, s.labels, strings.Join(points, ","))
	}
	fmt.Fprint(out, "]}}")
	if isHistory && len(selected) > 0 {
		p.historySteps.Add(int64((end-start)/step) + 1)
	}
}
