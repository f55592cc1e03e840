// Package podantiaffinity is RemovePodsViolatingInterPodAntiAffinity: it moves a pod
// away from the neighbours that its required anti-affinity rules out.
package podantiaffinity

import (
	"context"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// pluginArgs configures RemovePodsViolatingInterPodAntiAffinity, which moves a pod away from the neighbours that its required anti-affinity rules out.
type pluginArgs struct {
	strategy.Scope `json:",inline"`
}

// Plugin is RemovePodsViolatingInterPodAntiAffinity.
var Plugin = framework.Define("RemovePodsViolatingInterPodAntiAffinity", func(args pluginArgs) (plugin, error) {
	inScope, err := args.Matcher()
	return plugin{inScope}, err
})

type plugin struct {
	inScope func(*cluster.Pod) bool
}

func (plugin) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (s plugin) Deschedule(_ context.Context, c *framework.Cycle) error {
	strategy.Relocate(c, func(pod *cluster.Pod) bool {
		return pod.Affinity() != nil && len(strategy.ConstraintsOf(pod).PodAntiAffinity) > 0 &&
			s.inScope(pod) && c.View().BreaksAntiAffinity(pod)
	}, "its anti-affinity rules out a neighbour")
	return nil
}
