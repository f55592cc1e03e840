package report

import (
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
	// Destinations says, of a VM that is Pending, what keeps it from each node.
	Destinations []framework.Destination `json:"destinations,omitempty"`
	Notes        []framework.Note        `json:"notes,omitempty"`
	Failures     []framework.Failure     `json:"failures,omitempty"`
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
	// Hold is why the run that made the plan starts none of its moves, if it does not.
	Hold *cluster.Reason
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
	e.Nodes = where(x.Nodes(), func(n Node) bool { return n.Name == pod.Spec.NodeName })
	e.Moves = where(x.Plan.Moves, func(m Move) bool { return m.UID == pod.UID })
	e.Stays = where(x.Plan.Stays, func(s Stay) bool { return s.Workload == workload })
	if vm := pod.VM(); vm != nil && vm.PendingPod() == pod {
		x.explainPending(e, pod)
		return e, nil
	}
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
			e.Stays = []Stay{x.withLimitMet(Stay{Workload: workload, Node: s.Node, Profile: s.Profile, Plugin: s.Plugin, Reasons: s.Reasons, Limit: s.Limit})}
		}
	}
	var obstacles []cluster.Code
	e.Verdict, obstacles = x.judge(e, pod)
	e.Advice = adviceFor(obstacles)
	return e, nil
}

// withLimitMet names the limit that the plan met before a workload's turn, so that the advice is to raise that one.
func (x Explainer) withLimitMet(stay Stay) Stay {
	if stay.Limit == "" {
		return stay
	}
	holdsNode := func(s Stay) bool {
		return s.Node == stay.Node && s.Kind == stay.Kind && (s.Limit == framework.NodeLimit || s.Limit == framework.EvictorLimit)
	}
	holdsCluster := func(s Stay) bool {
		return s.Limit == framework.CycleLimit || s.Kind == stay.Kind && slices.Contains(codesOf(s.Reasons), "ClusterMigrationLimit")
	}
	for _, holds := range []func(Stay) bool{holdsNode, holdsCluster} {
		if i := slices.IndexFunc(x.Plan.Stays, holds); i >= 0 {
			met := x.Plan.Stays[i]
			stay.Limit = met.Limit
			stay.Reasons = []cluster.Reason{cluster.Because(met.Reasons[0].Code, "%s: %s", stay.Reasons[0], met.Reasons[0])}
			break
		}
	}
	return stay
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
		if pending := vm.PendingPod(); pending != nil {
			return pending, nil
		}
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
