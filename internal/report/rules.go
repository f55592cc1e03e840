package report

import (
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// BreaksRule reports whether a stay is that of a workload whose rule stays broken. Its first reason names the rule, and the others say why it stays so.
func (s Stay) BreaksRule() bool {
	return len(s.Reasons) > 0 && (s.Reasons[0].Code == strategy.CodeRequiredRuleBroken || s.Reasons[0].Code == strategy.CodePreferredRuleBroken)
}

func (p *page) brokenRules(stays []Stay) {
	broken := where(stays, Stay.BreaksRule)
	if len(broken) == 0 {
		return
	}
	p.heading("Rules that stay broken:")
	broken, more := shorten(p, 2, broken, "rule")
	var rows [][]cell
	for _, s := range broken {
		rows = append(rows, append([]cell{text(s.String())}, reasonRow(s.Reasons[0])...))
		if len(s.Reasons) > 1 {
			rows = append(rows, append([]cell{{}}, reasonRow(s.Reasons[1])...))
		}
	}
	p.table(2, rows)
	more()
}
