package load_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const week = 7 * 24 * time.Hour

// archive is a Prometheus that has always seen a VM at 2 cores, a pod at 1, and a pod that is now gone.
type archive struct {
	*prometheus
	*ft.Cluster
	t      *testing.T
	reader *load.Reader
	seen   int
}

func newArchive(t *testing.T, wait time.Duration) *archive {
	a := &archive{prometheus: healthy("a"), Cluster: ft.NewCluster("a"), t: t}
	a.AddPod("web", "a")
	a.samples[vmCPU] = []sample{{labels: "namespace=default name=db", value: 2}}
	a.samples[podCPU] = []sample{{labels: "namespace=default pod=web", value: 1}, {labels: "namespace=default pod=gone", value: 1}}
	a.reader = newReader(t, policy.PrometheusServer{URL: serve(t, a.prometheus)}, load.Options{HistoryWait: wait})
	return a
}

func (a *archive) read(span time.Duration) *cluster.Load {
	a.t.Helper()
	request := raw
	request.History = span
	l := a.reader.Read(a.t.Context(), &a.Snapshot, request)
	wantRead(a.t, l)
	return l
}

func (a *archive) pass(d time.Duration) { a.Time, a.ahead = a.Time.Add(d), a.ahead+d }

func stepsOf(r *http.Request) int {
	start, _ := strconv.Atoi(r.FormValue("start"))
	end, err := strconv.Atoi(r.FormValue("end"))
	if err != nil {
		return 0
	}
	return (end-start)/1800 + 1
}

// wantSlices checks how many steps each query for the VMs' history spanned, since the last call.
func (a *archive) wantSlices(want ...int) {
	a.t.Helper()
	var got []int
	for _, r := range a.asked()[a.seen:] {
		if a.seen++; stepsOf(r) > 0 && strings.Contains(r.FormValue("query"), vmCPU) {
			got = append(got, stepsOf(r))
		}
	}
	if !slices.Equal(got, want) {
		a.t.Errorf("asked for slices of %v steps, want %v", got, want)
	}
}

func wantHistory(t *testing.T, l *cluster.Load, want string) {
	t.Helper()
	if got, err := json.Marshal(l.History); err != nil || string(got) != want {
		t.Errorf("the history is %s (%v), want %s", got, err, want)
	}
}

func TestHistoryIsReadInSlicesOnceAndThenOnlyItsNewestStep(t *testing.T) {
	a := newArchive(t, time.Minute)
	if l := a.read(week); l.History.Steps() != 336 || len(l.Notes) > 0 {
		t.Errorf("read %d steps, with the notes %q", l.History.Steps(), l.Notes)
	}
	a.wantSlices(slices.Repeat([]int{48}, 7)...)
	// The samples of noon may still be on their way.
	a.pass(time.Minute)
	wantHistory(t, a.read(time.Hour), `{"end":"2026-01-05T11:30:00Z","vms":{"default/db":"200 200"},"pods":{"default/web":"100 100"}}`)
	a.wantSlices()

	a.pass(time.Minute)
	a.samples[vmCPU][0].value = 3
	wantHistory(t, a.read(time.Hour), `{"end":"2026-01-05T12:00:00Z","vms":{"default/db":"200 300"},"pods":{"default/web":"100 100"}}`)
	a.wantSlices(1)

	a.pass(time.Hour)
	if steps := a.read(week + 5*time.Hour).History.Steps(); steps != 346 {
		t.Errorf("a longer span has %d steps", steps)
	}
	a.wantSlices(2, 8)
}

func TestALargeClustersHistoryIsReadInShorterSlices(t *testing.T) {
	a := newArchive(t, time.Minute)
	a.Pods = slices.Repeat(a.Pods, 60_000)
	a.read(5 * time.Hour)
	a.wantSlices(4, 4, 2)
}

func TestNoCycleWaitsForTheHistory(t *testing.T) {
	a, release := newArchive(t, 0), make(chan struct{})
	var asking, most atomic.Int32
	a.broken = func(r *http.Request) bool {
		if stepsOf(r) > 0 {
			most.Store(max(most.Load(), asking.Add(1)))
			<-release
			asking.Add(-1)
		}
		return false
	}
	for range 2 {
		l := a.read(week)
		wantHistory(t, l, "null")
		if !l.HistoryPending {
			t.Error("the history is not said to be on its way")
		}
	}
	close(release)
	l := a.read(week)
	for ; l.History == nil; l = a.read(week) {
		time.Sleep(10 * time.Millisecond)
	}
	if l.History.Steps() != 336 || len(l.Notes) > 0 || l.HistoryPending || most.Load() != 1 {
		t.Errorf("read %d steps with %d queries at once, and the notes %q", l.History.Steps(), most.Load(), l.Notes)
	}
}

func TestSlicesThatAreTooMuchForPrometheusAreHalved(t *testing.T) {
	a := newArchive(t, time.Minute)
	a.broken = func(r *http.Request) bool { return stepsOf(r) > 20 }
	if l := a.read(24 * time.Hour); l.History.Steps() != 48 || len(l.Notes) > 0 {
		t.Errorf("read %d steps, with the notes %q", l.History.Steps(), l.Notes)
	}
	a.wantSlices(48, 24, 12, 12, 12, 12)
}

