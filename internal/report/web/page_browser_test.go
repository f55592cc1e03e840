//go:build browser

package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestThePageDrawsASmallClusterAndExplainsWhatIsSearchedFor(t *testing.T) {
	tab, live := newTab(t), listen(t)
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(3)))
	tab.inEveryLook("page-3", live.URL(), func() {
		tab.awaitCount("#nodes .gauge", 3)
		tab.awaitText("#nodes tbody tr", "82.4")
		tab.awaitText("#flights", "vm-2-1")
		tab.awaitText("#plan", "node-1 is hot")
		tab.awaitText("#record", "its wait for CPU went from 25% to 0%")
	})
	tab.typeIn("#search", "vm-1-6\r")
	tab.awaitText("#explanation .verdict", "KubeVirt cannot live-migrate it")
	tab.awaitText("#explanation", "What you could change")
	tab.shoot("page-3-explanation")
	tab.click("#explanation .title button")
	tab.await("document.getElementById('explanation').hidden")
}

func TestThePageStaysSmallWithAThousandNodesAndFindsAnyOfThem(t *testing.T) {
	tab, live := newTab(t), listen(t)
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(1000)))
	tab.inEveryLook("page-1000", live.URL(), func() {
		tab.awaitCount("#nodes .bar", 1000)
		tab.awaitCount("#nodes tbody tr", 8)
	})
	tab.click("#nodes .more")
	tab.awaitCount("#nodes tbody tr", 108)
	tab.typeIn("#nodes input", "node-999")
	tab.awaitCount("#nodes tbody tr", 1)
	tab.click("#nodes tbody a")
	tab.awaitText("#explanation h2", "node-999")
	tab.typeIn("#search", "vm-10-1\r")
	tab.awaitText("#explanation", " more\t")
	// The plan is silent on this VM. The advice is about the limit that the plan did meet.
	tab.awaitText(`[data-key="explain What you could change"]`, "parallelMigrationsPerCluster")
	tab.lacksText("#explanation", "maxNoOfPodsToEvictTotal")
	tab.shoot("page-1000-explanation")
}

func TestThePageRefreshesItselfAndSaysWhenItCannot(t *testing.T) {
	tab, live := newTab(t, "net::ERR_"), listen(t)
	tab.open(live.URL(), 1280)
	tab.awaitText("#banners", "No cycle has ended yet")
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(4)))
	tab.awaitCount("#nodes tbody tr", 4)
	tab.must(live.Close())
	tab.awaitStale("does not answer")
	tab.awaitCount("#nodes tbody tr", 4)
}

func TestMarkupFromTheClusterStaysTextOnThePage(t *testing.T) {
	tab, live := newTab(t), listen(t)
	c := reporttest.Poison(reporttest.Cluster(3))
	c.History.Pause = &cluster.Pause{Reason: reporttest.Hostile}
	cycle := cycleOf(t, c)
	cycle.Log.Moves[1].Detail = reporttest.Hostile
	live.Show(t.Context(), cycle)
	tab.open(live.URL()+"#kind=vm&namespace=default&name=vm-1-6", 1280)
	for _, selector := range []string{"#nodes", "#explanation .verdict", "#banners", "#plan", "#record"} {
		tab.staysText(selector)
	}
}

func about(kind, name string) string { return "#kind=" + kind + "&namespace=default&name=" + name }

// watch opens the page on a cycle.
func watch(t *testing.T, c loop.Cycle, width int64, address string) (_ tab, show func(loop.Cycle)) {
	t.Helper()
	live, tab := listen(t), newTab(t)
	live.Show(t.Context(), c)
	tab.open(live.URL()+address, width)
	tab.await("document.querySelector('#nodes tbody tr')")
	return tab, func(c loop.Cycle) { live.Show(t.Context(), c) }
}

func TestInDryRunAMoveOnlyWouldHappen(t *testing.T) {
	c := cycleOf(t, reporttest.Cluster(3))
	tab, show := watch(t, c, 1280, about("vm", c.Plan.Moves[0].VM))
	tab.awaitText("#explanation .verdict", "It moves from node-1")
	c.Config.DryRun = true
	show(c)
	tab.awaitText("#explanation .verdict", "It would move from node-1")
	tab.awaitText("#explanation", "--dry-run")
	tab.awaitText("#mode", "dry run")
}

func TestInDryRunWhatWouldKeepAVMAnywayIsTheReason(t *testing.T) {
	c := cycleUnder(t, reporttest.Cluster(3), strings.Replace(reporttest.Policy, "useDeviation", "numberOfNodes: 2\n          useDeviation", 1))
	c.Config.DryRun = true
	tab, _ := watch(t, c, 1280, about("vm", "vm-1-1"))
	tab.awaitText("#explanation", "Lower numberOfNodes")
	tab.lacksText("#explanation .verdict", "dry run")
}

