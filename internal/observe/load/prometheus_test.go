package load_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestANodesUsePressureAndAgeAreReadByPrometheussOwnClock(t *testing.T) {
	for _, ahead := range []time.Duration{0, time.Hour, -time.Hour} {
		c, p, request := ft.NewCluster("a"), healthy("a"), raw
		p.ahead, request.Lookback = ahead, time.Second
		now := cluster.Reading{Time: c.Time, CPU: 0.5, Memory: 0.25, CPUPressure: 0.1, MemoryPressure: 0.2, IOPressure: 0.3}
		then := now
		then.Time = c.Time.Add(-time.Second)
		want := map[string]cluster.NodeLoad{"a": {Reading: now, Age: 5 * time.Second, Past: []cluster.Reading{then}}}
		if diff := cmp.Diff(want, read(t, p, c, request).Nodes); diff != "" {
			t.Error(diff)
		}
		for _, asked := range p.asked()[1:] {
			if at := asked.FormValue("time"); !asked.Form.Has("start") && at != fmt.Sprint(c.Time.Add(ahead).Unix()) {
				t.Errorf("asked about the time %q", at)
			}
		}
	}
}

func TestANodeWhoseLastScrapeFailedIsAWindowOld(t *testing.T) {
	p := healthy("a")
	p.samples[nodeAge] = nil
	if age := read(t, p, ft.NewCluster("a"), raw).Nodes["a"].Age; age != time.Minute {
		t.Errorf("its age is %s", age)
	}
}

func TestEachExporterIsReadOverAWindowThatSpansEnoughScrapes(t *testing.T) {
	for stack, test := range map[string]struct {
		intervals [3]float64
		windows   [3]string
	}{
		"OpenShift":             {[3]float64{15.002, 33, 29.998}, [3]string{"1m", "2m", "2m"}},
		"kube-prometheus-stack": {[3]float64{30, 15, 30}, [3]string{"2m", "1m", "2m"}},
		"Harvester":             {[3]float64{60.003, 15, 59.997}, [3]string{"4m", "1m", "4m"}},
	} {
		p, request := healthy("a"), raw
		request.Lookback = 3 * time.Minute
		keys, names := []string{nodeCPU, podCPU, vmCPU}, []string{"node_exporter", "cAdvisor", "KubeVirt"}
		var notes []string
		for i, key := range keys {
			p.samples[interval+key] = []sample{{labels: "any=one", value: test.intervals[i]}}
			if test.windows[i] != "1m" {
				notes = append(notes, fmt.Sprintf("a window of 1m spans too few samples of %s, so they are read over %s", names[i], test.windows[i]))
			}
		}
		c := ft.NewCluster("a")
		l := read(t, p, c, request)
		if slices.Sort(notes); !slices.Equal(l.Notes, notes) {
			t.Errorf("%s: the notes are %q", stack, l.Notes)
		}
		for _, asked := range p.asked() {
			query := asked.FormValue("query")
			if i := slices.Index(keys, firstKey.FindString(query)); i >= 0 && !strings.Contains(query, "["+test.windows[i]+"]") {
				t.Errorf("%s: %s is not over %s", stack, query, test.windows[i])
			}
		}
		window, _ := time.ParseDuration(test.windows[0])
		if served := l.Served(); served.Window != window || served.Lookback != window+2*time.Minute || c.Time.Sub(l.Nodes["a"].Past[0].Time) != served.Lookback {
			t.Errorf("%s: served %s, with the earlier readings %v", stack, served, l.Nodes["a"].Past)
		}
	}
}

func TestANodeWithABadSampleIsNamedAndTheRestAreRead(t *testing.T) {
	b := func(value any) sample { return sample{labels: "instance=b", value: value} }
	for name, test := range map[string]struct {
		key     string
		samples []sample
		why     string
	}{
		"none":             {nodeCPU, nil, "node_cpu_seconds_total has no sample"},
		"no memory":        {nodeMemory, nil, "node_memory_MemAvailable_bytes has no sample"},
		"old":              {nodeCPU, []sample{{labels: "instance=b", value: 0.5, age: time.Hour}}, "only old ones"},
		"NaN":              {nodeCPU, []sample{b("NaN")}, "NaN"},
		"NaN memory":       {nodeMemory, []sample{b("NaN")}, "NaN"},
		"endless memory":   {nodeMemory, []sample{b("+Inf")}, "NaN"},
		"NaN pressure":     {ioPressure, []sample{b("NaN")}, "io pressure gives NaN"},
		"infinite":         {nodeCPU, []sample{b("+Inf")}, "not between 0 and 1"},
		"negative":         {nodeCPU, []sample{b(-0.5)}, "-0.5 for it, which is not between 0 and 1"},
		"two that differ":  {nodeCPU, []sample{b(0.2), {labels: "instance=b:9100", value: 0.9}}, "different samples for it, from 0.2 to 0.9"},
		"a query over one": {"own_query", []sample{b(1.05)}, "the query gives 1.05"},
	} {
		t.Run(name, func(t *testing.T) {
			p, request := healthy("a", "b"), raw
			p.samples[test.key] = append(p.samples[test.key][:1], test.samples...)
			if test.key == "own_query" {
				request = ownQuery
			}
			l := read(t, p, ft.NewCluster("a", "b"), request)
			wantRead(t, l)
			if _, known := l.Nodes["b"]; known || len(l.Unknown) != 1 {
				t.Errorf("known: %v, unknown: %v", l.Nodes, l.Unknown)
			}
			wantText(t, l.Unknown["b"], test.why)
		})
	}
}

