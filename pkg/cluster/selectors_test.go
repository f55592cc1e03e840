package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// dice draws labels and selectors from so few keys and values that they often meet.
type dice struct{ *rand.Rand }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func upTo[T any](d dice, most int, draw func() T) []T {
	var drawn []T
	for range d.IntN(most + 1) {
		drawn = append(drawn, draw())
	}
	return drawn
}

func (d dice) key() string   { return oneOf(d, "a", "b", "c") }
func (d dice) value() string { return oneOf(d, "1", "2", "3") }

func (d dice) label(to map[string]string) map[string]string {
	for range d.IntN(4) {
		to[d.key()] = d.value()
	}
	return to
}

func (d dice) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: upTo(d, 2, func() metav1.LabelSelectorRequirement {
		if d.IntN(4) == 0 {
			return metav1.LabelSelectorRequirement{Key: d.key(), Operator: oneOf(d, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)}
		}
		return metav1.LabelSelectorRequirement{
			Key: d.key(), Operator: oneOf(d, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), Values: append(upTo(d, 1, d.value), d.value()),
		}
	})}
}

func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}

func gives(reasons []cluster.Reason, code cluster.Code) bool {
	return slices.ContainsFunc(reasons, func(r cluster.Reason) bool { return r.Code == code })
}

func TestNodeAffinityAndTaintsAdmitTheNodesThatTheSchedulerWould(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 0))}
	c := ft.NewCluster()
	for i := range 70 {
		node := c.AddNode(fmt.Sprint("n", i))
		d.label(node.Labels)
		node.Spec.Taints = upTo(d, 2, func() corev1.Taint {
			return corev1.Taint{Key: d.key(), Value: d.value(), Effect: oneOf(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)}
		})
	}
	// Some of these do not parse, and some name a label that no node has.
	requirement := func(keys ...string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{
			Key: oneOf(d, keys...), Operator: oneOf[corev1.NodeSelectorOperator](d, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"),
			Values: upTo(d, oneOf(d, 1, 1, 2), func() string { return oneOf(d, d.value(), d.value(), "n7", "") }),
		}
	}
	for i := range 1000 {
		pod := c.AddPod(fmt.Sprint("p", i), "n0")
		pod.Spec.Tolerations = upTo(d, 3, func() corev1.Toleration {
			return corev1.Toleration{
				Key: oneOf(d, d.key(), d.key(), "", pod.Name), Operator: oneOf[corev1.TolerationOperator](d, "", "Equal", "Exists", "Gt"),
				Value: d.value(), Effect: oneOf(d, "", corev1.TaintEffectNoSchedule),
			}
		})
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: upTo(d, 3, func() corev1.NodeSelectorTerm {
				return corev1.NodeSelectorTerm{
					MatchExpressions: upTo(d, 2, func() corev1.NodeSelectorRequirement { return requirement(d.key(), d.key(), host, pod.Name) }),
					MatchFields:      upTo(d, d.IntN(2), func() corev1.NodeSelectorRequirement { return requirement(metav1.ObjectNameField, "other") }),
				}
			}),
		}}}
	}
	v := viewOf(c)
	for _, pod := range v.Pods() {
		required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		for _, node := range v.Nodes()[d.IntN(60):][:11] {
			selected, _ := schedulinghelper.MatchNodeSelectorTerms(node.Node, required)
			_, repelled := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, nil, true)
			if reasons := v.Fit(pod, node); gives(reasons, cluster.NodeAffinityMismatch) == selected || gives(reasons, cluster.UntoleratedTaint) != repelled {
				t.Fatalf("%v and %v on %v and %v: %v", required, pod.Spec.Tolerations, node.Labels, node.Spec.Taints, reasons)
			}
		}
	}
}

