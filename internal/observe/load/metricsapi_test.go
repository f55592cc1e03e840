package load_test

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

var (
	fromMetricsAPI = cluster.LoadRequest{Source: cluster.KubernetesMetrics, Window: time.Minute}
	nearly         = cmpopts.EquateApprox(0, 1e-9)
)

type metricsServer struct {
	*ft.Cluster
	nodes metricsv1.NodeMetricsList
	pods  metricsv1.PodMetricsList
	// refuse holds the status with which "nodes" or "pods" are refused.
	refuse map[string]int
	lists  atomic.Int32
	reader *load.Reader
}

func newMetricsServer(t *testing.T, nodes ...string) *metricsServer {
	m := &metricsServer{Cluster: ft.NewCluster(nodes...)}
	m.reader = newReader(t, policy.PrometheusServer{URL: serve(t, healthy(nodes...))}, load.Options{
		Providers:  []policy.MetricsProvider{{Source: policy.KubernetesMetrics}},
		RESTConfig: &rest.Config{Host: serve(t, m), QPS: -1},
	})
	return m
}

func (m *metricsServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.lists.Add(1)
	resource := path.Base(r.URL.Path)
	if status := m.refuse[resource]; status != 0 {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"nodes": m.nodes, "pods": m.pods}[resource])
}

func (m *metricsServer) addNode(name string, age time.Duration, usage corev1.ResourceList) {
	m.nodes.Items = append(m.nodes.Items, metricsv1.NodeMetrics{ObjectMeta: metav1.ObjectMeta{Name: name}, Timestamp: metav1.NewTime(m.Time.Add(-age)), Usage: usage})
}

// sample has node "a", and each of the two containers of its pod, use so many cores now.
func (m *metricsServer) sample(cores string) {
	usage := ft.Resources(cores, "25Gi")
	m.nodes.Items = nil
	m.addNode("a", 0, usage)
	m.pods.Items = []metricsv1.PodMetrics{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "web"}, Timestamp: metav1.NewTime(m.Time),
		Containers: []metricsv1.ContainerMetrics{{Usage: usage}, {Usage: usage}},
	}}
}

func TestTheMetricsAPIIsSmoothedOverTheWindow(t *testing.T) {
	m := newMetricsServer(t, "a")
	for i, cycle := range []struct {
		cores string
		want  float64
		age   time.Duration
	}{{"2", 2, 0}, {"4", 3, 0}, {"", 3, 15 * time.Second}, {"9", 5, 0}, {"2", 5, 0}} {
		m.Time = m.Time.Add(15 * time.Second)
		if cycle.cores != "" {
			m.sample(cycle.cores)
		}
		want := &cluster.Load{
			Request: fromMetricsAPI,
			Nodes:   map[string]cluster.NodeLoad{"a": {Reading: cluster.Reading{Time: m.Time, CPU: cycle.want / 10, Memory: 0.25}, Age: cycle.age, NoPressure: true}},
			Pods:    map[string]cluster.PodLoad{"n/web": {CPU: 2 * cycle.want, Memory: 50 << 30}},
		}
		if diff := cmp.Diff(want, m.reader.Read(t.Context(), &m.Snapshot, fromMetricsAPI), nearly, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("cycle %d: %s", i, diff)
		}
	}
}

func TestCyclesAMinuteApartStillAverageSeveralSamples(t *testing.T) {
	m := newMetricsServer(t, "a")
	after := func(pause time.Duration, cores string) *cluster.Load {
		m.Time = m.Time.Add(pause)
		m.sample(cores)
		return m.reader.Read(t.Context(), &m.Snapshot, fromMetricsAPI)
	}
	for range 5 {
		after(time.Minute, "1")
	}
	if l := after(time.Minute, "9"); l.Nodes["a"].CPU != 0.3 || l.Pods["n/web"].CPU != 6 || l.Served().Window != 4*time.Minute || len(l.Notes) != 1 {
		t.Errorf("read %+v", l)
	}
	if l := after(time.Hour, "2"); l.Nodes["a"].CPU != 0.2 || l.Served().Window != time.Minute {
		t.Errorf("an hour later, read %+v", l)
	}
}

func TestAllTheRequestsOfACycleShareTwoLists(t *testing.T) {
	m := newMetricsServer(t, "a")
	m.sample("1")
	for _, request := range []cluster.LoadRequest{fromMetricsAPI, {Source: cluster.KubernetesMetrics, Window: time.Hour}, ownQuery} {
		if l := m.reader.Read(t.Context(), &m.Snapshot, request); l.Error != "" || l.Pods["n/web"].CPU != 2 {
			t.Errorf("%s: read %+v", request, l)
		}
	}
	if lists := m.lists.Load(); lists != 2 {
		t.Errorf("%d lists", lists)
	}
}

func TestAStaleOrOddSampleOfTheMetricsAPIIsUnknown(t *testing.T) {
	m := newMetricsServer(t, "a", "absent", "stale", "partial", "absurd")
	m.sample("1")
	m.pods.Items[0].Timestamp.Time = m.Time.Add(-time.Hour)
	m.addNode("stale", 3*time.Minute, ft.Resources("1", "1Gi"))
	m.addNode("partial", 0, corev1.ResourceList{})
	m.addNode("absurd", 0, ft.Resources("500", "1Gi"))
	l := m.reader.Read(t.Context(), &m.Snapshot, fromMetricsAPI)
	if len(l.Nodes) != 1 || len(l.Pods) > 0 {
		t.Errorf("read %v and %v", l.Nodes, l.Pods)
	}
	for node, why := range map[string]string{"absent": "no sample", "stale": "3m0s old", "partial": "no sample", "absurd": "500 of its 10 cores"} {
		wantText(t, l.Unknown[node], why)
	}
}

func TestAFailingMetricsAPILeavesNoOldValueInForce(t *testing.T) {
	m := newMetricsServer(t, "a")
	m.sample("1")
	next := func(refuse map[string]int) *cluster.Load {
		m.Time, m.refuse = m.Time.Add(time.Second), refuse
		return m.reader.Read(t.Context(), &m.Snapshot, fromMetricsAPI)
	}
	wantRead(t, next(nil))
	wantError(t, next(map[string]int{"nodes": http.StatusNotFound}), "install metrics-server")
	wantError(t, next(map[string]int{"nodes": http.StatusServiceUnavailable}), "reading the metrics API")
	l := next(map[string]int{"pods": http.StatusForbidden})
	wantRead(t, l)
	if len(l.Pods) > 0 || !strings.Contains(strings.Join(l.Notes, ""), "single pods is not known") {
		t.Errorf("read %v, with the notes %v", l.Pods, l.Notes)
	}
}
