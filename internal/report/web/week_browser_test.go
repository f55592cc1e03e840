//go:build browser

package web_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/capacity"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const week = 7 * 24 * time.Hour

var byHistory = strings.NewReplacer(
	"loadProfile: CPUUsage}", "loadProfile: CPUMemoryCombined}\n          history: 168h",
	"      balance: {", "      deschedule: {enabled: [AffinityRules]}\n      balance: {",
).Replace(reporttest.Policy)

// course gives a VM's cores at a time, from those that it usually has.
type course func(vm string, usual float64, at time.Time) float64

// officeHours is busiest at noon, but for the VMs of the first node, which all run flat out at 02:00.
func officeHours(vm string, usual float64, at time.Time) float64 {
	if strings.HasPrefix(vm, "vm-1-") && at.Hour() == 2 {
		return 1.25
	}
	return usual * (0.7 - 0.3*math.Cos(float64(at.Hour())*math.Pi/12))
}

// remembered plans on a cluster whose VMs have a history that spans so long.
func remembered(t *testing.T, c *frameworktest.Cluster, span time.Duration, past course) loop.Cycle {
	t.Helper()
	load, now := c.Loads[0], time.Now().UTC()
	load.Request.History = week
	history := load.History.Extend(now, week)
	for key, share := range load.VMs {
		for ago := time.Duration(0); ago < span; ago += cluster.HistoryStep {
			at := now.Truncate(cluster.HistoryStep).Add(-ago)
			history.SetVM(key, at, past(strings.TrimPrefix(key, "default/"), share.CPU, at))
		}
	}
	load.History = history.History()
	return cycleUnder(t, c, byHistory)
}

