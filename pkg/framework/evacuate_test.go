package framework_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

const vmPolicy = `maxNoOfPodsToEvictTotal: 3
profiles:
- name: pods
  plugins: {}
- name: vms
  pluginConfig:
  - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
  - {name: LowNodeUtilization, args: {thresholds: {cpu: 30}, targetThresholds: {cpu: 60}}}
  plugins: {balance: {enabled: [LowNodeUtilization]}}
`

func evacuate(t *testing.T, c *ft.Cluster, nodes ...string) (ft.Result, *framework.Planner) {
	t.Helper()
	for _, node := range nodes {
		c.Node(node).Spec.Unschedulable = true
	}
	planner := ft.Planner(t, plugins.Builtin(), vmPolicy)
	plan, err := planner.Evacuate(t.Context(), &c.Snapshot, nodes)
	if err != nil {
		t.Fatal(err)
	}
	return ft.Result{Plan: plan}, planner
}

func wantRoutes(t *testing.T, moves []framework.PlannedMove, want string) {
	t.Helper()
	var routes []string
	for _, move := range moves {
		routes = append(routes, move.VM+">"+move.To)
	}
	if got := strings.Join(routes, " "); got != want {
		t.Errorf("the moves are %q, want %q", got, want)
	}
}

func TestAnEvacuationPlacesLargeVMsFirstPastEveryLimitAndMovesNothingElse(t *testing.T) {
	c := ft.NewCluster("a", "b", "c", "d", "hot")
	for i, memory := range []string{"30Gi", "35Gi", "60Gi", "65Gi"} {
		c.AddVM(fmt.Sprint("vm", i), "a", ft.Requesting("2", memory))
	}
	c.AddVM("tiny", "b", ft.Requesting("100m", "1Gi"))
	c.AddPod("web", "a")
	c.AddReplicas("busy", []string{"hot", "hot", "hot", "hot"}, ft.Requesting("2", "1Gi"))

	result, _ := evacuate(t, c, "a", "b")
	wantRoutes(t, result.Moves, "vm3>c vm2>d vm1>c vm0>d tiny>d")
	i := slices.IndexFunc(result.Nodes, func(a framework.Assessment) bool { return a.Node == "c" })
	if len(result.Stays)+len(result.Taints) > 0 || i < 0 || result.Nodes[i].Worst().Predicted != 40 {
		t.Errorf("stays %+v, taints %+v, nodes %+v", result.Stays, result.Taints, result.Nodes)
	}
}

func TestAVMThatOneNodeSuitsIsNotStrandedByALargerOne(t *testing.T) {
	c := ft.NewCluster("a", "b", "c")
	c.Node("b").Labels["disk"] = "ssd"
	c.AddPod("busy", "c", ft.Requesting("1", "1Gi"))
	c.AddVM("large", "a", ft.Requesting("1", "70Gi"))
	c.AddVM("choosy", "a", ft.Requesting("1", "40Gi")).VMI.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	result, _ := evacuate(t, c, "a")
	wantRoutes(t, result.Moves, "choosy>b large>c")
}

func TestAnEvacuationSaysWhatCannotLeaveAndIgnoresCooldownsAndBackOffs(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddVM("bridged", "a").VMI.Status.Conditions[0].Status = corev1.ConditionFalse
	c.AddVM("opted-out", "a", ft.Annotated("descheduler.alpha.kubernetes.io/evict", "false"))
	c.AddVM("whale", "a", ft.Requesting("1", "101Gi"))
	c.AddMigration(c.AddVM("arriving", "b"), "a")
	c.AddMigration(c.AddVM("leaving", "a"), "b")
	recent := c.AddVM("recent", "a").VMI
	recent.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{SourceNode: "b", EndTimestamp: new(metav1.NewTime(c.Time)), Completed: true}
	c.History.Rests = []cluster.Rest{{UID: recent.UID, Until: c.Time.Add(time.Hour)}}

	result, _ := evacuate(t, c, "a")
	wantRoutes(t, result.Moves, "recent>b")
	for vm, code := range map[string]cluster.Code{"bridged": "NotMigratable", "opted-out": "OptedOut", "whale": cluster.InsufficientRoom, "arriving": framework.CodeAlreadyMoving} {
		result.WantStay(t, vm, code)
	}
	if len(result.Stays) != 4 {
		t.Errorf("the stays are %+v", result.Stays)
	}
}

func TestAnEvacuationStartsWithinTheLimitsAndOnlyWhileItsNodeIsCordoned(t *testing.T) {
	c := ft.NewCluster("a", "b")
	for i := range 3 {
		c.AddVM(fmt.Sprint("vm", i), "a")
	}
	result, planner := evacuate(t, c, "a")
	for cordoned, want := range map[bool]string{true: "vm0>b vm1>b", false: ""} {
		c.Node("a").Spec.Unschedulable = cordoned
		checked, err := planner.Recheck(t.Context(), &c.Snapshot, result.Moves)
		if err != nil {
			t.Fatal(err)
		}
		wantRoutes(t, checked.Moves, want)
	}
}
