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
	// keys are in the order of nodes.
	keys   []rankKey
	byNode map[*cluster.Node]rankKey
	// seen is how many of the run's touched nodes have been put back in order.
	seen int
}

// rankKey orders nodes by their load, and then by their names.
type rankKey struct {
	load
	// index is the node's place among the profile's nodes, which are sorted by name.
	index int
}

func (a rankKey) compare(b rankKey) int {
	switch {
	case a.level != b.level:
		return int(a.level - b.level)
	case a.points != b.points:
		return cmp.Compare(a.points, b.points)
	}
	return a.index - b.index
}

// coldestFirst returns the ranking, brought up to date with the moves since it was last asked for.
func (s *scope) coldestFirst(r *run) *ranking {
	k := &s.ranking
	touched := r.touched[k.seen:]
	k.seen = len(r.touched)
	if k.byNode == nil || len(touched) > len(k.nodes) {
		k.rebuild(s)
		return k
	}
	for _, node := range touched {
		key, listed := k.byNode[node]
		if !listed {
			continue
		}
		from, _ := slices.BinarySearchFunc(k.keys, key, rankKey.compare)
		key.load, _ = s.loadOf(node, nil)
		to, _ := slices.BinarySearchFunc(k.keys, key, rankKey.compare)
		if to > from {
			to--
		}
		k.keys[from], k.byNode[node] = key, key
		shift(k.keys, from, to)
		shift(k.nodes, from, to)
	}
	return k
}

func (k *ranking) rebuild(s *scope) {
	k.keys, k.byNode = nil, make(map[*cluster.Node]rankKey, len(s.nodes))
	for i, node := range s.nodes {
		if !node.Spec.Unschedulable {
			load, _ := s.loadOf(node, nil)
			k.byNode[node] = rankKey{load, i}
			k.keys = append(k.keys, rankKey{load, i})
		}
	}
	slices.SortFunc(k.keys, rankKey.compare)
	k.nodes = make([]*cluster.Node, len(k.keys))
	for i, key := range k.keys {
		k.nodes[i] = s.nodes[key.index]
	}
}

// shift moves one element, and closes the gap.
func shift[T any](s []T, from, to int) {
	moved := s[from]
	if from < to {
		copy(s[from:to], s[from+1:])
	} else {
		copy(s[to+1:from+1], s[to:from])
	}
	s[to] = moved
}
