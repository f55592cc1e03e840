package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// targetOf returns the pod that KubeVirt would build to migrate a launcher's VM. Its constraints come from
// the VMI as it is now, not from the launcher, which also has those of the migration that made it.
func (v *View) targetOf(launcher *Pod) *successor {
	template, cpu := v.launcherTemplate(launcher)
	next := &successor{requests: v.targetRequests(launcher), overlaps: true}
	v.constrain(next, template)
	next.rules = append(next.rules, v.guestCPURule(launcher.Spec.NodeSelector, &cpu))
	if source := launcher.origin; source != nil {
		next.rules = append(next.rules, v.hostCPURule(hostCPU{
			node:        source,
			hostModel:   cpu.Model == kubevirtv1.CPUModeHostModel && !keepsHostModel(launcher),
			passthrough: cpu.Model == kubevirtv1.CPUModeHostPassthrough,
		}))
	}
	return next
}

// launcherTemplate returns the constraints of a VM's next launcher, and the guest's CPU with its model filled in.
func (v *View) launcherTemplate(launcher *Pod) (*corev1.Pod, kubevirtv1.CPU) {
	vm := launcher.vm
	var cpu kubevirtv1.CPU
	if vm.Spec.Domain.CPU != nil {
		cpu = *vm.Spec.Domain.CPU
	}
	cpu.Model = cmp.Or(cpu.Model, v.kubeVirtConfig().CPUModel, kubevirtv1.DefaultCPUModel)

	template := &corev1.Pod{}
	template.Namespace, template.Labels = launcher.Namespace, launcher.Labels
	template.Spec = corev1.PodSpec{
		NodeSelector:              v.targetSelector(launcher),
		Affinity:                  vm.Spec.Affinity,
		Tolerations:               v.targetTolerations(launcher),
		TopologySpreadConstraints: vm.Spec.TopologySpreadConstraints,
		ResourceClaims:            launcher.Spec.ResourceClaims,
		Containers:                launcher.Spec.Containers,
		Volumes:                   v.targetVolumes(launcher),
	}
	return template, cpu
}

func (v *View) kubeVirtConfig() *kubevirtv1.KubeVirtConfiguration {
	if resource := v.snapshot.KubeVirt.Resource; resource != nil {
		return &resource.Spec.Configuration
	}
	return &noKubeVirtConfig
}

var noKubeVirtConfig kubevirtv1.KubeVirtConfiguration

func (v *View) targetSelector(launcher *Pod) map[string]string {
	selector := v.admittedSelector(launcher)
	selector[kubevirtv1.NodeSchedulable] = "true"
	machine, resolved := "", launcher.vm.Status.Machine
	if resolved != nil && resolved.Type != "" {
		machine = kubevirtv1.SupportedMachineTypeLabel + resolved.Type
	}
	for key, value := range launcher.Spec.NodeSelector {
		if machine != "" && strings.HasPrefix(key, kubevirtv1.SupportedMachineTypeLabel) {
			// A first launcher selects an alias, such as q35. A target selects what that came to mean.
			key = machine
		}
		if isKubeVirts(key) && !isCPULabel(key) {
			selector[key] = value
		}
	}
	// The launcher may date from a KubeVirt that selected no machine type.
	if source := launcher.origin; source != nil && source.Labels[machine] != "" {
		selector[machine] = source.Labels[machine]
	}
	if developer := v.kubeVirtConfig().DeveloperConfiguration; developer != nil {
		maps.Copy(selector, developer.NodeSelectors)
	}
	maps.Copy(selector, launcher.vm.Spec.NodeSelector)
	return selector
}

// isKubeVirts reports whether KubeVirt derives a selector from the guest's hardware, which outlasts a migration.
func isKubeVirts(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return key == corev1.LabelArchStable || key == "cpumanager" || prefix == "kubevirt.io" || strings.HasSuffix(prefix, ".kubevirt.io")
}

func isCPULabel(key string) bool {
	return isHostModelLabel(key) || strings.HasPrefix(key, kubevirtv1.CPUModelLabel) || strings.HasPrefix(key, kubevirtv1.CPUModelVendorLabel)
}

func isHostModelLabel(key string) bool {
	return strings.HasPrefix(key, kubevirtv1.SupportedHostModelMigrationCPU) || strings.HasPrefix(key, kubevirtv1.CPUFeatureLabel)
}

// keepsHostModel reports whether an earlier migration has fixed the host model, whatever node the VM is on now.
func keepsHostModel(launcher *Pod) bool {
	for key := range launcher.Spec.NodeSelector {
		if isHostModelLabel(key) {
			return true
		}
	}
	return false
}

