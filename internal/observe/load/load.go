// Package load reads how busy nodes, pods and VMs are, from Prometheus or the metrics API.
// What cannot be read is reported as unknown, with the cause, and never as zero.
package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	defaultTimeout = 30 * time.Second
	defaultWindow  = time.Minute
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
}

// Reader answers load requests. Keep one across cycles, since it smooths the metrics API's samples.
// It is safe for concurrent use.
type Reader struct {
	prometheus *server
	metrics    *metricsAPI
}

// New returns a reader. It reads no file and makes no request, so that a missing token or CA can be mended later.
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
	return r, nil
}

// Close drops idle connections.
func (r *Reader) Close() {
	if r.prometheus != nil {
		r.prometheus.close()
	}
}

// Read returns the load of the snapshot's nodes at the snapshot's time. It never fails: the result's Error says what went wrong.
func (r *Reader) Read(ctx context.Context, snapshot *cluster.Snapshot, request cluster.LoadRequest) *cluster.Load {
	a := &answer{
		load:   &cluster.Load{Request: request, Nodes: map[string]cluster.NodeLoad{}, Unknown: map[string]string{}},
		nodes:  snapshot.Nodes,
		now:    snapshot.Time,
		window: request.Window,
	}
	if a.window <= 0 {
		a.window = defaultWindow
	}
	var err error
	switch {
	case request.Source == cluster.Prometheus && r.prometheus != nil:
		err = a.fromPrometheus(ctx, r.prometheus)
		if err == nil && request.Query != "" && request.PodQuery == "" && r.metrics != nil {
			r.metrics.readPods(ctx, a)
		}
	case request.Source == cluster.KubernetesMetrics && r.metrics != nil:
		if err = r.metrics.readNodes(ctx, a); err == nil {
			r.metrics.readPods(ctx, a)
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
