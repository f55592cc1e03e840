package cluster

import "slices"

// topology divides the nodes into domains by the value of one label.
type topology struct {
	key string
	// domainOf is by node index, and is nowhere for a node that lacks the label.
	domainOf  []domain
	withLabel nodeSet
	byValue   map[string]domain
	nodes     [][]*Node
	// sets repeats nodes where there are so few domains that they are best ruled out one by one.
	sets []nodeSet
}

type domain int32

const nowhere domain = -1

const (
	fewDomains = 32
	// Past manyKeys topologies, it pays to find out which labels no node has.
	manyKeys = 64

	// No label has these keys: each node is a domain of eachNode, all are the one domain of wholeCluster, and noNode has none.
	eachNode     = " node"
	wholeCluster = " cluster"
	noNode       = " none"
)

func (v *View) topology(key string) *topology {
	return cached(&v.topologies, key, func() *topology {
		if len(v.topologies) > manyKeys && !v.isNodeLabel(key) {
			unused := *v.topology(noNode)
			unused.key = key
			return &unused
		}
		t := &topology{key: key, domainOf: make([]domain, len(v.nodes)), withLabel: v.newNodeSet(), byValue: map[string]domain{}}
		for i, node := range v.nodes {
			value, labelled := node.Labels[key]
			if key == eachNode {
				value = node.Name
			} else if !labelled && key != wholeCluster {
				t.domainOf[i] = nowhere
				continue
			}
			t.withLabel.put(node, true)
			d, known := t.byValue[value]
			if !known {
				d = domain(len(t.nodes))
				t.byValue[value], t.nodes = d, append(t.nodes, nil)
			}
			t.domainOf[i], t.nodes[d] = d, append(t.nodes[d], node)
		}
		if len(t.nodes) <= fewDomains {
			for _, nodes := range t.nodes {
				t.sets = append(t.sets, v.nodesWhere(nodes, func(*Node) bool { return true }))
			}
		}
		return t
	})
}

// labelled returns the nodes on which the label has a value.
func (t *topology) labelled(value string) []*Node {
	if d, ok := t.byValue[value]; ok {
		return t.nodes[d]
	}
	return nil
}

func (v *View) isNodeLabel(key string) bool {
	if v.nodeLabels == nil {
		v.nodeLabels = map[string]bool{eachNode: true, wholeCluster: true, noNode: true}
		for _, node := range v.nodes {
			for key := range node.Labels {
				v.nodeLabels[key] = true
			}
		}
	}
	return v.nodeLabels[key]
}

// domainsIn counts the domains that have a node in a set.
func (t *topology) domainsIn(s nodeSet) (count int) {
	if len(t.nodes) == t.withLabel.common(t.withLabel) {
		return s.common(t.withLabel) // each node is a domain
	}
	for d, members := range t.nodes {
		if t.sets != nil && s.common(t.sets[d]) > 0 || t.sets == nil && slices.ContainsFunc(members, s.has) {
			count++
		}
	}
	return count
}

// put adds a domain's nodes to a set, or takes them out.
func (t *topology) put(s nodeSet, d domain, in bool) {
	switch {
	case t.sets == nil:
		for _, node := range t.nodes[d] {
			s.put(node, in)
		}
	case in:
		s.add(t.sets[d])
	default:
		s.drop(t.sets[d])
	}
}

// place names a node's domain for the user.
func (t *topology) place(node *Node) string {
	if t.key == wholeCluster {
		return "in the cluster"
	}
	if len(t.nodes[t.domainOf[node.index]]) == 1 {
		return "on the node"
	}
	return "in " + t.key + "=" + node.Labels[t.key]
}

// cached returns an index's entry, and builds it when it is first asked for.
func cached[K comparable, V any](index *map[K]V, key K, build func() V) V {
	entry, ok := (*index)[key]
	if !ok {
		entry = build()
		if *index == nil {
			*index = map[K]V{}
		}
		(*index)[key] = entry
	}
	return entry
}
