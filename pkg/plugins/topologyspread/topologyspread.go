// Package topologyspread is RemovePodsViolatingTopologySpreadConstraint: it moves pods
// from the fullest domains of a spread constraint until its skew is within bounds.
package topologyspread

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// pluginArgs configures RemovePodsViolatingTopologySpreadConstraint, which moves pods from the fullest domains of a spread constraint until its skew is within bounds.
type pluginArgs struct {
	strategy.Scope `json:",inline"`
	// Constraints lists the kinds of constraint to enforce: DoNotSchedule, which is the default, ScheduleAnyway, or both.
	Constraints []corev1.UnsatisfiableConstraintAction `json:"constraints,omitempty"`
	// TopologyBalanceNodeFit set to false lets one replica at a time be evicted for a DoNotSchedule constraint when the emptier
	// domain lacks only room, so that an autoscaler adds a node there. The default is true.
	TopologyBalanceNodeFit *bool `json:"topologyBalanceNodeFit,omitempty"`
}

// Default enforces hard constraints only.
func (a *pluginArgs) Default() {
	if len(a.Constraints) == 0 {
		a.Constraints = []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule}
	}
}

// Validate checks the scope and the kinds of constraint.
func (a *pluginArgs) Validate(path *field.Path) field.ErrorList {
	errs := a.Scope.Validate(path)
	known := []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule, corev1.ScheduleAnyway}
	for i, kind := range a.Constraints {
		if !slices.Contains(known, kind) {
			errs = append(errs, field.NotSupported(path.Child("constraints").Index(i), kind, known))
		}
	}
	return errs
}

// Plugin is RemovePodsViolatingTopologySpreadConstraint.
var Plugin = framework.Define("RemovePodsViolatingTopologySpreadConstraint", func(args pluginArgs) (plugin, error) {
	inScope, err := args.Matcher()
	return plugin{
		namespaces:        args.Namespaces,
		inScope:           inScope,
		evictsWithoutRoom: args.TopologyBalanceNodeFit != nil && !*args.TopologyBalanceNodeFit,
		hard:              slices.Contains(args.Constraints, corev1.DoNotSchedule),
		soft:              slices.Contains(args.Constraints, corev1.ScheduleAnyway),
	}, err
})

type plugin struct {
	namespaces                    *strategy.Namespaces
	inScope                       func(*cluster.Pod) bool
	hard, soft, evictsWithoutRoom bool
}

func (plugin) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (s plugin) Balance(_ context.Context, c *framework.Cycle) error {
	constrained := map[string][]*cluster.Pod{}
	for pod := range c.Pods() {
		if len(pod.SpreadConstraints()) > 0 && strategy.Settled(pod) && s.namespaces.Has(pod.Namespace) {
			constrained[pod.Namespace] = append(constrained[pod.Namespace], pod)
		}
	}
	counts := counter{view: c.View(), numberings: map[string]*numbering{}, topologies: map[topologyKey]*topology{}}
	unsettled := strategy.FindUnsettled(c)
	for _, namespace := range slices.Sorted(maps.Keys(constrained)) {
		l := leveller{c: c, unsettled: unsettled, evictsWithoutRoom: s.evictsWithoutRoom, tallies: counts.tallies(constrained[namespace], s.soft, s.inScope)}
		if s.hard {
			l.levelAll(true)
		}
		if s.soft {
			l.levelAll(false)
		}
		if c.Full() {
			break
		}
	}
	return nil
}
