package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const vectorStart = `{"status":"success","data":{"resultType":"vector","result":[`

// endless repeats a text for ever, and counts what is taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(buffer []byte) (int, error) {
	n := copy(buffer, e.text[e.taken%len(e.text):])
	e.taken += n
	return n, nil
}

func TestAnEndlessReplyIsRefusedAtItsLimit(t *testing.T) {
	for _, test := range []struct {
		start, repeated string
		want            error
		most            int
	}{
		{vectorStart, "[", errTooDeep, 1 << 10},
		{vectorStart, "{},", errTooManySeries, 2 << 20},
		{`{"warnings":[`, `"",`, errTooManySeries, 2 << 20},
		{`{"status":"`, `[\",`, errTooLarge, mostReplyBytes + 1<<20},
	} {
		rest := &endless{text: strings.Repeat(test.repeated, 1000)}
		if _, err := readReply(io.MultiReader(strings.NewReader(test.start), rest)); !errors.Is(err, test.want) || rest.taken > test.most {
			t.Errorf("%s%s…: %v after %d bytes", test.start, test.repeated, err, rest.taken)
		}
	}
	page := &endless{text: "<p>[[[[[[[[[[[[[[[[[[[[</p>"}
	_, err := readReply(page)
	if _, ok := errors.AsType[*unexpected](err); !ok || page.taken > 2*mostErrorBytes {
		t.Errorf("a page: %v after %d bytes", err, page.taken)
	}
}

// canned answers every request with one body, and needs no network.
type canned []byte

func (c canned) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder, body := httptest.NewRecorder(), []byte(c)
	if strings.HasSuffix(request.URL.Path, "_range") {
		body = bytes.Replace(body, []byte(`"vector"`), []byte(`"matrix"`), 1)
	}
	_, err := recorder.Write(body)
	return recorder.Result(), err
}

func readCanned(t testing.TB, body []byte, query string) *cluster.Load {
	reader, err := New(Options{Providers: []policy.MetricsProvider{{Source: policy.Prometheus, Prometheus: &policy.PrometheusServer{URL: "http://canned.test"}}}})
	if err != nil {
		t.Fatal(err)
	}
	reader.prometheus.client = &http.Client{Transport: canned(body)}
	request := cluster.LoadRequest{Source: cluster.Prometheus, Query: query, PodQuery: query, Window: time.Minute, Lookback: time.Minute}
	return reader.Read(t.Context(), &frameworktest.NewCluster("a", "b.c").Snapshot, request)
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
	f.Fuzz(func(t *testing.T, body []byte, own bool) {
		l := readCanned(t, body, map[bool]string{true: "q"}[own])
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

func BenchmarkReadingTheReplyFor150000Pods(b *testing.B) {
	body := []byte(vectorStart)
	for i := range 150_000 {
		body = fmt.Appendf(body, `{"metric":{"namespace":"team-%d","pod":"web-5d8f7c9b6d-%d"},"value":[1767614400.123,"0.012345678901234"]},`, i%100, i)
	}
	body = append(body[:len(body)-1], "]}}"...)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := readReply(bytes.NewReader(body)); err != nil {
			b.Fatal(err)
		}
	}
}
