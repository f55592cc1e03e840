package framework_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// opinion has a say at each point of placement, by the name of a node or a pod.
type opinion struct{ refuses, favours, dear string }

func (o opinion) FilterDestination(_ *framework.Cycle, move framework.Move) []cluster.Reason {
	if o.refuses == "panic" {
		panic("no opinion")
	}
	if move.To.Name == o.refuses {
		return []cluster.Reason{cluster.Because("Refused", "it refuses the node")}
	}
	return nil
}

func (o opinion) ScoreDestination(_ *framework.Cycle, _ *cluster.Pod, to *cluster.Node) float64 {
	if to.Name == o.favours {
		return framework.MaxScore
	}
	return 0
}

func (o opinion) MoveCost(_ *framework.Cycle, pod *cluster.Pod) float64 {
	if pod.Name == o.dear {
		return 10
	}
	return 0
}

func (o opinion) plugin() framework.Definition {
	return framework.Define("Opinion", func(struct{}) (opinion, error) { return o, nil })
}

func TestADestinationFilterBindsAMoveWhetherOrNotItNamesANode(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a")
	leave := strategy("Leave", func(_ context.Context, c *framework.Cycle) error {
		c.Propose(framework.Move{Pod: c.View().Pod("default", "web")})
		return nil
	}).Only(framework.DeschedulePoint)
	for _, s := range []framework.Definition{sendAll("a", "b"), leave} {
		c.Run(t, s, "", opinion{}.plugin()).WantMoved(t, "web")
		c.Run(t, s, "", opinion{refuses: "b"}.plugin()).WantStay(t, "web", "Refused")
	}
}

func TestADestinationFilterThatPanicsRefusesEveryNode(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a")
	planner := ft.Planner(t, framework.Registry{sendAll("a", "b"), opinion{refuses: "panic"}.plugin()},
		"profiles: [{name: p, plugins: {balance: {enabled: [Send]}, destinationFilter: {enabled: [Opinion]}}}]")
	plan, err := planner.Plan(t.Context(), &c.Snapshot)
	if err != nil {
		t.Fatal(err)
	}
	if len(plan.Moves) > 0 || len(plan.Failures) != 1 || plan.Stays[0].Reasons[0].Code != framework.CodePluginFailed {
		t.Errorf("got the moves %v, the stays %v and the failures %v", plan.Moves, plan.Stays, plan.Failures)
	}
}

func TestAScorerIsHeardEvenAboutTheFullestOfManyNodesAndACostIsAdded(t *testing.T) {
	c := ft.NewCluster("home")
	for i := range 100 {
		c.AddNode(fmt.Sprint("n", i))
	}
	c.AddPod("web", "home")
	c.AddPod("filler", "n50", ft.Requesting("5", "1Gi"))
	for o, want := range map[opinion]string{{}: "n0 at 3", {favours: "n50", dear: "web"}: "n50 at 13", {favours: "n50", refuses: "n50"}: "n0 at 3"} {
		var got string
		c.Run(t, strategy("Ask", func(_ context.Context, c *framework.Cycle) error {
			web := c.View().Pod("default", "web")
			got = fmt.Sprint(c.Place(framework.Move{Pod: web}, framework.Search{}).To.Name, " at ", c.Cost(web))
			return nil
		}), "", o.plugin())
		if got != want {
			t.Errorf("with %+v it goes to %s, want %s", o, got, want)
		}
	}
}

func TestATrialThatIsNotKeptGivesBackItsRoomItsLimitAndItsBudget(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "a", "a"}, ft.Requesting("3", "1Gi"))
	c.AddPod("filler", "b", ft.Requesting("4", "1Gi"))
	c.AddBudget("web", 1)
	var simulated []string
	try := strategy("Try", func(_ context.Context, c *framework.Cycle) error {
		send := func(name string) bool {
			return c.Propose(framework.Move{Pod: c.View().Pod("default", name), To: c.View().Node("b")}).Accepted()
		}
		for _, move := range c.Simulate(func() { _ = send("web-0") && send("web-1") && send("web-2") }) {
			simulated = append(simulated, move.Pod)
		}
		c.Try(func() bool { return c.Try(func() bool { return send("web-0") }) && send("web-1") })
		c.Try(func() bool { return send("web-2") })
		return nil
	})
	result := c.Plan(t, ft.Planner(t, framework.Registry{try}, "maxNoOfPodsToEvictTotal: 1\nprofiles: [{name: p, plugins: {balance: {enabled: [Try]}}}]"))
	result.WantMoved(t, "web-2")
	if !slices.Equal(simulated, []string{"web-0", "web-1"}) || len(result.Stays) > 0 {
		t.Errorf("%v were simulated, want the two that have room; the stays are %v", simulated, result.Stays)
	}
}
