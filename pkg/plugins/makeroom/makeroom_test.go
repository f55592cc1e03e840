package makeroom_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

const (
	evictor = "{name: DefaultEvictor, args: {evictLocalStoragePods: true}}"
	room    = "- {name: room, pluginConfig: [" + evictor + "], plugins: {balance: {enabled: [MakeRoom]}}}\n"
	// balance would send VMs to whichever node is emptiest, and leave sends them off tainted nodes.
	balance = "- {name: balance, plugins: {balance: {enabled: [LowNodeUtilization]}}, pluginConfig: [" + evictor +
		", {name: LowNodeUtilization, args: {thresholds: {cpu: 30}, targetThresholds: {cpu: 60}}}]}\n"
	leave = "- {name: leave, plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}, pluginConfig: [" + evictor + "]}\n"
)

// world is a cluster of nodes with 100Gi each.
type world struct {
	*ft.Cluster
	vms map[string]ft.VM
}

// newWorld gives node "a" VMs of the first sizes in GiB, named a0 onwards, node "b" the next, and so on.
func newWorld(sizes ...[]int) *world {
	w := &world{Cluster: ft.NewCluster(), vms: map[string]ft.VM{}}
	for n, vms := range sizes {
		node := w.AddNode(string(rune('a' + n))).Name
		for i, size := range vms {
			w.add(fmt.Sprint(node, i), node, size)
		}
	}
	return w
}

func (w *world) add(name, node string, size int, options ...ft.PodOption) ft.VM {
	w.vms[name] = w.AddVM(name, node, append([]ft.PodOption{ft.Requesting("100m", fmt.Sprint(size, "Gi"))}, options...)...)
	return w.vms[name]
}

func (w *world) pending(name string, size int, options ...ft.PodOption) ft.VM {
	vm := w.add(name, "", size, options...)
	vm.VMI.Status.Phase = kubevirtv1.Scheduling
	vm.Pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}}
	return vm
}

func (w *world) pin(names ...string) {
	for _, name := range names {
		w.vms[name].VMI.Status.Conditions[0].Status = corev1.ConditionFalse
	}
}

func (w *world) plan(t *testing.T, profiles string) ft.Result {
	t.Helper()
	return w.Plan(t, ft.Planner(t, plugins.Builtin(), "profiles:\n"+profiles))
}

func (w *world) carryOut(plan ft.Result) {
	for _, move := range plan.Moves {
		w.vms[move.VM].Pod.Spec.NodeName, w.vms[move.VM].VMI.Status.NodeName = move.To, move.To
	}
}

func (w *world) mostFree() (most int64) {
	for _, node := range cluster.NewView(&w.Snapshot).Nodes() {
		most = max(most, node.Allocatable(corev1.ResourceMemory)-node.Requested(corev1.ResourceMemory))
	}
	return most >> 30
}

func TestTheCheapestSetOfVMsMakesRoom(t *testing.T) {
	for name, test := range map[string]struct {
		nodes  [][]int
		pinned []string
		need   int
		want   []string
	}{
		"one that is just large enough":      {nodes: [][]int{{32, 16, 8, 4}, {60}}, need: 48, want: []string{"a2"}},
		"one large before two small":         {nodes: [][]int{{40, 8, 8}, {40, 16}, {60}}, need: 60, want: []string{"b1"}},
		"two small if the large cannot move": {nodes: [][]int{{40, 8, 8}, {40, 16}, {60}}, pinned: []string{"a0", "b0", "b1", "c0"}, need: 60, want: []string{"a1", "a2"}},
		"packed tightly if spreading fails":  {nodes: [][]int{{50, 10, 8, 8}, {84}, {90}}, pinned: []string{"a0"}, need: 50, want: []string{"a1", "a2", "a3"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(test.nodes...)
			w.pin(test.pinned...)
			w.pending("sap", test.need)
			plan := w.plan(t, room)
			if len(test.want) > 2 {
				// KubeVirt runs two migrations off a node at a time.
				w.carryOut(plan)
				plan.Moves = append(plan.Moves, w.plan(t, room).Moves...)
			}
			plan.WantMoved(t, test.want...)
			plan.WantStay(t, "sap", "MakingRoom")
		})
	}
}

