//go:build browser

// Command readmeassets puts a real plan into README.md, and a picture of
// the report into docs/report.png. Run it with "make readme-assets".
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/evenkeel-io/descheduler/internal/report/web/browser"
)

const (
	planArgs   = "plan --policy-config-file examples/preview/policy.yaml --from examples/preview/cluster.json"
	begin, end = "<!-- plan:begin -->", "<!-- plan:end -->"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: readmeassets BINARY")
	}
	if err := drawReport(os.Args[1]); err != nil {
		log.Fatal("docs/report.png: ", err)
	}
	if err := showPlan(os.Args[1]); err != nil {
		log.Fatal("README.md: ", err)
	}
}

func output(binary string, args ...string) ([]byte, error) {
	cmd := exec.Command(binary, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "COLUMNS=100"), os.Stderr
	return cmd.Output()
}

func showPlan(binary string) error {
	plan, err := output(binary, strings.Fields(planArgs)...)
	if err != nil {
		return err
	}
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(readme), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("it lacks the markers %s and %s", begin, end)
	}
	return os.WriteFile("README.md", fmt.Appendf(nil, "%s%s\n```console\n$ descheduler %s\n%s```\n%s%s", before, begin, planArgs, plan, end, after), 0o644)
}

func drawReport(binary string) error {
	dir, err := os.MkdirTemp("", "evenkeel-report-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	page := filepath.Join(dir, "report.html")
	if _, err := output(binary, "simulate", "--report", page); err != nil {
		return err
	}
	ctx, stop, err := browser.Start(context.Background())
	defer stop()
	if err != nil {
		return err
	}
	if err := browser.Open(ctx, "file://"+page, 1100, "light"); err != nil {
		return err
	}
	// The picture ends with the last chart of time.
	height, err := chromedp.Run(ctx, chromedp.Evaluate[int64]("document.getElementById('before').offsetTop"))
	if err == nil {
		err = chromedp.Do(ctx, chromedp.EmulateViewport(1100, height))
	}
	if err != nil {
		return err
	}
	picture, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
	if err != nil {
		return err
	}
	return os.WriteFile("docs/report.png", picture, 0o644)
}
