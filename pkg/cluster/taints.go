package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

func tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, tolerations, taint, true)
}

func keepsPodsOut(taint *corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute
}

// taintIndex finds the nodes on which a toleration may matter.
type taintIndex struct {
	untainted nodeSet
	// byTaint lists a node under each taint's key and value, under the key with anyValue, and under no key.
	byTaint map[label][]*Node
}

func (v *View) taintedNodes() *taintIndex {
	if v.taints != nil {
		return v.taints
	}
	v.taints = &taintIndex{untainted: v.allNodes(), byTaint: map[label][]*Node{}}
	for _, node := range v.nodes {
		for _, taint := range node.Spec.Taints {
			if !keepsPodsOut(&taint) {
				continue
			}
			v.taints.untainted.put(node, false)
			for _, l := range []label{{taint.Key, taint.Value}, {taint.Key, anyValue}, {}} {
				v.taints.byTaint[l] = append(v.taints.byTaint[l], node)
			}
		}
	}
	return v.taints
}

func (x *taintIndex) concerning(t *corev1.Toleration) []*Node {
	switch {
	case t.Key == "":
		return x.byTaint[label{}]
	case t.Operator == "" || t.Operator == corev1.TolerationOpEqual:
		return x.byTaint[label{t.Key, t.Value}]
	}
	return x.byTaint[label{t.Key, anyValue}]
}

// taintRule is shared by all pods that agree in the tolerations that matter on some node.
func (v *View) taintRule(tolerations []corev1.Toleration) *rule {
	tainted := v.taintedNodes()
	var demand strings.Builder
	for i := range tolerations {
		if t := &tolerations[i]; len(tainted.concerning(t)) > 0 {
			for _, part := range []string{t.Key, string(t.Operator), t.Value, string(t.Effect)} {
				demand.WriteString(part)
				demand.WriteByte(' ')
			}
		}
	}
	return cached(&v.rules, ruleKey{UntoleratedTaint, demand.String()}, func() *rule {
		obstacle := func(node *Node) *corev1.Taint {
			for i := range node.Spec.Taints {
				if taint := &node.Spec.Taints[i]; keepsPodsOut(taint) && !tolerates(tolerations, taint) {
					return taint
				}
			}
			return nil
		}
		admitted := slices.Clone(tainted.untainted)
		for i := range tolerations {
			for _, node := range tainted.concerning(&tolerations[i]) {
				admitted.put(node, obstacle(node) == nil)
			}
		}
		return &rule{admitted: admitted, why: func(node *Node) Reason {
			return Because(UntoleratedTaint, "it does not tolerate the node's taint %s", obstacle(node).ToString())
		}}
	})
}
