// Package duplicates is RemoveDuplicates: it spreads a workload's replicas
// so that no node holds more than its even share.
package duplicates

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

const codeHasItsShare cluster.Code = "HasItsShare"

// pluginArgs configures RemoveDuplicates, which spreads a workload's replicas so that no node holds more than its even share.
type pluginArgs struct {
	// Namespaces narrows the pods that may be moved by their namespace.
	Namespaces *strategy.Namespaces `json:"namespaces,omitempty"`
	// ExcludeOwnerKinds leaves alone the pods with an owner of one of these kinds. A Deployment's pods are owned by a ReplicaSet.
	ExcludeOwnerKinds []string `json:"excludeOwnerKinds,omitempty"`
}

// Validate checks the namespaces.
func (a pluginArgs) Validate(path *field.Path) field.ErrorList {
	return a.Namespaces.Validate(path.Child("namespaces"))
}

// Plugin is RemoveDuplicates.
var Plugin = framework.Define("RemoveDuplicates", func(args pluginArgs) (*plugin, error) {
	return &plugin{args: args, shares: map[replicaSet]int{}}, nil
})

type plugin struct {
	args   pluginArgs
	shares map[replicaSet]int
	// selected are the cycle's nodes, and schedulable those that are not cordoned. They are found when first needed.
	selected, schedulable *cluster.Pool
}

func (*plugin) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.ImageFields} }

func (s *plugin) Balance(_ context.Context, c *framework.Cycle) error {
	unsettled := strategy.FindUnsettled(c)
	for _, workload := range s.doubledUp(c) {
		for _, replicas := range s.byImages(c, workload) {
			if !c.Full() {
				s.spread(c, replicas, unsettled)
			}
		}
	}
	return nil
}

// doubledUp returns the workloads in scope that have two pods on one node.
func (s *plugin) doubledUp(c *framework.Cycle) []*cluster.Workload {
	var found []*cluster.Workload
	listed, onNode := map[*cluster.Workload]bool{}, map[*cluster.Workload]bool{}
	for _, node := range c.Nodes() {
		clear(onNode)
		for _, pod := range node.Pods() {
			workload := pod.Workload()
			if len(workload.Pods) < 2 {
				continue
			}
			// The launchers of one VM are not replicas.
			if onNode[workload] && !listed[workload] && !pod.IsLauncher() && s.args.Namespaces.Has(pod.Namespace) {
				listed[workload] = true
				found = append(found, workload)
			}
			onNode[workload] = true
		}
	}
	return found
}

// byImages splits a workload into its sets of replicas: one owner may run pods that do different jobs.
func (s *plugin) byImages(c *framework.Cycle, workload *cluster.Workload) [][]*cluster.Pod {
	if s.selected == nil {
		s.selected = new(c.View().PoolOf(c.Nodes()))
		s.schedulable = new(c.View().PoolOf(slices.DeleteFunc(c.Nodes(), func(node *cluster.Node) bool { return node.Spec.Unschedulable })))
	}
	excluded := func(owner metav1.OwnerReference) bool { return slices.Contains(s.args.ExcludeOwnerKinds, owner.Kind) }
	var sets [][]*cluster.Pod
	places := map[string]int{}
	for _, pod := range workload.Pods {
		counts := strategy.Present(pod) && s.selected.Has(pod.Node()) || strategy.Awaited(pod)
		if !counts || slices.ContainsFunc(pod.OwnerReferences, excluded) {
			continue
		}
		key := imagesOf(pod)
		if _, known := places[key]; !known {
			places[key] = len(sets)
			sets = append(sets, nil)
		}
		sets[places[key]] = append(sets[places[key]], pod)
	}
	return sets
}

func imagesOf(pod *cluster.Pod) string {
	images := make([]string, 0, 4)
	for i := range pod.Spec.Containers {
		images = append(images, pod.Spec.Containers[i].Image)
	}
	slices.Sort(images)
	return strings.Join(images, " ")
}

// spread moves replicas from nodes that hold more than their share to nodes that hold less.
func (s *plugin) spread(c *framework.Cycle, replicas []*cluster.Pod, unsettled strategy.Unsettled) {
	held := map[*cluster.Node]int{}
	for _, pod := range replicas {
		if strategy.Present(pod) {
			held[pod.Node()]++
		}
	}
	size := len(replicas)
	doubled := slices.DeleteFunc(replicas, func(pod *cluster.Pod) bool { return !strategy.Settled(pod) || held[pod.Node()] < 2 })
	if len(doubled) == 0 {
		return
	}
	strategy.Sort(c, doubled)
	share := s.share(c, doubled[0], size)
	search := framework.Search{Among: func(node *cluster.Node) bool { return held[node] < share }}
	for _, pod := range doubled {
		from := pod.Node()
		if held[from] <= share || c.Full() || unsettled.Holds(c, pod) {
			continue
		}
		move := framework.Move{Pod: pod, Rank: framework.Should, Reason: "its node holds more than its share of the replicas"}
		if to := strategy.Send(c, move, search); to != nil {
			held[from]--
			held[to]++
		}
	}
}

// share returns the most of so many replicas that one node should hold, by the nodes that they belong on, full or not.
func (s *plugin) share(c *framework.Cycle, pod *cluster.Pod, replicas int) int {
	nodes := max(1, strategy.ConstraintsOf(pod).Pool(c.View(), true, true).And(*s.schedulable).Len())
	return (replicas + nodes - 1) / nodes
}

// replicaSet is the pods of one workload that run the same images.
type replicaSet struct {
	workload *cluster.Workload
	images   string
}

// FilterDestination keeps other strategies from making the duplicates that this one would have to undo.
func (s *plugin) FilterDestination(c *framework.Cycle, move framework.Move) []cluster.Reason {
	pod, workload := move.Pod, move.Pod.Workload()
	if move.Rank != framework.Should || pod.IsLauncher() || !s.args.Namespaces.Has(pod.Namespace) {
		return nil
	}
	held := 0
	for _, other := range move.To.Pods() {
		if other.Workload() == workload && strategy.Present(other) && imagesOf(other) == imagesOf(pod) {
			held++
		}
	}
	if held == 0 {
		return nil
	}
	set := replicaSet{workload, imagesOf(pod)}
	if _, known := s.shares[set]; !known {
		s.shares[set] = 0
		for _, replicas := range s.byImages(c, workload) {
			s.shares[replicaSet{workload, imagesOf(replicas[0])}] = s.share(c, replicas[0], len(replicas))
		}
	}
	if share := s.shares[set]; share > 0 && held >= share {
		return []cluster.Reason{cluster.Because(codeHasItsShare, "%s holds %d of the replicas, and a node's share is %d", move.To.Name, held, share)}
	}
	return nil
}
