// Package report turns what the planner decided into what people read: the plan and
// explanation documents, their terminal forms, and advice for each reason.
package report

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// APIVersion is that of the documents. Fields may be added to it, but none is changed or removed.
const APIVersion = "evenkeel.io/v1alpha1"

const planKind = "Plan"

// Plan is the document that plan prints, apply reads and the page draws.
type Plan struct {
	metav1.TypeMeta `json:",inline"`
	Time            time.Time `json:"time"`
	// Cluster is the UID of the namespace kube-system, if that could be read.
	Cluster types.UID `json:"cluster,omitempty"`
	// Paused is why every move is held.
	Paused *cluster.Reason `json:"paused,omitempty"`
	// Holds say why each profile that only plans does so.
	Holds []framework.Note `json:"holds,omitempty"`
	// Evacuation is set if the plan empties nodes.
	Evacuation *Evacuation `json:"evacuation,omitempty"`

	Moves    []Move                  `json:"moves"`
	InFlight []PastMove              `json:"inFlight,omitempty"`
	Taints   []framework.TaintChange `json:"taints,omitempty"`
	// Nodes has an entry for each node, or, where balancers assessed it, one for each of their profiles.
	Nodes    []Node              `json:"nodes"`
	Stays    []Stay              `json:"stays,omitempty"`
	Notes    []framework.Note    `json:"notes,omitempty"`
	Failures []framework.Failure `json:"failures,omitempty"`

	// Policy is the effective policy without its metrics providers. Seal sets it.
	Policy json.RawMessage `json:"policy,omitempty"`
}

// Workload names a pod, or the VM that it runs.
type Workload struct {
	// Kind is Pod or VM.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// The kinds of thing that can be explained.
const (
	PodKind  = "Pod"
	VMKind   = "VM"
	NodeKind = "Node"
)

// WorkloadOf names a pod, or its VM if it has one.
func WorkloadOf(namespace, pod, vm string) Workload {
	if vm != "" {
		return Workload{Kind: VMKind, Namespace: namespace, Name: vm}
	}
	return Workload{Kind: PodKind, Namespace: namespace, Name: pod}
}

func workloadOf(pod *cluster.Pod) Workload {
	if vm := pod.VM(); vm != nil && pod.Active() {
		return WorkloadOf(pod.Namespace, pod.Name, vm.Name)
	}
	return WorkloadOf(pod.Namespace, pod.Name, "")
}

// String returns the likes of "vm default/web".
func (w Workload) String() string {
	if w.Kind == VMKind {
		return "vm " + w.Namespace + "/" + w.Name
	}
	return "pod " + w.Namespace + "/" + w.Name
}

// Move is a planned move.
type Move struct {
	Workload `json:",inline"`
	From     string `json:"from"`
	// To is empty if the pod only has to leave.
	To      string         `json:"to"`
	Action  cluster.Action `json:"action"`
	Profile string         `json:"profile"`
	Plugin  string         `json:"plugin"`
	Reason  string         `json:"reason"`
	Gain    float64        `json:"gain"`
	Cost    float64        `json:"cost"`
	// Hold is why the move is only planned, and After the pod that must leave To first.
	Hold  *cluster.Reason `json:"hold,omitempty"`
	After string          `json:"after,omitempty"`
	// Rank says what the move may give up, and With is the pod that it must stay with, whose move comes first.
	Rank framework.Rank `json:"rank,omitempty"`
	With string         `json:"with,omitempty"`
	// Restart is set if the pod is only to end, and may be replaced on the same node.
	Restart bool `json:"restart,omitempty"`

	// These are for apply. Pod and UID are those of the launcher, for a VM.
	Pod      string          `json:"pod"`
	UID      types.UID       `json:"uid"`
	Point    framework.Point `json:"point"`
	Placed   bool            `json:"placed,omitempty"`
	Checksum string          `json:"checksum,omitempty"`
}

// Stay is a workload that a strategy would have liked to move.
type Stay struct {
	Workload `json:",inline"`
	Node     string           `json:"node"`
	Profile  string           `json:"profile"`
	Plugin   string           `json:"plugin"`
	Reasons  []cluster.Reason `json:"reasons"`
	// Limit is set if it only has to wait for other moves.
	Limit framework.Limit `json:"limit,omitempty"`
}

// Node is a node as one profile sees it. Its figures are in points, from 0 to 100.
type Node struct {
	Name     string   `json:"name"`
	NotReady bool     `json:"notReady,omitempty"`
	Cordoned bool     `json:"cordoned,omitempty"`
	Taints   []string `json:"taints,omitempty"`
	// Requested is the share of the node that its pods request.
	Requested Use `json:"requested"`

	Profile string        `json:"profile,omitempty"`
	Class   cluster.Class `json:"class,omitempty"`
	// StaysHot is set if the node is hot now, and still once the plan is done. The scores are too rounded to tell.
	StaysHot bool `json:"staysHot,omitempty"`
	// Scores start with the one that is furthest over, or nearest to, its high bound.
	Scores []framework.Score `json:"scores,omitempty"`
	// Used and Pressure are as read. Pressure is the worst of CPU, memory and I/O.
	Used     *Use     `json:"used,omitempty"`
	Pressure *float64 `json:"pressure,omitempty"`
	// Contended is set if the readings show it to be short of CPU or memory, whatever its class.
	Contended bool `json:"contended,omitempty"`
	// Forecast is set if it is judged by its workloads' history.
	Forecast *Forecast `json:"forecast,omitempty"`
	// Blockers say why the node stays hot, or is unknown, with the commonest first.
	Blockers []Blocker `json:"blockers,omitempty"`
	// Remarks say, of any other node, why its class is not what its load suggests.
	Remarks []cluster.Reason `json:"remarks,omitempty"`
}

// Forecast is the CPU that a node's workloads want: as a rule, in the last minutes, and in the next half hour. It may be over 100.
type Forecast struct {
	Usual   float64 `json:"usual"`
	Present float64 `json:"present"`
	Soon    float64 `json:"soon"`
}

// Use is a share of a node.
type Use struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
}

