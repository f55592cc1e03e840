package lownodeutilization

import (
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// amounts is load in units that add up and can be carried between nodes, such as cores and bytes.
type amounts []float64

func (a amounts) add(other amounts, factor float64) {
	for i, amount := range other {
		a[i] += factor * amount
	}
}

// share is a pod's load. The two differ where its use swings, so that a spike neither promises relief nor hides a burden.
type share struct {
	relief, burden amounts
	// past is its history, if that is asked for and there is one.
	past *cluster.Series
}

// gauge is one way to measure load.
type gauge interface {
	// read sets a node's base and size, or reports that its load cannot be told.
	read(n *node) bool
	// calibrate sets whatever the scores take from a node's peers.
	calibrate(groups []*peerGroup)
	// has reports whether a node has any of the kth thresholded resource.
	has(n *node, k int) bool
	// contended reports whether a node's workloads are kept waiting, or are about to be.
	contended(n *node) bool
	// outOfMemory reports whether a burden, and so many bytes more, would take more memory than the node really has free.
	outOfMemory(n *node, burden amounts, unmeasured float64) bool
	// score returns a node's score for the kth thresholded resource, with factor times extra added to its load.
	score(n *node, k int, extra amounts, factor float64) float64
	// bears reports whether a burden leaves the node within what it physically has, thresholds aside.
	bears(n *node, burden amounts) bool
	// share returns the load of a pod on its node, which is nil if its own load is not known.
	share(pod *cluster.Pod, on *node) (share, bool)
	// carried returns the load that a lagging reading has on the wrong node, if that is known.
	carried(t transfer, from *node) (amounts, bool)
}

func (b *balancer) newGauge(resources []corev1.ResourceName, at time.Time) gauge {
	switch {
	case b.load == nil:
		return requestGauge{resources: resources}
	case b.load.Request.History > 0:
		return historyGauge{load: b.load}
	case b.load.Request.Query != "":
		return newQueryGauge(b.load, b.transfers, at)
	case b.args.MetricsUtilization.LoadProfile != "":
		return &profileGauge{profile: b.args.MetricsUtilization.LoadProfile, load: b.load, waits: b.waits, past: at.Before(b.c.Now())}
	}
	tracked := slices.Clone(resources)
	for _, name := range usageResources {
		if !slices.Contains(tracked, name) {
			tracked = append(tracked, name)
		}
	}
	return usageGauge{resources: tracked, load: b.load}
}

// with returns one amount of a node's load, moves and extra included.
func (n *node) with(i int, extra amounts, factor float64) float64 {
	amount := n.base[i] + n.shift[i]
	if extra != nil {
		amount += factor * extra[i]
	}
	return max(amount, 0)
}

// overflows reports whether a burden would take one amount over a part of the node's size. It takes no credit
// for workloads that are leaving: each holds its memory until it has gone, and its migration may yet fail.
func (n *node) overflows(i int, burden amounts, unmeasured, part float64) bool {
	return burden[i]+unmeasured > 0 && n.with(i, burden, 1)+n.departing[i]+n.unmeasured+unmeasured > part*n.size[i]
}

// part returns with as a part of the node's size.
func (n *node) part(i int, extra amounts, factor float64) float64 {
	return n.with(i, extra, factor) / n.size[i]
}

// residents yields the pods that run on the node now, whatever moves are under way.
func (n *node) residents() iter.Seq[*cluster.Pod] {
	return func(yield func(*cluster.Pod) bool) {
		for _, pods := range [][]*cluster.Pod{n.Pods(), n.Leaving()} {
			for _, pod := range pods {
				standIn := pod.VM() != nil && pod.VM().Pod() != pod
				if pod.Active() && pod.Spec.NodeName == n.Name && !standIn && !yield(pod) {
					return
				}
			}
		}
	}
}

// cores returns the cores that a reading's CPU is a share of.
func (n *node) cores() float64 {
	if capacity := n.Status.Capacity.Cpu(); !capacity.IsZero() {
		return capacity.AsApproximateFloat64()
	}
	return float64(n.Allocatable(corev1.ResourceCPU)) / 1000
}

// proportional scores each amount as its percentage of the node's size. A resource that the node lacks reads as 0.
type proportional struct{}

func (proportional) calibrate([]*peerGroup) {}

func (proportional) has(n *node, k int) bool { return n.size[k] > 0 }

// strained is the share of a resource from which workloads begin to wait for it.
const strained = 0.85

func (proportional) contended(n *node) bool {
	for i, size := range n.size {
		if size > 0 && n.with(i, nil, 0) >= strained*size {
			return true
		}
	}
	return false
}

func (proportional) outOfMemory(*node, amounts, float64) bool { return false }

func (proportional) score(n *node, k int, extra amounts, factor float64) float64 {
	if n.size[k] == 0 {
		return 0
	}
	return 100 * n.with(k, extra, factor) / n.size[k]
}

func (proportional) bears(n *node, burden amounts) bool {
	for i := range burden {
		if burden[i] > 0 && n.with(i, burden, 1) > n.size[i] {
			return false
		}
	}
	return true
}

// requestGauge measures requests, which the view keeps up to date, so nothing lags.
type requestGauge struct {
	proportional
	resources []corev1.ResourceName
}

func (g requestGauge) read(n *node) bool {
	n.base, n.size = make(amounts, len(g.resources)), make(amounts, len(g.resources))
	for i, name := range g.resources {
		n.base[i], n.size[i] = float64(n.Requested(name)), float64(n.Allocatable(name))
	}
	for _, pod := range n.Pods() {
		if pod.Terminating() && pod.Active() {
			leaving, _ := g.share(pod, n)
			n.base.add(leaving.relief, -1)
		}
	}
	return true
}

func (g requestGauge) share(pod *cluster.Pod, _ *node) (share, bool) {
	requests := make(amounts, len(g.resources))
	for i, name := range g.resources {
		requests[i] = float64(pod.Request(name))
	}
	return share{relief: requests, burden: requests}, true
}

// contended is never so, since requests say nothing of who waits.
func (requestGauge) contended(*node) bool { return false }

func (requestGauge) carried(transfer, *node) (amounts, bool) { return nil, true }

// usageResources are what the metrics API can measure.
var usageResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}

