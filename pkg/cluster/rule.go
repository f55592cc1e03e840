package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// NodeDeleting is the code for a node that is being deleted.
const NodeDeleting Code = "NodeDeleting"

// rule is a demand on nodes that no move changes. It is put to the nodes once, for all pods that make it.
type rule struct {
	admitted nodeSet
	why      func(*Node) Reason
	// migration is set if it binds a VM's move, but not its stay.
	migration bool
}

// ruleKey tells rules apart: by the code of their reason, and by what they ask.
type ruleKey struct {
	code   Code
	demand string
}

// message is a part of an API object.
type message interface{ Marshal() ([]byte, error) }

// fingerprint is equal for equal messages and for no others. The generated code sorts maps, and cannot fail.
func fingerprint(m message) string {
	data, _ := m.Marshal()
	return string(data)
}

// addNodeRules adds the rules on the node's state, labels and taints. For the sake of
// spread constraints it returns those on labels, and the one on taints.
func (v *View) addNodeRules(next *successor, template *corev1.Pod) (selected [2]*rule, tolerated *rule) {
	spec := &template.Spec
	next.rules = append(next.rules, v.readyRule())
	// The scheduler lets a pod tolerate a cordon, but where a VM goes is our choice.
	if next.overlaps || !tolerates(spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		next.rules = append(next.rules, v.cordonRule())
	}
	tolerated = v.taintRule(spec.Tolerations)
	next.rules = append(next.rules, tolerated)
	if len(spec.NodeSelector) > 0 {
		selected[0] = v.selectorRule(spec.NodeSelector)
		next.rules = append(next.rules, selected[0])
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		selected[1] = v.nodeAffinityRule(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		next.rules = append(next.rules, selected[1])
	}
	return selected, tolerated
}

func always(reason Reason) func(*Node) Reason { return func(*Node) Reason { return reason } }

func (v *View) readyRule() *rule {
	return cached(&v.rules, ruleKey{code: NodeNotReady}, func() *rule {
		return &rule{
			admitted: v.nodesWhere(v.nodes, func(node *Node) bool { return node.Ready() && node.DeletionTimestamp == nil }),
			why: func(node *Node) Reason {
				if node.DeletionTimestamp != nil {
					return Because(NodeDeleting, "the node is being deleted")
				}
				return Because(NodeNotReady, "the node is not ready")
			},
		}
	})
}

func (v *View) cordonRule() *rule {
	return cached(&v.rules, ruleKey{code: NodeCordoned}, func() *rule {
		return &rule{
			admitted: v.nodesWhere(v.nodes, func(node *Node) bool { return !node.Spec.Unschedulable }),
			why:      always(Because(NodeCordoned, "the node is cordoned")),
		}
	})
}

// labelDemand is the labels that a node must have, sorted by key.
type labelDemand []label

type label struct{ key, value string }

func demandOf(selector map[string]string) labelDemand {
	demand := make(labelDemand, 0, len(selector))
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		demand = append(demand, label{key, selector[key]})
	}
	return demand
}

func (d labelDemand) String() string {
	var text strings.Builder
	for i, l := range d {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(l.key)
		text.WriteByte('=')
		text.WriteString(l.value)
	}
	return text.String()
}

// lacking returns the first label that the node lacks, if any.
func (d labelDemand) lacking(node *Node) labelDemand {
	for i, l := range d {
		if value, ok := node.Labels[l.key]; !ok || value != l.value {
			return d[i : i+1]
		}
	}
	return nil
}

func (d labelDemand) met(node *Node) bool { return d.lacking(node) == nil }

func (v *View) selectorRule(selector map[string]string) *rule {
	demand := demandOf(selector)
	return cached(&v.rules, ruleKey{NodeSelectorMismatch, demand.String()}, func() *rule {
		admitted := v.allNodes()
		for _, l := range demand {
			admitted.keep(v.nodesValued(v.topology(l.key), l.value))
		}
		return &rule{admitted: admitted, why: func(node *Node) Reason {
			return Because(NodeSelectorMismatch, "its node selector asks for %s, which the node lacks", demand.lacking(node).String())
		}}
	})
}

func (v *View) nodeAffinityRule(required *corev1.NodeSelector) *rule {
	return cached(&v.rules, ruleKey{NodeAffinityMismatch, fingerprint(required)}, func() *rule {
		return &rule{
			admitted: v.nodesSelected(required),
			why: func(*Node) Reason {
				return Because(NodeAffinityMismatch, "the node does not meet its required node affinity")
			},
		}
	})
}
