package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	"sigs.k8s.io/descheduler/pkg/descheduler/metricscollector"
	podutil "sigs.k8s.io/descheduler/pkg/descheduler/pod"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

var (
	errNotNow     = errors.New("a hosted plugin can do this only while it is being called, and a filter cannot evict")
	errNoReadings = errors.New("it reads the metrics API, which gave no readings")
	errNoQueries  = errors.New("a hosted plugin cannot query Prometheus, since planning does no I/O: " +
		"write it against pkg/framework and ask for readings in Needs.Loads")
)

// cycleView is what a handle shows of one cycle.
type cycleView struct {
	view                         *cluster.View
	hasMetricsAPI, hasPrometheus bool
}

// handle is upstream's Handle and Evictor over one cycle at a time. It is safe for concurrent use, which the cycle is not.
type handle struct {
	plugin  *Plugin
	profile string
	client  func() kubernetes.Interface
	factory func() informers.SharedInformerFactory

	seen atomic.Pointer[cycleView]
	// filled holds the informers that the plugin has used, by their resource.
	filled sync.Map
	// collected is the cycle whose readings the collector has, or nil if the plugin never asked for it.
	collected atomic.Pointer[cycleView]
	collector metricscollector.MetricsCollector

	// looked is set once the plugin has read the cluster.
	looked atomic.Bool
	// failure is the first thing that the plugin asked for and could not be given. Its picture of the cluster is wrong from then on.
	failure atomic.Pointer[error]

	mu     sync.Mutex
	opened bool
	// cycle is nil for a filter.
	cycle    *framework.Cycle
	panicked any
}

func newHandle(p *Plugin, profile string) *handle {
	h := &handle{plugin: p, profile: profile}
	h.client = sync.OnceValue(func() kubernetes.Interface { return kubernetes.NewForConfigOrDie(h.restConfig()) })
	h.factory = sync.OnceValue(h.newFactory)
	return h
}

// show turns the handle, and all that the plugin has taken from it, to a cycle.
func (h *handle) show(c *framework.Cycle) {
	if old := h.seen.Load(); old != nil && old.view == c.View() {
		return
	}
	h.seen.Store(&cycleView{view: c.View(), hasMetricsAPI: c.HasProvider(cluster.KubernetesMetrics), hasPrometheus: c.HasProvider(cluster.Prometheus)})
	h.failure.Store(nil)
	for _, informer := range h.filled.Range {
		informer.(*stillInformer).refill()
	}
	if h.collected.Load() != nil {
		h.collect()
	}
}

func (h *handle) view() *cluster.View { return h.seen.Load().view }

func (h *handle) fail(err error) error {
	h.failure.CompareAndSwap(nil, &err)
	return err
}

func (h *handle) fault() error {
	if err := h.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (h *handle) open(c *framework.Cycle) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.opened, h.cycle = true, c
}

// close shuts out the goroutines that the plugin left behind, and raises a panic that withPod caught.
func (h *handle) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.opened, h.cycle = false, nil
	if panicked := h.panicked; panicked != nil {
		h.panicked = nil
		panic(panicked)
	}
}

// withPod lends the cycle to one caller at a time. A panic in it, such as a filter's, is kept
// for close: on a goroutine of the plugin's own it would end the process.
func (h *handle) withPod(object *corev1.Pod, use func(*framework.Cycle, *cluster.Pod) error) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.cycle == nil:
		return errNotNow
	case h.fault() != nil:
		return evictions.NewEvictionTotalLimitError()
	}
	pod := h.view().Pod(object.Namespace, object.Name)
	if pod == nil || pod.UID != object.UID {
		return fmt.Errorf("the snapshot has no pod %s/%s with UID %q", object.Namespace, object.Name, object.UID)
	}
	defer func() {
		if h.panicked = recover(); h.panicked != nil {
			h.cycle, err = nil, evictions.NewEvictionTotalLimitError()
		}
	}()
	return use(h.cycle, pod)
}

