package app_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func emptyState() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "evenkeel", Name: "descheduler-state"}}
}

// withState serves a cluster of some old pods, and the ConfigMap as the chart makes it.
func withState(t *testing.T, pods int) (*apitest.Server, policyFile) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, pods))
	server := apitest.Start(t, &c.Snapshot)
	server.Put("configmaps", emptyState())
	return server, mountPolicy(t, oldPodsOf("default"))
}

// ask runs a command that must succeed, and returns its standard output.
func ask(t *testing.T, server *apitest.Server, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("descheduler", append(args, "--kubeconfig", apitest.Kubeconfig(t, server.URL))...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Errorf("%v: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func wantIn(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("%q is not in:\n%s", fragment, text)
		}
	}
}

func recorded(t *testing.T, server *apitest.Server, args ...string) string {
	t.Helper()
	var history report.History
	if err := json.Unmarshal([]byte(ask(t, server, append([]string{"history", "-o", "json"}, args...)...)), &history); err != nil {
		t.Fatal(err)
	}
	var moves []string
	for _, move := range history.Moves {
		moves = append(moves, fmt.Sprint(move.Name, " ", move.State))
	}
	return strings.Join(moves, ", ")
}

func onEviction(server *apitest.Server, call func(http.ResponseWriter) (answered bool)) {
	server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/eviction") && call(w)
	}})
}

func TestABackOffOutlastsTheRunThatBeganIt(t *testing.T) {
	server, policy := withState(t, 1)
	onEviction(server, func(w http.ResponseWriter) bool {
		apitest.Refuse(w, http.StatusTooManyRequests, "=not now")
		return true
	})
	for range 3 {
		runOnce(t, server, policy.flag())
	}
	if got, writes := evicted(server), server.Writes("configmaps"); got != "web-0" || len(writes) != 1 {
		t.Errorf("evictions were sent for %q, and the state was written by %v", got, writes)
	}
	wantIn(t, ask(t, server, "explain", "pod/web-0", policy.flag()), "Resting")
	wantIn(t, ask(t, server, "history"), "1 move. The record goes back to 20", "pod default/web-0", "it failed: =not now")
	if rows, err := csv.NewReader(strings.NewReader(ask(t, server, "history", "-o", "csv"))).ReadAll(); err != nil || len(rows) != 2 {
		t.Errorf("the rows are %v, and the error is %v", rows, err)
	}
	saved, err := json.Marshal(apitest.List[corev1.ConfigMap](server, "configmaps")[0])
	if got := recorded(t, server, "--since=7d", "pod/web-0", "--from", tempFile(t, "\ufeff"+string(saved))); err != nil || got != "web-0 Failed" {
		t.Errorf("the file has %q, and the error is %v", got, err)
	}
}

func TestADryRunLeavesTheStateAlone(t *testing.T) {
	server, policy := withState(t, 1)
	wantIn(t, runOnce(t, server, policy.flag(), "--dry-run"), "Would move")
	wantIn(t, ask(t, server, "history"), "No move has been recorded.")
	if writes := server.Writes("configmaps"); len(writes) > 0 {
		t.Errorf("it wrote %v", writes)
	}
}

func TestAStateThatCannotBeWrittenIsReportedOnceAndStopsNothing(t *testing.T) {
	var newer bytes.Buffer
	packer := gzip.NewWriter(&newer)
	fmt.Fprint(packer, `{"apiVersion": "evenkeel.io/v2", "kind": "State", "log": []}`)
	packer.Close()
	holding := func(data []byte) func(*apitest.Server) {
		return func(server *apitest.Server) {
			state := emptyState()
			state.BinaryData = map[string][]byte{"state.json.gz": data}
			server.Put("configmaps", state)
		}
	}
	for cause, spoil := range map[string]func(*apitest.Server){
		"evenkeel.io/v2": holding(newer.Bytes()),
		"unexpected EOF": holding(newer.Bytes()[:20]),
		"is forbidden":   func(server *apitest.Server) { server.SetRules(apitest.Rules{Denied: []string{"configmaps"}}) },
	} {
		t.Run(cause, func(t *testing.T) {
			server, policy := withState(t, 2)
			spoil(server)
			p := startRun(t, server.URL, policy.flag(), looped)
			awaitEvicted(t, server, "web-0 web-1")
			p.awaitCycles(3)
			p.awaitMetric("descheduler_state_unsaved 1")
			if n, writes := strings.Count(p.logged(), cause), server.Writes("configmaps"); n != 1 || len(writes) > 0 {
				t.Errorf("the cause was logged %d times, and the writes are %v", n, writes)
			}
		})
	}
}

