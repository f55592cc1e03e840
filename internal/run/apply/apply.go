// Package apply carries out a plan that a person has approved, and follows its moves to their end.
// Unlike a run, it never plans a move of its own.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/internal/run/state"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	lookEvery = time.Second
	// remindEvery is how long a wait may go without a line.
	remindEvery = 15 * time.Second
	// patience is how long the API server may be out of reach before following is given up.
	patience = 2 * time.Minute
)

// Options say how to apply.
type Options struct {
	// Progress gets a line for each thing that happens.
	Progress io.Writer
	// Wait follows the moves to their end.
	Wait bool
	// State names the ConfigMap that holds the pause, and in which the moves are logged.
	State types.NamespacedName
}

// Tally counts a plan's moves by what became of them.
type Tally struct {
	Done, Failed, Skipped, Running int
	// LeftBehind is how many VMs are still on the nodes after an evacuation.
	LeftBehind int
}

type session struct {
	Options
	planner  *framework.Planner
	observer *observe.Observer
	runner   loop.Runner

	// due are the moves that the next cycle starts.
	due []framework.PlannedMove
	// running holds the moves that were started here, and waiting those that need the room which these free.
	running map[types.UID]cluster.MoveState
	waiting []framework.PlannedMove
	// left holds the pods whose moves have succeeded.
	left     sets.Set[types.UID]
	tally    Tally
	lastLine time.Time
	// evacuation is nil unless the plan is one.
	evacuation *evacuation
}

// Run applies a plan. Its error means that it stopped early; the tally says how the moves fared.
func Run(ctx context.Context, config *rest.Config, planner *framework.Planner, plan *report.Plan, options Options) (Tally, error) {
	observer, err := observe.New(ctx, config, observe.Options{})
	if err != nil {
		return Tally{}, err
	}
	defer observer.Close()
	needs := planner.Needs()
	needs.Loads = nil
	if err := observer.Want(observe.Wants{Needs: needs}); err != nil {
		return Tally{}, err
	}
	objects, err := observer.Objects(ctx)
	if err != nil {
		return Tally{}, err
	}
	if here := report.ClusterOf(objects); here != "" && plan.Cluster != "" && here != plan.Cluster {
		return Tally{}, fmt.Errorf("the plan is for another cluster than the one at %s; check --context", config.Host)
	}
	s := &session{Options: options, planner: planner, observer: observer, running: map[types.UID]cluster.MoveState{}, left: sets.New[types.UID]()}
	if plan.Evacuation != nil {
		s.evacuation = &evacuation{nodes: plan.Evacuation.Nodes, total: len(plan.Moves)}
		if err := s.evacuation.checkReady(objects, options.Wait); err != nil {
			return Tally{}, err
		}
	}
	s.runner = loop.Runner{Observer: observer, Plan: s.plan, OnPlan: s.followed}
	if s.runner.Actor, err = act.New(config, observer); err != nil {
		return Tally{}, err
	}
	s.runner.Actor.OnOutcome = s.answered
	if s.runner.State, err = state.Open(ctx, config, options.State); err != nil {
		return Tally{}, err
	}
	defer s.runner.State.Close()
	s.runner.State.LogOnly = true

	planner.Approved = true
	moves, err := s.stillWanted(ctx, objects, plan)
	if err == nil {
		err = s.run(ctx, moves)
	}
	for _, move := range s.waiting {
		s.skip(move.MoveRef, *move.Hold)
	}
	if err := s.runner.State.Err(); err != nil && !apierrors.IsNotFound(err) {
		fmt.Fprintln(s.Progress, "note: the moves may be missing from descheduler history:", report.Safe(err.Error()))
	}
	s.tally.Running = len(s.running)
	summary := fmt.Sprintf("%d done, %d failed, %d skipped", s.tally.Done, s.tally.Failed, s.tally.Skipped)
	if s.tally.Running > 0 {
		summary += fmt.Sprintf(", %d still under way", s.tally.Running)
	}
	fmt.Fprintln(s.Progress, summary+".")
	if ctx.Err() != nil {
		err = errors.New("interrupted; the moves that were started go on, and applying again starts the rest")
	}
	if s.evacuation != nil && err == nil {
		s.tally.LeftBehind, err = s.reportLeftBehind(ctx)
	}
	return s.tally, err
}