// usageGauge measures use against allocatable. Its resources are the thresholded ones, then the rest of usageResources.
type usageGauge struct {
	proportional
	resources []corev1.ResourceName
	load      *cluster.Load
}

func (g usageGauge) amounts(cores, bytes, pods float64) amounts {
	a := make(amounts, len(g.resources))
	for i, name := range g.resources {
		a[i] = [...]float64{1000 * cores, bytes, pods}[slices.Index(usageResources, name)]
	}
	return a
}

func (g usageGauge) read(n *node) bool {
	memory := float64(n.Allocatable(corev1.ResourceMemory))
	n.size = g.amounts(float64(n.Allocatable(corev1.ResourceCPU))/1000, memory, float64(n.Allocatable(corev1.ResourcePods)))
	var pods float64
	for _, pod := range n.Pods() {
		if pod.Active() && !pod.Terminating() {
			pods++
		}
	}
	n.base = g.amounts(n.reading.CPU*n.cores(), n.reading.Memory*memory, pods)
	return true
}

func (g usageGauge) share(pod *cluster.Pod, _ *node) (share, bool) {
	use, ok := g.load.Of(pod)
	a := g.amounts(use.CPU, use.Memory, 1)
	return share{relief: a, burden: a}, ok
}

func (g usageGauge) outOfMemory(n *node, burden amounts, unmeasured float64) bool {
	return n.overflows(slices.Index(g.resources, corev1.ResourceMemory), burden, unmeasured, 1)
}

func (g usageGauge) carried(t transfer, _ *node) (amounts, bool) {
	return g.amounts(t.use.CPU, t.use.Memory, 0), t.read
}
