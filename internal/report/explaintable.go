package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Print writes the explanation for a person.
func (e *Explanation) Print(w io.Writer, t Terminal) error {
	p := t.page()
	p.say(0, bold, "%s", e.Subject)
	p.say(0, plain, "%s", e.Verdict)
	if len(e.Nodes) > 0 {
		p.blank()
		p.nodeTable(0, e.Nodes)
	}
	if e.Subject.Kind == NodeKind {
		if taints := e.Nodes[0].Taints; len(taints) > 0 {
			p.say(0, plain, "Taints: %s", strings.Join(taints, ", "))
		}
		p.moves(e.Moves)
		p.blockers(e.Nodes)
		p.remarks(e.Nodes)
	}
	p.pendingVMs(e.Stays)
	p.stays(where(e.Stays, func(s Stay) bool { return !s.pending() }))
	for _, profile := range e.Profiles {
		p.gates(profile)
		p.destinations("Where could it go, in profile "+profile.Profile+"?", profile.Destinations)
	}
	p.destinations("Where could it start?", e.Destinations)
	p.notes(e.Notes, e.Failures)
	if len(e.Advice) > 0 {
		p.heading("What you could change:")
		var rows [][]cell
		for _, a := range e.Advice {
			rows = append(rows, []cell{{text: string(a.Code), style: yellow}, text(a.Change)})
		}
		p.table(2, rows)
	}
	return p.flush(w)
}

// labelled gives each reason a row, with the label on the first.
func labelled(label string, reasons []cluster.Reason, otherwise string) [][]cell {
	if len(reasons) == 0 {
		return [][]cell{{text(label), {text: otherwise, style: green}, {}}}
	}
	var rows [][]cell
	for _, reason := range reasons {
		rows, label = append(rows, append([]cell{text(label)}, reasonRow(reason)...)), ""
	}
	return rows
}

func (p *page) stays(stays []Stay) { p.stayTable("Picked, but staying:", "workload", stays) }

// stayTable lists stays with all their reasons. The noun counts those that are left out.
func (p *page) stayTable(heading, noun string, stays []Stay) {
	if len(stays) == 0 {
		return
	}
	p.heading("%s", heading)
	stays, more := shorten(p, 2, stays, noun)
	var rows [][]cell
	for _, stay := range stays {
		rows = append(rows, labelled(stay.String(), stay.Reasons, "")...)
	}
	p.table(2, rows)
	more()
}

func (p *page) gates(e framework.Explanation) {
	p.heading("May it move, in profile %s?", e.Profile)
	var rows [][]cell
	if e.Hold != nil {
		rows = labelled("Profile", []cluster.Reason{*e.Hold}, "")
	}
	for _, gate := range e.Gates {
		label := gate.Name
		if gate.Point != "" {
			label += " (" + string(gate.Point) + ")"
		}
		rows = append(rows, labelled(label, gate.Reasons, "yes")...)
	}
	p.table(2, rows)
}

// destinations groups a large cluster's nodes by their codes, with the first node's sentences for an example.
func (p *page) destinations(heading string, destinations []framework.Destination) {
	if len(destinations) == 0 {
		return
	}
	p.heading("%s", heading)
	if p.All || len(destinations) <= mostRows {
		var rows [][]cell
		for _, d := range destinations {
			rows = append(rows, labelled(d.Node, d.Reasons, "fits")...)
		}
		p.table(2, rows)
		return
	}
	type group struct {
		reasons []cluster.Reason
		nodes   []string
	}
	var groups []*group
	byCodes := map[string]*group{}
	for _, d := range destinations {
		key := fmt.Sprint(codesOf(d.Reasons))
		if byCodes[key] == nil {
			byCodes[key] = &group{reasons: d.Reasons}
			groups = append(groups, byCodes[key])
		}
		byCodes[key].nodes = append(byCodes[key].nodes, d.Node)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return len(a.reasons) - len(b.reasons) })
	var rows [][]cell
	for _, g := range groups {
		rows = append(rows, labelled(some(g.nodes, 1), g.reasons, "fits")...)
	}
	p.table(2, rows)
	p.say(2, faint, "--all lists each node")
}
