package upstream

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned"
	"sigs.k8s.io/descheduler/pkg/descheduler/metricscollector"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// usageRequest stands for upstream's polling of the metrics API. Its smoothing forgets in about a minute.
var usageRequest = cluster.LoadRequest{Source: cluster.KubernetesMetrics, Window: time.Minute}

// MetricsCollector is nil unless the policy has the KubernetesMetrics provider, as upstream's is.
func (h *handle) MetricsCollector() *metricscollector.MetricsCollector {
	h.looked.Store(true)
	if !h.seen.Load().hasMetricsAPI {
		return nil
	}
	h.collect()
	return &h.collector
}

// collect fills the collector with the cycle's readings, and none from before. With no readings
// at all it fails the plugin, since an empty collector would pass for an idle cluster.
func (h *handle) collect() {
	seen := h.seen.Load()
	if h.collected.Swap(seen) == seen {
		return
	}
	load := seen.view.Load(usageRequest)
	if load.Error != "" {
		_ = h.fail(fmt.Errorf("%w: %s", errNoReadings, load.Error))
	}
	known := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, node := range seen.view.Nodes() {
		if _, read := load.Nodes[node.Name]; read {
			_ = known.Add(node.Node)
		}
	}
	h.collector = *metricscollector.NewMetricsCollector(corelisters.NewNodeLister(known), metricsclient.NewForConfigOrDie(h.restConfig()), labels.Everything())
	if err := h.collector.Collect(context.Background()); err != nil {
		_ = h.fail(err)
	}
}

// usage answers for the metrics API, with the cycle's readings. A pod's containers are given as one.
func (h *handle) usage(at address) ([]metav1.Object, error) {
	view := h.view()
	load := view.Load(usageRequest)
	if load.Error != "" {
		return nil, h.fail(fmt.Errorf("%w: %s", errNoReadings, load.Error))
	}
	now, window := metav1.NewTime(view.Snapshot().Time), metav1.Duration{Duration: usageRequest.Window}
	var objects []metav1.Object
	switch at.kind.Resource {
	case "nodes":
		for _, node := range namedOrAll(at, view.Node(at.name), view.Nodes()) {
			if reading, read := load.Nodes[node.Name]; read {
				cores := max(node.Status.Capacity.Cpu().AsApproximateFloat64(), node.Status.Allocatable.Cpu().AsApproximateFloat64())
				objects = append(objects, &metricsv1beta1.NodeMetrics{
					ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Timestamp: now, Window: window,
					Usage: quantities(reading.CPU*cores, reading.Memory*node.Status.Allocatable.Memory().AsApproximateFloat64()),
				})
			}
		}
	case "pods":
		for _, pod := range namedOrAll(at, view.Pod(at.namespace, at.name), view.Pods()) {
			if share, read := load.Of(pod); read && len(pod.Spec.Containers) > 0 {
				objects = append(objects, &metricsv1beta1.PodMetrics{
					ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}, Timestamp: now, Window: window,
					Containers: []metricsv1beta1.ContainerMetrics{{Name: pod.Spec.Containers[0].Name, Usage: quantities(share.CPU, share.Memory)}},
				})
			}
		}
	}
	return objects, nil
}

// namedOrAll spares a get the cost of a list, as the collector gets each node by itself.
func namedOrAll[T any](at address, named *T, all []*T) []*T {
	switch {
	case at.name == "":
		return all
	case named == nil:
		return nil
	}
	return []*T{named}
}

func quantities(cores, bytes float64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(math.Round(cores*1000)), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(math.Round(bytes)), resource.BinarySI),
	}
}

// PrometheusClient is nil unless the policy has the Prometheus provider, as upstream's is. Any query fails the plugin.
func (h *handle) PrometheusClient() promapi.Client {
	h.looked.Store(true)
	if !h.seen.Load().hasPrometheus {
		return nil
	}
	return noPrometheus{h}
}

type noPrometheus struct{ handle *handle }

func (noPrometheus) URL(endpoint string, _ map[string]string) *url.URL {
	return &url.URL{Path: endpoint}
}

func (p noPrometheus) Do(context.Context, *http.Request) (*http.Response, []byte, error) {
	return nil, nil, p.handle.fail(errNoQueries)
}
