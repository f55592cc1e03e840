//go:build e2e

package load

import (
	"context"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/process"
)

const prometheus, victoriaMetrics = "prometheus", "victoria-metrics"

// onEachServer runs a test once for each program that serves PromQL.
func onEachServer(t *testing.T, test func(t *testing.T, program string)) {
	t.Parallel()
	for _, program := range []string{prometheus, victoriaMetrics} {
		t.Run(program, func(t *testing.T) { test(t, program) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// start runs a program on loopback until the test ends, and returns its address once it answers at a path.
func start(t *testing.T, program, listenFlag, path string, args ...string) string {
	t.Helper()
	port, err := process.FreePort()
	must(t, err)
	address := process.Loopback(port)
	server, err := process.Command{Program: program, Log: filepath.Join(t.TempDir(), "log"), Args: append(args, listenFlag+"="+address)}.Start()
	must(t, err)
	t.Cleanup(server.Kill)
	must(t, server.WaitReady(patiently(t), func(ctx context.Context) error { return rig.Post(ctx, "http://"+address+path, nil) }))
	return address
}

// startServer starts Prometheus or VictoriaMetrics with a scrape configuration, and returns its URL.
func startServer(t *testing.T, program, scrapes string, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	config, data := filepath.Join(dir, "scrapes.yaml"), filepath.Join(dir, "data")
	must(t, os.WriteFile(config, []byte(scrapes), 0o600))
	const path = "/api/v1/query?query=up"
	if program == victoriaMetrics {
		return "http://" + start(t, program, "-httpListenAddr", path, append(args, "-promscrape.config="+config, "-storageDataPath="+data)...)
	}
	return "http://" + start(t, program, "--web.listen-address", path, "--config.file="+config, "--storage.tsdb.path="+data, "--web.enable-remote-write-receiver")
}

func newReader(t *testing.T, address string) *load.Reader {
	t.Helper()
	reader, err := load.New(load.Options{
		Providers:   []policy.MetricsProvider{{Source: policy.Prometheus, Prometheus: &policy.PrometheusServer{URL: address}}},
		HistoryWait: load.SingleRunWait,
	})
	must(t, err)
	t.Cleanup(reader.Close)
	return reader
}

// replay reads recorded samples as if at any moment of the recording.
type replay struct {
	*frameworktest.Cluster
	t      *testing.T
	start  time.Time
	reader *load.Reader
}

func newReplay(t *testing.T, program string, samples *rig.Samples, nodes ...string) *replay {
	t.Helper()
	address := startServer(t, program, "")
	must(t, samples.Write(patiently(t), address))
	if program == victoriaMetrics {
		must(t, rig.Post(patiently(t), address+"/internal/force_flush", nil))
	}
	server, err := url.Parse(address)
	must(t, err)
	r := &replay{Cluster: frameworktest.NewCluster(nodes...), t: t, start: samples.Start}
	// The proxy sets the server's clock, by giving a time to each query that has none.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(server)
		if !request.In.URL.Query().Has("time") {
			request.Out.URL.RawQuery += fmt.Sprintf("&time=%.3f", float64(r.Time.UnixMilli())/1000)
		}
	}})
	t.Cleanup(proxy.Close)
	r.reader = newReader(t, proxy.URL)
	return r
}

func (r *replay) read(at time.Duration, request cluster.LoadRequest) *cluster.Load {
	r.t.Helper()
	r.Time = r.start.Add(at)
	l := r.reader.Read(r.t.Context(), &r.Snapshot, request)
	if l.Error != "" {
		r.t.Fatalf("at %s: %s", at, l.Error)
	}
	return l
}

func (r *replay) want(what string, want, got any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0.001, 0), cmpopts.EquateEmpty()); diff != "" {
		r.t.Errorf("%s at %s: %s", what, r.Time.Sub(r.start), diff)
	}
}
