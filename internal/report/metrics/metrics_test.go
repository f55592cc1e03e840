package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func scrape(m *metrics.Metrics) string {
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

// busy records a cycle in which something of every kind happened, and returns its cluster.
func busy(m *metrics.Metrics) *frameworktest.Cluster {
	c := frameworktest.NewCluster("hot", "cold", "dark")
	c.AddPod("web", "hot")
	c.Unreadable = map[cluster.Resource]string{cluster.Volumes: "denied"}
	c.Loads = []*cluster.Load{{
		Request: cluster.LoadRequest{Source: cluster.Prometheus},
		Nodes:   map[string]cluster.NodeLoad{"hot": {Reading: cluster.Reading{CPUPressure: 0.5}}, "cold": {NoPressure: true}},
	}}
	scored := func(node string, class cluster.Class, now float64) framework.Assessment {
		return framework.Assessment{Profile: "p", Node: node, Class: class, Scores: []framework.Score{{Resource: "cpu", Now: now, Low: 30, High: 50}}}
	}
	cooldown := cluster.Because("Cooldown", "it has just moved")
	plan := &framework.Plan{
		Nodes: []framework.Assessment{scored("hot", cluster.Hot, 75), scored("cold", cluster.Cold, 25), {Profile: "p", Node: "dark", Class: cluster.Unknown}},
		Stays: []framework.Stay{
			{Namespace: "default", Node: "hot", Profile: "p", Plugin: "s", VM: "vm", Reasons: []cluster.Reason{cooldown, cooldown}},
			{Namespace: "default", Node: "hot", Profile: "p", Plugin: "s", Limit: framework.NodeLimit},
		},
		Notes:    []framework.Note{{Profile: "p", Reason: cluster.Because(framework.CodeSaturated, "every node is full")}},
		Failures: []framework.Failure{{Profile: "p", Plugin: "broken"}},
	}
	move := cluster.MoveRef{Namespace: "default", VM: "vm", From: "hot", Profile: "p", Plugin: "s"}
	m.Started(framework.Outcome{Move: framework.PlannedMove{MoveRef: move}, Started: framework.Started{Background: true}})
	m.Ended(cluster.PastMove{MoveRef: move, State: cluster.Failed, Started: c.Time, Ended: c.Time.Add(7 * time.Second)})
	m.Turn("p", "s", time.Second)
	c.Node("hot").Spec.Unschedulable, c.Node("dark").Spec.Unschedulable = true, true
	c.AddVM("vm", "hot")
	c.AddVM("other", "cold")
	m.SetCapacity(&report.Capacity{Lose: "1", Losses: []report.Loss{{Stranded: 2, Used: &report.Use{CPU: 125, Memory: 50}}}})
	m.Cycle(&c.Snapshot, plan, cluster.History{}, 2*time.Second)
	return c
}

func TestACycleIsToldUnderUpstreamsAndOpenShiftsNames(t *testing.T) {
	m := metrics.New()
	busy(m)
	got := scrape(m)
	for want := range strings.Lines(`pods_evicted_total{namespace="default",node="hot",profile="p",result="background",strategy="s"} 1
pods_evicted{namespace="default",node="hot",profile="p",result="error",strategy="s"} 1
pods_evicted_total{namespace="default",node="hot",profile="p",result="maximum number of evicted pods per node reached",strategy="s"} 1
loop_duration_seconds_sum 2
descheduler_strategy_duration_seconds_sum{profile="p",strategy="s"} 1
lownodeutilization_node_utilization_value{node="hot",profile="p",resource="cpu"} 0.75
lownodeutilization_node_utilization_threshold{node="hot",profile="p",resource="cpu",threshold_type="high"} 0.5
lownodeutilization_node_classification{node="hot",profile="p"} 2
kubevirt_eviction_blocks_total{namespace="default",node="hot",reason="cooldown"} 1
imbalance{profile="p",resource="cpu"} 0.5
node_psi_disabled{node="cold"} 1
node_pressure{node="hot",resource="cpu"} 0.5
node_load_unknown{node="dark",profile="p"} 1
node_hot_without_move{node="hot",profile="p"} 1
cluster_saturated{profile="p"} 1
stays{profile="p",reason="Cooldown",strategy="s"} 1
migrations_total{result="failed"} 1
migrations_total{result="succeeded"} 0
migration_duration_seconds_sum{result="failed"} 7
plugin_failures_total{plugin="broken",profile="p"} 1
cordoned_node_vms{node="hot"} 1
cordoned_node_vms{node="dark"} 0
capacity_bearable{lose="1"} 0
capacity_stranded_workloads{lose="1"} 2
capacity_load_after_loss{lose="1",resource="cpu"} 1.25
`) {
		if !strings.Contains(got, "\ndescheduler_"+want) {
			t.Errorf("missing: %s", want)
		}
	}
	if !strings.Contains(got, "\ngo_goroutines ") {
		t.Error("Go's own metrics are missing")
	}
}

func TestAReplicaThatStandsBySaysNothingOfCapacity(t *testing.T) {
	m := metrics.New()
	busy(m)
	if m.Idle(); strings.Contains(scrape(m), "descheduler_capacity") {
		t.Error("the last answer is still served")
	}
}

func TestNoSeriesOutlivesItsNodeOrNamespace(t *testing.T) {
	for label, remove := range map[string]func(*cluster.Snapshot){
		`node="hot"`:          func(s *cluster.Snapshot) { s.Nodes = s.Nodes[1:] },
		`namespace="default"`: func(s *cluster.Snapshot) { s.Namespaces = nil },
	} {
		m := metrics.New()
		c := busy(m)
		if m.Cycle(&c.Snapshot, &framework.Plan{}, cluster.History{}, 0); !strings.Contains(scrape(m), label) {
			t.Errorf("the counters of %s went too early", label)
		}
		remove(&c.Snapshot)
		if m.Cycle(&c.Snapshot, &framework.Plan{}, cluster.History{}, 0); strings.Contains(scrape(m), label) {
			t.Errorf("series of %s are left", label)
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	m := metrics.New()
	busy(m)
	for _, match := range regexp.MustCompile(`# TYPE descheduler_(\w+)`).FindAllStringSubmatch(scrape(m), -1) {
		if !strings.Contains(string(page), "`"+match[1]+"`") {
			t.Errorf("%s is not documented", match[1])
		}
	}
}
