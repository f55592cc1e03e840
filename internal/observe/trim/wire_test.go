package trim_test

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/randfill"

	"github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func TestPodsThatAreDecodedInPartComeOutAsThoseThatAreDecodedWhole(t *testing.T) {
	for _, keep := range []cluster.Fields{cluster.CoreFields, cluster.CoreFields | cluster.ImageFields, ^cluster.Fields(0)} {
		decoder := trim.PodDecoder{Keep: cluster.Needs{Fields: keep}}
		for seed := range int64(5) {
			fill := randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 2).Fill
			var pod corev1.Pod
			fill(&pod)
			container, status := &pod.Spec.Containers[0], &pod.Status.ContainerStatuses[0]
			status.Name = container.Name
			// Each pod of the list differs from the one before in one part.
			for i, part := range []any{
				&pod.Name, &pod.Spec.NodeName, &pod.Spec.Volumes, &container.Env, &container.Image, &container.Resources, &container.Ports,
				&status.RestartCount, &status.Resources, &status.AllocatedResources, &status.Name, &pod.Spec.InitContainers, &pod.Status.Conditions,
			} {
				fill(part)
				whole, err := pod.Marshal()
				want := &corev1.Pod{}
				if err != nil || want.Unmarshal(whole) != nil {
					t.Fatal("the pod cannot be encoded", err)
				}
				trim.Object(want, keep)
				cut, err := trim.AppendPod(nil, whole)
				if err != nil || len(cut) >= len(whole) {
					t.Fatalf("%d bytes became %d: %v", len(whole), len(cut), err)
				}
				if got, err := decoder.Decode(cut); err != nil || !reflect.DeepEqual(got, want) {
					t.Fatalf("fields %b, seed %d, part %d: %v\n%s", keep, seed, i, err, cmp.Diff(want, got))
				}
			}
		}
	}
}
