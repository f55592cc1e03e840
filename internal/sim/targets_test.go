package sim_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

var (
	full  = flag.Bool("full", false, "run every scenario over all seeds, and print the table of docs/benchmarks.md")
	seeds = flag.Int("seeds", 100, "how many seeds to run each scenario with, given -full")
)

func planner(t testing.TB, text string) *framework.Planner {
	t.Helper()
	p, problems := policy.Read("policy.yaml", []byte(text))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	planner, problems := framework.NewPlanner(plugins.Builtin(), p)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return planner
}

// shipped returns the built-in profile that the chart installs.
func shipped(t testing.TB) *framework.Planner {
	t.Helper()
	p, problems := policy.Options{Profiles: []string{"KubeVirtRelieveAndMigrate"}, PrometheusURL: "http://prometheus.invalid"}.Expand()
	planner, more := framework.NewPlanner(plugins.Builtin(), p)
	if len(problems)+len(more) > 0 {
		t.Fatal(problems, more)
	}
	return planner
}

func open(t testing.TB, name string) *sim.Scenario {
	t.Helper()
	scenario, err := sim.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	return scenario
}

func benchmarkPolicy(s *sim.Scenario) string {
	return sim.Policy(s.LoadProfile, "http://prometheus.invalid", 1)
}

func play(t testing.TB, s *sim.Scenario, seed uint64, policy string, faults ...sim.Fault) *sim.Result {
	t.Helper()
	return playWith(t, s, seed, planner(t, policy), faults...)
}

