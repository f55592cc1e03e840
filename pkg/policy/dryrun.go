package policy

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

var (
	comment      = regexp.MustCompile(`(?m)(^|\s)#.*`)
	dryRunOn     = regexp.MustCompile(`(?i)\bdry[-_]?run["']?\s*[:=]\s*["']?(t|y|on|1)`)
	resourceKind = regexp.MustCompile(`\b` + kubeDeschedulerKind + `\b`)
	automatic    = regexp.MustCompile(`\bmode["']?\s*:\s*["']?Automatic\b`)
	notActing    = regexp.MustCompile(`(?i)\b(mode|managementState)["']?\s*:\s*["']?(Predictive|Unmanaged|Removed)`)

	turnedOn   = regexp.MustCompile(`(?i)^(t|y|on|1)`)
	overridden = regexp.MustCompile(`the one on line (\d+) is ignored`)
)

// AsksForDryRun reports whether whoever wrote data, which Read may refuse,
// seems to want some of it not to act: a dryRun is on, or it is a
// KubeDescheduler that is not plainly Automatic. When a bad edit asks for that,
// the last good policy must not go on acting in its place. In doubt it says yes.
func AsksForDryRun(data []byte) bool {
	text := comment.ReplaceAll(document.Text(data[:min(len(data), 2*document.MaxBytes)]), nil)
	if dryRunOn.Match(text) {
		return true
	}
	found, problems := find("", document.Parse(data))
	if found.root != nil && strayDryRun(found.root, "") > 0 {
		return true
	}
	// Where the resource can be parsed, older copies of it in annotations must not count.
	if problems.Err() == nil && found.root.TextAt("kind") == kubeDeschedulerKind {
		state := found.root.TextAt("spec", "managementState")
		paused, known := statePauses[state]
		return !modeActs[found.root.TextAt("spec", "mode")] || paused || (!known && state != "")
	}
	return notActing.Match(text) || (resourceKind.Match(text) && !automatic.Match(text))
}

// heedIgnoredDryRun keeps a policy from acting if a key that is ignored asks for a dry run.
func (p *Policy) heedIgnoredDryRun(data []byte, problems Problems) Problems {
	line := ignoredDryRun(p.source.root, data, problems)
	if line == 0 {
		return nil
	}
	for i := range p.Profiles {
		p.Profiles[i].DryRun = true
	}
	if p.settings != nil {
		p.settings.DryRun, p.settings.ModeIgnored = true, false
	}
	return Problems{{File: p.source.file, Line: line, Severity: Warning, Message: "asks for a dry run, so no profile acts until this key is corrected or removed"}}
}

// ignoredDryRun returns the line of a key that turns a dry run on but is misspelt, misplaced or given again, or else 0.
func ignoredDryRun(root *document.Value, data []byte, problems Problems) int {
	lines := bytes.Split(document.Text(data), []byte("\n"))
	for _, problem := range problems {
		if match := overridden.FindStringSubmatch(problem.Message); match != nil {
			if n, _ := strconv.Atoi(match[1]); n > 0 && n <= len(lines) && dryRunOn.Match(comment.ReplaceAll(lines[n-1], nil)) {
				return n
			}
		}
	}
	return strayDryRun(root, "")
}

// strayDryRun searches below a value, in whose path a list's items have no name.
func strayDryRun(v *document.Value, path string) (line int) {
	switch {
	case path == "/profiles//dryRun", path == "/profiles//pluginConfig//args":
		// These are read, and an unknown key in args is an error.
		return 0
	case path == "/metadata", v.Key == "matchLabels":
		// The keys of labels and annotations are the user's own.
		return 0
	case turnedOn.MatchString(v.Text) && suggest.Hint(v.Key, []string{"dryRun"}) != "":
		return v.Line
	}
	for _, child := range v.Children {
		line = cmp.Or(line, strayDryRun(child, path+"/"+child.Key))
	}
	return line
}
