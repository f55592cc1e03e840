package kubevirtevictor

import (
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// checkQuota goes by the namespace's quotas. Where none is to be seen, as under an older role
// or an OpenShift cluster quota, a VM whose target pod was refused speaks for its neighbours.
func (e *evictor) checkQuota(c *framework.Cycle, pod *cluster.Pod) (refusals, waits []cluster.Reason) {
	view := c.View()
	if len(view.Quotas(pod.Namespace)) > 0 {
		return view.CheckQuotas(pod)
	}
	if e.rejected == nil {
		e.rejected = e.rejections(c)
	}
	if vm, ok := e.rejected[pod.Namespace]; ok {
		return []cluster.Reason{cluster.Because(cluster.QuotaExceeded, "a quota of its namespace, which cannot be read, has refused the target pod of VM %s", vm)}, nil
	}
	return nil, nil
}

// rejections names, by namespace, a VM whose migration a quota blocks, or blocked within the cooldown.
func (e *evictor) rejections(c *framework.Cycle) map[string]string {
	rejected := map[string]string{}
	for _, move := range c.PastMoves() {
		if move.Detail == cluster.QuotaRejection && (!move.Over() || c.Now().Sub(move.Ended) < e.args.MigrationCooldown.Duration) {
			rejected[move.Namespace] = move.VM
		}
	}
	for _, vm := range c.View().VMs() {
		if stall := vm.Stall(); stall != nil && stall.Reason.Code == cluster.QuotaExceeded {
			rejected[vm.Namespace] = vm.Name
		}
	}
	return rejected
}
