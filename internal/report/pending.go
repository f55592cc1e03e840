package report

import (
	"fmt"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// codeNoRoom is for a pending VM that no strategy has spoken of.
const codeNoRoom cluster.Code = "NoRoom"

// explainPending says why a VM has not started. Only fit matters, since no filter binds the scheduler.
func (x Explainer) explainPending(e *Explanation, launcher *cluster.Pod) {
	// Questions about fit change a view's indexes, and others may be reading x.View.
	view := cluster.NewView(x.View.Snapshot())
	launcher = view.Pod(launcher.Namespace, launcher.Name)
	var fitting, full []string
	var obstacles []cluster.Code
	for _, node := range view.Nodes() {
		reasons := view.Fit(launcher, node)
		e.Destinations = append(e.Destinations, framework.Destination{Node: node.Name, Reasons: reasons})
		codes := codesOf(reasons)
		obstacles = append(obstacles, codes...)
		if len(codes) == 0 {
			fitting = append(fitting, node.Name)
		} else if slices.Equal(slices.Compact(codes), []cluster.Code{cluster.InsufficientRoom}) {
			full = append(full, node.Name)
		}
	}

	switch {
	case launcher.Status.NominatedNodeName != "":
		e.Verdict, obstacles = fmt.Sprintf("It is Pending, and the scheduler is making room for it on %s.", launcher.Status.NominatedNodeName), nil
	case len(launcher.Spec.SchedulingGates) > 0:
		e.Verdict, obstacles = fmt.Sprintf("It is Pending, behind the scheduling gate %s.", launcher.Spec.SchedulingGates[0].Name), nil
	case len(fitting) > 0:
		e.Verdict, obstacles = fmt.Sprintf("It is Pending, though it fits %s. If that lasts, see the events of its pod.", some(fitting, mostNamed)), nil
	case len(full) == 0:
		e.Verdict = "It is Pending, and room alone would not let it start on any node."
	case len(e.Stays) > 0:
		stay := e.Stays[0]
		e.Verdict, obstacles = fmt.Sprintf("It is Pending, for lack of room. %s says: %s.", stay.Plugin, stay.Reasons[0]), codesOf(stay.Reasons)
		if held := where(x.Plan.Moves, func(m Move) bool { return m.Profile == stay.Profile && m.Plugin == stay.Plugin && m.Hold != nil }); len(held) > 0 {
			e.Verdict, obstacles = fmt.Sprintf("%s But %s.", e.Verdict, held[0].Hold), append(obstacles, held[0].Hold.Code)
		}
	case !launcher.Unschedulable():
		e.Verdict, obstacles = "It is Pending. No node has room for it, and the scheduler has yet to say whether it will preempt.", nil
	default:
		e.Verdict = fmt.Sprintf("It is Pending, for lack of room on %s, and no strategy of this policy makes any.", some(full, mostNamed))
		obstacles = []cluster.Code{codeNoRoom}
	}
	e.Advice = adviceFor(obstacles)
}

func (p *page) pendingVMs(stays []Stay) {
	p.stayTable("Pending for lack of room:", "VM", where(stays, Stay.pending))
}

// pending reports whether the stay is that of a VM which has no node yet.
func (s Stay) pending() bool { return s.Kind == VMKind && s.Node == "" }
