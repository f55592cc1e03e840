package sim

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// mostRows is how many nodes are listed. In a larger cluster they are those that began or ended hottest.
const mostRows = 40

// Print writes each move with its reason, the nodes before and after, and the totals. Names and reasons go through safe.
func (r *Result) Print(out io.Writer, safe func(string) string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	first, last := r.Samples[0], r.Samples[len(r.Samples)-1]
	fmt.Fprintf(w, "Scenario %s, seed %d: %s in cycles of %s\n", safe(r.Scenario), r.Seed, clock(last.At), r.Interval)
	if r.Description != "" {
		fmt.Fprintln(w, safe(r.Description))
	}
	if len(r.Moves) > 0 {
		fmt.Fprintln(w, "\nTIME\tWORKLOAD\tFROM\tTO\tOUTCOME\tREASON")
	}
	for _, m := range r.Moves {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", clock(m.Start), safe(m.VM), safe(m.From), safe(cmp.Or(m.To, "-")), m.outcome(last.At), safe(m.Reason))
	}

	rows := make([]int, len(first.Nodes))
	for i := range rows {
		rows[i] = i
	}
	if len(rows) > mostRows {
		peak := func(i int) float64 { return max(first.Nodes[i].Score, last.Nodes[i].Score) }
		slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(peak(b), peak(a)) })
		rows = rows[:mostRows]
	}
	fmt.Fprintf(w, "\nNODE\tVMS\tBEFORE (%s)\tAFTER\n", r.LoadProfile)
	for _, i := range rows {
		before, after := first.Nodes[i], last.Nodes[i]
		fmt.Fprintf(w, "%s\t%d → %d\t%s\t%s\n", safe(before.Name), before.VMs, after.VMs, before.bar(), after.bar())
	}
	if more := len(first.Nodes) - len(rows); more > 0 {
		fmt.Fprintf(w, "and %d cooler nodes\n", more)
	}
	fmt.Fprintln(w)
	if r.Unbalanced != nil {
		r.printComparison(w)
	}
	for _, line := range slices.Concat(r.totals(), r.lastWords()) {
		fmt.Fprintln(w, safe(line))
	}
	return w.Flush()
}

func (r *Result) printComparison(w io.Writer) {
	with, without := r.Summary, r.Unbalanced.Summary
	fmt.Fprintln(w, "OVER THE WHOLE RUN\tNO BALANCING\tTHIS POLICY")
	fmt.Fprintf(w, "Migrations\t%d\t%d\n", without.Migrations, with.Migrations)
	fmt.Fprintf(w, "Strained node-hours (over 85%% of CPU)\t%.1f\t%.1f\n", without.Strained, with.Strained)
	fmt.Fprintf(w, "Starved core-hours (wanted, but not there)\t%.1f\t%.1f\n", without.Starved, with.Starved)
	fmt.Fprintf(w, "Uneven node-hours (usually 12 points over the mean)\t%.1f\t%.1f\n\n", without.Uneven, with.Uneven)
}

func clock(d time.Duration) string {
	seconds := int(d.Seconds())
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

func (m Move) outcome(end time.Duration) string {
	switch {
	case m.Evicted:
		return "evicted"
	case m.Failed:
		return "failed"
	case m.End >= end:
		return "unfinished"
	}
	return "migrated in " + (m.End - m.Start).String()
}

func (n NodeSample) bar() string {
	if n.Down {
		return "absent"
	}
	const width = 20
	filled := min(width, int(n.Score*width/100+0.5))
	text := fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("·", width-filled), n.Score)
	if n.Hot {
		text += " hot"
	}
	return text
}

func (r *Result) totals() []string {
	s := r.Summary
	if r.Unbalanced != nil {
		return []string{fmt.Sprintf("Failed migrations: %d, VMs moved twice: %d, VMs stopped: %d, pods evicted: %d", s.Failed, s.MovedTwice, s.Stopped, s.Evictions)}
	}
	moves := fmt.Sprintf("Migrations: %d", s.Migrations)
	if s.LowerBound > 0 {
		moves += fmt.Sprintf(" (lower bound %d)", s.LowerBound)
	}
	moves += fmt.Sprintf(", failed: %d, VMs moved twice: %d, VMs stopped: %d", s.Failed, s.MovedTwice, s.Stopped)
	if s.Evictions > 0 {
		moves += fmt.Sprintf(", pods evicted: %d", s.Evictions)
	}
	heat := fmt.Sprintf("Hot nodes: %d at the start, %d at the end", s.HotAtStart, s.HotAtEnd)
	if s.HotAtEnd == 0 && s.Balanced > 0 {
		heat += "; none was hot after " + clock(s.Balanced)
	}
	if len(r.Moves) > 0 {
		heat += "; nothing moved after " + clock(s.LastMove)
	}
	if s.Strained == 0 {
		return []string{moves, heat}
	}
	return []string{moves, heat, fmt.Sprintf("Node-hours over 85%% of CPU: %.1f, last at %s", s.Strained, clock(s.LastStrain))}
}

// lastWords says what, in the last cycle, kept the planner from doing more.
func (r *Result) lastWords() []string {
	plan := r.LastPlan
	var lines []string
	for _, note := range plan.Notes {
		lines = append(lines, "Note: "+note.Reason.String())
	}
	for _, failure := range plan.Failures {
		lines = append(lines, fmt.Sprintf("%s failed: %s", failure.Plugin, failure.Message))
	}
	for _, move := range plan.Moves {
		if move.Hold != nil {
			lines = append(lines, "Moves were planned but not made: "+move.Hold.String())
			break
		}
	}
	stays := map[string]map[cluster.Code]int{}
	for _, stay := range plan.Stays {
		if stays[stay.Node] == nil {
			stays[stay.Node] = map[cluster.Code]int{}
		}
		stays[stay.Node][stay.Reasons[0].Code]++
	}
	for _, a := range plan.Nodes {
		var why []string
		for _, code := range slices.Sorted(maps.Keys(stays[a.Node])) {
			why = append(why, fmt.Sprintf("%s (%d)", code, stays[a.Node][code]))
		}
		if a.Class == cluster.Hot && len(why) > 0 && len(lines) < mostRows {
			lines = append(lines, fmt.Sprintf("What stays on %s, and why: %s", a.Node, strings.Join(why, ", ")))
		}
	}
	return lines
}
