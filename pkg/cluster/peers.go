package cluster

import (
	"encoding/binary"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// Peers returns, for each of the nodes, those among them that it should be compared with: the ones that could
// take some of its workloads, room aside. Where it runs VMs, those decide. Nodes with the same peers share one slice.
//
// A node that is cordoned or departing is nobody's peer, and one with a taint other than our soft ones is a peer
// only to other such nodes. A node with nothing to move has the peers of the nodes that it could relieve, or else the other nodes that could relieve none.
func (v *View) Peers(nodes []*Node) [][]*Node {
	untainted := v.nodesWhere(nodes, func(node *Node) bool {
		return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return !IsSoftTaint(taint) })
	})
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
	finder := reachFinder{view: v}
	for i, node := range nodes {
		among := open
		if untainted.has(node) {
			among = openUntainted
		}
		if !finder.find(reach, node, among) {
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

// reachFinder finds where nodes' workloads could go. Working that out for a VM is dear, and most are alike, so it keeps the last few answers.
type reachFinder struct {
	view   *View
	recent []podReach
	// offering holds the nodes that have any of a resource.
	offering map[corev1.ResourceName]nodeSet
}

type podReach struct {
	pod *Pod
	// sameModel are the nodes with the processor of the pod's node, or all if that is not known.
	sameModel nodeSet
	admitted  nodeSet
}

// standsFor reports whether another pod asks the same of nodes, from a node of the same kind.
func (r *podReach) standsFor(pod *Pod) bool {
	a, b := &r.pod.Spec, &pod.Spec
	return r.admitted.has(pod.node) && r.sameModel.has(pod.node) && (r.pod.vm == nil) == (pod.vm == nil) &&
		slices.EqualFunc(r.pod.requests.other, pod.requests.other, func(x, y amount) bool { return x.name == y.name }) &&
		equalMaps(a.NodeSelector, b.NodeSelector) && equalSlices(a.Tolerations, b.Tolerations) &&
		equalPointers(nodeAffinityOf(r.pod), nodeAffinityOf(pod)) && (pod.vm == nil || equalMaps(r.pod.vm.Spec.NodeSelector, pod.vm.Spec.NodeSelector))
}

func nodeAffinityOf(pod *Pod) *corev1.NodeAffinity {
	if affinity := pod.Affinity(); affinity != nil {
		return affinity.NodeAffinity
	}
	return nil
}

// admitting returns the nodes whose labels, taints and kinds of resource admit a pod.
func (f *reachFinder) admitting(pod *Pod) nodeSet {
	const kept = 8
	for i := range f.recent {
		if f.recent[i].standsFor(pod) {
			return f.recent[i].admitted
		}
	}
	rules := f.view.successorOf(pod).rules
	found := podReach{pod: pod, admitted: slices.Clone(rules[0].admitted)}
	for _, r := range rules[1:] {
		found.admitted.keep(r.admitted)
	}
	for _, need := range pod.requests.other {
		if need.value > 0 {
			found.admitted.keep(cached(&f.offering, need.name, func() nodeSet {
				return f.view.nodesWhere(f.view.nodes, func(node *Node) bool { return node.Allocatable(need.name) > 0 })
			}))
		}
	}
	// Every node has this key.
	model := wholeCluster
	for key := range pod.node.Labels {
		if strings.HasPrefix(key, kubevirtv1.HostModelCPULabel) {
			model = max(model, key)
		}
	}
	found.sameModel = f.view.topology(model).withLabel
	f.recent = slices.Insert(f.recent[:min(len(f.recent), kept-1)], 0, found)
	return found.admitted
}

// find sets reach to the nodes, among some, whose labels and taints admit any of a node's workloads.
// It reports whether that is more than the node itself.
func (f *reachFinder) find(reach nodeSet, node *Node, among nodeSet) bool {
	clear(reach)
	runsVMs := slices.ContainsFunc(node.pods, func(pod *Pod) bool { return pod.vm != nil && pod.active })
	for _, pod := range node.pods {
		if !pod.active || pod.terminating || runsVMs && (pod.vm == nil || !pod.vm.IsMigratable()) || pod.BelongsToNode() {
			continue
		}
		reach.add(f.admitting(pod))
		reach.keep(among)
		if slices.Equal(reach, among) {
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
