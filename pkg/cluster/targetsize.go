package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// What KubeVirt adds to a guest's memory, where the VMI does not say.
const (
	launcherOverhead = 260 << 20
	vCPUOverhead     = 8 << 20
	// bytesPerPageTableByte is how much guest memory one byte of page tables maps.
	bytesPerPageTableByte = 512
)

// targetRequests returns what a VM's target pod requests, with the pod that will hold its hotplugged volumes.
func (v *View) targetRequests(launcher *Pod) resources {
	requests, growth := launcher.requests, v.growth(launcher)
	attachment := v.attachmentOf(launcher)
	if attachment != nil || growth.other != nil {
		requests.other = slices.Clone(requests.other)
	}
	requests.add(&growth, 1)
	if attachment != nil {
		requests.add(&attachment.requests, 1)
	}
	return requests
}

func (v *View) attachmentOf(launcher *Pod) *Pod {
	if attachments := v.workloads[launcher.UID]; attachments != nil {
		if i := slices.IndexFunc(attachments.Pods, func(p *Pod) bool { return p.IsAttachment() && p.active }); i >= 0 {
			return attachments.Pods[i]
		}
	}
	return nil
}

// growth returns how much more than the launcher its target requests. CPU and memory
// that were hotplugged show in the VMI first, and take a migration to reach a pod.
func (v *View) growth(launcher *Pod) (more resources) {
	if len(launcher.Spec.Containers) == 0 {
		return more
	}
	// A sidecar may have been put first.
	compute := max(0, slices.IndexFunc(launcher.Spec.Containers, func(c corev1.Container) bool { return c.Name == "compute" }))
	vm, has := launcher.vm, launcher.Spec.Containers[compute].Resources.Requests
	domain := &vm.Spec.Domain
	vCPUs := int64(1)
	if cpu := domain.CPU; cpu != nil {
		vCPUs = countVCPUs(cpu.Sockets, cpu.Cores, cpu.Threads)
	}
	cpu := domain.Resources.Requests.Cpu().MilliValue()
	if now := vm.Status.CurrentCPUTopology; cpu == 0 && now != nil {
		cpu = has.Cpu().MilliValue() * vCPUs / countVCPUs(now.Sockets, now.Cores, now.Threads)
	}
	more.cpu = max(0, cpu-has.Cpu().MilliValue())

	memory := domain.Resources.Requests.Memory().Value()
	guest := memory
	if domain.Memory != nil && domain.Memory.Guest != nil {
		guest = domain.Memory.Guest.Value()
	}
	if domain.Memory != nil && domain.Memory.Hugepages != nil {
		name := corev1.ResourceName(corev1.ResourceHugePagesPrefix + domain.Memory.Hugepages.PageSize)
		if pages := min(guest, cmp.Or(memory, guest)) - launcher.requests.get(name); pages > 0 {
			more.other = []amount{{name, pages}}
			more.memory = pages / bytesPerPageTableByte
		}
		return more
	}
	memory = cmp.Or(memory, guest/v.memoryOvercommit()*100)
	status := cmp.Or(vm.Status.Memory, &kubevirtv1.MemoryStatus{})
	if memory <= has.Memory().Value() && (status.GuestCurrent == nil || status.GuestCurrent.Value() >= guest) {
		return more
	}
	overhead := launcherOverhead + vCPUOverhead*vCPUs
	if status.MemoryOverhead != nil {
		overhead = status.MemoryOverhead.Value()
	}
	more.memory = max(0, memory+overhead+guest/bytesPerPageTableByte-has.Memory().Value())
	return more
}

func countVCPUs(sockets, cores, threads uint32) int64 {
	return max(1, int64(max(1, sockets))*int64(max(1, cores))*int64(max(1, threads)))
}

// memoryOvercommit returns how much guest memory there is to what is requested, in percent.
func (v *View) memoryOvercommit() int64 {
	if developer := v.kubeVirtConfig().DeveloperConfiguration; developer != nil && developer.MemoryOvercommit > 0 {
		return int64(developer.MemoryOvercommit)
	}
	return 100
}
