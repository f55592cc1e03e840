package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// claimNames returns the claims that a pod's successor will use too. An ephemeral volume's is made anew.
func claimNames(spec *corev1.PodSpec) []string {
	var names []string
	for i := range spec.Volumes {
		if source := spec.Volumes[i].PersistentVolumeClaim; source != nil && !slices.Contains(names, source.ClaimName) {
			names = append(names, source.ClaimName)
		}
	}
	return names
}

func (v *View) addVolumes(next *successor, template *corev1.Pod) {
	for _, name := range claimNames(&template.Spec) {
		claim := v.Claim(template.Namespace, name)
		volume, doubt := v.volumeOf(name, claim)
		if volume == nil {
			next.doubts = append(next.doubts, doubt)
			if doubt.Code == Unreadable {
				return
			}
			continue
		}
		if reach := v.reachOf(volume); reach != nil {
			why := Because(VolumeOutOfReach, "the volume of its claim %s cannot be reached from the node", name)
			next.rules = append(next.rules, &rule{admitted: reach, why: always(why)})
		}
		if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
			next.exclusions = append(next.exclusions, exclusion{tally: v.usersOf(claim), code: ClaimInUse, format: "%s uses its claim " + claim.Name + ", which only one pod %s may"})
		}
	}
}

// volumeOf returns a claim's volume, or why it is not known.
func (v *View) volumeOf(name string, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, Reason) {
	for _, resource := range []Resource{Claims, Volumes} {
		if reason, unreadable := v.Unreadable(resource); unreadable {
			return nil, reason
		}
	}
	switch {
	case claim == nil:
		return nil, Because(ClaimUnusable, "its claim %s does not exist", name)
	case claim.DeletionTimestamp != nil:
		return nil, Because(ClaimUnusable, "its claim %s is being deleted", name)
	case claim.Spec.VolumeName == "" || claim.Status.Phase == corev1.ClaimPending:
		return nil, Because(ClaimUnusable, "its claim %s is not bound, so where its volume will be is not known", name)
	}
	volume := v.volume(claim.Spec.VolumeName)
	if volume == nil || claim.Status.Phase == corev1.ClaimLost {
		return nil, Because(ClaimUnusable, "its claim %s has lost its volume %s", name, claim.Spec.VolumeName)
	}
	return volume, Reason{}
}

func (v *View) volume(name string) *corev1.PersistentVolume {
	if v.volumes == nil {
		v.volumes = make(map[string]*corev1.PersistentVolume, len(v.snapshot.Volumes))
		for _, volume := range v.snapshot.Volumes {
			v.volumes[volume.Name] = volume
		}
	}
	return v.volumes[name]
}

// zoneLabels are the labels that tie a volume to a place, each with the one that may stand for it on a node.
var zoneLabels = [...]struct{ key, successor string }{
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
}

// reach is what ties a volume to nodes: the values of its zoneLabels, and its node affinity.
type reach struct {
	zones    [len(zoneLabels)]string
	affinity string
}

// reachOf returns the nodes that can use a volume, or nil if nothing confines it.
func (v *View) reachOf(volume *corev1.PersistentVolume) nodeSet {
	var key reach
	for i, l := range zoneLabels {
		key.zones[i] = volume.Labels[l.key]
	}
	var required *corev1.NodeSelector
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		required, key.affinity = affinity.Required, fingerprint(affinity)
	}
	if key == (reach{}) {
		return nil
	}
	return cached(&v.reaches, key, func() nodeSet {
		inZone := cached(&v.reaches, reach{zones: key.zones}, func() nodeSet { return v.nodesWhere(v.nodes, key.inZone) })
		if required == nil {
			return inZone
		}
		nodes := v.nodesSelected(required)
		nodes.keep(inZone)
		return nodes
	})
}

// inZone follows the scheduler: a node with no zone label at all passes, and a volume's malformed label is ignored.
func (r reach) inZone(node *Node) bool {
	zoned, inside := false, true
	for i, l := range zoneLabels {
		value, ok := node.Labels[l.key]
		zoned = zoned || ok
		if !ok {
			value = node.Labels[l.successor]
		}
		if r.zones[i] == "" {
			continue
		}
		if zones := strings.Split(r.zones[i], "__"); !slices.Contains(zones, "") && !slices.Contains(zones, value) {
			inside = false
		}
	}
	return inside || !zoned
}

// usersOf counts the pods that use a claim.
func (v *View) usersOf(claim *corev1.PersistentVolumeClaim) *tally {
	return cached(&v.claimTallies, types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, func() *tally {
		users := cached(&v.claimUsers, claim.Namespace, func() map[string][]*Pod {
			users := map[string][]*Pod{}
			for _, pod := range v.podsIn(claim.Namespace) {
				for _, name := range claimNames(&pod.Spec) {
					users[name] = append(users[name], pod)
				}
			}
			return users
		})
		t := v.newTally(wholeCluster)
		for _, pod := range users[claim.Name] {
			t.addPod(pod)
		}
		return t
	})
}
