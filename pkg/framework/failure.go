package framework

import (
	"errors"
	"fmt"
	"slices"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Fail is for a filter or an evictor that cannot reach a verdict. It returns the reasons to refuse
// the pod with, and adds the plugin to the plan's Failures, once a cycle, so that it is logged and counted.
func (c *Cycle) Fail(err error) []cluster.Reason {
	c.run.fail(c.caller(), err)
	return []cluster.Reason{cluster.Because(CodePluginFailed, "%s gave no verdict: %v", c.caller().name, err)}
}

func (r *run) fail(c *config, err error) {
	if !slices.ContainsFunc(r.plan.Failures, func(f Failure) bool { return f.Profile == c.profile.name && f.Plugin == c.name }) {
		r.plan.Failures = append(r.plan.Failures, Failure{Profile: c.profile.name, Plugin: c.name, Message: err.Error()})
	}
}

// buildFor builds a plugin, unless the snapshot lacks something that it declared. To a plugin,
// objects that are missing look like objects that do not exist, and a filter would let every pod go.
func (c *config) buildFor(view *cluster.View) (plugin, error) {
	for _, kind := range c.needs.Resources {
		resource := cluster.ResourceOf(kind)
		if reason, unreadable := view.Unreadable(resource); unreadable {
			return nil, errors.New(reason.String())
		}
		if _, held := view.Snapshot().Extra[resource]; !held {
			return nil, fmt.Errorf("it needs %s, which the snapshot lacks", resource)
		}
	}
	for _, key := range c.needs.Annotations {
		if slices.Contains(view.Snapshot().MissingAnnotations, key) {
			return nil, fmt.Errorf("it reads the annotation %s, which the snapshot was saved without", key)
		}
	}
	return c.build()
}
