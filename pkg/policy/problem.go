package policy

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// Severity says whether a policy can be used in spite of a Problem.
type Severity int

const (
	// Error means that the policy cannot be used.
	Error Severity = iota
	// Warning fails `validate`. A run logs it in the same words and goes on.
	Warning
)

// Problem is one thing wrong with a policy.
type Problem struct {
	// File is empty for a policy that was not read from one.
	File string
	// Line counts from 1, and is 0 where it is not known.
	Line int
	// Path is the field at fault, such as profiles[0].name.
	Path     string
	Message  string
	Severity Severity
}

// String returns "file:line: path: message", without the parts that are not known.
func (p Problem) String() string {
	var parts []string
	switch {
	case p.File != "" && p.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	case p.File != "":
		parts = append(parts, p.File)
	case p.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", p.Line))
	}
	if p.Path != "" {
		parts = append(parts, p.Path)
	}
	return strings.Join(append(parts, p.Message), ": ")
}

// Problems is everything wrong with a policy.
type Problems []Problem

// Err lists every Error, one to a line. It is nil if there are only warnings.
func (ps Problems) Err() error {
	var errs []error
	for _, p := range ps {
		if p.Severity == Error {
			errs = append(errs, errors.New(p.String()))
		}
	}
	return errors.Join(errs...)
}

// source is the document that a policy was read from.
type source struct {
	file string
	root *document.Value
}

// origin is where in the source a profile was asked for. It travels with the
// profile, so that positions stay right when others are left out.
type origin struct {
	path string
	// builtIn is true where the source only names the profile.
	builtIn bool
}

// Problem places a message at path, on the line of as much of the path as the file has.
func (p *Policy) Problem(s Severity, path *field.Path, message string) Problem {
	if path == nil {
		return p.source.problem(s, "", message)
	}
	return p.problemAt(s, path.String(), message)
}

func (p *Policy) problemAt(s Severity, path, message string) Problem {
	var i int
	if _, err := fmt.Sscanf(path, "profiles[%d]", &i); err == nil && i >= 0 && i < len(p.Profiles) {
		_, rest, _ := strings.Cut(path, "]")
		switch from := p.Profiles[i].origin; {
		case from.builtIn:
			problem := p.source.problem(s, from.path, message)
			problem.Path = p.Profiles[i].Name + rest
			return problem
		case from.path != "":
			path = from.path + rest
		}
	}
	return p.source.problem(s, path, message)
}

func (s source) problem(severity Severity, path, message string) Problem {
	problem := Problem{File: s.file, Path: path, Message: message, Severity: severity}
	if s.root != nil {
		problem.Line = s.root.LineOf(path)
	}
	return problem
}

// weigh makes problems of findings. Kubernetes drops unknown and repeated
// keys, so outside args those only warn.
func (s source) weigh(findings ...document.Finding) Problems {
	var problems Problems
	for _, f := range findings {
		severity := Warning
		if f.Class == document.Invalid {
			severity = Error
		}
		problems = append(problems, Problem{File: s.file, Line: f.Line, Path: f.Path, Message: f.Message, Severity: severity})
	}
	return problems
}