// stillWanted returns the plan's moves, less those whose reason has gone.
func (s *session) stillWanted(ctx context.Context, objects *cluster.Snapshot, plan *report.Plan) ([]framework.PlannedMove, error) {
	var moves []framework.PlannedMove
	for _, move := range plan.Moves {
		moves = append(moves, move.Planned())
	}
	obsolete, err := s.planner.Obsolete(ctx, objects, moves)
	gone := sets.New[types.UID]()
	for _, stay := range obsolete {
		gone.Insert(stay.UID)
		s.drop(stay)
	}
	return slices.DeleteFunc(moves, func(move framework.PlannedMove) bool { return gone.Has(move.UID) }), err
}

func (s *session) run(ctx context.Context, moves []framework.PlannedMove) error {
	var ready []framework.PlannedMove
	for _, move := range moves {
		switch {
		case move.After != "" && move.Hold != nil:
			// If its profile holds it too, the check says so.
			s.waiting = append(s.waiting, move)
		case move.Hold == nil || move.Hold.Code == framework.CodeManual || move.Hold.Code == cluster.CodePaused:
			// A pause may have ended since. It is asked about again before each move.
			move.Hold = nil
			ready = append(ready, move)
		default:
			s.skip(move.MoveRef, *move.Hold)
		}
	}
	if s.evacuation != nil {
		return s.evacuate(ctx, ready)
	}
	if err := s.cycle(ctx, ready); err != nil || !s.Wait {
		return err
	}
	if err := s.follow(ctx); err != nil || len(s.waiting) == 0 {
		return err
	}
	if err := s.awaitRoom(ctx); err != nil {
		return err
	}
	ready, s.waiting = s.waiting, nil
	for i := range ready {
		ready[i].Hold = nil
	}
	if err := s.cycle(ctx, ready); err != nil {
		return err
	}
	return s.follow(ctx)
}

// cycle follows the moves that were started, and starts some more.
func (s *session) cycle(ctx context.Context, moves []framework.PlannedMove) error {
	s.due = moves
	c, err := s.runner.Cycle(ctx, loop.Config{Planner: s.planner})
	if s.evacuation != nil {
		// A move whose objects only changed during its check is checked again for the next wave.
		s.evacuation.block(slices.DeleteFunc(c.Result.Stale, func(stay framework.Stay) bool { return hasCode(stay, framework.CodeStale) }))
	} else {
		for _, stay := range c.Result.Stale {
			s.drop(stay)
		}
	}
	for _, cancel := range c.Result.Cancels {
		if cancel.Err != nil {
			delete(s.running, cancel.Move.UID)
			s.tally.Failed++
			s.say("failed", cancel.Move.MoveRef, "it could not be called off: "+cancel.Err.Error())
		}
	}
	return cmp.Or(err, c.Vetoed, c.Result.Err)
}

