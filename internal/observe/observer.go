// Package observe turns a live cluster into snapshots: from watches for a run,
// which then asks the API server nothing while idle, or from lists for one look.
package observe

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	// Before a write, a watch that has been silent for trustedSilence is opened anew, and given catchUpTime to deliver what it missed.
	trustedSilence = 3 * time.Second
	catchUpTime    = 200 * time.Millisecond
)

// Wants is what snapshots are to hold beside the cluster's usual objects.
type Wants struct {
	Needs     cluster.Needs
	Providers []policy.MetricsProvider
}

// WantsOf returns what a planner needs.
func WantsOf(planner *framework.Planner) Wants {
	p := planner.Policy()
	wants := Wants{Needs: planner.Needs(), Providers: p.MetricsProviders}
	if p.MetricsCollector != nil && p.MetricsCollector.Enabled {
		wants.Providers = append(slices.Clip(wants.Providers), policy.MetricsProvider{Source: policy.KubernetesMetrics})
	}
	return wants
}

// Options tune an Observer.
type Options struct {
	// ReadOnly avoids even a server-side dry run wherever a read tells as much.
	ReadOnly bool
	// SingleRun makes Snapshot wait for the history of load, as no later cycle would get it.
	SingleRun bool
}

// Observer keeps a copy of the cluster. Want, Snapshot, Objects and Close are for one goroutine; the rest are for any.
type Observer struct {
	// life ends the watches.
	life          context.Context
	config        *rest.Config
	api           *api
	targetSupport targetSupport

	options Options
	wants   Wants
	reader  *load.Reader
	secrets secrets
	// launcherSeen closes at the first launcher pod. Before that, KubeVirt's absence is not worth a request.
	launcherSeen chan struct{}
	seeLauncher  func()

	mu     sync.RWMutex
	caches []*watchCache
}

// New returns an observer that watches nothing until Want is called, and nothing after the context ends.
func New(ctx context.Context, config *rest.Config, options Options) (*Observer, error) {
	a, err := newAPI(config)
	if err != nil {
		return nil, err
	}
	o := &Observer{
		life: ctx, config: config, options: options, api: a, targetSupport: targetSupport{api: a, readOnly: options.ReadOnly},
		secrets: secrets{life: ctx, api: a}, launcherSeen: make(chan struct{}),
	}
	o.seeLauncher = sync.OnceFunc(func() { close(o.launcherSeen) })
	return o, nil
}

// Close ends the watches.
func (o *Observer) Close() {
	o.closeReader()
	for _, c := range o.current() {
		c.stop()
	}
}

func (o *Observer) closeReader() {
	o.secrets.close()
	if o.reader != nil {
		o.reader.Close()
	}
}

func (o *Observer) current() []*watchCache {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.caches
}

// Want says what later snapshots are to hold. Only the watches that it changes start over. On an error nothing changes.
func (o *Observer) Want(wants Wants) error {
	if o.reader == nil || !reflect.DeepEqual(wants.Providers, o.wants.Providers) {
		options := load.Options{Providers: wants.Providers, RESTConfig: o.config, Secret: o.secrets.get}
		if o.options.SingleRun {
			options.HistoryWait = load.SingleRunWait
		}
		reader, err := load.New(options)
		if err != nil {
			return err
		}
		o.closeReader()
		o.reader = reader
	}
	o.wants = wants

	old := slices.Clone(o.current())
	var caches []*watchCache
	for _, s := range o.api.sources(wants.Needs) {
		i := slices.IndexFunc(old, func(c *watchCache) bool {
			return c.name == s.name && c.version == s.version && c.extra == s.extra && covers(c.store.keep, wants.Needs)
		})
		if i < 0 {
			caches = append(caches, o.watch(s, wants.Needs))
			continue
		}
		caches = append(caches, old[i])
		old = slices.Delete(old, i, i+1)
	}
	o.mu.Lock()
	o.caches = caches
	o.mu.Unlock()
	for _, c := range old {
		c.stop()
	}
	return nil
}

// covers reports whether objects that were trimmed to kept hold all that is wanted.
func covers(kept, wanted cluster.Needs) bool {
	if kept.Fields == 0 {
		return true
	}
	dropped := func(key string) bool { return !cluster.CoversAnnotation(kept.Annotations, key) }
	return wanted.Fields != 0 && wanted.Fields&^(kept.Fields|cluster.CoreFields) == 0 && !slices.ContainsFunc(wanted.Annotations, dropped)
}

