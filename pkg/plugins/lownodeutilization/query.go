package lownodeutilization

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// queryGauge measures a user's own query. What that means is not known, so a node's value is shared out
// among its pods by weight, and taken to spread over a destination in the ratio of the nodes' cores.
type queryGauge struct {
	proportional
	load *cluster.Load
	// lagging holds the weight that each node's reading has, but its residents do not.
	lagging map[*cluster.Node]float64
}

func newQueryGauge(load *cluster.Load, transfers []transfer, at time.Time) queryGauge {
	g := queryGauge{load: load, lagging: map[*cluster.Node]float64{}}
	for _, t := range transfers {
		if weight, ok := g.weight(t.pod, t.use, t.read); ok && !t.end.IsZero() {
			g.lagging[t.from] += weight * t.unseen(load, t.from, at)
			g.lagging[t.to] -= weight * t.unseen(load, t.to, at)
		}
	}
	return g
}

// weight is the pod query's value, else the metrics API's use, else the pod's request.
func (g queryGauge) weight(pod *cluster.Pod, use cluster.PodLoad, read bool) (float64, bool) {
	switch {
	case g.load.Request.PodQuery != "":
		return use.Value, read
	case len(g.load.Pods) > 0:
		return use.CPU, read
	case pod == nil:
		return 0, false
	}
	// A pod that requests nothing still uses something.
	return max(float64(pod.Request(corev1.ResourceCPU)), 10), true
}

func (g queryGauge) read(n *node) bool {
	cores := max(n.cores(), 1)
	n.base, n.size, n.rate = amounts{n.reading.Value * cores}, amounts{cores}, -1
	return true
}

// rate returns a node's load per unit of weight. Only sources need it, so it is found on demand.
func (g queryGauge) rate(n *node) float64 {
	if n.rate < 0 {
		total := g.lagging[n.Node]
		for pod := range n.residents() {
			use, read := g.load.Of(pod)
			weight, _ := g.weight(pod, use, read)
			total += weight
		}
		if n.rate = 0; total > 0 {
			n.rate = n.base[0] / total
		}
	}
	return n.rate
}

func (g queryGauge) share(pod *cluster.Pod, on *node) (share, bool) {
	if on == nil {
		return share{}, false
	}
	use, read := g.load.Of(pod)
	weight, ok := g.weight(pod, use, read)
	a := amounts{weight * g.rate(on)}
	return share{relief: a, burden: a}, ok
}

func (g queryGauge) carried(t transfer, from *node) (amounts, bool) {
	weight, ok := g.weight(t.pod, t.use, t.read)
	if from == nil {
		return nil, false
	}
	return amounts{weight * g.rate(from)}, ok
}
