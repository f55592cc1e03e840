package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Pool is a set of a view's nodes that does not change. Its methods take a step for each 64 nodes, or less.
type Pool struct{ set nodeSet }

// Has reports whether a node, which may be nil, is in the pool.
func (p Pool) Has(node *Node) bool { return node != nil && p.set.has(node) }

// Len counts the pool's nodes.
func (p Pool) Len() int { return p.set.common(p.set) }

// And returns the nodes that are in both pools.
func (p Pool) And(other Pool) Pool {
	both := slices.Clone(p.set)
	both.keep(other.set)
	return Pool{both}
}

// PoolOf returns the pool of the given nodes.
func (v *View) PoolOf(nodes []*Node) Pool {
	return Pool{v.nodesWhere(nodes, func(*Node) bool { return true })}
}

// Selected returns the nodes that meet a node selector and a required node affinity. Either may be nil.
func (v *View) Selected(selector map[string]string, required *corev1.NodeSelector) Pool {
	pool := Pool{v.selectorRule(selector).admitted}
	if required != nil {
		pool = pool.And(Pool{v.nodeAffinityRule(required).admitted})
	}
	return pool
}

// Tolerated returns the nodes with no taint that would keep out a pod with these tolerations.
func (v *View) Tolerated(tolerations []corev1.Toleration) Pool {
	return Pool{v.taintRule(tolerations).admitted}
}

// Labelled returns the nodes that have a label.
func (v *View) Labelled(key string) Pool { return Pool{v.topology(key).withLabel} }

// Domains counts the values that a label has on the nodes of a pool.
func (v *View) Domains(key string, pool Pool) int { return v.topology(key).domainsIn(pool.set) }
