package frameworktest

import (
	"cmp"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// Result is a plan, with short ways to ask about it.
type Result struct {
	*framework.Plan
}

// Run plans one cycle with one profile, in which a plugin with these args, given as YAML,
// runs at all its points. The others run beside it with their default args.
func (c *Cluster) Run(t testing.TB, plugin framework.Definition, args string, others ...framework.Definition) Result {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte(cmp.Or(args, "{}")))
	if err != nil {
		t.Fatalf("args of %s: %v", plugin.Name(), err)
	}
	profile := policy.Profile{Name: "test", PluginConfig: []policy.PluginConfig{{Name: plugin.Name(), Args: raw}}}
	sets := map[framework.Point]*policy.PluginSet{
		framework.DeschedulePoint:        &profile.Plugins.Deschedule,
		framework.BalancePoint:           &profile.Plugins.Balance,
		framework.FilterPoint:            &profile.Plugins.Filter,
		framework.PreEvictionFilterPoint: &profile.Plugins.PreEvictionFilter,
		framework.EvictPoint:             &profile.Plugins.Evict,
		framework.DestinationFilterPoint: &profile.Plugins.DestinationFilter,
		framework.DestinationScorePoint:  &profile.Plugins.DestinationScore,
		framework.MoveCostPoint:          &profile.Plugins.MoveCost,
	}
	registry := framework.Registry{plugin}.With(others...)
	for _, d := range registry {
		for _, point := range d.Points() {
			sets[point].Enabled = append(sets[point].Enabled, d.Name())
		}
	}
	planner, problems := framework.NewPlanner(registry, &policy.Policy{
		Profiles:         []policy.Profile{profile},
		MetricsProviders: []policy.MetricsProvider{{Source: policy.Prometheus}, {Source: policy.KubernetesMetrics}},
	})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return c.Plan(t, planner)
}

// Planner assembles a policy, given as YAML, in which apiVersion and kind are left out.
func Planner(t testing.TB, registry framework.Registry, text string) *framework.Planner {
	t.Helper()
	p, problems := policy.Read("policy.yaml", []byte(text+"\napiVersion: "+policy.APIVersion+"\nkind: "+policy.Kind+"\n"))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	planner, problems := framework.NewPlanner(registry, p)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return planner
}

// Plan plans one cycle, and fails the test if a plugin fails. As in a run, the plugins see only
// the fields, annotations, kinds and readings that they declare, and an impossible reading is unknown.
func (c *Cluster) Plan(t testing.TB, planner *framework.Planner) Result {
	t.Helper()
	c.planner = planner
	plan, err := planner.Plan(t.Context(), c.observe(planner.Needs()))
	if err != nil {
		t.Fatal(err)
	}
	if len(plan.Failures) > 0 && !c.AllowFailures {
		failure := plan.Failures[0]
		t.Fatalf("%s: %s\n%s", failure.Plugin, failure.Message, failure.Stack)
	}
	return Result{plan}
}

// Moved returns the names of the pods and VMs that the plan moves, in its order.
func (r Result) Moved() []string {
	var names []string
	for _, move := range r.Moves {
		names = append(names, cmp.Or(move.VM, move.Pod))
	}
	return names
}

// WantMoved fails the test unless the plan moves just these pods and VMs, in any order.
func (r Result) WantMoved(t testing.TB, names ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(r.Moved())); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		t.Errorf("moved %v, want %v\nstays: %v\nnotes: %v", got, names, r.Stays, r.Notes)
	}
}

// Codes returns the codes of the reasons why a pod or VM stays.
func (r Result) Codes(name string) []cluster.Code {
	var codes []cluster.Code
	for _, stay := range r.Stays {
		if stay.Pod == name || stay.VM == name {
			for _, reason := range stay.Reasons {
				codes = append(codes, reason.Code)
			}
		}
	}
	return codes
}

// WantStay fails the test unless a pod or VM stays, for these reasons among others.
func (r Result) WantStay(t testing.TB, name string, codes ...cluster.Code) {
	t.Helper()
	got := r.Codes(name)
	missing := slices.ContainsFunc(codes, func(code cluster.Code) bool { return !slices.Contains(got, code) })
	if moved := slices.Contains(r.Moved(), name); moved || missing {
		t.Errorf("%s: moved is %t and the reasons are %v, want it to stay for %v", name, moved, got, codes)
	}
}
