// Package nodeaffinity is RemovePodsViolatingNodeAffinity: it moves a pod off a node
// that its affinity no longer allows, or to one that it prefers.
package nodeaffinity

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"

	codeUnknownAffinityType cluster.Code = "UnknownAffinityType"
	codeNotPreferred        cluster.Code = "NotPreferred"
)

// pluginArgs configures RemovePodsViolatingNodeAffinity, which moves a pod off a node that its affinity no longer allows, or to one that it prefers.
type pluginArgs struct {
	strategy.Scope `json:",inline"`
	// NodeAffinityType lists the kinds of affinity to enforce, in order: requiredDuringSchedulingIgnoredDuringExecution,
	// preferredDuringSchedulingIgnoredDuringExecution, or both. It is required.
	NodeAffinityType []string `json:"nodeAffinityType"`
}

// Validate requires a kind of affinity. An unknown kind is only noted in each plan, since upstream accepts it.
func (a pluginArgs) Validate(path *field.Path) field.ErrorList {
	errs := a.Scope.Validate(path)
	if len(a.NodeAffinityType) == 0 {
		errs = append(errs, field.Required(path.Child("nodeAffinityType"), "list "+required+", "+preferred+" or both"))
	}
	return errs
}

// Plugin is RemovePodsViolatingNodeAffinity.
var Plugin = framework.Define("RemovePodsViolatingNodeAffinity", func(args pluginArgs) (plugin, error) {
	inScope, err := args.Matcher()
	return plugin{args.NodeAffinityType, inScope}, err
})

type plugin struct {
	kinds   []string
	inScope func(*cluster.Pod) bool
}

func (plugin) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (s plugin) Deschedule(_ context.Context, c *framework.Cycle) error {
	for _, kind := range s.kinds {
		switch kind {
		case required:
			strategy.Relocate(c, func(pod *cluster.Pod) bool { return s.misplaced(c, pod) }, "its node no longer matches its node affinity")
		case preferred:
			s.followPreferences(c)
		default:
			c.Note(cluster.Because(codeUnknownAffinityType, "nodeAffinityType %q has no effect: use %s or %s", kind, required, preferred))
		}
	}
	return nil
}

func (s plugin) misplaced(c *framework.Cycle, pod *cluster.Pod) bool {
	return pod.Affinity() != nil && strategy.ConstraintsOf(pod).NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil && s.inScope(pod) &&
		strategy.Breaks(c.View(), pod, cluster.NodeAffinityMismatch, cluster.NodeSelectorMismatch)
}

// Objections implements framework.Advisor, for a pod that would move only because it prefers another node.
func (s plugin) Objections(c *framework.Cycle, pod *cluster.Pod, to *cluster.Node) []cluster.Reason {
	if !slices.Contains(s.kinds, preferred) || pod.Node() == nil || !s.inScope(pod) || slices.Contains(s.kinds, required) && s.misplaced(c, pod) {
		return nil
	}
	view := c.View()
	if here, there := view.Preference(pod, pod.Node()).NodeAffinity, view.Preference(pod, to).NodeAffinity; prefersAnother(view, pod) && there == here {
		return []cluster.Reason{cluster.Because(codeNotPreferred, "preferred affinity scores it %d, as it does the pod's own node", there)}
	}
	return nil
}

func prefersAnother(view *cluster.View, pod *cluster.Pod) bool {
	return pod.Affinity() != nil && len(strategy.ConstraintsOf(pod).NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 &&
		view.Preference(pod, pod.Node()).NodeAffinity < view.BestPreference(pod).NodeAffinity
}

// followPreferences moves each pod to a node that its preferred affinity scores higher than its own.
func (s plugin) followPreferences(c *framework.Cycle) {
	view := c.View()
	var pods []*cluster.Pod
	for pod := range c.Pods() {
		if prefersAnother(view, pod) && s.inScope(pod) {
			pods = append(pods, pod)
		}
	}
	strategy.Sort(c, pods)
	for _, pod := range pods {
		if c.Full() || pod.Moving() {
			continue
		}
		here := view.Preference(pod, pod.Node()).NodeAffinity
		strategy.Send(c, framework.Move{Pod: pod, Rank: framework.Should, Reason: "it prefers another node"},
			framework.Search{Among: func(node *cluster.Node) bool { return view.Preference(pod, node).NodeAffinity > here }})
	}
}
