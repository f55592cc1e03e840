// Package synthetic makes large clusters of objects with the bulk of real ones.
// The same size always gives the same cluster.
package synthetic

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	namespaces = 100
	replicas   = 10
)

// Now is the clusters' time. Their objects are a day older.
var Now = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)

// Policy runs five strategies, with nodeFit and no limit. It is valid for kubernetes-sigs/descheduler too.
const Policy = `apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: scale
  pluginConfig:
  - {name: DefaultEvictor, args: {nodeFit: true}}
  - {name: RemovePodsViolatingInterPodAntiAffinity, args: {}}
  - {name: RemovePodsViolatingNodeTaints, args: {}}
  - {name: RemoveDuplicates, args: {}}
  - {name: RemovePodsViolatingTopologySpreadConstraint, args: {}}
  - {name: LowNodeUtilization, args: {thresholds: {cpu: 20, memory: 20}, targetThresholds: {cpu: 60, memory: 60}}}
  plugins:
    deschedule: {enabled: [RemovePodsViolatingInterPodAntiAffinity, RemovePodsViolatingNodeTaints]}
    balance: {enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization]}
`

// Limit is the line that, added to Policy, allows 50 evictions a cycle.
const Limit = "maxNoOfPodsToEvictTotal: 50\n"

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func namespaceName(i int) string { return fmt.Sprintf("team-%02d", i%namespaces) }

// placePods returns a node's name for each pod, shuffled. Every ten nodes get the counts in turn.
func placePods(r *rand.Rand, nodes int, counts [10]int) []string {
	var names []string
	for i := range nodes {
		for range counts[i%len(counts)] {
			names = append(names, nodeName(i))
		}
	}
	r.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

// podCounts makes one node in ten hot and one nearly empty.
var podCounts = [10]int{57, 3, 30, 30, 30, 30, 30, 30, 30, 30}

func newNamespace(r *rand.Rand, name string) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: meta(r, "", name), Status: corev1.NamespaceStatus{Phase: corev1.NamespaceActive}}
	namespace.Labels[corev1.LabelMetadataName] = name
	return namespace
}

func infrastructure(r *rand.Rand, nodes int, yield func(runtime.Object) bool) bool {
	for i := range namespaces {
		if !yield(newNamespace(r, namespaceName(i))) {
			return false
		}
	}
	for i := range nodes {
		if !yield(node(r, i)) {
			return false
		}
	}
	return true
}

// Pods yields namespaces, nodes and then 30 pods a node, in workloads of ten, placed at random. One node in ten
// is hot and one nearly empty. One workload in ten has required anti-affinity, and one a spread over zones.
func Pods(nodes int) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		r := rand.New(rand.NewPCG(1, 0))
		if !infrastructure(r, nodes, yield) {
			return
		}
		var template *corev1.Pod
		for i, host := range placePods(r, nodes, podCounts) {
			if w := i / replicas; i%replicas == 0 {
				template = workload(r, namespaceName(w/10+w), fmt.Sprint("app-", w))
				addUsualRules(template, w)
			}
			if !yield(replica(r, template, i, host)) {
				return
			}
		}
	}
}

// Swarm yields one workload with required anti-affinity, and with as many replicas as there are nodes, placed at random.
func Swarm(nodes int) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		r := rand.New(rand.NewPCG(2, 0))
		template := workload(r, namespaceName(0), "swarm")
		keepApart(template)
		for i := range nodes {
			if !yield(replica(r, template, i, nodeName(r.IntN(nodes)))) {
				return
			}
		}
	}
}

// addUsualRules gives one workload in ten anti-affinity, and one a spread over zones.
func addUsualRules(template *corev1.Pod, w int) {
	switch w % 10 {
	case 0:
		keepApart(template)
	case 1:
		template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: replicasOf(template),
		}}
	}
}

func replicasOf(pod *corev1.Pod) *metav1.LabelSelector { return equals("app", pod.Labels["app"]) }

func keepApart(pod *corev1.Pod) {
	addAntiAffinity(pod, corev1.PodAffinityTerm{LabelSelector: replicasOf(pod), TopologyKey: corev1.LabelHostname})
}

func addAntiAffinity(pod *corev1.Pod, term corev1.PodAffinityTerm) {
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{}}
	}
	terms := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, term)
}

// Collect returns a snapshot of the objects, each first put through prepare. As from a cache, they are in no order.
func Collect(prepare func(runtime.Object), sources ...iter.Seq[runtime.Object]) *cluster.Snapshot {
	s := &cluster.Snapshot{Time: Now}
	for _, source := range sources {
		for object := range source {
			prepare(object)
			switch object := object.(type) {
			case *corev1.Namespace:
				s.Namespaces = append(s.Namespaces, object)
			case *corev1.Node:
				s.Nodes = append(s.Nodes, object)
			case *corev1.Pod:
				s.Pods = append(s.Pods, object)
			case *policyv1.PodDisruptionBudget:
				s.Budgets = append(s.Budgets, object)
			case *corev1.PersistentVolumeClaim:
				s.Claims = append(s.Claims, object)
			case *corev1.PersistentVolume:
				s.Volumes = append(s.Volumes, object)
			case *kubevirtv1.VirtualMachineInstance:
				s.VMIs = append(s.VMIs, object)
			}
		}
	}
	shuffle(s.Nodes)
	shuffle(s.Pods)
	shuffle(s.VMIs)
	return s
}

func shuffle[T any](items []T) {
	rand.New(rand.NewPCG(3, 0)).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
