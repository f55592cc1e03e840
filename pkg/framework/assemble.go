package framework

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/internal/file/suggest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// profile is a policy's profile with its plugins resolved and their args checked.
type profile struct {
	// name is unique within the planner.
	name     string
	spec     policy.Profile
	selector labels.Selector
	// configs holds every plugin that runs, or that is on by default.
	configs []*config
	at      map[Point][]*config
}

// config is one plugin with the args that one profile gives it.
type config struct {
	*Definition
	profile *profile
	path    *field.Path
	args    json.RawMessage
	needs   cluster.Needs
	build   func() (plugin, error)
}

// assembler builds profiles and gathers every problem on the way.
type assembler struct {
	registry Registry
	index    index
	policy   *policy.Policy
	problems policy.Problems
}

func (a *assembler) report(severity policy.Severity, path *field.Path, format string, args ...any) {
	a.problems = append(a.problems, a.policy.Problem(severity, path, fmt.Sprintf(format, args...)))
}

// selector parses a node selector. Reading the policy reports a bad one, and here it selects nothing.
func selector(text string) labels.Selector {
	parsed, err := labels.Parse(text)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func (a *assembler) lookUp(name string, severity policy.Severity, path *field.Path) *Definition {
	if d := a.index[name]; d != nil {
		return d
	}
	if closest, ok := suggest.Closest(name, a.index.names()); ok {
		a.report(severity, path, "unknown plugin %q (did you mean %q?)", name, closest)
	} else {
		a.report(severity, path, "unknown plugin %q: this binary has %v", name, a.index.names())
	}
	return nil
}

func (a *assembler) profile(i int, name string) *profile {
	spec := a.policy.Profiles[i]
	path := field.NewPath("profiles").Index(i)
	p := &profile{name: name, spec: spec, selector: selector(spec.NodeSelector), at: map[Point][]*config{}}

	configured := map[*Definition]*config{}
	for j, entry := range spec.PluginConfig {
		entryPath := path.Child("pluginConfig").Index(j)
		d := a.lookUp(entry.Name, policy.Error, entryPath.Child("name"))
		if d == nil {
			continue
		}
		c := a.configure(p, d, entryPath.Child("args"), func(args any) policy.Problems { return a.policy.DecodeArgs(i, j, args) })
		if configured[d] != nil {
			a.report(policy.Warning, entryPath, "%s is configured twice, and only its first entry is used", d.name)
			continue
		}
		configured[d] = c
	}
	use := func(d *Definition, path *field.Path) *config {
		if configured[d] == nil {
			configured[d] = a.configure(p, d, path, func(any) policy.Problems { return nil })
		}
		if !slices.Contains(p.configs, configured[d]) {
			p.configs = append(p.configs, configured[d])
		}
		return configured[d]
	}

	// An evictor that is disabled anywhere does not evict, so that it never works without its own filters.
	var disabledSoFar []*Definition
	for _, at := range pointSets(&spec.Plugins) {
		setPath := path.Child("plugins", string(at.point))
		disabled := a.disabled(at.point, at.set.Disabled, setPath.Child("disabled"))
		if disabledSoFar = append(disabledSoFar, disabled...); at.point == EvictPoint {
			disabled = disabledSoFar
		}
		var listed, defaults []*config
		for j, name := range at.set.Enabled {
			entryPath := setPath.Child("enabled").Index(j)
			d := a.lookUp(name, policy.Error, entryPath)
			switch {
			case d == nil || slices.Contains(disabled, d):
			case !slices.Contains(d.points, at.point):
				a.report(policy.Error, entryPath, "%s is not a %s plugin: list it under %s", d.name, at.point, d.points[0])
			case !slices.Contains(listed, use(d, entryPath)):
				listed = append(listed, configured[d])
			}
		}
		for j := range a.registry {
			if d := &a.registry[j]; d.byDefault && slices.Contains(d.points, at.point) {
				if c := use(d, path); !slices.Contains(disabled, d) && !slices.Contains(listed, c) {
					defaults = append(defaults, c)
				}
			}
		}
		p.at[at.point] = order(at.point, listed, defaults)
	}
	return p
}

// order puts default filters first, as upstream does, and default evictors last, so that a listed one can claim first.
func order(point Point, listed, defaults []*config) []*config {
	if point == EvictPoint {
		return slices.Concat(listed, defaults)
	}
	var early, late []*config
	for _, c := range slices.Concat(defaults, listed) {
		if c.last {
			late = append(late, c)
		} else {
			early = append(early, c)
		}
	}
	return append(early, late...)
}

type pointSet struct {
	point Point
	set   *policy.PluginSet
}

func pointSets(plugins *policy.Plugins) []pointSet {
	return []pointSet{
		{DeschedulePoint, &plugins.Deschedule},
		{BalancePoint, &plugins.Balance},
		{FilterPoint, &plugins.Filter},
		{PreEvictionFilterPoint, &plugins.PreEvictionFilter},
		{EvictPoint, &plugins.Evict},
		{DestinationFilterPoint, &plugins.DestinationFilter},
		{DestinationScorePoint, &plugins.DestinationScore},
		{MoveCostPoint, &plugins.MoveCost},
	}
}

func (a *assembler) disabled(point Point, names []string, path *field.Path) []*Definition {
	var disabled []*Definition
	for i, name := range names {
		if name == "*" {
			for j := range a.registry {
				if d := &a.registry[j]; d.byDefault && !d.required && slices.Contains(d.points, point) {
					disabled = append(disabled, d)
				}
			}
			continue
		}
		switch d := a.lookUp(name, policy.Warning, path.Index(i)); {
		case d == nil:
		case d.required:
			a.report(policy.Warning, path.Index(i), "%s cannot be disabled and stays on: lift single protections in its args", d.name)
		default:
			disabled = append(disabled, d)
		}
	}
	return disabled
}

// configure decodes, defaults and validates a plugin's args, and tries its constructor.
func (a *assembler) configure(p *profile, d *Definition, path *field.Path, decode func(args any) policy.Problems) *config {
	args, build := d.newArgs()
	c := &config{Definition: d, profile: p, path: path, build: build}
	defer func() {
		if value := recover(); value != nil {
			a.report(policy.Error, path, "%s panicked on these args: %v", d.name, value)
		}
	}()

	problems := decode(args)
	a.problems = append(a.problems, problems...)
	if defaulter, ok := args.(Defaulter); ok {
		defaulter.Default()
	}
	if validator, ok := args.(Validator); ok {
		errs := validator.Validate(path)
		for _, err := range errs {
			a.report(policy.Error, field.NewPath(err.Field), "%s", err.ErrorBody())
		}
		if len(errs) > 0 {
			return c
		}
	}
	if problems.Err() != nil {
		return c
	}
	if warner, ok := args.(Warner); ok {
		for _, warning := range warner.Warnings(path) {
			a.report(policy.Warning, field.NewPath(warning.Field), "%s", warning.Detail)
		}
	}
	built, err := build()
	if err != nil {
		a.report(policy.Error, path, "%s: %v", d.name, err)
		return c
	}
	if needer, ok := built.(Needer); ok {
		c.needs = needer.Needs()
	}
	if c.args, err = json.Marshal(args); err != nil {
		a.report(policy.Error, path, "%s: its args cannot be written as JSON: %v", d.name, err)
	}
	return c
}

// checkProviders reports a plugin that reads load from a source which the policy does not provide.
func (a *assembler) checkProviders(c *config) {
	for _, request := range c.needs.Loads {
		if source := request.Source; !provides(a.policy, source) {
			a.report(policy.Error, c.path, "%s reads load from %s: add an entry with \"source: %s\" to the policy's metricsProviders", c.name, source, source)
		}
	}
}

func provides(p *policy.Policy, source cluster.LoadSource) bool {
	listed := func(provider policy.MetricsProvider) bool { return provider.Source == policy.MetricsSource(source) }
	return slices.ContainsFunc(p.MetricsProviders, listed) || source == cluster.KubernetesMetrics && p.MetricsCollector != nil && p.MetricsCollector.Enabled
}
