package standin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// Node describes a worker that can run VMs.
type Node struct {
	Name string
	// Cores defaults to 32, and MemoryGiB to four a core.
	Cores, MemoryGiB int
	// CPUModel is the host's CPU, and the only one that it can host. The default is Icelake-Server.
	CPUModel string
	// Labels add to, or replace, the usual ones.
	Labels   map[string]string
	Taints   []corev1.Taint
	Cordoned bool
}

// Host is the machine behind a node, as its exporters show it.
type Host struct {
	// Background is the load that belongs to no pod.
	Background Load
	// CPUPressure and IOPressure, from 0 to 1, are floors under what the load causes, as a throttled pod's waiting is.
	CPUPressure, IOPressure float64
	// PSIOff leaves out the pressure series, and Silent leaves out every series.
	PSIOff, Silent bool
	// Instance is node_exporter's instance label. The default is the node's name.
	Instance string
}

type host struct {
	Host
	node *corev1.Node
	dead bool
	// Seconds since boot: busy and idle per core, and waiting for each resource.
	busy, idle, cpuWait, memoryWait, ioWait float64
}

func (h *host) cores() float64  { return h.node.Status.Capacity.Cpu().AsApproximateFloat64() }
func (h *host) memory() float64 { return h.node.Status.Capacity.Memory().AsApproximateFloat64() }

// AddNodes registers ready nodes.
func (s *StandIn) AddNodes(ctx context.Context, nodes ...Node) error {
	for _, node := range nodes {
		if err := s.api.Create(ctx, node.object()); err != nil {
			return fmt.Errorf("adding node %s: %w", node.Name, err)
		}
		if err := s.await(ctx, func() bool { return s.hosts[node.Name] != nil }); err != nil {
			return fmt.Errorf("waiting for node %s: %w", node.Name, err)
		}
	}
	return nil
}

func (n Node) object() *corev1.Node {
	cores, model := cmp.Or(n.Cores, 32), cmp.Or(n.CPUModel, "Icelake-Server")
	labels := map[string]string{
		corev1.LabelHostname: n.Name, corev1.LabelArchStable: architecture, corev1.LabelOSStable: "linux",
		"node-role.kubernetes.io/worker":                   "",
		kubevirtv1.NodeSchedulable:                         "true",
		kubevirtv1.CPUManager:                              "true",
		kubevirtv1.SupportedMachineTypeLabel + machineType: "true",
		kubevirtv1.SupportedMachineTypeLabel + MachineType: "true",
		kubevirtv1.CPUModelVendorLabel + "Intel":           "true",
		kubevirtv1.CPUModelLabel + model:                   "true",
		kubevirtv1.HostModelCPULabel + model:               "true",
		kubevirtv1.SupportedHostModelMigrationCPU + model:  "true",
		kubevirtv1.HostModelRequiredFeaturesLabel + "vmx":  "true",
		kubevirtv1.CPUFeatureLabel + "vmx":                 "true",
	}
	maps.Copy(labels, n.Labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(cores), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(cmp.Or(n.MemoryGiB, 4*cores))*GiB, resource.BinarySI),
		corev1.ResourcePods:   resource.MustParse("250"),
	}
	for _, device := range devices {
		capacity[device] = resource.MustParse("1000")
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: n.Taints, Unschedulable: n.Cordoned},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity, Conditions: readiness(corev1.ConditionTrue),
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: n.Name}},
		},
	}
}

func readiness(status corev1.ConditionStatus) []corev1.NodeCondition {
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}}
}

func named(node string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}} }

// EditNode changes a node's labels, annotations or spec, and loses no concurrent write.
func (s *StandIn) EditNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	return edit(ctx, s, named(name), change)
}

// Cordon cordons or uncordons nodes.
func (s *StandIn) Cordon(ctx context.Context, cordoned bool, nodes ...string) error {
	for _, name := range nodes {
		if err := s.EditNode(ctx, name, func(n *corev1.Node) { n.Spec.Unschedulable = cordoned }); err != nil {
			return err
		}
	}
	return nil
}

// TuneHost changes the machine behind a node from now on.
func (s *StandIn) TuneHost(node string, change func(*Host)) error {
	return s.changeHost(node, func(h *host) { change(&h.Host) })
}

func (s *StandIn) changeHost(node string, change func(*host)) error {
	err := fmt.Errorf("there is no node %q", node)
	s.locked(func() {
		if h := s.hosts[node]; h != nil {
			s.count(time.Now())
			change(h)
			err = nil
		}
	})
	return err
}

// KillNode cuts a node's power: its exporters fall silent, its VMs are lost, migrations
// to it fail, and it is marked unreachable as the node lifecycle controller would.
func (s *StandIn) KillNode(ctx context.Context, name string) error {
	if err := s.changeHost(name, func(h *host) { h.dead = true }); err != nil {
		return err
	}
	if err := editStatus(ctx, s, named(name), func(n *corev1.Node) { n.Status.Conditions = readiness(corev1.ConditionUnknown) }); err != nil {
		return err
	}
	return s.EditNode(ctx, name, func(n *corev1.Node) {
		n.Labels[kubevirtv1.NodeSchedulable] = "false"
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
	})
}

func (s *StandIn) sawNode(node *corev1.Node, gone bool) {
	h := s.hosts[node.Name]
	if h == nil {
		s.count(time.Now())
		// Prometheus extrapolates a counter that starts near zero differently from an old one.
		const uptime = 3600
		h = &host{node: named(node.Name), busy: uptime, idle: uptime, cpuWait: 1, memoryWait: 1, ioWait: 1}
		s.hosts[node.Name] = h
	}
	note := func(these, absentFrom []corev1.Taint, added bool) {
		for _, taint := range these {
			if !slices.ContainsFunc(absentFrom, func(t corev1.Taint) bool { return t.MatchTaint(&taint) && t.Value == taint.Value }) {
				s.ledger.Taints = append(s.ledger.Taints, TaintChange{At: time.Now(), Node: node.Name, Taint: taint, Added: added})
			}
		}
	}
	note(h.node.Spec.Taints, node.Spec.Taints, false)
	note(node.Spec.Taints, h.node.Spec.Taints, true)
	h.node = node
	if gone {
		delete(s.hosts, node.Name)
	}
}

func (s *StandIn) alive(node string) bool { return s.hosts[node] != nil && !s.hosts[node].dead }
