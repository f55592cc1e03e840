package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	// settleTime lets the source pods of the last migrations finish, since they may be what blocks the next.
	settleTime = 5 * time.Second
	// slotPatience is how long to wait for migrations that are not ours, while none of ours runs.
	slotPatience = 15 * time.Minute
)

// evacuation is the part of a session that empties nodes. Its moves start in waves, as the limits allow.
type evacuation struct {
	nodes []string
	// total is how many moves the plan has, and queue holds those that have yet to start.
	total int
	queue []framework.PlannedMove
	// blocked says why each queued move could not start at its last check.
	blocked map[types.UID]framework.Stay
	// lastActive is when one of our migrations was last seen to run.
	lastActive time.Time
}

// checkReady refuses an evacuation whose nodes could still be given VMs.
func (e *evacuation) checkReady(objects *cluster.Snapshot, wait bool) error {
	if !wait {
		return errors.New("an evacuation goes in waves, so it cannot be applied with --wait=false")
	}
	var open []string
	for _, name := range e.nodes {
		if slices.ContainsFunc(objects.Nodes, func(node *corev1.Node) bool { return node.Name == name && !node.Spec.Unschedulable }) {
			open = append(open, name)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the plan evacuates a node that is not cordoned; first run kubectl cordon %s", report.Safe(strings.Join(open, " ")))
	}
	return nil
}

// nextWave returns the queued moves that could start now. It makes no request, so that waiting costs the API server nothing.
func (e *evacuation) nextWave(ctx context.Context, planner *framework.Planner, snapshot cluster.Snapshot, history cluster.History) ([]framework.PlannedMove, error) {
	snapshot.History = history
	checked, err := planner.Recheck(ctx, &snapshot, e.queue)
	if err != nil {
		return nil, err
	}
	e.blocked = map[types.UID]framework.Stay{}
	e.block(checked.Stays)
	for _, move := range checked.Moves {
		if move.Hold != nil {
			e.blocked[move.UID] = move.Stay(*move.Hold)
		}
	}
	return checked.Moves, nil
}

func (e *evacuation) block(stays []framework.Stay) {
	for _, stay := range stays {
		e.blocked[stay.UID] = stay
	}
}

func (e *evacuation) dequeue(uid types.UID) {
	e.queue = slices.DeleteFunc(e.queue, func(move framework.PlannedMove) bool { return move.UID == uid })
}

// evacuate starts the moves as slots come free, and follows them until none is left.
func (s *session) evacuate(ctx context.Context, moves []framework.PlannedMove) error {
	e := s.evacuation
	e.queue = moves
	began := time.Now()
	for seen := began; ; {
		if err := s.cycle(ctx, nil); err == nil {
			seen = time.Now()
		} else if time.Since(seen) > patience {
			return fmt.Errorf("the evacuation cannot go on: %w", err)
		}
		if len(s.running) > 0 {
			e.lastActive = time.Now()
		}
		s.reviewQueue(min(time.Since(began), time.Since(e.lastActive)) > slotPatience)
		if len(e.queue)+len(s.running) == 0 {
			return nil
		}
		if err := sleep(ctx); err != nil {
			return err
		}
	}
}

// reviewQueue skips the moves that waiting will not help, and says what the others wait for.
func (s *session) reviewQueue(outOfPatience bool) {
	e := s.evacuation
	for _, move := range slices.Clone(e.queue) {
		stay, blocked := e.blocked[move.UID]
		if !blocked {
			continue
		}
		final := hasCode(stay, framework.CodeStale) || hasCode(stay, cluster.CodePaused)
		// Whatever else blocks a move may be a passing effect of another, such as a group's lack of slots.
		mayPass := stay.Limit != "" || hasCode(stay, framework.CodeAlreadyMoving) || time.Since(e.lastActive) < settleTime
		switch {
		case final || !mayPass || outOfPatience:
			e.dequeue(move.UID)
			s.drop(stay)
		case len(s.running) == 0 && time.Since(s.lastLine) > remindEvery:
			s.say("waiting", move.MoveRef, stay.Reasons[0].String())
		}
	}
}

func hasCode(stay framework.Stay, code cluster.Code) bool {
	return slices.ContainsFunc(stay.Reasons, func(reason cluster.Reason) bool { return reason.Code == code })
}

// reportLeftBehind names the VMs that are still on the nodes, and returns how many they are.
func (s *session) reportLeftBehind(ctx context.Context) (int, error) {
	objects, err := s.observer.Objects(ctx)
	if err != nil {
		return 0, fmt.Errorf("checking that the nodes are empty: %w", err)
	}
	left := 0
	view := cluster.NewView(objects)
	if reason, unreadable := view.Unreadable(cluster.VMIs); unreadable {
		return 0, fmt.Errorf("checking that the nodes are empty: %s", reason)
	}
	for _, vm := range view.VMs() {
		// A VMI may name its old node for a moment after its migration has ended.
		moved := vm.Pod() != nil && s.left.Has(vm.Pod().UID)
		if slices.Contains(s.evacuation.nodes, vm.Status.NodeName) && !vm.IsFinal() && !moved {
			left++
			s.say("remains", cluster.MoveRef{Namespace: vm.Namespace, VM: vm.Name}, "on "+vm.Status.NodeName)
		}
	}
	if left == 0 {
		fmt.Fprintln(s.Progress, report.Safe("No VM is left on "+strings.Join(s.evacuation.nodes, ", ")+"."))
	}
	return left, nil
}
