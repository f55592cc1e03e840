package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// nodesSelected returns the nodes that meet any of the terms. It works on sets, since there can be as
// many terms as pods. As for the scheduler, a term that is empty or does not parse is met by none.
func (v *View) nodesSelected(required *corev1.NodeSelector) nodeSet {
	selected := v.newNodeSet()
	for i, term := range required.NodeSelectorTerms {
		_, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: required.NodeSelectorTerms[i : i+1]})
		if err != nil || len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue
		}
		meeting := v.allNodes()
		for _, r := range term.MatchExpressions {
			v.keepMeeting(meeting, v.topology(r.Key), r)
		}
		for _, r := range term.MatchFields {
			if r.Key == metav1.ObjectNameField {
				v.keepMeeting(meeting, v.topology(eachNode), r)
			} else if (r.Values[0] == "") != (r.Operator == corev1.NodeSelectorOpIn) {
				clear(meeting) // the scheduler takes any other field to be empty
			}
		}
		selected.add(meeting)
	}
	return selected
}

// keepMeeting takes out of a set the nodes whose label does not meet a valid requirement.
func (v *View) keepMeeting(s nodeSet, label *topology, r corev1.NodeSelectorRequirement) {
	switch r.Operator {
	case corev1.NodeSelectorOpExists:
		s.keep(label.withLabel)
	case corev1.NodeSelectorOpDoesNotExist:
		s.drop(label.withLabel)
	case corev1.NodeSelectorOpIn:
		s.keep(v.nodesValued(label, r.Values...))
	case corev1.NodeSelectorOpNotIn:
		label.putValues(s, r.Values, false)
	default:
		// A comparison is put to one node for each value.
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}}
		comparison := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
		s.keep(label.withLabel)
		for d, nodes := range label.nodes {
			if meets, _ := comparison.Match(nodes[0].Node); !meets {
				label.put(s, domain(d), false)
			}
		}
	}
}

// nodesValued returns the nodes on which a label has one of the values.
func (v *View) nodesValued(label *topology, values ...string) nodeSet {
	s := v.newNodeSet()
	label.putValues(s, values, true)
	return s
}

func (t *topology) putValues(s nodeSet, values []string, in bool) {
	for _, value := range values {
		if d, ok := t.byValue[value]; ok {
			t.put(s, d, in)
		}
	}
}