func (h *handle) Evictor() frameworktypes.Evictor { return h }

func (h *handle) Filter(object *corev1.Pod) bool {
	return h.plugin.onlyEvicts || h.withPod(object, func(c *framework.Cycle, pod *cluster.Pod) error {
		return refuse(c.Movable(pod).Refusals)
	}) == nil
}

// PreEvictionFilter leaves limits to Evict, whose errors tell the plugin what is still worth trying.
func (h *handle) PreEvictionFilter(object *corev1.Pod) bool {
	return h.plugin.onlyEvicts || h.withPod(object, func(c *framework.Cycle, pod *cluster.Pod) error {
		if verdict := c.Check(h.moveOf(c, pod, "")); verdict.Limit == "" {
			return refuse(verdict.Reasons)
		}
		return nil
	}) == nil
}

// Evict returns upstream's limit errors unwrapped, since plugins tell them apart by a type switch.
func (h *handle) Evict(_ context.Context, object *corev1.Pod, options evictions.EvictOptions) error {
	return h.withPod(object, func(c *framework.Cycle, pod *cluster.Pod) error {
		reason := cmp.Or(options.Reason, h.plugin.reason, "picked by "+h.plugin.Name)
		propose := (*framework.Cycle).Propose
		if h.plugin.propose != nil {
			propose = h.plugin.propose
		}
		switch verdict := propose(c, h.moveOf(c, pod, reason)); verdict.Limit {
		case framework.CycleLimit:
			return evictions.NewEvictionTotalLimitError()
		case framework.NodeLimit:
			return evictions.NewEvictionNodeLimitError(pod.Spec.NodeName)
		case framework.NamespaceLimit:
			return evictions.NewEvictionNamespaceLimitError(pod.Namespace)
		default:
			return refuse(verdict.Reasons)
		}
	})
}

func (h *handle) moveOf(c *framework.Cycle, pod *cluster.Pod, reason string) framework.Move {
	return framework.Move{Pod: pod, Restart: c.Point() == framework.DeschedulePoint && !h.plugin.Relocates, Reason: reason}
}

func refuse(reasons []cluster.Reason) error {
	if len(reasons) == 0 {
		return nil
	}
	return &refusalError{reasons}
}

// refusalError is the framework's no.
type refusalError struct{ reasons []cluster.Reason }

func (e *refusalError) Error() string {
	sentences := make([]string, len(e.reasons))
	for i, reason := range e.reasons {
		sentences[i] = reason.String()
	}
	return "the pod stays: " + strings.Join(sentences, "; ")
}

// GetPodsAssignedToNodeFunc leaves out the pods that are being moved away, as if their evictions had been carried out.
func (h *handle) GetPodsAssignedToNodeFunc() podutil.GetPodsAssignedToNodeFunc {
	return func(name string, keep podutil.FilterFunc) ([]*corev1.Pod, error) {
		pods, err := h.podsOn(name)
		if keep == nil {
			return pods, err
		}
		// The filter may call the handle, so it runs without the lock.
		return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !keep(pod) }), err
	}
}

func (h *handle) podsOn(name string) ([]*corev1.Pod, error) {
	h.looked.Store(true)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.opened {
		return nil, errNotNow
	}
	node := h.view().Node(name)
	if node == nil {
		return nil, nil
	}
	pods := make([]*corev1.Pod, 0, len(node.Pods()))
	for _, pod := range node.Pods() {
		if !pod.Moving() || pod.Spec.NodeName == name {
			pods = append(pods, pod.Pod)
		}
	}
	return pods, nil
}

func (h *handle) PluginInstanceID() string { return h.profile + "/" + h.plugin.Name }

func (h *handle) ClientSet() kubernetes.Interface { return h.client() }

func (h *handle) SharedInformerFactory() informers.SharedInformerFactory { return h.factory() }
