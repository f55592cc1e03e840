package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

var classStyles = map[cluster.Class]style{cluster.Hot: red, cluster.Warm: green, cluster.Cold: cyan, cluster.Unknown: yellow}

// Print writes the plan for a person.
func (plan *Plan) Print(w io.Writer, t Terminal) error {
	p := t.page()
	if plan.Evacuation != nil {
		p.evacuation(plan)
		return p.flush(w)
	}
	p.say(0, bold, "%s", plan.headline())
	if plan.Paused != nil {
		p.say(0, yellow, "No move starts: %s.", plan.Paused)
	}
	p.blank()
	p.nodes(plan)
	p.moves(plan.Moves)
	p.flights(plan.InFlight)
	p.blockers(plan.Nodes)
	p.remarks(plan.Nodes)
	p.brokenRules(plan.Stays)
	p.pendingVMs(plan.Stays)
	p.otherStays(plan)
	p.taints(plan.Taints)
	p.notes(plan.Notes, plan.Failures)
	return p.flush(w)
}

// headlineStart lets apply tell that it was given the table.
const headlineStart = "Plan at "

func (plan *Plan) headline() string {
	all, hot, after, assessed := map[string]bool{}, map[string]bool{}, map[string]bool{}, false
	for _, n := range plan.Nodes {
		all[n.Name], assessed = true, assessed || len(n.Scores) > 0
		if n.Class == cluster.Hot {
			hot[n.Name] = true
		}
		if n.StaysHot {
			after[n.Name] = true
		}
	}
	line := headlineStart + fmt.Sprintf("%s: %s", plan.Time.Format(time.RFC3339), Count(len(all), "node"))
	if assessed {
		line += fmt.Sprintf(", %d hot", len(hot))
	}
	switch {
	case len(plan.Moves) == 0:
		return line + "; nothing to move"
	case len(hot) == 0:
		return line + "; " + Count(len(plan.Moves), "move")
	}
	return fmt.Sprintf("%s; %s, leaving %d hot", line, Count(len(plan.Moves), "move"), len(after))
}

// nodes lists a large cluster's most telling nodes first: the hot ones, then those that a move touches.
func (p *page) nodes(plan *Plan) {
	nodes := plan.Nodes
	if len(nodes) > mostRows {
		touched := map[string]bool{}
		for _, move := range plan.Moves {
			touched[move.From], touched[move.To] = true, true
		}
		interest := func(n Node) (points float64) {
			if len(n.Scores) > 0 {
				points = n.Scores[0].Now - n.Scores[0].High
			}
			switch {
			case n.Class == cluster.Hot:
				return points + 2000
			case touched[n.Name]:
				return points + 1000
			}
			return points
		}
		nodes = slices.SortedStableFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(interest(b), interest(a)) })
	}
	nodes, more := shorten(p, 0, nodes, "node")
	p.nodeTable(0, nodes)
	more()
}

func (p *page) nodeTable(indent int, nodes []Node) {
	profiles := map[string]bool{}
	for _, n := range nodes {
		if n.Profile != "" {
			profiles[n.Profile] = true
		}
	}
	if len(profiles) == 0 {
		rows := [][]cell{titles("NODE", "CPU REQUESTED", "MEMORY REQUESTED", "")}
		for _, n := range nodes {
			rows = append(rows, []cell{text(n.Name), number(n.Requested.CPU), number(n.Requested.Memory), text(n.remarks(false))})
		}
		p.table(indent, rows)
		return
	}
	rows := [][]cell{titles("NODE", "CLASS", "NOW", "AFTER", "BAND", "LOAD", "")}
	for _, n := range nodes {
		class := cell{text: cmp.Or(string(n.Class), "-"), style: classStyles[n.Class]}
		row := []cell{text(n.Name), class, {text: "-", right: true}, text("-"), text("-"), {}, text(n.remarks(len(profiles) > 1))}
		if len(n.Scores) > 0 {
			s := n.Scores[0]
			row[2], row[3], row[4] = number(s.Now), number(s.Predicted), text(fmt.Sprintf("%.0f-%.0f", s.Low, s.High))
			row[5] = cell{text: bar(s), style: class.style}
		}
		rows = append(rows, row)
	}
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.Forecast != nil }) {
		rows[0] = slices.Insert(rows[0], 3, titles("USUAL")...)
		for i, n := range nodes {
			rows[i+1] = n.withUsualLoad(rows[i+1])
		}
	}
	// The bar only repeats the figures, so it is the first to go.
	if p.Width < 80 {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], len(rows[i])-2, len(rows[i])-1)
		}
	}
	p.table(indent, rows)
}

