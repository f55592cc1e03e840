package app

import (
	"cmp"
	"context"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/run/openshift"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// discover adds to the options what an OpenShift cluster offers the built-in profiles. A command that
// has a cluster calls it before it loads the policy. It asks nothing for a policy that is written out in full.
func (f *policyFlags) discover(ctx context.Context, config *rest.Config) error {
	if f.file != "" {
		text, err := f.readFile()
		if err != nil {
			return err
		}
		p, _ := f.options.Read(f.file, text)
		if p == nil {
			return nil
		}
		if _, isResource := p.Settings(); !isResource {
			return nil
		}
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	f.options, err = openshift.Discover(ctx, client, openshift.ServiceCAFile, f.options)
	return err
}

// intervalWithoutCluster checks a policy as far as that takes no discovery, and returns its own interval, or 0.
func (f *policyFlags) intervalWithoutCluster(registry framework.Registry) (time.Duration, error) {
	trial := *f
	trial.assumePrometheus()
	planner, problems, err := trial.load(registry)
	if planner == nil {
		return 0, cmp.Or(err, problems.Err())
	}
	settings, _ := planner.Policy().Settings()
	return settings.Interval, nil
}
