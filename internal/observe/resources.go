package observe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/kinds"
	trimming "github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	pageSize       = 500
	requestTimeout = time.Minute
)

var kubeVirtVersion = schema.GroupVersion{Group: kubevirtv1.SchemeGroupVersion.Group, Version: "v1"}

// api holds the clients that read. They share one connection.
type api struct {
	typed    *kubernetes.Clientset
	kubeVirt *rest.RESTClient
	dynamic  *dynamic.DynamicClient
	clock    serverClock
	// clients has the client of each API group that a kind is in.
	clients map[string]rest.Interface
	// streams is set once the server has sent a whole list as a watch.
	streams atomic.Bool
}

func newAPI(config *rest.Config) (*api, error) {
	a := &api{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next, &a.clock} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	if a.dynamic, err = dynamic.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}

	// A list asks for one page at a time, so a rate limit would only make it outlive its continue token.
	config.QPS, config.RateLimiter = -1, nil

	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	if a.typed, err = kubernetes.NewForConfigAndClient(protobuf, httpClient); err != nil {
		return nil, err
	}

	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(kubeVirtVersion,
		&kubevirtv1.VirtualMachineInstance{}, &kubevirtv1.VirtualMachineInstanceList{},
		&kubevirtv1.VirtualMachineInstanceMigration{}, &kubevirtv1.VirtualMachineInstanceMigrationList{},
		&kubevirtv1.KubeVirt{}, &kubevirtv1.KubeVirtList{})
	metav1.AddToGroupVersion(scheme, kubeVirtVersion)
	config.APIPath, config.GroupVersion, config.ContentType = "/apis", &kubeVirtVersion, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	a.kubeVirt, err = rest.RESTClientForConfigAndClient(config, httpClient)
	a.clients = map[string]rest.Interface{}
	for _, client := range []rest.Interface{a.typed.CoreV1().RESTClient(), a.typed.SchedulingV1().RESTClient(), a.typed.PolicyV1().RESTClient(), a.typed.StorageV1().RESTClient()} {
		a.clients[client.APIVersion().Group] = client
	}
	a.clients[kubeVirtVersion.Group] = a.kubeVirt
	return a, err
}

// source is a set of objects that can be listed and watched.
type source struct {
	name    cluster.Resource
	version schema.GroupVersion
	example runtime.Object
	lw      cache.ListerWatcherWithContext
	// narrow is lw for a name that no object is expected to have. Only the cluster's usual resources have it.
	narrow cache.WatcherWithContext
	// client is that of the source's API group. Only the cluster's usual resources have it.
	client rest.Interface
	// fill puts the objects into a snapshot.
	fill func(*cluster.Snapshot, ...runtime.Object)
	// extra is set for what only a plugin asked for, which the cycle can go without.
	extra bool
	// essential is set for what the run cannot go without, even if the server refuses it.
	essential bool
	// optionalFor is as kinds.Kind has it.
	optionalFor string
}

func (a *api) sources(needs cluster.Needs) []source {
	var sources []source
	for _, kind := range kinds.All {
		client, none := a.clients[kind.Group], fields.OneTermEqualSelector(metav1.ObjectNameField, "evenkeel-none")
		sources = append(sources, source{
			name: kind.Resource, version: kind.GroupVersion(), example: kind.New(), fill: kind.Add, client: client,
			essential: kind.Resource == cluster.Nodes || kind.Resource == cluster.Pods, optionalFor: kind.OptionalFor,
			lw:     cache.NewListWatchFromClient(client, kind.Plural(), metav1.NamespaceAll, fields.Everything()),
			narrow: cache.NewListWatchFromClient(client, kind.Plural(), metav1.NamespaceAll, none),
		})
	}
	for _, resource := range needs.Resources {
		sources = append(sources, a.untyped(resource, metav1.NamespaceAll, fields.Everything()))
	}
	return sources
}

func (a *api) untyped(resource schema.GroupVersionResource, namespace string, selector fields.Selector) source {
	name, client := cluster.Resource(resource.GroupResource().String()), a.dynamic.Resource(resource).Namespace(namespace)
	return source{
		name: name, version: resource.GroupVersion(), example: &unstructured.Unstructured{}, extra: true,
		lw: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = selector.String()
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = selector.String()
				return client.Watch(ctx, options)
			},
		},
		fill: func(s *cluster.Snapshot, objects ...runtime.Object) {
			if s.Extra == nil {
				s.Extra = map[cluster.Resource][]*unstructured.Unstructured{}
			}
			s.Extra[name] = nil
			for _, object := range objects {
				s.Extra[name] = append(s.Extra[name], object.(*unstructured.Unstructured))
			}
		},
	}
}

// list reads the current objects page by page, and trims each page while the next is fetched.
func (s source) list(ctx context.Context, keep cluster.Needs, onPage func()) (*metainternalversion.List, error) {
	var version string
	listPage := s.lw.ListWithContext
	if s.name == cluster.Pods && s.client != nil && keep.Fields != 0 {
		listPage = (&podLister{client: s.client}).page
	}
	pages := &pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		page, err := listPage(ctx, options)
		if err != nil {
			return nil, err
		}
		onPage()
		version, err = meta.NewAccessor().ResourceVersion(page)
		return page, err
	}}
	all, pods := &metainternalversion.List{}, trimming.PodDecoder{Keep: keep}
	if err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if encoded, ok := object.(*runtime.Unknown); ok {
			pod, err := pods.Decode(encoded.Raw)
			all.Items = append(all.Items, pod)
			return err
		}
		all.Items = append(all.Items, trim(object, keep))
		return nil
	}); err != nil {
		return nil, err
	}
	all.ResourceVersion = version
	return all, nil
}

// unserved turns a denial into "not found" if the cluster does not serve the source's group at all.
// Authorization comes before routing, so that a resource which does not exist is denied like any other.
func (a *api) unserved(ctx context.Context, s source, err error) error {
	if !apierrors.IsForbidden(err) || s.version.Group == "" {
		return err
	}
	missing := a.typed.RESTClient().Get().AbsPath("/apis", s.version.Group, s.version.Version).Timeout(requestTimeout).Do(ctx).Error()
	if apierrors.IsNotFound(missing) {
		return missing
	}
	return err
}

// refused reports whether the server answered that the objects are not to be had.
func refused(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }

// put adds to a snapshot a source's objects, or why there are none. It fails if no plan should be made.
func (s source) put(snapshot *cluster.Snapshot, objects []runtime.Object, err error) error {
	switch {
	case err == nil:
		s.fill(snapshot, objects...)
	case s.essential || !s.extra && !refused(err):
		return fmt.Errorf("reading %s: %w", s.name, err)
	case !apierrors.IsNotFound(err) && s.optionalFor == "":
		markUnreadable(snapshot, s.name, err)
	case s.extra:
		markUnreadable(snapshot, s.name, errors.New("the cluster does not serve them as "+s.version.String()))
	}
	return nil
}

func markUnreadable(snapshot *cluster.Snapshot, name cluster.Resource, err error) {
	if snapshot.Unreadable == nil {
		snapshot.Unreadable = map[cluster.Resource]string{}
	}
	snapshot.Unreadable[name] = err.Error()
	if apierrors.IsForbidden(err) {
		// The server's words name the account, and the same cluster should give every account the same plan.
		snapshot.Unreadable[name] = fmt.Sprintf("the account lacks the permission to list and watch %s in all namespaces", name)
	}
}
