package lownodeutilization_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	. "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest" //nolint:revive // builders read best unqualified
)

const week = 168 * time.Hour

var withHistory = profile("CPUMemoryCombined") + "history: 168h\n"

// recorded is a cluster of 10-core, 100Gi nodes whose readings are the sums of their VMs', with a week of history.
type recorded struct {
	metered
	history *cluster.HistoryBuilder
}

func record(nodes ...string) recorded {
	readings := map[string]cluster.Reading{}
	for _, name := range nodes {
		readings[name] = cluster.Reading{}
	}
	m := meter(readings)
	m.load.Request.History = week
	return recorded{m, m.load.History.Extend(m.Time, week)}
}

// course gives a VM's cores at a time.
type course func(at time.Time) float64

func flat(cores float64) course { return func(time.Time) float64 { return cores } }

// nightly is idle but for two hours from an hour of the day.
func nightly(hour int, cores float64) course {
	return func(at time.Time) float64 {
		if at.Hour() == hour || at.Hour() == hour+1 {
			return cores
		}
		return 0.1
	}
}

// fitful is at one of two levels, whatever it was at before.
func fitful(low, high float64) course {
	random := rand.New(rand.NewPCG(1, 1))
	return func(time.Time) float64 { return []float64{low, low, low, high}[random.IntN(4)] }
}

// vm adds a VM of 2Gi that uses so many cores now. With a nil course it has no history.
func (r recorded) vm(name, node string, now float64, past course) VM {
	for at := r.Time.Add(-week); past != nil && !at.After(r.Time); at = at.Add(cluster.HistoryStep) {
		r.history.SetVM("default/"+name, at, past(at))
	}
	r.edit(node, func(reading *cluster.Reading) {
		reading.CPU += now / 10
		reading.Memory += 0.02
	})
	return r.metered.vm(name, node, cluster.PodLoad{CPU: now, Memory: 2 * gib})
}

func (r recorded) vms(count int, node string, now float64, past course) {
	for range count {
		r.vm(fmt.Sprint("vm-", len(r.VMIs)), node, now, past)
	}
}

func (r recorded) edit(node string, change func(*cluster.Reading)) {
	load := r.load.Nodes[node]
	change(&load.Reading)
	r.load.Nodes[node] = load
}

func (r recorded) plan(t *testing.T) Result {
	t.Helper()
	if r.load.History == nil {
		r.load.History = r.history.History()
	}
	return balance(t, r.Cluster, withHistory)
}

func wantOneMove(t *testing.T, plan Result, to string, rank framework.Rank, reason string) {
	t.Helper()
	if len(plan.Moves) != 1 || plan.Moves[0].To != to || plan.Moves[0].Rank != rank || !strings.Contains(plan.Moves[0].Reason, reason) {
		t.Errorf("got %+v, want one move to %s, of rank %s, because %q\nstays: %v", plan.Moves, to, rank, reason, plan.Stays)
	}
}

func noted(plan Result, code cluster.Code) bool {
	return slices.ContainsFunc(plan.Notes, func(note framework.Note) bool { return note.Reason.Code == code })
}

func TestANodeThatIsBusyNowButHasRoomIsLeftAlone(t *testing.T) {
	r := record("a", "b")
	r.vms(4, "a", 1.45, flat(0.6))
	r.vms(4, "b", 0.6, flat(0.6))
	plan := r.plan(t)
	plan.WantMoved(t)
	if a := assessment(plan, "a"); a.Class == cluster.Hot || !strings.Contains(fmt.Sprint(a.Reasons), "at 58% of its CPU, but usually 24%, and has room") {
		t.Errorf("got %+v", a)
	}
}

func TestUsualLoadIsEvenedOutEvenInALull(t *testing.T) {
	r := record("a", "b")
	r.vms(4, "a", 0.1, flat(1.2))
	r.vms(4, "b", 0.1, flat(0.5))
	wantOneMove(t, r.plan(t), "b", framework.Should, "a usually uses 48% of its CPU, and the bound is 44%")
}

