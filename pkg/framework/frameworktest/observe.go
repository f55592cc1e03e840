package frameworktest

import (
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// observe returns the cluster as a run with these needs would see it: without what no plugin has declared.
func (c *Cluster) observe(needs cluster.Needs) *cluster.Snapshot {
	s := c.Snapshot
	s.Pods, s.Nodes, s.VMIs = trimmed(s.Pods, needs), trimmed(s.Nodes, needs), trimmed(s.VMIs, needs)
	s.Extra = map[cluster.Resource][]*unstructured.Unstructured{}
	for _, kind := range needs.Resources {
		resource := cluster.ResourceOf(kind)
		s.Extra[resource] = c.Extra[resource]
	}
	s.Loads = nil
	for _, request := range needs.Loads {
		if i := slices.IndexFunc(c.Loads, func(load *cluster.Load) bool { return load.Request == request }); i >= 0 {
			s.Loads = append(s.Loads, checked(*c.Loads[i]))
		} else if len(c.readings.nodes) > 0 {
			s.Loads = append(s.Loads, checked(c.answer(request)))
		}
	}
	return &s
}

func trimmed[T runtime.Object](objects []T, needs cluster.Needs) []T {
	copies := make([]T, len(objects))
	for i, object := range objects {
		copies[i] = object.DeepCopyObject().(T)
		trim.Object(copies[i], needs.Fields, needs.Annotations...)
	}
	return copies
}

// checked makes a node with an impossible reading unknown, and drops such readings from the past.
func checked(load cluster.Load) *cluster.Load {
	impossible := func(r cluster.Reading) bool {
		if load.Request.OwnUnit && !math.IsNaN(r.Value) && !math.IsInf(r.Value, 0) {
			r.Value = 0
		}
		shares := []float64{r.CPU, r.Memory, r.CPUPressure, r.MemoryPressure, r.IOPressure, r.Value}
		return slices.ContainsFunc(shares, func(share float64) bool { return math.IsNaN(share) || share < 0 || share > 1 })
	}
	nodes, unknown := map[string]cluster.NodeLoad{}, map[string]string{}
	maps.Copy(unknown, load.Unknown)
	for name, node := range load.Nodes {
		if impossible(node.Reading) {
			unknown[name] = "it has a reading that is not between 0 and 1"
			continue
		}
		node.Past = slices.DeleteFunc(slices.Clone(node.Past), impossible)
		nodes[name] = node
	}
	load.Nodes, load.Unknown = nodes, unknown
	return &load
}