func TestAPendingVMIsExplainedNodeByNode(t *testing.T) {
	c := reporttest.Cluster(3)
	vm := c.AddVM("large", "", frameworktest.Requesting("64", "2Gi"))
	vm.VMI.Status.Phase, vm.Pod.Status.Phase = kubevirtv1.Scheduling, corev1.PodPending
	tab, _ := watch(t, cycleOf(t, c), 1280, about("vm", "large"))
	tab.awaitText("#explanation .verdict", "It is Pending")
	tab.awaitCount(`[data-key="explain Where could it start?"] tbody tr`, 3)
}

func TestOutsideAWindowTheWindowIsTheReasonAndNoLimitIs(t *testing.T) {
	closed := fmt.Sprintf("name: balance\n    windows: [{schedule: '0 %d * * *', duration: 1h, timeZone: UTC}]", (time.Now().UTC().Hour()+12)%24)
	c := cycleUnder(t, reporttest.Cluster(3), strings.NewReplacer("name: balance", closed, "maxNoOfPodsToEvictPerNode: 2", "").Replace(reporttest.Policy))
	tab, _ := watch(t, c, 1280, about("vm", atLimit(t, c)))
	tab.awaitText("#mode .unknown", "outside its windows")
	tab.awaitText("#explanation .verdict", "outside its windows")
	tab.awaitText("#explanation", "change its windows")
	tab.lacksText("#explanation", "raise")
	tab.lacksText("#cycle", "Limit")
	tab.shoot("page-3-window")
}

// atLimit returns a VM whose move met a limit.
func atLimit(t *testing.T, c loop.Cycle) string {
	t.Helper()
	for _, stay := range c.Plan.Stays {
		if stay.Limit != "" {
			return stay.VM
		}
	}
	t.Fatal("no move met a limit")
	return ""
}

func TestNoVMIsPromisedTheNextTurn(t *testing.T) {
	c := cycleOf(t, reporttest.Cluster(3))
	tab, _ := watch(t, c, 1280, about("vm", atLimit(t, c)))
	tab.awaitText("#queue td", "node-1")
	tab.awaitText("#queue td.prose", "NodeLimit")
	tab.lacksText("#queue", "vm-")
	tab.awaitText("#explanation .verdict", "another workload may go instead")
}

func TestADeadNodeIsSaidToBeDown(t *testing.T) {
	c := reporttest.Cluster(20)
	c.Node("node-4").Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	tab, _ := watch(t, cycleOf(t, c), 1280, about("node", "node-4"))
	tab.awaitText("#explanation .verdict", "It is down")
	tab.awaitText("#nodes tbody tr", "node-4\tdown")
	tab.awaitText("#tiles", "1 down")
}

func TestADaemonSetsPodGetsOnlyAdviceThatFitsIt(t *testing.T) {
	c := reporttest.Cluster(3)
	c.AddPod("agent", "node-1", frameworktest.OwnedBy("DaemonSet", "agent"))
	c.Node("node-2").Spec.Unschedulable, c.Node("node-3").Spec.Unschedulable = true, true
	tab, _ := watch(t, cycleOf(t, c), 1280, about("pod", "agent"))
	tab.awaitText("#explanation .verdict", "may not be moved")
	const advice = `[data-key="explain What you could change"] tbody tr`
	tab.awaitText(advice, "DaemonSetPod")
	tab.awaitCount(advice, 1)
}

func TestANewCycleKeepsFocusSelectionAndScroll(t *testing.T) {
	tab, show := watch(t, cycleOf(t, reporttest.Cluster(4)), 720, about("vm", "vm-1-6"))
	tab.awaitText("#explanation .verdict", "cannot live-migrate")
	tab.run(`
		document.querySelector('#nodes a[href$="node-3"]').focus();
		getSelection().selectAllChildren(document.querySelector('.verdict'));
		document.querySelector('#nodes .scroll').scrollLeft = 40`)
	// node-3 goes from the last row to the first.
	next := reporttest.Cluster(5)
	next.Loads[0].Nodes["node-3"] = cluster.NodeLoad{Reading: cluster.Reading{Time: next.Time, CPU: 0.99}}
	show(cycleOf(t, next))
	tab.awaitText("#nodes tbody tr", "node-3")
	tab.awaitText("#explanation", "node-5")
	tab.await("document.activeElement.innerText === 'node-3'")
	tab.await("getSelection().toString().includes('cannot live-migrate')")
	tab.await("document.querySelector('#nodes .scroll').scrollLeft === 40")
}

func TestTimesRunOnBetweenCyclesWhateverTheViewersClockSays(t *testing.T) {
	tab, _ := watch(t, cycleOf(t, reporttest.Cluster(3)), 1280, "")
	tab.run(`{
		const Real = Date, fast = () => Real.now() + 3600e3;
		Date = class extends Real { constructor(time = fast()) { super(time); } static now = fast; };
		window.began = () => document.querySelector('#record td time').innerText;
		window.first = began();
	}`)
	tab.await("began() !== first && began().startsWith('5m')")
	tab.await(`/^last cycle \d+s ago$/.test(document.getElementById('age').innerText)`)
	tab.awaitText("#mode", "acting")
}

