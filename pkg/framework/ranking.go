package framework

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// level is the state of a node's load, the most welcome first.
type level int

const (
	cool level = iota
	unknownLoad
	hot
)

// load is how a node stands. Its points are those over its high bound or, where no model knows it, how much of it is requested.
type load struct {
	level  level
	points float64
}

// loadOf returns the worst that any load model says of a node with a pod arriving, and that model's name.
func (s *scope) loadOf(node *cluster.Node, arriving *cluster.Pod) (worst load, by string) {
	for _, model := range s.models {
		caller := model.cycle.run.enter(model.config)
		points, known := model.plugin.Excess(model.cycle, node, arriving)
		model.cycle.run.executing.Store(caller)
		if known && !math.IsNaN(points) && (by == "" || points > worst.points) {
			worst.points, by = points, model.name
		}
	}
	switch {
	case by == "":
		worst = load{unknownLoad, float64(len(node.SoftTaints())) + requestedShare(node)}
	case worst.points > 0:
		worst.level = hot
	}
	return worst, by
}

// requestedShare returns the share of a node's most requested resource.
func requestedShare(node *cluster.Node) (share float64) {
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		share = max(share, float64(node.Requested(name))/float64(max(1, node.Allocatable(name))))
	}
	return min(share, 1)
}

// ranking is a profile's ready, uncordoned nodes, coldest first.
type ranking struct {
	nodes []*cluster.Node
	loads map[*cluster.Node]load
	// seen is how many of the run's touched nodes have been put back in order.
	seen int
}

func (k *ranking) compare(a, b *cluster.Node) int {
	x, y := k.loads[a], k.loads[b]
	if x == y {
		return cmp.Compare(a.Name, b.Name)
	}
	return cmp.Or(cmp.Compare(x.level, y.level), cmp.Compare(x.points, y.points))
}

// coldestFirst returns the ranking, brought up to date with the moves since it was last asked for.
func (s *scope) coldestFirst(r *run) *ranking {
	k := &s.ranking
	touched := r.touched[k.seen:]
	k.seen = len(r.touched)
	if k.loads == nil || len(touched) > len(k.nodes) {
		k.nodes = slices.DeleteFunc(slices.Clone(s.nodes), func(node *cluster.Node) bool { return node.Spec.Unschedulable })
		k.loads = make(map[*cluster.Node]load, len(k.nodes))
		for _, node := range k.nodes {
			k.loads[node], _ = s.loadOf(node, nil)
		}
		slices.SortFunc(k.nodes, k.compare)
		return k
	}
	for _, node := range touched {
		if _, listed := k.loads[node]; !listed {
			continue
		}
		from, _ := slices.BinarySearchFunc(k.nodes, node, k.compare)
		others := slices.Delete(k.nodes, from, from+1)
		k.loads[node], _ = s.loadOf(node, nil)
		at, _ := slices.BinarySearchFunc(others, node, k.compare)
		k.nodes = slices.Insert(others, at, node)
	}
	return k
}
