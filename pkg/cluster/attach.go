package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// AttachLimit is the code for a node that can attach no more volumes of a CSI driver.
const AttachLimit Code = "AttachLimit"

type nodeDriver struct{ node, driver string }

// attachIndex has what CSI drivers allow each node, and the CSI volumes of the pods that were asked about.
type attachIndex struct {
	limits  map[nodeDriver]int
	volumes map[*Pod][]*corev1.PersistentVolume
}

func (v *View) attachLimit(node *Node, driver string) (int, bool) {
	if v.attached.limits == nil {
		v.attached.limits = map[nodeDriver]int{}
		for _, csiNode := range v.snapshot.CSINodes {
			for _, d := range csiNode.Spec.Drivers {
				if d.Allocatable != nil && d.Allocatable.Count != nil {
					v.attached.limits[nodeDriver{csiNode.Name, d.Name}] = int(*d.Allocatable.Count)
				}
			}
		}
	}
	limit, limited := v.attached.limits[nodeDriver{node.Name, driver}]
	return limit, limited
}

// csiVolumes returns the volumes that a pod has attached. One that its successor gets anew stands for the new one.
func (v *View) csiVolumes(pod *Pod) []*corev1.PersistentVolume {
	return cached(&v.attached.volumes, pod, func() (volumes []*corev1.PersistentVolume) {
		names := claimNames(&pod.Spec)
		if pod.vm != nil {
			names = claimsOfVM(pod)
		}
		for i := range pod.Spec.Volumes {
			if pod.Spec.Volumes[i].Ephemeral != nil {
				names = append(names, pod.Name+"-"+pod.Spec.Volumes[i].Name)
			}
		}
		for _, name := range names {
			if claim := v.Claim(pod.Namespace, name); claim != nil {
				if volume := v.volume(claim.Spec.VolumeName); volume != nil && volume.Spec.CSI != nil && !slices.Contains(volumes, volume) {
					volumes = append(volumes, volume)
				}
			}
		}
		return volumes
	})
}

// checkAttachLimits follows the scheduler: a volume counts once on a node, however many pods there use it.
func (q *question) checkAttachLimits() {
	if len(q.view.snapshot.CSINodes) == 0 {
		return
	}
	own := q.view.csiVolumes(q.pod)
	for i, volume := range own {
		driver := volume.Spec.CSI.Driver
		ofDriver := func(other *corev1.PersistentVolume) bool { return other.Spec.CSI.Driver == driver }
		limit, limited := q.view.attachLimit(q.node, driver)
		if !limited || slices.ContainsFunc(own[:i], ofDriver) {
			continue
		}
		attached, added := q.attachedVolumes(driver), 0
		for _, wanted := range own {
			if ofDriver(wanted) && !attached[wanted] {
				added++
			}
		}
		if added > 0 && len(attached)+added > limit && q.refuse() {
			q.say(AttachLimit, "it needs %d more of the %d volumes that %s can attach to the node, which has %d", added, limit, driver, len(attached))
		}
	}
}

func (q *question) attachedVolumes(driver string) map[*corev1.PersistentVolume]bool {
	attached := map[*corev1.PersistentVolume]bool{}
	for _, pods := range [][]*Pod{q.node.pods, q.node.leaving} {
		for _, pod := range pods {
			if !pod.active || slices.ContainsFunc(q.gone, func(s presence) bool { return s.pod == pod && s.node == q.node }) {
				continue
			}
			for _, volume := range q.view.csiVolumes(pod) {
				if volume.Spec.CSI.Driver == driver {
					attached[volume] = true
				}
			}
		}
	}
	return attached
}
