//go:build browser

package web_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/evenkeel-io/descheduler/internal/report/web/browser"
)

// longName is the start of nodes' names as a cloud gives them, which differ only at the end.
const longName = "production-eu-central-1a-bare-metal-virtualization-worker"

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

func (t tab) lacksText(selector, text string) {
	t.Helper()
	t.await("!document.querySelector(%q).innerText.includes(%q)", selector, text)
}

func (t tab) open(url string, width int64) {
	t.Helper()
	t.must(browser.Open(t.ctx, url, width, "light"))
}

func (t tab) run(script string) {
	t.Helper()
	_, err := chromedp.Run(t.ctx, chromedp.Evaluate[bool](script+"; true"))
	t.must(err)
}

func (t tab) typeIn(selector, text string) {
	t.Helper()
	t.use(selector, chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (t tab) click(selector string) {
	t.Helper()
	t.use(selector, chromedp.Click(chromedp.CSS(selector)))
}

// use acts on an element. chromedp would wait for ever for one that does not appear.
func (t tab) use(selector string, action chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, 30*time.Second)
	defer cancel()
	if err := chromedp.Do(ctx, action); err != nil {
		t.Fatalf("using %s: %v", selector, err)
	}
}

func (t tab) shoot(name string) {
	t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(t.ctx, chromedp.FullScreenshot(100))
		t.must(err)
		t.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

// inEveryLook opens a page dark and light, on a phone and on a desk, and checks that it fits the window.
func (t tab) inEveryLook(name, url string, check func()) {
	t.Helper()
	for _, look := range []struct {
		name, scheme, background string
		width                    int64
	}{
		{"phone-dark", "dark", "15, 19, 24", 390}, {"phone", "light", "245, 246, 248", 390},
		{"dark", "dark", "15, 19, 24", 1280}, {"light", "light", "245, 246, 248", 1280},
	} {
		t.must(browser.Open(t.ctx, url, look.width, look.scheme))
		check()
		t.await("getComputedStyle(document.body).backgroundColor === 'rgb(%s)'", look.background)
		t.await("document.documentElement.scrollWidth <= innerWidth")
		t.await("[...document.querySelectorAll('.scroll, section')].every(e => e.scrollWidth <= e.clientWidth)")
		t.await("!/NaN|undefined|\\[object/.test(document.querySelector('main').innerHTML)")
		t.shoot(name + "-" + look.name)
	}
}

// staysText checks that reporttest.Hostile is shown, with its escapes spelled out, and was not obeyed.
func (t tab) staysText(selector string) {
	t.Helper()
	t.awaitText(selector, `</script><img src=x onerror="document.title='owned'">\u{1b}[2J\u{9b}31m\u{202e}`)
	t.await("document.images.length === 0 && document.title !== 'owned'")
}
