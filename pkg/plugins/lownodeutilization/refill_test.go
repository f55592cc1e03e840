package lownodeutilization_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

func TestNoVMIsTriedForANodeThatLacksTooLittleToPayForAMove(t *testing.T) {
	p, problems := policy.Options{Profiles: []string{"KubeVirtRelieveAndMigrate"}, PrometheusURL: "http://127.0.0.1:9090"}.Expand()
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	p.MaxNoOfPodsToEvictTotal, p.MaxNoOfPodsToEvictPerNode = nil, nil
	planner, problems := framework.NewPlanner(plugins.Builtin(), p)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	// One node in ten is nearly empty, and all of those can be refilled in one plan.
	s := synthetic.Collect(func(runtime.Object) {}, synthetic.VMs(1000))
	s.Loads = append(s.Loads, synthetic.Load(s, planner.Needs().Loads[0]))
	s.KubeVirt.Resource = &kubevirtv1.KubeVirt{}
	s.KubeVirt.Resource.Spec.Configuration.MigrationConfiguration = &kubevirtv1.MigrationConfiguration{
		ParallelMigrationsPerCluster: new(uint32(1000)), ParallelOutboundMigrationsPerNode: new(uint32(1000)),
	}
	plan, err := planner.Plan(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	if len(plan.Moves) < 100 || len(plan.Stays) > 0 {
		t.Errorf("got %d moves and %d stays, want a move for each empty node and no stay", len(plan.Moves), len(plan.Stays))
	}
}
