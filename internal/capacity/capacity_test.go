package capacity_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/capacity"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const zone = corev1.LabelTopologyZone

// world is a cluster of nodes with 10 cores and 100Gi each.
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
			w.vms[fmt.Sprint(node, i)] = w.AddVM(fmt.Sprint(node, i), node, gib(size))
		}
	}
	return w
}

func gib(size int) ft.PodOption { return ft.Requesting("100m", fmt.Sprint(size, "Gi")) }

// read gives each VM a reading of so many cores, or else of one, and of its requested memory.
func (w *world) read(cores map[string]float64) *cluster.Load {
	load := &cluster.Load{Nodes: map[string]cluster.NodeLoad{}, VMs: map[string]cluster.PodLoad{}}
	for _, node := range w.Nodes {
		load.Nodes[node.Name] = cluster.NodeLoad{}
	}
	for name, vm := range w.vms {
		use := cluster.PodLoad{CPU: max(1, cores[name]), Memory: vm.VMI.Spec.Domain.Memory.Guest.AsApproximateFloat64()}
		node := load.Nodes[vm.Pod.Spec.NodeName]
		node.CPU, node.Memory = node.CPU+use.CPU/10, node.Memory+use.Memory/(100<<30)
		load.VMs["default/"+name], load.Nodes[vm.Pod.Spec.NodeName] = use, node
	}
	w.Loads = []*cluster.Load{load}
	return load
}

func (w *world) assess(t *testing.T, lose string) *report.Capacity {
	t.Helper()
	var question capacity.Question
	if err := question.Set(lose); err != nil {
		t.Fatal(err)
	}
	answer, err := capacity.Assess(t.Context(), &w.Snapshot, question)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func stranded(answer *report.Capacity) string {
	var all []string
	for _, s := range answer.Stranded {
		all = append(all, s.Name+" "+string(s.Reasons[0].Code))
	}
	if answer.Bearable != (len(all) == 0) {
		return answer.Verdict
	}
	return strings.Join(all, ", ")
}

func selecting(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func apartFrom(app string) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: selecting(app)}},
	}}
}

func spread(policy corev1.NodeInclusionPolicy, minDomains int32) func(*world) {
	return func(w *world) {
		w.AddReplicas("web", []string{"a", "b", "c"}, func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
				LabelSelector: selecting("web"), NodeTaintsPolicy: &policy, MinDomains: &minDomains,
			}}
		})
	}
}

// Of losses that strand as many, the worst is the first with the most restarts, which is that of b.
func TestALostNodesWorkloadsAreRestartedNotMigrated(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*world)
		want string
	}{
		"all fit": {edit: func(*world) {}},
		"the free room is scattered": {func(w *world) {
			w.AddPod("x", "b", gib(15))
			w.AddPod("y", "c", gib(15))
		}, "a0 InsufficientRoom"},
		"a VM that cannot migrate": {edit: func(w *world) { w.vms["a0"].VMI.Status.Conditions = nil }},
		"a host model that no other node has": {edit: func(w *world) {
			w.Node("a").Labels[kubevirtv1.HostModelCPULabel+"Icelake"] = "true"
			w.vms["a0"].Pod.Spec.NodeSelector[kubevirtv1.SupportedHostModelMigrationCPU+"Icelake"] = "true"
		}},
		"a named model that no other node has": {func(w *world) { w.vms["a0"].VMI.Spec.Domain.CPU.Model = "Icelake" }, "a0 CPUMismatch"},
		"the selector of its last migration":   {edit: func(w *world) { w.vms["a0"].Pod.Spec.NodeSelector[corev1.LabelHostname] = "a" }},
		"a selector of its own": {func(w *world) {
			w.vms["a0"].VMI.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"}
		}, "a0 NodeSelectorMismatch"},
		"the node's own pods, and finished ones": {edit: func(w *world) {
			w.AddPod("agent", "a", gib(50), ft.OwnedBy("DaemonSet", "agent"))
			w.AddPod("done", "a", gib(90)).Status.Phase = corev1.PodSucceeded
		}},
		"a replica on each node, kept apart": {func(w *world) {
			w.AddReplicas("web", []string{"a", "b", "c"}, func(pod *corev1.Pod) { pod.Spec.Affinity = apartFrom("web") })
		}, "web-1 PodAntiAffinity"},
		"a companion that restarts later": {edit: func(w *world) {
			w.AddPod("db", "a", ft.Labelled("app", "db"))
			w.vms["a0"].VMI.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: apartFrom("db").PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			}}
		}},
		"a spread that still counts the lost node": {spread(corev1.NodeInclusionPolicyIgnore, 1), "web-1 SpreadViolated"},
		"a spread that honours its taints":         {edit: spread(corev1.NodeInclusionPolicyHonor, 1)},
		"a spread left with too few domains":       {spread(corev1.NodeInclusionPolicyHonor, 3), "web-1 SpreadViolated"},
		"a migration in flight counts once":        {edit: func(w *world) { w.AddMigration(w.vms["b1"], "c") }},
		"a migration with no destination yet": {func(w *world) {
			w.AddMigration(w.vms["a0"], "")
			w.vms["a0"].VMI.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"}
		}, "a0 NodeSelectorMismatch"},
		"a node is down already": {func(w *world) { w.Node("c").Status.Conditions[0].Status = corev1.ConditionUnknown }, "c0 InsufficientRoom, c1 InsufficientRoom"},
		"real memory is short": {func(w *world) {
			load := w.read(nil)
			for _, name := range []string{"b", "c"} {
				load.Nodes[name] = cluster.NodeLoad{Reading: cluster.Reading{Memory: 0.6}}
			}
		}, "a0 OutOfMemory"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld([]int{48}, []int{20, 20}, []int{20, 20})
			test.edit(w)
			if got := stranded(w.assess(t, "1")); got != test.want {
				t.Errorf("stranded: %q, want %q", got, test.want)
			}
		})
	}
}

