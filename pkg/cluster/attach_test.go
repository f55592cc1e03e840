package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// addCSIVolumes adds claims of one driver, and its limit on some nodes.
func addCSIVolumes(c *ft.Cluster, limits map[string]int32, claims ...string) {
	for _, name := range claims {
		_, volume := addClaim(c, name, "")
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disks", VolumeHandle: name}
	}
	for node, limit := range limits {
		c.CSINodes = append(c.CSINodes, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: "files"}, {Name: "disks", Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}},
		}})
	}
}

func TestANodeAttachesNoMoreVolumesThanItsDriverAllows(t *testing.T) {
	c := ft.NewCluster("a", "b", "unlimited")
	addCSIVolumes(c, map[string]int32{"a": 0, "b": 2}, "shared", "first", "second", "old", "cache-scratch")
	_, file := addClaim(c, "file", "")
	file.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "files"}
	c.AddReplicas("web", []string{"b", "b"}, mounting("shared"), mounting("file"))
	c.AddPod("done", "b", mounting("old"), finished)
	first, second := c.AddPod("first", "a", mounting("first")), c.AddPod("second", "a", mounting("second"))
	sharer, cache := c.AddPod("sharer", "a", mounting("shared"), mounting("file")), c.AddPod("cache", "a")
	cache.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}

	for _, v := range []*cluster.View{viewOf(c), savedViewOf(t, c)} {
		wantFit(t, v, second, "b")
		v.Assume(in(v, first), v.Node("b"), false)
		wantFit(t, v, second, "b", cluster.AttachLimit)
		wantFit(t, v, cache, "b", cluster.AttachLimit)
		wantFit(t, v, sharer, "b")
		wantFit(t, v, second, "unlimited")
		if reasons := v.Fit(in(v, second), v.Node("b"), in(v, first)); len(reasons) > 0 {
			t.Errorf("without the pod that took the last place: %v", reasons)
		}
	}
}