func playWith(t testing.TB, s *sim.Scenario, seed uint64, planner *framework.Planner, faults ...sim.Fault) *sim.Result {
	t.Helper()
	world, err := sim.Build(s, seed)
	if err != nil {
		t.Fatal(err)
	}
	result, err := world.Run(t.Context(), planner, faults...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// target is one thing that a run must show.
type target struct {
	name string
	met  func(*sim.Result) bool
}

func end(r *sim.Result) sim.Sample { return r.Samples[len(r.Samples)-1] }

var (
	noneStopped = target{"no VM is stopped and no plugin fails", func(r *sim.Result) bool { return r.Summary.Stopped+r.Summary.PluginFailures == 0 }}
	noneHot     = target{"no node ends hot", func(r *sim.Result) bool { return r.Summary.HotAtStart > 0 && r.Summary.HotAtEnd == 0 }}
	fewMoves    = target{"at most 1.25 times the lower bound, plus one", func(r *sim.Result) bool {
		return float64(r.Summary.Migrations) <= 1.25*float64(r.Summary.LowerBound)+1
	}}
	noneTwice  = target{"no VM moves twice", func(r *sim.Result) bool { return r.Summary.MovedTwice == 0 }}
	noneFailed = target{"no migration fails", func(r *sim.Result) bool { return r.Summary.Failed == 0 }}
	tenCycles  = target{"balanced within 10 cycles", func(r *sim.Result) bool { return r.Summary.Balanced <= 10*r.Interval }}
	movesStop  = target{"nothing moves in the last third", func(r *sim.Result) bool { return r.Summary.LastMove < end(r).At*2/3 }}

	whaleAlone = target{"the whale stays and its neighbours leave", func(r *sim.Result) bool {
		return end(r).Nodes[0].VMs == 1 && !slices.ContainsFunc(r.Moves, func(m sim.Move) bool { return m.VM == "whale-1" })
	}}
	pressureFalls = target{"the worst pressure falls", func(r *sim.Result) bool { return r.Summary.PressureAtEnd < r.Summary.PressureAtStart }}
	quiet         = target{"at most 3 migrations", func(r *sim.Result) bool { return r.Summary.Migrations <= 3 }}
	still         = target{"nothing moves", func(r *sim.Result) bool { return r.Summary.Migrations == 0 }}
	learns        = target{"from the third night on no node is strained and nothing moves", func(r *sim.Result) bool {
		return r.Summary.Strained > 0 && max(r.Summary.LastStrain, r.Summary.LastMove) < 48*time.Hour
	}}
	noTrade    = target{"no move makes its destination hot in CPU or memory", func(r *sim.Result) bool { return r.Summary.Migrations > 0 && r.Summary.Overheated == 0 }}
	tenMinutes = target{"no node is hot for over 10 minutes", func(r *sim.Result) bool { return r.Summary.LongestHeat <= 10*time.Minute }}
	noReturns  = target{"no VM returns within the hour", func(r *sim.Result) bool { return r.Summary.Returns == 0 }}
)

// firstSeed is above the seeds that the balancer is tuned on.
const firstSeed = 2001

func TestScenariosMeetTheirTargets(t *testing.T) {
	relief := []target{noneHot, fewMoves, noneTwice, noneFailed}
	quickRelief := append(slices.Clip(relief), tenCycles)
	var table strings.Builder
	for _, row := range []struct {
		// profile is the load profile of the benchmark policy, or "shipped".
		scenario, profile string
		// percent is how many runs in a hundred must meet every target.
		percent int
		targets []target
	}{
		{"storm", "shipped", 90, relief},
		{"noisy", "shipped", 90, quickRelief},
		{"mixed", "shipped", 90, quickRelief},
		{"whale", "shipped", 90, []target{whaleAlone, movesStop}},
		{"saturated", "shipped", 90, []target{pressureFalls, movesStop}},
		{"steady", "shipped", 100, []target{still}},
		{"nightly", "shipped", 90, []target{learns}},
		{"storm", "CPUCombined", 100, relief},
		{"noisy", "CPUCombined", 90, quickRelief},
		{"mixed", "CPUCombined", 80, quickRelief},
		{"whale", "CPUCombined", 100, []target{whaleAlone, movesStop}},
		{"saturated", "CPUCombined", 90, []target{pressureFalls, movesStop}},
		{"steady", "CPUCombined", 100, []target{quiet}},
		{"steady", "CPUMemoryCombined", 100, []target{quiet}},
		{"uneven", "CPUMemoryCombined", 100, []target{noTrade}},
		{"shifting", "CPUCombined", 75, []target{tenMinutes, noReturns}},
	} {
		t.Run(row.scenario+" "+row.profile, func(t *testing.T) {
			scenario, balancer := open(t, row.scenario), shipped(t)
			if row.profile != "shipped" {
				scenario.LoadProfile = row.profile
				balancer = planner(t, benchmarkPolicy(scenario))
			}
			var all []sim.Summary
			met, count := 0, seedsFor(scenario)
			for seed := uint64(firstSeed); len(all) < count; seed++ {
				result := playWith(t, scenario, seed, balancer)
				all = append(all, result.Summary)
				if !noneStopped.met(result) {
					t.Errorf("seed %d: want %s, got %+v", seed, noneStopped.name, result.Summary)
				}
				if i := slices.IndexFunc(row.targets, func(x target) bool { return !x.met(result) }); i >= 0 {
					t.Logf("seed %d: want %s, got %+v", seed, row.targets[i].name, result.Summary)
				} else {
					met++
				}
			}
			if 100*met < row.percent*count {
				t.Errorf("%d of %d runs met their targets, want %d%%", met, count, row.percent)
			}
			table.WriteString(tableRow(fmt.Sprintf("%s | %s | %d of %d", row.scenario, row.profile, met, count), all))
		})
	}
	if *full {
		fmt.Print("| Scenario | Policy | Runs on target | Lower bound | Migrations | Longest heat, min | Last move, min |\n",
			"|---|---|---|---|---|---|---|\n", table.String())
	}
}

// seedsFor gives a scenario of many hours fewer seeds.
func seedsFor(s *sim.Scenario) int {
	switch long := s.Duration.Duration > time.Hour; {
	case long && *full:
		return max(1, *seeds/5)
	case long:
		return 1
	case *full:
		return *seeds
	}
	return 20
}

func tableRow(name string, all []sim.Summary) string {
	span := func(format string, figure func(sim.Summary) float64) string {
		values := make([]float64, len(all))
		for i, summary := range all {
			values[i] = figure(summary)
		}
		least, most := fmt.Sprintf(format, slices.Min(values)), fmt.Sprintf(format, slices.Max(values))
		if least == most {
			return least
		}
		return least + "–" + most
	}
	return "| " + strings.Join([]string{
		name,
		span("%.0f", func(s sim.Summary) float64 { return float64(s.LowerBound) }),
		span("%.0f", func(s sim.Summary) float64 { return float64(s.Migrations) }),
		span("%.1f", func(s sim.Summary) float64 { return s.LongestHeat.Minutes() }),
		span("%.1f", func(s sim.Summary) float64 { return s.LastMove.Minutes() }),
	}, " | ") + " |\n"
}
