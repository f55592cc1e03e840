package sim_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestASeedFixesTheWholeRun(t *testing.T) {
	scenario := open(t, "mixed")
	first, again, other := play(t, scenario, 1, benchmarkPolicy(scenario)), play(t, scenario, 1, benchmarkPolicy(scenario)), play(t, scenario, 2, benchmarkPolicy(scenario))
	if diff := cmp.Diff(first.Moves, again.Moves) + cmp.Diff(first.Samples, again.Samples); diff != "" {
		t.Error(diff)
	}
	if cmp.Equal(first.Moves, other.Moves) {
		t.Error("two seeds gave the same moves")
	}
}

func TestEvacuationsBalanceTheStormToo(t *testing.T) {
	scenario := open(t, "storm")
	s := play(t, scenario, 1, strings.Replace(benchmarkPolicy(scenario), "{migrationCooldown", "{mode: Evict, migrationCooldown", 1)).Summary
	if s.HotAtEnd != 0 || s.Stopped != 0 || s.MovedTwice != 0 || s.Migrations > 16 {
		t.Errorf("got %+v", s)
	}
}

func TestGreaterAggressivenessMovesSmallerNeighbours(t *testing.T) {
	scenario := open(t, "whale")
	migrations := func(level string) int {
		return play(t, scenario, 1, strings.Replace(benchmarkPolicy(scenario), "sustainedFor:", "aggressiveness: "+level+"\n          sustainedFor:", 1)).Summary.Migrations
	}
	if least, some, all := migrations("1"), migrations("2"), migrations("3"); least >= some || some >= all {
		t.Errorf("levels 1, 2 and 3 made %d, %d and %d migrations", least, some, all)
	}
}

func TestADryRunKeepsItsPlanWhileLoadOnlyWanders(t *testing.T) {
	scenario := open(t, "noisy")
	dry := strings.Replace(benchmarkPolicy(scenario), "    pluginConfig:", "    dryRun: true\n    pluginConfig:", 1)
	for _, policy := range []string{dry, strings.Replace(dry, "sustainedFor:", "history: 168h\n          sustainedFor:", 1)} {
		for seed := range uint64(3) {
			// There are 60 cycles.
			if result := play(t, scenario, firstSeed+seed, policy); len(result.LastPlan.Moves) == 0 || result.Summary.PlanChanges > 3 {
				t.Errorf("seed %d: the plan of %d moves changed %d times under\n%s", firstSeed+seed, len(result.LastPlan.Moves), result.Summary.PlanChanges, policy)
			}
		}
	}
}

func TestASavedClusterIsBalancedFromItsReadings(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	load := &cluster.Load{
		Nodes: map[string]cluster.NodeLoad{"a": {Reading: cluster.Reading{CPU: 0.65}}, "b": {Reading: cluster.Reading{CPU: 0.05}}},
		VMs:   map[string]cluster.PodLoad{},
	}
	for _, name := range []string{"one", "two", "three", "four", "five", "six"} {
		c.AddVM(name, "a")
		load.VMs["default/"+name] = cluster.PodLoad{CPU: 1, Memory: 1 << 30}
	}
	c.Loads = []*cluster.Load{load}
	result, err := sim.FromSnapshot("saved", &c.Snapshot, 1).Run(t.Context(), planner(t, sim.Policy("CPUCombined", "http://prometheus.invalid", 1)))
	if err != nil {
		t.Fatal(err)
	}
	if s := result.Summary; s.HotAtStart != 1 || s.HotAtEnd != 0 || s.Migrations < 2 || s.Migrations > 3 {
		t.Errorf("got %+v", s)
	}
}

