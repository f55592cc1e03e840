package lownodeutilization

import "github.com/evenkeel-io/descheduler/pkg/cluster"

// peerGroup is the nodes over which a mean is taken.
type peerGroup struct {
	members []*node
	// sums holds each resource's total score, and counts how many of the members have that resource.
	sums, counts []float64
	// signals are the members' mean terms of a load profile.
	signals signals
}

// findPeers returns each node's peers, or nil where no mean bears on any score or bound.
func (b *balancer) findPeers() map[*cluster.Node][]*cluster.Node {
	if !b.args.UseDeviationThresholds && (b.load == nil || !b.args.MetricsUtilization.LoadProfile.usesMean()) {
		return nil
	}
	nodes := b.c.Nodes()
	byNode := make(map[*cluster.Node][]*cluster.Node, len(nodes))
	for i, peers := range b.c.View().Peers(nodes) {
		byNode[nodes[i]] = peers
	}
	return byNode
}

// groupPeers gives each node the group of those of its peers whose load is known, or else of itself alone.
func (m *model) groupPeers(peers map[*cluster.Node][]*cluster.Node) {
	newGroup := func(members []*node) *peerGroup {
		g := &peerGroup{members: members, sums: make([]float64, len(m.resources)), counts: make([]float64, len(m.resources))}
		for _, n := range members {
			n.peerOf = append(n.peerOf, g)
		}
		m.groups = append(m.groups, g)
		return g
	}
	if peers == nil {
		all := newGroup(m.nodes)
		for _, n := range m.nodes {
			n.peers = all
		}
		return
	}
	// Nodes with the same peers share one slice.
	groups := map[**cluster.Node]*peerGroup{}
	for _, n := range m.nodes {
		key := &peers[n.Node][0]
		if groups[key] == nil {
			var members []*node
			for _, peer := range peers[n.Node] {
				if known := m.byNode[peer]; known != nil {
					members = append(members, known)
				}
			}
			groups[key] = newGroup(members)
		}
		if n.peers = groups[key]; len(n.peers.members) == 0 {
			n.peers = newGroup([]*node{n})
		}
	}
}

// tally adds a node's scores to the means that it is part of, or with a sign of -1 takes them out.
func (m *model) tally(n *node, sign float64) {
	for k := range m.resources {
		if !m.gauge.has(n, k) {
			continue
		}
		score := clamp(m.score(n, k))
		for _, g := range n.peerOf {
			g.sums[k] += sign * score
			g.counts[k] += sign
		}
	}
}

// mean returns the mean score of a node's peers that have the resource.
func (m *model) mean(n *node, k int) float64 {
	if n.peers.counts[k] == 0 {
		return clamp(m.score(n, k))
	}
	return n.peers.sums[k] / n.peers.counts[k]
}
