package highnodeutilization_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/highnodeutilization"
)

const under40 = "thresholds: {cpu: 40}\n"

// loaded returns nodes a, b and so on, each with one pod of the node's name and so many cores.
func loaded(cores ...string) *ft.Cluster {
	c := ft.NewCluster()
	for i, cpu := range cores {
		name := c.AddNode(string(rune('a' + i))).Name
		c.AddPod(name, name, ft.Requesting(cpu, "1Gi"))
	}
	return c
}

func wantMoves(t *testing.T, c *ft.Cluster, args string, want ...string) ft.Result {
	t.Helper()
	result := c.Run(t, highnodeutilization.Plugin, args)
	var got []string
	for _, move := range result.Moves {
		got = append(got, move.Pod+" to "+move.To)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the moves are %v, want %v", got, want)
	}
	return result
}

func TestAPodGoesToTheFullestNodeThatHasRoom(t *testing.T) {
	wantMoves(t, loaded("2", "5", "7", "9"), under40, "a to c")
}

func TestAPodThatFitsOnlyAnEmptierNodeStays(t *testing.T) {
	c := loaded("9", "3")
	c.AddNode("empty")
	wantMoves(t, c, under40).WantStay(t, "b", "NoBetterNode")
}

func TestWhenEveryNodeIsUnderUsedTheEmptiestIsEmptiedIntoTheOthers(t *testing.T) {
	wantMoves(t, loaded("4", "3", "4"), under40, "b to a")
}

func TestANodeThatReceivesIsNotEmptiedToo(t *testing.T) {
	c := loaded("8", "3")
	c.AddPod("small", "b", ft.Requesting("1", "1Gi"))
	c.AddPod("c", c.AddNode("c").Name, ft.Requesting("3", "1Gi"))
	wantMoves(t, c, under40, "c to b")
}

func TestANodeWhosePodsAreShuttingDownIsNotFilledAgain(t *testing.T) {
	c := loaded("1", "3")
	c.Pods[1].DeletionTimestamp = new(metav1.NewTime(c.Time))
	wantMoves(t, c, under40)
}

func TestACordonedNodeGivesButDoesNotReceive(t *testing.T) {
	c := loaded("1", "5", "6")
	c.Node("a").Spec.Unschedulable, c.Node("c").Spec.Unschedulable = true, true
	wantMoves(t, c, under40, "a to b")
}

func TestTheArgsNarrowWhatMoves(t *testing.T) {
	c := loaded("1", "5")
	c.AddPod("idle", "a", ft.Requesting("0", "1Gi"))
	wantMoves(t, c, under40+"numberOfNodes: 1")
	wantMoves(t, c, under40+"evictionModes: [OnlyThresholdingResources]", "a to b")
	c.AddPod("system", "a", ft.InNamespace("kube-system"))
	wantMoves(t, c, under40+"evictableNamespaces: {exclude: [kube-system]}").WantStay(t, "system", "NamespaceExcluded")
}

func TestANodeIsEmptiedWhollyOrLeftAlone(t *testing.T) {
	c := loaded("1", "5")
	c.AddPod("agent", "a", ft.OwnedBy("DaemonSet", "agent"))
	c.AddReplicas("db", []string{"a"})
	budget := c.AddBudget("db", 0)
	result := wantMoves(t, c, under40)
	result.WantStay(t, "db-0", "DisruptionBudget")
	result.WantStay(t, "a", "CannotEmpty")

	budget.Status.DisruptionsAllowed = 1
	wantMoves(t, c, under40, "db-0 to b", "a to b")
}

func TestANodeIsLeftAloneIfItsPodsFitElsewhereOnlyOneAtATime(t *testing.T) {
	c := loaded("2", "7")
	c.AddPod("second", "a", ft.Requesting("2", "1Gi"))
	wantMoves(t, c, under40).WantStay(t, "second", "CannotEmpty")
}

func TestALimitSpreadsTheEmptyingOfANodeOverSeveralCycles(t *testing.T) {
	c := loaded("1", "5")
	c.AddPod("second", "a")
	result := c.Plan(t, ft.Planner(t, framework.Registry{highnodeutilization.Plugin}, `
maxNoOfPodsToEvictPerNode: 1
profiles:
- name: pack
  pluginConfig: [{name: HighNodeUtilization, args: {thresholds: {cpu: 40}}}]
  plugins: {balance: {enabled: [HighNodeUtilization]}}`))
	result.WantMoved(t, "second")
	result.WantStay(t, "a", "NodeLimit")
}

func TestExplainSaysThatANodeIsEmptier(t *testing.T) {
	planner := ft.Planner(t, framework.Registry{highnodeutilization.Plugin}, `
profiles:
- name: pack
  pluginConfig: [{name: HighNodeUtilization, args: {thresholds: {cpu: 40}}}]
  plugins: {balance: {enabled: [HighNodeUtilization]}}`)
	explanations, err := planner.Explain(t.Context(), &loaded("1", "2", "5").Snapshot, "default", "b")
	if err != nil {
		t.Fatal(err)
	}
	if to := explanations[0].Destinations; len(to[0].Reasons) != 1 || to[0].Reasons[0].Code != "EmptierNode" || len(to[1].Reasons) > 0 {
		t.Errorf("the destinations are %v", to)
	}
}
