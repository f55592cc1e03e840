package cluster

import (
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Peers returns, for each of the nodes, those among them that it should be compared with: the ones that could
// take some of its workloads, room aside. Where it runs VMs, those decide. Nodes with the same peers share one slice.
//
// A node that is cordoned or departing is nobody's peer, and a tainted one is a peer only to other tainted
// nodes. A node with nothing to move has the peers of the nodes that it could relieve, or else the other nodes that could relieve none.
func (v *View) Peers(nodes []*Node) [][]*Node {
	untainted := v.taintRule(nil).admitted
	open := v.nodesWhere(nodes, func(node *Node) bool { return !node.Spec.Unschedulable && node.DeletionTimestamp == nil })
	openUntainted := slices.Clone(open)
	openUntainted.keep(untainted)

	type group struct {
		set     nodeSet
		members []*Node
	}
	var groups []*group
	bySet := map[string]*group{}
	peers := make([][]*Node, len(nodes))
	reach, key := v.newNodeSet(), []byte(nil)
	for i, node := range nodes {
		among := open
		if untainted.has(node) {
			among = openUntainted
		}
		if !v.findReach(reach, node, among) {
			continue
		}
		key, _ = binary.Append(key[:0], binary.LittleEndian, []uint64(reach))
		g := bySet[string(key)]
		if g == nil {
			g = &group{slices.Clone(reach), slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !reach.has(n) })}
			bySet[string(key)], groups = g, append(groups, g)
		}
		peers[i] = g.members
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return len(b.members) - len(a.members) })
	reserved := slices.DeleteFunc(slices.Clone(nodes), func(node *Node) bool {
		return !open.has(node) || slices.ContainsFunc(groups, func(g *group) bool { return g.set.has(node) })
	})
	for i, node := range nodes {
		if peers[i] != nil {
			continue
		}
		peers[i] = reserved
		if j := slices.IndexFunc(groups, func(g *group) bool { return g.set.has(node) || !open.has(node) }); j >= 0 {
			peers[i] = groups[j].members
		} else if len(reserved) == 0 {
			peers[i] = nodes[i : i+1 : i+1]
		}
	}
	return peers
}

// findReach sets reach to the nodes, among some, whose labels and taints admit any of a node's workloads.
// It reports whether that is more than the node itself.
func (v *View) findReach(reach nodeSet, node *Node, among nodeSet) bool {
	clear(reach)
	runsVMs := slices.ContainsFunc(node.pods, func(pod *Pod) bool { return pod.vm != nil && pod.active })
	for _, pod := range node.pods {
		if !pod.active || pod.terminating || pod.BelongsToNode() || runsVMs && (pod.vm == nil || !pod.vm.IsMigratable()) {
			continue
		}
		admitted := append(v.scratch[:0], among...)
		for _, r := range v.successorOf(pod).rules {
			admitted.keep(r.admitted)
		}
		v.scratch = admitted
		if reach.add(admitted); slices.Equal(reach, among) {
			break
		}
	}
	own := reach.has(node)
	reach.put(node, false)
	others := !reach.empty()
	reach.put(node, own)
	return others
}

// BelongsToNode reports whether the pod is a DaemonSet's or a static one, which no other node takes over.
func (p *Pod) BelongsToNode() bool {
	if p.workload.Kind == "DaemonSet" || p.workload.Kind == "Node" {
		return true
	}
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}
