package loop

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	// failuresToPause is how many different pods' moves must fail in a row. One bad workload is merely rested.
	failuresToPause = 5
	// A pause is counted in cycles, and doubles each time that the next move fails too.
	firstPause   = 5
	longestPause = 40

	codePaused cluster.Code = "Paused"
)

// pause stops new moves for some cycles once many have failed, since then the fault is likely the cluster's.
type pause struct {
	// Migrations and evictions are counted apart, so that the success of one kind does not hide the failure of the other.
	migrations, evictions streak
	// left is how many cycles, this one included, start no move.
	left int
	why  string
}

// streak is the failures since the last success.
type streak struct {
	failed sets.Set[types.UID]
	last   string
	// paused is the length of the last pause that the streak caused, and fresh is set if a move has failed since.
	paused int
	fresh  bool
}

func (p *pause) on() bool { return p.left > 0 }

func (p *pause) streakOf(move cluster.MoveRef) *streak {
	if move.VM != "" {
		return &p.migrations
	}
	return &p.evictions
}

// beginCycle takes in the moves that have ended.
func (p *pause) beginCycle(ended []cluster.PastMove) {
	for _, move := range ended {
		// An eviction counted as a success when it was accepted.
		switch {
		case move.State == cluster.Failed:
			p.fail(move.MoveRef, move.Detail)
		case move.VM != "":
			p.migrations = streak{}
		}
	}
	p.begin()
}

// endCycle takes in the answers to the cycle's moves.
func (p *pause) endCycle(outcomes []framework.Outcome) {
	if p.on() {
		p.left--
		return
	}
	for _, outcome := range outcomes {
		switch err := outcome.Err; {
		case err == nil && !outcome.Background:
			*p.streakOf(outcome.Move.MoveRef) = streak{}
		case err == nil, apierrors.IsTooManyRequests(err), apierrors.IsNotFound(err), apierrors.IsConflict(err):
			// A budget that says no, or a pod that left by itself, is the cluster working as it should.
		default:
			p.fail(outcome.Move.MoveRef, err.Error())
		}
	}
	p.begin()
}

// fail ignores the moves that end during a pause, as they were started before it.
func (p *pause) fail(move cluster.MoveRef, why string) {
	if p.on() {
		return
	}
	s := p.streakOf(move)
	if s.failed == nil {
		s.failed = sets.New[types.UID]()
	}
	if s.failed.Len() < failuresToPause {
		s.failed.Insert(move.UID)
	}
	s.last, s.fresh = why, true
}

func (p *pause) begin() {
	for _, s := range []*streak{&p.migrations, &p.evictions} {
		if s.fresh && s.failed.Len() >= failuresToPause {
			s.paused = min(max(firstPause, 2*s.paused), longestPause)
			p.left, p.why = max(p.left, s.paused), s.last
		}
		s.fresh = false
	}
}

func (p *pause) reason() cluster.Reason {
	return cluster.Because(codePaused, "at least %d moves in a row have failed, the last with: %s", failuresToPause, p.why)
}

func (p *pause) hold(moves []framework.PlannedMove) {
	reason := p.reason()
	for i := range moves {
		if moves[i].Hold == nil {
			moves[i].Hold = &reason
		}
	}
}
