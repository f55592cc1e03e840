package report_test

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func TestAMoveIsJudgedByItsOwnWorkload(t *testing.T) {
	load := func(cpu, wait float64) cluster.PodLoad {
		return cluster.PodLoad{CPU: cpu, CPUWait: wait, Memory: 8 << 30}
	}
	for want, effect := range map[string]*cluster.Effect{
		"yes: it took 3.0 cores and 8.0 GiB off a, and its wait for CPU went from 25% to 0%": {Before: load(3, 1), After: load(4, 0)},
		"yes: it took 0.0 cores and 8.0 GiB off a":                                           {Before: load(0.02, 0), After: load(0, 0)},
		"no: its wait for CPU rose from 0% to 25%":                                           {Before: load(4, 0), After: load(3, 1)},
		"no: its use fell from 4.0 to 1.0 cores by itself":                                   {Before: load(4, 0), After: load(1, 0)},
		"unknown: its load has not been read on both nodes":                                  nil,
	} {
		helped, why := report.Judge(cluster.PastMove{MoveRef: cluster.MoveRef{VM: "db", From: "a", Gain: 10}, State: cluster.Succeeded, Landed: "b", Effect: effect})
		if got := string(helped) + ": " + why; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if helped, _ := report.Judge(cluster.PastMove{MoveRef: cluster.MoveRef{From: "a"}, State: cluster.Succeeded, Landed: "a"}); helped != report.HelpedNo {
		t.Errorf("a pod came back, and the judgement is %s", helped)
	}
}

func TestTheHistoryListsWhatWasAskedForAndItsCSVHoldsNoFormula(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	log := cluster.MoveLog{Since: noon}
	for i, reason := range []string{"too early", "=1+1", " @SUM(A1)", "\t-2,\"x\"", "another VM"} {
		log.Moves = append(log.Moves, cluster.PastMove{MoveRef: cluster.MoveRef{VM: "db", Reason: reason}, Started: noon.Add(time.Duration(i) * time.Hour)})
	}
	log.Moves[4].VM = "web"
	var out strings.Builder
	if err := report.NewHistory(log, noon.Add(time.Hour), report.Subject{Kind: report.VMKind, Name: "db"}).WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	var reasons []string
	for _, row := range rows {
		reasons = append(reasons, row[11])
	}
	if got := strings.Join(reasons, "|"); err != nil || got != `reason|\t-2,"x"|' @SUM(A1)|'=1+1` {
		t.Errorf("got %q, and the error %v", got, err)
	}
}