func TestAReplayPlaysTheRecordBesideNoBalancing(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	load := &cluster.Load{Nodes: map[string]cluster.NodeLoad{"a": {}, "b": {}}, VMs: map[string]cluster.PodLoad{}}
	c.Loads = []*cluster.Load{load}
	if _, err := sim.Replay(t.Context(), "saved", &c.Snapshot, 1, shipped(t)); err == nil || !strings.Contains(err.Error(), "saved holds no history") {
		t.Errorf("got %v", err)
	}

	const span = 72 * time.Hour
	history := load.History.Extend(c.Time, span)
	for _, name := range []string{"backup", "report"} {
		c.AddVM(name, "a")
		load.VMs["default/"+name] = cluster.PodLoad{Memory: 1 << 30}
		for at := c.Time.Add(-span); !at.After(c.Time); at = at.Add(cluster.HistoryStep) {
			history.SetVM("default/"+name, at, map[int]float64{2: 6}[at.Hour()])
		}
	}
	load.History = history.History()
	result, err := sim.Replay(t.Context(), "saved", &c.Snapshot, 1, shipped(t))
	if err != nil {
		t.Fatal(err)
	}
	// The first day is history. On each of the other two, 12 of 10 cores are wanted for an hour.
	with, without := result.Summary, result.Unbalanced.Summary
	got := []float64{end(result).At.Hours(), without.Strained, without.Starved, float64(without.Migrations), with.Strained, float64(with.Migrations)}
	if want := []float64{48, 2, 4, 0, 0, 1}; !cmp.Equal(got, want, cmpopts.EquateApprox(0, 1e-6)) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATraceIsPlayedOnJustEnoughNodesAndMeasured(t *testing.T) {
	// For two hours of history and two of play, one VM wants 54 cores in the last hour and the other 6 throughout.
	text := "whale,60,8" + strings.Repeat(",50", 36) + strings.Repeat(",90", 12) + "\nsmall,6,8" + strings.Repeat(",100", 48) + "\n"
	trace, err := sim.ReadTrace("t", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	result, err := trace.Build(0.5, 24*time.Hour, 1).Run(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	s := result.Summary
	got := []float64{float64(len(end(result).Nodes)), end(result).At.Hours(), s.Strained, s.Starved, s.Uneven}
	if want := []float64{3, 2, 1, 6, 2}; !cmp.Equal(got, want, cmpopts.EquateApprox(0, 1e-6)) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := sim.ReadTrace("t", strings.NewReader("vm,1,1,5,5\nvm2,1,1,5,x\n")); err == nil || !strings.Contains(err.Error(), `t:2: column 5 is "x"`) {
		t.Errorf("got %v", err)
	}
}

// The file is frozen: it stands for what users have stored.
func TestAScenarioOfTheFirstVersionOpensWhole(t *testing.T) {
	s := open(t, "testdata/v1alpha1.yaml")
	got := []float64{
		s.Duration.Minutes(), s.Interval.Seconds(), s.HotAbove, *s.Wander, s.FailureRate, s.Nodes[1].JoinAt.Minutes(), s.VMs[0].Cores.Max,
		s.VMs[0].Busy.Max, s.VMs[0].Pinned, s.HotSpots.Every.Minutes(), s.Spikes.Longest.Seconds(), float64(len(s.Events)),
	}
	if want := []float64{20, 10, 15, 0, 0.25, 5, 4, 0.1, 0.1, 10, 30, 2}; !cmp.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if result := play(t, s, 1, benchmarkPolicy(s)); end(result).At != 20*time.Minute || result.Summary.Migrations == 0 {
		t.Errorf("ran until %s: %+v", end(result).At, result.Summary)
	}
}

func TestABadScenarioIsRefusedWithItsLineAndCause(t *testing.T) {
	good, err := os.ReadFile("scenarios/storm.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ old, replacement, want string }{
		{"perNode", "perNod", `s.yaml:10: vms[0]: unknown field "perNod" (did you mean "perNode"?)`},
		{"nodes: [node-1]", "nodes: [node-9]", `s.yaml:9: vms[0].nodes[0]: Not found: "node-9"`},
		{"count: 3", "count: 3000000", "at most 5000 nodes"},
		{"busy: {min: 1}", "busy: {min: 80}", "s.yaml:13: vms[0].busy.min: Invalid value: 80: must be from 0 to 1"},
		{"busy: {min: 1}", "busy: {min: 1}\n    daily: [{from: 25h, for: 1h, busy: {min: 1}}]", "s.yaml:14: vms[0].daily[0].from"},
		{"memoryPerCore: 2Gi", "memoryPerCore: 2", "with its unit"},
		{"v1alpha1", "v2", "a scenario is apiVersion evenkeel.io/v1alpha1"},
		{"name: storm", "duration: 100000h", "s.yaml:3: duration"},
		{"name: storm", "name: " + strings.Repeat("x", 2<<20), "1 MiB"},
		{"name: storm", "name: " + strings.Repeat("[", 1000) + strings.Repeat("]", 1000), "64"},
	} {
		_, err := sim.Read("s.yaml", []byte(strings.Replace(string(good), tc.old, tc.replacement, 1)))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %.300v, want %q", err, tc.want)
		}
	}
}

func FuzzScenario(f *testing.F) {
	for _, path := range []string{"scenarios/storm.yaml", "scenarios/uneven.yaml", "testdata/v1alpha1.yaml"} {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := sim.Read("fuzz.yaml", data)
		if (s == nil) == (err == nil) {
			t.Fatalf("got scenario %v with error %v", s, err)
		}
		if err != nil || s.Nodes[0].Count > 20 {
			return
		}
		s.Duration.Duration = min(s.Duration.Duration, time.Minute)
		if world, err := sim.Build(s, 1); err == nil {
			if _, err := world.Run(t.Context(), planner(t, benchmarkPolicy(s))); err != nil {
				t.Fatal(err)
			}
		}
	})
}