func TestVMsThatPeakTogetherArePartedWhileIdle(t *testing.T) {
	r := record("a", "also-at-two", "at-noon")
	r.vm("backup", "a", 0.1, nightly(2, 5))
	r.vm("report", "a", 0.1, nightly(2, 5))
	r.vm("index", "also-at-two", 0.1, nightly(2, 4.5))
	r.vm("lunch", "at-noon", 0.1, nightly(13, 6))
	plan := r.plan(t)
	wantOneMove(t, plan, "at-noon", framework.Contention, "it and default/report peak together at about 02:00 UTC, when the workloads of a want 100%")
	if f := assessment(plan, "a").Forecast; len(f.Past) != 336 || slices.Max(f.Past) != 100 || f.Past[335] != 2 || f.StaysContended {
		t.Errorf("got %+v", f)
	}
}

func TestVMsThatPeakApartStayTogether(t *testing.T) {
	r := record("a", "b")
	r.vm("backup", "a", 0.1, nightly(2, 5))
	r.vm("report", "a", 0.1, nightly(5, 5))
	r.vm("other", "b", 0.1, flat(0.1))
	r.plan(t).WantMoved(t)
}

func TestPresentLoadIsChasedOnlyIfItTendsToLastOrAlreadyHurts(t *testing.T) {
	for name, tc := range map[string]struct {
		now   float64
		past  course
		moves int
	}{
		"it comes and goes":         {2.5, fitful(0, 2.5), 0},
		"it has never been seen":    {2.5, flat(0.6), 1},
		"it comes and fills a node": {4, fitful(0, 2.5), 1},
	} {
		r := record("a", "b")
		r.vms(6, "a", 1, flat(0.5))
		r.vm("restless", "a", tc.now, tc.past)
		r.vms(7, "b", 0.5, flat(0.5))
		if plan := r.plan(t); len(plan.Moves) != tc.moves {
			t.Errorf("%s: got %+v", name, plan.Moves)
		}
	}
}

func TestEachSignOfContentionRelievesANodeWithinTheBand(t *testing.T) {
	for reason, suffer := range map[string]func(recorded){
		"with pressure at 50%": func(r recorded) { r.edit("a", func(n *cluster.Reading) { n.CPUPressure = 0.5 }) },
		"its workloads want 92%": func(r recorded) {
			r.load.VMs["default/vm-0"] = cluster.PodLoad{CPU: 0.9, CPUWait: 2, Memory: 2 * gib}
		},
		"running out of memory, at 92%": func(r recorded) {
			r.edit("a", func(n *cluster.Reading) { n.Memory = 0.92 })
			r.edit("b", func(n *cluster.Reading) { n.Memory = 0.8 })
		},
	} {
		r := record("a", "b")
		r.vms(8, "a", 0.9, flat(0.6))
		r.vms(8, "b", 0.6, flat(0.6))
		r.plan(t).WantMoved(t)
		suffer(r)
		if plan := r.plan(t); len(plan.Moves) == 0 || plan.Moves[0].Rank != framework.Contention || !strings.Contains(plan.Moves[0].Reason, reason) {
			t.Errorf("%s: got %+v", reason, plan.Moves)
		}
	}
}

func TestWaitingOnANodeWithRoomIsNotLoad(t *testing.T) {
	r := record("a", "b")
	r.vm("throttled", "a", 1, flat(7))
	r.load.VMs["default/throttled"] = cluster.PodLoad{CPU: 1, CPUWait: 6, Memory: 2 * gib}
	r.vm("neighbour", "a", 1, flat(1))
	r.vms(2, "b", 1, flat(1))
	r.plan(t).WantMoved(t)
}

func TestEvennessGivesWayToContentionButToNothingElse(t *testing.T) {
	for cores, moves := range map[float64]int{3: 0, 5: 1} {
		r := record("a", "b")
		for _, name := range []string{"one", "two"} {
			r.vm(name, "a", cores, flat(cores))
			r.load.VMs["default/"+name] = cluster.PodLoad{CPU: cores, Memory: 20 * gib}
		}
		r.edit("a", func(n *cluster.Reading) { n.Memory = 0.4 })
		r.edit("b", func(n *cluster.Reading) { n.Memory = 0.4 })
		if plan := r.plan(t); len(plan.Moves) != moves {
			t.Errorf("at %g cores each: got %+v", cores, plan.Moves)
		}
	}
}

