// Package load reads how busy nodes, pods and VMs are, from Prometheus or the metrics API.
// What cannot be read is reported as unknown, with the cause, and never as zero.
package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	// SingleRunWait is the Options.HistoryWait of a command that reads load once.
	SingleRunWait = time.Minute

	defaultTimeout = 30 * time.Second
	defaultWindow  = time.Minute
	// minScrapes is how many intervals a window must span. A rate takes two samples, and a third may be late or lost.
	minScrapes = 3.2
)

// Options say where load is read.
type Options struct {
	Providers []policy.MetricsProvider
	// RESTConfig reaches the metrics API. Without it, that source answers with an error.
	RESTConfig *rest.Config
	// Secret fetches the Secret that holds Prometheus's token. It is called once in each Read.
	Secret func(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	// ServiceAccountDir holds the pod's token and CAs. The default is where the kubelet mounts them.
	ServiceAccountDir string
	// HistoryWait is how long Read waits for the history of load. At 0, that is read in the background, for later calls.
	HistoryWait time.Duration
}

// Reader answers load requests. Keep one across cycles, since it holds the history of load and smooths the metrics API's samples.
// It is safe for concurrent use.
type Reader struct {
	prometheus *server
	metrics    *metricsAPI
	// fetched is the history from Prometheus, and gathered that from the metrics API.
	fetched  historyFetcher
	gathered historyStore
	stop     context.CancelFunc
}

// New returns a reader. It reads no file and makes no request, so that a missing token or CA can be fixed later.
func New(options Options) (*Reader, error) {
	r := &Reader{}
	for _, provider := range options.Providers {
		var err error
		switch provider.Source {
		case policy.Prometheus:
			r.prometheus, err = newServer(provider.Prometheus, options)
		case policy.KubernetesMetrics:
			r.metrics, err = newMetricsAPI(options.RESTConfig)
		}
		if err != nil {
			return nil, fmt.Errorf("metrics provider %s: %w", provider.Source, err)
		}
	}
	r.fetched.wait, r.fetched.read = options.HistoryWait, map[int64]bool{}
	r.fetched.life, r.stop = context.WithCancel(context.Background())
	return r, nil
}

// Close ends any reading in the background.
func (r *Reader) Close() {
	r.stop()
	r.fetched.background.Wait()
}

// Read returns the load of the snapshot's nodes, as of now. It never fails: the result's Error says what went wrong.
func (r *Reader) Read(ctx context.Context, snapshot *cluster.Snapshot, request cluster.LoadRequest) *cluster.Load {
	a := &answer{
		load:   &cluster.Load{Request: request, Nodes: map[string]cluster.NodeLoad{}, Unknown: map[string]string{}},
		nodes:  snapshot.Nodes,
		pods:   snapshot.Pods,
		now:    snapshot.Time,
		window: request.Window,
	}
	if a.window <= 0 {
		a.window = defaultWindow
	}
	var err error
	switch {
	case request.Source == cluster.Prometheus && r.prometheus != nil:
		err = a.fromPrometheus(ctx, r.prometheus, &r.fetched)
		if err == nil && request.Query != "" && request.PodQuery == "" && r.metrics != nil {
			r.metrics.readPods(ctx, a)
		}
	case request.Source == cluster.KubernetesMetrics && r.metrics != nil:
		if err = r.metrics.readNodes(ctx, a); err == nil {
			r.metrics.readPods(ctx, a)
		}
		if err == nil && request.History > 0 {
			r.gathered.gather(a, snapshot)
		}
	default:
		err = fmt.Errorf("the policy's metricsProviders has no entry with \"source: %s\"", request.Source)
	}
	if err != nil {
		a.load.Error = err.Error()
	}
	slices.Sort(a.load.Notes)
	return a.load
}

// answer is a Load in the making.
type answer struct {
	nodes  []*corev1.Node
	pods   []*corev1.Pod
	now    time.Time
	window time.Duration

	// mu guards the load's Notes while queries run side by side.
	mu   sync.Mutex
	load *cluster.Load
}

func (a *answer) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(a.load.Notes, note) {
		a.load.Notes = append(a.load.Notes, note)
	}
}

// widen returns the window over which to read samples that come at an interval: the least multiple of the
// request's that spans minScrapes. Only a multiple stays the same from cycle to cycle, while the interval jitters.
func (a *answer) widen(interval time.Duration, source string) time.Duration {
	window := a.window * time.Duration(max(1, math.Ceil(minScrapes*interval.Seconds()/a.window.Seconds())))
	if window > a.window {
		a.note("a window of %s spans too few samples of %s, so they are read over %s", duration(a.window), source, duration(window))
	}
	return window
}

// setWindow records the window of the nodes' readings.
func (a *answer) setWindow(window time.Duration) {
	if window > a.load.Request.Window {
		a.load.Window = window
	}
}

// someNodeKnown returns an error if every node is unknown.
func (a *answer) someNodeKnown() error {
	if len(a.load.Nodes) > 0 || len(a.nodes) == 0 {
		return nil
	}
	first := a.nodes[0].Name
	for _, node := range a.nodes {
		first = min(first, node.Name)
	}
	return errors.New("no node has a usable reading; for " + first + ", " + a.load.Unknown[first])
}

// allocatable returns how much of a resource the node offers to pods, in cores or bytes.
func allocatable(node *corev1.Node, name corev1.ResourceName) float64 {
	quantity, ok := node.Status.Allocatable[name]
	if !ok {
		quantity = node.Status.Capacity[name]
	}
	return quantity.AsApproximateFloat64()
}
