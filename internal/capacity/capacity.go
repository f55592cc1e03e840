// Package capacity says whether a cluster can bear a loss of nodes, and which nodes it can do without.
// It rehearses each loss, so a yes always rests on a place that was found for every workload.
package capacity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// retries is how many more orders are tried for the workloads of a loss that strands some.
const retries = 6

// analysis is one question put to one snapshot.
type analysis struct {
	*framework.Rehearsal
	question Question
	meter    *meter
	// up are the ready nodes. Those that are down are part of every loss.
	up, down []*cluster.Node
}

// Assess answers a question about a snapshot, which it does not change.
func Assess(ctx context.Context, snapshot *cluster.Snapshot, question Question) (*report.Capacity, error) {
	a := &analysis{Rehearsal: framework.NewRehearsal(snapshot), question: question}
	if err := question.check(a.View().Nodes()); err != nil {
		return nil, err
	}
	for _, node := range a.View().Nodes() {
		if node.Ready() {
			a.up = append(a.up, node)
		} else {
			a.down = append(a.down, node)
		}
	}
	a.meter = newMeter(a.View())
	c := &report.Capacity{
		TypeMeta: metav1.TypeMeta{APIVersion: report.APIVersion, Kind: "Capacity"},
		Time:     snapshot.Time.UTC().Truncate(time.Second), Lose: question.String(),
		HistoryHours: (time.Duration(a.meter.steps) * cluster.HistoryStep).Hours(),
		Stranded:     []report.Stranded{}, Spare: []string{}, Needed: []report.NeededNode{}, Waiting: a.meter.waiting(), Notes: a.notes(),
	}

	outages, sampled := a.outages(a.up)
	if len(outages) == 0 {
		// The nodes in question are down already.
		outages = []outage{{name: question.String()}}
	}
	var worst outage
	for i, o := range outages {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if c.Losses = append(c.Losses, a.measure(o)); i == 0 || worstFirst(c.Losses[i], c.Losses[0]) < 0 {
			worst, c.Losses[0], c.Losses[i] = o, c.Losses[i], c.Losses[0]
		}
	}
	slices.SortFunc(c.Losses, worstFirst)
	c.Sampled, c.Bearable = sampled, c.Losses[0].Stranded == 0
	c.Verdict = verdict(question, c)
	if !c.Bearable {
		c.Stranded = a.explainStranded(worst)
		return c, nil
	}
	return c, a.findSpare(ctx, c)
}

// checkpoint returns the function that takes back all that is done from now on, to the view and to the meter.
func (a *analysis) checkpoint() (rollback func()) {
	restoreView, arrivals := a.Checkpoint(), len(a.meter.arrivals)
	return func() {
		restoreView()
		a.meter.rollback(arrivals)
	}
}

// rehearse loses an outage's nodes and restarts their workloads. The caller takes that back.
func (a *analysis) rehearse(o outage) (workloads, stranded []*cluster.Pod) {
	for _, node := range slices.Concat(o.nodes, a.down) {
		workloads = append(workloads, a.Lose(node)...)
	}
	slices.SortStableFunc(workloads, hardestFirst)
	rollback := a.checkpoint()
	// The scheduler spreads workloads out. Where that strands some, they may yet fit if they go first, and each gap is filled tightly.
	if stranded = a.restart(workloads, nil); len(stranded) == 0 {
		return workloads, nil
	}
	rollback()
	tightest := byMemory(a.up, func(node *cluster.Node, name corev1.ResourceName) int64 {
		return node.Requested(name) - node.Allocatable(name)
	})
	order := workloads
	for range retries {
		if stranded = a.restart(order, tightest); len(stranded) == 0 {
			return workloads, nil
		}
		rollback()
		if stranded[0] == order[0] {
			// It had first choice, so no order will help.
			break
		}
		others := slices.DeleteFunc(slices.Clone(order), func(pod *cluster.Pod) bool { return slices.Contains(stranded, pod) })
		order = append(stranded, others...)
	}
	return workloads, a.restart(workloads, nil)
}

// restart starts lost workloads on other nodes, and returns those that count as stranded.
func (a *analysis) restart(workloads []*cluster.Pod, order []*cluster.Node) []*cluster.Pod {
	left := a.moveAll(workloads, order, a.meter.hasMemory)
	return slices.DeleteFunc(left, func(pod *cluster.Pod) bool { return a.question.VMsOnly && !pod.IsLauncher() })
}

// moveAll moves each workload to a node that bears it, and returns those for which there is none.
func (a *analysis) moveAll(workloads []*cluster.Pod, order []*cluster.Node, bears func(*cluster.Node, demand) bool) (left []*cluster.Pod) {
	for _, pod := range workloads {
		d := a.meter.demandOf(pod)
		if to := a.Move(pod, framework.Search{Order: order, Among: func(node *cluster.Node) bool { return bears(node, d) }}); to != nil {
			a.meter.arrive(to, d)
		} else {
			left = append(left, pod)
		}
	}
	if 0 < len(left) && len(left) < len(workloads) {
		// One may have been waiting for a pod that it must be near, or for a spread to even out.
		return a.moveAll(left, order, bears)
	}
	return left
}

