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
	failure := Failure{Profile: c.scope.name, Plugin: c.plugin, Message: err.Error()}
	if caller := c.run.executing.Load(); caller != nil {
		failure.Plugin = caller.name
	}
	if !slices.ContainsFunc(c.run.plan.Failures, func(f Failure) bool { return f.Profile == failure.Profile && f.Plugin == failure.Plugin }) {
		c.run.plan.Failures = append(c.run.plan.Failures, failure)
	}
	return []cluster.Reason{cluster.Because(CodePluginFailed, "%s gave no verdict: %v", failure.Plugin, err)}
}

// buildFor builds a plugin, unless the snapshot lacks something that it declared. To a plugin,
// objects that are missing look like objects that do not exist, and a filter would let every pod go.
func (c *config) buildFor(view *cluster.View) (plugin, error) {
	for _, kind := range c.needs.Resources {
		resource := cluster.Resource(kind.GroupResource().String())
		if reason, unreadable := view.Unreadable(resource); unreadable {
			return nil, errors.New(reason.String())
		}
		if _, held := view.Snapshot().Extra[resource]; !held {
			return nil, fmt.Errorf("it needs %s, which the snapshot lacks", resource)
		}
	}
	return c.build()
}
