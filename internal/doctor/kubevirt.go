package doctor

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func hasKubeVirt(s *cluster.Snapshot) bool {
	return s.KubeVirt.Resource != nil || len(s.VMIs) > 0 || s.Unreadable[cluster.VMIs] != "" || s.Unreadable[cluster.KubeVirts] != ""
}

func checkKubeVirt(view *cluster.View) Findings {
	s := view.Snapshot()
	finding := Finding{Check: "KubeVirt", Severity: OK}
	switch {
	case !hasKubeVirt(s):
		finding.Message = "not installed, so only pods move"
		return Findings{finding}
	case s.Unreadable[cluster.VMIs] != "":
		// checkReadable has said so.
		return nil
	}
	version := "an unknown version"
	if s.KubeVirt.Resource != nil && s.KubeVirt.Resource.Status.ObservedKubeVirtVersion != "" {
		version = "version " + s.KubeVirt.Resource.Status.ObservedKubeVirtVersion
	}
	if len(s.VMIs) == 0 {
		// Whether migrations can be sent to a chosen node is only found out once there is a VM.
		finding.Message = version + " runs no VM yet; from 1.6 on, one can be sent to a chosen node"
		return Findings{finding}
	}
	finding.Message = version + " can send a VM to a chosen node"
	if why := s.KubeVirt.CannotAim; why != "" {
		finding.Severity = Warning
		finding.Message = version + " cannot send a VM to a chosen node: " + why
		finding.Fix = "upgrade to 1.6 or later, which also reports each VM's dirty rate; until then only VMs with evictionStrategy LiveMigrate or LiveMigrateIfPossible move, to where the scheduler likes, and before 1.3 none do"
	}
	return Findings{finding, checkVMs(view)}
}

func checkVMs(view *cluster.View) Finding {
	running := 0
	var pinned []string
	for _, vm := range view.VMs() {
		if vm.Status.Phase != kubevirtv1.Running {
			continue
		}
		running++
		if !vm.IsMigratable() {
			pinned = append(pinned, fmt.Sprintf("%s/%s: %s", vm.Namespace, vm.Name, cmp.Or(whyPinned(vm), "KubeVirt gives no reason")))
		}
	}
	if len(pinned) == 0 {
		return Finding{Check: "VMs", Severity: OK, Message: fmt.Sprintf("%d running, and none that cannot live-migrate", running)}
	}
	return Finding{
		Check: "VMs", Severity: Warning, Details: pinned,
		Message: fmt.Sprintf("%d of %d cannot live-migrate, and will stay", len(pinned), running),
		Fix:     "give each ReadWriteMany volumes, masquerade on the pod network and no host device, then restart it",
	}
}

func whyPinned(vm *cluster.VM) string {
	for _, condition := range vm.Status.Conditions {
		if condition.Type == kubevirtv1.VirtualMachineInstanceIsMigratable && condition.Status == corev1.ConditionFalse {
			return cmp.Or(strings.TrimSpace(condition.Message), condition.Reason)
		}
	}
	return ""
}
