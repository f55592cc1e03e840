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
	mirror  *mirror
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
	o := &Object{key: key, mirror: a.mirror(a.untyped(resource, key.Namespace, byName(key))), changed: make(chan struct{}, 1)}
	o.mirror.essential = essential
	o.mirror.store.onChange = func(bool) {
		select {
		case o.changed <- struct{}{}:
		default:
		}
	}
	o.mirror.start(ctx)
	return o, nil
}

// Get returns the object, which must not be changed. It fails if there is none, or if the watch has lost touch.
func (o *Object) Get(ctx context.Context) (*unstructured.Unstructured, error) {
	return only[*unstructured.Unstructured](ctx, o.mirror, o.key)
}

// Changed receives when the object may have changed.
func (o *Object) Changed() <-chan struct{} { return o.changed }

// Close ends the watch.
func (o *Object) Close() { o.mirror.stop() }

func byName(key types.NamespacedName) fields.Selector {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name)
}

func only[P runtime.Object](ctx context.Context, m *mirror, key types.NamespacedName) (object P, err error) {
	if err := m.await(ctx); err != nil {
		return object, err
	}
	object, found := m.store.get(key.Namespace, key.Name).(P)
	if !found {
		return object, apierrors.NewNotFound(schema.ParseGroupResource(string(m.name)), key.Name)
	}
	return object, nil
}

// secrets watches each Secret that has been asked for, and no other.
type secrets struct {
	life context.Context
	api  *api

	mu      sync.Mutex
	mirrors map[types.NamespacedName]*mirror
}

func (s *secrets) get(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	s.mu.Lock()
	m := s.mirrors[key]
	if m == nil {
		m = s.api.mirror(source{
			name: "secrets", example: &corev1.Secret{}, essential: true,
			lw: cache.NewListWatchFromClient(s.api.typed.CoreV1().RESTClient(), "secrets", namespace, byName(key)),
		})
		m.start(unlogged(s.life))
		if s.mirrors == nil {
			s.mirrors = map[types.NamespacedName]*mirror{}
		}
		s.mirrors[key] = m
	}
	s.mu.Unlock()
	return only[*corev1.Secret](ctx, m, key)
}

func (s *secrets) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.mirrors {
		m.stop()
	}
	s.mirrors = nil
}

// unlogged is for requests about Secrets, since client-go logs whole replies from -v=8 up.
func unlogged(ctx context.Context) context.Context { return klog.NewContext(ctx, logr.Discard()) }
