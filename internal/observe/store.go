package observe

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// store holds a reflector's trimmed objects. Unlike an informer, it has no queue in which an event could wait.
type store struct {
	keep cluster.Needs
	// onStore is told of each object that is stored, and onChange of each change, with whether it was a whole list.
	onStore  func(runtime.Object)
	onChange func(listed bool)

	mu      sync.RWMutex
	objects map[types.NamespacedName]runtime.Object
}

var _ cache.TransformingStore = (*store)(nil)

func keyOf(object any) types.NamespacedName {
	named := object.(metav1.Object)
	return types.NamespacedName{Namespace: named.GetNamespace(), Name: named.GetName()}
}

func (s *store) Add(object any) error { return s.Update(object) }

func (s *store) Update(object any) error {
	trimmed := trim(object.(runtime.Object), s.keep)
	s.mu.Lock()
	s.objects[keyOf(trimmed)] = trimmed
	s.mu.Unlock()
	s.onStore(trimmed)
	s.onChange(false)
	return nil
}

func (s *store) Delete(object any) error {
	s.mu.Lock()
	delete(s.objects, keyOf(object))
	s.mu.Unlock()
	s.onChange(false)
	return nil
}

// Replace takes objects that are trimmed already: by source.list, or by Transformer if they were streamed.
func (s *store) Replace(all []any, _ string) error {
	objects := make(map[types.NamespacedName]runtime.Object, len(all))
	for _, object := range all {
		objects[keyOf(object)] = object.(runtime.Object)
		s.onStore(object.(runtime.Object))
	}
	s.mu.Lock()
	s.objects = objects
	s.mu.Unlock()
	s.onChange(true)
	return nil
}

func (s *store) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return trim(object.(runtime.Object), s.keep), nil }
}

func (s *store) Resync() error { return nil }

func (s *store) all() []runtime.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.AppendSeq(make([]runtime.Object, 0, len(s.objects)), maps.Values(s.objects))
}

func (s *store) get(namespace, name string) runtime.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[types.NamespacedName{Namespace: namespace, Name: name}]
}