func TestAnEmptyNodeIsRefilledWithOrWithoutHistory(t *testing.T) {
	for _, past := range []course{nil, flat(0.45)} {
		r := record("empty", "a", "b", "c", "d", "e")
		for _, node := range []string{"a", "b", "c", "d", "e"} {
			r.vms(10, node, 0.45, past)
		}
		plan := r.plan(t)
		if after := assessment(plan, "empty").Scores[0]; after.Predicted < 22.5 || after.Predicted > 37.5 || noted(plan, "NoHistory") != (past == nil) {
			t.Errorf("got %+v, with %v", after, plan.Notes)
		}
		for _, move := range plan.Moves {
			if move.To != "empty" || !strings.Contains(move.Reason, "far under the mean") {
				t.Errorf("got %+v", move)
			}
		}
		r.Node("empty").Spec.Unschedulable = true
		r.plan(t).WantMoved(t)
	}
}

func TestWhileHistoryIsBeingReadOnlyContentionIsRelieved(t *testing.T) {
	// Six VMs of 1 core make a node uneven, and of 1.5 contended too, until one has left.
	for cores, moves := range map[float64]int{1: 0, 1.5: 1} {
		r := record("a", "b", "c")
		r.vms(6, "a", cores, nil)
		r.load.HistoryPending = true
		if plan := balance(t, r.Cluster, withHistory); len(plan.Moves) != moves || !noted(plan, "AwaitsHistory") {
			t.Errorf("at %g cores each: got %+v, with %v", cores, plan.Moves, plan.Notes)
		}
		r.load.HistoryPending = false
		if plan := balance(t, r.Cluster, withHistory); len(plan.Moves) <= moves || !noted(plan, "NoHistory") {
			t.Errorf("at %g cores each, with no history to come: got %+v, with %v", cores, plan.Moves, plan.Notes)
		}
	}
}

func TestAMigratingVMsPastCountsAtItsDestination(t *testing.T) {
	r := record("a", "b", "c")
	leaving := r.vm("backup", "a", 0.1, nightly(2, 5))
	r.vm("report", "a", 0.1, nightly(2, 5))
	r.AddMigration(leaving, "b")
	plan := r.plan(t)
	plan.WantMoved(t)
	for node, want := range map[string]uint8{"a": 50, "b": 50, "c": 0} {
		if got := slices.Max(assessment(plan, node).Forecast.Past); got != want {
			t.Errorf("%s peaks at %d%%, want %d%%", node, got, want)
		}
	}
}

func TestLoadThatShowsOnANodeBeforeItsVMIsNotTakenForUsual(t *testing.T) {
	r := record("a", "b")
	r.vms(4, "a", 0.5, flat(0.5))
	r.vms(4, "b", 0.5, flat(0.5))
	before := r.load.Nodes["a"].Reading
	r.edit("a", func(n *cluster.Reading) { n.CPU += 0.4 })
	if plan := r.plan(t); len(plan.Moves) == 0 {
		t.Error("load that is no workload's did not count")
	}
	load := r.load.Nodes["a"]
	load.Past = []cluster.Reading{before, before}
	r.load.Nodes["a"] = load
	r.plan(t).WantMoved(t)
}

func TestASaturatedClusterSaysSoAndMovesNothing(t *testing.T) {
	r := record("a", "b")
	r.vms(10, "a", 0.96, flat(0.96))
	r.vms(10, "b", 0.92, flat(0.92))
	plan := r.plan(t)
	plan.WantMoved(t)
	if b := assessment(plan, "b"); !noted(plan, "Saturated") || b.Class != cluster.Hot || !b.Forecast.StaysContended {
		t.Errorf("got %v and %+v", plan.Notes, b)
	}
	r.load.Request.History = 0
	if plan := balance(t, r.Cluster, profile("CPUMemoryCombined")); !noted(plan, "Saturated") {
		t.Errorf("without history: got %v", plan.Notes)
	}
	r.edit("b", func(n *cluster.Reading) { n.CPU = 0.8 })
	if plan := balance(t, r.Cluster, profile("CPUMemoryCombined")); noted(plan, "Saturated") {
		t.Errorf("with room on one node: got %v", plan.Notes)
	}
}
