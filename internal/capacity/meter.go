package capacity

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// mostWaiting is how many waiting VMs are listed, and leastWait the cores' worth below which a wait is noise.
	mostWaiting = 10
	leastWait   = 0.05
)

// meter keeps count of what each node really bears, as workloads arrive.
type meter struct {
	view *cluster.View
	// load has no nodes if there are no readings.
	load *cluster.Load
	// steps is the length of the history.
	steps    int
	nodes    map[*cluster.Node]*usage
	arrivals []arrival
	// total is the sum of the nodes that run workloads, before any arrival.
	total totals
}

// demand is what a workload uses or waits for: cores and bytes now, and cores in the past.
type demand struct {
	cores, memory float64
	past          *cluster.Series
}

type arrival struct {
	to *cluster.Node
	demand
}

// usage is a node's load. Its cores have an entry for each step of the history, and a last one for the present.
type usage struct {
	cores        []float64
	peak, memory float64
	size         amounts
	// read is set if the node has a reading of its own.
	read bool
}

// amounts is cores and bytes.
type amounts struct{ cores, memory float64 }

func (a *amounts) add(other amounts, factor float64) {
	a.cores += factor * other.cores
	a.memory += factor * other.memory
}

func (a amounts) shareOf(size amounts) report.Use {
	return report.Use{CPU: points(a.cores, size.cores), Memory: points(a.memory, size.memory)}
}

// points returns a share in percent, to one decimal. Of nothing it is 0.
func points(part, whole float64) float64 {
	if whole < 1e-6 {
		return 0
	}
	return math.Round(1000*part/whole) / 10
}

type totals struct{ used, size, requested, allocatable amounts }

func amountsOf(get func(corev1.ResourceName) int64) amounts {
	return amounts{float64(get(corev1.ResourceCPU)) / 1000, float64(get(corev1.ResourceMemory))}
}

// bestLoad returns the readings with the longest history. A user's own query says nothing of cores and bytes.
func bestLoad(loads []*cluster.Load) *cluster.Load {
	best := &cluster.Load{Error: "there are no readings of CPU and memory"}
	for _, load := range loads {
		if load.Request.Query == "" && (len(best.Nodes) == 0 || len(load.Nodes) > 0 && load.History.Steps() > best.History.Steps()) {
			best = load
		}
	}
	return best
}

func newMeter(view *cluster.View) *meter {
	m := &meter{view: view, load: bestLoad(view.Snapshot().Loads), nodes: make(map[*cluster.Node]*usage, len(view.Nodes()))}
	m.steps = m.load.History.Steps()
	// explained is the part of each node's reading that its pods account for. They may be on their way to another.
	explained := map[string]amounts{}
	for _, pod := range view.Pods() {
		if use, read := m.load.Of(pod); read && (pod.VM() == nil || pod.VM().Pod() == pod) {
			sum := explained[pod.Spec.NodeName]
			sum.add(amounts{use.CPU, use.Memory}, 1)
			explained[pod.Spec.NodeName] = sum
		}
	}
	all := make([]float64, m.steps+1)
	for _, node := range view.Nodes() {
		u := m.measure(node, explained[node.Name])
		if m.nodes[node] = u; reservedForControlPlane(node) {
			continue
		}
		for i, cores := range u.cores {
			all[i] += cores
		}
		m.total.used.memory += u.memory
		m.total.size.add(u.size, 1)
		m.total.requested.add(amountsOf(node.Requested), 1)
		m.total.allocatable.add(amountsOf(node.Allocatable), 1)
	}
	m.total.used.cores = slices.Max(all)
	return m
}

// measure adds up a node's workloads. The rest of its reading is taken to have always been there.
func (m *meter) measure(node *cluster.Node, explained amounts) *usage {
	u := &usage{cores: make([]float64, m.steps+1), size: amountsOf(node.Allocatable)}
	u.size.cores = cmp.Or(node.Status.Capacity.Cpu().AsApproximateFloat64(), u.size.cores)
	var reading cluster.NodeLoad
	if reading, u.read = m.load.Nodes[node.Name]; u.read {
		rest := max(0, reading.CPU*u.size.cores-explained.cores)
		for i := range u.cores {
			u.cores[i] = rest
		}
		u.memory = max(0, reading.Memory*u.size.memory-explained.memory)
	}
	for _, pod := range node.Pods() {
		// The rest of the reading holds the pods that have none of their own.
		if _, read := m.load.Of(pod); read || pod.Active() && !u.read {
			u.add(m.demandOf(pod), 1)
		}
	}
	u.peak = slices.Max(u.cores)
	return u
}

