package plugins_test

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// oracle is a strategy's goal, stated the slow and obvious way for the clusters of randomCluster. It says whether the pod
// is misplaced, and on which nodes it would be better off, fit aside. start is the cluster before any move.
type oracle func(start, now *cluster.View, pod *cluster.Pod) (misplaced bool, better func(*cluster.Node) bool)

func anywhere(*cluster.Node) bool { return true }

func present(v *cluster.View, keep func(*cluster.Pod) bool) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(v.Pods()), func(p *cluster.Pod) bool {
		return p.Node() == nil || !p.Active() || p.Terminating() || !keep(p)
	})
}

func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}

func tainted(pod *cluster.Pod, node *cluster.Node, effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == effect && !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key })
	})
}

func welcomes(pod *cluster.Pod, node *cluster.Node) bool {
	return !tainted(pod, node, corev1.TaintEffectPreferNoSchedule) || tainted(pod, pod.Node(), corev1.TaintEffectPreferNoSchedule)
}

func allows(pod *cluster.Pod, node *cluster.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod.Pod).Match(node.Node)
	return matches
}

func antiAffinityTerms(pod *cluster.Pod) []corev1.PodAffinityTerm {
	if anti := pod.Spec.Affinity.PodAntiAffinity; anti != nil {
		return anti.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func clashes(v *cluster.View, pod, peer *cluster.Pod) bool {
	return peer != pod && slices.ContainsFunc(antiAffinityTerms(pod), func(term corev1.PodAffinityTerm) bool {
		covered := term.NamespaceSelector == nil && peer.Namespace == pod.Namespace || selects(term.NamespaceSelector, v.Namespace(peer.Namespace).Labels)
		return covered && selects(term.LabelSelector, peer.Labels) && peer.Node().Labels[term.TopologyKey] == pod.Node().Labels[term.TopologyKey]
	})
}

func antiAffinityOracle(_, v *cluster.View, pod *cluster.Pod) (bool, func(*cluster.Node) bool) {
	return len(present(v, func(peer *cluster.Pod) bool { return clashes(v, pod, peer) })) > 0, anywhere
}

func nodeAffinityOracle(_, v *cluster.View, pod *cluster.Pod) (bool, func(*cluster.Node) bool) {
	affinity := pod.Spec.Affinity.NodeAffinity
	if affinity == nil || affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return !allows(pod, pod.Node()), anywhere
	}
	liked := func(node *cluster.Node) bool {
		return node.Labels["disk"] == affinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference.MatchExpressions[0].Values[0]
	}
	return !liked(pod.Node()) && slices.ContainsFunc(v.Nodes(), liked), func(node *cluster.Node) bool { return liked(node) && welcomes(pod, node) }
}

func duplicatesOracle(_, v *cluster.View, pod *cluster.Pod) (bool, func(*cluster.Node) bool) {
	replicas := present(v, func(p *cluster.Pod) bool { return p.Workload() == pod.Workload() })
	held, pool := map[*cluster.Node]int{}, 0
	for _, replica := range replicas {
		held[replica.Node()]++
	}
	for _, node := range v.Nodes() {
		if allows(pod, node) && !tainted(pod, node, corev1.TaintEffectNoSchedule) {
			pool++
		}
	}
	share := (len(replicas) + pool - 1) / max(pool, 1)
	return pool > 1 && held[pod.Node()] > share, func(node *cluster.Node) bool { return held[node] < share && welcomes(pod, node) }
}

func domainCounts(v *cluster.View, pod *cluster.Pod, constraint corev1.TopologySpreadConstraint) map[string]int {
	counts := map[string]int{}
	for _, node := range v.Nodes() {
		if allows(pod, node) {
			counts[node.Labels[constraint.TopologyKey]] += len(present(v, func(p *cluster.Pod) bool {
				return p.Node() == node && p.Namespace == pod.Namespace && selects(constraint.LabelSelector, p.Labels)
			}))
		}
	}
	return counts
}

func spreadOracle(_, v *cluster.View, pod *cluster.Pod) (bool, func(*cluster.Node) bool) {
	if !allows(pod, pod.Node()) {
		return false, anywhere
	}
	constraints := pod.Spec.TopologySpreadConstraints
	skewed := slices.DeleteFunc(slices.Clone(constraints), func(c corev1.TopologySpreadConstraint) bool {
		counts := domainCounts(v, pod, c)
		return counts[pod.Node().Labels[c.TopologyKey]]-slices.Min(slices.Collect(maps.Values(counts))) <= int(c.MaxSkew)
	})
	return len(skewed) > 0, func(node *cluster.Node) bool {
		worsens := func(c corev1.TopologySpreadConstraint) bool {
			counts, from, to := domainCounts(v, pod, c), pod.Node().Labels[c.TopologyKey], node.Labels[c.TopologyKey]
			downhill := from == to || counts[to] < counts[from]
			counts[from]--
			counts[to]++
			sizes := slices.Collect(maps.Values(counts))
			return !downhill && slices.Max(sizes)-slices.Min(sizes) > int(c.MaxSkew)
		}
		return slices.ContainsFunc(skewed, func(c corev1.TopologySpreadConstraint) bool {
			counts, hard := domainCounts(v, pod, c), c.WhenUnsatisfiable == corev1.DoNotSchedule
			return counts[node.Labels[c.TopologyKey]]+2 <= counts[pod.Node().Labels[c.TopologyKey]] && (hard || welcomes(pod, node)) &&
				!slices.ContainsFunc(constraints, func(other corev1.TopologySpreadConstraint) bool {
					return (!hard || other.WhenUnsatisfiable == corev1.DoNotSchedule) && worsens(other)
				})
		})
	}
}

// The bounds that both utilization strategies are given, in millicores of a node's 10,000.
const lowBound, highBound = 3000, 6000

func requested(v *cluster.View, node *cluster.Node) int64 {
	return v.Node(node.Name).Requested(corev1.ResourceCPU)
}

func packingOracle(start, _ *cluster.View, pod *cluster.Pod) (bool, func(*cluster.Node) bool) {
	here := lasting(start, pod.Node())
	return here <= lowBound, func(node *cluster.Node) bool {
		there := lasting(start, node)
		return (there > here || there == here && node.Name < pod.Node().Name) && welcomes(pod, node)
	}
}

// lasting is a node's requests without those of the pods that are being deleted.
func lasting(v *cluster.View, node *cluster.Node) (sum int64) {
	for _, pod := range present(v, func(p *cluster.Pod) bool { return p.Node().Name == node.Name }) {
		sum += pod.Request(corev1.ResourceCPU)
	}
	return sum
}

func balanceOracle(start, now *cluster.View, pod *cluster.Pod) (bool, func(*cluster.Node) bool) {
	return lasting(now, pod.Node()) > highBound, func(node *cluster.Node) bool {
		return lasting(start, node) <= lowBound && lasting(now, node)+pod.Request(corev1.ResourceCPU) <= highBound && welcomes(pod, node)
	}
}
