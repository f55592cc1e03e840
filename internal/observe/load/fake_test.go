package load_test

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

var (
	raw      = cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute}
	ownQuery = cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute, Query: "own_query"}
)

// The parts of the built-in queries by which the fake tells them apart.
const (
	nodeCPU        = "node_cpu_seconds_total"
	nodeMemory     = "node_memory_MemAvailable_bytes"
	cpuPressure    = "node_pressure_cpu"
	memoryPressure = "node_pressure_memory"
	ioPressure     = "node_pressure_io"
	podCPU         = "container_cpu_usage"
	podMemory      = "container_memory_working_set"
	vmCPU          = "kubevirt_vmi_cpu_usage"
	nodeAge        = "timestamp"
	// interval is followed by a key above.
	interval = "idelta("
)

var firstKey = regexp.MustCompile(`(idelta\()?(own_query|own_pods|` +
	strings.Join([]string{nodeCPU, nodeMemory, cpuPressure, memoryPressure, ioPressure, podCPU, podMemory, vmCPU, nodeAge}, "|") + ")")

// sample is one series. Its labels are written "instance=a node=b".
type sample struct {
	labels string
	value  any
	// age dates the sample back, and gap is the step that a range lacks, counted from 1.
	age time.Duration
	gap int
}

// prometheus answers each query with the samples of the key that comes first in the query.
type prometheus struct {
	samples map[string][]sample
	// ahead is how far its clock is ahead of that of the tests' snapshots.
	ahead time.Duration
	// broken, if set, picks the requests that get an error.
	broken   func(*http.Request) bool
	warnings string

	mu       sync.Mutex
	requests []*http.Request
}

// healthy has the nodes at half their CPU, a quarter of their 100Gi, and a little pressure.
func healthy(nodes ...string) *prometheus {
	p := &prometheus{samples: map[string][]sample{}}
	for _, node := range nodes {
		for key, value := range map[string]float64{nodeCPU: 0.5, nodeMemory: 75 << 30, cpuPressure: 0.1, memoryPressure: 0.2, ioPressure: 0.3, nodeAge: 5, "own_query": 0.7} {
			p.samples[key] = append(p.samples[key], sample{labels: "instance=" + node, value: value})
		}
	}
	return p
}

func (p *prometheus) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.FormValue("query")
	p.mu.Lock()
	p.requests = append(p.requests, r)
	p.mu.Unlock()
	if p.broken != nil && p.broken(r) {
		http.Error(w, `{"status":"error","errorType":"execution","error":"query would load too many samples"}`, http.StatusUnprocessableEntity)
		return
	}
	number := func(key string) float64 { value, _ := strconv.ParseFloat(r.FormValue(key), 64); return value }
	resultType, ranged := "vector", strings.HasSuffix(r.URL.Path, "/api/v1/query_range")
	if ranged {
		resultType = "matrix"
	}
	var result []string
	now := cmp.Or(number("time"), float64(ft.NewCluster().Time.Add(p.ahead).Unix()))
	if query == "vector(1)" {
		result = append(result, fmt.Sprintf(`{"metric":{},"value":[%.3f,"1"]}`, now))
	}
	for _, s := range p.samples[firstKey.FindString(query)] {
		points := fmt.Sprintf(`"value":[%.3f,"%v"]`, now-s.age.Seconds(), s.value)
		if ranged {
			var values []string
			for step, at := 1, number("start"); at < number("end")+0.0005; step, at = step+1, at+number("step") {
				if step != s.gap {
					values = append(values, fmt.Sprintf(`[%.3f,"%v"]`, at, s.value))
				}
			}
			points = `"values":[` + strings.Join(values, ",") + "]"
		}
		result = append(result, `{"metric":{"`+strings.NewReplacer("=", `":"`, " ", `","`).Replace(s.labels)+`"},`+points+"}")
	}
	fmt.Fprintf(w, `{"status":"success","warnings":[%s],"data":{"resultType":%q,"result":[%s]}}`, p.warnings, resultType, strings.Join(result, ","))
}

func (p *prometheus) asked() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

func unstarted(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func serve(t testing.TB, handler http.Handler) string {
	server := unstarted(t, handler)
	server.Start()
	return server.URL
}

// newReader never sees the service account of the machine that runs the test.
func newReader(t testing.TB, server policy.PrometheusServer, options load.Options) *load.Reader {
	t.Helper()
	options.Providers = append(options.Providers, policy.MetricsProvider{Source: policy.Prometheus, Prometheus: &server})
	if options.ServiceAccountDir == "" {
		options.ServiceAccountDir = t.TempDir()
	}
	reader, err := load.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reader.Close)
	return reader
}

func read(t testing.TB, handler http.Handler, c *ft.Cluster, request cluster.LoadRequest) *cluster.Load {
	t.Helper()
	return newReader(t, policy.PrometheusServer{URL: serve(t, handler)}, load.Options{}).Read(t.Context(), &c.Snapshot, request)
}

// probe reads the one node "a" with a query of its own.
func probe(t *testing.T, reader *load.Reader) *cluster.Load {
	return reader.Read(t.Context(), &ft.NewCluster("a").Snapshot, ownQuery)
}

func wantRead(t *testing.T, l *cluster.Load) {
	t.Helper()
	if l.Error != "" || len(l.Nodes) == 0 {
		t.Fatalf("read %v, with the error %q", l.Nodes, l.Error)
	}
}

// wantError also checks that the error holds none of the tests' credentials, which all contain "s3cret".
func wantError(t *testing.T, l *cluster.Load, parts ...string) {
	t.Helper()
	if l.Error == "" || len(l.Nodes) > 0 || strings.Contains(l.Error, "s3cret") {
		t.Errorf("read %v, with the error %q", l.Nodes, l.Error)
	}
	wantText(t, l.Error, parts...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
