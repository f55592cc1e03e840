package plugins_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

var convergenceSeeds = flag.Uint64("convergence-seeds", 400, "how many random clusters each set of strategies must come to rest on")

// drawWorld returns a few nodes with VMs and replicas that lie where chance put them, whatever their rules say.
func drawWorld(d dice) *world {
	w := newWorld()
	for i := range 3 + d.IntN(4) {
		node := w.AddNode(fmt.Sprint("n", i))
		node.Labels[corev1.LabelTopologyZone] = fmt.Sprint("z", i%pick(d, 2, 3))
		if d.oneIn(2) {
			node.Labels["fast"] = "yes"
		}
		if d.oneIn(10) {
			node.Spec.Taints = []corev1.Taint{{Key: "retired", Effect: corev1.TaintEffectNoSchedule}}
		}
		node.Spec.Unschedulable = d.oneIn(15)
	}
	apps := 3 + d.IntN(6)
	for i := range apps {
		name := fmt.Sprint("w", i)
		r, target := pick(d, noRule, noRule, noRule, mustAvoid, mustJoin, mustRunOn, mustSpread, shouldAvoid, shouldJoin, shouldRunOn, shouldSpread), name
		if r == mustJoin || r == shouldJoin {
			target = fmt.Sprint("w", (i+1+d.IntN(apps-1))%apps)
		}
		nodes := make([]string, 1+d.IntN(4))
		for j := range nodes {
			nodes[j] = w.Nodes[min(d.IntN(len(w.Nodes)), d.IntN(len(w.Nodes)))].Name
		}
		requests, cores := ft.Requesting(pick(d, "300m", "700m", "1500m"), "2Gi"), 0.1+2*d.Float64()*d.Float64()
		if d.oneIn(2) {
			w.addReplicas(name, nodes, cores, r, target, requests)
			continue
		}
		for j, node := range nodes {
			vm := w.addVM(fmt.Sprint(name, "-", j), node, cores, r, target, requests)
			if _, memory := w.use(node); memory < 0.4 {
				vm.gibibytes = pick(d, 2.0, 8, 30)
			}
		}
	}
	return w
}

// drawPolicy returns some of the strategies that move workloads for where they are, in any order, in one profile or two.
func drawPolicy(d dice) (all []enabled, text string) {
	balancer := pick(d, byRequests, byUse, byMeanUse, byHistory)
	for _, s := range []enabled{nodeTaints, nodeAffinity, antiAffinity, affinityRules, duplicates, topologySpread, packing, balancer} {
		if !d.oneIn(3) {
			all = append(all, s)
		}
	}
	d.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	profiles := [][]enabled{slices.Clone(all)}
	if cut := d.IntN(len(all) + 1); d.oneIn(2) {
		profiles = [][]enabled{slices.Clone(all[:cut]), slices.Clone(all[cut:])}
	}
	for i := range profiles {
		if slices.Contains(profiles[i], balancer) && d.oneIn(2) {
			profiles[i] = append(profiles[i], softTaints)
		}
	}
	return all, pick(d, "", "maxNoOfPodsToEvictTotal: 3\n") + policyOf(profiles...)
}

func (w *world) count(keep func(*workload) bool) (n int) {
	for _, l := range w.workloads {
		if l.node() != "" && keep(l) {
			n++
		}
	}
	return n
}

func (w *world) requested(node string) (millicores int64) {
	for _, l := range w.workloads {
		if l.node() == node {
			millicores += l.pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
	}
	return millicores
}

// skew returns by how much an app's spread over the zones exceeds 1. A pending replica can only go to the emptiest.
func (w *world) skew(app string) int {
	counts := map[string]int{}
	for _, node := range w.Nodes {
		counts[node.Labels[corev1.LabelTopologyZone]] += w.count(func(l *workload) bool { return l.app == app && l.node() == node.Name })
	}
	sizes := slices.Collect(maps.Values(counts))
	for _, l := range w.workloads {
		if l.app == app && l.node() == "" {
			sizes[slices.Index(sizes, slices.Min(sizes))]++
		}
	}
	return max(0, slices.Max(sizes)-slices.Min(sizes)-1)
}

// concerns measures how badly each concern of a rank or above is met, from the workloads alone. More is worse.
func (w *world) concerns(rank framework.Rank, strategies []enabled) map[string]float64 {
	measured := slices.Contains(strategies, byUse) || slices.Contains(strategies, byMeanUse) || slices.Contains(strategies, byHistory)
	c := map[string]float64{}
	for _, node := range w.Nodes {
		name := node.Name
		cpu, memory := w.use(name)
		c["requests on "+name] = max(0, float64(w.requested(name)-10_000))
		if measured {
			c["real memory on "+name] = max(0, memory-1)
		}
		if rank != framework.Must && slices.Contains(strategies, byUse) {
			c["use on "+name] = max(0, cpu-0.6)
		}
		if rank != framework.Must && slices.Contains(strategies, byHistory) {
			// A node that is a little contended may take more, but no move may fill it.
			c["starvation on "+name] = max(0, cpu-1)
		}
		if rank != framework.Must && slices.Contains(strategies, byRequests) {
			c["evenness on "+name] = max(0, float64(w.requested(name)-6000))
		}
		if rank == framework.Should && slices.Contains(strategies, packing) && w.requested(name) > 0 {
			c["nodes in use"]++
		}
	}
	for _, l := range w.workloads {
		if l.node() != "" {
			w.addRuleConcerns(c, l, rank == framework.Should, slices.Contains(strategies, duplicates))
		}
	}
	return c
}

func (w *world) addRuleConcerns(c map[string]float64, l *workload, preferred, duplicates bool) {
	node := w.Node(l.node())
	near := float64(w.count(func(other *workload) bool { return other != l && other.app == l.target && other.node() == node.Name }))
	slow := float64(1 - len(node.Labels["fast"])/len("yes"))
	c["taints of "+l.name] = float64(len(slices.DeleteFunc(slices.Clone(node.Spec.Taints), cluster.IsSoftTaint)))
	own := string(l.rule) + " of " + l.name
	switch l.rule {
	case mustAvoid:
		c[own] = near
	case mustJoin:
		c[own] = max(0, 1-near)
	case mustRunOn:
		c[own] = slow
	case mustSpread:
		c[own] = float64(w.skew(l.app))
	}
	if !preferred {
		return
	}
	switch l.rule {
	case shouldAvoid:
		c["preferred pod affinity"] += near
	case shouldJoin:
		c["preferred pod affinity"] -= near
	case shouldRunOn:
		c[own] = slow
	case shouldSpread:
		c[own] = float64(w.skew(l.app))
	}
	if !duplicates || l.vm != nil {
		return
	}
	open := len(slices.DeleteFunc(slices.Clone(w.Nodes), func(n *corev1.Node) bool {
		return n.Spec.Unschedulable || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return !cluster.IsSoftTaint(t) }) ||
			l.rule == mustRunOn && n.Labels["fast"] == ""
	}))
	replicas := len(slices.DeleteFunc(slices.Clone(w.workloads), func(other *workload) bool { return other.app != l.app }))
	share := (replicas + open - 1) / max(open, 1)
	here := w.count(func(other *workload) bool { return other.app == l.app && other.node() == node.Name })
	c["duplicates of "+l.app] += float64(max(0, here-share)) / float64(here)
}

