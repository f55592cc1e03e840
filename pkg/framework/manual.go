package framework

import (
	"cmp"
	"context"
	"strings"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// AutomationAnnotation leaves the moves of a VMI or a pod to a person, if it is set to "manual".
	AutomationAnnotation = "evenkeel.io/automation"
	// CodeManual is the code of the reason that holds such a move.
	CodeManual cluster.Code = "Manual"
)

var manualReason = cluster.Because(CodeManual, "its "+AutomationAnnotation+" is manual, so it moves only when a plan is applied")

// isManual takes any value but "automatic" for manual, so that a slip of the pen moves nothing. The VMI's value wins over its pod's copy.
func isManual(pod *cluster.Pod) bool {
	value := pod.Annotations[AutomationAnnotation]
	if vm := pod.VM(); vm != nil {
		value = cmp.Or(vm.Annotations[AutomationAnnotation], value)
	}
	return value != "" && !strings.EqualFold(strings.TrimSpace(value), "automatic")
}

// automationRefusals keeps manual and automatic moves in separate runs. A group goes by its leader in the manual one.
func (c *Cycle) automationRefusals(pod *cluster.Pod) []cluster.Reason {
	r := c.run
	byPerson := r.planner.Approved || c.point == MaintenancePoint
	if byPerson || isManual(pod) == r.manualOnly || r.manualOnly && c.leader != nil {
		return nil
	}
	r.sawManual = true
	return []cluster.Reason{manualReason}
}

// planManual adds, held, the moves of manual workloads that are still called for once the others are made.
// They are planned apart and last, so that moves which nobody applies take no room and no limit from those that go ahead.
func (r *run) planManual(ctx context.Context) error {
	if !r.sawManual {
		return nil
	}
	manual, err := r.planner.attempt(ctx, r.view.Snapshot(), func(m *run) error {
		if err := m.follow(ctx); err != nil {
			return err
		}
		for _, move := range r.plan.Moves {
			m.assume(m.view.Pod(move.Namespace, move.Pod), m.view.Node(move.To), move.VM != "")
		}
		m.manualOnly, m.unlimited = true, true
		return m.runStrategies(ctx)
	})
	if err != nil {
		return err
	}
	for _, move := range manual.plan.Moves {
		if move.Hold == nil || move.Hold.Code == CodeWaitsForRoom {
			move.Hold = new(manualReason)
		}
		r.plan.Moves = append(r.plan.Moves, move)
	}
	return nil
}