func TestAntiAffinityAndBudgetsFindWhatASearchOfAllPodsWould(t *testing.T) {
	for seed := range uint64(150) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		c := zoned("a1", "a2", "b1", "b2", "c1", "d1")
		namespaces := map[string]map[string]string{}
		for i := range 6 {
			name := fmt.Sprint("ns", i)
			namespaces[name] = d.label(map[string]string{})
			c.Namespaces = append(c.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: namespaces[name]}})
		}
		namespace := func() string { return fmt.Sprint("ns", d.IntN(6)) }
		for i := range 10 {
			pod := c.AddPod(fmt.Sprint("p", i), oneOf(d, c.Nodes...).Name)
			pod.Namespace, pod.Labels = namespace(), d.label(map[string]string{})
			pod.Spec.Affinity = apart(upTo(d, 2, func() corev1.PodAffinityTerm {
				return corev1.PodAffinityTerm{
					LabelSelector: d.selector(), TopologyKey: oneOf(d, host, zone),
					Namespaces: upTo(d, 2, namespace), NamespaceSelector: oneOf(d, nil, d.selector(), &metav1.LabelSelector{}),
				}
			})...)
			c.Budgets = append(c.Budgets, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace(), Name: pod.Name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: oneOf(d, nil, d.selector(), d.selector())},
			})
		}
		avoids := func(pod *corev1.Pod, on string, other *corev1.Pod, otherOn string) bool {
			return pod != other && slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
				inScope := slices.Contains(term.Namespaces, other.Namespace) || selects(term.NamespaceSelector, namespaces[other.Namespace]) ||
					term.Namespaces == nil && term.NamespaceSelector == nil && other.Namespace == pod.Namespace
				return inScope && selects(term.LabelSelector, other.Labels) && c.Node(on).Labels[term.TopologyKey] == c.Node(otherOn).Labels[term.TopologyKey]
			})
		}

		v := viewOf(c)
		for _, pod := range c.Pods {
			budgets := slices.DeleteFunc(slices.Clone(c.Budgets), func(b *policyv1.PodDisruptionBudget) bool {
				return b.Namespace != pod.Namespace || !selects(b.Spec.Selector, pod.Labels)
			})
			if got := v.Budgets(in(v, pod)); !slices.Equal(got, budgets) || v.HasBudget(in(v, pod)) != (len(budgets) > 0) {
				t.Fatalf("seed %d: %s has the budgets %v, want %v", seed, pod.Name, got, budgets)
			}
			for _, node := range v.Nodes() {
				avoiding := slices.ContainsFunc(c.Pods, func(other *corev1.Pod) bool { return avoids(pod, node.Name, other, other.Spec.NodeName) })
				avoided := slices.ContainsFunc(c.Pods, func(other *corev1.Pod) bool { return avoids(other, other.Spec.NodeName, pod, node.Name) })
				reasons, found := v.Fit(in(v, pod), node), v.FirstFit(in(v, pod), []*cluster.Node{node}) != nil
				if gives(reasons, cluster.PodAntiAffinity) != avoiding || gives(reasons, cluster.RepelledByPod) != avoided ||
					found != (!avoiding && !avoided && node.Name != pod.Spec.NodeName) {
					t.Fatalf("seed %d: %s on %s: %v, and FirstFit finds it is %t; want avoiding %t and avoided %t", seed, pod.Name, node.Name, reasons, found, avoiding, avoided)
				}
			}
		}
	}
}

func TestATenantIsKeptOutOfAPoolByAnotherTenantsPodWhichIsNamed(t *testing.T) {
	c := zoned("a1", "a2", "b1", "b2")
	tenant := func(name, node string) *corev1.Pod {
		pod := c.AddPod(name+"-"+node, node, avoiding(corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{}, MismatchLabelKeys: []string{"tenant"}, TopologyKey: zone}))
		pod.Labels["tenant"] = name
		return pod
	}
	pod := tenant("red", "a1")
	tenant("red", "a2")
	tenant("red", "b1")
	tenant("blue", "b2")
	v := viewOf(c)
	wantFit(t, v, pod, "a2")
	want := "its anti-affinity keeps it from default/blue-b2, which is in " + zone + "=b"
	if reasons := v.Fit(in(v, pod), v.Node("b1")); len(reasons) != 2 || reasons[0].String() != want {
		t.Errorf("got %v, want %q and the converse", reasons, want)
	}
	v.Assume(v.Pod("default", "blue-b2"), nil, false)
	wantFit(t, v, pod, "b1")
}
