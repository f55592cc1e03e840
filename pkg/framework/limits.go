package framework

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Limit says which cap a move ran into, so that a strategy can tell what is still worth proposing.
type Limit string

// The limits.
const (
	CycleLimit     Limit = "cycle"
	NodeLimit      Limit = "node"
	NamespaceLimit Limit = "namespace"
	WorkloadLimit  Limit = "workload"
	// EvictorLimit is an evictor's own, such as KubeVirt's parallel migrations.
	EvictorLimit Limit = "evictor"
)

// tally counts the moves in flight and the accepted moves.
type tally struct {
	total      uint
	nodes      map[string]uint
	namespaces map[string]uint
	workloads  map[*cluster.Workload]uint
	unready    map[*cluster.Workload]uint
	budgets    map[*policyv1.PodDisruptionBudget]int32
	replicas   map[*cluster.Workload]*cluster.Replicas
	// missing counts each workload's evicted pods that were not recreated. It is nil until it is first needed.
	missing map[types.UID]uint
}

func (r *run) countFlights() {
	r.tally = tally{
		nodes:      map[string]uint{},
		namespaces: map[string]uint{},
		workloads:  map[*cluster.Workload]uint{},
		unready:    map[*cluster.Workload]uint{},
		budgets:    map[*policyv1.PodDisruptionBudget]int32{},
		replicas:   map[*cluster.Workload]*cluster.Replicas{},
	}
	for _, flight := range r.view.Flights() {
		r.tally.count(flight.Pod)
	}
}

func (t *tally) count(pod *cluster.Pod) {
	t.total++
	t.nodes[pod.Spec.NodeName]++
	t.namespaces[pod.Namespace]++
	t.workloads[pod.Workload()]++
}

func (t *tally) uncount(pod *cluster.Pod) {
	t.total--
	t.nodes[pod.Spec.NodeName]--
	t.namespaces[pod.Namespace]--
	t.workloads[pod.Workload()]--
}

func (r *run) limitVerdict(pod *cluster.Pod) Verdict {
	p, t := r.planner.policy, &r.tally
	reached := func(count uint, limit *uint) bool { return limit != nil && count >= *limit }
	refuse := func(limit Limit, code cluster.Code, field string, value *uint) Verdict {
		return Verdict{Limit: limit, Reasons: []cluster.Reason{cluster.Because(code, "%s (%d) is reached", field, *value)}}
	}
	switch {
	case reached(t.total, p.MaxNoOfPodsToEvictTotal):
		return refuse(CycleLimit, CodeCycleLimit, "maxNoOfPodsToEvictTotal", p.MaxNoOfPodsToEvictTotal)
	case pod.Spec.NodeName != "" && reached(t.nodes[pod.Spec.NodeName], p.MaxNoOfPodsToEvictPerNode):
		return refuse(NodeLimit, CodeNodeLimit, "maxNoOfPodsToEvictPerNode", p.MaxNoOfPodsToEvictPerNode)
	case reached(t.namespaces[pod.Namespace], p.MaxNoOfPodsToEvictPerNamespace):
		return refuse(NamespaceLimit, CodeNamespaceLimit, "maxNoOfPodsToEvictPerNamespace", p.MaxNoOfPodsToEvictPerNamespace)
	case p.MaxNoOfPodsToEvictPerWorkload != nil && pod.Active() && reached(r.disturbed(pod), p.MaxNoOfPodsToEvictPerWorkload):
		verdict := refuse(WorkloadLimit, CodeWorkloadLimit, "maxNoOfPodsToEvictPerWorkload", p.MaxNoOfPodsToEvictPerWorkload)
		if missing := t.missing[pod.Workload().UID]; missing > 0 {
			verdict.Reasons[0] = cluster.Because(CodeWorkloadLimit, "%s: its owner has not recreated %d of the pods that were evicted", verdict.Reasons[0], missing)
		}
		return verdict
	}
	return Verdict{}
}

// disturbed counts the replicas that stand against moving one more. Unready ones do not stand
// against a pod that is unready itself, or a workload that crashes throughout could never recover.
func (r *run) disturbed(pod *cluster.Pod) uint {
	t, workload := &r.tally, pod.Workload()
	if t.missing == nil {
		t.missing = r.notRecreated()
	}
	if !pod.Ready() {
		return t.workloads[workload] + t.missing[workload.UID]
	}
	unready, known := t.unready[workload]
	if !known {
		var starting, terminating uint
		for _, replica := range workload.Pods {
			switch {
			case !replica.Active() || replica.Moving():
			case replica.Terminating():
				terminating++
			case !replica.Ready():
				starting++
			}
		}
		// A terminating pod and its replacement, starting or yet to be made, are one missing replica.
		unready = max(starting+t.missing[workload.UID], terminating)
		t.unready[workload] = unready
	}
	return t.workloads[workload] + unready
}
