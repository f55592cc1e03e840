package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Capacity says whether a cluster can bear a loss of nodes. Its figures are in points, and demand may exceed 100.
type Capacity struct {
	metav1.TypeMeta `json:",inline"`
	Time            time.Time `json:"time"`
	// Lose is the question: a number of nodes, a label, or a label and its value.
	Lose string `json:"lose"`
	// Bearable is set if a place was found for every workload in each of the Losses.
	Bearable bool `json:"bearable"`
	// Verdict is the answer in one sentence.
	Verdict string `json:"verdict"`
	// Sampled is set if there are too many sets of nodes to try each, so that Losses holds those likeliest to be the worst.
	Sampled bool `json:"sampled,omitempty"`
	// HistoryHours is how far back the peaks of CPU go. With 0 they are the present readings.
	HistoryHours float64 `json:"historyHours"`

	// Losses start with the worst, and Stranded are the workloads that it leaves with no node.
	Losses   []Loss     `json:"losses"`
	Stranded []Stranded `json:"stranded"`
	// Spare are the nodes that could all be emptied and switched off, with the loss still bearable. Needed are the others.
	Spare  []string     `json:"spare"`
	Needed []NeededNode `json:"needed"`
	// Waiting are the VMs that wait most for CPU.
	Waiting []WaitingVM      `json:"waiting"`
	Notes   []framework.Note `json:"notes,omitempty"`
}

// Loss is what comes of losing some nodes at once.
type Loss struct {
	// Name is the label with its value, or the nodes' names.
	Name  string   `json:"name"`
	Nodes []string `json:"nodes"`
	// Workloads is how many have to start again, and Stranded how many of those cannot.
	Workloads int `json:"workloads"`
	Stranded  int `json:"stranded"`
	// Requested and Used are the cluster's load as a share of the nodes that remain. Used is nil with no readings.
	Requested Use  `json:"requested"`
	Used      *Use `json:"used,omitempty"`
	// Busiest is the node, of those that take a workload, whose CPU then peaks highest.
	Busiest *BusyNode `json:"busiest,omitempty"`
}

// BusyNode is a node with its peak demand for CPU.
type BusyNode struct {
	Name string  `json:"name"`
	CPU  float64 `json:"cpu"`
}

// Stranded is a workload that no remaining node can take.
type Stranded struct {
	Workload `json:",inline"`
	// Nearest is the node that comes nearest to taking it, and Reasons say why that does not.
	Nearest string           `json:"nearest,omitempty"`
	Reasons []cluster.Reason `json:"reasons"`
}

// NeededNode is a node that cannot be switched off.
type NeededNode struct {
	Name   string         `json:"name"`
	Reason cluster.Reason `json:"reason"`
}

// WaitingVM is a VM that is ready to run but kept waiting.
type WaitingVM struct {
	Workload `json:",inline"`
	Node     string `json:"node"`
	// Cores is how many cores' worth it waits for, and Share that as a part of all that it asks for.
	Cores float64 `json:"cores"`
	Share float64 `json:"share"`
}

// Print writes the answer for a person.
func (c *Capacity) Print(w io.Writer, t Terminal) error {
	p := t.page()
	p.say(0, bold, "%s", c.Verdict)
	p.losses(c)
	if len(c.Stranded) > 0 {
		p.heading("Stranded by the loss of %s:", c.Losses[0].Name)
		stranded, more := shorten(p, 2, c.Stranded, "workload")
		var rows [][]cell
		for _, s := range stranded {
			reasons := make([]cluster.Reason, len(s.Reasons))
			for i, reason := range s.Reasons {
				if reasons[i] = reason; s.Nearest != "" {
					reasons[i] = cluster.Because(reason.Code, "%s comes nearest: %s", s.Nearest, reason)
				}
			}
			rows = append(rows, labelled(s.String(), reasons, "")...)
		}
		p.table(2, rows)
		more()
	}
	p.spareNodes(c)
	if len(c.Waiting) > 0 {
		p.heading("VMs that wait most for CPU:")
		rows := [][]cell{titles("VM", "CORES", "SHARE", "NODE")}
		for _, vm := range c.Waiting {
			rows = append(rows, []cell{text(vm.Namespace + "/" + vm.Name), number(vm.Cores), percent(vm.Share), text(vm.Node)})
		}
		p.table(2, rows)
	}
	p.notes(c.Notes, nil)
	return p.flush(w)
}

func percent(points float64) cell { return cell{text: fmt.Sprintf("%.0f%%", points), right: true} }

func (p *page) losses(c *Capacity) {
	if len(c.Losses) == 0 {
		return
	}
	header, basis := []string{"LOST", "RESTARTS", "STRANDED", "CPU", "MEMORY", ""}, "requests"
	if c.Losses[0].Used != nil {
		header[len(header)-1], basis = "BUSIEST", "present use"
		if c.HistoryHours > 0 {
			basis = fmt.Sprintf("the peak CPU of the last %g hours, and present memory", c.HistoryHours)
		}
	}
	p.heading("Load on the nodes that remain, by %s:", basis)
	losses, more := shorten(p, 2, c.Losses, "case")
	rows := [][]cell{titles(header...)}
	for _, loss := range losses {
		load, busiest := loss.Requested, ""
		if loss.Used != nil {
			load = *loss.Used
		}
		if loss.Busiest != nil {
			busiest = fmt.Sprintf("%s, at %.0f%% CPU", loss.Busiest.Name, loss.Busiest.CPU)
		}
		stranded := cell{text: fmt.Sprint(loss.Stranded), right: true}
		if loss.Stranded > 0 {
			stranded.style = red
		}
		rows = append(rows, []cell{
			text(loss.Name), {text: fmt.Sprint(loss.Workloads), right: true}, stranded, percent(load.CPU), percent(load.Memory), text(busiest),
		})
	}
	p.table(2, rows)
	more()
}

func (p *page) spareNodes(c *Capacity) {
	switch {
	case !c.Bearable:
		return
	case len(c.Spare) == 0:
		p.heading("No node could be switched off.")
	default:
		p.heading("%s could be emptied and switched off, and the loss still be borne:", Count(len(c.Spare), "node"))
		spare, more := shorten(p, 2, c.Spare, "node")
		p.say(2, plain, "%s", strings.Join(spare, ", "))
		more()
	}
	if len(c.Spare) > 0 {
		if !p.All {
			return
		}
		p.heading("The others are needed:")
	}
	needed, more := shorten(p, 2, c.Needed, "node")
	var rows [][]cell
	for _, node := range needed {
		rows = append(rows, labelled(node.Name, []cluster.Reason{node.Reason}, "")...)
	}
	p.table(2, rows)
	more()
}