func TestNothingMovesUnlessThatLetsTheVMStart(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*world, ft.VM)
		want []cluster.Code
	}{
		"too little can move":    {func(w *world, _ ft.VM) { w.pin("a0", "a1", "b0", "b1") }, []cluster.Code{"CannotMakeRoom", "NotMigratable"}},
		"the cluster is full":    {func(w *world, _ ft.VM) { w.add("more", "b", 39) }, []cluster.Code{"CannotMakeRoom", "NoNodeFits"}},
		"it selects no node":     {func(_ *world, sap ft.VM) { sap.Pod.Spec.NodeSelector["gpu"] = "yes" }, []cluster.Code{"CannotMakeRoom"}},
		"no node is that large":  {func(_ *world, sap ft.VM) { ft.Requesting("11", "60Gi")(sap.Pod) }, []cluster.Code{"CannotMakeRoom"}},
		"it fits already":        {func(w *world, _ ft.VM) { w.AddNode("new") }, []cluster.Code{"MakingRoom"}},
		"room is on its way":     {func(w *world, _ ft.VM) { w.AddMigration(w.vms["a0"], "b") }, []cluster.Code{"MakingRoom"}},
		"a VM is shutting down":  {func(w *world, _ ft.VM) { w.vms["a0"].Pod.DeletionTimestamp = &w.vms["a0"].Pod.CreationTimestamp }, []cluster.Code{"MakingRoom"}},
		"the scheduler preempts": {edit: func(_ *world, sap ft.VM) { sap.Pod.Status.NominatedNodeName = "a" }},
		"it has not been tried":  {edit: func(_ *world, sap ft.VM) { sap.Pod.Status.Conditions = nil }},
		"it is being deleted":    {edit: func(_ *world, sap ft.VM) { sap.VMI.DeletionTimestamp = &sap.VMI.CreationTimestamp }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld([]int{28, 28, 4}, []int{28, 28, 4})
			sap := w.pending("sap", 60)
			if len(w.plan(t, room).Moves) != 1 {
				t.Fatal("one move should make room before the change")
			}
			test.edit(w, sap)
			plan := w.plan(t, room)
			plan.WantMoved(t)
			if got := plan.Codes("sap"); !slices.Equal(got, test.want) {
				t.Errorf("the reasons are %v, want %v", got, test.want)
			}
		})
	}
}

// busyWorld has a node "b" that is hot by CPU, and a node "a" that is cold, off which four VMs must move for "sap".
func busyWorld() *world {
	w := newWorld([]int{40, 5, 5, 5, 5}, []int{55}, []int{60})
	w.pin("a0", "b0", "c0")
	w.AddPod("filler", "c", ft.Requesting("4", "1Mi"))
	for _, name := range []string{"busy-0", "busy-1"} {
		w.add(name, "b", 5, ft.Requesting("3500m", "5Gi"))
	}
	return w
}

func TestRoomIsMadeAcrossCyclesAndNoOtherStrategyRefillsIt(t *testing.T) {
	const policy = balance + room + "maxNoOfPodsToEvictPerNode: 1"
	w := busyWorld()
	if plan := w.plan(t, policy); len(plan.Moves) != 1 || plan.Moves[0].To != "a" {
		t.Fatalf("with no pending VM, the balancer should send one to a: %v", plan.Moves)
	}
	w.pending("sap", 60)
	var moved []string
	for range 6 {
		plan := w.plan(t, policy)
		moved = append(moved, plan.Moved()...)
		w.carryOut(plan)
	}
	if slices.Sort(moved); !slices.Equal(moved, []string{"a1", "a2", "a3", "a4"}) || w.mostFree() < 60 {
		t.Errorf("moved %v, which frees %dGi", moved, w.mostFree())
	}
}

func TestMovesInFlightCountTowardTheRoom(t *testing.T) {
	w := busyWorld()
	w.pending("sap", 50)
	w.AddMigration(w.vms["a3"], "c")
	w.plan(t, balance+room).WantMoved(t, "a1")
}

