package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/file/suggest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// limits are the codes that only make a move wait for other moves.
var limits = []cluster.Code{
	framework.CodeCycleLimit, framework.CodeNodeLimit, framework.CodeNamespaceLimit, framework.CodeWorkloadLimit,
	"ClusterMigrationLimit", "NodeMigrationLimit", "Draining",
}

// boundToNode are the codes of pods that belong where they are, so that no other reason is worth acting on.
var boundToNode = []cluster.Code{"DaemonSetPod", "MirrorPod", "StaticPod", framework.CodeAttachmentPod}

// codeContention says why a node is hot. Unlike its other reasons, it keeps nothing there.
const codeContention cluster.Code = "Contention"

func isLimit(code cluster.Code) bool { return slices.Contains(limits, code) }

func withoutLimits(reasons []cluster.Reason) []cluster.Reason {
	return where(reasons, func(r cluster.Reason) bool { return !isLimit(r.Code) })
}

// holdOf returns why none of a profile's moves starts, or nil.
func (x Explainer) holdOf(profile string) *cluster.Reason {
	var own *cluster.Reason
	if i := slices.IndexFunc(x.Plan.Holds, func(h framework.Note) bool { return h.Profile == profile }); i >= 0 {
		own = &x.Plan.Holds[i].Reason
	}
	return cmp.Or(x.Hold, own, x.Plan.Paused)
}

// Nodes returns the plan's nodes as they will really fare. Where no move starts,
// that is what keeps a node hot, and not a limit that only planned moves have reached.
func (x Explainer) Nodes() []Node {
	nodes := slices.Clone(x.Plan.Nodes)
	for i, n := range nodes {
		if hold := x.holdOf(n.Profile); hold != nil && n.Class == cluster.Hot {
			others := where(n.Blockers, func(b Blocker) bool { return !isLimit(b.Code) })
			nodes[i].Blockers = append([]Blocker{{Code: hold.Code, Message: hold.String()}}, others...)
			nodes[i].StaysHot = true
		}
	}
	return nodes
}

// judge returns the verdict on a workload, and the codes of what stands in its way.
func (x Explainer) judge(e *Explanation, pod *cluster.Pod) (verdict string, obstacles []cluster.Code) {
	if flights := where(x.Plan.InFlight, func(f PastMove) bool { return f.Workload == workloadOf(pod) }); len(flights) > 0 {
		return fmt.Sprintf("It is on its way from %s to %s.", flights[0].From, cmp.Or(flights[0].To, "another node")), nil
	}
	if len(e.Moves) > 0 {
		m := e.Moves[0]
		route := fmt.Sprintf("from %s to %s (%s): %s", m.From, cmp.Or(m.To, "wherever the scheduler likes"), m.Action, m.Reason)
		if hold := cmp.Or(x.Hold, m.Hold); hold != nil {
			return fmt.Sprintf("It would move %s. But %s.", route, hold), []cluster.Code{hold.Code}
		}
		return "It moves " + route + ".", nil
	}
	stays := "It stays on " + cmp.Or(pod.Spec.NodeName, "no node")
	if len(e.Nodes) > 0 && e.Nodes[0].NotReady {
		stays += ", which is down"
	}
	// What holds up its node, or any destination, is beside the point for a workload that could not leave anyway.
	if refused := e.refusals(); len(refused) > 0 {
		return fmt.Sprintf("%s, and may not be moved: %s.", stays, refused[0]), codesOf(refused)
	}
	if len(e.Stays) > 0 {
		why, obstacles := x.whyPickedStays(e)
		return stays + why, obstacles
	}
	why, obstacles := x.whyNotPicked(e)
	return stays + why, obstacles
}

// refusals returns why no profile may move the workload, or nil if one may.
func (e *Explanation) refusals() (all []cluster.Reason) {
	for _, profile := range e.Profiles {
		before := len(all)
		for _, gate := range profile.Gates {
			all = append(all, withoutLimits(gate.Reasons)...)
		}
		if len(all) == before {
			return nil
		}
	}
	if bound := where(all, func(r cluster.Reason) bool { return slices.Contains(boundToNode, r.Code) }); len(bound) > 0 {
		return bound[:1]
	}
	return all
}

func (x Explainer) whyPickedStays(e *Explanation) (why string, obstacles []cluster.Code) {
	first := e.Stays[0]
	var reasons []cluster.Reason
	for _, stay := range e.Stays {
		reasons = append(reasons, stay.Reasons...)
	}
	if hold := x.holdOf(first.Profile); hold != nil && first.Limit != "" {
		// The limit was reached by moves that are never made.
		e.Stays = nil
		return fmt.Sprintf(", though %s would move it in its turn: %s.", first.Plugin, hold), []cluster.Code{hold.Code}
	}
	if first.Limit != "" {
		return fmt.Sprintf(" for now, though %s would move it: %s. Each cycle chooses afresh, so another workload may go instead.", first.Plugin, reasons[0]), codesOf(reasons)
	}
	obstacles = append(codesOf(reasons), e.destinationObstacles()...)
	if first.BreaksRule() && len(first.Reasons) > 1 {
		return fmt.Sprintf(", where a rule stays broken: %s. %s", reasons[0], sentence(reasons[1].String())), obstacles
	}
	return fmt.Sprintf(", though %s would move it: %s.", first.Plugin, reasons[0]), obstacles
}

