package plugins_test

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// dispute is a pod that one implementation moves and the other does not.
type dispute struct {
	*trial
	start *cluster.View
	pod   *cluster.Pod
	// step is the place of its move in our plan, or -1.
	step int
}

// difference is a row of docs/migrating.md, with the test for a dispute that it accounts for.
type difference struct {
	name     string
	explains func(dispute) bool
}

func (d dispute) is(name string) bool { return strings.HasSuffix(d.name, name) }

func (d dispute) nodeFit() bool { return strings.Contains(d.evictorArgs, "nodeFit") }

// at returns the cluster and the pod after so many of our moves.
func (d dispute) at(moves int) (*cluster.View, *cluster.Pod) {
	view := d.after(moves)
	return view, view.Pod(d.pod.Namespace, d.pod.Name)
}

// ever reports whether something holds at any point of our plan.
func (d dispute) ever(holds func(*cluster.View, *cluster.Pod) bool) bool {
	for moves := range len(d.moves) + 1 {
		if holds(d.at(moves)) {
			return true
		}
	}
	return false
}

func (d dispute) misplaced(view *cluster.View, pod *cluster.Pod) bool {
	misplaced, _ := d.goal(d.start, view, pod)
	return misplaced
}

func fitsOneOf(view *cluster.View, pod *cluster.Pod, wanted func(*cluster.Node) bool) bool {
	return slices.ContainsFunc(view.Nodes(), func(node *cluster.Node) bool { return node != pod.Node() && wanted(node) && view.Fits(pod, node) })
}

// preferred reports whether a node suits a pod's soft rules as well as its own does, and the scheduler would choose no other over it.
func preferred(view *cluster.View, pod *cluster.Pod, to *cluster.Node) bool {
	here, there := view.Preference(pod, pod.Node()), view.Preference(pod, to)
	return there.NodeAffinity >= here.NodeAffinity && there.Skew <= here.Skew && !slices.ContainsFunc(view.Nodes(), func(other *cluster.Node) bool {
		return view.Preference(pod, other).Compare(there) > 0 && view.Fits(pod, other)
	})
}

// canEmpty reports whether all of a node's workloads may be evicted, and find a place together on fuller nodes that are in use.
func (d dispute) canEmpty(view *cluster.View, node *cluster.Node) bool {
	workload := func(pod *cluster.Pod) bool { return pod.Active() && !pod.Terminating() && !pod.BelongsToNode() }
	fullestFirst := slices.SortedStableFunc(slices.Values(view.Nodes()), func(a, b *cluster.Node) int { return int(lasting(d.start, b) - lasting(d.start, a)) })
	for _, pod := range slices.Backward(node.Pods()) {
		if !workload(pod) {
			continue
		}
		_, fuller := d.goal(d.start, view, pod)
		i := slices.IndexFunc(fullestFirst, func(to *cluster.Node) bool {
			inUse := lasting(d.start, to) > lowBound || slices.ContainsFunc(to.Pods(), workload)
			return to != node && inUse && fuller(to) && view.Fits(pod, to) && preferred(view, pod, to)
		})
		blocked := slices.ContainsFunc(view.Budgets(pod), func(b *policyv1.PodDisruptionBudget) bool { return b.Status.DisruptionsAllowed == 0 })
		if i < 0 || blocked || !d.peer.Filter(pod.Pod) || !d.peer.PreEvictionFilter(pod.Pod) || optsOut(dispute{trial: d.trial, pod: pod}) {
			return false
		}
		view.Assume(pod, fullestFirst[i], false)
	}
	return true
}

func optsOut(d dispute) bool {
	value, annotated := d.pod.Annotations[evictAnnotation]
	_, prefersNot := d.pod.Annotations[preferNoAnnotation]
	_, mirror := d.pod.Annotations[corev1.MirrorPodAnnotationKey]
	return annotated && (value == "false" || mirror || d.pod.Terminating() || prefersNot && strings.Contains(d.evictorArgs, "Mandatory"))
}

// justified is what every move of ours must be, whatever upstream does: of a pod that upstream's
// DefaultEvictor lets go and, for a placement strategy, from a wrong node to a better one that it fits.
func (d dispute) justified() bool {
	if !d.peer.Filter(d.pod.Pod) || !d.nodeFit() && !d.peer.PreEvictionFilter(d.pod.Pod) {
		return false
	}
	if d.goal == nil {
		return true
	}
	view, pod := d.at(d.step)
	to := view.Node(d.moves[d.step].To)
	misplaced, better := d.goal(d.start, view, pod)
	if to == nil && strings.Contains(d.args, "topologyBalanceNodeFit: false") {
		return misplaced && !fitsOneOf(view, pod, anywhere) && !d.outOfScope(pod)
	}
	return misplaced && to != nil && better(to) && view.Fits(pod, to) && !d.outOfScope(pod)
}

