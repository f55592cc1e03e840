package frameworktest

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// readings are what the cluster's monitoring would answer, to any request that the snapshot's Loads do not.
type readings struct {
	// nodes holds each node's readings by when they began to hold, oldest first.
	nodes     map[string][]cluster.Reading
	workloads map[workloadKey]workloadLoad
}

// workloadKey is the "namespace/name" of a pod or, for a launcher, of its VM.
type workloadKey struct {
	name string
	vm   bool
}

type workloadLoad struct {
	share cluster.PodLoad
	past  []float64
}

// SetLoad gives a node a reading, which holds from its Time or else from now. A node's first reading also holds for all the past.
// Give Value for a plugin with its own query, and use and pressure for any other. A node with no reading is unknown.
func (c *Cluster) SetLoad(node string, reading cluster.Reading) {
	if c.readings.nodes == nil {
		c.readings.nodes = map[string][]cluster.Reading{}
	}
	if reading.Time.IsZero() {
		reading.Time = c.Time
	}
	name := c.Node(node).Name
	c.readings.nodes[name] = append(c.readings.nodes[name], reading)
	slices.SortStableFunc(c.readings.nodes[name], func(a, b cluster.Reading) int { return a.Time.Compare(b.Time) })
}

// SetPodLoad gives a pod, or a launcher's VM, its share of its node's load. Past is
// the cores that it wanted at each cluster.HistoryStep up to now, oldest first.
func (c *Cluster) SetPodLoad(pod *corev1.Pod, share cluster.PodLoad, past ...float64) {
	if c.readings.workloads == nil {
		c.readings.workloads = map[workloadKey]workloadLoad{}
	}
	key := workloadKey{name: pod.Namespace + "/" + pod.Name}
	if vmi := c.vmiOf(pod); vmi != nil {
		key = workloadKey{name: vmi.Namespace + "/" + vmi.Name, vm: true}
	}
	c.readings.workloads[key] = workloadLoad{share, past}
}

// answer gives only the figures that the request's source would.
func (c *Cluster) answer(request cluster.LoadRequest) cluster.Load {
	load := cluster.Load{
		Request: request, Nodes: map[string]cluster.NodeLoad{}, Unknown: map[string]string{},
		Pods: map[string]cluster.PodLoad{}, VMs: map[string]cluster.PodLoad{},
	}
	fromPrometheus := request.Source == cluster.Prometheus
	for _, node := range c.Nodes {
		series := c.readings.nodes[node.Name]
		if len(series) == 0 {
			load.Unknown[node.Name] = "the test gave it no reading"
			continue
		}
		read := cluster.NodeLoad{Reading: readingAt(series, c.Time, request), NoPressure: !fromPrometheus}
		for ago := request.Lookback; fromPrometheus && ago > 0 && request.Window > 0; ago -= request.Window / 2 {
			read.Past = append(read.Past, readingAt(series, c.Time.Add(-ago), request))
		}
		load.Nodes[node.Name] = read
	}
	history := load.History.Extend(c.Time, request.History)
	for key, workload := range c.readings.workloads {
		shares, remember := load.Pods, history.SetPod
		if key.vm {
			shares, remember = load.VMs, history.SetVM
		}
		switch share := workload.share; {
		case request.PodQuery != "":
			shares[key.name] = cluster.PodLoad{Value: share.Value}
		case fromPrometheus:
			share.Value = 0
			shares[key.name] = share
		default:
			shares[key.name] = cluster.PodLoad{CPU: share.CPU, Memory: share.Memory}
		}
		for i, cores := range workload.past {
			ago := time.Duration(len(workload.past)-1-i) * cluster.HistoryStep
			remember(key.name, c.Time.Truncate(cluster.HistoryStep).Add(-ago), cores)
		}
	}
	if fromPrometheus && request.History > 0 {
		load.History = history.History()
	}
	return load
}

func readingAt(series []cluster.Reading, at time.Time, request cluster.LoadRequest) cluster.Reading {
	reading := series[0]
	for _, later := range series[1:] {
		if !later.Time.After(at) {
			reading = later
		}
	}
	switch {
	case request.Query != "":
		reading = cluster.Reading{Value: reading.Value}
	case request.Source == cluster.Prometheus:
		reading.Value = 0
	default:
		reading = cluster.Reading{CPU: reading.CPU, Memory: reading.Memory}
	}
	reading.Time = at
	return reading
}
