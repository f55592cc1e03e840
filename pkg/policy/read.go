package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

// Read reads a policy or a KubeDescheduler from YAML or JSON, bare or inside a
// ConfigMap; file names it in messages. It returns every problem, in the order of their lines. The
// Policy is nil only if no document could be parsed, and is fit for use only
// if Problems.Err is nil.
func Read(file string, data []byte) (*Policy, Problems) { return Options{}.Read(file, data) }

// Read is [Read] with the options applied.
func (o Options) Read(file string, data []byte) (*Policy, Problems) {
	found, problems := find(file, document.Parse(data))
	if found.root == nil {
		return nil, problems
	}
	p, more := found.decode(o)
	if slices.ContainsFunc(more, func(p Problem) bool { return p.Message == document.LostIndentation }) {
		problems = nil // keys that are now repeated would only bury the cause
	}
	problems = append(problems, more...)
	if problems.Err() == nil {
		problems = append(problems, p.heedIgnoredDryRun(data, problems)...)
	}
	// Checks stop at this count, so what was not looked at must not be used.
	if len(problems) > document.MaxFindings {
		problems = append(problems[:document.MaxFindings], Problem{File: file, Message: "too many problems; the rest are not listed"})
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return p, problems
}

// format is one version of policy that can be read.
type format struct {
	apiVersion, kind string
	decode           func(candidate, Options) (*Policy, Problems)
}

var formats = []format{
	{APIVersion, Kind, decodeV1alpha2},
	{kubeDeschedulerVersion, kubeDeschedulerKind, decodeKubeDescheduler},
}

// candidate is a document that may be the policy.
type candidate struct {
	source
	flat bool
}

func (c candidate) decode(o Options) (*Policy, Problems) {
	apiVersion, kind := c.root.TextAt("apiVersion"), c.root.TextAt("kind")
	i := slices.IndexFunc(formats, func(f format) bool { return f.apiVersion == apiVersion })
	if i < 0 {
		i = max(0, slices.IndexFunc(formats, func(f format) bool { return f.kind == kind }))
	}
	f := formats[i]

	var problems Problems
	switch apiVersion {
	case f.apiVersion:
	case "":
		problems = append(problems, c.problem(Error, "apiVersion", fmt.Sprintf("is missing; add the line \"apiVersion: %s\"", f.apiVersion)))
	case "descheduler/v1alpha1":
		return &Policy{source: c.source}, Problems{c.problem(Error, "apiVersion",
			"descheduler/v1alpha1 is no longer read, here or upstream; rewrite its strategies as the profiles of "+APIVersion)}
	default:
		problems = append(problems, c.problem(Error, "apiVersion", fmt.Sprintf("must be %s, not %s", f.apiVersion, document.Quote(apiVersion))))
	}
	switch kind {
	case f.kind:
	case "":
		problems = append(problems, c.problem(Warning, "kind", fmt.Sprintf("is missing; add the line \"kind: %s\"", f.kind)))
	default:
		problems = append(problems, c.problem(Error, "kind", fmt.Sprintf("must be %s, not %s", f.kind, document.Quote(kind))))
	}
	p, more := f.decode(c, o)
	p.TypeMeta = metav1.TypeMeta{APIVersion: APIVersion, Kind: Kind}
	return p, append(problems, more...)
}

// fill decodes the document into a struct. It reports false if the document
// makes so little sense that more checks would only bury the cause.
func (c candidate) fill(into any) (Problems, bool) {
	findings := c.root.Decode("", into)
	misplaced := slices.DeleteFunc(slices.Clone(findings), func(f document.Finding) bool { return f.Class != document.Misplaced })
	if c.flat && len(misplaced) > 1 {
		return c.weigh(document.Finding{Line: misplaced[0].Line, Message: document.LostIndentation}), false
	}
	return c.weigh(findings...), true
}

// besides returns problems and those of more that are about other fields: a
// value that could not be decoded need not be called missing as well.
func besides(problems, more Problems) Problems {
	return append(problems, slices.DeleteFunc(more, func(m Problem) bool {
		return slices.ContainsFunc(problems, func(p Problem) bool {
			return p.Severity == Error && p.Path != "" && (m.Path == p.Path || strings.HasPrefix(m.Path, p.Path+"."))
		})
	})...)
}

func decodeV1alpha2(c candidate, o Options) (*Policy, Problems) {
	p := &Policy{source: c.source}
	problems, ok := c.fill(p)
	if !ok {
		return &Policy{source: c.source}, problems
	}
	for i := range p.Profiles {
		p.Profiles[i].origin = origin{path: fmt.Sprintf("profiles[%d]", i)}
	}
	problems = append(problems, o.setPrometheus(p)...)
	problems = append(problems, o.setCredentials(p)...)
	problems = append(problems, slices.Concat(o.setLoadWindow(p), o.setLoadHistory(p))...)
	problems = besides(problems, p.validate())
	if len(o.Profiles) > 0 {
		problems = append(problems, o.checkSelection(c.file, p.profileNames())...)
		p.Profiles = slices.DeleteFunc(p.Profiles, func(profile Profile) bool { return !o.selects(profile.Name) })
	}
	for i := range p.Profiles {
		if o.VMOptIn {
			p.Profiles[i].switchOn("optIn", kubeVirtEvictor, kubeVirtEvictorAlias)
		}
		if o.VMsOnly {
			p.Profiles[i].switchOn("vmsOnly", "DefaultEvictor")
		}
	}
	p.explainStrategies(problems)
	return p, problems
}

func (p *Policy) profileNames() []string {
	names := make([]string, len(p.Profiles))
	for i, profile := range p.Profiles {
		names[i] = profile.Name
	}
	return names
}

// explainStrategies rewords the warning about the key that policies had before profiles.
func (p *Policy) explainStrategies(problems Problems) {
	i := slices.IndexFunc(problems, func(problem Problem) bool {
		return problem.Path == "" && strings.HasPrefix(problem.Message, `unknown field "strategies"`)
	})
	if i < 0 {
		return
	}
	instead := "with no profiles, nothing runs"
	if len(p.Profiles) > 0 {
		instead = "only the profiles run: " + list(p.profileNames())
	}
	problems[i].Message = `"strategies" is from descheduler/v1alpha1 and is ignored, here as upstream; ` + instead
}

// find picks the policy among a file's documents. As upstream, it takes the
// first; other Kubernetes objects, as in a rendered chart, are passed over.
func find(name string, file document.File) (candidate, Problems) {
	s := search{source: source{file: name}}
	s.file(file, true)
	if len(s.found) == 0 {
		if s.problems.Err() == nil {
			s.problems = append(s.problems, s.nothingFound(file))
		}
		return candidate{}, s.problems
	}
	for _, extra := range s.found[1:min(len(s.found), 10)] {
		s.problems = append(s.problems, extra.problem(Warning, "", fmt.Sprintf(
			"this document is ignored, because the one on line %d is the policy; join them or remove one", s.found[0].root.Line)))
	}
	return s.found[0], s.problems
}

type search struct {
	source   source
	found    []candidate
	problems Problems
	// helmInput is the first document that is meant for Helm.
	helmInput *document.Value
}

func (s *search) file(file document.File, outermost bool) {
	for _, root := range file.Documents {
		s.object(root, file.Flat, outermost)
	}
	s.problems = append(s.problems, s.source.weigh(file.Repeats...)...)
	if file.Fault != nil {
		s.problems = append(s.problems, s.source.weigh(*file.Fault)...)
	}
}

func (s *search) object(root *document.Value, flat, outermost bool) {
	kind := root.TextAt("kind")
	switch {
	case root.Kind != document.Map:
	case isHelmInput(root):
		s.helmInput = cmp.Or(s.helmInput, root)
	case kind == "ConfigMap":
		if data := root.Get("data"); data != nil && outermost {
			s.configMap(data)
		}
	case strings.HasSuffix(kind, "List") && root.Get("items") != nil:
		for _, item := range root.Get("items").Children {
			s.object(item, flat, outermost)
		}
	case kind == "" || strings.HasPrefix(root.TextAt("apiVersion"), "descheduler") || suggest.Hint(kind, kinds()) != "":
		s.found = append(s.found, candidate{source{s.source.file, root}, flat})
	}
}

func kinds() []string {
	var all []string
	for _, f := range formats {
		all = append(all, f.kind)
	}
	return all
}

func (s *search) configMap(data *document.Value) {
	for _, entry := range data.Children {
		named := strings.HasPrefix(entry.Key, "policy.")
		if named && entry.Kind == document.Map {
			s.problems = append(s.problems, s.source.weigh(document.Finding{Line: entry.Line,
				Message: fmt.Sprintf("a ConfigMap holds text; write \"%s: |\"", entry.Key)})...)
		}
		if named || slices.ContainsFunc(kinds(), func(kind string) bool { return strings.Contains(entry.Text, kind) }) {
			s.file(entry.ParseText(), false)
		}
	}
}

func (s *search) nothingFound(file document.File) Problem {
	problem := Problem{File: s.source.file, Severity: Error}
	start := fmt.Sprintf("a policy starts with \"apiVersion: %s\" and \"kind: %s\"", APIVersion, Kind)
	if len(file.Documents) == 0 {
		problem.Message = "the file is empty; " + start
		return problem
	}
	first := file.Documents[0]
	problem.Line = first.Line
	switch kind := first.TextAt("kind"); {
	case kind == "ConfigMap" && file.Flat:
		problem.Message = document.LostIndentation
	case s.helmInput != nil:
		problem.Line, problem.Message = s.helmInput.Line, helmAdvice
	case kind == "ConfigMap":
		problem.Message = "the ConfigMap holds no policy under data; " + start
	case kind != "":
		problem.Message = fmt.Sprintf("the kind %s is not a policy; %s", document.Quote(kind), start)
	default:
		problem.Message = "this is not a policy; " + start
	}
	return problem
}
