package cluster_test

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestAVMFitsOnlyWhereItsTargetPodWould(t *testing.T) {
	label := func(c *ft.Cluster, key string, nodes ...string) {
		for _, node := range nodes {
			c.Node(node).Labels[key] = "true"
		}
	}
	taint := func(c *ft.Cluster, key string, nodes ...string) {
		for _, node := range nodes {
			c.Node(node).Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	leaving := func(c *ft.Cluster, cpu, onA2, onB1 string) {
		maps.Copy(c.Node("a2").Status.Allocatable, ft.Resources(cpu, onA2))
		maps.Copy(c.Node("b1").Status.Allocatable, ft.Resources(cpu, onB1))
	}
	for name, test := range map[string]struct {
		edit func(*ft.Cluster, ft.VM)
		want cluster.Code
	}{
		"its selector": {func(_ *ft.Cluster, vm ft.VM) { vm.VMI.Spec.NodeSelector = map[string]string{zone: "a"} }, cluster.NodeSelectorMismatch},
		"the cluster's selector": {func(c *ft.Cluster, _ ft.VM) {
			c.KubeVirt.Resource = &kubevirtv1.KubeVirt{ObjectMeta: metav1.ObjectMeta{Name: "kubevirt"}}
			c.KubeVirt.Resource.Spec.Configuration.DeveloperConfiguration = &kubevirtv1.DeveloperConfiguration{NodeSelectors: map[string]string{zone: "a"}}
		}, cluster.NodeSelectorMismatch},
		"its namespace's selector": {func(c *ft.Cluster, _ ft.VM) { c.Namespaces[0].Annotations["openshift.io/node-selector"] = zone + "=a" }, cluster.NodeSelectorMismatch},
		"a selector that admission gives every launcher": {func(c *ft.Cluster, vm ft.VM) {
			vm.Pod.Spec.NodeSelector[zone], c.AddVM("other", "a1").Pod.Spec.NodeSelector[zone] = "a", "a"
		}, cluster.NodeSelectorMismatch},
		"the default selector, though it is alone in its namespace": {func(c *ft.Cluster, vm ft.VM) {
			vm.Pod.Spec.NodeSelector[zone], c.AddVM("other", "a1", ft.InNamespace("other")).Pod.Spec.NodeSelector[zone] = "a", "a"
		}, cluster.NodeSelectorMismatch},
		"the toleration for its extended resource": {func(c *ft.Cluster, vm ft.VM) {
			const sriov = "example.com/sriov"
			taint(c, sriov, "a1", "a2")
			taint(c, "others", "b1")
			for _, node := range c.Nodes {
				node.Status.Allocatable[sriov] = resource.MustParse("8")
			}
			c.AddVM("other", "b1")
			needing(sriov, "1")(vm.Pod)
			vm.Pod.Spec.Tolerations = []corev1.Toleration{{Key: sriov, Operator: corev1.TolerationOpExists}}
		}, cluster.UntoleratedTaint},
		"no selector that was removed from it": {func(c *ft.Cluster, vm ft.VM) {
			other := c.AddVM("other", "a1")
			vm.Pod.Spec.NodeSelector[host], vm.Pod.Spec.NodeSelector["disk"], other.Pod.Spec.NodeSelector["disk"] = "a1", "ssd", "ssd"
			other.VMI.Spec.NodeSelector, c.Node("b1").Spec.Unschedulable = map[string]string{"disk": "ssd"}, true
		}, cluster.NodeCordoned},
		"a toleration added on admission": {func(c *ft.Cluster, vm ft.VM) {
			taint(c, "vms", "a1", "a2")
			taint(c, "others", "b1")
			vm.Pod.Spec.Tolerations = []corev1.Toleration{{Key: "vms", Operator: corev1.TolerationOpExists}}
		}, cluster.UntoleratedTaint},
		"no toleration that was removed from it": {func(c *ft.Cluster, vm ft.VM) {
			taint(c, "vms", "b1")
			c.AddVM("other", "a1")
			vm.Pod.Spec.Tolerations = []corev1.Toleration{{Key: "vms", Operator: corev1.TolerationOpExists}}
		}, cluster.UntoleratedTaint},
		"its machine type, not the alias": {func(c *ft.Cluster, vm ft.VM) {
			vm.Pod.Spec.NodeSelector[kubevirtv1.SupportedMachineTypeLabel+"q35"], vm.VMI.Status.Machine = "true", &kubevirtv1.Machine{Type: "pc-q35-9"}
			label(c, kubevirtv1.SupportedMachineTypeLabel+"q35", "a1", "b1")
			label(c, kubevirtv1.SupportedMachineTypeLabel+"pc-q35-9", "a1", "a2")
		}, cluster.NodeSelectorMismatch},
		"every feature that was passed through": {func(c *ft.Cluster, vm ft.VM) {
			vm.VMI.Spec.Domain.CPU.Model = kubevirtv1.CPUModeHostPassthrough
			label(c, kubevirtv1.CPUFeatureLabel+"aes", "a1", "a2", "b1")
			label(c, kubevirtv1.CPUFeatureLabel+"avx512f", "a1", "a2")
			label(c, kubevirtv1.CPUFeatureLabel+"amx", "a2")
		}, cluster.CPUMismatch},
		"hotplugged memory": {func(c *ft.Cluster, vm ft.VM) {
			vm.VMI.Spec.Domain.Memory.Guest = new(resource.MustParse("8Gi"))
			leaving(c, "10", "8500Mi", "8400Mi")
		}, cluster.InsufficientRoom},
		"less hotplugged memory than its overhead": {func(c *ft.Cluster, vm ft.VM) {
			needing(corev1.ResourceMemory, "2316Mi")(vm.Pod)
			vm.VMI.Spec.Domain.Memory.Guest = new(resource.MustParse("2304Mi"))
			vm.VMI.Status.Memory = &kubevirtv1.MemoryStatus{GuestCurrent: new(resource.MustParse("2Gi")), MemoryOverhead: new(resource.MustParse("400Mi"))}
			leaving(c, "10", "2710Mi", "2700Mi")
		}, cluster.InsufficientRoom},
		"overcommitted memory": {func(c *ft.Cluster, vm ft.VM) {
			c.KubeVirt.Resource = &kubevirtv1.KubeVirt{ObjectMeta: metav1.ObjectMeta{Name: "kubevirt"}}
			c.KubeVirt.Resource.Spec.Configuration.DeveloperConfiguration = &kubevirtv1.DeveloperConfiguration{MemoryOvercommit: 200}
			vm.VMI.Spec.Domain.Memory.Guest = new(resource.MustParse("4Gi"))
			leaving(c, "10", "2Gi", "2047Mi")
		}, cluster.InsufficientRoom},
		"hotplugged hugepages": {func(c *ft.Cluster, vm ft.VM) {
			needing("hugepages-1Gi", "2Gi")(vm.Pod)
			vm.VMI.Spec.Domain.Memory = &kubevirtv1.Memory{Guest: new(resource.MustParse("4Gi")), Hugepages: &kubevirtv1.Hugepages{PageSize: "1Gi"}}
			for node, pages := range map[string]string{"a1": "4Gi", "a2": "4Gi", "b1": "3Gi"} {
				c.Node(node).Status.Allocatable["hugepages-1Gi"] = resource.MustParse(pages)
			}
		}, cluster.InsufficientRoom},
		"hotplugged sockets": {func(c *ft.Cluster, vm ft.VM) {
			vm.VMI.Spec.Domain.CPU.Sockets, vm.VMI.Status.CurrentCPUTopology = 4, &kubevirtv1.CPUTopology{Sockets: 1, Cores: 1}
			leaving(c, "400m", "9Gi", "9Gi")
			c.Node("b1").Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("399m")
		}, cluster.InsufficientRoom},
		"a shared state volume": {func(c *ft.Cluster, vm ft.VM) {
			claim, _ := addClaim(c, "vm-state", "a")
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
			mounting("vm-state")(vm.Pod)
		}, cluster.VolumeOutOfReach},
		"a state volume that is made anew": {func(c *ft.Cluster, vm ft.VM) {
			addClaim(c, "vm-state", "nowhere")
			mounting("vm-state")(vm.Pod)
			c.Node("b1").Spec.Unschedulable = true
		}, cluster.NodeCordoned},
		"the limit on attached volumes": {func(c *ft.Cluster, vm ft.VM) {
			addCSIVolumes(c, map[string]int32{"a1": 1, "a2": 1, "b1": 1}, "disk", "other")
			vm.VMI.Spec.Volumes = []kubevirtv1.Volume{{VolumeSource: kubevirtv1.VolumeSource{DataVolume: &kubevirtv1.DataVolumeSource{Name: "disk", Hotpluggable: true}}}}
			c.AddPod("db", "b1", mounting("other"))
		}, cluster.AttachLimit},
		"a node that is being deleted": {func(c *ft.Cluster, vm ft.VM) { c.Node("b1").DeletionTimestamp = &vm.Pod.CreationTimestamp }, cluster.NodeDeleting},
		"no virt-handler":              {func(c *ft.Cluster, _ ft.VM) { c.Node("b1").Labels[kubevirtv1.NodeSchedulable] = "false" }, cluster.NodeSelectorMismatch},
		"a cordon, even if tolerated": {func(c *ft.Cluster, vm ft.VM) {
			vm.VMI.Spec.Tolerations, c.Node("b1").Spec.Unschedulable = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, true
		}, cluster.NodeCordoned},
		"the vendor": {func(c *ft.Cluster, _ ft.VM) { label(c, kubevirtv1.CPUModelVendorLabel+"AMD", "a1", "a2") }, cluster.CPUMismatch},
		"the host model": {func(c *ft.Cluster, _ ft.VM) {
			label(c, kubevirtv1.HostModelCPULabel+"Icelake", "a1")
			label(c, kubevirtv1.SupportedHostModelMigrationCPU+"Icelake", "a2")
		}, cluster.CPUMismatch},
		"the host's features": {func(c *ft.Cluster, _ ft.VM) {
			label(c, kubevirtv1.HostModelRequiredFeaturesLabel+"vmx", "a1")
			label(c, kubevirtv1.CPUFeatureLabel+"vmx", "a2")
		}, cluster.CPUMismatch},
		"the model of its first host, not of this one": {func(c *ft.Cluster, vm ft.VM) {
			vm.Pod.Spec.NodeSelector[kubevirtv1.SupportedHostModelMigrationCPU+"Haswell"] = "true"
			label(c, kubevirtv1.HostModelCPULabel+"Icelake", "a1")
			label(c, kubevirtv1.SupportedHostModelMigrationCPU+"Haswell", "a2")
		}, cluster.CPUMismatch},
		"an obsolete host": {func(c *ft.Cluster, _ ft.VM) { label(c, kubevirtv1.NodeHostModelIsObsoleteLabel, "b1") }, cluster.CPUMismatch},
		"a named model, whatever the host's": {func(c *ft.Cluster, vm ft.VM) {
			vm.VMI.Spec.Domain.CPU.Model = "Haswell"
			label(c, kubevirtv1.HostModelCPULabel+"Icelake", "a1")
			label(c, kubevirtv1.CPUModelLabel+"Haswell", "a2")
		}, cluster.CPUMismatch},
		"a forbidden feature": {func(c *ft.Cluster, vm ft.VM) {
			vm.VMI.Spec.Domain.CPU.Features = []kubevirtv1.CPUFeature{{Name: "mpx", Policy: "forbid"}}
			label(c, kubevirtv1.CPUFeatureLabel+"mpx", "b1")
		}, cluster.CPUMismatch},
		"a device": {func(c *ft.Cluster, vm ft.VM) {
			needing("devices.kubevirt.io/kvm", "1")(vm.Pod)
			for _, node := range c.Nodes[:2] {
				node.Status.Allocatable["devices.kubevirt.io/kvm"] = resource.MustParse("1k")
			}
		}, cluster.InsufficientRoom},
		"memory": {func(c *ft.Cluster, _ ft.VM) { c.AddPod("big", "b1", ft.Requesting("1", "99Gi")) }, cluster.InsufficientRoom},
		"room for its attachment pod": {func(c *ft.Cluster, vm ft.VM) {
			c.AddPod("hp-volume-1", "a1", ft.OwnedBy("Pod", vm.Pod.Name), ft.Labelled(kubevirtv1.AppLabel, "hotplug-disk"))
			c.Node("b1").Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1")
		}, cluster.InsufficientRoom},
		"a volume": {func(c *ft.Cluster, vm ft.VM) { addClaim(c, "disk", "a"); mounting("disk")(vm.Pod) }, cluster.VolumeOutOfReach},
		"a hotplugged volume": {func(c *ft.Cluster, vm ft.VM) {
			addClaim(c, "disk", "a")
			vm.VMI.Spec.Volumes = []kubevirtv1.Volume{{VolumeSource: kubevirtv1.VolumeSource{DataVolume: &kubevirtv1.DataVolumeSource{Name: "disk", Hotpluggable: true}}}}
		}, cluster.VolumeOutOfReach},
	} {
		t.Run(name, func(t *testing.T) {
			c := zoned("a1", "a2", "b1")
			vm := c.AddVM("vm", "a1")
			test.edit(c, vm)
			for _, v := range []*cluster.View{viewOf(c), savedViewOf(t, c)} {
				wantFit(t, v, vm.Pod, "a1")
				wantFit(t, v, vm.Pod, "a2")
				wantFit(t, v, vm.Pod, "b1", test.want)
			}
		})
	}
}

func TestAnEarlierMigrationsSelectorDoesNotBindButTheVMsOwnDoes(t *testing.T) {
	c := zoned("a1", "b1")
	vm := c.AddVM("vm", "a1")
	migration := c.AddMigration(vm, "a1")
	migration.Status.Phase, migration.Spec.AddedNodeSelector = kubevirtv1.MigrationSucceeded, map[string]string{host: "a1", zone: "a"}
	finished(vm.Pod)
	current := c.Pods[1]
	current.Spec.NodeSelector[host], current.Spec.NodeSelector[zone] = "a1", "a"
	wantFit(t, viewOf(c), current, "b1")

	c.Migrations = nil
	wantFit(t, viewOf(c), current, "b1")

	vm.VMI.Spec.NodeSelector = map[string]string{host: "a1"}
	wantFit(t, viewOf(c), current, "b1", cluster.NodeSelectorMismatch)
}

func TestAVMsSourceStillRunsWhileItsTargetIsPlaced(t *testing.T) {
	c := zoned("a1", "a2", "b1")
	vm := c.AddVM("vm", "a1", ft.Labelled("app", "db"), avoiding(term("db", zone)))
	vm.VMI.Spec.Affinity = vm.Pod.Spec.Affinity

	v := viewOf(c)
	wantFit(t, v, vm.Pod, "a1")
	wantFit(t, v, vm.Pod, "a2", cluster.PodAntiAffinity, cluster.RepelledByPod)
	wantFit(t, v, vm.Pod, "b1")
}

func TestALingeringLauncherIsInTheWayOnlyUntilItHasFinished(t *testing.T) {
	c := ft.NewCluster("a", "b")
	vm := c.AddVM("vm", "a", ft.Requesting("1", "60Gi"))
	c.AddMigration(vm, "b").Status.Phase = kubevirtv1.MigrationFailed
	wantFit(t, viewOf(c), vm.Pod, "b", cluster.InsufficientRoom, cluster.PodAntiAffinity)

	finished(c.Pods[1])
	v := viewOf(c)
	wantFit(t, v, vm.Pod, "b")
	if requested := v.Node("b").Requested(corev1.ResourceMemory); requested != 0 {
		t.Errorf("a finished launcher requests %d bytes", requested)
	}
}
