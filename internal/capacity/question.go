package capacity

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/evenkeel-io/descheduler/internal/file/suggest"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// mostSets is how many sets of several nodes are tried one by one: any 2 of 100 nodes, or any 3 of 32.
const mostSets = 5000

// Question is what the cluster is to lose: any so many nodes, all that share any one value of a label, or all with one value. It is a flag's value.
type Question struct {
	Nodes int
	Label string
	Value *string
	// VMsOnly is set if only VMs need a place. Ordinary pods still take room where they find it.
	VMsOnly bool
}

// IsZero reports whether nothing is to be lost.
func (q Question) IsZero() bool { return q.Nodes == 0 && q.Label == "" }

// Set reads "2", "topology.kubernetes.io/zone" or "topology.kubernetes.io/zone=a".
func (q *Question) Set(text string) error {
	n, err := strconv.Atoi(text)
	label, value, hasValue := strings.Cut(text, "=")
	switch {
	case err == nil && n >= 0:
		*q = Question{Nodes: n}
	case err == nil || errors.Is(err, strconv.ErrRange) || len(content.IsLabelKey(label)) > 0:
		return errors.New("want a number of nodes, a node label, or LABEL=VALUE")
	case hasValue:
		*q = Question{Label: label, Value: &value}
	default:
		*q = Question{Label: label}
	}
	return nil
}

func (q Question) String() string {
	switch {
	case q.Label == "":
		return strconv.Itoa(q.Nodes)
	case q.Value == nil:
		return q.Label
	}
	return q.Label + "=" + *q.Value
}

// Type names the value in a command's help.
func (Question) Type() string { return "N|LABEL[=VALUE]" }

// phrase names the loss in a sentence.
func (q Question) phrase() string {
	switch {
	case q.Value != nil:
		return q.String()
	case q.Label != "":
		return "any one " + q.Label
	case q.Nodes == 1:
		return "any one node"
	}
	return "any " + report.Count(q.Nodes, "node")
}

// outage is some nodes that are lost at once.
type outage struct {
	name  string
	nodes []*cluster.Node
}

func outageOf(nodes []*cluster.Node) outage {
	names := namesOf(nodes)
	slices.Sort(names)
	return outage{strings.Join(names, ", "), nodes}
}

func namesOf(nodes []*cluster.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

// check refuses a question that is not about this cluster.
func (q Question) check(nodes []*cluster.Node) error {
	if q.Label == "" {
		if q.Nodes > len(nodes) {
			return fmt.Errorf("cannot lose %s of a cluster that has %d", report.Count(q.Nodes, "node"), len(nodes))
		}
		return nil
	}
	if len(q.domains(nodes)) > 0 {
		return nil
	}
	known := map[string]bool{}
	for _, node := range nodes {
		// Backward, topology.kubernetes.io comes before the deprecated failure-domain.beta.kubernetes.io.
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(node.Labels))) {
			if strings.HasSuffix(key, "/"+q.Label) {
				return fmt.Errorf("no node has the label %s (did you mean %q?)", q.Label, key)
			}
			if q.Value != nil {
				key += "=" + node.Labels[key]
			}
			known[key] = true
		}
	}
	return fmt.Errorf("no node has the label %s%s", q, suggest.Hint(q.String(), slices.Sorted(maps.Keys(known))))
}

func (q Question) domains(nodes []*cluster.Node) (outages []outage) {
	byValue := map[string][]*cluster.Node{}
	for _, node := range nodes {
		if value, ok := node.Labels[q.Label]; ok && (q.Value == nil || value == *q.Value) {
			byValue[value] = append(byValue[value], node)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		outages = append(outages, outage{q.Label + "=" + value, byValue[value]})
	}
	return outages
}

// outages returns the losses to try, among the nodes that are up.
func (a *analysis) outages(up []*cluster.Node) (_ []outage, sampled bool) {
	if a.question.Label != "" {
		return a.question.domains(up), false
	}
	size := min(a.question.Nodes, len(up))
	sets := 1.0
	for i := range min(size, len(up)-size) {
		sets *= float64(len(up)-i) / float64(i+1)
	}
	if size > 1 && sets > mostSets {
		return a.likelyWorst(up, size), true
	}
	var outages []outage
	var choose func(chosen, from []*cluster.Node)
	choose = func(chosen, from []*cluster.Node) {
		if len(chosen) == size {
			outages = append(outages, outageOf(chosen))
			return
		}
		for i := 0; len(from)-i >= size-len(chosen); i++ {
			choose(append(slices.Clip(chosen), from[i]), from[i+1:])
		}
	}
	choose(nil, up)
	return outages, false
}

// likelyWorst pairs each node with the largest others, with the fullest, and with those that its workloads have fewest alternatives to.
func (a *analysis) likelyWorst(up []*cluster.Node, size int) (outages []outage) {
	largest, fullest := byMemory(up, (*cluster.Node).Allocatable), byMemory(up, (*cluster.Node).Requested)
	seen := map[string]bool{}
	for _, node := range up {
		for _, others := range [][]*cluster.Node{largest, fullest, append(a.lastResorts(node, size), largest[:size]...)} {
			set := []*cluster.Node{node}
			for _, other := range others {
				if len(set) == size {
					break
				}
				if !slices.Contains(set, other) {
					set = append(set, other)
				}
			}
			if o := outageOf(set); !seen[o.name] {
				seen[o.name], outages = true, append(outages, o)
			}
		}
	}
	return outages
}

// lastResorts returns the only nodes that one of a node's workloads could restart on, if they are fewer than size.
func (a *analysis) lastResorts(node *cluster.Node, size int) (resorts []*cluster.Node) {
	defer a.Checkpoint()()
	view := a.View()
	for _, pod := range a.Lose(node) {
		resorts = nil
		for other := range view.Candidates(pod, view.Nodes()) {
			if view.Fits(pod, other) {
				if resorts = append(resorts, other); len(resorts) == size {
					break
				}
			}
		}
		if len(resorts) < size {
			return resorts
		}
	}
	return nil
}