func (o *Observer) watch(s source, keep cluster.Needs) *watchCache {
	c := o.api.newCache(s)
	c.store.keep = keep
	switch {
	case s.extra:
	case s.version == kubeVirtVersion:
		c.wake = o.launcherSeen
	case s.name == cluster.Pods:
		c.store.onStore = func(object runtime.Object) {
			pod := object.(*corev1.Pod)
			if pod.Labels[kubevirtv1.AppLabel] == "virt-launcher" || pod.Annotations[kubevirtv1.DomainAnnotation] != "" {
				o.seeLauncher()
			}
		}
	}
	c.start(o.life)
	return c
}

// Snapshot returns the cluster with its load, and no History of moves. It fails if the watches have lost touch with the API server.
func (o *Observer) Snapshot(ctx context.Context) (*cluster.Snapshot, error) {
	snapshot, err := o.Objects(ctx)
	if err != nil {
		return nil, err
	}
	readLoads(ctx, o.reader, snapshot, o.wants.Needs.Loads)
	return snapshot, nil
}

func readLoads(ctx context.Context, reader *load.Reader, snapshot *cluster.Snapshot, requests []cluster.LoadRequest) {
	var loads []*cluster.Load
	for _, request := range requests {
		loads = append(loads, reader.Read(ctx, snapshot, request))
	}
	snapshot.Loads = loads
}

// Objects is Snapshot without the load.
func (o *Observer) Objects(ctx context.Context) (*cluster.Snapshot, error) {
	// Waiting for all before reading any keeps the copies as close in time as can be.
	if err := o.InTouch(ctx); err != nil {
		return nil, err
	}
	snapshot := &cluster.Snapshot{Time: o.Now()}
	var migrationsErr error
	for _, c := range o.current() {
		err := c.await(ctx)
		if c.name == cluster.Migrations && !c.extra {
			migrationsErr = err
		}
		if err := c.put(snapshot, c.store.all(), err); err != nil {
			return nil, err
		}
	}
	if len(snapshot.VMIs) > 0 && apierrors.IsNotFound(migrationsErr) {
		markUnreadable(snapshot, cluster.Migrations, errors.New("the cluster does not serve them yet"))
	}
	snapshot.KubeVirt.CannotAim = o.targetSupport.whyNot(ctx, snapshot)
	return snapshot, nil
}

// InTouch returns nil if every watch that a plan depends on is open and has caught up. It waits for one
// that is on its way there, and makes no request.
func (o *Observer) InTouch(ctx context.Context) error {
	caches := o.current()
	if len(caches) == 0 {
		return errors.New("nothing is watched yet")
	}
	for _, c := range caches {
		if c.extra {
			continue
		}
		if err := c.put(&cluster.Snapshot{}, nil, c.await(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// Confirm is InTouch for a caller that is about to write. A watch whose connection has stalled looks
// just like one with nothing to say, so each silent one is opened anew and probed, at the cost of a request or two.
func (o *Observer) Confirm(ctx context.Context) error {
	reopened := slices.DeleteFunc(slices.Clone(o.current()), func(c *watchCache) bool { return !c.reopen(trustedSilence) })
	if err := o.InTouch(ctx); err != nil || len(reopened) == 0 {
		return err
	}
	errs := make([]error, len(reopened))
	var probes sync.WaitGroup
	for i, c := range reopened {
		probes.Go(func() { errs[i] = c.probe(ctx) })
	}
	probes.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(catchUpTime):
		return o.InTouch(ctx)
	}
}

// Pod returns the latest copy of a pod, or nil. The pointer stays the same until the pod changes.
func (o *Observer) Pod(namespace, name string) *corev1.Pod {
	return latest[*corev1.Pod](o, cluster.Pods, namespace, name)
}

// Node is as Pod, for a node.
func (o *Observer) Node(name string) *corev1.Node {
	return latest[*corev1.Node](o, cluster.Nodes, "", name)
}

// VMI is as Pod, for a VMI.
func (o *Observer) VMI(namespace, name string) *kubevirtv1.VirtualMachineInstance {
	return latest[*kubevirtv1.VirtualMachineInstance](o, cluster.VMIs, namespace, name)
}

func latest[P runtime.Object](o *Observer, resource cluster.Resource, namespace, name string) (object P) {
	for _, c := range o.current() {
		if c.name == resource && !c.extra {
			object, _ = c.store.get(namespace, name).(P)
		}
	}
	return object
}