func TestJitterSpareMemoryAndADoubleScrapeAreNoFaults(t *testing.T) {
	p := healthy("a", "a")
	p.samples[nodeCPU][0].value, p.samples[nodeCPU][1].value = 1.01, 1.02
	p.samples[nodeMemory] = []sample{{labels: "instance=a", value: 120 << 30}}
	l := read(t, p, ft.NewCluster("a"), raw)
	wantRead(t, l)
	if got := l.Nodes["a"]; got.CPU != 1 || got.Memory != 0 {
		t.Errorf("read %+v", got)
	}
}

func TestASampleFindsItsNodeByNameOrAddress(t *testing.T) {
	c := ft.NewCluster("anchor", "a", "b.eu.example", "twin.eu.example", "twin.us.example", "10", "labelled")
	address := func(node string, addresses ...string) {
		for _, a := range addresses {
			c.Node(node).Status.Addresses = append(c.Node(node).Status.Addresses, corev1.NodeAddress{Address: a})
		}
	}
	address("a", "10.0.0.1", "fd00::1", "192.0.2.1")
	address("b.eu.example", "192.0.2.1")
	c.Node("labelled").Labels[corev1.LabelHostname] = "host-17"
	for labels, want := range map[string]string{
		"instance=a:9100":               "a",
		"instance=10.0.0.1:9100":        "a",
		"instance=[fd00:0::1]:9100":     "a",
		"instance=A.corp.example.:9100": "a",
		"instance=10.9.9.9:9100 node=a": "a",
		"instance=labelled node=a":      "a",
		"instance=a node=gone":          "a",
		"instance=b":                    "b.eu.example",
		"instance=host-17":              "labelled",
		"instance=b.us.example":         "",
		"instance=twin":                 "",
		"instance=192.0.2.1:9100":       "",
		"instance=10.0.0.11:9100":       "",
		"instance=ab":                   "",
		"job=node":                      "",
	} {
		p := healthy("anchor")
		p.samples["own_query"] = append(p.samples["own_query"], sample{labels: labels, value: 0.1})
		l := read(t, p, c, ownQuery)
		delete(l.Nodes, "anchor")
		if got := strings.Join(slices.Collect(maps.Keys(l.Nodes)), " "); got != want {
			t.Errorf("%s went to %q, want %q", labels, got, want)
		}
	}
}

func TestANodeWithoutPSIIsMarkedAndItsUseStillCounts(t *testing.T) {
	p := healthy("a", "b")
	for _, key := range []string{cpuPressure, memoryPressure, ioPressure} {
		p.samples[key] = p.samples[key][:1]
	}
	request := raw
	request.Lookback = 2 * time.Minute
	l := read(t, p, ft.NewCluster("a", "b"), request)
	if a, b := l.Nodes["a"], l.Nodes["b"]; a.NoPressure || !b.NoPressure || b.CPU != 0.5 || len(b.Past) != 4 {
		t.Errorf("a: %+v\nb: %+v", a, b)
	}
}

func TestEarlierReadingsSpanTheLookbackAtEvenSteps(t *testing.T) {
	for _, test := range []struct {
		window, lookback, step time.Duration
		count                  int
	}{
		{time.Minute, 2 * time.Minute, 30 * time.Second, 4},
		{time.Minute, 10 * time.Minute, 30 * time.Second, 20},
		{time.Minute, 24 * time.Hour, 24 * time.Minute, 60},
		{4 * time.Second, 5 * time.Second, 1250 * time.Millisecond, 4},
		{4 * time.Second, 2 * time.Second, time.Second, 2},
		{4 * time.Second, time.Millisecond, time.Second, 1},
	} {
		c := ft.NewCluster("a")
		var want []cluster.Reading
		for i := range test.count {
			want = append(want, cluster.Reading{Time: c.Time.Add(-time.Duration(test.count-i) * test.step), Value: 0.7})
		}
		l := read(t, healthy("a"), c, cluster.LoadRequest{Source: cluster.Prometheus, Query: "own_query", Window: test.window, Lookback: test.lookback})
		if diff := cmp.Diff(want, l.Nodes["a"].Past); diff != "" {
			t.Errorf("%+v: %s", test, diff)
		}
	}
}

func TestAStepThatLacksAFigureIsLeftOut(t *testing.T) {
	c, p, request := ft.NewCluster("a"), healthy("a"), raw
	request.Lookback = 2 * time.Minute
	p.samples[nodeMemory][0].gap, p.samples[cpuPressure][0].gap = 2, 4
	var ago []time.Duration
	for _, reading := range read(t, p, c, request).Nodes["a"].Past {
		ago = append(ago, c.Time.Sub(reading.Time))
	}
	if want := []time.Duration{2 * time.Minute, time.Minute}; !slices.Equal(ago, want) {
		t.Errorf("readings from %v ago, want %v", ago, want)
	}
}

