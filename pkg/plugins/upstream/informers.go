package upstream

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
)

// newFactory registers a still informer for every built-in kind before the plugin can ask for a live one.
func (h *handle) newFactory() informers.SharedInformerFactory {
	factory := informers.NewSharedInformerFactory(h.client(), 0)
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		example, _ := reflect.New(goType).Interface().(runtime.Object)
		if _, named := example.(metav1.Object); !named {
			continue
		}
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		factory.InformerFor(example, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
			return &stillInformer{
				SharedIndexInformer: cache.NewSharedIndexInformer(&cache.ListWatch{}, example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
				handle:              h, resource: resource, goType: goType,
			}
		})
	}
	return stillFactory{factory}
}

// stillFactory has nothing to start, and so nothing to wait for.
type stillFactory struct {
	informers.SharedInformerFactory
}

func (stillFactory) Start(<-chan struct{})            {}
func (stillFactory) StartWithContext(context.Context) {}

// stillInformer is an informer that never runs. Its store is filled from the snapshot when it is first wanted.
type stillInformer struct {
	cache.SharedIndexInformer
	handle   *handle
	resource schema.GroupVersionResource
	goType   reflect.Type

	fill sync.Once

	mu       sync.Mutex
	handlers []cache.ResourceEventHandler
}

func (s *stillInformer) GetIndexer() cache.Indexer {
	s.fill.Do(func() {
		s.handle.filled.Store(s.resource, s)
		s.refill()
	})
	return s.SharedIndexInformer.GetIndexer()
}

// refill makes the store equal to the cycle's snapshot, and tells the handlers what has changed.
func (s *stillInformer) refill() {
	objects, err := s.typedObjects()
	if err != nil {
		_ = s.handle.fail(err)
		return
	}
	s.mu.Lock()
	handlers := s.handlers
	s.mu.Unlock()
	indexer := s.SharedIndexInformer.GetIndexer()
	gone := map[cache.ObjectName]metav1.Object{}
	for _, old := range stored(indexer) {
		gone[cache.MetaObjectToName(old)] = old
	}
	for _, object := range objects {
		old := gone[cache.MetaObjectToName(object)]
		delete(gone, cache.MetaObjectToName(object))
		if old == object {
			continue
		}
		if err := indexer.Add(object); err != nil {
			_ = s.handle.fail(err)
		}
		for _, handler := range handlers {
			if old == nil {
				handler.OnAdd(object, false)
			} else if !reflect.DeepEqual(old, object) {
				handler.OnUpdate(old, object)
			}
		}
	}
	for _, old := range gone {
		_ = indexer.Delete(old)
		for _, handler := range handlers {
			handler.OnDelete(old)
		}
	}
}

func (s *stillInformer) typedObjects() ([]metav1.Object, error) {
	objects, err := s.handle.objects(s.resource)
	for i, object := range objects {
		if raw, ok := object.(*unstructured.Unstructured); ok {
			objects[i], _ = reflect.New(s.goType).Interface().(metav1.Object)
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, objects[i]); err != nil {
				return nil, fmt.Errorf("reading %s %s: %w", s.resource.Resource, raw.GetName(), err)
			}
		}
	}
	return objects, err
}

func stored(indexer cache.Indexer) []metav1.Object {
	var objects []metav1.Object
	for _, object := range indexer.List() {
		objects = append(objects, object.(metav1.Object))
	}
	return objects
}

func (s *stillInformer) GetStore() cache.Store               { return s.GetIndexer() }
func (s *stillInformer) Run(stop <-chan struct{})            { <-stop }
func (s *stillInformer) RunWithContext(ctx context.Context)  { <-ctx.Done() }
func (s *stillInformer) HasSynced() bool                     { return true }
func (s *stillInformer) HasSyncedChecker() cache.DoneChecker { return synced{} }

// AddEventHandler tells the handler of every object at once and, if the plugin lasts, of the changes as each later turn begins.
func (s *stillInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	for _, object := range slices.SortedFunc(slices.Values(stored(s.GetIndexer())), byName) {
		handler.OnAdd(object, true)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = append(s.handlers, handler)
	return synced{}, nil
}

func (s *stillInformer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, _ time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return s.AddEventHandler(handler)
}

func (s *stillInformer) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, _ cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return s.AddEventHandler(handler)
}

func (s *stillInformer) RemoveEventHandler(cache.ResourceEventHandlerRegistration) error { return nil }

// synced answers every way of asking whether a cache is filled.
type synced struct{}

func (synced) Name() string                        { return "snapshot" }
func (synced) HasSynced() bool                     { return true }
func (synced) HasSyncedChecker() cache.DoneChecker { return synced{} }
func (synced) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