// Blocker is one kind of reason, with one of its sentences for an example.
type Blocker struct {
	Code cluster.Code `json:"code"`
	// Count is that of workloads. It is 0 for a reason that holds for the node as a whole.
	Count   int    `json:"count"`
	Message string `json:"message"`
}

// NewPlan describes a plan that was made from the view's snapshot.
func NewPlan(view *cluster.View, plan *framework.Plan) *Plan {
	p := &Plan{
		TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: planKind},
		Time:     plan.Time.UTC().Truncate(time.Second), Cluster: ClusterOf(view.Snapshot()), Paused: plan.Paused, Holds: plan.Holds,
		Moves: []Move{}, Nodes: []Node{}, Taints: plan.Taints, Notes: slices.Clone(plan.Notes), Failures: plan.Failures,
	}
	moved := map[types.UID]bool{}
	for _, m := range plan.Moves {
		moved[m.UID] = true
		p.Moves = append(p.Moves, Move{
			Workload: WorkloadOf(m.Namespace, m.Pod, m.VM), From: m.From, To: m.To, Action: m.Action,
			Profile: m.Profile, Plugin: m.Plugin, Reason: m.Reason, Gain: round(m.Gain), Cost: round(m.Cost),
			Hold: m.Hold, After: m.After, Pod: m.Pod, UID: m.UID, Point: m.Point, Placed: m.Placed,
			Rank: m.Rank, With: m.With, Restart: m.Restart,
		})
	}
	for _, f := range view.Flights() {
		flight := PastMove{Workload: workloadOf(f.Pod), From: f.From.Name}
		if f.To != nil {
			flight.To = f.To.Name
		}
		p.InFlight = append(p.InFlight, flight)
	}
	staysOn := map[string][]Stay{}
	for _, s := range plan.Stays {
		if !moved[s.UID] {
			stay := Stay{Workload: WorkloadOf(s.Namespace, s.Pod, s.VM), Node: s.Node, Profile: s.Profile, Plugin: s.Plugin, Reasons: s.Reasons, Limit: s.Limit}
			p.Stays, staysOn[s.Node] = append(p.Stays, stay), append(staysOn[s.Node], stay)
		}
	}
	assessments := map[string][]framework.Assessment{}
	for _, a := range plan.Nodes {
		assessments[a.Node] = append(assessments[a.Node], a)
	}
	for _, node := range view.Nodes() {
		described := describe(node)
		if len(assessments[node.Name]) == 0 {
			p.Nodes = append(p.Nodes, described)
		}
		for _, a := range assessments[node.Name] {
			p.Nodes = append(p.Nodes, described.assessed(a, staysOn[node.Name]))
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(view.Snapshot().Unreadable)) {
		reason, _ := view.Unreadable(resource)
		p.Notes = append(p.Notes, framework.Note{Reason: reason})
	}
	return p
}

