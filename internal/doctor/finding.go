// Package doctor checks whether a cluster gives the descheduler what a policy
// needs, and says how to fix what is missing. It changes nothing.
package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/evenkeel-io/descheduler/internal/report"
)

// Severity says how much a finding matters.
type Severity string

// The severities, as they are printed.
const (
	OK Severity = "ok"
	// Warning is for what makes the descheduler do less, or less well.
	Warning Severity = "WARN"
	// Failure is for what keeps it from its work.
	Failure Severity = "FAIL"
)

// Finding is one result of one check.
type Finding struct {
	Check    string
	Severity Severity
	Message  string
	// Details name the nodes, VMs or permissions concerned, one each.
	Details []string
	// Fix says what to do. Every warning and failure has one.
	Fix string
}

// Findings are in the order in which they are best fixed.
type Findings []Finding

// Count returns how many findings have a severity.
func (fs Findings) Count(severity Severity) int {
	n := 0
	for _, f := range fs {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// fewDetails keeps a fault that a thousand nodes share from hiding the other findings.
const fewDetails = 10

// Write prints the findings for a terminal, with all their details or the first few.
func (fs Findings) Write(w io.Writer, all bool) error {
	var text strings.Builder
	line := func(severity Severity, check, message string) {
		fmt.Fprintf(&text, "%-4s  %-12s  %s\n", severity, check, report.Safe(message))
	}
	for _, f := range fs {
		line(f.Severity, f.Check, f.Message)
		details := f.Details
		if !all && len(details) > fewDetails {
			details = append(slices.Clip(details[:fewDetails]), fmt.Sprintf("and %d more (--all lists them)", len(details)-fewDetails))
		}
		for _, detail := range details {
			line("", "", "- "+detail)
		}
		if f.Fix != "" {
			line("", "", "Fix: "+f.Fix)
		}
	}
	fmt.Fprintf(&text, "\n%s, %s\n", report.Count(fs.Count(Failure), "failure"), report.Count(fs.Count(Warning), "warning"))
	_, err := io.WriteString(w, text.String())
	return err
}
