package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// staleAfter is the age at which a sample no longer counts. metrics-server takes one a minute at its slowest.
const staleAfter = 2 * time.Minute

// metricsAPI reads metrics.k8s.io, which has only the latest samples, and keeps earlier ones to average over.
type metricsAPI struct {
	// client is nil where there is no cluster.
	client metricsclient.MetricsV1beta1Interface

	mu          sync.Mutex
	nodes, pods usageLog
}

// usage is one sample, in cores and bytes.
type usage struct {
	at          time.Time
	cpu, memory float64
}

// usageLog holds recent samples, oldest first, of whatever the latest list had.
type usageLog struct {
	samples map[string][]usage
	// keep is the longest window that was asked for.
	keep time.Duration
	// interval is the time between the last two lists, or 0 if that was too long for their samples to be averaged.
	interval time.Duration
	// listed is the snapshot time of the latest list, and err how that went. Requests of one cycle share it.
	listed time.Time
	err    error
}

func newMetricsAPI(config *rest.Config) (*metricsAPI, error) {
	if config == nil {
		return &metricsAPI{}, nil
	}
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := metricsclient.NewForConfig(config)
	return &metricsAPI{client: client}, err
}

func (m *metricsAPI) listNodes(ctx context.Context) (map[string]usage, error) {
	list, err := m.client.NodeMetricses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	latest := make(map[string]usage, len(list.Items))
	for i := range list.Items {
		item := &list.Items[i]
		if u := (usage{at: item.Timestamp.Time}); u.add(item.Usage) {
			latest[item.Name] = u
		}
	}
	return latest, nil
}

func (m *metricsAPI) listPods(ctx context.Context) (map[string]usage, error) {
	list, err := m.client.PodMetricses(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	latest := make(map[string]usage, len(list.Items))
	for i := range list.Items {
		item := &list.Items[i]
		u, whole := usage{at: item.Timestamp.Time}, len(item.Containers) > 0
		for _, container := range item.Containers {
			whole = u.add(container.Usage) && whole
		}
		if whole {
			latest[key(item.Namespace, item.Name)] = u
		}
	}
	return latest, nil
}

// add reports whether the list had both CPU and memory.
func (u *usage) add(list corev1.ResourceList) bool {
	cpu, hasCPU := list[corev1.ResourceCPU]
	memory, hasMemory := list[corev1.ResourceMemory]
	u.cpu += cpu.AsApproximateFloat64()
	u.memory += memory.AsApproximateFloat64()
	return hasCPU && hasMemory && cpu.Sign() >= 0 && memory.Sign() >= 0
}

// refresh brings a log up to date, with one list in each cycle.
// It returns the window to average over: each sample shows only a few seconds, and cycles take one each.
func (m *metricsAPI) refresh(ctx context.Context, a *answer, log *usageLog, list func(context.Context) (map[string]usage, error)) (time.Duration, error) {
	if m.client == nil {
		return 0, errors.New("the metrics API cannot be read without a cluster")
	}
	sameCycle := !log.listed.IsZero() && log.listed.Equal(a.now)
	if !sameCycle {
		if log.interval = a.now.Sub(log.listed); log.interval > staleAfter {
			log.interval = 0
		}
	}
	window := a.widen(log.interval, "the metrics API")
	log.keep = max(log.keep, window)
	if sameCycle {
		return window, log.err
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	latest, err := list(ctx)
	log.listed, log.err = a.now, nil
	switch {
	case apierrors.IsNotFound(err):
		log.err = errors.New("the cluster does not serve the metrics API (metrics.k8s.io): install metrics-server")
	case err != nil:
		log.err = fmt.Errorf("reading the metrics API: %w", err)
	default:
		samples := make(map[string][]usage, len(latest))
		for name, u := range latest {
			earlier := slices.DeleteFunc(log.samples[name], func(old usage) bool { return !old.at.Before(u.at) || a.now.Sub(old.at) >= log.keep })
			samples[name] = append(earlier, u)
		}
		log.samples = samples
	}
	return window, log.err
}

// mean averages the latest sample with the others in the window.
func (a *answer) mean(samples []usage, window time.Duration) (usage, error) {
	if len(samples) == 0 {
		return usage{}, errors.New("the metrics API has no sample for it")
	}
	total, count := samples[len(samples)-1], 1.0
	if age := a.now.Sub(total.at); age > staleAfter {
		return usage{}, fmt.Errorf("its latest sample in the metrics API is %s old", age.Round(time.Second))
	}
	for _, u := range samples[:len(samples)-1] {
		if a.now.Sub(u.at) < window {
			total.cpu, total.memory, count = total.cpu+u.cpu, total.memory+u.memory, count+1
		}
	}
	return usage{at: total.at, cpu: total.cpu / count, memory: total.memory / count}, nil
}

func (m *metricsAPI) readNodes(ctx context.Context, a *answer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	window, err := m.refresh(ctx, a, &m.nodes, m.listNodes)
	if err != nil {
		return err
	}
	a.setWindow(window)
	for _, node := range a.nodes {
		u, err := a.mean(m.nodes.samples[node.Name], window)
		cores := max(node.Status.Capacity.Cpu().AsApproximateFloat64(), allocatable(node, corev1.ResourceCPU))
		memory := allocatable(node, corev1.ResourceMemory)
		switch {
		case err != nil:
			a.load.Unknown[node.Name] = err.Error()
		case cores <= 0 || memory <= 0:
			a.load.Unknown[node.Name] = "it reports no CPU or no memory"
		case u.cpu > cores*(1+jitter):
			a.load.Unknown[node.Name] = fmt.Sprintf("the metrics API has it use %.4g of its %.4g cores", u.cpu, cores)
		default:
			// Use includes the system's, so it may exceed what is allocatable.
			reading := cluster.Reading{Time: a.now, CPU: min(1, u.cpu/cores), Memory: min(1, u.memory/memory)}
			a.load.Nodes[node.Name] = cluster.NodeLoad{Reading: reading, Age: max(0, a.now.Sub(u.at)), NoPressure: true}
		}
	}
	return a.someNodeKnown()
}

func (m *metricsAPI) readPods(ctx context.Context, a *answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	window, err := m.refresh(ctx, a, &m.pods, m.listPods)
	if err != nil {
		a.note("the load of single pods is not known: %v", err)
		return
	}
	a.load.Pods = make(map[string]cluster.PodLoad, len(m.pods.samples))
	for name, samples := range m.pods.samples {
		if u, err := a.mean(samples, window); err == nil {
			a.load.Pods[name] = cluster.PodLoad{CPU: u.cpu, Memory: u.memory}
		}
	}
}
