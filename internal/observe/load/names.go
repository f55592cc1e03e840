package load

import (
	"net"
	"net/netip"
	"strings"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
)

// nodeNames finds the node that a series belongs to. A name that several nodes share maps to nil.
type nodeNames struct {
	exact map[string]*corev1.Node
	// aliases holds addresses and host names, and short the first labels of names that have several.
	aliases, short map[string]*corev1.Node
}

func indexNames(nodes []*corev1.Node) *nodeNames {
	n := &nodeNames{exact: map[string]*corev1.Node{}, aliases: map[string]*corev1.Node{}, short: map[string]*corev1.Node{}}
	add := func(to map[string]*corev1.Node, name string, node *corev1.Node) {
		if other, taken := to[name]; taken && other != node {
			node = nil
		}
		to[name] = node
	}
	for _, node := range nodes {
		n.exact[node.Name] = node
		add(n.aliases, canonical(node.Labels[corev1.LabelHostname]), node)
		for _, address := range node.Status.Addresses {
			add(n.aliases, canonical(address.Address), node)
		}
		if first, _, dotted := strings.Cut(node.Name, "."); dotted && !isAddress(node.Name) {
			add(n.short, first, node)
		}
	}
	return n
}

func (n *nodeNames) find(labels model.Metric) *corev1.Node {
	if node := n.byHost(string(labels["node"])); node != nil {
		return node
	}
	return n.byHost(string(labels["instance"]))
}

// byHost takes a node's name or address, with or without a port, or a longer or shorter form of its name.
func (n *nodeNames) byHost(host string) *corev1.Node {
	if bare, _, err := net.SplitHostPort(host); err == nil {
		host = bare
	}
	host = canonical(host)
	for name := host; name != ""; {
		if node := n.exact[name]; node != nil {
			return node
		}
		if node, known := n.aliases[name]; known || isAddress(name) {
			return node
		}
		name = name[:max(0, strings.LastIndexByte(name, '.'))]
	}
	return n.short[host]
}

func canonical(host string) string {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.String()
	}
	return strings.ToLower(host)
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
