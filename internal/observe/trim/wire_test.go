package trim_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/randfill"

	"github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func TestAPodIsTrimmedTheSameWhetherOrNotItsEncodingWasCutFirst(t *testing.T) {
	for seed := range int64(20) {
		var pod corev1.Pod
		randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 2).Fill(&pod)
		whole, err := pod.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		cut, err := trim.AppendPod(nil, whole)
		if err != nil || len(cut) >= len(whole) {
			t.Fatalf("seed %d: %d bytes became %d: %v", seed, len(whole), len(cut), err)
		}
		for _, keep := range []cluster.Fields{cluster.CoreFields, ^cluster.Fields(0)} {
			trimmed := func(encoded []byte) *corev1.Pod {
				pod := &corev1.Pod{}
				if err := pod.Unmarshal(encoded); err != nil {
					t.Fatal(err)
				}
				trim.Object(pod, keep)
				return pod
			}
			if diff := cmp.Diff(trimmed(whole), trimmed(cut)); diff != "" {
				t.Fatalf("seed %d, fields %b:\n%s", seed, keep, diff)
			}
		}
	}
}
