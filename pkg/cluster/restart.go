package cluster

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Settle changes the view as if the moves in flight were over. One with no known destination is called off. It is for the framework.
func (v *View) Settle() {
	for _, flight := range v.flights {
		if flight.To == nil {
			v.relocate(flight.Pod, flight.From, false)
		}
	}
	for _, node := range v.nodes {
		for _, pod := range node.leaving {
			pod.book(-1)
			pod.left = nil
			pod.book(1)
		}
		node.leaving = nil
	}
	v.flights, v.changed = nil, append(v.changed, v.nodes...)
}

// Lose changes the view as if a node had failed: it is not ready, and its pods are gone. It returns the workloads that would
// start again elsewhere, for which Fit then speaks of a restart and not of a migration. Like Suppose, it is for the framework.
func (v *View) Lose(node *Node) (workloads []*Pod, undo func()) {
	ready := v.readyRule().admitted
	wasReady, pods := ready.has(node), node.pods
	ready.put(node, false)
	v.lost++
	type former struct {
		next     *successor
		requests resources
	}
	before := make([]former, len(pods))
	for i, pod := range pods {
		before[i] = former{pod.next, pod.requests}
		pod.book(-1)
		pod.node = nil
		if !pod.Restarts() {
			continue
		}
		if workloads = append(workloads, pod); pod.vm != nil {
			pod.next = cached(&v.restarts, pod, func() *successor { return v.restartOf(pod) })
			pod.requests = pod.next.requests
		}
	}
	node.pods, v.changed = nil, append(v.changed, node)
	return workloads, func() {
		for i, pod := range pods {
			if pod.vm != nil {
				pod.next, pod.requests = before[i].next, before[i].requests
			}
			pod.node = node
			pod.book(1)
		}
		node.pods, v.changed = pods, append(v.changed, node)
		ready.put(node, wasReady)
		v.lost--
	}
}

// Restarts reports whether the pod is a workload that needs a place on another node if its own is lost.
func (p *Pod) Restarts() bool {
	return p.active && !p.terminating && !p.attachment && !p.BelongsToNode()
}

// restartOf returns the launcher that KubeVirt would build to start a VM again. Unlike
// a target, it is not tied to the processor that the guest has seen, and it needs the VM's own state volume.
func (v *View) restartOf(launcher *Pod) *successor {
	template, cpu := v.launcherTemplate(launcher)
	if state := v.replacedClaim(launcher); state != nil {
		template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: state.Name},
		}})
	}
	next := &successor{requests: v.targetRequests(launcher)}
	v.constrain(next, template)
	next.rules = append(next.rules, v.guestCPURule(nil, &cpu))
	return next
}

// unreachable is the taint that a lost node gets.
var unreachable = corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}

// leastAmongReady returns the count of the emptiest domain that has a ready node, for a spread that ignores the others.
func (q *question) leastAmongReady(s *spread) int32 {
	ready := q.view.readyRule().admitted
	least, domains := int32(math.MaxInt32), int32(0)
	for d, nodes := range s.topology.nodes {
		if slices.ContainsFunc(nodes, func(node *Node) bool { return ready.has(node) && s.within.has(node) }) {
			least, domains = min(least, q.podCount(s.tally, domain(d)).all), domains+1
		}
	}
	if domains < max(1, s.minDomains) {
		return 0
	}
	return least
}
