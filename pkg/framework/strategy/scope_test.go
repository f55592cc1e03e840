package strategy_test

import (
	"context"
	"testing"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/consent"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

type relocateAll struct{}

func (relocateAll) Deschedule(_ context.Context, c *framework.Cycle) error {
	strategy.Relocate(c, func(*cluster.Pod) bool { return true }, "it is its turn")
	return nil
}

func TestAPodThatSaysNoToPreferNoEvictionIsNotSpared(t *testing.T) {
	for value, want := range map[string]string{"true": "first", "false": "last"} {
		c := ft.NewCluster("a", "b")
		c.AddPod("first", "a")
		c.AddPod("last", "a", ft.Annotated(consent.PreferNoEviction, value))
		result := c.Run(t, framework.Define("All", func(struct{}) (relocateAll, error) { return relocateAll{}, nil }), "")
		if got := result.Moves[0].Pod; got != want {
			t.Errorf("with %q, %s moves first, want %s", value, got, want)
		}
	}
}
