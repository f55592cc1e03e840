// Package frameworktest builds small clusters and runs the real planner on them,
// for the tests of built-in plugins and of anybody else's.
package frameworktest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Cluster is a snapshot under construction. Each method adds an object that is
// a day old and returns it, so that a test can change whatever else it likes.
type Cluster struct {
	cluster.Snapshot
	// AllowFailures leaves a plugin's failure in the result, for a test that expects one.
	AllowFailures bool

	readings readings
	// planner made the last plan.
	planner *framework.Planner
}

// NewCluster returns a cluster with a fixed time and the named nodes.
func NewCluster(nodes ...string) *Cluster {
	c := &Cluster{}
	c.Time = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	for _, name := range nodes {
		c.AddNode(name)
	}
	return c
}

func (c *Cluster) dayAgo() time.Time { return c.Time.Add(-24 * time.Hour) }

// AddNode adds a ready node of 10 cores and 100Gi.
func (c *Cluster) AddNode(name string) *corev1.Node {
	node := fixture.Node(name, Resources("10", "100Gi"), c.dayAgo())
	c.Nodes = append(c.Nodes, node)
	return node
}

// Node returns the node of that name, and panics if there is none.
func (c *Cluster) Node(name string) *corev1.Node {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	panic("the test cluster has no node " + name)
}

// AddPod adds a running, ready pod in the namespace "default". It requests 100m and
// 100Mi, and is the only replica of a ReplicaSet, unless the options say otherwise.
func (c *Cluster) AddPod(name, node string, options ...PodOption) *corev1.Pod {
	pod := fixture.Pod(metav1.NamespaceDefault, name, node, Resources("100m", "100Mi"), c.dayAgo())
	fixture.Own(pod, "apps/v1", "ReplicaSet", name)
	c.addPod(pod, options)
	return pod
}

// AddReplicas adds one pod for each of the nodes, named "NAME-0" onwards, with one owner and the label app=NAME.
func (c *Cluster) AddReplicas(name string, nodes []string, options ...PodOption) []*corev1.Pod {
	options = slices.Concat([]PodOption{OwnedBy("ReplicaSet", name), Labelled("app", name)}, options)
	pods := make([]*corev1.Pod, len(nodes))
	for i, node := range nodes {
		pods[i] = c.AddPod(fmt.Sprintf("%s-%d", name, i), node, options...)
	}
	return pods
}

func (c *Cluster) addPod(pod *corev1.Pod, options []PodOption) {
	for _, option := range options {
		option(pod)
	}
	c.Pods = append(c.Pods, pod)
	if !slices.ContainsFunc(c.Namespaces, func(n *corev1.Namespace) bool { return n.Name == pod.Namespace }) {
		namespace := &corev1.Namespace{ObjectMeta: fixture.Meta("Namespace", "", pod.Namespace, c.dayAgo())}
		namespace.Labels[corev1.LabelMetadataName] = pod.Namespace
		c.Namespaces = append(c.Namespaces, namespace)
	}
}

// VM is a VM's two objects.
type VM struct {
	VMI *kubevirtv1.VirtualMachineInstance
	Pod *corev1.Pod
}

// AddVM adds a running VM of 1 core and 2Gi that can live-migrate. The options apply to its launcher pod, "virt-launcher-NAME".
func (c *Cluster) AddVM(name, node string, options ...PodOption) VM {
	vmi := fixture.VMI(metav1.NamespaceDefault, name, node, 1, resource.MustParse("2Gi"), c.dayAgo())
	pod := fixture.Launcher(vmi, "virt-launcher-"+name, node, Resources("100m", "2Gi"), c.dayAgo())
	c.addPod(pod, options)
	vmi.Namespace, vmi.UID = pod.Namespace, pod.OwnerReferences[0].UID
	vmi.Spec.Domain.Memory.Guest = pod.Spec.Containers[0].Resources.Requests.Memory()
	c.VMIs = append(c.VMIs, vmi)
	return VM{VMI: vmi, Pod: pod}
}

// AddMigration adds somebody's running migration of a VM, ten seconds old, with its target pod on a node or, given "", pending.
func (c *Cluster) AddMigration(vm VM, to string) *kubevirtv1.VirtualMachineInstanceMigration {
	migration := fixture.Migration(vm.VMI, fmt.Sprintf("%s-%d", vm.VMI.Name, len(c.Migrations)), c.Time.Add(-10*time.Second))
	if to == "" {
		migration.Status.Phase = kubevirtv1.MigrationScheduling
	}
	c.Migrations = append(c.Migrations, migration)
	c.addPod(fixture.Target(vm.VMI, migration, to, vm.Pod.Spec.Containers[0].Resources.Requests), nil)
	return migration
}

// AddBudget adds a disruption budget over the pods labelled app=NAME in "default", that allows so many evictions.
func (c *Cluster) AddBudget(name string, allowed int32) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: fixture.Meta("Budget", metav1.NamespaceDefault, name, c.dayAgo())}
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	budget.Status.DisruptionsAllowed = allowed
	c.Budgets = append(c.Budgets, budget)
	return budget
}

// AddObject adds an object of a further kind, such as a custom resource, given as YAML. Only a plugin that declares the kind sees it.
func (c *Cluster) AddObject(t testing.TB, kind schema.GroupVersionResource, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatalf("an object of %s: %v", kind.Resource, err)
	}
	if c.Extra == nil {
		c.Extra = map[cluster.Resource][]*unstructured.Unstructured{}
	}
	key := cluster.ResourceOf(kind)
	c.Extra[key] = append(c.Extra[key], object)
	return object
}

// Resources returns a list of CPU and memory, and panics if either is no quantity.
func Resources(cpu, memory string) corev1.ResourceList {
	return fixture.Resources(resource.MustParse(cpu), resource.MustParse(memory))
}

// PodOption changes a pod as it is added.
type PodOption func(*corev1.Pod)

// Requesting sets the pod's requests.
func Requesting(cpu, memory string) PodOption {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = Resources(cpu, memory) }
}

// Labelled adds a label.
func Labelled(key, value string) PodOption {
	return func(pod *corev1.Pod) { pod.Labels[key] = value }
}

// Annotated adds an annotation.
func Annotated(key, value string) PodOption {
	return func(pod *corev1.Pod) { pod.Annotations[key] = value }
}

// WithPriority sets the pod's priority.
func WithPriority(priority int32) PodOption {
	return func(pod *corev1.Pod) { pod.Spec.Priority = &priority }
}

// OwnedBy replaces the pod's owner. Pods of one namespace with the same owner are one workload.
func OwnedBy(kind, name string) PodOption {
	return func(pod *corev1.Pod) { fixture.Own(pod, "apps/v1", kind, name) }
}

// InNamespace puts the pod, and its owner, in another namespace.
func InNamespace(namespace string) PodOption {
	return func(pod *corev1.Pod) {
		pod.Namespace = namespace
		pod.UID = fixture.Meta("Pod", namespace, pod.Name, time.Time{}).UID
		for _, owner := range pod.OwnerReferences {
			fixture.Own(pod, owner.APIVersion, owner.Kind, owner.Name)
		}
	}
}