// plan takes the place of the strategies, with the moves that are due.
func (s *session) plan(ctx context.Context, snapshot *cluster.Snapshot) (*framework.Plan, error) {
	followed, err := s.planner.Follow(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	if s.evacuation != nil {
		if s.due, err = s.evacuation.nextWave(ctx, s.planner, *snapshot, followed.History); err != nil {
			return nil, err
		}
	}
	// An evictor also reports the moves of a descheduler that runs beside this command.
	stuck := slices.DeleteFunc(followed.Cancels, func(move cluster.PastMove) bool { return s.running[move.UID] == "" })
	return &framework.Plan{Time: followed.Time, Moves: s.due, Cancels: stuck, Ended: followed.Ended, History: followed.History}, nil
}

func (s *session) answered(outcome framework.Outcome) {
	move := outcome.Move.MoveRef
	if s.evacuation != nil {
		s.evacuation.dequeue(move.UID)
	}
	switch {
	case outcome.Refused():
		s.tally.Failed++
		s.say("refused", move, outcome.Err.Error())
		return
	case outcome.Err != nil:
		s.say("unsure", move, "no clear answer, so it is taken to have begun: "+outcome.Err.Error())
	default:
		s.say("started", move, fmt.Sprintf("%s from %s to %s", move.Action, move.From, cmp.Or(move.To, "any node")))
	}
	s.running[move.UID] = cluster.Running
}

func (s *session) follow(ctx context.Context) error {
	for seen := time.Now(); len(s.running) > 0; {
		if err := sleep(ctx); err != nil {
			return err
		}
		if err := s.cycle(ctx, nil); err == nil {
			seen = time.Now()
		} else if time.Since(seen) > patience {
			return fmt.Errorf("the moves can no longer be followed: %w", err)
		}
	}
	return nil
}

// followed tells what has become of the running moves.
func (s *session) followed(c loop.Cycle) {
	remind := time.Since(s.lastLine) > remindEvery
	// The history keeps every unfinished move, but only so many of those that have ended.
	unfinished := slices.DeleteFunc(slices.Clone(c.History.Moves), cluster.PastMove.Over)
	for _, move := range slices.Concat(c.Plan.Ended, unfinished) {
		if before, ours := s.running[move.UID]; ours {
			s.update(move, before, c.Snapshot.Time.Sub(move.Started).Round(time.Second), remind)
		}
	}
}

func (s *session) update(move cluster.PastMove, before cluster.MoveState, age time.Duration, remind bool) {
	s.running[move.UID] = move.State
	switch {
	case move.State == cluster.Succeeded && move.VM != "":
		s.tally.Done++
		detail := fmt.Sprintf("on %s after %s", cmp.Or(move.Landed, "another node"), age)
		if s.evacuation != nil {
			detail += fmt.Sprintf(" (%d of %d)", s.tally.Done, s.evacuation.total)
		}
		s.say("done", move.MoveRef, detail)
	case move.State == cluster.Succeeded:
		s.tally.Done++
		s.say("done", move.MoveRef, "evicted from "+move.From)
	case move.State == cluster.Failed:
		s.tally.Failed++
		s.say("failed", move.MoveRef, move.Detail)
	case move.State == cluster.Stuck && before != cluster.Stuck:
		s.say("stuck", move.MoveRef, "calling it off: "+move.Detail)
	case remind:
		s.say("running", move.MoveRef, "for "+age.String())
	}
	if move.State == cluster.Succeeded {
		s.left.Insert(move.UID)
	}
	if move.Over() {
		delete(s.running, move.UID)
	}
}

// awaitRoom gives the pods that have moved out some time to finish, since until then they keep their room.
func (s *session) awaitRoom(ctx context.Context) error {
	lingers := func(move framework.PlannedMove) bool {
		namespace, name, _ := strings.Cut(move.After, "/")
		pod := s.observer.Pod(namespace, name)
		return pod != nil && s.left.Has(pod.UID) && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	}
	for began := time.Now(); slices.ContainsFunc(s.waiting, lingers) && time.Since(began) < patience; {
		if err := sleep(ctx); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(lookEvery):
		return nil
	}
}

func (s *session) drop(stay framework.Stay) {
	s.skip(cluster.MoveRef{Namespace: stay.Namespace, Pod: stay.Pod, VM: stay.VM}, stay.Reasons...)
}

func (s *session) skip(move cluster.MoveRef, reasons ...cluster.Reason) {
	sentences := make([]string, len(reasons))
	for i, reason := range reasons {
		sentences[i] = fmt.Sprintf("%s (%s)", reason, reason.Code)
	}
	s.tally.Skipped++
	s.say("skipped", move, strings.Join(sentences, "; "))
}

func (s *session) say(what string, move cluster.MoveRef, detail string) {
	s.lastLine = time.Now()
	fmt.Fprintln(s.Progress, report.Safe(fmt.Sprintf("%-8s %s: %s", what, report.WorkloadOf(move.Namespace, move.Pod, move.VM), detail)))
}
