package app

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

// edits turns each new text of a policy into orders, and keeps the last good policy through bad ones.
type edits struct {
	registry framework.Registry
	// dryRun and interval are the flags, which win over what a KubeDescheduler says. interval is nil if it was not given.
	dryRun   bool
	interval *time.Duration
	// onSettings is given the settings of each good KubeDescheduler.
	onSettings func(policy.Settings)

	// text is what the orders were made from, or nil.
	text   []byte
	orders loop.Config
}

func (e *edits) read(ctx context.Context, name string, text []byte, options policy.Options) {
	if e.text != nil && bytes.Equal(text, e.text) {
		return
	}
	e.text = text
	p, problems := options.Read(name, text)
	if e.take(ctx, p, problems); e.orders.Invalid != nil && policy.AsksForDryRun(text) {
		// This lasts until a good policy says otherwise.
		e.orders.DryRun = true
	}
}

func (e *edits) take(ctx context.Context, p *policy.Policy, problems policy.Problems) {
	logger := klog.FromContext(ctx)
	planner, problems := assemble(e.registry, p, problems)
	for _, problem := range problems {
		if problem.Severity == policy.Warning {
			logger.Info("Warning about the policy", "problem", problem.String())
		}
	}
	if e.orders.Invalid = problems.Err(); planner == nil {
		return
	}
	settings, isResource := p.Settings()
	acts := len(p.Profiles) == 0 || slices.ContainsFunc(p.Profiles, func(profile policy.Profile) bool { return !profile.DryRun })
	e.orders.Planner, e.orders.DryRun = planner, e.dryRun || settings.DryRun || !acts
	if e.interval != nil {
		e.orders.Interval = *e.interval
	} else if settings.Interval > 0 || settings.Once {
		e.orders.Interval = settings.Interval
	}
	if isResource {
		e.onSettings(settings)
	}
	var profiles []string
	for _, profile := range p.Profiles {
		profiles = append(profiles, profile.Name)
	}
	logger.Info("Policy loaded", "profiles", profiles, "interval", e.orders.Interval, "dryRun", e.orders.DryRun)
}

// fileSource reads the policy file anew for each cycle. Without a file, the orders are those of the built-in profiles.
type fileSource struct {
	*edits
	flags *policyFlags
}

func (s fileSource) Config(ctx context.Context) loop.Config {
	switch {
	case s.flags.file != "":
		text, err := s.flags.readFile()
		if err != nil {
			s.text, s.orders.Invalid = nil, err
			break
		}
		s.read(ctx, s.flags.fileName(), text, s.flags.options)
	case s.orders.Planner == nil:
		p, problems := s.flags.options.Expand()
		s.take(ctx, p, problems)
	}
	return s.orders
}

func (fileSource) Changed() <-chan struct{} { return nil }