func TestReservedRoomIsSharedOnlyWithWhatLeavesEnoughOrHasNowhereElse(t *testing.T) {
	for name, test := range map[string]struct {
		size, onC  int
		antiAffine bool
		want       string
	}{
		"it leaves enough":           {size: 10, onC: 70, want: "a"},
		"it would take the room":     {size: 20, onC: 70, want: "c"},
		"it might repel the VM":      {size: 10, onC: 70, antiAffine: true, want: "c"},
		"it must, and fits no other": {size: 20, onC: 90, want: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld([]int{30}, []int{test.size}, []int{test.onC})
			w.Node("b").Spec.Taints = []corev1.Taint{{Key: "leave", Effect: corev1.TaintEffectNoSchedule}}
			if test.antiAffine {
				w.vms["b0"].VMI.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname}},
				}}
			}
			w.pending("sap", 60)
			if plan := w.plan(t, leave+room); len(plan.Moves) == 0 || plan.Moves[0].To != test.want {
				t.Errorf("want b0 to go to %s: %v %v", test.want, plan.Moves, plan.Stays)
			}
		})
	}
}

func TestEachPendingVMGetsRoomOfItsOwnTheMostUrgentFirst(t *testing.T) {
	w := newWorld([]int{40, 10}, []int{40, 10}, []int{70})
	w.pending("low", 60)
	w.pending("urgent", 60, ft.WithPriority(10))
	w.plan(t, room).WantMoved(t, "a1", "b1")

	plan := w.plan(t, room+"maxNoOfPodsToEvictTotal: 1")
	if len(plan.Moves) != 1 || plan.Moves[0].Reason != "it makes room for default/urgent, which is Pending" {
		t.Errorf("moves: %v", plan.Moves)
	}
}

func TestAPreferenceGivesWayOnlyIfNoOtherSetWillDo(t *testing.T) {
	w := newWorld([]int{30, 10, 14}, []int{70})
	w.pin("a0")
	w.vms["a1"].VMI.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}},
		}}},
	}}
	w.pending("sap", 55)
	w.plan(t, room).WantMoved(t, "a2")
	w.pin("a2")
	plan := w.plan(t, room)
	if plan.WantMoved(t, "a1"); plan.Moves[0].Rank != framework.Contention {
		t.Errorf("the rank is %s", plan.Moves[0].Rank)
	}
}

// fewestMoves tries every way to send some of one node's VMs to the others.
func fewestMoves(vms, free []int, short int) int {
	if short <= 0 {
		return 0
	}
	if len(vms) == 0 {
		return math.MaxInt32
	}
	fewest := fewestMoves(vms[1:], free, short)
	for i := range free {
		if free[i] -= vms[0]; free[i] >= 0 {
			fewest = min(fewest, 1+fewestMoves(vms[1:], free, short-vms[0]))
		}
		free[i] += vms[0]
	}
	return fewest
}

func TestOnRandomClustersRoomIsMadeWhollyOrNotAtAll(t *testing.T) {
	var possible, made int
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		sizes, free := make([][]int, 4), []int{100, 100, 100, 100}
		for n := range sizes {
			for target := 10 + r.IntN(25); free[n] > target; {
				size := min(4+r.IntN(20), free[n])
				sizes[n], free[n] = append(sizes[n], size), free[n]-size
			}
		}
		w, need := newWorld(sizes...), slices.Max(free)+1+r.IntN(40)
		w.pending("sap", need)
		fewest := math.MaxInt32
		for n := range sizes {
			fewest = min(fewest, fewestMoves(sizes[n], slices.Delete(slices.Clone(free), n, n+1), need-free[n]))
		}
		moves := 0
		for range 4 {
			plan := w.plan(t, room)
			moves += len(plan.Moves)
			w.carryOut(plan)
		}
		// A move costs from 1.2 to 1.9 here, so the cheapest set may have one more than the fewest.
		if moves > 0 && (w.mostFree() < int64(need) || moves > fewest+1) {
			t.Errorf("seed %d: %d moves, where %d would do, free %dGi of %dGi", seed, moves, fewest, w.mostFree(), need)
		}
		if fewest < math.MaxInt32 {
			possible, made = possible+1, made+min(moves, 1)
		}
	}
	if t.Logf("room was made in %d of the %d clusters where it can be", made, possible); possible < 100 || made*100 < possible*95 {
		t.Fail()
	}
}
