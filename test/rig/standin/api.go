package standin

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig/process"
)

// NewClient returns a typed, uncached client for Kubernetes' and KubeVirt's objects.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), kubevirtv1.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// follow calls saw, under the lock, for every change to one kind of object, until the crew stops.
func follow[T client.Object](ctx context.Context, s *StandIn, c *crew, kind T, empty client.ObjectList, saw func(object T, gone bool)) error {
	newList := func() client.ObjectList { return empty.DeepCopyObject().(client.ObjectList) }
	deliver := func(object any, gone bool) {
		if last, missed := object.(cache.DeletedFinalStateUnknown); missed {
			object = last.Obj
		}
		s.locked(func() { saw(object.(T), gone) })
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: kind,
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				list := newList()
				return list, s.api.List(ctx, list, &client.ListOptions{Raw: &options})
			},
			// Retrying here spares the informer's back-off, which would outlast an API server's restart.
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (w watch.Interface, err error) {
				err = persist(ctx, func() (err error) {
					w, err = s.api.Watch(ctx, newList(), &client.ListOptions{Raw: &options})
					return err
				})
				return w, err
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { deliver(object, false) },
			DeleteFunc: func(object any) { deliver(object, true) },
			UpdateFunc: func(old, object any) {
				if old.(T).GetUID() != object.(T).GetUID() {
					deliver(old, true)
				}
				deliver(object, false)
			},
		},
	})
	c.group.Go(func() { informer.RunWithContext(logr.NewContext(c.ctx, logr.Discard())) })
	return process.Until(ctx, func(context.Context) error {
		if !informer.HasSynced() {
			return fmt.Errorf("%T is not listed yet", kind)
		}
		return nil
	})
}

// persist repeats a request for as long as its failure may pass, as a controller would.
func persist(ctx context.Context, request func() error) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := request()
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.IsInvalid(err) ||
			apierrors.IsBadRequest(err) || apierrors.IsResourceExpired(err) || overQuota(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(pause):
		}
	}
}

// create makes a named object. Finding it there is success, since a reply may have been lost.
func (s *StandIn) create(ctx context.Context, object client.Object) error {
	return persist(ctx, func() error {
		err := s.api.Create(ctx, object)
		if apierrors.IsAlreadyExists(err) {
			return s.api.Get(ctx, client.ObjectKeyFromObject(object), object)
		}
		return err
	})
}

// remove deletes an object, and never a namesake.
func (s *StandIn) remove(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	if uid := object.GetUID(); uid != "" {
		options = append(options, client.Preconditions{UID: &uid})
	}
	return persist(ctx, func() error {
		if err := s.api.Delete(ctx, object, options...); !apierrors.IsConflict(err) {
			return client.IgnoreNotFound(err)
		}
		return nil
	})
}

// edit applies change to the newest version of an object, which must still exist. The object given is not touched.
func edit[T client.Object](ctx context.Context, s *StandIn, object T, change func(T)) error {
	return rewrite(ctx, s, object, change, func(changed T) error { return s.api.Update(ctx, changed) })
}

// editStatus is edit for the status subresource.
func editStatus[T client.Object](ctx context.Context, s *StandIn, object T, change func(T)) error {
	return rewrite(ctx, s, object, change, func(changed T) error { return s.api.Status().Update(ctx, changed) })
}

func rewrite[T client.Object](ctx context.Context, s *StandIn, object T, change func(T), write func(T) error) error {
	return persist(ctx, func() error {
		fresh := reflect.New(reflect.TypeOf(object).Elem()).Interface().(T)
		if err := s.api.Get(ctx, client.ObjectKeyFromObject(object), fresh); err != nil {
			return err
		}
		if object.GetUID() != "" && fresh.GetUID() != object.GetUID() {
			return apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
		}
		change(fresh)
		return write(fresh)
	})
}