func (w *world) writeTaints(changes []framework.TaintChange) {
	for _, change := range changes {
		spec := &w.Node(change.Node).Spec
		spec.Taints = slices.DeleteFunc(spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(change.Remove, taint.Key) })
		for _, key := range change.Add {
			spec.Taints = append(spec.Taints, corev1.Taint{Key: key, Value: cluster.SoftTaintValue, Effect: corev1.TaintEffectPreferNoSchedule})
		}
	}
}

// record leaves the traces that a move does: KubeVirt's migration object, or our own history of an eviction.
func (w *world) record(l *workload, move framework.PlannedMove) {
	if l.vm == nil {
		l.pod.UID += "+"
		w.History.Moves = append(w.History.Moves, cluster.PastMove{
			MoveRef: move.MoveRef, State: cluster.Succeeded, Started: w.Time, Ended: w.Time, Landed: move.To, Replacement: l.pod.UID,
		})
		return
	}
	migration := fixture.Migration(l.vm.VMI, fmt.Sprint("m", len(w.Migrations)), w.Time)
	now := new(metav1.NewTime(w.Time))
	state := &kubevirtv1.VirtualMachineInstanceMigrationState{SourceNode: move.From, TargetNode: move.To, StartTimestamp: now, EndTimestamp: now, Completed: true}
	migration.Status.Phase, migration.Status.MigrationState, l.vm.VMI.Status.MigrationState = kubevirtv1.MigrationSucceeded, state, state
	w.Migrations = append(w.Migrations, migration)
}

// settle plans and carries out until the plan is empty, checks each move or group on the way, and returns how many there were of each rank.
// Unless it is to remember, each cycle sees only where the workloads are.
func settle(t *testing.T, seed uint64, remember bool) map[framework.Rank]int {
	d := newDice(seed)
	w := drawWorld(d)
	strategies, text := drawPolicy(d)
	for _, l := range w.workloads {
		l.nightly = pick(d, 0, 0, 0, 3.0)
	}
	planner := ft.Planner(t, plugins.Builtin(), text)
	ranks, left := map[framework.Rank]int{}, map[*workload][]string{}
	var story []string
	for cycle := 0; ; cycle++ {
		plan := w.plan(t, planner)
		if len(plan.Moves)+len(plan.Taints) == 0 {
			return ranks
		}
		if cycle == 30 {
			t.Fatalf("seed %d: still moving after %v", seed, story)
		}
		w.writeTaints(plan.Taints)
		for moves := plan.Moves; len(moves) > 0; {
			size := 1
			for size < len(moves) && moves[size].With != "" {
				size++
			}
			rank := moves[0].Rank
			before := w.concerns(rank, strategies)
			for _, move := range moves[:size] {
				l := w.workloadOf(move)
				story = append(story, fmt.Sprintf("%d: %s(%s) %s>%s by %s;", cycle, l.name, l.rule, move.From, move.To, move.Plugin))
				if remember && slices.Contains(left[l], move.To) {
					t.Errorf("seed %d: %s returns to %s: %v", seed, l.name, move.To, story)
				}
				left[l] = append(left[l], move.From)
				l.moveTo(move.To)
				if remember {
					w.record(l, move)
				}
			}
			for concern, after := range w.concerns(rank, strategies) {
				if after > before[concern]+1e-9 {
					t.Errorf("seed %d: a move of rank %s worsens %s: %v", seed, rank, concern, story)
				}
			}
			ranks[rank]++
			moves = moves[size:]
		}
		w.Time = w.Time.Add(3 * time.Minute)
	}
}

func TestAnySetOfStrategiesComesToRestWithoutUndoingAMove(t *testing.T) {
	total := map[framework.Rank]int{}
	for seed := range *convergenceSeeds {
		// What is remembered lapses, so the strategies must come to rest without it too.
		settle(t, seed, false)
		for rank, moves := range settle(t, seed, true) {
			total[rank] += moves
		}
	}
	t.Log(total)
	for _, rank := range []framework.Rank{framework.Must, framework.Contention, framework.Should} {
		if total[rank] == 0 {
			t.Errorf("no move had the rank %s, so the clusters do not test it", rank)
		}
	}
}