func TestOnAPhoneVerdictsAndTheHotMarkAreOnScreen(t *testing.T) {
	tab, _ := watch(t, cycleOf(t, reporttest.Named(longName, 3)), 390, about("vm", "vm-1-6"))
	tab.awaitText("#explanation", "NotMigratable")
	tab.awaitText("#nodes .chip.hot", "hot")
	tab.await("[...document.querySelectorAll('td, .chip')].every(e => e.getBoundingClientRect().right <= innerWidth)")
	tab.shoot("page-3-long-names-phone")
}

// awaitStale waits for a warning that can be seen from the foot of the page, and for the chip to agree.
func (t tab) awaitStale(why string) {
	t.Helper()
	t.awaitText("#stale", why)
	t.awaitText("#mode .hot", "stale")
	t.run("scrollTo(0, document.body.scrollHeight)")
	t.await("scrollY > 0 && document.getElementById('stale').getBoundingClientRect().top >= 0")
}

func TestAHungProcessIsStaleAndFreshAgainOnceItAnswers(t *testing.T) {
	t.Parallel()
	live := listen(t)
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(3)))
	target, _ := url.Parse(live.URL())
	var running sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		running.Lock()
		defer running.Unlock()
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	tab := newTab(t)
	tab.open(front.URL, 1280)
	tab.awaitText("#mode", "acting")
	func() {
		running.Lock()
		defer running.Unlock()
		tab.awaitStale("does not answer")
	}()
	tab.awaitText("#mode", "acting")
}

func TestAProcessThatAnswersButEndsNoCycleIsStale(t *testing.T) {
	t.Parallel()
	c := cycleOf(t, reporttest.Cluster(3))
	c.Config.Interval = time.Second
	tab, _ := watch(t, c, 390, "")
	tab.awaitStale("none has ended")
	tab.shoot("page-3-stale-phone")
}

func TestSearchSaysWhenItIsCutAndFollowsTheArrowKeys(t *testing.T) {
	tab, _ := watch(t, cycleOf(t, reporttest.Cluster(30)), 1280, "")
	tab.typeIn("#search", "node-")
	tab.awaitText("#matches", "The first 20 of 30")
	tab.typeIn("#search", "2")
	tab.awaitCount("#matches > *", 11)
	tab.typeIn("#search", kb.ArrowUp+kb.ArrowUp+kb.ArrowUp+kb.ArrowDown)
	tab.awaitText("#matches [aria-selected=true]", "node-28")
	tab.shoot("page-30-search")
	tab.typeIn("#search", kb.Enter)
	tab.awaitText("#explanation h2", "node-28")
}

func TestAnExplanationIsOpenedAndClosedByKeyboardAlone(t *testing.T) {
	tab, _ := watch(t, cycleOf(t, reporttest.Cluster(3)), 1280, "")
	const link = `#record a[href$="vm-3-1"]`
	press := func(keys string) { tab.must(chromedp.Do(tab.ctx, chromedp.KeyEvent(keys))) }
	// The second time, the address is the same already.
	for range 2 {
		tab.run(fmt.Sprintf("document.querySelector(%q).focus()", link))
		tab.await("scrollY > 0")
		press(kb.Enter)
		tab.await("document.activeElement.id === 'explanation' && scrollY === 0")
	}
	tab.awaitText(`[data-key="explain Past moves"]`, "helped")
	press(kb.Tab + kb.Enter)
	tab.await("document.getElementById('explanation').hidden && document.activeElement.matches(%q)", link)
}

func TestBothSoftTaintsAreExplained(t *testing.T) {
	c := reporttest.Cluster(3)
	for _, name := range []string{"appropriate", "overutilized"} {
		taint := corev1.Taint{Key: cluster.OpenShiftTaintPrefix + name, Value: cluster.SoftTaintValue, Effect: corev1.TaintEffectPreferNoSchedule}
		c.Node("node-1").Spec.Taints = append(c.Node("node-1").Spec.Taints, taint)
	}
	tab, _ := watch(t, cycleOf(t, c), 1280, "")
	tab.awaitText("#nodes .key", "overutilized: the node is hot")
	tab.awaitText("#nodes .key", "appropriate: the node is not cold")
}

func TestThePageShowsAPauseAndTheVMsThatWaitMost(t *testing.T) {
	c := reporttest.Cluster(3)
	c.Loads[0].VMs["default/vm-1-7"] = cluster.PodLoad{CPU: 0.9, CPUWait: 0.1}
	c.Loads[0].VMs["default/vm-1-8"] = cluster.PodLoad{CPU: 0.75, CPUWait: 0.25}
	c.History.Pause = &cluster.Pause{Reason: "storage upgrade"}
	tab, _ := watch(t, cycleOf(t, c), 1280, "")
	tab.awaitText("#mode", "paused")
	tab.awaitText("#banners", "storage upgrade")
	tab.awaitCount("#waits tbody tr", 2)
	tab.awaitText("#waits tbody tr", "vm-1-8\t25%")
	tab.shoot("page-3-paused")
}
