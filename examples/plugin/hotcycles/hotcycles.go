// Package hotcycles lets nothing leave a node until it has been hot for three cycles in a row.
// List it under balance, where it counts, and under filter, where it holds pods.
package hotcycles

import (
	"context"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const needed = 3

// Plugin is HotCycles. It takes its turn last, when the balancer has said which nodes are hot.
var Plugin = framework.Define("HotCycles", func(struct{}) (hotCycles, error) { return hotCycles{}, nil }).Last()

type hotCycles struct{}

// streaks is the plugin's state: for how many cycles each hot node has been so.
type streaks map[string]int

func (hotCycles) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (hotCycles) Balance(_ context.Context, c *framework.Cycle) error {
	state, next := framework.State[streaks](c), streaks{}
	for _, node := range c.Nodes() {
		if assessment, _ := c.Assessment(node); assessment.Class == cluster.Hot {
			next[node.Name] = (*state)[node.Name] + 1
			c.Record("hot_cycles_total", 1, map[string]string{"node": node.Name})
		}
	}
	*state = next
	return nil
}

// Filter is asked during the balancer's turn, so the streak does not count this cycle yet.
func (hotCycles) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	if streak := (*framework.State[streaks](c))[pod.Spec.NodeName] + 1; streak < needed {
		return []cluster.Reason{cluster.Because("NotHotForLong", "its node has not been hot for %d cycles", needed)}
	}
	return nil
}
