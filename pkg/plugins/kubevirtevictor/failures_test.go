package kubevirtevictor_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestAfterAFailureEveryOtherNodeIsTriedFirstEvenAfterARestart(t *testing.T) {
	w := newWorld(t, "")
	w.AddNode("c")
	w.AddNode("d")
	vm := w.AddVM("vm", "a")
	tried := ""
	for range 4 {
		w.History = cluster.History{}
		to := w.cycle(7 * time.Hour).Moves[0].To
		tried += to
		m := w.Migrations[len(w.Migrations)-1]
		w.beginCopying(vm, m, to)
		w.fail(vm, m, "the connection broke")
	}
	if tried != "bcdb" {
		t.Errorf("tried %s", tried)
	}
}

func TestANodeThatOneVMDidNotReachIsTheNextOnesLastChoice(t *testing.T) {
	w, _, _ := migrating(t, "")
	w.AddNode("c")
	w.AddPod("busy", "c", ft.Requesting("5", "50Gi"))
	w.cycle(3 * time.Minute)
	w.Migrations = nil
	w.AddVM("next", "a")
	if moves := w.cycle(time.Second).Moves; len(moves) != 1 || moves[0].To != "c" {
		t.Errorf("the moves are %+v", moves)
	}
}

// costs is a strategy that notes what each VM's move would cost.
type costs map[string]float64

func (costs costs) Balance(_ context.Context, c *framework.Cycle) error {
	for _, vm := range c.View().VMs() {
		costs[vm.Name] = c.Cost(vm.Pod())
	}
	return nil
}

func TestHugepagesCostAsMuchToCopyAsOtherMemory(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddVM("plain", "a", ft.Requesting("1", "65Gi"))
	c.AddVM("huge", "a", ft.Requesting("1", "1Gi")).Pod.Spec.Containers[0].Resources.Requests[corev1.ResourceHugePagesPrefix+"1Gi"] = resource.MustParse("64Gi")
	got := costs{}
	plugins := append(registry[:1:1], framework.Define("Costs", func(struct{}) (costs, error) { return got, nil }))
	c.Plan(t, ft.Planner(t, plugins, "profiles: [{name: p, plugins: {balance: {enabled: [Costs]}}}]"))
	if got["huge"] != got["plain"] || got["huge"] <= 2 {
		t.Errorf("the costs are %v", got)
	}
}
