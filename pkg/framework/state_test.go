package framework_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// counter counts its turns, and then does what a test says.
func counter(then func(turns int)) framework.Definition {
	return strategy("Count", func(_ context.Context, c *framework.Cycle) error {
		turns := framework.State[int](c)
		*turns++
		then(*turns)
		return nil
	}).Only(framework.DeschedulePoint)
}

func TestStateOutlastsACycleAndEachProfileHasItsOwn(t *testing.T) {
	c := ft.NewCluster("a", "b")
	var seen []int
	count := counter(func(turns int) { seen = append(seen, turns) })
	const one, two = "profiles:\n- {name: one, plugins: {deschedule: {enabled: [Count]}}}\n", "- {name: two, plugins: {deschedule: {enabled: [Count]}}}"
	for _, policy := range []string{one, one + two, one + two, one, one + two} {
		// A plan that is not remembered changes nothing.
		planWith(t, c, policy, counter(func(int) {}))
		c.Advance(t, planWith(t, c, policy, count), time.Minute)
	}
	if got, want := fmt.Sprint(seen), "[1 2 1 3 2 4 5 1]"; got != want {
		t.Errorf("the counts are %s, want %s", got, want)
	}
}

func TestAPanicLeavesTheStateAsItWasAndAnotherTypeStartsAfresh(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AllowFailures, c.History.Plugins = true, map[string]json.RawMessage{"test/Count": []byte("7")}
	if got := string(c.Run(t, counter(func(int) { panic("oops") }), "").History.Plugins["test/Count"]); got != "7" {
		t.Errorf("after a panic the state is %s", got)
	}
	c.History.Plugins["test/Count"] = []byte(`{"older": "form"}`)
	if got := string(c.Run(t, counter(func(int) {}), "").History.Plugins["test/Count"]); got != "1" {
		t.Errorf("after an upgrade the state is %s", got)
	}
}

func TestAStateThatIsTooLargeFailsItsPluginAndIsNotSaved(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AllowFailures, c.History.Plugins = true, map[string]json.RawMessage{"test/Hoard": []byte(`"small"`)}
	plan := c.Run(t, strategy("Hoard", func(_ context.Context, c *framework.Cycle) error {
		*framework.State[string](c) = strings.Repeat("x", framework.MaxStateBytes)
		return nil
	}), "")
	wantFailure(t, plan, "Hoard", "the limit is 32768")
	if got := string(plan.History.Plugins["test/Hoard"]); got != `"small"` {
		t.Errorf("the state is %.20s", got)
	}
}

type tallyingFilter struct{}

func (tallyingFilter) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	*framework.State[bool](c) = true
	c.Record("asked_total", 1, map[string]string{"node": pod.Spec.NodeName})
	return nil
}

func TestAFiltersStateAndMetricsAreItsOwnAndNotTheStrategys(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "a"})
	plan := c.Run(t, framework.Define("Tally", func(struct{}) (tallyingFilter, error) { return tallyingFilter{}, nil }), "", ft.ProposeAll)
	if got, want := fmt.Sprint(plan.Samples), "[{test Tally asked_total map[node:a] 2}]"; got != want || string(plan.History.Plugins["test/Tally"]) != "true" {
		t.Errorf("the samples are %s, want %s; the states are %s", got, want, plan.History.Plugins)
	}
}

func TestAMetricThatCannotBeServedFailsItsPlugin(t *testing.T) {
	for message, record := range map[string]func(*framework.Cycle){
		"the name must match": func(c *framework.Cycle) { c.Record("hot cycles", 1, nil) },
		"cannot grow by -1":   func(c *framework.Cycle) { c.Record("hot_total", -1, nil) },
		`label "plugin"`:      func(c *framework.Cycle) { c.Record("hot", 1, map[string]string{"plugin": "x"}) },
		"more than 10000 series": func(c *framework.Cycle) {
			for i := range framework.MaxSeries + 1 {
				c.Record("hot", 1, map[string]string{"pod": fmt.Sprint(i)})
			}
		},
	} {
		c := ft.NewCluster("a", "b")
		c.AllowFailures = true
		wantFailure(t, c.Run(t, strategy("Noisy", func(_ context.Context, c *framework.Cycle) error { record(c); return nil }), ""), "Noisy", message)
	}
}