func (d dispute) outOfScope(pod *cluster.Pod) bool {
	return (strings.Contains(d.args, "include: [default]") || strings.Contains(d.args, "exclude: [other]")) && pod.Namespace != "default" ||
		strings.Contains(d.args, "tier: web") && pod.Labels["tier"] != "web" ||
		strings.Contains(d.args, "excludeOwnerKinds: [Job]") && pod.Workload().Kind == "Job"
}

// neighbours are the pods that bear on whether this one is misplaced.
func (d dispute) neighbours() []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(d.start.Pods()), func(other *cluster.Pod) bool {
		switch {
		case other == d.pod || !other.Active():
			return true
		case d.is("AntiAffinity"):
			return !clashes(d.start, d.pod, other)
		case d.is("Utilization"):
			return other.Node() != d.pod.Node()
		default:
			return d.is("NodeAffinity") || other.Labels["app"] != d.pod.Labels["app"]
		}
	})
}

var (
	namespaceSelector = difference{"Anti-affinity across namespaces", func(d dispute) bool {
		terms := antiAffinityTerms(d.pod)
		return d.is("AntiAffinity") && len(terms) > 0 && terms[0].NamespaceSelector != nil && (d.step >= 0 || !d.misplaced(d.start, d.pod))
	}}
	everyPodCounts = difference{"Every pod counts", func(d dispute) bool {
		return d.goal != nil && !d.is("Utilization") && (d.step >= 0 || !d.misplaced(d.start, d.pod)) &&
			slices.ContainsFunc(d.neighbours(), func(other *cluster.Pod) bool {
				return !other.Terminating() && (d.outOfScope(other) || !d.peer.Filter(other.Pod) || !d.peer.PreEvictionFilter(other.Pod))
			})
	}}
	terminatingPods = difference{"Terminating pods do not count", func(d dispute) bool {
		switch {
		case d.is("HighNodeUtilization") && d.step >= 0:
			// A node is under-used only without them, which changes the sources, the destinations and their count.
			return slices.ContainsFunc(d.start.Nodes(), func(node *cluster.Node) bool {
				return lasting(d.start, node) <= lowBound && requested(d.start, node) > lowBound
			})
		case d.goal == nil || d.step < 0 && d.misplaced(d.start, d.pod):
			return false
		case d.step >= 0 && d.is("LowNodeUtilization"):
			to := d.start.Node(d.moves[d.step].To)
			return lasting(d.start, to) < requested(d.start, to)
		default:
			return slices.ContainsFunc(d.neighbours(), (*cluster.Pod).Terminating)
		}
	}}
)