// withUsualLoad adds the column USUAL to a node's row. Under history the score belongs there, and NOW is the present load.
func (n Node) withUsualLoad(row []cell) []cell {
	const now = 2
	if n.Forecast == nil || len(n.Scores) == 0 {
		return slices.Insert(row, now+1, cell{text: "-", right: true})
	}
	present := row[now]
	if n.Scores[0].Resource == corev1.ResourceCPU {
		present = number(n.Forecast.Present)
	}
	return slices.Insert(row, now, present)
}

// bar draws load that stays as #, load that leaves as - and load that arrives as +.
func bar(s framework.Score) string {
	const length = 20
	marks := func(points float64) int { return int(math.Round(min(max(points, 0), 100) * length / 100)) }
	now, after := marks(s.Now), marks(s.Predicted)
	return strings.Repeat("#", min(now, after)) + strings.Repeat("-", max(0, now-after)) +
		strings.Repeat("+", max(0, after-now)) + strings.Repeat(".", length-max(now, after))
}

func (n Node) remarks(withProfile bool) string {
	var remarks []string
	if withProfile && n.Profile != "" {
		remarks = append(remarks, "profile "+n.Profile)
	}
	if len(n.Scores) > 1 {
		remarks = append(remarks, "by "+string(n.Scores[0].Resource))
		if n.Forecast != nil && n.Scores[0].Resource != corev1.ResourceCPU {
			remarks = append(remarks, fmt.Sprintf("cpu %.0f (usually %.0f)", n.Forecast.Present, n.Forecast.Usual))
		}
	}
	if n.Contended && n.Class != cluster.Hot {
		remarks = append(remarks, "contended")
	}
	if n.Pressure != nil && *n.Pressure >= 1 {
		remarks = append(remarks, fmt.Sprintf("pressure %.0f", *n.Pressure))
	}
	if n.NotReady {
		remarks = append(remarks, "not ready")
	}
	if n.Cordoned {
		remarks = append(remarks, "cordoned")
	}
	return strings.Join(remarks, ", ")
}

func (p *page) moves(moves []Move) {
	if len(moves) == 0 {
		return
	}
	moves, more := shorten(p, 0, moves, "move")
	rows := [][]cell{titles("MOVE", "WORKLOAD", "FROM", "TO", "GAIN", "COST", "REASON")}
	for _, m := range moves {
		action, why := text(string(m.Action)), m.Reason
		if m.Hold != nil {
			action.style, why = yellow, why+" (held: "+m.Hold.String()+")"
		}
		gain, cost := cell{text: "-", right: true}, cell{text: "-", right: true}
		if m.Gain != 0 || m.Cost != 0 {
			gain, cost = number(m.Gain), number(m.Cost)
		}
		rows = append(rows, []cell{action, text(m.String()), text(m.From), text(cmp.Or(m.To, "(any)")), gain, cost, text(why)})
	}
	// On a narrow terminal the names matter more than the gain and the cost.
	const gainColumn, roomForNumbers = 4, 60
	if p.Width < roomForNumbers {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], gainColumn, gainColumn+2)
		}
	}
	p.blank()
	p.table(0, rows)
	more()
}

func (p *page) flights(flights []PastMove) {
	if len(flights) == 0 {
		return
	}
	p.heading("In flight, and counted as done:")
	flights, more := shorten(p, 2, flights, "move")
	var rows [][]cell
	for _, f := range flights {
		rows = append(rows, []cell{text(f.String()), text(f.From + " -> " + cmp.Or(f.To, "(any)"))})
	}
	p.table(2, rows)
	more()
}

