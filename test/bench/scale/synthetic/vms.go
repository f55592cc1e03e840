package synthetic

import (
	"fmt"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const kvm = "devices.kubevirt.io/kvm"

// VMs yields namespaces, nodes of two CPU generations, and ten host-model VMs a node, each with a launcher and a disk.
func VMs(nodes int) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		r := rand.New(rand.NewPCG(4, 0))
		if !infrastructure(r, nodes, func(object runtime.Object) bool {
			if node, ok := object.(*corev1.Node); ok {
				equip(node, r.IntN(2) == 0)
			}
			return yield(object)
		}) {
			return
		}
		for i, host := range placePods(r, nodes, [10]int{17, 3, 10, 10, 10, 10, 10, 10, 10, 10}) {
			for _, object := range vm(r, i, host) {
				if !yield(object) {
					return
				}
			}
		}
	}
}

// equip gives a node the labels of KubeVirt's node labeller, and its device.
func equip(node *corev1.Node, newer bool) {
	node.Status.Allocatable[kvm] = resource.MustParse("1k")
	node.Labels[kubevirtv1.CPUModelVendorLabel+"Intel"] = "true"
	model, features := "Skylake", 50
	node.Labels[kubevirtv1.SupportedHostModelMigrationCPU+model] = "true"
	if newer {
		model, features = "Icelake", 60
	}
	node.Labels[kubevirtv1.HostModelCPULabel+model], node.Labels[kubevirtv1.SupportedHostModelMigrationCPU+model] = "true", "true"
	for i := range features {
		node.Labels[fmt.Sprint(kubevirtv1.CPUFeatureLabel, "f", i)] = "true"
		if i%3 == 0 {
			node.Labels[fmt.Sprint(kubevirtv1.HostModelRequiredFeaturesLabel, "f", i)] = "true"
		}
	}
}

func vm(r *rand.Rand, serial int, node string) []runtime.Object {
	namespace, name, cores := namespaceName(serial), fmt.Sprint("vm-", serial), 2<<r.IntN(2)
	vmi := fixture.VMI(namespace, name, node, uint32(cores), *resource.NewQuantity(int64(cores)<<30, resource.BinarySI), created.Time)
	vmi.UID = uid(r)
	vmi.Spec.Volumes = []kubevirtv1.Volume{
		{Name: "root", VolumeSource: kubevirtv1.VolumeSource{DataVolume: &kubevirtv1.DataVolumeSource{Name: name}}},
		{Name: "init", VolumeSource: kubevirtv1.VolumeSource{CloudInitNoCloud: &kubevirtv1.CloudInitNoCloudSource{UserData: strings.Repeat("#cloud-config\n", 50)}}},
	}

	requests := size(100*cores, cores<<10+290)
	requests[kvm] = resource.MustParse("1")
	template := fixture.Launcher(vmi, "", node, requests, created.Time)
	template.GenerateName = "virt-launcher-" + name + "-"
	template.Spec.Containers[0] = container("compute", "virt-launcher", requests)
	template.Spec.NodeSelector[corev1.LabelArchStable] = "amd64"
	template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: "root", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
	}})

	claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta(r, namespace, name)}
	claim.Spec.VolumeName, claim.Status.Phase = "pvc-"+string(claim.UID), corev1.ClaimBound
	return []runtime.Object{vmi, replica(r, template, serial, node), claim, &corev1.PersistentVolume{ObjectMeta: meta(r, "", claim.Spec.VolumeName)}}
}

// Load answers a request about a cluster of VMs. Each has long used from 0.2 to 2.6 cores, so the fullest nodes are hot.
func Load(s *cluster.Snapshot, request cluster.LoadRequest) *cluster.Load {
	load := &cluster.Load{Request: request, Nodes: map[string]cluster.NodeLoad{}, VMs: map[string]cluster.PodLoad{}}
	for _, vmi := range s.VMIs {
		cores := 0.2 + float64(crc32.ChecksumIEEE([]byte(vmi.Name))%25)/10
		use := cluster.PodLoad{CPU: cores, SteadyCPU: cores, Memory: vmi.Spec.Domain.Memory.Guest.AsApproximateFloat64()}
		load.VMs[vmi.Namespace+"/"+vmi.Name] = use
		n := load.Nodes[vmi.Status.NodeName]
		n.Time, n.CPU, n.Memory = s.Time, min(1, n.CPU+use.CPU/nodeCores), n.Memory+use.Memory/(nodeMebibytes<<20)
		load.Nodes[vmi.Status.NodeName] = n
	}
	for name, n := range load.Nodes {
		for ago := request.Lookback; ago > 0; ago -= 30 * time.Second {
			past := n.Reading
			past.Time = s.Time.Add(-ago)
			n.Past = append(n.Past, past)
		}
		load.Nodes[name] = n
	}
	return load
}
