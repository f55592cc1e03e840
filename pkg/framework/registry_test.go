package framework_test

import (
	"context"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestARegisteredPluginReplacesABuiltInOneOrTakesItsAlias(t *testing.T) {
	c := ft.NewCluster("a", "b")
	var ran []string
	named := func(name, says string) framework.Definition {
		return strategy(name, func(context.Context, *framework.Cycle) error { ran = append(ran, says); return nil }).Only(framework.DeschedulePoint)
	}
	builtIn := framework.Registry{named("Stock", "stock").Alias("Former").Required()}
	for _, test := range []struct {
		registry      framework.Registry
		enabled, want string
	}{
		{builtIn.With(named("Stock", "mine")), "", "mine"},
		{builtIn.With(named("Stock", "mine")), "Former", "mine"},
		{builtIn.With(named("Former", "mine")), "Former", "stock mine"},
		{builtIn, "Former", "stock"},
	} {
		ran = nil
		c.Plan(t, ft.Planner(t, test.registry, "profiles: [{name: p, plugins: {deschedule: {enabled: ["+test.enabled+"]}}}]"))
		if got := strings.Join(ran, " "); got != test.want {
			t.Errorf("with [%s], %q ran, want %q", test.enabled, got, test.want)
		}
	}
}
