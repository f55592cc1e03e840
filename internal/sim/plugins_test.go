package sim_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// ownEvictor claims every workload, and declares a kind that no scenario has.
type ownEvictor func(context.Context, framework.Clients, framework.PlannedMove) (framework.Started, error)

func (ownEvictor) Needs() cluster.Needs {
	return cluster.Needs{Resources: []schema.GroupVersionResource{{Group: "example.com", Version: "v1", Resource: "freezes"}}}
}

func (ownEvictor) Claim(*framework.Cycle, *cluster.Pod) (framework.Claim, bool) {
	return framework.Claim{Action: "Own", Live: true}, true
}

func (e ownEvictor) Evict(ctx context.Context, clients framework.Clients, move framework.PlannedMove) (framework.Started, error) {
	return e(ctx, clients, move)
}

func TestAnEvictorThatCannotBePlayedIsNamed(t *testing.T) {
	for name, evict := range map[string]ownEvictor{
		"Evicts": framework.RequestEviction,
		"CallsElsewhere": func(context.Context, framework.Clients, framework.PlannedMove) (framework.Started, error) {
			return framework.Started{}, nil
		},
		"Restarts": func(ctx context.Context, clients framework.Clients, _ framework.PlannedMove) (framework.Started, error) {
			_, err := clients.Kubernetes.AppsV1().Deployments("default").Get(ctx, "web", metav1.GetOptions{})
			return framework.Started{}, err
		},
	} {
		own := framework.Define(name, func(struct{}) (ownEvictor, error) { return evict, nil }).ByDefault()
		planner := frameworktest.Planner(t, framework.Registry{own, frameworktest.ProposeAll},
			"maxNoOfPodsToEvictTotal: 1\nprofiles: [{name: p, plugins: {deschedule: {enabled: [ProposeAll]}}}]")
		scenario := open(t, "steady")
		scenario.Duration.Duration = 2 * scenario.Interval.Duration
		world, err := sim.Build(scenario, 1)
		if err != nil {
			t.Fatal(err)
		}
		result, err := world.Run(t.Context(), planner)
		played := err == nil && len(result.Moves) > 0
		if named := strings.Contains(fmt.Sprint(err), "cannot play the evictor "+name); played != (name == "Evicts") || played == named {
			t.Errorf("%s: played is %t, and the error is %v", name, played, err)
		}
	}
}
