package standin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const (
	attachmentPrefix = "hp-volume-"

	evictOnlyAnnotation  = "descheduler.alpha.kubernetes.io/request-evict-only"
	inProgressAnnotation = "descheduler.alpha.kubernetes.io/eviction-in-progress"
)

var devices = []corev1.ResourceName{"devices.kubevirt.io/kvm", "devices.kubevirt.io/tun", "devices.kubevirt.io/vhost-net"}

// generated picks the name here, not in the API server, so that a repeated create makes no second object.
func generated(namespace, prefix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, GenerateName: prefix, Name: prefix + rand.String(5),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}
}

// launcherFor builds a VM's pod. It is called under the lock.
func (s *StandIn) launcherFor(v *vm) *corev1.Pod {
	vmi := v.DeepCopy()
	p := &corev1.Pod{
		ObjectMeta: generated(vmi.Namespace, "virt-launcher-"+vmi.Name+"-"),
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, PriorityClassName: vmi.Spec.PriorityClassName, SchedulerName: vmi.Spec.SchedulerName,
			Tolerations: vmi.Spec.Tolerations, TopologySpreadConstraints: vmi.Spec.TopologySpreadConstraints,
			Affinity:   cmp.Or(vmi.Spec.Affinity, &corev1.Affinity{}),
			Containers: []corev1.Container{{Name: "compute", Image: "virt-launcher", Resources: s.launcherResources(vmi)}},
			NodeSelector: map[string]string{
				kubevirtv1.NodeSchedulable: "true", corev1.LabelArchStable: architecture,
				kubevirtv1.SupportedMachineTypeLabel + cmp.Or(vmi.Status.Machine, &kubevirtv1.Machine{Type: machineType}).Type: "true",
			},
		},
	}
	p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(vmi, kubevirtv1.VirtualMachineInstanceGroupVersionKind)}
	maps.Copy(p.Labels, vmi.Labels)
	maps.Copy(p.Labels, map[string]string{kubevirtv1.AppLabel: "virt-launcher", kubevirtv1.CreatedByLabel: string(vmi.UID), "vm.kubevirt.io/name": vmi.Name})
	if !s.release.Old {
		p.Labels["vmi.kubevirt.io/id"] = vmi.Name
	}
	maps.Copy(p.Annotations, vmi.Annotations)
	maps.Copy(p.Annotations, map[string]string{kubevirtv1.DomainAnnotation: vmi.Name, evictOnlyAnnotation: ""})

	for _, name := range []string{"private", "public", "sockets", "virt-bin-share-dir", "libvirt-runtime", "ephemeral-disks", "hotplug-disks"} {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	for _, volume := range vmi.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && !claim.Hotpluggable {
			p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{
				Name: volume.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &claim.PersistentVolumeClaimVolumeSource},
			})
		}
	}
	if tpm := vmi.Spec.Domain.Devices.TPM; tpm != nil && ptr.Deref(tpm.Persistent, false) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: stateVolume, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "state-" + p.Name},
		}})
	}

	maps.Copy(p.Spec.NodeSelector, s.developerConfig().NodeSelectors)
	maps.Copy(p.Spec.NodeSelector, vmi.Spec.NodeSelector)
	if cpuOf(vmi).DedicatedCPUPlacement {
		p.Spec.NodeSelector[kubevirtv1.CPUManager] = "true"
	}
	if model := cpuOf(vmi).Model; usesHostModel(vmi) {
		requireOfNode(p.Spec.Affinity, corev1.NodeSelectorRequirement{Key: kubevirtv1.NodeHostModelIsObsoleteLabel, Operator: corev1.NodeSelectorOpDoesNotExist})
	} else if model != kubevirtv1.CPUModeHostPassthrough {
		p.Spec.NodeSelector[kubevirtv1.CPUModelLabel+model] = "true"
	}
	if s.behaviour.Admit != nil {
		s.behaviour.Admit(p)
	}
	return p
}

func (s *StandIn) developerConfig() *kubevirtv1.DeveloperConfiguration {
	return cmp.Or(s.config.DeveloperConfiguration, &kubevirtv1.DeveloperConfiguration{})
}

func usesHostModel(vmi *kubevirtv1.VirtualMachineInstance) bool {
	return cmp.Or(cpuOf(vmi).Model, kubevirtv1.CPUModeHostModel) == kubevirtv1.CPUModeHostModel
}

