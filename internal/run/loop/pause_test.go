package loop

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

func migrations(state cluster.MoveState, vms ...int) (ended []cluster.PastMove) {
	for _, i := range vms {
		ended = append(ended, cluster.PastMove{MoveRef: cluster.MoveRef{VM: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i))}, State: state})
	}
	return ended
}

// pausedAfter runs a cycle in which these moves end, and returns how many cycles then start no move.
func pausedAfter(p *pause, ended []cluster.PastMove, outcomes ...framework.Outcome) (cycles int) {
	for p.beginCycle(ended); ; p.beginCycle(nil) {
		if !p.on() {
			if p.endCycle(outcomes); !p.on() {
				return cycles
			}
			outcomes = nil
			continue
		}
		cycles++
		p.endCycle(nil)
	}
}

func TestPausesGrowWhileMovesFailAndStartOverAfterASuccess(t *testing.T) {
	var p pause
	got := []int{pausedAfter(&p, migrations(cluster.Failed, 1, 2, 3, 4))}
	for i := range 5 {
		got = append(got, pausedAfter(&p, migrations(cluster.Failed, 5+i)))
	}
	got = append(got, pausedAfter(&p, migrations(cluster.Succeeded, 1)), pausedAfter(&p, migrations(cluster.Failed, 1, 2, 3, 4, 5)))
	if want := []int{0, 5, 10, 20, 40, 40, 0, 5}; !slices.Equal(got, want) {
		t.Errorf("the pauses last %v cycles, want %v", got, want)
	}
}

func TestNeitherOneBadVMNorBudgetsPauseTheRun(t *testing.T) {
	var p pause
	for i := range 20 {
		refusal := framework.Outcome{Err: apierrors.NewTooManyRequests("the budget allows none", 0)}
		refusal.Move.UID = types.UID(fmt.Sprint("pod", i))
		if n := pausedAfter(&p, migrations(cluster.Failed, 1), refusal); n != 0 {
			t.Fatalf("paused for %d cycles", n)
		}
	}
}

func TestEvictionsThatSucceedDoNotHideMigrationsThatFail(t *testing.T) {
	var p pause
	paused := 0
	for i := range failuresToPause {
		paused += pausedAfter(&p, migrations(cluster.Failed, i), framework.Outcome{})
	}
	if paused != firstPause {
		t.Errorf("paused for %d cycles", paused)
	}
}

func TestOnlyACycleThatMakesNoProgressIsUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Loop
		time.Sleep(24 * time.Hour)
		for range 3 {
			if err := l.Alive(t.Context()); err != nil {
				t.Fatal(err)
			}
			l.step()
			time.Sleep(stuckAfter - time.Second)
		}
		if time.Sleep(time.Minute); l.Alive(t.Context()) == nil {
			t.Error("a stuck cycle is called alive")
		}
	})
}