// hardestFirst puts higher priorities first, as the scheduler does, and then the larger.
func hardestFirst(a, b *cluster.Pod) int {
	return cmp.Or(
		cmp.Compare(b.Priority(), a.Priority()),
		cmp.Compare(b.Request(corev1.ResourceMemory), a.Request(corev1.ResourceMemory)),
		cmp.Compare(b.Request(corev1.ResourceCPU), a.Request(corev1.ResourceCPU)),
	)
}

// byMemory returns the nodes with those that have the most of some amount of memory first.
func byMemory(nodes []*cluster.Node, amount func(*cluster.Node, corev1.ResourceName) int64) []*cluster.Node {
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *cluster.Node) int {
		return cmp.Compare(amount(b, corev1.ResourceMemory), amount(a, corev1.ResourceMemory))
	})
}

func (a *analysis) measure(o outage) report.Loss {
	defer a.checkpoint()()
	workloads, stranded := a.rehearse(o)
	loss := report.Loss{Name: o.name, Nodes: namesOf(o.nodes), Workloads: len(workloads), Stranded: len(stranded), Busiest: a.meter.busiest()}
	rest := a.meter.without(a.meter.total, slices.Concat(o.nodes, a.down))
	loss.Requested = rest.requested.shareOf(rest.allocatable)
	if a.meter.known() {
		loss.Used = new(rest.used.shareOf(rest.size))
	}
	return loss
}

func worstFirst(a, b report.Loss) int {
	load := func(l report.Loss) float64 {
		use := cmp.Or(l.Used, &l.Requested)
		return max(use.CPU, use.Memory)
	}
	busiest := func(l report.Loss) float64 { return cmp.Or(l.Busiest, &report.BusyNode{}).CPU }
	return cmp.Or(b.Stranded-a.Stranded, cmp.Compare(load(b), load(a)), cmp.Compare(busiest(b), busiest(a)), b.Workloads-a.Workloads, cmp.Compare(a.Name, b.Name))
}

func verdict(q Question, c *report.Capacity) string {
	worst := c.Losses[0]
	if !c.Bearable {
		return fmt.Sprintf("The cluster cannot lose %s: without %s, no place was found for %d of %s.", q.phrase(), worst.Name, worst.Stranded, report.Count(worst.Workloads, "workload"))
	}
	sentence := fmt.Sprintf("The cluster can lose %s.", q.phrase())
	if c.Sampled {
		sentence = fmt.Sprintf("The cluster can lose each of the %d sets of %d nodes that look worst. There are too many to try all.", len(c.Losses), q.Nodes)
	}
	sentence += fmt.Sprintf(" The worst loss is %s", cmp.Or(worst.Name, "none"))
	if worst.Used != nil && worst.Used.CPU > 100 {
		return sentence + fmt.Sprintf(": all would start, but would ask for %.0f%% of the CPU that remains.", worst.Used.CPU)
	}
	return sentence + "."
}

// explainStranded says of each workload that an outage strands why the node that comes nearest does not take it.
func (a *analysis) explainStranded(o outage) (explained []report.Stranded) {
	defer a.checkpoint()()
	_, stranded := a.rehearse(o)
	remaining := slices.DeleteFunc(slices.Clone(a.up), func(node *cluster.Node) bool { return slices.Contains(o.nodes, node) })
	emptiest := byMemory(remaining, func(node *cluster.Node, name corev1.ResourceName) int64 {
		return node.Allocatable(name) - node.Requested(name)
	})
	for _, pod := range stranded {
		s := report.Stranded{Workload: workloadOf(pod), Reasons: []cluster.Reason{cluster.Because(framework.CodeNoNodeFits, "no node remains")}}
		nearest := math.MaxInt
		for _, node := range emptiest {
			reasons := a.View().Fit(pod, node)
			if len(reasons) == 0 {
				reasons = []cluster.Reason{cluster.Because("OutOfMemory", "by the readings, the node would run out of memory with it")}
			}
			// Room can be added more easily than a rule is changed.
			rules := len(slices.DeleteFunc(slices.Clone(reasons), func(r cluster.Reason) bool { return r.Code == cluster.InsufficientRoom }))
			if rules < nearest {
				nearest, s.Nearest, s.Reasons = rules, node.Name, reasons
			}
			if nearest == 0 {
				break
			}
		}
		explained = append(explained, s)
	}
	return explained
}

func workloadOf(pod *cluster.Pod) report.Workload {
	if vm := pod.VM(); vm != nil {
		return report.WorkloadOf(pod.Namespace, pod.Name, vm.Name)
	}
	return report.WorkloadOf(pod.Namespace, pod.Name, "")
}

func (a *analysis) notes() (notes []framework.Note) {
	reasons := a.meter.notes()
	if len(a.down) > 0 {
		reasons = append(reasons, cluster.Because(cluster.NodeNotReady, "each loss includes what is not ready now: %s, such as %s", report.Count(len(a.down), "node"), a.down[0].Name))
	}
	for _, resource := range slices.Sorted(maps.Keys(a.View().Snapshot().Unreadable)) {
		reason, _ := a.View().Unreadable(resource)
		reasons = append(reasons, reason)
	}
	for _, reason := range reasons {
		notes = append(notes, framework.Note{Reason: reason})
	}
	return notes
}
