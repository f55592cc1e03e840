// Package reload gives the loop its config, from a policy file, the built-in profiles or a KubeDescheduler.
// It keeps the last good policy through bad edits.
package reload

import (
	"bytes"
	"context"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// Reloader turns each new text of a policy into a config.
type Reloader struct {
	// Assemble adds the plugins' problems to those of a policy, and returns a planner unless one of them is an error.
	Assemble func(*policy.Policy, policy.Problems) (*framework.Planner, policy.Problems)
	// Options may change until the first policy is read.
	Options *policy.Options
	// DryRun and Interval are the flags, which win over what a KubeDescheduler says. Interval is nil if it was not given.
	DryRun   bool
	Interval *time.Duration
	// OnSettings is given the settings of each good KubeDescheduler.
	OnSettings func(policy.Settings)
	// Current is the config in force. Its first value holds until there is a policy.
	Current loop.Config

	// text is what the config was made from, or nil.
	text []byte
}

func (r *Reloader) read(ctx context.Context, name string, text []byte) {
	if r.text != nil && bytes.Equal(text, r.text) {
		return
	}
	r.text = text
	p, problems := r.Options.Read(name, text)
	r.take(ctx, p, problems)
	if r.Current.Invalid != nil && policy.AsksForDryRun(text) {
		// This lasts until a good policy says otherwise.
		r.Current.DryRun = true
	}
}

func (r *Reloader) take(ctx context.Context, p *policy.Policy, problems policy.Problems) {
	logger := klog.FromContext(ctx)
	planner, problems := r.Assemble(p, problems)
	for _, problem := range problems {
		if problem.Severity == policy.Warning {
			logger.Info("Warning about the policy", "problem", problem.String())
		}
	}
	if r.Current.Invalid = problems.Err(); planner == nil {
		return
	}
	settings, isResource := p.Settings()
	acts := len(p.Profiles) == 0 || slices.ContainsFunc(p.Profiles, func(profile policy.Profile) bool { return !profile.DryRun })
	r.Current.Planner, r.Current.DryRun = planner, r.DryRun || settings.DryRun || !acts
	if r.Interval != nil {
		r.Current.Interval = *r.Interval
	} else if settings.Interval > 0 || settings.Once {
		r.Current.Interval = settings.Interval
	}
	if isResource {
		r.OnSettings(settings)
	}
	var profiles []string
	for _, profile := range p.Profiles {
		profiles = append(profiles, profile.Name)
	}
	logger.Info("Policy loaded", "profiles", profiles, "interval", r.Current.Interval, "dryRun", r.Current.DryRun)
}

// polled is a source that is looked at once in each cycle.
type polled func(context.Context) loop.Config

func (p polled) Config(ctx context.Context) loop.Config { return p(ctx) }
func (polled) Changed() <-chan struct{}                 { return nil }

// File returns a source that reads a policy file anew for each cycle.
func (r *Reloader) File(name string, read func() ([]byte, error)) loop.Source {
	return polled(func(ctx context.Context) loop.Config {
		if text, err := read(); err != nil {
			r.text, r.Current.Invalid = nil, err
		} else {
			r.read(ctx, name, text)
		}
		return r.Current
	})
}

// BuiltIn returns a source of the built-in profiles that the options name.
func (r *Reloader) BuiltIn() loop.Source {
	return polled(func(ctx context.Context) loop.Config {
		if r.Current.Planner == nil {
			p, problems := r.Options.Expand()
			r.take(ctx, p, problems)
		}
		return r.Current
	})
}

// AfterDiscovery returns a source that gives no policy until discover has worked,
// since built-in profiles would settle on the wrong source of load.
func (r *Reloader) AfterDiscovery(source loop.Source, discover func(context.Context) error) loop.Source {
	return &undiscoveredSource{Source: source, discover: discover, waiting: r.Current}
}

type undiscoveredSource struct {
	loop.Source
	// discover is nil once it has worked.
	discover func(context.Context) error
	waiting  loop.Config
}

func (s *undiscoveredSource) Config(ctx context.Context) loop.Config {
	if s.discover != nil {
		if s.waiting.Unsure = s.discover(ctx); s.waiting.Unsure != nil {
			return s.waiting
		}
		s.discover = nil
	}
	return s.Source.Config(ctx)
}