func TestAfterAFailureTheHistoryIsKeptAndPrometheusLeftAloneForAWhile(t *testing.T) {
	a := newArchive(t, time.Minute)
	a.read(time.Hour)
	a.wantSlices(2)
	a.broken = func(r *http.Request) bool { return stepsOf(r) > 0 }
	for range 2 {
		a.pass(3 * time.Minute)
		l := a.read(time.Hour)
		wantText(t, strings.Join(l.Notes, "\n"), "history of load is incomplete: 30m of it", "too many samples")
		wantHistory(t, l, `{"end":"2026-01-05T11:30:00Z","vms":{"default/db":"200 200"},"pods":{"default/web":"100 100"}}`)
	}
	a.wantSlices(1)
	a.broken = nil
	a.pass(3 * time.Minute)
	if l := a.read(time.Hour); l.History.End().Hour() != 12 || len(l.Notes) > 0 {
		t.Errorf("the history ends at %s, with the notes %q", l.History.End(), l.Notes)
	}
}

func TestASingleRunTakesTheNewestHistoryThatItCanGetInTime(t *testing.T) {
	a := newArchive(t, 2*time.Second)
	var slices atomic.Int32
	a.broken = func(r *http.Request) bool {
		if stepsOf(r) > 0 && slices.Add(1) > 2 {
			<-r.Context().Done()
		}
		return false
	}
	l := a.read(week)
	wantText(t, strings.Join(l.Notes, "\n"), "6d of it could not be read", "no longer than 2s")
	if l.History.Steps() != 48 {
		t.Errorf("read %d steps", l.History.Steps())
	}
}

func TestWithTheMetricsAPIHistoryIsGatheredAndFollowsAVMFromPodToPod(t *testing.T) {
	m, request := newMetricsServer(t, "a"), fromMetricsAPI
	request.History = 90 * time.Minute
	vm := m.AddVM("db", "a")
	cycle := func(pause time.Duration, launcher, cores string) *cluster.Load {
		m.Time, vm.Pod.Name = m.Time.Add(pause), launcher
		m.sample(cores)
		m.pods.Items = []metricsv1.PodMetrics{{
			ObjectMeta: vm.Pod.ObjectMeta, Timestamp: metav1.NewTime(m.Time), Containers: []metricsv1.ContainerMetrics{{Usage: ft.Resources(cores, "1Gi")}},
		}}
		return m.reader.Read(t.Context(), &m.Snapshot, request)
	}
	wantText(t, strings.Join(cycle(0, "first", "1").Notes, "\n"), "the metrics API keeps no history")
	cycle(20*time.Minute, "first", "9")
	l := cycle(45*time.Minute, "second", "3")
	wantHistory(t, l, `{"end":"2026-01-05T13:00:00Z","vms":{"default/db":"100 - 300"}}`)
	if len(l.Notes) > 0 {
		t.Errorf("with the whole span gathered, the notes are %q", l.Notes)
	}
}

func BenchmarkFetchingAWeekOf50000VMs(b *testing.B) {
	const vms = 50_000
	c, present := ft.NewCluster("a"), healthy("a")
	c.Pods = slices.Repeat([]*corev1.Pod{c.AddPod("launcher", "a")}, vms)
	present.samples[vmCPU] = []sample{{labels: "namespace=n name=vm", value: 1}}
	var queries atomic.Int32
	address := serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stepsOf(r) > 0 {
			queries.Add(1)
		}
		if stepsOf(r) == 0 || !strings.Contains(r.FormValue("query"), vmCPU) {
			present.ServeHTTP(w, r)
			return
		}
		start, _ := strconv.Atoi(r.FormValue("start"))
		var points []string
		for step := range stepsOf(r) {
			points = append(points, fmt.Sprintf(`[%d,"1.2345678901234567"]`, start+1800*step))
		}
		values, series := strings.Join(points, ","), make([]string, vms)
		for i := range series {
			series[i] = fmt.Sprintf(`{"metric":{"namespace":"team-%d","name":"virtual-machine-%d"},"values":[%s]}`, i%100, i, values)
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[%s]}}`, strings.Join(series, ","))
	}))
	request := raw
	request.History = week
	var l *cluster.Load
	for b.Loop() {
		queries.Store(0)
		l = newReader(b, policy.PrometheusServer{URL: address}, load.Options{HistoryWait: time.Hour}).Read(b.Context(), &c.Snapshot, request)
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	held := float64(memory.HeapAlloc) / (1 << 20) / float64(b.N)
	b.ReportMetric(held, "MiB-held")
	b.ReportMetric(float64(queries.Load()), "queries")
	if read := len(l.History.Split(1)); read != vms || l.History.Steps() != 336 || held >= 100 {
		b.Errorf("%d steps of %d VMs take %.0f MiB, with the notes %q", l.History.Steps(), read, held, l.Notes)
	}
}