// guestCPURule asks for the processor that the guest was shown, as its launcher's node selector and its VMI tell.
func (v *View) guestCPURule(selector map[string]string, cpu *kubevirtv1.CPU) *rule {
	wanted := map[string]string{}
	for key, value := range selector {
		if isCPULabel(key) {
			wanted[key] = value
		}
	}
	var unwanted []string
	switch cpu.Model {
	case kubevirtv1.CPUModeHostModel:
		unwanted = append(unwanted, kubevirtv1.NodeHostModelIsObsoleteLabel)
	case kubevirtv1.CPUModeHostPassthrough:
	default:
		wanted[kubevirtv1.CPUModelLabel+cpu.Model] = "true"
	}
	for _, feature := range cpu.Features {
		switch key := kubevirtv1.CPUFeatureLabel + feature.Name; feature.Policy {
		case "", "require":
			wanted[key] = "true"
		case "forbid":
			unwanted = append(unwanted, key)
		}
	}
	return v.cpuRule(demandOf(wanted), unwanted)
}

// hostCPU is how much of its node's processor a guest was shown.
type hostCPU struct {
	node                   *Node
	hostModel, passthrough bool
}

// hostCPURule asks for a processor of the source's vendor, with all that the guest was shown of the source's.
// KubeVirt does not check that for a passthrough guest, whose migration then fails once it begins to copy.
func (v *View) hostCPURule(shown hostCPU) *rule {
	return cached(&v.hostCPUs, shown, func() *rule {
		wanted := map[string]string{}
		for key, value := range shown.node.Labels {
			if strings.HasPrefix(key, kubevirtv1.CPUModelVendorLabel) || shown.passthrough && strings.HasPrefix(key, kubevirtv1.CPUFeatureLabel) {
				wanted[key] = value
			} else if model, ok := strings.CutPrefix(key, kubevirtv1.HostModelCPULabel); ok && shown.hostModel {
				wanted[kubevirtv1.SupportedHostModelMigrationCPU+model] = value
			} else if feature, ok := strings.CutPrefix(key, kubevirtv1.HostModelRequiredFeaturesLabel); ok && shown.hostModel {
				wanted[kubevirtv1.CPUFeatureLabel+feature] = value
			}
		}
		return v.cpuRule(demandOf(wanted), nil)
	})
}

func (v *View) cpuRule(wanted labelDemand, unwanted []string) *rule {
	return cached(&v.rules, ruleKey{CPUMismatch, wanted.String() + " " + strings.Join(unwanted, ",")}, func() *rule {
		obstacle := func(node *Node) int {
			return slices.IndexFunc(unwanted, func(key string) bool { _, ok := node.Labels[key]; return ok })
		}
		return &rule{
			migration: true,
			admitted:  v.nodesWhere(v.nodes, func(node *Node) bool { return wanted.met(node) && obstacle(node) < 0 }),
			why: func(node *Node) Reason {
				if i := obstacle(node); i >= 0 {
					return Because(CPUMismatch, "the VM's CPU rules out a node with the label %s", unwanted[i])
				}
				return Because(CPUMismatch, "the VM's CPU needs the label %s, which the node lacks", wanted.lacking(node).String())
			},
		}
	})
}

// stateVolume is the launcher's volume for a persistent TPM or EFI.
const stateVolume = "vm-state"

// replacedClaim returns the claim, if any, in whose place the target gets a new one.
func (v *View) replacedClaim(launcher *Pod) *corev1.PersistentVolumeClaim {
	for i := range launcher.Spec.Volumes {
		if volume := &launcher.Spec.Volumes[i]; volume.Name == stateVolume && volume.PersistentVolumeClaim != nil {
			claim := v.Claim(launcher.Namespace, volume.PersistentVolumeClaim.ClaimName)
			if claim != nil && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
				return claim
			}
		}
	}
	return nil
}

// claimsOfVM returns the VM's claims. The hotplugged ones are not the launcher's, but must be reached from its node too.
func claimsOfVM(launcher *Pod) []string {
	names := claimNames(&launcher.Spec)
	for i := range launcher.vm.Spec.Volumes {
		switch source := &launcher.vm.Spec.Volumes[i].VolumeSource; {
		case source.PersistentVolumeClaim != nil:
			names = append(names, source.PersistentVolumeClaim.ClaimName)
		case source.DataVolume != nil:
			names = append(names, source.DataVolume.Name)
		}
	}
	return names
}

func (v *View) targetVolumes(launcher *Pod) []corev1.Volume {
	var volumes []corev1.Volume
	replaced := v.replacedClaim(launcher)
	for _, name := range claimsOfVM(launcher) {
		if replaced == nil || replaced.Name != name {
			volumes = append(volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
			}})
		}
	}
	return volumes
}

// keepsLaunchersApart recognises the anti-affinity that KubeVirt gives each target pod, which checkLaunchers stands for.
func keepsLaunchersApart(term *corev1.PodAffinityTerm) bool {
	s := term.LabelSelector
	return term.TopologyKey == corev1.LabelHostname && s != nil && len(s.MatchExpressions) == 0 &&
		len(s.MatchLabels) == 1 && s.MatchLabels[kubevirtv1.CreatedByLabel] != ""
}

func (q *question) checkLaunchers() {
	if q.home {
		return
	}
	for _, launcher := range q.pod.vm.launchers {
		for _, s := range launcher.presences() {
			if s.node == q.node && !slices.Contains(q.gone, s) && q.refuse() {
				q.say(PodAntiAffinity, "another pod of the same VM, %s, is still on the node", launcher.Name)
			}
		}
	}
}
