package cluster

import (
	"fmt"
	"time"
)

// LoadSource names where readings come from.
type LoadSource string

// The sources of readings.
const (
	Prometheus        LoadSource = "Prometheus"
	KubernetesMetrics LoadSource = "KubernetesMetrics"
)

// LoadRequest asks for readings. Plugins that make equal requests share one answer.
type LoadRequest struct {
	Source LoadSource `json:"source"`
	// Query is a user's own PromQL for each node's Value. Without it, use and pressure are read from raw series.
	Query string `json:"query,omitempty"`
	// OwnUnit lets Query give any finite number, such as degrees. Without it, a Value that is not from 0 to 1 is unknown.
	OwnUnit bool `json:"ownUnit,omitempty"`
	// PodQuery is a user's own PromQL for each pod's Value.
	PodQuery string `json:"podQuery,omitempty"`
	// Window is how far back a reading averages. One that spans too few samples is widened: see Load.Served.
	Window time.Duration `json:"window"`
	// Lookback is how far back earlier readings are wanted.
	Lookback time.Duration `json:"lookback,omitempty"`
	// History is how far back each workload's load is wanted, up to MaxHistory.
	History time.Duration `json:"history,omitempty"`
}

// String identifies the request: equal requests, and no others, give equal strings.
func (r LoadRequest) String() string {
	id := fmt.Sprintf("%s %s %s %q %q", r.Source, r.Window, r.Lookback, r.Query, r.PodQuery)
	if r.History != 0 {
		id += " " + r.History.String()
	}
	if r.OwnUnit {
		id += " in its own unit"
	}
	return id
}

// Load is the answer to a LoadRequest. Missing is not zero: a node that is absent from Nodes is unknown.
type Load struct {
	Request LoadRequest `json:"request"`
	// Error says why there are no readings at all.
	Error string `json:"error,omitempty"`
	// Window is how far back the nodes' readings average, where that is longer than was asked for.
	Window time.Duration `json:"window,omitempty"`

	// Nodes holds the usable readings, by node name.
	Nodes map[string]NodeLoad `json:"nodes,omitempty"`
	// Unknown says, by node name, why a node is absent from Nodes.
	Unknown map[string]string `json:"unknown,omitempty"`
	// Pods holds each pod's share, by "namespace/name".
	Pods map[string]PodLoad `json:"pods,omitempty"`
	// VMs holds each VM's share, by the "namespace/name" of its VMI, so that it outlasts a migration.
	VMs map[string]PodLoad `json:"vms,omitempty"`
	// History answers the request's History. It is nil, or shorter, until that much has been read or gathered.
	History *LoadHistory `json:"history,omitempty"`
	// HistoryPending is set while History is being read for the first time, so that a later cycle will have it.
	HistoryPending bool `json:"historyPending,omitempty"`
	// Notes are things that the user should know about these readings.
	Notes []string `json:"notes,omitempty"`
}

// NodeLoad is a node's readings.
type NodeLoad struct {
	Reading `json:",inline"`
	// Age is how long before the reading's Time its newest sample was taken. It is 0 where unknown.
	Age time.Duration `json:"age,omitempty"`
	// NoPressure is set where the source or the node's kernel reports no pressure (PSI).
	NoPressure bool `json:"noPressure,omitempty"`
	// Past holds earlier readings, oldest first, at even steps from Lookback ago until one step
	// ago. Only Prometheus gives them. A step that had no usable sample is left out.
	Past []Reading `json:"past,omitempty"`
}

// Reading is a node's load, averaged over the window that ends at Time. Each figure is from 0 to 1.
type Reading struct {
	Time time.Time `json:"time"`
	// CPU is the busy share of the node's cores.
	CPU float64 `json:"cpu,omitempty"`
	// Memory is the used share of the node's allocatable memory.
	Memory float64 `json:"memory,omitempty"`
	// CPUPressure, MemoryPressure and IOPressure are the shares of time in which some task waited.
	CPUPressure    float64 `json:"cpuPressure,omitempty"`
	MemoryPressure float64 `json:"memoryPressure,omitempty"`
	IOPressure     float64 `json:"ioPressure,omitempty"`
	// Value is the result of the user's own query. It may have any range if the request has OwnUnit.
	Value float64 `json:"value,omitempty"`
}

// PodLoad is one workload's share of its node's load, averaged over the window.
type PodLoad struct {
	// CPU is in cores.
	CPU float64 `json:"cpu,omitempty"`
	// SteadyCPU is the median of CPU over the lookback, which a spike does not raise. It is 0 where unknown.
	SteadyCPU float64 `json:"steadyCPU,omitempty"`
	// CPUWait is the cores' worth of time that the workload was ready to run but kept waiting.
	CPUWait float64 `json:"cpuWait,omitempty"`
	// Memory is resident bytes.
	Memory float64 `json:"memory,omitempty"`
	// IO is bytes read and written per second.
	IO float64 `json:"io,omitempty"`
	// DirtyRate is the bytes of a VM's memory that are written per second.
	DirtyRate float64 `json:"dirtyRate,omitempty"`
	// Value is the result of the user's own pod query.
	Value float64 `json:"value,omitempty"`
}

// Served returns the request as it was answered. Where the window was widened, a lookback grew by as much.
func (l *Load) Served() LoadRequest {
	served := l.Request
	served.Window = max(served.Window, l.Window)
	if served.Lookback > 0 {
		served.Lookback += served.Window - l.Request.Window
	}
	return served
}

// Unseen returns the part, from 0 to 1, of a change in a node's load that its reading for the time at
// does not show. It errs on the high side.
func (l *Load) Unseen(node string, changed, at time.Time) float64 {
	window := l.Served().Window
	// Any reading may be a scrape old, which is about a quarter of the window. Objects' times are cut to the second.
	age := max(l.Nodes[node].Age, window/4) + time.Second
	return min(max(1-float64(at.Sub(changed)-age)/float64(window), 0), 1)
}

// Of returns a pod's share, which for a launcher pod is its VM's, and whether one was read.
func (l *Load) Of(pod *Pod) (PodLoad, bool) {
	if !pod.Active() {
		return PodLoad{}, false
	}
	if vm := pod.vm; vm != nil {
		if share, ok := l.VMs[vm.Namespace+"/"+vm.Name]; ok {
			return share, true
		}
		if vm.pod != nil {
			pod = vm.pod
		}
	}
	share, ok := l.Pods[pod.Namespace+"/"+pod.Name]
	return share, ok
}
