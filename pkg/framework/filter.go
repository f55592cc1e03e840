package framework

import (
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Movable returns how a pod would be moved. The claim's Refusals hold every reason why it may not be
// moved at all: the framework's own, the Filter plugins' and its evictor's. Propose asks again, so
// a strategy needs this only to choose among pods.
func (c *Cycle) Movable(pod *cluster.Pod) Claim {
	claim, _ := c.movable(pod)
	return claim
}

func (c *Cycle) movable(pod *cluster.Pod) (_ Claim, evictor string) {
	claim, evictor := c.claim(pod)
	claim.Refusals = append(c.askAll(c.ownRefusals(pod), FilterPoint, pod), claim.Refusals...)
	return claim, evictor
}

// ownRefusals holds the rules that no policy can lift.
func (c *Cycle) ownRefusals(pod *cluster.Pod) []cluster.Reason {
	reasons := c.automationRefusals(pod)
	if pod.Moving() {
		reasons = append(reasons, cluster.Because(CodeAlreadyMoving, "it is being moved already"))
	} else if pod.Spec.NodeName != "" && !c.scope.selected[pod.Node()] {
		reasons = append(reasons, cluster.Because(CodeNodeNotSelected, "the profile does not select its node"))
	}
	if c.run.tooFewNodes != nil && pod.Active() {
		reasons = append(reasons, *c.run.tooFewNodes)
	}
	if pod.IsAttachment() && pod.Active() {
		reasons = append(reasons, cluster.Because(CodeAttachmentPod, "it holds a VM's hotplugged volumes, and moves with that VM"))
	}
	if !pod.Active() && c.point == BalancePoint {
		reasons = append(reasons, cluster.Because(CodeFinished, "it has finished, so moving it balances nothing"))
	}
	if c.point == MaintenancePoint {
		// Back-offs do not keep a node from being emptied.
		if node := pod.Node(); c.leader == nil && !pod.Moving() && node != nil && !node.Spec.Unschedulable {
			reasons = append(reasons, cluster.Because(CodeStale, "%s is not cordoned", node.Name))
		}
	} else if len(c.run.backoffs) > 0 {
		for _, key := range [...]backoffKey{{uid: pod.UID}, {uid: identityOfPod(pod)}, namespaceKey(pod.Namespace)} {
			if backoff, ok := c.run.backoffs[key]; ok {
				return append(reasons, backoffReason(CodeResting, backoff))
			}
		}
	}
	return reasons
}

func backoffReason(code cluster.Code, backoff cluster.Rest) cluster.Reason {
	return cluster.Because(code, "it is in back-off until %s: %s", backoff.Until.UTC().Format(time.RFC3339), backoff.Why)
}

func (c *Cycle) askAll(reasons []cluster.Reason, point Point, pod *cluster.Pod) []cluster.Reason {
	for _, filter := range c.scope.at[point] {
		reasons = appendSigned(reasons, c.ask(filter, point, pod), filter.name)
	}
	return reasons
}

// ask puts a pod to one filter. A filter that broke refuses all.
func (c *Cycle) ask(filter *config, point Point, pod *cluster.Pod) []cluster.Reason {
	built := c.run.instances[filter]
	var reasons []cluster.Reason
	caller := c.run.enter(filter)
	if f, ok := built.(Filter); ok && point == FilterPoint {
		reasons = f.Filter(c, pod)
	} else if f, ok := built.(PreEvictionFilter); ok {
		reasons = f.PreEvictionFilter(c, pod)
	} else {
		reasons = pluginFailed(filter)
	}
	c.run.executing.Store(caller)
	return reasons
}

func pluginFailed(c *config) []cluster.Reason {
	return []cluster.Reason{cluster.Because(CodePluginFailed, "%s failed in this cycle, so its verdict is not known", c.name)}
}

// claim finds the pod's evictor. Only a live claim counts for a pod that runs a VM.
func (c *Cycle) claim(pod *cluster.Pod) (_ Claim, evictor string) {
	runsVM := pod.IsLauncher() && pod.Active()
	if runsVM && pod.VM() == nil {
		reason, unreadable := c.run.view.Unreadable(cluster.VMIs)
		if !unreadable {
			reason = cluster.Because(CodeVMUnknown, "it runs a VM whose VMI was not found")
		}
		return Claim{Refusals: []cluster.Reason{reason}}, ""
	}
	for _, candidate := range c.scope.at[EvictPoint] {
		built, ok := c.run.instances[candidate].(Evictor)
		if !ok {
			return Claim{Refusals: pluginFailed(candidate)}, candidate.name
		}
		caller := c.run.enter(candidate)
		claim, claimed := built.Claim(c, pod)
		c.run.executing.Store(caller)
		if !claimed || runsVM && !claim.Live && len(claim.Refusals) == 0 {
			continue
		}
		claim.Refusals = appendSigned(nil, claim.Refusals, candidate.name)
		if len(claim.Refusals) == 0 {
			claim.Refusals = c.restartRefusals(pod, claim)
		}
		claim.Waits = appendSigned(nil, claim.Waits, candidate.name)
		if node := pod.Node(); claim.Live && node != nil && !node.Ready() {
			claim.Refusals = append(claim.Refusals, cluster.Because(CodeSourceNotReady, "its node is not ready, so it cannot be moved live"))
		}
		return claim, candidate.name
	}
	if runsVM {
		return Claim{Refusals: []cluster.Reason{cluster.Because(CodeVMUnclaimed, "it runs a VM, and no evictor of this profile migrates VMs")}}, ""
	}
	return Claim{Action: cluster.Evict}, EvictionAPI
}
