package observe

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Object is a watch of one object.
type Object struct {
	key     types.NamespacedName
	cache   *watchCache
	changed chan struct{}
}

// Follow watches one object, which need not exist yet, until the context ends or Close is called.
func Follow(ctx context.Context, config *rest.Config, resource schema.GroupVersionResource, key types.NamespacedName) (*Object, error) {
	return follow(ctx, config, resource, key, true)
}

// FollowIfAllowed is Follow for an object that a run can do without. If it is denied, it is asked for ever more seldom.
func FollowIfAllowed(ctx context.Context, config *rest.Config, resource schema.GroupVersionResource, key types.NamespacedName) (*Object, error) {
	return follow(ctx, config, resource, key, false)
}

func follow(ctx context.Context, config *rest.Config, resource schema.GroupVersionResource, key types.NamespacedName, essential bool) (*Object, error) {
	a, err := newAPI(config)
	if err != nil {
		return nil, err
	}
	o := &Object{key: key, cache: a.newCache(a.untyped(resource, key.Namespace, byName(key))), changed: make(chan struct{}, 1)}
	o.cache.essential = essential
	o.cache.store.onChange = func(bool) {
		select {
		case o.changed <- struct{}{}:
		default:
		}
	}
	o.cache.start(ctx)
	return o, nil
}

// Get returns the object, which must not be changed. It fails if there is none, or if the watch has lost touch.
func (o *Object) Get(ctx context.Context) (*unstructured.Unstructured, error) {
	return only[*unstructured.Unstructured](ctx, o.cache, o.key)
}

// Changed receives when the object may have changed.
func (o *Object) Changed() <-chan struct{} { return o.changed }

// Close ends the watch.
func (o *Object) Close() { o.cache.stop() }

func byName(key types.NamespacedName) fields.Selector {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name)
}

func only[P runtime.Object](ctx context.Context, c *watchCache, key types.NamespacedName) (object P, err error) {
	if err := c.await(ctx); err != nil {
		return object, err
	}
	object, found := c.store.get(key.Namespace, key.Name).(P)
	if !found {
		return object, apierrors.NewNotFound(schema.ParseGroupResource(string(c.name)), key.Name)
	}
	return object, nil
}

// secrets watches each Secret that has been asked for, and no other.
type secrets struct {
	life context.Context
	api  *api

	mu     sync.Mutex
	caches map[types.NamespacedName]*watchCache
}

func (s *secrets) get(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	s.mu.Lock()
	c := s.caches[key]
	if c == nil {
		c = s.api.newCache(source{
			name: "secrets", example: &corev1.Secret{}, essential: true,
			lw: cache.NewListWatchFromClient(s.api.typed.CoreV1().RESTClient(), "secrets", namespace, byName(key)),
		})
		c.start(unlogged(s.life))
		if s.caches == nil {
			s.caches = map[types.NamespacedName]*watchCache{}
		}
		s.caches[key] = c
	}
	s.mu.Unlock()
	return only[*corev1.Secret](ctx, c, key)
}

func (s *secrets) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.caches {
		c.stop()
	}
	s.caches = nil
}

// unlogged is for requests about Secrets, since client-go logs whole replies from -v=8 up.
func unlogged(ctx context.Context) context.Context { return klog.NewContext(ctx, logr.Discard()) }
