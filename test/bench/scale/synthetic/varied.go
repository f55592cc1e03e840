package synthetic

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Shape is a way in which a cluster's workloads differ from one another.
type Shape string

// The shapes. All but Plain have as many distinct selectors as they have pods, workloads or pools.
const (
	Plain Shape = "plain"
	// OwnRules gives each pod a label, a toleration, a node affinity and an anti-affinity of its own.
	OwnRules Shape = "own rules"
	// Tenants keeps each tenant to a pool of two nodes, by anti-affinity with mismatchLabelKeys.
	Tenants Shape = "tenants"
	// OwnNamespaces gives each workload a namespace, and anti-affinity with a namespaceSelector.
	OwnNamespaces Shape = "own namespaces"
	// OwnBudgets gives each workload a disruption budget, all in one namespace.
	OwnBudgets Shape = "own budgets"
)

const (
	variedReplicas = 3
	poolLabel      = "example.com/pool"
)

// Objects yields a cluster like that of Pods, but in workloads of three that differ as the shape says.
func (s Shape) Objects(nodes int) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		r := rand.New(rand.NewPCG(4, 0))
		pools := map[string]string{}
		if !infrastructure(r, nodes, func(object runtime.Object) bool {
			if node, ok := object.(*corev1.Node); ok {
				pools[node.Name] = fmt.Sprint("pool-", len(pools)/2)
				node.Labels[poolLabel] = pools[node.Name]
			}
			return yield(object)
		}) {
			return
		}
		placement := placePods(r, nodes, podCounts)
		if s == Tenants {
			// This puts all of a workload's replicas in one pool.
			slices.Sort(placement)
		}
		var template *corev1.Pod
		for i, node := range placement {
			if i%variedReplicas == 0 {
				var companion runtime.Object
				if template, companion = s.workload(r, i/variedReplicas, pools[node]); companion != nil && !yield(companion) {
					return
				}
			}
			pod := replica(r, template, i, node)
			if s == OwnRules {
				giveOwnRules(pod, i, nodes)
			}
			if !yield(pod) {
				return
			}
		}
	}
}

// workload returns the template of the wth workload, and the namespace or budget that comes with it, if any.
func (s Shape) workload(r *rand.Rand, w int, pool string) (*corev1.Pod, runtime.Object) {
	app := fmt.Sprint("app-", w)
	template := workload(r, namespaceName(w/10+w), app)
	addUsualRules(template, w)
	switch s {
	case Tenants:
		template.Labels["tenant"] = pool
		addAntiAffinity(template, corev1.PodAffinityTerm{
			LabelSelector: exists("tenant"), MismatchLabelKeys: []string{"tenant"}, NamespaceSelector: &metav1.LabelSelector{}, TopologyKey: poolLabel,
		})
	case OwnNamespaces:
		namespace := newNamespace(r, app)
		namespace.Labels["division"] = fmt.Sprint(w % 5)
		template.Namespace, template.Labels["tier"] = app, "web"
		// One selects a few pods in many namespaces, and the other a common label in one.
		term := corev1.PodAffinityTerm{LabelSelector: replicasOf(template), NamespaceSelector: equals("division", namespace.Labels["division"]), TopologyKey: corev1.LabelHostname}
		if w%2 == 0 {
			term.LabelSelector, term.NamespaceSelector = equals("tier", "web"), equals(corev1.LabelMetadataName, app)
		}
		addAntiAffinity(template, term)
		return template, namespace
	case OwnBudgets:
		template.Namespace = namespaceName(0)
		return template, &policyv1.PodDisruptionBudget{
			ObjectMeta: meta(r, template.Namespace, app),
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: replicasOf(template), MaxUnavailable: new(intstr.FromInt32(1))},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1, CurrentHealthy: variedReplicas, DesiredHealthy: variedReplicas - 1, ExpectedPods: variedReplicas},
		}
	default:
	}
	return template, nil
}

// giveOwnRules makes the ith pod's selectors differ from all others, in turn by a value and by a key.
func giveOwnRules(pod *corev1.Pod, i, nodes int) {
	own := fmt.Sprint("own-", i)
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: own, Operator: corev1.TolerationOpExists})
	peers := equals("id", own)
	if i%2 == 0 {
		pod.Labels["id"] = own
	} else {
		pod.Labels[own], peers = "true", exists(own)
	}
	addAntiAffinity(pod, corev1.PodAffinityTerm{LabelSelector: peers, TopologyKey: corev1.LabelHostname})
	requirement := []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: []string{nodeName(i % nodes), own}},
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"zone-0", "zone-1", "zone-2", own}},
		{Key: own, Operator: corev1.NodeSelectorOpDoesNotExist},
	}[i%3]
	pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}},
	}}
}

func equals(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func exists(key string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}}
}