func canLoseANode(t *testing.T, c *frameworktest.Cluster) *report.Capacity {
	t.Helper()
	answer, err := capacity.Assess(t.Context(), &c.Snapshot, capacity.Question{Nodes: 1})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// needsLicence has vm-3-1 ask for a label that no node has.
func needsLicence(c *frameworktest.Cluster) *frameworktest.Cluster {
	for i, vmi := range c.VMIs {
		if vmi.Name == "vm-3-1" {
			vmi.Spec.NodeSelector = map[string]string{"licensed": "yes"}
			c.Pods[i].Spec.NodeSelector = vmi.Spec.NodeSelector
		}
	}
	return c
}

func TestThePageShowsAllThatIsKnownInEveryLook(t *testing.T) {
	tab, live := newTab(t), listen(t)
	// The large cluster comes last, since only its page has the filter that is used below.
	for _, size := range []struct {
		nodes  int
		prefix string
	}{{3, "node"}, {1000, longName}} {
		nodes, prefix := size.nodes, size.prefix
		c := needsLicence(reporttest.Named(prefix, nodes))
		c.Loads[0].VMs["default/vm-1-8"] = cluster.PodLoad{CPU: 0.75, CPUWait: 0.25, Memory: 2 << 30}
		live.Show(t.Context(), remembered(t, c, week, officeHours))
		live.ShowCapacity(canLoseANode(t, c))
		tab.inEveryLook(fmt.Sprint("page-week-", nodes), live.URL(), func() {
			tab.awaitCount("#week .lane[data-key]", min(nodes, 10))
			tab.awaitText("#week .lane[data-key]", prefix+"-1\n")
			tab.awaitText("#rules", "vm-3-1")
			tab.awaitText("#waits", "vm-1-8")
			tab.awaitText("#capacity .verdict", "The cluster")
		})
	}
	tab.typeIn("#week input", "worker-999")
	tab.awaitCount("#week .lane[data-key]", 1)
}

func TestTheHeatMapPutsEachPeakAtItsTime(t *testing.T) {
	tab, _ := watch(t, remembered(t, reporttest.Cluster(3), 72*time.Hour, officeHours), 1280, about("node", "node-1"))
	for _, within := range []string{"#week", "#explanation"} {
		tab.run(fmt.Sprintf(`window.lane = () => document.querySelector('%s .lane[data-key="node-1"]')`, within))
		// The node's own 2% comes on top of its VMs' 10 cores.
		tab.await(`/^102%% \w+ 02:(00|30)$/.test(lane()?.querySelector('.peak').innerText)`)
		// A half hour is painted as full if, and only if, it is from 02:00 to 03:00 on a day that is known.
		tab.run(`{
			const svg = lane().querySelector('svg'), step = svg.width.baseVal.value / 336, midnight = svg.querySelector('.midnight').x1.baseVal.value / step;
			window.full = [...Array(336).keys()].filter(i => svg.querySelector('.level-6').isPointInFill({x: (i + 0.5) * step, y: 9}));
			window.halfHourOf = i => (i + 48 - Math.round(midnight)) % 48;
		}`)
		tab.await("full.length === 6 && full.every(i => i >= 336 - 144 && [4, 5].includes(halfHourOf(i)))")
		tab.awaitText(within+" .legend", "no history")
	}
	tab.shoot("page-week-node")
}

func TestANodeThatIsBusyOnlyNowShowsBothLoadsAndWhyItIsNotHot(t *testing.T) {
	calm := func(string, float64, time.Time) float64 { return 0.1 }
	c := reporttest.Cluster(4)
	for i := range 8 {
		c.Loads[0].VMs[fmt.Sprint("default/vm-1-", i+1)] = cluster.PodLoad{CPU: 0.725, Memory: 2 << 30}
	}
	c.Loads[0].Nodes["node-1"] = cluster.NodeLoad{Reading: cluster.Reading{Time: c.Time, CPU: 0.6, Memory: 0.12}}
	tab, _ := watch(t, remembered(t, c, week, calm), 1280, about("node", "node-1"))
	tab.awaitText(`#nodes [data-key^="node-1"] [data-title="Usual CPU"]`, "10.")
	tab.awaitText(`#nodes [data-key^="node-1"] [data-title="CPU now"]`, "60.0")
	tab.awaitText(`#nodes [data-key^="node-1"]`, "usually 10%, and has room")
	tab.awaitText("#explanation .verdict", "It is at 60% of its CPU, but usually 10%, and has room.")
	tab.awaitCount("#nodes .chip.hot", 0)
}

func TestANodeThatIsHotWithinTheBandSaysWhy(t *testing.T) {
	c := reporttest.Cluster(3)
	for _, vm := range c.VMIs[:8] {
		vm.Status.Conditions[0].Status = corev1.ConditionFalse
		c.Loads[0].VMs["default/"+vm.Name] = cluster.PodLoad{CPU: 0.1, Memory: 2 << 30}
	}
	c.Loads[0].Nodes["node-1"] = cluster.NodeLoad{Reading: cluster.Reading{Time: c.Time, CPU: 0.08, Memory: 0.12}}
	tab, _ := watch(t, remembered(t, c, week, officeHours), 1280, about("node", "node-1"))
	tab.awaitText(`#nodes [data-key^="node-1"] .chip.hot`, "hot")
	tab.awaitText(`#nodes [data-key^="node-1"]`, "peak together at about 02:")
	tab.awaitText("#explanation .verdict", "It is hot. It holds workloads that peak together")
	tab.awaitText("#explanation .verdict", "Its usual use of CPU is 1")
	tab.awaitText("#explanation .verdict", "It stays hot")
	tab.awaitText(`[data-key="explain What stands in the way"]`, "NotMigratable × 8")
}

func TestANodeThatIsHotByMemoryShowsThatScoreToo(t *testing.T) {
	c := reporttest.Cluster(3)
	c.Loads[0].Nodes["node-3"] = cluster.NodeLoad{Reading: cluster.Reading{Time: c.Time, CPU: 0.2, Memory: 0.7}}
	tab, _ := watch(t, remembered(t, c, week, officeHours), 1280, about("node", "node-3"))
	tab.awaitCount(`#nodes [data-key^="node-3"] .gauge.hot`, 2)
	tab.awaitText(`#nodes [data-key^="node-3"]`, "memory 7")
	tab.awaitCount(`#nodes [data-key^="node-2"] .gauge`, 1)
	tab.awaitText("#explanation .verdict", "Its use of memory is 7")
	tab.shoot("page-week-memory")
}

func TestARuleThatStaysBrokenIsListedWithWhy(t *testing.T) {
	tab, show := watch(t, remembered(t, needsLicence(reporttest.Cluster(3)), week, officeHours), 1280, about("vm", "vm-3-1"))
	tab.awaitText("#rules tbody tr", "vm-3-1\tnode-3\trequired")
	tab.awaitText("#rules tbody tr", "licensed")
	tab.awaitCount("#rules tbody tr", 1)
	tab.awaitText("#explanation .verdict", "where a rule stays broken")
	tab.shoot("page-week-rule")
	show(remembered(t, reporttest.Cluster(3), week, officeHours))
	tab.await("document.getElementById('rules').hidden")
}

func TestWhetherANodeCanBeLostIsShownBetweenCycles(t *testing.T) {
	tab, live := newTab(t), listen(t)
	c := reporttest.Cluster(3)
	live.Show(t.Context(), cycleOf(t, c))
	tab.open(live.URL(), 1280)
	tab.awaitText("#tiles", "Hot nodes")
	tab.await("document.getElementById('capacity').hidden")

	live.ShowCapacity(canLoseANode(t, c))
	tab.awaitText("#tiles", "Can lose 1 node\nYes")

	c.AddVM("large", "node-2", frameworktest.Requesting("9", "2Gi"))
	c.AddVM("larger", "node-3", frameworktest.Requesting("9500m", "2Gi"))
	c.AddVM("largest", "node-1", frameworktest.Requesting("9", "2Gi"))
	c.Time = c.Time.Add(time.Second)
	answer := canLoseANode(t, c)
	live.ShowCapacity(answer)
	tab.awaitText("#tiles", "Can lose 1 node\nNo")
	tab.awaitText(`#capacity [data-key="stranded"]`, answer.Stranded[0].Name)
	tab.awaitText(`#capacity [data-key="stranded"]`, "InsufficientRoom")
	tab.shoot("page-3-capacity")

	live.ShowCapacity(nil)
	tab.lacksText("#tiles", "Can lose")
}
