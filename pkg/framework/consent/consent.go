// Package consent reads the annotations by which a workload's
// owner opts in to being moved, or out of it.
package consent

import (
	"strings"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// The annotations.
const (
	Evict            = "descheduler.alpha.kubernetes.io/evict"
	PreferNoEviction = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
	Protect          = "evenkeel.io/protect"
)

// Answer is what an annotation says. Of two answers, the greater counts.
type Answer int

// The answers.
const (
	Absent Answer = iota
	// Present is any value that is neither true nor false, the empty one included.
	Present
	True
	False
)

// Given reports whether the annotation is there and does not say no.
func (a Answer) Given() bool { return a == Present || a == True }

// read returns a pod's answer and its VMI's. Both count, since not every KubeVirt copies a change to the pod.
func read(pod *cluster.Pod, key string) (ofPod, ofVM Answer) {
	if vm := pod.VM(); vm != nil {
		ofVM = parse(vm.Annotations, key)
	}
	return parse(pod.Annotations, key), ofVM
}

// ToEvict returns the answer of the evict annotation, in which a no beats a yes.
func ToEvict(pod *cluster.Pod) Answer {
	ofPod, ofVM := read(pod, Evict)
	return max(ofPod, ofVM)
}

// PrefersToStay reports whether the pod or its VMI asks not to be evicted.
func PrefersToStay(pod *cluster.Pod) bool {
	ofPod, ofVM := read(pod, PreferNoEviction)
	return ofPod.Given() || ofVM.Given()
}

// Protected reports whether a VM is to be moved last, and spared busy neighbours.
func Protected(pod *cluster.Pod) bool {
	if pod.VM() == nil {
		return false
	}
	ofPod, ofVM := read(pod, Protect)
	return max(ofPod, ofVM).Given()
}

func parse(annotations map[string]string, key string) Answer {
	value, ok := annotations[key]
	if !ok {
		return Absent
	}
	value = strings.TrimSpace(value)
	// To take a "no" for an opt-in would lift every protection, so each usual spelling counts.
	for _, no := range [...]string{"false", "no", "off", "never", "0"} {
		if strings.EqualFold(value, no) {
			return False
		}
	}
	if strings.EqualFold(value, "true") {
		return True
	}
	return Present
}
