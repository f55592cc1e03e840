package sim

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The terms on which a trace is played. docs/benchmarks.md states them.
const (
	traceStep          = 5 * time.Minute
	traceNodeCores     = 48
	traceNodeMemory    = 768 << 30
	traceNodePods      = 500
	traceMostRequested = 0.6
	traceBandwidth     = 1 << 30
)

// Trace is the recorded CPU use of real VMs.
type Trace struct {
	name string
	vms  []tracedVM
}

type tracedVM struct {
	name          string
	cores, memory int64
	// use is in cores, one to each traceStep.
	use []float64
}

// ReadTrace reads CSV with a row to a VM: its name, cores and GiB of memory, then its use in percent of its cores at five-minute steps.
func ReadTrace(name string, from io.Reader) (*Trace, error) {
	rows, err := csv.NewReader(from).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(rows) == 0 || len(rows[0]) < 5 {
		return nil, fmt.Errorf("%s: a trace needs a VM, with its name, cores, GiB and at least two steps", name)
	}
	t := &Trace{name: name}
	for i, row := range rows {
		vm, err := readTracedVM(row)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
		t.vms = append(t.vms, vm)
	}
	return t, nil
}

func readTracedVM(row []string) (tracedVM, error) {
	figures := make([]float64, len(row)-1)
	for i, text := range row[1:] {
		figure, err := strconv.ParseFloat(text, 64)
		if err != nil || figure < 0 || math.IsNaN(figure) || math.IsInf(figure, 0) {
			return tracedVM{}, fmt.Errorf("column %d is %.20q, which is not an amount", i+2, text)
		}
		figures[i] = figure
	}
	vm := tracedVM{name: row[0], cores: int64(figures[0]), memory: int64(figures[1] * (1 << 30)), use: figures[2:]}
	if vm.cores < 1 || vm.cores > mostCores || vm.memory < 1 || vm.memory > mostMemory {
		return tracedVM{}, errors.New("a VM needs from 1 to 4096 cores, and some memory")
	}
	for i := range vm.use {
		vm.use[i] *= float64(vm.cores) / 100
	}
	return vm, nil
}

// Build makes a world of just enough nodes that, at the trace's busiest step, the mean node is at most so busy, from 0 to 1.
// The first half of the trace, up to a week, is history. Of the rest, at most longest is played.
func (t *Trace) Build(busiest float64, longest time.Duration, seed uint64) *World {
	span := time.Duration(len(t.vms[0].use)) * traceStep
	lead := min(span/2, week).Truncate(traceStep)
	s := &Scenario{Name: t.name, LoadProfile: cpuUsage, Wander: new(0.0)}
	s.Duration.Duration, s.History.Duration, s.Interval.Duration = min(span-lead, longest), lead, time.Minute
	s.setDefaults()
	w := newScenarioWorld(s, seed)
	w.recorded, w.bandwidth = true, traceBandwidth

	w.addHosts(t.nodes(busiest))
	for _, h := range w.hosts {
		h.node.Status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(traceNodePods, resource.DecimalSI)
	}
	vms := slices.Clone(t.vms)
	w.loadRand.Shuffle(len(vms), func(i, j int) { vms[i], vms[j] = vms[j], vms[i] })
	// A very large VM would find no room once the others were spread.
	veryLarge := func(vm tracedVM) int64 { return vm.memory / (traceNodeMemory / 8) }
	slices.SortStableFunc(vms, func(a, b tracedVM) int { return cmp.Compare(veryLarge(b), veryLarge(a)) })
	requested := map[*host]float64{}
	for _, vm := range vms {
		h := slices.MinFunc(w.hosts, func(a, b *host) int { return cmp.Compare(requested[a], requested[b]) })
		requested[h] += float64(vm.cores*milliCPUPerCore)/1000/h.cores + float64(vm.memory+launcherOverhead)/h.memory
		g := newVM(vm.name, h, vm.cores, vm.memory)
		g.recording = newRecording(vm.use, traceStep, lead)
		w.addGuest(g)
	}
	return w
}

func (t *Trace) nodes(busiest float64) NodeGroup {
	totals := make([]float64, len(t.vms[0].use))
	var requested float64
	for _, vm := range t.vms {
		requested += float64(vm.memory + launcherOverhead)
		for i, cores := range vm.use {
			totals[i] += cores
		}
	}
	count := max(2, math.Ceil(slices.Max(totals)/busiest/traceNodeCores))
	memory := max(traceNodeMemory, requested/traceMostRequested/count)
	return NodeGroup{Name: "node", Count: int(count), Cores: traceNodeCores, Memory: *resource.NewQuantity(int64(memory), resource.BinarySI)}
}
