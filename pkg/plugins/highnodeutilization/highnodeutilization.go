// Package highnodeutilization is HighNodeUtilization: it packs the pods of
// under-used nodes onto fuller ones, so that an autoscaler can remove the empty nodes.
package highnodeutilization

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

const (
	onlyThresholdingResources = "OnlyThresholdingResources"

	codeEmptierNode  cluster.Code = "EmptierNode"
	codeCannotEmpty  cluster.Code = "CannotEmpty"
	codeKeptEmpty    cluster.Code = "KeptEmpty"
	codeFewUnderUsed cluster.Code = "FewUnderUsedNodes"
)

// pluginArgs configures HighNodeUtilization, which packs the pods of under-used nodes onto fuller ones.
type pluginArgs struct {
	// Thresholds gives percentages of allocatable. A node is under-used if its requests are at or under all of them.
	Thresholds strategy.Percentages `json:"thresholds"`
	// NumberOfNodes is how many under-used nodes are tolerated. Nothing moves until there are more.
	NumberOfNodes int `json:"numberOfNodes,omitempty"`
	// EvictionModes may hold OnlyThresholdingResources, to move only pods that request a resource named in thresholds.
	EvictionModes []string `json:"evictionModes,omitempty"`
	// EvictableNamespaces names the namespaces whose pods count as load but are never moved.
	EvictableNamespaces *strategy.EvictableNamespaces `json:"evictableNamespaces,omitempty"`
}

// Validate checks the thresholds, the modes and the namespaces.
func (a pluginArgs) Validate(path *field.Path) field.ErrorList {
	errs := append(a.Thresholds.Validate(path.Child("thresholds")), a.EvictableNamespaces.Validate(path.Child("evictableNamespaces"))...)
	for i, mode := range a.EvictionModes {
		if mode != onlyThresholdingResources {
			errs = append(errs, field.NotSupported(path.Child("evictionModes").Index(i), mode, []string{onlyThresholdingResources}))
		}
	}
	return errs
}

// Plugin is HighNodeUtilization.
var Plugin = framework.Define("HighNodeUtilization", func(args pluginArgs) (*plugin, error) {
	return &plugin{args: args, resources: args.Thresholds.Resources()}, nil
})

type plugin struct {
	args      pluginArgs
	resources []corev1.ResourceName
}

func (*plugin) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

// standing is a node's place in the order that pods only ever climb, which is why packing comes to rest.
type standing struct {
	node      *cluster.Node
	underUsed bool
	// fill is the sum of the thresholded resources' percentages.
	fill float64
}

func (s *plugin) standingOf(node *cluster.Node) standing {
	st := standing{node: node, underUsed: true}
	for _, name := range s.resources {
		requested := node.Requested(name)
		// A node that the last cycle emptied must not look full while its pods shut down.
		for _, pod := range node.Pods() {
			if pod.Terminating() && pod.Active() {
				requested -= pod.Request(name)
			}
		}
		var percent float64
		if allocatable := node.Allocatable(name); allocatable > 0 {
			percent = 100 * float64(requested) / float64(allocatable)
		}
		st.fill += percent
		st.underUsed = st.underUsed && percent <= s.args.Thresholds[name]
	}
	return st
}

func fullestFirst(a, b standing) int {
	switch {
	case a.underUsed == b.underUsed:
		return cmp.Or(cmp.Compare(b.fill, a.fill), cmp.Compare(a.node.Name, b.node.Name))
	case b.underUsed:
		return -1
	default:
		return 1
	}
}

func (s *plugin) Balance(_ context.Context, c *framework.Cycle) error {
	nodes := c.Nodes()
	standings := make([]standing, len(nodes))
	underUsed := 0
	for i, node := range nodes {
		if standings[i] = s.standingOf(node); standings[i].underUsed {
			underUsed++
		}
	}
	if 0 < underUsed && underUsed <= s.args.NumberOfNodes {
		c.Note(cluster.Because(codeFewUnderUsed, "%d nodes are under-used, and numberOfNodes tolerates %d", underUsed, s.args.NumberOfNodes))
		return nil
	}
	slices.SortFunc(standings, fullestFirst)
	for i := range standings {
		nodes[i] = standings[i].node
	}

	// Limits may stretch the emptying of a node over several cycles, so whether it can be emptied is asked without them.
	var stays []stay
	moves := c.Simulate(func() {
		for i := len(nodes) - 1; i > 0 && standings[i].underUsed; i-- {
			stays = append(stays, s.empty(c, nodes[i], nodes[:i])...)
		}
	})
	for _, stay := range stays {
		c.Stay(stay.pod, stay.reasons...)
	}
	for _, move := range moves {
		if move.With == "" {
			c.Propose(packing(c.View().Pod(move.Namespace, move.Pod), c.View().Node(move.To)))
		}
	}
	return nil
}