// ClusterOf returns what tells a cluster from others, or "" if the snapshot does not show it.
func ClusterOf(s *cluster.Snapshot) types.UID {
	for _, namespace := range s.Namespaces {
		if namespace.Name == metav1.NamespaceSystem {
			return namespace.UID
		}
	}
	return ""
}

func describe(node *cluster.Node) Node {
	requested := func(name corev1.ResourceName) float64 {
		return round(100 * float64(node.Requested(name)) / float64(max(1, node.Allocatable(name))))
	}
	n := Node{
		Name: node.Name, NotReady: !node.Ready(), Cordoned: node.Spec.Unschedulable,
		Requested: Use{CPU: requested(corev1.ResourceCPU), Memory: requested(corev1.ResourceMemory)},
	}
	for _, taint := range node.Spec.Taints {
		n.Taints = append(n.Taints, taint.ToString())
	}
	for _, key := range node.SoftTaints() {
		n.Taints = append(n.Taints, key+"="+cluster.SoftTaintValue+":"+string(corev1.TaintEffectPreferNoSchedule))
	}
	return n
}

func (n Node) assessed(a framework.Assessment, stays []Stay) Node {
	n.Profile, n.Class, n.Contended = a.Profile, a.Class, a.Contended
	for _, s := range a.Scores {
		n.Scores = append(n.Scores, framework.Score{Resource: s.Resource, Now: round(s.Now), Predicted: round(s.Predicted), Low: round(s.Low), High: round(s.High)})
	}
	slices.SortStableFunc(n.Scores, func(a, b framework.Score) int { return cmp.Compare(b.Now-b.High, a.Now-a.High) })
	if r := a.Reading; r != nil && r.CPU+r.Memory > 0 {
		n.Used = &Use{CPU: round(100 * r.CPU), Memory: round(100 * r.Memory)}
		if !a.NoPressure {
			n.Pressure = new(round(100 * max(r.CPUPressure, r.MemoryPressure, r.IOPressure)))
		}
	}
	overBand := slices.ContainsFunc(a.Scores, func(s framework.Score) bool { return s.Predicted > s.High })
	n.StaysHot = a.Class == cluster.Hot && (overBand || a.Forecast != nil && a.Forecast.StaysContended)
	if f := a.Forecast; f != nil {
		n.Forecast = &Forecast{Usual: round(f.Usual), Present: round(f.Present), Soon: round(f.Soon)}
	}
	if n.StaysHot || a.Class == cluster.Unknown {
		for _, reason := range a.Reasons {
			n.Blockers = append(n.Blockers, Blocker{Code: reason.Code, Message: reason.String()})
		}
	} else {
		n.Remarks = a.Reasons
	}
	if n.StaysHot {
		for _, counted := range countReasons(where(stays, func(s Stay) bool { return s.Profile == a.Profile && s.Plugin == a.Plugin })) {
			// A limit stops the whole node, whichever workload happened to meet it.
			if !slices.Contains(codesOf(a.Reasons), counted.Code) {
				n.Blockers = append(n.Blockers, counted)
			}
		}
	}
	return n
}

// countReasons counts each workload once for each code, however often it was proposed.
func countReasons(stays []Stay) []Blocker {
	type sighting struct {
		Workload
		code cluster.Code
	}
	seen := map[sighting]bool{}
	var blockers []Blocker
	for _, stay := range stays {
		for _, reason := range stay.Reasons {
			if seen[sighting{stay.Workload, reason.Code}] {
				continue
			}
			seen[sighting{stay.Workload, reason.Code}] = true
			if i := slices.IndexFunc(blockers, func(b Blocker) bool { return b.Code == reason.Code }); i >= 0 {
				blockers[i].Count++
			} else {
				blockers = append(blockers, Blocker{Code: reason.Code, Count: 1, Message: reason.String()})
			}
		}
	}
	slices.SortFunc(blockers, func(a, b Blocker) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Code, b.Code)) })
	return blockers
}

// round keeps two decimals, and turns what JSON cannot hold into 0.
func round(x float64) float64 {
	if x = math.Round(x*100) / 100; math.IsNaN(x) || math.IsInf(x, 0) || x == 0 {
		return 0
	}
	return x
}
