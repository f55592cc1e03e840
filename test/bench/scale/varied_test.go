//go:build bench

package main

import (
	"flag"
	"fmt"
	"testing"

	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

var variedNodes = flag.Int("varied-nodes", 2000, "nodes of the larger varied cluster; the smaller has a tenth")

// BenchmarkVaried plans with no limits for clusters whose workloads differ, and ends with a table of those that ran.
func BenchmarkVaried(b *testing.B) {
	few, many := *variedNodes/10, *variedNodes
	table := newTable("Shape", fmt.Sprintf("CPU, %d nodes", few), fmt.Sprintf("%d nodes", many), "Growth (at most 15)", "Against plain (at most 5)",
		fmt.Sprintf("Allocated, %d nodes", few), fmt.Sprintf("%d nodes", many), "Growth (at most 15)", "Against plain (at most 5)", "Moves", "Plans' digests")
	var plain cost
	for _, shape := range []synthetic.Shape{synthetic.Plain, synthetic.OwnRules, synthetic.Tenants, synthetic.OwnNamespaces, synthetic.OwnBudgets} {
		s := scenario{sources: []func(int) objects{shape.Objects}, policy: synthetic.Policy}
		costs := map[int]cost{}
		for _, nodes := range []int{few, many} {
			b.Run(fmt.Sprintf("%s/%d", shape, nodes), func(b *testing.B) {
				planner := s.planner(b, false)
				costs[nodes] = measure(b, planner, s.snapshot(nodes, planner.Needs()))
			})
		}
		from, to := costs[few], costs[many]
		if shape == synthetic.Plain {
			plain = to
		}
		if from.cpu > 0 && to.cpu > 0 && plain.cpu > 0 {
			table.add(string(shape), span(from.cpu), span(to.cpu), atMost(float64(to.cpu)/float64(from.cpu), 15), atMost(float64(to.cpu)/float64(plain.cpu), 5),
				mebibytes(from.allocated), mebibytes(to.allocated), atMost(to.allocated/from.allocated, 15), atMost(to.allocated/plain.allocated, 5),
				fmt.Sprint(to.moves), from.digest+" "+to.digest)
		}
	}
	fmt.Print(table)
}
