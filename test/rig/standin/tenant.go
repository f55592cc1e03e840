package standin

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CSIDriver is the driver of the stand-in's volumes.
const CSIDriver = "disk.rig.evenkeel.io"

// stateVolume is the launcher's volume for a persistent TPM.
const stateVolume = "vm-state"

// LimitPods gives a namespace a quota of pods, which the API server enforces. The stand-in keeps its status, as the quota controller would.
func (s *StandIn) LimitPods(ctx context.Context, namespace string, pods int) error {
	count := func(n int) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(n), resource.DecimalSI)}
	}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "pods"}, Spec: corev1.ResourceQuotaSpec{Hard: count(pods)}}
	used := -1
	recount := func(ctx context.Context) error {
		err := s.await(ctx, func() bool {
			before := used
			used = 0
			for _, p := range s.pods {
				if p.Namespace == namespace && !p.finished() {
					used++
				}
			}
			return used != before
		})
		return errors.Join(err, editStatus(ctx, s, quota, func(q *corev1.ResourceQuota) {
			q.Status = corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: count(used)}
		}))
	}
	if err := errors.Join(s.create(ctx, quota), recount(ctx)); err != nil {
		return err
	}
	s.run(s.life, func(ctx context.Context) (err error) {
		for err == nil {
			err = recount(ctx)
		}
		return err
	})
	return nil
}

func overQuota(err error) bool { return err != nil && strings.Contains(err.Error(), "exceeded quota") }

// AddClaim makes a claim that is bound to a volume. Given a node, the volume is local to that.
func (s *StandIn) AddClaim(ctx context.Context, namespace, name string, mode corev1.PersistentVolumeAccessMode, node string) error {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{mode}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + name}}
	volume.Spec.AccessModes, volume.Spec.Capacity = modes, size
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: CSIDriver, VolumeHandle: volume.Name}
	if node != "" {
		var affinity corev1.Affinity
		requireOfNode(&affinity, corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}})
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution}
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: volume.Name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}
	return errors.Join(s.CreateNamespace(ctx, namespace), s.create(ctx, volume), s.create(ctx, claim),
		editStatus(ctx, s, claim, func(c *corev1.PersistentVolumeClaim) { c.Status.Phase = corev1.ClaimBound }))
}

// claimState gives a launcher a state volume of its own, which is local to its node if that is known.
func (s *StandIn) claimState(ctx context.Context, launcher *corev1.Pod) error {
	for _, volume := range launcher.Spec.Volumes {
		if volume.Name == stateVolume {
			return s.AddClaim(ctx, launcher.Namespace, volume.PersistentVolumeClaim.ClaimName, corev1.ReadWriteOnce, launcher.Spec.NodeName)
		}
	}
	return nil
}
