package cluster

import (
	"math/bits"
	"slices"
)

// nodeSet is a set of a view's nodes, one bit each.
type nodeSet []uint64

func (v *View) newNodeSet() nodeSet { return make(nodeSet, (len(v.nodes)+63)/64) }

func (v *View) allNodes() nodeSet {
	s := v.newNodeSet()
	for i := range s {
		s[i] = 1<<min(len(v.nodes)-64*i, 64) - 1
	}
	return s
}

// nodesWhere returns the set of those among the nodes that pass a test.
func (v *View) nodesWhere(among []*Node, test func(*Node) bool) nodeSet {
	s := v.newNodeSet()
	for _, node := range among {
		s.put(node, test(node))
	}
	return s
}

func (s nodeSet) has(node *Node) bool { return s[node.index/64]&(1<<(node.index%64)) != 0 }

func (s nodeSet) put(node *Node, in bool) {
	if in {
		s[node.index/64] |= 1 << (node.index % 64)
	} else {
		s[node.index/64] &^= 1 << (node.index % 64)
	}
}

func (s nodeSet) keep(other nodeSet) {
	for i, word := range other {
		s[i] &= word
	}
}

func (s nodeSet) drop(other nodeSet) {
	for i, word := range other {
		s[i] &^= word
	}
}

func (s nodeSet) add(other nodeSet) {
	for i, word := range other {
		s[i] |= word
	}
}

// common counts the nodes that are in both sets.
func (s nodeSet) common(other nodeSet) (count int) {
	for i, word := range other {
		count += bits.OnesCount64(s[i] & word)
	}
	return count
}

func (s nodeSet) empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}