func (u *usage) add(d demand, factor float64) {
	now := len(u.cores) - 1
	d.past.AddTo(u.cores[:now], factor, d.cores)
	u.cores[now] += factor * d.cores
	u.memory += factor * d.memory
}

// demandOf takes a workload with no reading to use what it requests.
func (m *meter) demandOf(pod *cluster.Pod) demand {
	requests := amountsOf(pod.Request)
	d := demand{requests.cores, requests.memory, m.load.History.Of(pod)}
	if use, read := m.load.Of(pod); read {
		d.cores, d.memory = use.CPU+use.CPUWait, cmp.Or(use.Memory, d.memory)
	}
	return d
}

func (m *meter) arrive(to *cluster.Node, d demand) {
	m.arrivals = append(m.arrivals, arrival{to, d})
	m.shift(to, d, 1)
}

// rollback takes back all but so many arrivals.
func (m *meter) rollback(arrivals int) {
	for _, a := range m.arrivals[arrivals:] {
		m.shift(a.to, a.demand, -1)
	}
	m.arrivals = m.arrivals[:arrivals]
}

func (m *meter) shift(node *cluster.Node, d demand, factor float64) {
	u := m.nodes[node]
	u.add(d, factor)
	u.peak = slices.Max(u.cores)
}

func (m *meter) known() bool { return len(m.load.Nodes) > 0 }

// hasMemory reports whether a node really has the memory for a workload, as far as is known.
func (m *meter) hasMemory(node *cluster.Node, d demand) bool {
	u := m.nodes[node]
	return !u.read || u.memory+d.memory <= u.size.memory
}

// busiest returns the node, of those that workloads have arrived on, with the highest peak.
func (m *meter) busiest() (busiest *report.BusyNode) {
	for _, a := range m.arrivals {
		u := m.nodes[a.to]
		if cpu := points(u.peak, u.size.cores); u.read && (busiest == nil || cpu > busiest.CPU) {
			busiest = &report.BusyNode{Name: a.to.Name, CPU: cpu}
		}
	}
	return busiest
}

// without takes some nodes out of a total. Their load stays in it.
func (m *meter) without(t totals, lost []*cluster.Node) totals {
	for _, node := range lost {
		if !reservedForControlPlane(node) {
			t.size.add(m.nodes[node].size, -1)
			t.allocatable.add(amountsOf(node.Allocatable), -1)
		}
	}
	return t
}

// controlPlaneKeys are those of the label and of the taint.
var controlPlaneKeys = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

func reservedForControlPlane(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(controlPlaneKeys, taint.Key) })
}

func (m *meter) waiting() []report.WaitingVM {
	waiting := []report.WaitingVM{}
	for _, vm := range m.view.VMs() {
		if vm.Pod() == nil {
			continue
		}
		if use, _ := m.load.Of(vm.Pod()); use.CPUWait >= leastWait {
			waiting = append(waiting, report.WaitingVM{
				Workload: workloadOf(vm.Pod()), Node: vm.Status.NodeName, Cores: math.Round(100*use.CPUWait) / 100, Share: points(use.CPUWait, use.CPU+use.CPUWait),
			})
		}
	}
	slices.SortStableFunc(waiting, func(a, b report.WaitingVM) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.Cores, a.Cores))
	})
	return waiting[:min(len(waiting), mostWaiting)]
}

func (m *meter) notes() (notes []cluster.Reason) {
	if !m.known() {
		return []cluster.Reason{cluster.Because("LoadUnknown", "only requests count, which may be far under real use: %s", cmp.Or(m.load.Error, "no node has a reading"))}
	}
	unread := slices.DeleteFunc(slices.Clone(m.view.Nodes()), func(node *cluster.Node) bool { return m.nodes[node].read || !node.Ready() })
	if len(unread) > 0 {
		notes = append(notes, cluster.Because("LoadUnknown", "the load of %s, such as %s, is estimated from their pods", report.Count(len(unread), "node"), unread[0].Name))
	}
	if m.steps == 0 {
		notes = append(notes, cluster.Because("LoadNote", "there is no history of load, so the figures are for now and not for the peak"))
	}
	return notes
}
