package sim

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

//go:embed scenarios/*.yaml
var builtin embed.FS

// Names returns the names of the built-in scenarios.
func Names() []string {
	return []string{"storm", "noisy", "mixed", "whale", "saturated", "steady", "uneven", "shifting", "nightly"}
}

// Open returns the built-in scenario of that name, or else reads the file of that name.
func Open(name string) (*Scenario, error) {
	if slices.Contains(Names(), name) {
		data, err := builtin.ReadFile("scenarios/" + name + ".yaml")
		if err != nil {
			return nil, err
		}
		return Read(name, data)
	}
	file, err := os.Open(name)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("scenario %q is neither a file nor one of %s%s", name, strings.Join(Names(), ", "), suggest.Hint(name, Names()))
	} else if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the scenario: %w", err)
	}
	return Read(name, data)
}

// Read decodes, defaults and checks a scenario. Its error lists every problem.
func Read(file string, data []byte) (*Scenario, error) {
	parsed := document.Parse(data)
	findings := parsed.Repeats
	s := &Scenario{}
	switch {
	case parsed.Fault != nil:
		findings = append(findings, *parsed.Fault)
	case len(parsed.Documents) != 1:
		findings = append(findings, document.Finding{Message: fmt.Sprintf("the file holds %d documents, and must hold one scenario", len(parsed.Documents))})
	default:
		root := parsed.Documents[0]
		decoding := root.Decode("", s)
		if s.APIVersion != APIVersion || s.Kind != Kind {
			// The rest cannot be judged by this version's rules.
			decoding = []document.Finding{{Line: root.Line, Message: fmt.Sprintf("this is apiVersion %s, kind %s; a scenario is apiVersion %s, kind %s",
				document.Quote(s.APIVersion), document.Quote(s.Kind), APIVersion, Kind)}}
		}
		if findings = append(findings, decoding...); len(decoding) == 0 {
			s.setDefaults()
			for _, err := range s.validate() {
				findings = append(findings, document.Finding{Line: root.LineOf(err.Field), Path: err.Field, Message: err.ErrorBody()})
			}
		}
		if len(findings) > 0 && parsed.Flat {
			findings = append(findings, document.Finding{Message: document.LostIndentation})
		}
	}
	var problems []error
	for _, f := range findings[:min(len(findings), document.MaxFindings)] {
		where := file
		if f.Line > 0 {
			where += fmt.Sprintf(":%d", f.Line)
		}
		if f.Path != "" {
			where += ": " + f.Path
		}
		problems = append(problems, fmt.Errorf("%s: %s", where, f.Message))
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	s.Name = cmp.Or(s.Name, file)
	return s, nil
}
