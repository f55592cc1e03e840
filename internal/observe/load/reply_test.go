package load_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const vectorStart = `{"status":"success","data":{"resultType":"vector","result":[`

func TestAReplyPastALimitIsRefused(t *testing.T) {
	endless := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		more := bytes.Repeat([]byte(" "), 1<<20)
		for _, err := io.WriteString(w, vectorStart); err == nil; {
			_, err = w.Write(more)
		}
	})
	for want, handler := range map[string]http.Handler{
		"over the limit of 64 MiB":        endless,
		"over the limit of 500000 series": canned(vectorStart + strings.Repeat(`{"metric":{}},`, 500_001)),
		"not with a query result":         canned(vectorStart + strings.Repeat("[", 1<<20)),
	} {
		wantError(t, read(t, handler, ft.NewCluster("a"), ownQuery), want)
	}
}

// canned answers every request with one body.
type canned string

func (c canned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "_range") {
		c = canned(strings.Replace(string(c), `"vector"`, `"matrix"`, 1))
	}
	fmt.Fprint(w, c)
}

func FuzzAnyReplyGivesSoundReadingsOrAnError(f *testing.F) {
	const labels = `{"metric":{"instance":"a:9100","namespace":"n","pod":"p","name":"v"},`
	for _, seed := range []string{
		vectorStart + labels + `"value":[1767614400,"0.5"],"values":[[1767614340.5,"0.25"],[1,"NaN"]]}]}}`,
		vectorStart + labels + `"value":[1767614400,"1e308"]},` + labels + `"value":[1767614400,"1e308"]},{"metric":{"node":"b"},"value":[1767614400,"1"]}]}}`,
		vectorStart + labels + `"value":[1767614400,"1"],"values":[[-9e11,"1"],[NaN,"1"]]}]}}`,
		vectorStart + labels + `"value":[1767614400,"1"],"values":[[-9e11,"1"]]}]}}`,
		vectorStart + `null,{"value":null,"values":[null]}]}}`,
		`{"status":"error","errorType":"x","error":"\u0000"}`,
		"<html>",
	} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	var reply atomic.Value
	address := serve(f, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { reply.Load().(canned).ServeHTTP(w, r) }))
	f.Fuzz(func(t *testing.T, body []byte, own bool) {
		reply.Store(canned(body))
		query := map[bool]string{true: "q"}[own]
		request := cluster.LoadRequest{Source: cluster.Prometheus, Query: query, PodQuery: query, Window: time.Minute, Lookback: time.Minute, History: time.Hour}
		reader := newReader(t, policy.PrometheusServer{URL: address}, load.Options{HistoryWait: time.Minute})
		l := reader.Read(t.Context(), &ft.NewCluster("a", "b.c").Snapshot, request)
		if (l.Error == "") == (len(l.Nodes) == 0) || l.Error == "" && len(l.Nodes)+len(l.Unknown) != 2 {
			t.Errorf("read %+v", l)
		}
		for _, node := range l.Nodes {
			for _, r := range append(node.Past, node.Reading) {
				if low, high := min(r.CPU, r.Memory, r.CPUPressure, r.Value), max(r.CPU, r.Memory, r.CPUPressure, r.Value); !(low >= 0 && high <= 1) {
					t.Errorf("read %+v", r)
				}
			}
		}
		// A snapshot holds its loads, and JSON has no NaN, no infinity and no year past 9999.
		if _, err := json.Marshal(l); err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkReadingTheLoadOf150000Pods(b *testing.B) {
	body := []byte(vectorStart)
	for i := range 150_000 {
		body = fmt.Appendf(body, `{"metric":{"namespace":"team-%d","pod":"web-5d8f7c9b6d-%d"},"value":[1767614400.123,"0.012345678901234"]},`, i%100, i)
	}
	body = append(body[:len(body)-1], "]}}"...)
	b.ReportAllocs()
	request, rest := raw, healthy("a")
	request.Lookback = time.Minute
	server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.FormValue("query"), "sum by (namespace, pod)") {
			_, _ = w.Write(body)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
	for b.Loop() {
		if l := read(b, server, ft.NewCluster("a"), request); len(l.Pods) != 150_000 {
			b.Fatal(l.Error, l.Notes)
		}
	}
}
