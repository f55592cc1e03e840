package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/file/suggest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Subject is a pod, a VM or a node. A node has no namespace.
type Subject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (s Subject) String() string {
	if s.Kind == NodeKind {
		return "node " + s.Name
	}
	return Workload(s).String()
}

// KindOf reads a kind in any of the ways that kubectl does, and returns "" for any other word.
func KindOf(word string) string {
	word, _, _ = strings.Cut(strings.ToLower(word), ".")
	switch strings.TrimSuffix(word, "s") {
	case "pod", "po":
		return PodKind
	case "vm", "vmi", "virtualmachine", "virtualmachineinstance":
		return VMKind
	case "node", "no":
		return NodeKind
	}
	return ""
}

// Explanation says why a workload moves or stays, or what becomes of a node.
type Explanation struct {
	metav1.TypeMeta `json:",inline"`
	Time            time.Time `json:"time"`
	Subject         Subject   `json:"subject"`
	// Verdict is the answer in one sentence.
	Verdict string `json:"verdict"`

	// Nodes, Moves and Stays are the parts of the plan that concern the subject.
	Nodes []Node `json:"nodes,omitempty"`
	Moves []Move `json:"moves,omitempty"`
	Stays []Stay `json:"stays,omitempty"`
	// Profiles holds every verdict on a workload, as things stand before any move of the plan.
	Profiles []framework.Explanation `json:"profiles,omitempty"`
	Notes    []framework.Note        `json:"notes,omitempty"`
	Failures []framework.Failure     `json:"failures,omitempty"`
	// Advice says what could be changed, for each reason that stands in the way.
	Advice []Advice `json:"advice,omitempty"`
}

// NotFoundError says that the cluster has no such subject.
type NotFoundError string

func (e NotFoundError) Error() string { return Safe(string(e)) }

// Explainer answers questions about one plan. It is safe for concurrent use.
type Explainer struct {
	Planner *framework.Planner
	// View is of the snapshot that Plan was made from.
	View *cluster.View
	Plan *Plan
}

// Explain gathers all that bears on a subject.
func (x Explainer) Explain(ctx context.Context, subject Subject) (*Explanation, error) {
	e := &Explanation{
		TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: "Explanation"},
		Time:     x.Plan.Time, Subject: subject, Notes: x.Plan.Notes, Failures: x.Plan.Failures,
	}
	if subject.Kind == NodeKind {
		e.Subject.Namespace = ""
		return e, x.explainNode(e)
	}
	pod, err := x.podOf(subject)
	if err != nil {
		return nil, err
	}
	workload := workloadOf(pod)
	e.Nodes = where(x.Plan.Nodes, func(n Node) bool { return n.Name == pod.Spec.NodeName })
	e.Moves = where(x.Plan.Moves, func(m Move) bool { return m.UID == pod.UID })
	e.Stays = where(x.Plan.Stays, func(s Stay) bool { return s.Workload == workload })
	if e.Profiles, err = x.Planner.Explain(ctx, x.View.Snapshot(), pod.Namespace, pod.Name); err != nil {
		return nil, err
	}
	// A strategy stops at a limit, so the plan may be silent on a workload that it would have moved.
	if len(e.Moves)+len(e.Stays) == 0 && slices.ContainsFunc(x.Plan.Stays, func(s Stay) bool { return s.Limit != "" }) {
		s, err := x.Planner.PastLimit(ctx, x.View.Snapshot(), pod.UID)
		if err != nil {
			return nil, err
		}
		if s != nil {
			e.Stays = []Stay{{Workload: workload, Node: s.Node, Profile: s.Profile, Plugin: s.Plugin, Reasons: s.Reasons, Limit: s.Limit}}
		}
	}
	var obstacles []cluster.Code
	e.Verdict, obstacles = e.judge(pod, where(x.Plan.InFlight, func(f PastMove) bool { return f.Workload == workload }))
	e.Advice = adviceFor(obstacles)
	return e, nil
}