// spared accounts for the pods that only upstream evicts.
var spared = []difference{
	{"An opt-out beats an opt-in", optsOut},
	{"A soft taint is a preference", func(d dispute) bool {
		return strings.Contains(d.args, "includePreferNoSchedule") && d.ever(func(view *cluster.View, pod *cluster.Pod) bool {
			tolerated := !slices.ContainsFunc(view.Fit(pod, pod.Node()), func(r cluster.Reason) bool { return r.Code == cluster.UntoleratedTaint })
			return tolerated && !fitsOneOf(view, pod, func(to *cluster.Node) bool {
				return view.Preference(pod, to).Taints < view.Preference(pod, pod.Node()).Taints && preferred(view, pod, to)
			})
		})
	}},
	{"Fit is the scheduler's", func(d dispute) bool {
		return d.goal == nil && d.nodeFit() && !fitsOneOf(d.start, d.pod, anywhere)
	}},
	{"Room is reserved", func(d dispute) bool {
		return d.goal == nil && d.nodeFit() && d.ever(func(view *cluster.View, pod *cluster.Pod) bool { return !fitsOneOf(view, pod, anywhere) })
	}},
	{"Only to a better node", func(d dispute) bool {
		return d.goal != nil && d.ever(func(view *cluster.View, pod *cluster.Pod) bool {
			misplaced, better := d.goal(d.start, view, pod)
			return misplaced && !fitsOneOf(view, pod, better)
		})
	}},
	{"Finished pods are no replicas", func(d dispute) bool {
		return strings.Contains(d.evictorArgs, "minReplicas") && d.pod.Active() &&
			slices.ContainsFunc(d.pod.Workload().Pods, func(other *cluster.Pod) bool { return !other.Active() || other.Terminating() })
	}},
	{"Nowhere to go", func(d dispute) bool {
		return d.goal == nil && d.ever(func(view *cluster.View, pod *cluster.Pod) bool {
			return !fitsOneOf(view, pod, anywhere) && !view.Fits(pod, pod.Node())
		})
	}},
	{"Preferences hold", func(d dispute) bool {
		return d.goal != nil && d.ever(func(view *cluster.View, pod *cluster.Pod) bool {
			misplaced, better := d.goal(d.start, view, pod)
			return misplaced && !fitsOneOf(view, pod, func(to *cluster.Node) bool { return better(to) && preferred(view, pod, to) })
		})
	}},
	{"Packing empties a node wholly", func(d dispute) bool {
		return d.is("HighNodeUtilization") && (d.pod.BelongsToNode() || d.ever(func(view *cluster.View, pod *cluster.Pod) bool { return !d.canEmpty(view, pod.Node()) }))
	}},
	{"Which pod moves", func(d dispute) bool {
		return d.goal != nil && d.misplaced(d.start, d.pod) && d.ever(func(view *cluster.View, pod *cluster.Pod) bool { return !d.misplaced(view, pod) })
	}},
	{"Under-used nodes may receive", func(d dispute) bool {
		view, _ := d.at(len(d.moves))
		return d.is("HighNodeUtilization") && slices.ContainsFunc(view.Node(d.pod.Spec.NodeName).Pods(), (*cluster.Pod).Moving)
	}},
	namespaceSelector,
	terminatingPods,
	everyPodCounts,
	{"Skew is the scheduler's", func(d dispute) bool { return d.is("SpreadConstraint") && !d.misplaced(d.start, d.pod) }},
}

// added accounts for the pods that only we move, all of them justified.
var added = []difference{
	{"Finished pods need no fit", func(d dispute) bool { return d.nodeFit() && !d.pod.Active() }},
	{"Room is reserved", func(d dispute) bool {
		// Our earlier moves made the room that upstream did not find.
		view, pod := d.at(d.step)
		return fitsOneOf(view, pod, anywhere) && !fitsOneOf(d.start, d.pod, anywhere) && (d.goal != nil || d.nodeFit())
	}},
	{"Fit is the scheduler's", func(d dispute) bool {
		return d.nodeFit() && !d.peer.PreEvictionFilter(d.pod.Pod) && fitsOneOf(d.start, d.pod, anywhere)
	}},
	namespaceSelector,
	{"Which pod moves", func(d dispute) bool {
		return d.goal != nil && !d.is("HighNodeUtilization") &&
			slices.ContainsFunc(d.neighbours(), func(other *cluster.Pod) bool { return d.peer.evicted.Has(other.String()) })
	}},
	{"Under-used nodes may receive", func(d dispute) bool {
		return d.is("HighNodeUtilization") && lasting(d.start, d.start.Node(d.moves[d.step].To)) <= lowBound
	}},
	terminatingPods,
	everyPodCounts,
	{"Room is judged node by node", func(d dispute) bool {
		// Upstream stops once the destinations' summed room is spent, and skips any that has a soft taint.
		if !d.is("Utilization") {
			return false
		}
		to := d.start.Node(d.moves[d.step].To)
		return len(to.Spec.Taints) > 0 || d.summedRoom() <= 0
	}},
	{"Skew is the scheduler's", func(d dispute) bool { return d.is("SpreadConstraint") }},
}

// summedRoom is what upstream believes its destinations have left after its evictions.
func (d dispute) summedRoom() (room int64) {
	for _, node := range d.start.Nodes() {
		switch used := requested(d.start, node); {
		case node.Spec.Unschedulable:
		case d.is("LowNodeUtilization") && used <= lowBound:
			room += highBound - used
		case d.is("HighNodeUtilization") && used > lowBound:
			room += node.Allocatable(corev1.ResourceCPU) - used
		}
	}
	for _, pod := range d.start.Pods() {
		if d.peer.evicted.Has(pod.String()) {
			room -= pod.Request(corev1.ResourceCPU)
		}
	}
	return room
}