func TestWithVMsOnlyAPodThatFindsNoPlaceDoesNotCount(t *testing.T) {
	w := newWorld([]int{40}, []int{40})
	w.AddReplicas("web", []string{"a", "b"}, func(pod *corev1.Pod) { pod.Spec.Affinity = apartFrom("web") })
	vmsOnly := func() string {
		answer, err := capacity.Assess(t.Context(), &w.Snapshot, capacity.Question{Nodes: 1, VMsOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		return stranded(answer)
	}
	if all, vms := stranded(w.assess(t, "1")), vmsOnly(); all != "web-0 PodAntiAffinity" || vms != "" {
		t.Errorf("stranded are %q, and of the VMs %q", all, vms)
	}
	w.AddPod("large", "b", gib(30))
	if got := vmsOnly(); got != "a0 InsufficientRoom" {
		t.Errorf("beside a pod that takes the room, stranded are %q", got)
	}
}

func TestSeveralNodesOrAZoneCanBeLost(t *testing.T) {
	w := newWorld([]int{60}, []int{10}, []int{10}, []int{60})
	for i, node := range w.Nodes {
		node.Labels[zone] = []string{"x", "x", "x", "y"}[i]
	}
	for lose, want := range map[string]string{
		"1":         "The cluster can lose any one node. The worst loss is a.",
		"2":         "The cluster cannot lose any 2 nodes: without a, b, no place was found for 1 of 2 workloads.",
		zone:        "The cluster cannot lose any one " + zone + ": without " + zone + "=x, no place was found for 1 of 3 workloads.",
		zone + "=y": "The cluster can lose " + zone + "=y. The worst loss is " + zone + "=y.",
	} {
		if lose == "2" {
			w.AddPod("x", "c", gib(31))
		}
		if got := w.assess(t, lose).Verdict; got != want {
			t.Errorf("--lose %s: %s", lose, got)
		}
		w.Pods = w.Pods[:4]
	}
}

func TestALargeClusterIsSampledWhereItIsWeakest(t *testing.T) {
	w := newWorld()
	for i := range 120 {
		w.AddVM(fmt.Sprint("vm", i), w.AddNode(fmt.Sprint("n", i)).Name, gib(1+i/10))
	}
	if answer := w.assess(t, "2"); !answer.Bearable || !answer.Sampled || !strings.Contains(answer.Verdict, "too many to try all") {
		t.Error(answer.Verdict)
	}
	w.Node("n17").Labels["gpu"], w.Node("n42").Labels["gpu"] = "yes", "yes"
	w.VMIs[17].Spec.NodeSelector = map[string]string{"gpu": "yes"}
	if answer := w.assess(t, "2"); answer.Bearable || answer.Losses[0].Name != "n17, n42" {
		t.Error(answer.Verdict)
	}
}

func TestLoadIsThatOfThePeakInTheHistory(t *testing.T) {
	for name, test := range map[string]struct {
		a, b    []float64
		want    float64
		verdict string
	}{
		"no history":    {want: 20, verdict: "is a."},
		"peaks in turn": {[]float64{6, 1}, []float64{1, 6}, 70, "is a."},
		"peaks at once": {[]float64{6, 1}, []float64{6, 1}, 120, "would ask for 120% of the CPU that remains."},
	} {
		w := newWorld([]int{10}, []int{10})
		load := w.read(nil)
		history := load.History.Extend(w.Time, 24*time.Hour)
		for ago := range test.a {
			history.SetVM("default/a0", w.Time.Add(-time.Duration(ago)*time.Hour), test.a[ago])
			history.SetVM("default/b0", w.Time.Add(-time.Duration(ago)*time.Hour), test.b[ago])
		}
		load.History = history.History()
		answer := w.assess(t, "1")
		want := report.Loss{
			Name: "a", Nodes: []string{"a"}, Workloads: 1, Requested: report.Use{CPU: 2, Memory: 20},
			Used: &report.Use{CPU: test.want, Memory: 20}, Busiest: &report.BusyNode{Name: "b", CPU: test.want},
		}
		if diff := cmp.Diff(want, answer.Losses[0]); diff != "" || !strings.HasSuffix(answer.Verdict, test.verdict) {
			t.Errorf("%s: %s\n%s", name, answer.Verdict, diff)
		}
	}
}

func TestSpareNodesCanAllGoAndTheLossStillBeBorne(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*world)
		want []string
		why  cluster.Code
	}{
		"one is kept for the loss": {func(*world) {}, []string{"c", "d"}, ""},
		"a VM cannot migrate":      {func(w *world) { w.vms["d0"].VMI.Status.Conditions = nil }, []string{"b", "c"}, "NotMigratable"},
		"a pod has no owner":       {func(w *world) { w.AddPod("bare", "d").OwnerReferences = nil }, []string{"b", "c"}, "NoOwner"},
		"a budget is spent": {func(w *world) {
			w.AddReplicas("web", []string{"d"})
			w.AddBudget("web", 0)
		}, []string{"b", "c"}, "DisruptionBudget"},
		"the control plane":  {func(w *world) { w.Node("d").Labels["node-role.kubernetes.io/control-plane"] = "" }, []string{"b", "c"}, "NodeNeeded"},
		"its load is unread": {func(w *world) { delete(w.read(nil).Nodes, "d") }, []string{"b", "c"}, "LoadUnknown"},
		"the VMs are busy":   {func(w *world) { w.read(map[string]float64{"a0": 6, "b0": 6, "c0": 6, "d0": 6}) }, []string{}, "NoNodeFits"},
	} {
		w := newWorld([]int{20}, []int{15}, []int{10}, []int{5})
		test.edit(w)
		answer := w.assess(t, "1")
		var why cluster.Code
		if i := slices.IndexFunc(answer.Needed, func(n report.NeededNode) bool { return n.Name == "d" }); i >= 0 {
			why = answer.Needed[i].Reason.Code
		}
		if !slices.Equal(answer.Spare, test.want) || why != test.why {
			t.Errorf("%s: spare %v, needed %v", name, answer.Spare, answer.Needed)
		}
	}
}

func TestTheVMsThatWaitMostComeFirst(t *testing.T) {
	w := newWorld([]int{1, 1, 1}, nil)
	load := w.read(nil)
	load.VMs["default/a0"], load.VMs["default/a1"] = cluster.PodLoad{CPU: 7, CPUWait: 1}, cluster.PodLoad{CPU: 0.5, CPUWait: 0.5}
	if got := fmt.Sprintf("%v", w.assess(t, "1").Waiting); got != "[vm default/a1 vm default/a0]" {
		t.Error(got)
	}
}

func TestOfferingASnapshotNeverWaitsForAnAnswer(t *testing.T) {
	w := newWorld([]int{60}, []int{60})
	published := make(chan *report.Capacity)
	monitor := capacity.Watch(t.Context(), capacity.Question{Nodes: 1}, func(answer *report.Capacity) { published <- answer })
	for range 100 {
		monitor.Offer(&w.Snapshot)
	}
	if answer := <-published; answer.Bearable {
		t.Errorf("published %v", answer)
	}
}
