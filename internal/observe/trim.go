package observe

import (
	"k8s.io/apimachinery/pkg/runtime"

	trimming "github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// trim returns what is to be stored of an object. It is called for each object as it comes off the wire, and changes it.
func trim(object runtime.Object, keep cluster.Needs) runtime.Object {
	trimming.Object(object, keep.Fields, keep.Annotations...)
	return object
}
