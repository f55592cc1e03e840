package cluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Needs is what a plugin wants in the snapshot.
type Needs struct {
	// Loads are the load readings to fetch each cycle.
	Loads []LoadRequest
	// OptionalLoads are fetched only if the policy has their source. A plugin with Loads does not load without it.
	OptionalLoads []LoadRequest
	// Resources are further kinds of object to watch. They arrive in Snapshot.Extra, under ResourceOf.
	// While one cannot be read or is not served, the plugin fails: a strategy has no turn, and a filter refuses every pod.
	Resources []schema.GroupVersionResource
	// Fields says which parts of pods, nodes and VMIs the plugin reads. The zero value keeps objects whole.
	Fields Fields
	// Annotations are the keys that the plugin reads, or with a final slash their prefixes. They are kept
	// whatever Fields says, and in files, which hold few others. The plugin fails on a file that was saved without them.
	Annotations []string
}

// ResourceOf returns the name under which a snapshot holds a kind.
func ResourceOf(kind schema.GroupVersionResource) Resource {
	return Resource(kind.GroupResource().String())
}

// CoversAnnotation reports whether a key, or a prefix, is among those of a list such as Needs.Annotations.
func CoversAnnotation(list []string, key string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		return key == entry || strings.HasSuffix(entry, "/") && strings.HasPrefix(key, entry)
	})
}

// Fields is a set of parts of objects. Parts that no plugin reads are dropped, to save memory,
// and those that are kept may be shared between objects.
type Fields uint

const (
	// CoreFields is what the framework itself reads, and every other value implies it:
	// names, labels, owners, timestamps and the annotations of Kubernetes, KubeVirt and
	// the descheduler; all that bears on scheduling; the kind of each volume and the
	// name of its claim; a pod's phase, start time, QoS class and Ready condition.
	CoreFields Fields = 1 << iota
	// ImageFields adds the images of a pod's containers.
	ImageFields
	// StatusFields adds a pod's reason, conditions, and the states and restart counts of its containers.
	StatusFields
)
