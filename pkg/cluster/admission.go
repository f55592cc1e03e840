package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// A launcher may have selectors and tolerations that its VMI lacks. If admission added one, the target
// will have it too. If it was removed from the running VM, the target will not. The launcher does not
// say which, but admission treats VMs alike, so the namespace's other launchers tell.

// namespaceSelectors are the annotations from which admission gives a namespace's pods a node selector.
var namespaceSelectors = []string{"scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector"}

// tenant is what the running VMs of one namespace have in common.
type tenant struct {
	launchers []*Pod
	// selectors and tolerations are counted when first asked about.
	selectors   map[label]carriers
	tolerations map[corev1.Toleration]carriers
}

// carriers counts the launchers that have something, and those among them whose VMI does not ask for it.
type carriers struct{ all, unasked int }

func (c carriers) with(asked bool) carriers {
	c.all++
	if !asked {
		c.unasked++
	}
	return c
}

func (v *View) tenantOf(namespace string) *tenant {
	return cached(&v.tenants, namespace, func() *tenant {
		t := &tenant{}
		for _, pod := range v.podsIn(namespace) {
			if pod.vm != nil && pod.vm.pod == pod {
				t.launchers = append(t.launchers, pod)
			}
		}
		return t
	})
}

func (t *tenant) selecting(wanted label) carriers {
	if t.selectors == nil {
		t.selectors = map[label]carriers{}
		for _, pod := range t.launchers {
			for key, value := range pod.Spec.NodeSelector {
				if l := (label{key, value}); !isKubeVirts(key) && !pod.wasAimedBy(key) {
					t.selectors[l] = t.selectors[l].with(pod.vm.Spec.NodeSelector[key] == value)
				}
			}
		}
	}
	return t.selectors[wanted]
}

func (t *tenant) tolerating(wanted corev1.Toleration) carriers {
	if t.tolerations == nil {
		t.tolerations = map[corev1.Toleration]carriers{}
		for _, pod := range t.launchers {
			for _, toleration := range pod.Spec.Tolerations {
				toleration.TolerationSeconds = nil
				t.tolerations[toleration] = t.tolerations[toleration].with(pod.vm.asksFor(toleration))
			}
		}
	}
	return t.tolerations[wanted]
}

func (vm *VM) asksFor(toleration corev1.Toleration) bool {
	return slices.ContainsFunc(vm.Spec.Tolerations, func(own corev1.Toleration) bool { return own.MatchToleration(&toleration) })
}

// admittedSelector returns, in a map of its own, the node selector that admission would give a VM's target:
// the namespace's, and whatever all its launchers select, at least two of them unasked. For a VM that is alone in its namespace, the cluster's launchers tell.
func (v *View) admittedSelector(launcher *Pod) map[string]string {
	selector := map[string]string{}
	t := v.tenantOf(launcher.Namespace)
	if len(t.launchers) == 1 {
		t = v.tenantOf(corev1.NamespaceAll)
	}
	for key, value := range launcher.Spec.NodeSelector {
		if isKubeVirts(key) {
			continue
		}
		if c := t.selecting(label{key, value}); c.all == len(t.launchers) && c.unasked > 1 {
			selector[key] = value
		}
	}
	if namespace := v.Namespace(launcher.Namespace); namespace != nil {
		for _, annotation := range namespaceSelectors {
			if set, err := labels.ConvertSelectorToLabelsMap(namespace.Annotations[annotation]); err == nil {
				maps.Copy(selector, set)
			}
		}
	}
	return selector
}

// targetTolerations returns the VMI's, and those of its launcher that two launchers have unasked, or the only one has,
// or that admission adds for an extended resource which it requests.
func (v *View) targetTolerations(launcher *Pod) []corev1.Toleration {
	tolerations := slices.Clip(launcher.vm.Spec.Tolerations)
	t := v.tenantOf(launcher.Namespace)
	for _, toleration := range launcher.Spec.Tolerations {
		toleration.TolerationSeconds = nil
		c := t.tolerating(toleration)
		admitted := c.unasked == len(t.launchers) || c.unasked > 1 || launcher.requests.get(corev1.ResourceName(toleration.Key)) > 0
		if admitted && !launcher.vm.asksFor(toleration) {
			tolerations = append(tolerations, toleration)
		}
	}
	return tolerations
}

// wasAimedBy reports whether a key of the launcher's node selector is left from a migration's addedNodeSelector.
func (p *Pod) wasAimedBy(key string) bool {
	uid := p.Labels[kubevirtv1.MigrationJobLabel]
	return key == corev1.LabelHostname || slices.ContainsFunc(p.vm.migrations, func(m *kubevirtv1.VirtualMachineInstanceMigration) bool {
		_, added := m.Spec.AddedNodeSelector[key]
		return added && string(m.UID) == uid
	})
}
