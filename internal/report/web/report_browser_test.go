//go:build browser

package web_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/internal/report/web"
	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func simulate(t *testing.T, scenario *sim.Scenario, err error) *sim.Result {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	p, _ := policy.Read("policy.yaml", []byte(sim.Policy(scenario.LoadProfile, "http://prometheus.invalid", 1)))
	planner, problems := framework.NewPlanner(plugins.Builtin(), p)
	world, err := sim.Build(scenario, 1)
	if err != nil || problems.Err() != nil {
		t.Fatal(err, problems)
	}
	result, err := world.Run(t.Context(), planner)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (t tab) reportOf(result *sim.Result) (url string) {
	t.Helper()
	var page bytes.Buffer
	path := filepath.Join(t.TempDir(), "report.html")
	t.must(web.WriteReport(&page, result))
	t.must(os.WriteFile(path, page.Bytes(), 0o644))
	return "file://" + path
}

func TestTheReportDrawsEveryNodeAndMove(t *testing.T) {
	tab := newTab(t)
	storm, err := sim.Open("storm")
	large, largeErr := sim.Read("large.yaml", []byte(`
apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: large
duration: 10m
nodes: [{name: `+longName+`, count: 1000, cores: 16, memory: 128Gi}]
vms: [{name: vm, perNode: 4, cores: {min: 2, max: 4}, memoryPerCore: 1Gi, busy: {min: 0.1, max: 0.3}}]
hotSpots: {nodes: 20, vms: 4, burn: {min: 1, max: 2}}`))
	for nodes, result := range map[int]*sim.Result{3: simulate(t, storm, err), 1000: simulate(t, large, largeErr)} {
		if len(result.Moves) == 0 {
			t.Fatal("nothing moved")
		}
		tab.inEveryLook(fmt.Sprint("report-", nodes), tab.reportOf(result), func() {
			tab.awaitCount("#timeline .node", min(nodes, 6))
			tab.awaitCount("#timeline svg .tick", len(result.Moves))
			// Each line is named in full, and none has the colour of heat.
			tab.await("[...document.querySelectorAll('#timeline .node')].every(n => document.querySelector('#timeline .legend').innerText.includes(n.textContent))")
			tab.await("[...document.querySelectorAll('#timeline .node')].every(n => getComputedStyle(n).stroke !== getComputedStyle(document.querySelector('.line.hot')).stroke)")
			tab.await("[...document.querySelectorAll('.lane > span')].every(name => name.scrollWidth <= name.clientWidth)")
			tab.awaitText("#periods .axis", "0s")
			tab.awaitCount(fmt.Sprintf("#periods [data-key=%q] .period.hot", result.Moves[0].From), 1)
			tab.awaitCount("#after .bar", nodes)
			tab.awaitCount("#nodes tbody tr", min(nodes, 15))
			tab.awaitText("#tiles", fmt.Sprintf("%d → %d", result.Summary.HotAtStart, result.Summary.HotAtEnd))
			tab.awaitText("#moves", result.Moves[0].VM)
		})
	}
}

func TestMarkupInAResultStaysTextInTheReport(t *testing.T) {
	tab := newTab(t)
	sample := sim.Sample{Nodes: []sim.NodeSample{{Name: reporttest.Hostile, Score: 50, High: 60}, {Name: "down", Down: true}}}
	tab.open(tab.reportOf(&sim.Result{
		Scenario: reporttest.Hostile, Description: "{{script}}", Samples: []sim.Sample{sample},
		Moves: []sim.Move{{VM: "vm", From: reporttest.Hostile, To: "gone", Reason: reporttest.Hostile}},
	}), 1280)
	for _, selector := range []string{"header", "#nodes", "#moves td.prose"} {
		tab.staysText(selector)
	}
}

// read opens the report of a built-in scenario.
func read(t *testing.T, name string) (tab, *sim.Result) {
	t.Helper()
	scenario, err := sim.Open(name)
	result, tab := simulate(t, scenario, err), newTab(t)
	tab.open(tab.reportOf(result), 1280)
	tab.shoot("report-" + name)
	return tab, result
}

func TestTheChartAndTheTilesAgreeOnWhatIsHot(t *testing.T) {
	for _, name := range []string{"uneven", "whale"} {
		tab, result := read(t, name)
		// Over is up, where y is less.
		tab.run("window.endOf = path => path.getPointAtLength(path.getTotalLength()).y")
		tab.await("[...document.querySelectorAll('#timeline .node')].filter(n => endOf(n) < endOf(document.querySelector('#timeline .bound'))).length === %d", result.Summary.HotAtEnd)
		tab.await("[...document.querySelectorAll('#after .bar')].filter(bar => bar.getBBox().y < document.querySelector('#after .bound').getBBox().y).length === %d", result.Summary.HotAtEnd)
		tab.awaitCount("#after .bar.hot", result.Summary.HotAtEnd)
	}
}

func TestTheReportSaysWhyANodeStaysHot(t *testing.T) {
	tab, _ := read(t, "whale")
	tab.awaitText("#story .verdict", "1 node is still hot")
	tab.awaitText("#story tbody tr", "node-1")
	tab.awaitText("#story tbody tr", "whale-1: ")
}

func TestALongRunIsToldAsBurstsWithItsEventsAndFailedMoves(t *testing.T) {
	tab, result := read(t, "shifting")
	tab.await(`/^\d bursts of heat were each over in \d+m/.test(document.querySelector('#story .verdict').innerText)`)
	for _, event := range []string{"2h\tlate-1, late-2 joined", "2h 50m\tnode-3, node-4 cordoned", "6h 3m\tnode-7 failed", "10h\tnode-7 recovered"} {
		tab.awaitText("#story", event)
	}
	tab.awaitCount("#timeline .event", 5)
	tab.awaitCount(`#periods [data-key="node-7"] .down`, 1)
	tab.awaitCount("#periods .period.cordoned", 2)
	tab.awaitCount("#periods .period.absent", 2)
	if result.Summary.Failed == 0 {
		t.Fatal("no move failed")
	}
	tab.typeIn("#moves input", "failed")
	tab.awaitCount("#moves tbody tr", result.Summary.Failed)
}

func TestTheReportShowsWhenANodeWasContended(t *testing.T) {
	tab, _ := read(t, "saturated")
	tab.await(`document.querySelector('#periods [data-key="swamped-1"] .contended title').textContent === 'contended from 0s to the end'`)
	tab.awaitText("#story .verdict", "Every node is contended at the end")
}

func TestTheReportSaysWhyHeatWasLeftAlone(t *testing.T) {
	scenario, err := sim.Read("calm.yaml", []byte(`
apiVersion: evenkeel.io/v1alpha1
kind: Scenario
name: calm
duration: 1h
history: 168h
loadProfile: CPUUsage
nodes: [{name: node, count: 3, cores: 32, memory: 256Gi}]
vms:
  - {name: vm, perNode: 4, cores: {min: 4}, memoryPerCore: 1Gi, busy: {min: 0.2}}
  - {name: batch, nodes: [node-1], perNode: 4, cores: {min: 3}, memoryPerCore: 1Gi, busy: {min: 0.02}, daily: [{from: 10m, for: 30m, busy: {min: 0.9}}]}`))
	tab := newTab(t)
	tab.must(err)
	world, err := sim.Build(scenario, 1)
	tab.must(err)
	result, err := world.Run(t.Context(), frameworktest.Planner(t, plugins.Builtin(), byHistory))
	tab.must(err)
	tab.open(tab.reportOf(result), 1280)
	tab.awaitText("#story tbody tr", "node-1 hot for 30m, and left alone")
	tab.awaitText("#story tbody tr", "and has room")
}

func TestAReplayIsShownBesideNoBalancing(t *testing.T) {
	// On the two nights that are replayed, 12 of a node's 10 cores are wanted for an hour.
	c := frameworktest.NewCluster("a", "b")
	load := &cluster.Load{Nodes: map[string]cluster.NodeLoad{"a": {}, "b": {}}, VMs: map[string]cluster.PodLoad{}}
	const span = 72 * time.Hour
	history := load.History.Extend(c.Time, span)
	for _, name := range []string{"backup", "report"} {
		c.AddVM(name, "a")
		load.VMs["default/"+name] = cluster.PodLoad{Memory: 1 << 30}
		for at := c.Time.Add(-span); !at.After(c.Time); at = at.Add(cluster.HistoryStep) {
			history.SetVM("default/"+name, at, map[int]float64{2: 6}[at.Hour()])
		}
	}
	load.History, c.Loads = history.History(), []*cluster.Load{load}
	result, err := sim.Replay(t.Context(), "saved", &c.Snapshot, 1, frameworktest.Planner(t, plugins.Builtin(), byHistory))
	tab := newTab(t)
	tab.must(err)
	tab.open(tab.reportOf(result), 1280)
	tab.shoot("report-replay")
	tab.awaitText("#tiles", "Contended\n2.0 → 0.0")
	tab.awaitText("#tiles", "Starved of CPU\n4.0 → 0.0")
}
