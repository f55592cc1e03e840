package upstream

import (
	"sigs.k8s.io/descheduler/pkg/framework/plugins/podlifetime"
	failed "sigs.k8s.io/descheduler/pkg/framework/plugins/removefailedpods"
	restarts "sigs.k8s.io/descheduler/pkg/framework/plugins/removepodshavingtoomanyrestarts"
	taints "sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodetaints"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// PodLifeTime is upstream's plugin that evicts pods by age and state, the oldest first.
var PodLifeTime = Define[*podlifetime.PodLifeTime, *podlifetime.PodLifeTimeArgs](Plugin{
	Name:       podlifetime.PluginName,
	New:        podlifetime.New,
	Default:    podlifetime.SetDefaults_PodLifeTimeArgs,
	Validate:   podlifetime.ValidatePodLifeTimeArgs,
	Needs:      cluster.Needs{Fields: cluster.StatusFields},
	reason:     "its age or state is one at which the policy ends a pod",
	onlyEvicts: true,
})

// RemoveFailedPods is upstream's plugin that clears away failed pods.
var RemoveFailedPods = Define[*failed.RemoveFailedPods, *failed.RemoveFailedPodsArgs](Plugin{
	Name:       failed.PluginName,
	New:        failed.New,
	Default:    failed.SetDefaults_RemoveFailedPodsArgs,
	Validate:   failed.ValidateRemoveFailedPodsArgs,
	Needs:      cluster.Needs{Fields: cluster.StatusFields},
	reason:     "it has failed",
	onlyEvicts: true,
})

// RemovePodsHavingTooManyRestarts is upstream's plugin that evicts pods whose containers keep restarting.
var RemovePodsHavingTooManyRestarts = Define[*restarts.RemovePodsHavingTooManyRestarts, *restarts.RemovePodsHavingTooManyRestartsArgs](Plugin{
	Name:       restarts.PluginName,
	New:        restarts.New,
	Default:    restarts.SetDefaults_RemovePodsHavingTooManyRestartsArgs,
	Validate:   restarts.ValidateRemovePodsHavingTooManyRestartsArgs,
	Needs:      cluster.Needs{Fields: cluster.StatusFields},
	reason:     "its containers have restarted too often",
	onlyEvicts: true,
})

// RemovePodsViolatingNodeTaints is upstream's plugin that evicts pods which do not tolerate their node's taints.
var RemovePodsViolatingNodeTaints = Define[*taints.RemovePodsViolatingNodeTaints, *taints.RemovePodsViolatingNodeTaintsArgs](Plugin{
	Name:       taints.PluginName,
	New:        taints.New,
	Default:    taints.SetDefaults_RemovePodsViolatingNodeTaintsArgs,
	Validate:   taints.ValidateRemovePodsViolatingNodeTaintsArgs,
	Needs:      cluster.Needs{Fields: cluster.CoreFields},
	Relocates:  true,
	reason:     "it does not tolerate a taint of its node",
	onlyEvicts: true,
	propose:    proposeOffTaint,
})

// proposeOffTaint treats a PreferNoSchedule taint as the preference that it is: the pod leaves only for a node with fewer.
func proposeOffTaint(c *framework.Cycle, move framework.Move) framework.Verdict {
	view, pod := c.View(), move.Pod
	if !pod.Active() || strategy.Breaks(view, pod, cluster.UntoleratedTaint) || len(c.Movable(pod).Refusals) > 0 {
		return c.Propose(move)
	}
	move.Rank = framework.Should
	here := view.Preference(pod, pod.Node()).Taints
	found := c.Place(move, framework.Search{Among: func(node *cluster.Node) bool { return view.Preference(pod, node).Taints < here }})
	if found.To == nil {
		reasons := strategy.WhyNowhere(move, found)
		c.Stay(pod, reasons...)
		return framework.Verdict{Reasons: reasons}
	}
	move.To = found.To
	return c.Propose(move)
}