func (s *StandIn) launcherResources(vmi *kubevirtv1.VirtualMachineInstance) corev1.ResourceRequirements {
	asked, config := vmi.Spec.Domain.Resources.Requests, s.developerConfig()
	milliCores := cmp.Or(asked.Cpu().MilliValue(), 1000*vCPUs(vmi)/int64(cmp.Or(config.CPUAllocationRatio, 10)))
	memory := cmp.Or(asked.Memory().Value(), guestMemory(vmi)*100/int64(cmp.Or(config.MemoryOvercommit, 100)))
	overhead := 260*MiB + 8*MiB*vCPUs(vmi) + guestMemory(vmi)/512
	r := corev1.ResourceRequirements{Requests: resources(float64(milliCores)/1000, float64(memory+overhead)), Limits: corev1.ResourceList{}}
	if cpuOf(vmi).DedicatedCPUPlacement {
		r.Requests[corev1.ResourceCPU] = *resource.NewQuantity(vCPUs(vmi), resource.DecimalSI)
		maps.Copy(r.Limits, r.Requests)
	}
	for _, device := range devices {
		r.Limits[device] = resource.MustParse("1")
	}
	return r
}

func requireOfNode(affinity *corev1.Affinity, requirement corev1.NodeSelectorRequirement) {
	affinity.NodeAffinity = cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, requirement)
	}
}

// targetFor builds the pod that a VM migrates into. It is called under the lock.
func (s *StandIn) targetFor(v *vm, m *migration) *corev1.Pod {
	p := s.launcherFor(v)
	p.Labels[kubevirtv1.MigrationJobLabel] = string(m.UID)
	p.Annotations[kubevirtv1.MigrationJobNameAnnotation] = m.Name

	repel := cmp.Or(p.Spec.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	repel.RequiredDuringSchedulingIgnoredDuringExecution = append(repel.RequiredDuringSchedulingIgnoredDuringExecution, corev1.PodAffinityTerm{
		LabelSelector: launchersOf(v.VirtualMachineInstance), TopologyKey: corev1.LabelHostname,
	})
	p.Spec.Affinity.PodAntiAffinity = repel

	selector := p.Spec.NodeSelector
	for key, value := range m.Spec.AddedNodeSelector {
		if _, set := selector[key]; !set {
			selector[key] = value
		}
	}
	carry := func(from map[string]string, prefix, as string) (found bool) {
		for key, value := range from {
			if rest, ok := strings.CutPrefix(key, prefix); ok {
				selector[as+rest], found = value, true
			}
		}
		return found
	}
	node := s.hosts[v.node()].node.Labels
	if !s.release.Old {
		carry(node, kubevirtv1.CPUModelVendorLabel, kubevirtv1.CPUModelVendorLabel)
	}
	if usesHostModel(v.VirtualMachineInstance) {
		model := carry(v.current.Spec.NodeSelector, kubevirtv1.SupportedHostModelMigrationCPU, kubevirtv1.SupportedHostModelMigrationCPU)
		features := carry(v.current.Spec.NodeSelector, kubevirtv1.CPUFeatureLabel, kubevirtv1.CPUFeatureLabel)
		if !model && !features {
			carry(node, kubevirtv1.HostModelCPULabel, kubevirtv1.SupportedHostModelMigrationCPU)
			carry(node, kubevirtv1.HostModelRequiredFeaturesLabel, kubevirtv1.CPUFeatureLabel)
		}
	}
	return p
}

func launchersOf(vmi *kubevirtv1.VirtualMachineInstance) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{kubevirtv1.CreatedByLabel: string(vmi.UID)}}
}

// createLauncher creates a VM's first or next pod, and its attachment pod in due course.
func (s *StandIn) createLauncher(ctx context.Context, v *vm, object *corev1.Pod) (p *pod, err error) {
	if err := errors.Join(s.claimState(ctx, object), s.create(ctx, object)); err != nil {
		return nil, err
	}
	s.locked(func() {
		p = s.track(object)
		p.vm = v
		v.launchers = append(v.launchers, p)
		if slices.ContainsFunc(v.Spec.Volumes, hotplugged) {
			s.run(s.kubeVirt, func(ctx context.Context) error { return s.runAttachment(ctx, p) })
		}
	})
	return p, nil
}

// runAttachment keeps a hotplug pod beside a launcher for as long as that runs.
func (s *StandIn) runAttachment(ctx context.Context, launcher *pod) error {
	var owner pod
	if err := s.await(ctx, func() bool { owner = *launcher; return owner.Spec.NodeName != "" || owner.over() }); err != nil || owner.over() {
		return err
	}
	attachment := &corev1.Pod{
		ObjectMeta: generated(owner.Namespace, attachmentPrefix),
		Spec: corev1.PodSpec{
			Tolerations: owner.Spec.Tolerations,
			Containers:  []corev1.Container{{Name: "hotplug-disk", Image: "virt-launcher", Resources: corev1.ResourceRequirements{Requests: resources(0.01, 2*MiB)}}},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
					{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{owner.Spec.NodeName}},
				}}},
			}}},
		},
	}
	attachment.Labels[kubevirtv1.AppLabel] = "hotplug-disk"
	attachment.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner.Pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
	if err := s.create(ctx, attachment); err != nil {
		return err
	}
	if err := s.await(ctx, launcher.over); err != nil {
		return err
	}
	return s.remove(ctx, attachment)
}