func TestAPodWhoseCPUIsUnknownDoesNotPassForIdle(t *testing.T) {
	p := healthy("a")
	p.samples[podCPU] = []sample{{labels: "namespace=n pod=web", value: 1.5}, {labels: "namespace=n pod=odd", value: "NaN"}, {labels: "pod=homeless", value: 1}}
	p.samples[podMemory] = []sample{{labels: "namespace=n pod=web", value: 100}, {labels: "namespace=n pod=new", value: 100}}
	if diff := cmp.Diff(map[string]cluster.PodLoad{"n/web": {CPU: 1.5, Memory: 100}}, read(t, p, ft.NewCluster("a"), raw).Pods); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheNodesPresentLoadIsIndispensable(t *testing.T) {
	for part, note := range map[string]string{
		"container_":  "the load of single pods",
		"kubevirt_":   "the load of single VMs",
		"query_range": "earlier readings are missing",
		cpuPressure:   "",
	} {
		p, request := healthy("a"), raw
		p.broken = func(r *http.Request) bool { return strings.Contains(r.URL.String(), part) }
		request.Lookback = time.Minute
		l := read(t, p, ft.NewCluster("a"), request)
		if note == "" {
			wantError(t, l, "422", "too many samples")
			continue
		}
		wantRead(t, l)
		wantText(t, strings.Join(l.Notes, "\n"), note, "too many samples")
	}
}

func TestAUsersQueriesFillTheValues(t *testing.T) {
	p, request := healthy("a"), ownQuery
	// So long a query does not fit in a URL.
	request.PodQuery = "own_pods" + strings.Repeat(" ", 5000)
	p.samples["own_pods"] = []sample{{labels: "namespace=n pod=web container=x", value: 1}, {labels: "namespace=n pod=web container=y", value: 2}}
	p.warnings = `"one store is down"`
	l := read(t, p, ft.NewCluster("a"), request)
	if l.Nodes["a"].Value != 0.7 || l.Pods["n/web"].Value != 3 || !slices.Equal(l.Notes, []string{"Prometheus warns: one store is down"}) {
		t.Errorf("read %+v", l)
	}
	if asked := p.asked(); len(asked) != 4 || asked[1].Method != http.MethodGet || asked[3].Method != http.MethodPost {
		t.Errorf("asked %v", asked)
	}
	request.PodQuery = "own_query"
	wantText(t, strings.Join(read(t, p, ft.NewCluster("a"), request).Notes, "\n"), "labels namespace and pod")
}

func TestAQueryInItsOwnUnitMayGiveAnyFiniteNumber(t *testing.T) {
	p, request := healthy(), ownQuery
	request.OwnUnit = true
	for node, values := range map[string][]any{"hot": {71, 71.5}, "cold": {-5}, "broken": {"+Inf"}, "torn": {0.001, 0.002}} {
		for _, value := range values {
			p.samples["own_query"] = append(p.samples["own_query"], sample{labels: "instance=" + node, value: value})
		}
	}
	l := read(t, p, ft.NewCluster("hot", "cold", "broken", "torn"), request)
	if len(l.Nodes) != 2 || l.Nodes["hot"].Value != 71.5 || l.Nodes["cold"].Value != -5 {
		t.Errorf("read %v", l.Nodes)
	}
	wantText(t, l.Unknown["broken"]+l.Unknown["torn"], "infinite", "different samples")
	if request.String() == ownQuery.String() {
		t.Error("the unit makes no difference to the request's name")
	}
}

func TestTheNumberOfQueriesDoesNotGrowWithTheCluster(t *testing.T) {
	for _, size := range []int{1, 200} {
		var names []string
		for i := range size {
			names = append(names, fmt.Sprint("node-", i))
		}
		p, request := healthy(names...), raw
		request.Lookback = time.Hour
		if l := read(t, p, ft.NewCluster(names...), request); len(l.Nodes) != size || len(p.asked()) != 25 {
			t.Errorf("read %d of %d nodes with %d queries", len(l.Nodes), size, len(p.asked()))
		}
	}
}

func TestAnAnswerWithNothingInItIsAnErrorThatSaysWhy(t *testing.T) {
	c := ft.NewCluster("a")
	wantError(t, read(t, healthy(), c, raw), "check that it scrapes node_exporter")
	wantError(t, read(t, healthy(), c, ownQuery), "the query gave no samples")
	wantError(t, read(t, healthy("stranger"), c, raw), "no sample names a node", `instance="stranger"`)

	p := healthy("a")
	p.samples[nodeCPU], p.samples["own_query"][0].value = nil, 70
	wantError(t, read(t, p, c, raw), "too few samples in a window of 1m", "newest is 5s old", "--load-window")
	wantError(t, read(t, p, c, ownQuery), "for a, the query gives 70")
	wantError(t, read(t, p, c, cluster.LoadRequest{Source: cluster.KubernetesMetrics}), "source: KubernetesMetrics")
}