func where[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (x Explainer) podOf(s Subject) (*cluster.Pod, error) {
	if pod := x.View.Pod(s.Namespace, s.Name); s.Kind == PodKind && pod != nil {
		return pod, nil
	}
	if vm := x.View.VM(s.Namespace, s.Name); s.Kind == VMKind && vm != nil {
		if vm.Pod() == nil {
			return nil, NotFoundError(fmt.Sprintf("%s runs on no node, so there is nothing to move", s))
		}
		return vm.Pod(), nil
	}
	if reason, unreadable := x.View.Unreadable(cluster.VMIs); s.Kind == VMKind && unreadable {
		return nil, NotFoundError(fmt.Sprintf("%s is not known: %s", s, reason))
	}
	var neighbours []string
	for other := range x.Subjects {
		switch {
		case other.Kind != s.Kind:
		case other.Name == s.Name:
			return nil, NotFoundError(fmt.Sprintf("there is no %s, but there is one in the namespace %s", s, other.Namespace))
		case other.Namespace == s.Namespace:
			neighbours = append(neighbours, other.Name)
		}
	}
	return nil, NotFoundError(fmt.Sprintf("there is no %s%s", s, suggest.Hint(s.Name, neighbours)))
}

// Subjects yields all that can be explained: nodes, then VMs, then pods.
func (x Explainer) Subjects(yield func(Subject) bool) {
	for _, node := range x.View.Nodes() {
		if !yield(Subject{Kind: NodeKind, Name: node.Name}) {
			return
		}
	}
	for _, vm := range x.View.VMs() {
		if !yield(Subject{Kind: VMKind, Namespace: vm.Namespace, Name: vm.Name}) {
			return
		}
	}
	for _, pod := range x.View.Pods() {
		if !yield(Subject{Kind: PodKind, Namespace: pod.Namespace, Name: pod.Name}) {
			return
		}
	}
}

// judge returns the verdict on a workload, and the codes of what stands in its way.
func (e *Explanation) judge(pod *cluster.Pod, flights []PastMove) (verdict string, obstacles []cluster.Code) {
	if len(flights) > 0 {
		return fmt.Sprintf("It is on its way from %s to %s.", flights[0].From, cmp.Or(flights[0].To, "another node")), nil
	}
	if len(e.Moves) > 0 {
		m := e.Moves[0]
		route := fmt.Sprintf("from %s to %s (%s): %s", m.From, cmp.Or(m.To, "wherever the scheduler likes"), m.Action, m.Reason)
		if m.Hold != nil {
			return fmt.Sprintf("It would move %s. But %s.", route, m.Hold), []cluster.Code{m.Hold.Code}
		}
		return "It moves " + route + ".", nil
	}
	var picked, refused []cluster.Reason
	for _, stay := range e.Stays {
		picked = append(picked, stay.Reasons...)
	}
	movable := false
	for _, profile := range e.Profiles {
		before := len(refused)
		for _, gate := range profile.Gates {
			refused = append(refused, gate.Reasons...)
		}
		movable = movable || len(refused) == before
	}
	var unheard []Blocker
	for _, n := range e.Nodes {
		unheard = append(unheard, where(n.Blockers, func(b Blocker) bool { return b.Count == 0 })...)
	}
	// What holds up its node is beside the point for a workload that could not leave anyway.
	if !movable {
		unheard = nil
	}
	for _, b := range unheard {
		obstacles = append(obstacles, b.Code)
	}
	obstacles = slices.Concat(codesOf(picked), codesOf(refused), obstacles, e.destinationObstacles())

	stays := "It stays on " + cmp.Or(pod.Spec.NodeName, "no node")
	switch {
	case len(picked) > 0:
		return fmt.Sprintf("%s, though %s would move it: %s.", stays, e.Stays[0].Plugin, picked[0]), obstacles
	case !movable && len(refused) > 0:
		return fmt.Sprintf("%s, and may not be moved: %s.", stays, refused[0]), obstacles
	case len(unheard) > 0:
		return fmt.Sprintf("%s, because of that node: %s.", stays, unheard[0].Message), obstacles
	case slices.ContainsFunc(e.Nodes, func(n Node) bool { return n.Class == cluster.Hot }):
		return stays + ": the node is hot, but other moves come first.", obstacles
	case len(e.Nodes) > 0 && e.Nodes[0].Class != "":
		return stays + ": the node is not hot, and no strategy has cause to move it.", codesOf(refused)
	}
	return stays + ": no strategy has cause to move it.", codesOf(refused)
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
	if e.Nodes = where(x.Plan.Nodes, func(n Node) bool { return n.Name == name }); len(e.Nodes) == 0 {
		var known []string
		for _, node := range x.View.Nodes() {
			known = append(known, node.Name)
		}
		return NotFoundError(fmt.Sprintf("there is no node %s%s", name, suggest.Hint(name, known)))
	}
	e.Moves = where(x.Plan.Moves, func(m Move) bool { return m.From == name || m.To == name })
	e.Stays = where(x.Plan.Stays, func(s Stay) bool { return s.Node == name })
	leaving := len(where(e.Moves, func(m Move) bool { return m.From == name }))
	traffic := fmt.Sprintf("The plan has %s off it and %d onto it.", Count(leaving, "move"), len(e.Moves)-leaving)

	n := e.Nodes[max(0, slices.IndexFunc(e.Nodes, func(n Node) bool { return n.Class == cluster.Hot }))]
	switch {
	case n.Class == "":
		e.Verdict = "No balancer of this policy assesses it. " + traffic
	case len(n.Scores) == 0:
		e.Verdict = "Its load is unknown, so it is neither source nor destination for balance. " + traffic
	default:
		s, fate := n.Scores[0], ""
		if n.StaysHot {
			fate = " It stays hot for now."
		}
		e.Verdict = fmt.Sprintf("It is %s, at %.1f against a band of %.1f to %.1f. %s%s", n.Class, s.Now, s.Low, s.High, traffic, fate)
	}
	var obstacles []cluster.Code
	for _, n := range e.Nodes {
		for _, b := range n.Blockers {
			obstacles = append(obstacles, b.Code)
		}
	}
	e.Advice = adviceFor(obstacles)
	return nil
}