// blockers joins the nodes that the same kinds of thing block, once there are too many to read one by one.
func (p *page) blockers(nodes []Node) {
	type group struct {
		Node
		names []string
	}
	blocked := where(nodes, func(n Node) bool { return len(n.Blockers) > 0 })
	var groups []*group
	byKey := map[string]*group{}
	for _, n := range blocked {
		key := fmt.Sprint(n.Class, n.Blockers)
		if len(blocked) > mostNamed && !p.All {
			key = string(n.Class)
			for _, b := range n.Blockers {
				key += " " + string(b.Code)
			}
		}
		if g := byKey[key]; g != nil {
			g.names = append(g.names, n.Name)
			for i := range g.Blockers {
				g.Blockers[i].Count += n.Blockers[i].Count
			}
			continue
		}
		n.Blockers = slices.Clone(n.Blockers)
		byKey[key] = &group{Node: n, names: []string{n.Name}}
		groups = append(groups, byKey[key])
	}
	groups, more := shorten(p, 0, groups, "case")
	for _, g := range groups {
		heading, most := "Still hot: %s", mostNamed
		if g.Class == cluster.Unknown {
			heading = "Left out: %s"
		}
		if p.All {
			most = len(g.names)
		}
		p.heading(heading, some(g.names, most))
		p.blockerTable(g.Blockers)
	}
	more()
}

// remarks says why nodes that are judged by history are in a class that their load does not suggest.
func (p *page) remarks(nodes []Node) {
	var rows [][]cell
	for _, n := range nodes {
		if n.Forecast != nil && len(n.Remarks) > 0 {
			rows = append(rows, labelled(n.Name, n.Remarks, "")...)
		}
	}
	if len(rows) > 0 {
		p.heading("Behind the figures:")
		rows, more := shorten(p, 2, rows, "remark")
		p.table(2, rows)
		more()
	}
}

func (p *page) blockerTable(blockers []Blocker) {
	var rows [][]cell
	for _, b := range blockers {
		counted := cell{text: "node", right: true}
		if b.Count > 0 {
			counted.text = fmt.Sprint(b.Count)
		}
		rows = append(rows, []cell{counted, {text: string(b.Code), style: yellow}, text(b.Message)})
	}
	p.table(2, rows)
}

// otherStays covers the strategies that assess no nodes.
func (p *page) otherStays(plan *Plan) {
	type profileNode struct{ profile, node string }
	assessed := map[profileNode]bool{}
	for _, n := range plan.Nodes {
		assessed[profileNode{n.Profile, n.Name}] = n.Class == cluster.Hot
	}
	stays := slices.DeleteFunc(slices.Clone(plan.Stays), func(s Stay) bool {
		return s.BreaksRule() || s.pending() || assessed[profileNode{s.Profile, s.Node}]
	})
	if len(stays) > 0 {
		p.heading("Picked, but staying:")
		p.blockerTable(countReasons(stays))
	}
}

func (p *page) taints(changes []framework.TaintChange) {
	var added, lifted []string
	for _, change := range changes {
		if len(change.Add) > 0 {
			added = append(added, change.Node)
		}
		if len(change.Remove) > 0 {
			lifted = append(lifted, change.Node)
		}
	}
	if len(changes) > 0 {
		p.blank()
	}
	if len(added) > 0 {
		p.say(0, plain, "Soft taints to add: %s", some(added, mostNamed))
	}
	if len(lifted) > 0 {
		p.say(0, plain, "Soft taints to lift: %s", some(lifted, mostNamed))
	}
}

func (p *page) notes(notes []framework.Note, failures []framework.Failure) {
	var rows [][]cell
	for _, failure := range failures {
		rows = append(rows, []cell{{text: failure.Plugin, style: red}, text("failed in profile " + failure.Profile + ": " + failure.Message)})
	}
	for _, note := range notes {
		rows = append(rows, reasonRow(note.Reason))
	}
	if len(rows) > 0 {
		p.heading("Notes:")
		rows, more := shorten(p, 2, rows, "note")
		p.table(2, rows)
		more()
	}
}

func reasonRow(reason cluster.Reason) []cell {
	return []cell{{text: string(reason.Code), style: yellow}, text(reason.String())}
}