func TestAPauseStopsACycleHalfwayAndOutlastsTheRun(t *testing.T) {
	server, policy := withState(t, 3)
	plan := tempFile(t, ask(t, server, "plan", policy.flag(), "-o", "json"))
	onEviction(server, func(http.ResponseWriter) bool {
		if evicted(server) == "web-0" {
			wantIn(t, ask(t, server, "pause", "--reason", "storage\x1b upgrade"), `paused until descheduler resume (storage\x1b upgrade)`)
		}
		return false
	})
	runOnce(t, server, policy.flag())
	pausedPlan := tempFile(t, ask(t, server, "plan", policy.flag(), "-o", "json"))
	wantIn(t, ask(t, server, "apply", pausedPlan), "0 done, 0 failed, 2 skipped", "(Paused)")
	wantIn(t, ask(t, server, "plan", policy.flag()), `No move starts: moves are paused until descheduler resume (storage\x1b upgrade)`)
	wantIn(t, ask(t, server, "apply", plan), "0 done, 0 failed, 3 skipped", "(Paused)")

	p := startRun(t, server.URL, policy.flag(), "--descheduling-interval=1h")
	p.awaitLog("Paused on request")
	p.awaitMetric("descheduler_paused 1")
	p.awaitMetric("descheduler_pause_requested 1")
	if got := evicted(server); got != "web-0" {
		t.Errorf("evicted %q", got)
	}
	wantIn(t, ask(t, server, "resume", "-o", "json"), `"paused": false`)
	awaitEvicted(t, server, "web-0 web-1 web-2")
	p.awaitMetric("descheduler_paused 0")
}

func TestAPlanMadeDuringAPauseCanBeAppliedAfterIt(t *testing.T) {
	server, policy := withState(t, 1)
	ask(t, server, "pause")
	plan := tempFile(t, ask(t, server, "plan", policy.flag(), "-o", "json"))
	ask(t, server, "resume")
	wantIn(t, ask(t, server, "apply", plan), "1 done, 0 failed, 0 skipped")
}

func TestAPauseEndsWhenItsTimeIsUp(t *testing.T) {
	server, policy := withState(t, 1)
	var pause struct{ Until time.Time }
	if err := json.Unmarshal([]byte(ask(t, server, "pause", "--for=2s", "-o", "json")), &pause); err != nil {
		t.Fatal(err)
	}
	startRun(t, server.URL, policy.flag(), looped)
	awaitEvicted(t, server, "web-0")
	if early := time.Until(pause.Until); early > 0 {
		t.Errorf("it moved %s too soon", early)
	}
}

func TestNothingMovesWhileItIsNotKnownWhetherThereIsAPause(t *testing.T) {
	server, policy := withState(t, 1)
	server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "configmaps") && serverDown.Intercept(w, r)
	}})
	p := startRun(t, server.URL, policy.flag(), looped)
	p.awaitLog("Cycle done")
	if got := evicted(server); got != "" {
		t.Errorf("evicted %q", got)
	}
	server.SetRules(apitest.Rules{})
	awaitEvicted(t, server, "web-0")
}

func TestApplyAndARunShareTheRecord(t *testing.T) {
	server, policy := withState(t, 2)
	one := mountPolicy(t, "maxNoOfPodsToEvictTotal: 1\n"+oldPodsOf("default"))
	ask(t, server, "apply", "--wait=false", tempFile(t, ask(t, server, "plan", one.flag(), "-o", "json")))
	if got := recorded(t, server); got != "web-0 Running" {
		t.Errorf("the record has %q", got)
	}
	p := startRun(t, server.URL, policy.flag(), looped)
	p.awaitMetric(`descheduler_recent_moves{helped="yes"} 2`)
	if got := recorded(t, server); got != "web-1 Succeeded, web-0 Succeeded" {
		t.Errorf("the record has %q", got)
	}
}

func TestAPauseThatNoRunWouldSeeIsAnError(t *testing.T) {
	server, _ := withState(t, 0)
	out, err := exec.Command("descheduler", "pause", "--state-configmap=other/name", "--kubeconfig", apitest.Kubeconfig(t, server.URL)).CombinedOutput()
	if err == nil {
		t.Error("it succeeded")
	}
	wantIn(t, string(out), "ConfigMap other/name", "the chart and the manifests create it")
}
