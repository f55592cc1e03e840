package cluster_test

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const week = 7 * 24 * time.Hour

var noon = ft.NewCluster().Time

func stepsAgo(n int) time.Time { return noon.Add(-time.Duration(n) * cluster.HistoryStep) }

func stored(t *testing.T, h *cluster.LoadHistory) string {
	t.Helper()
	data, err := json.Marshal(h)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func restored(t *testing.T, text string) *cluster.LoadHistory {
	t.Helper()
	h := &cluster.LoadHistory{}
	if err := json.Unmarshal([]byte(text), h); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestAHistoryAdvancesAndLeavesTheOldOneAlone(t *testing.T) {
	const before = `{"end":"2026-01-05T11:30:00Z","vms":{"a/gone":"5 - - -","a/vm":"100 0 - 250"}}`
	old := restored(t, before)
	b := old.Extend(noon.Add(7*time.Minute), 2*time.Hour)
	b.SetVM("a/vm", noon, 0.5)
	b.SetVM("a/vm", stepsAgo(4), 9)
	b.SetPod("a/pod", noon, math.NaN())
	b.SetPod("a/pod", stepsAgo(1), 1e6)
	b.SetPod("a/pod", stepsAgo(2), 0.014)
	const after = `{"end":"2026-01-05T12:00:00Z","vms":{"a/vm":"0 - 250 50"},"pods":{"a/pod":"1 65534 -"}}`
	if got := stored(t, b.History()); got != after {
		t.Errorf("got  %s\nwant %s", got, after)
	}
	if got := stored(t, old); got != before {
		t.Errorf("the old history became %s", got)
	}

	joined := (*cluster.LoadHistory)(nil).Extend(noon, week)
	for _, part := range restored(t, after).Split(1) {
		joined.Add(restored(t, stored(t, part)))
	}
	if got := stored(t, joined.History()); got != after {
		t.Errorf("split and joined, it is %s", got)
	}
}

func TestAPodIsForgottenAfterADayAndAStoppedVMIsNot(t *testing.T) {
	old := restored(t, `{"end":"2026-01-04T12:00:00Z","vms":{"a/vm":"100"},"pods":{"a/pod":"100"}}`)
	if got := stored(t, old.Extend(noon, week).History()); strings.Contains(got, "a/pod") || !strings.Contains(got, "a/vm") {
		t.Errorf("got %s", got)
	}
}

func TestASeriesIsSummedUpWithoutItsGaps(t *testing.T) {
	c := ft.NewCluster("n1")
	vm, pod := c.AddVM("vm", "n1"), c.AddPod("new", "n1")
	v, h := viewOf(c), restored(t, `{"end":"2026-01-05T12:00:00Z","vms":{"default/vm":"100 100 - 300 300"}}`)

	series := h.Of(in(v, vm.Pod))
	if got, want := series.Stats(), (cluster.SeriesStats{Readings: 4, Mean: 2, Peak: 3, Variance: 1, Covariance: 0.5}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if cores, ok := series.At(3); cores != 1 || !ok {
		t.Errorf("three steps ago: got %g, %t", cores, ok)
	}
	sums := make([]float64, 6)
	series.AddTo(sums, 1, 2)
	h.Of(in(v, pod)).AddTo(sums, -1, 0.5)
	if want := []float64{1.5, 0.5, 0.5, 1.5, 2.5, 2.5}; !slices.Equal(sums, want) {
		t.Errorf("got %v, want %v", sums, want)
	}
}

func TestABadHistorySaysWhatIsWrong(t *testing.T) {
	withSeries := func(text string) string { return `{"end":"2026-01-05T12:00:00Z","vms":{"a/b":"` + text + `"}}` }
	for text, want := range map[string]string{
		`{"vms":{"a/b":"1"}}`:                  "needs an end",
		withSeries("1 0.5"):                    `"0.5"; give whole hundredths`,
		withSeries("65535"):                    "up to 65534",
		withSeries(strings.Repeat("1 ", 2000)): "over 1344 readings",
	} {
		if err := json.Unmarshal([]byte(text), &cluster.LoadHistory{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
}

func TestARequestWithoutHistoryKeepsItsName(t *testing.T) {
	request := cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute}
	if got := request.String(); got != `Prometheus 1m0s 0s "" ""` {
		t.Errorf("got %s", got)
	}
	without := request.String()
	if request.History = week; request.String() == without {
		t.Error("history makes no difference to the name")
	}
}

func BenchmarkAdvancingAWeekOf50000VMs(b *testing.B) {
	builder := (*cluster.LoadHistory)(nil).Extend(noon, week)
	for vm := range 50_000 {
		key := fmt.Sprintf("namespace-%d/vm-%d", vm%100, vm)
		for ago := int(week/cluster.HistoryStep) - 1; ago >= 0; ago-- {
			builder.SetVM(key, stepsAgo(ago), float64((vm+ago)%400)/100)
		}
	}
	h := builder.History()
	for b.Loop() {
		h.Extend(noon.Add(cluster.HistoryStep), week).History()
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "MiB-held")
	runtime.KeepAlive(h)
}
