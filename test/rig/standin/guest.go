package standin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const (
	architecture = "amd64"
	// machineType is an alias, which a VM resolves to MachineType when it starts.
	machineType = "q35"
)

// MachineType is what every running VM's machine is.
const MachineType = "pc-q35-rhel9.8.0"

// VM describes a virtual machine. Its zero values give a migratable VM of one vCPU and 2 GiB in "default".
type VM struct {
	Namespace, Name  string
	VCPUs, MemoryGiB int
	Load             Load
	// Node is where the VM starts. It does not bind later migrations. The default is the scheduler's choice.
	Node string
	// Strategy is the eviction strategy. The default is LiveMigrate, and Unset leaves the field out.
	Strategy kubevirtv1.EvictionStrategy
	// NotMigratable bridges the VM to the pod network.
	NotMigratable bool
	// Hotplug gives the VM a hotplugged volume, and so each of its launchers an attachment pod.
	Hotplug bool
	// Edit, if set, has the last word on the object.
	Edit func(*kubevirtv1.VirtualMachineInstance)
}

// Unset is the Strategy of a VM that follows the KubeVirt resource's.
const Unset kubevirtv1.EvictionStrategy = "unset"

// startNodeAnnotation stands for the history by which a VM came to be on its node.
const startNodeAnnotation = "rig.evenkeel.io/start-node"

// StartVMs creates VMs, and their namespaces, and waits until all of them run.
func (s *StandIn) StartVMs(ctx context.Context, vms ...VM) error {
	var created []*kubevirtv1.VirtualMachineInstance
	for _, spec := range vms {
		vmi := spec.object()
		if !slices.ContainsFunc(created, func(other *kubevirtv1.VirtualMachineInstance) bool { return other.Namespace == vmi.Namespace }) {
			if err := s.CreateNamespace(ctx, vmi.Namespace); err != nil {
				return err
			}
		}
		s.SetVMLoad(vmi.Namespace, vmi.Name, spec.Load)
		if err := s.api.Create(ctx, vmi); err != nil {
			return fmt.Errorf("creating VM %s: %w", vmi.Name, err)
		}
		created = append(created, vmi)
	}
	for _, vmi := range created {
		if err := s.await(ctx, func() bool { return s.vms[vmi.UID] != nil && s.vms[vmi.UID].IsRunning() }); err != nil {
			return fmt.Errorf("waiting for VM %s to run (does it fit a node?): %w", vmi.Name, err)
		}
	}
	return nil
}

// EditVM changes a running VM, as an edit of its VirtualMachine would. Its launcher stays as it is.
func (s *StandIn) EditVM(ctx context.Context, namespace, name string, change func(*kubevirtv1.VirtualMachineInstance)) error {
	return edit(ctx, s, &kubevirtv1.VirtualMachineInstance{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, change)
}

// Placement maps each running VM's namespace/name to the node that its guest is on.
func (s *StandIn) Placement() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	placement := map[string]string{}
	for _, v := range s.vms {
		if v.current != nil && !s.broken(v.current) {
			placement[v.key()] = v.node()
		}
	}
	return placement
}

func (v VM) object() *kubevirtv1.VirtualMachineInstance {
	network := kubevirtv1.DefaultMasqueradeNetworkInterface()
	if v.NotMigratable {
		network = kubevirtv1.DefaultBridgeNetworkInterface()
	}
	vmi := &kubevirtv1.VirtualMachineInstance{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(v.Namespace, metav1.NamespaceDefault), Name: v.Name,
			Labels: map[string]string{}, Annotations: map[string]string{},
		},
		Spec: kubevirtv1.VirtualMachineInstanceSpec{
			Architecture: architecture,
			Networks:     []kubevirtv1.Network{*kubevirtv1.DefaultPodNetwork()},
			Domain: kubevirtv1.DomainSpec{
				CPU:     &kubevirtv1.CPU{Cores: uint32(cmp.Or(v.VCPUs, 1)), Sockets: 1, Threads: 1, Model: kubevirtv1.CPUModeHostModel},
				Memory:  &kubevirtv1.Memory{Guest: resource.NewQuantity(int64(cmp.Or(v.MemoryGiB, 2))*GiB, resource.BinarySI)},
				Machine: &kubevirtv1.Machine{Type: machineType},
				Devices: kubevirtv1.Devices{Interfaces: []kubevirtv1.Interface{*network}},
			},
		},
	}
	if v.Strategy != Unset {
		vmi.Spec.EvictionStrategy = new(cmp.Or(v.Strategy, kubevirtv1.EvictionStrategyLiveMigrate))
	}
	if v.Node != "" {
		vmi.Annotations[startNodeAnnotation] = v.Node
	}
	if v.Hotplug {
		vmi.Spec.Volumes = []kubevirtv1.Volume{{Name: "extra", VolumeSource: kubevirtv1.VolumeSource{
			DataVolume: &kubevirtv1.DataVolumeSource{Name: v.Name + "-extra", Hotpluggable: true},
		}}}
	}
	if v.Edit != nil {
		v.Edit(vmi)
	}
	return vmi
}

func cpuOf(vmi *kubevirtv1.VirtualMachineInstance) *kubevirtv1.CPU {
	return cmp.Or(vmi.Spec.Domain.CPU, &kubevirtv1.CPU{})
}

func vCPUs(vmi *kubevirtv1.VirtualMachineInstance) int64 {
	cpu := cpuOf(vmi)
	return int64(max(1, cpu.Cores) * max(1, cpu.Sockets) * max(1, cpu.Threads))
}

func guestMemory(vmi *kubevirtv1.VirtualMachineInstance) int64 {
	if memory := vmi.Spec.Domain.Memory; memory != nil && memory.Guest != nil {
		return memory.Guest.Value()
	}
	return vmi.Spec.Domain.Resources.Requests.Memory().Value()
}

// showSize records in the status the size that the guest has, which is its spec's once it has started or migrated.
func showSize(vmi *kubevirtv1.VirtualMachineInstance) {
	cpu := cpuOf(vmi)
	vmi.Status.CurrentCPUTopology = &kubevirtv1.CPUTopology{Sockets: cpu.Sockets, Cores: cpu.Cores, Threads: cpu.Threads}
	vmi.Status.Memory = &kubevirtv1.MemoryStatus{GuestCurrent: resource.NewQuantity(guestMemory(vmi), resource.BinarySI)}
}

func hotplugged(volume kubevirtv1.Volume) bool {
	return volume.DataVolume != nil && volume.DataVolume.Hotpluggable ||
		volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.Hotpluggable
}

func migratability(vmi *kubevirtv1.VirtualMachineInstance) kubevirtv1.VirtualMachineInstanceCondition {
	c := kubevirtv1.VirtualMachineInstanceCondition{Type: kubevirtv1.VirtualMachineInstanceIsMigratable, Status: corev1.ConditionFalse}
	switch devices := vmi.Spec.Domain.Devices; {
	case len(devices.HostDevices)+len(devices.GPUs) > 0:
		c.Reason, c.Message = kubevirtv1.VirtualMachineInstanceReasonHostDeviceNotMigratable, "VMI uses a PCI host device"
	case len(devices.Interfaces) == 0 && ptr.Deref(devices.AutoattachPodInterface, true),
		slices.ContainsFunc(devices.Interfaces, func(i kubevirtv1.Interface) bool { return i.Bridge != nil }):
		c.Reason, c.Message = kubevirtv1.VirtualMachineInstanceReasonInterfaceNotMigratable, "cannot migrate VMI which does not use masquerade to connect to the pod network"
	default:
		c.Status = corev1.ConditionTrue
	}
	return c
}
