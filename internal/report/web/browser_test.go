//go:build browser

package web_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/internal/report/web"
	"github.com/evenkeel-io/descheduler/internal/report/web/browser"
	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

var screenshots = flag.String("screenshots", "", "folder to save a picture of each page in")

type tab struct {
	*testing.T
	ctx context.Context
}

// newTab starts a browser. Anything on its console fails the test: an exception, or what the content policy blocked.
func newTab(t *testing.T, expected ...string) tab {
	t.Helper()
	ctx, stop, err := browser.Start(context.Background())
	if err != nil {
		stop()
		t.Fatalf("starting Chromium: %v", err)
	}
	console, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range console {
			if err != nil {
				return
			}
			if len(expected) == 0 || !strings.Contains(message.Text, expected[0]) {
				t.Errorf("the console says: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() { stop(); <-drained })
	return tab{t, ctx}
}

func (t tab) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await waits for a JavaScript condition.
func (t tab) await(format string, args ...any) {
	t.Helper()
	condition := fmt.Sprintf(format, args...)
	if _, err := chromedp.Run(t.ctx, chromedp.Poll[bool]("!!("+condition+")")); err != nil {
		text, _ := chromedp.Run(t.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		t.Fatalf("waiting for %s: %v\n%.3000s", condition, err, text)
	}
}

func (t tab) awaitText(selector, text string) {
	t.Helper()
	t.await("document.querySelector(%q)?.innerText.includes(%q)", selector, text)
}

func (t tab) awaitCount(selector string, n int) {
	t.Helper()
	t.await("document.querySelectorAll(%q).length === %d", selector, n)
}

func (t tab) typeIn(selector, text string) {
	t.Helper()
	t.must(chromedp.Do(t.ctx, chromedp.SendKeys(chromedp.CSS(selector), text)))
}

func (t tab) click(selector string) {
	t.Helper()
	t.must(chromedp.Do(t.ctx, chromedp.Click(chromedp.CSS(selector))))
}

func (t tab) shoot(name string) {
	t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(t.ctx, chromedp.FullScreenshot(100))
		t.must(err)
		t.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

// inEveryLook opens a page on a phone, then dark and light on a desk, and checks that it fits the window.
func (t tab) inEveryLook(name, url string, check func()) {
	t.Helper()
	for _, look := range []struct {
		name, scheme, background string
		width                    int64
	}{{"phone", "light", "245, 246, 248", 390}, {"dark", "dark", "15, 19, 24", 1280}, {"light", "light", "245, 246, 248", 1280}} {
		t.must(browser.Open(t.ctx, url, look.width, look.scheme))
		check()
		t.await("getComputedStyle(document.body).backgroundColor === 'rgb(%s)'", look.background)
		t.await("document.documentElement.scrollWidth <= innerWidth")
		t.await("!/NaN|undefined|\\[object/.test(document.querySelector('main').innerHTML)")
		t.shoot(name + "-" + look.name)
	}
}

func TestThePageDrawsASmallClusterAndExplainsWhatIsSearchedFor(t *testing.T) {
	tab, live := newTab(t), listen(t)
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(3)))
	tab.inEveryLook("page-3", live.URL(), func() {
		tab.awaitCount("#nodes .gauge", 3)
		tab.awaitText("#nodes tbody tr", "82.4")
		tab.awaitText("#flights", "vm-2-1")
		tab.awaitText("#plan", "node-1 is hot")
		tab.awaitText("#recent", "9.5\t8.7")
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
		tab.awaitCount("#nodes tbody tr", 15)
	})
	tab.click("#nodes .more")
	tab.awaitCount("#nodes tbody tr", 115)
	tab.typeIn("#nodes input", "node-999")
	tab.awaitCount("#nodes tbody tr", 1)
	tab.click("#nodes tbody a")
	tab.awaitText("#explanation h2", "node-999")
	tab.typeIn("#search", "vm-10-1\r")
	tab.awaitText("#explanation", " more\t")
	tab.shoot("page-1000-explanation")
}

func TestThePageRefreshesItselfAndSaysWhenItCannot(t *testing.T) {
	tab, live := newTab(t, "net::ERR_"), listen(t)
	tab.must(browser.Open(tab.ctx, live.URL(), 1280, "light"))
	tab.awaitText("#banners", "No cycle has ended yet")
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(4)))
	tab.awaitCount("#nodes tbody tr", 4)
	tab.must(live.Close())
	tab.awaitText("#banners", "does not answer")
	tab.awaitCount("#nodes tbody tr", 4)
}

// staysText checks that reporttest.Hostile is shown, with its escapes spelled out, and was not obeyed.
func (t tab) staysText(selector string) {
	t.Helper()
	t.awaitText(selector, `</script><img src=x onerror="document.title='owned'">\u{1b}[2J\u{9b}31m\u{202e}`)
	t.await("document.images.length === 0 && document.title !== 'owned'")
}

func TestMarkupFromTheClusterStaysTextOnThePage(t *testing.T) {
	tab, live := newTab(t), listen(t)
	live.Show(t.Context(), cycleOf(t, reporttest.Poison(reporttest.Cluster(3))))
	tab.must(browser.Open(tab.ctx, live.URL()+"#kind=vm&namespace=default&name=vm-1-6", 1280, "light"))
	tab.staysText("#nodes")
	tab.staysText("#explanation .verdict")
}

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
nodes: [{name: node, count: 1000, cores: 16, memory: 128Gi}]
vms: [{name: vm, perNode: 4, cores: {min: 2, max: 4}, memoryPerCore: 1Gi, busy: {min: 0.1, max: 0.3}}]
hotSpots: {nodes: 20, vms: 4, burn: {min: 1, max: 2}}`))
	for nodes, result := range map[int]*sim.Result{3: simulate(t, storm, err), 1000: simulate(t, large, largeErr)} {
		if len(result.Moves) == 0 {
			t.Fatal("nothing moved")
		}
		tab.inEveryLook(fmt.Sprint("report-", nodes), tab.reportOf(result), func() {
			tab.awaitCount("#timeline .line", nodes)
			tab.awaitCount("#timeline .move", len(result.Moves))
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
	tab.must(browser.Open(tab.ctx, tab.reportOf(&sim.Result{
		Scenario: reporttest.Hostile, Description: "{{script}}", Samples: []sim.Sample{sample},
		Moves: []sim.Move{{VM: "vm", From: reporttest.Hostile, To: "gone", Reason: reporttest.Hostile}},
	}), 1280, "light"))
	for _, selector := range []string{"header", "#nodes", "#moves td.prose"} {
		tab.staysText(selector)
	}
}