func (x Explainer) whyNotPicked(e *Explanation) (why string, obstacles []cluster.Code) {
	var hot bool
	var hold *cluster.Reason
	var ofNode []Blocker
	for _, n := range e.Nodes {
		if n.Class == cluster.Hot {
			hot, hold = true, cmp.Or(hold, x.holdOf(n.Profile))
		}
		ofNode = append(ofNode, where(n.Blockers, func(b Blocker) bool {
			return b.Count == 0 && b.Code != codeContention && (hold == nil || b.Code != hold.Code)
		})...)
	}
	for _, b := range ofNode {
		obstacles = append(obstacles, b.Code)
	}
	obstacles = append(obstacles, e.destinationObstacles()...)
	switch {
	case len(ofNode) > 0:
		// This would keep it there with no hold too, so it is the better answer.
		return fmt.Sprintf(", because of that node: %s.", ofNode[0].Message), obstacles
	case hold != nil:
		return fmt.Sprintf(": the node is hot, but other moves come first, and %s.", hold), append([]cluster.Code{hold.Code}, obstacles...)
	case hot:
		return ": the node is hot, but other moves come first.", obstacles
	case len(e.Nodes) > 0 && e.Nodes[0].Class != "":
		return ": the node is not hot, and no strategy has cause to move it.", nil
	}
	return ": no strategy has cause to move it.", nil
}

// destinationObstacles matter only if no node would do.
func (e *Explanation) destinationObstacles() (codes []cluster.Code) {
	for _, profile := range e.Profiles {
		for _, d := range profile.Destinations {
			if len(d.Reasons) == 0 {
				return nil
			}
			codes = append(codes, codesOf(d.Reasons)...)
		}
	}
	return codes
}

func codesOf(reasons []cluster.Reason) (codes []cluster.Code) {
	for _, reason := range reasons {
		codes = append(codes, reason.Code)
	}
	return codes
}

func (x Explainer) explainNode(e *Explanation) error {
	name := e.Subject.Name
	if e.Nodes = where(x.Nodes(), func(n Node) bool { return n.Name == name }); len(e.Nodes) == 0 {
		var known []string
		for _, node := range x.View.Nodes() {
			known = append(known, node.Name)
		}
		return NotFoundError(fmt.Sprintf("there is no node %s%s", name, suggest.Hint(name, known)))
	}
	e.Moves = where(x.Plan.Moves, func(m Move) bool { return m.From == name || m.To == name })
	e.Stays = where(x.Plan.Stays, func(s Stay) bool { return s.Node == name && (s.Limit == "" || x.holdOf(s.Profile) == nil) })
	leaving := len(where(e.Moves, func(m Move) bool { return m.From == name }))
	traffic := fmt.Sprintf("The plan has %s off it and %d onto it", Count(leaving, "move"), len(e.Moves)-leaving)
	if len(e.Moves) > 0 && !slices.ContainsFunc(e.Moves, func(m Move) bool { return x.holdOf(m.Profile) == nil }) {
		traffic += ", but " + x.holdOf(e.Moves[0].Profile).String()
	}

	var obstacles []cluster.Code
	n := e.Nodes[max(0, slices.IndexFunc(e.Nodes, func(n Node) bool { return n.Class == cluster.Hot }))]
	switch {
	case n.NotReady:
		e.Verdict = "It is down: Kubernetes reports it as not ready, so nothing is sent to it and no VM can migrate off it."
		obstacles = append(obstacles, "NodeNotReady")
	case n.Class == "":
		e.Verdict = fmt.Sprintf("No balancer of this policy assesses it. %s.", traffic)
	case len(n.Scores) == 0:
		e.Verdict = fmt.Sprintf("Its load is unknown, so it is neither source nor destination for balance. %s.", traffic)
	default:
		e.Verdict = fmt.Sprintf("%s %s.", n.describeLoad(), traffic)
	}
	if n.StaysHot {
		e.Verdict += " It stays hot for now."
	}
	for _, n := range e.Nodes {
		for _, b := range n.Blockers {
			obstacles = append(obstacles, b.Code)
		}
	}
	e.Advice = adviceFor(obstacles)
	return nil
}

// describeLoad gives a scored node's class and its grounds, in whole sentences.
func (n Node) describeLoad() string {
	s := n.Scores[0]
	// Under history, memory is worth naming only when it is over the band.
	if i := slices.IndexFunc(n.Scores, func(s framework.Score) bool { return s.Resource == corev1.ResourceCPU }); i >= 0 && n.Forecast != nil && s.Now <= s.High {
		s = n.Scores[i]
	}
	against := fmt.Sprintf("%.1f against a band of %.1f to %.1f", s.Now, s.Low, s.High)
	if n.Forecast == nil {
		return fmt.Sprintf("It is %s, at %s.", n.Class, against)
	}
	score := fmt.Sprintf("Its usual use of CPU is %s.", against)
	if s.Resource == corev1.ResourceMemory {
		score = fmt.Sprintf("Its use of memory is %s.", against)
	}
	if i := slices.IndexFunc(n.Blockers, func(b Blocker) bool { return b.Code == codeContention }); i >= 0 {
		return fmt.Sprintf("It is %s. %s %s", n.Class, sentence(n.Blockers[i].Message), score)
	}
	if len(n.Remarks) > 0 {
		return fmt.Sprintf("It is %s. %s %s", n.Class, sentence(n.Remarks[0].String()), score)
	}
	return fmt.Sprintf("It is %s. %s Its workloads want %.0f%% of its CPU now.", n.Class, score, n.Forecast.Present)
}

// sentence makes a reason stand by itself. A reason that opens with a name keeps that name's case.
func sentence(text string) string {
	if first, _, _ := strings.Cut(text, " "); slices.Contains([]string{"it", "its", "no", "the"}, first) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text + "."
}
