package cluster

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// MigrationConfig returns KubeVirt's settings for migrations, which must not be changed. It is never nil.
func (v *View) MigrationConfig() *kubevirtv1.MigrationConfiguration {
	return cmp.Or(v.kubeVirtConfig().MigrationConfiguration, &noMigrationConfig)
}

var noMigrationConfig kubevirtv1.MigrationConfiguration

// MigrationSlots returns how many migrations KubeVirt runs at a time, in all and from one node.
func (v *View) MigrationSlots() (perCluster, perNode uint32) {
	config := v.MigrationConfig()
	return ptr.Deref(config.ParallelMigrationsPerCluster, 5), ptr.Deref(config.ParallelOutboundMigrationsPerNode, 2)
}

// MemoryToCopy returns the bytes that a VM's migration has to copy, and how many of them the guest changes in a second.
// That is its memory in use or, with no reading, as requested, plus its hugepages, which neither includes.
func (v *View) MemoryToCopy(launcher *Pod) (bytes, dirtyRate float64) {
	var use PodLoad
	for _, load := range v.snapshot.Loads {
		if use.Memory == 0 {
			use, _ = load.Of(launcher)
		}
	}
	return cmp.Or(use.Memory, float64(launcher.requests.memory)) + float64(launcher.Hugepages()), use.DirtyRate
}

// Hugepages returns the bytes of hugepages, of any size, that the pod requests.
func (p *Pod) Hugepages() (bytes int64) {
	for _, a := range p.requests.other {
		if strings.HasPrefix(string(a.name), corev1.ResourceHugePagesPrefix) {
			bytes += a.value
		}
	}
	return bytes
}