func packing(pod *cluster.Pod, to *cluster.Node) framework.Move {
	return framework.Move{Pod: pod, To: to, Rank: framework.Should, Reason: "its node is under-used"}
}

type stay struct {
	pod     *cluster.Pod
	reasons []cluster.Reason
}

// empty moves all of a node's workloads to the fuller nodes, or none, and then says why each stays.
func (s *plugin) empty(c *framework.Cycle, node *cluster.Node, fuller []*cluster.Node) (stays []stay) {
	pods := s.workloads(node)
	// A node that is being filled is not emptied too.
	if slices.ContainsFunc(pods, (*cluster.Pod).Moving) {
		return nil
	}
	strategy.Sort(c, pods)
	emptied := c.Try(func() bool {
		for _, pod := range pods {
			if pod.Moving() {
				continue
			}
			if reasons := s.pack(c, pod, fuller); len(reasons) > 0 {
				stays = append(stays, stay{pod, reasons})
			}
		}
		// A pod that could not go by itself may have been brought along by another.
		stays = slices.DeleteFunc(stays, func(s stay) bool { return s.pod.Moving() })
		return len(stays) == 0
	})
	if emptied {
		return nil
	}
	blocked := []cluster.Reason{cluster.Because(codeCannotEmpty, "its node is under-used, but cannot be emptied, since %s stays", stays[0].pod.String())}
	for _, pod := range pods {
		if !slices.ContainsFunc(stays, func(s stay) bool { return s.pod == pod }) {
			stays = append(stays, stay{pod, blocked})
		}
	}
	return stays
}

// pack proposes a pod's move to the fullest node that can take it, or says why there is none.
func (s *plugin) pack(c *framework.Cycle, pod *cluster.Pod, fuller []*cluster.Node) []cluster.Reason {
	if s.args.EvictableNamespaces.Excludes(pod.Namespace) {
		return []cluster.Reason{cluster.Because(strategy.CodeNamespaceExcluded, "evictableNamespaces excludes its namespace")}
	}
	if refusals := c.Movable(pod).Refusals; len(refusals) > 0 {
		return refusals
	}
	move := packing(pod, nil)
	found := c.Place(move, framework.Search{Order: fuller})
	if found.To == nil {
		return strategy.WhyNowhere(move, found)
	}
	return c.Propose(packing(pod, found.To)).Reasons
}

// workloads returns the pods that must leave for a node to count as empty.
func (s *plugin) workloads(node *cluster.Node) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, pod := range node.Pods() {
		if strategy.Present(pod) && !pod.BelongsToNode() && !pod.IsAttachment() && (len(s.args.EvictionModes) == 0 || s.requestsThresholded(pod)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// FilterDestination keeps a node that is empty so, for all but the moves that outrank packing.
func (s *plugin) FilterDestination(_ *framework.Cycle, move framework.Move) []cluster.Reason {
	if move.Rank == framework.Should && s.standingOf(move.To).underUsed && len(s.workloads(move.To)) == 0 {
		return []cluster.Reason{cluster.Because(codeKeptEmpty, "%s is empty, and packing keeps it so", move.To.Name)}
	}
	return nil
}

func (s *plugin) requestsThresholded(pod *cluster.Pod) bool {
	return slices.ContainsFunc(s.resources, func(name corev1.ResourceName) bool {
		return name != corev1.ResourcePods && pod.Request(name) > 0
	})
}

func (s *plugin) Objections(_ *framework.Cycle, pod *cluster.Pod, to *cluster.Node) []cluster.Reason {
	if pod.Node() != nil && fullestFirst(s.standingOf(to), s.standingOf(pod.Node())) > 0 {
		return []cluster.Reason{cluster.Because(codeEmptierNode, "the node is no fuller than the pod's own")}
	}
	return nil
}
