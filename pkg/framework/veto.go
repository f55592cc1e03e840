package framework

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Rank says how much a move matters. No move may worsen a concern of its own rank or above, so strategies cannot undo each other.
type Rank string

// The ranks, highest first.
const (
	// Must is for a pod that breaks a required rule, or whose node is being emptied. Only fit,
	// real memory and other pods' required affinity hold it back.
	Must Rank = "Must"
	// Contention is for a node whose workloads are kept waiting, by measured load. It makes no other node hot.
	Contention Rank = "Contention"
	// Should is for preferences, evenness and packing. It makes no node hot, and gives up no preference.
	Should Rank = "Should"
)

// noReturn is how long a workload is not sent back to a node that it left, unless it must move.
const noReturn = time.Hour

// vetting puts one move to one node after another, and keeps what is the same for all.
type vetting struct {
	c     *Cycle
	move  Move
	claim Claim
	// home is how well the pod's own node suits it, and best how well any could.
	home, best cluster.Preference
	left       []string
	// favourite is the last node found that the scheduler would prefer to a destination.
	favourite *cluster.Node
}

func (c *Cycle) newVetting(move Move, claim Claim) *vetting {
	view, pod := c.run.view, move.Pod
	v := &vetting{c: c, move: move, claim: claim, best: view.BestPreference(pod)}
	if move.Rank != Must && pod.Node() != nil {
		v.home, v.left = view.Preference(pod, pod.Node()), c.run.leftRecently(pod)
	}
	return v
}

// vetoes returns what speaks against a node that the pod fits.
func (v *vetting) vetoes(to *cluster.Node) []cluster.Reason {
	var reasons []cluster.Reason
	optional := v.move.Rank != Must && v.move.Pod.Node() != nil
	if optional {
		reasons = v.rankVetoes(to)
	}
	if !v.c.run.view.KeepsAffinity(v.move.Pod, to) {
		reasons = append(reasons, cluster.Because(cluster.PodAffinityUnmet, "the pods that its affinity asks for near %s are on their way out", to.Name))
	}
	move := v.move
	move.To = to
	for _, filter := range v.c.scope.destinationFilters {
		if filter.broken {
			reasons = appendSigned(reasons, pluginFailed(filter.config), filter.name)
		} else if filter.binds(v.c.scope, to) {
			caller := v.c.run.enter(filter.config)
			reasons = appendSigned(reasons, filter.plugin.FilterDestination(filter.cycle, move), filter.name)
			v.c.run.executing.Store(caller)
		}
	}
	if len(reasons) == 0 && optional && !v.claim.Aimed && v.findFavourite(v.c.run.view.Preference(move.Pod, to)) {
		return []cluster.Reason{cluster.Because(CodePassedOver, "the scheduler would choose %s over %s, for its taints or the pod's preferences", v.favourite.Name, to.Name)}
	}
	return reasons
}

// rankVetoes returns the concerns that a move under the rank of Must would worsen.
func (v *vetting) rankVetoes(to *cluster.Node) (reasons []cluster.Reason) {
	refuse := func(code cluster.Code, format string) {
		reasons = append(reasons, cluster.Because(code, format, to.Name))
	}
	if load, model := v.c.scope.loadOf(to, v.move.Pod); load.level == hot {
		refuse(CodeWouldOverheat, "with its load, %s would be over, or too near, its high bound")
		reasons[0].Plugin = model
	}
	if slices.Contains(v.left, to.Name) {
		refuse(CodeLeftRecently, "it left %s within the hour")
	}
	there := v.c.run.view.Preference(v.move.Pod, to)
	switch yields := v.move.Rank == Contention; {
	case there.Taints > v.home.Taints:
		refuse(CodeNodeAvoided, "%s has a PreferNoSchedule taint that it does not tolerate")
	case !yields && there.NodeAffinity < v.home.NodeAffinity:
		refuse(CodePreferenceLost, "its preferred node affinity favours its own node over %s")
	case !yields && there.PodAffinity < v.home.PodAffinity:
		refuse(CodePreferenceLost, "preferred pod affinity or anti-affinity, its own or a neighbour's, favours its own node over %s")
	case !yields && there.Skew > v.home.Skew:
		refuse(CodePreferenceLost, "its soft topology spread would be more uneven with it on %s")
	}
	return reasons
}

// findFavourite reports whether the pod fits a node that the scheduler would favour over one of this preference.
func (v *vetting) findFavourite(over cluster.Preference) bool {
	view, pod := v.c.run.view, v.move.Pod
	if over.Compare(v.best) >= 0 {
		return false
	}
	if v.favourite != nil && view.Preference(pod, v.favourite).Compare(over) > 0 {
		return true
	}
	if !v.claim.Live && v.home.Compare(over) > 0 && view.Fits(pod, pod.Node()) {
		v.favourite = pod.Node()
		return true
	}
	for node := range view.Candidates(pod, view.Nodes()) {
		if view.Preference(pod, node).Compare(over) > 0 && view.Fits(pod, node) {
			v.favourite = node
			return true
		}
	}
	return false
}

// leftRecently returns the nodes that a VM, or a pod's predecessors, left within noReturn.
func (r *run) leftRecently(pod *cluster.Pod) (left []string) {
	since := r.plan.Time.Add(-noReturn)
	if vm := pod.VM(); vm != nil {
		if end, ended := vm.MigrationEnd(); !ended || !end.After(since) {
			return nil
		}
		note := func(state *kubevirtv1.VirtualMachineInstanceMigrationState) {
			if state != nil && state.EndTimestamp != nil && !state.Failed {
				left = append(left, state.SourceNode)
			}
		}
		note(vm.Status.MigrationState)
		for _, migration := range vm.Migrations() {
			if state := migration.Status.MigrationState; state != nil && state.EndTimestamp != nil && state.EndTimestamp.After(since) {
				note(state)
			}
		}
		return left
	}
	if r.replaced == nil {
		r.replaced = map[types.UID]*cluster.PastMove{}
		for i := range r.plan.History.Moves {
			if move := &r.plan.History.Moves[i]; move.Replacement != "" && !move.Restart && move.Started.After(since) {
				r.replaced[move.Replacement] = move
			}
		}
	}
	for move := r.replaced[pod.UID]; move != nil && len(left) < len(r.replaced); move = r.replaced[move.UID] {
		left = append(left, move.From)
	}
	return left
}
