//go:build bench

package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

const small, large = 500, 5000

type objects = iter.Seq[apiruntime.Object]

// scenario is a kind of cluster, with the policy for it.
type scenario struct {
	name    string
	sources []func(nodes int) objects
	// edit, if set, changes the cluster.
	edit func(*cluster.Snapshot)
	// policy is a policy's text, or empty for KubeVirtRelieveAndMigrate.
	policy       string
	pathological bool
}

var (
	pods      = []func(int) objects{synthetic.Pods}
	scenarios = []scenario{
		{name: "five strategies", sources: pods, policy: synthetic.Policy},
		{name: "VMs", sources: []func(int) objects{synthetic.VMs}},
		{name: "every node hot", sources: pods, pathological: true, policy: strings.NewReplacer(": 20", ": 1", ": 60", ": 1").Replace(synthetic.Policy)},
		{name: "nothing fits", sources: pods, pathological: true, policy: synthetic.Policy, edit: func(s *cluster.Snapshot) {
			for _, node := range s.Nodes {
				node.Status.Allocatable = node.Status.Allocatable.DeepCopy()
				node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1")
			}
		}},
		{name: "one huge workload", sources: []func(int) objects{synthetic.Pods, synthetic.Swarm}, pathological: true, policy: synthetic.Policy},
	}
)

func (s scenario) planner(b *testing.B, limited bool) *framework.Planner {
	p, problems := policy.Read("policy.yaml", []byte(s.policy+synthetic.Limit))
	if s.policy == "" {
		p, problems = policy.Options{Profiles: []string{"KubeVirtRelieveAndMigrate"}, PrometheusURL: "http://127.0.0.1:9090"}.Expand()
	}
	if err := problems.Err(); err != nil {
		b.Fatal(err)
	}
	if !limited {
		p.MaxNoOfPodsToEvictTotal, p.MaxNoOfPodsToEvictPerNode = nil, nil
	}
	planner, problems := framework.NewPlanner(plugins.Builtin(), p)
	if err := problems.Err(); err != nil {
		b.Fatal(err)
	}
	return planner
}

func (s scenario) snapshot(nodes int, needs cluster.Needs) *cluster.Snapshot {
	var sources []objects
	for _, source := range s.sources {
		sources = append(sources, source(nodes))
	}
	snapshot := synthetic.Collect(func(object apiruntime.Object) { trim.Object(object, needs.Fields) }, sources...)
	if s.edit != nil {
		s.edit(snapshot)
	}
	for _, request := range needs.Loads {
		snapshot.Loads = append(snapshot.Loads, synthetic.Load(snapshot, request))
	}
	return snapshot
}

// unlimited lifts KubeVirt's own limits on parallel migrations.
func unlimited(s *cluster.Snapshot) *cluster.Snapshot {
	lifted := *s
	lifted.KubeVirt.Resource = &kubevirtv1.KubeVirt{}
	many := new(uint32(len(s.VMIs)))
	lifted.KubeVirt.Resource.Spec.Configuration.MigrationConfiguration = &kubevirtv1.MigrationConfiguration{
		ParallelMigrationsPerCluster: many, ParallelOutboundMigrationsPerNode: many,
	}
	return &lifted
}

type trial struct {
	scenario string
	nodes    int
	limited  bool
}

// cost is that of one plan.
type cost struct {
	took, cpu    time.Duration
	allocated    float64
	moves, stays int
	digest       string
}

// BenchmarkPlanner plans for trimmed objects, as a run does, and ends with a table of the trials that ran.
func BenchmarkPlanner(b *testing.B) {
	costs := map[trial]cost{}
	for _, s := range scenarios {
		for _, nodes := range []int{small, large} {
			b.Run(fmt.Sprintf("%s/%d", s.name, nodes), func(b *testing.B) {
				snapshot := s.snapshot(nodes, s.planner(b, true).Needs())
				b.Run("limited", func(b *testing.B) { costs[trial{s.name, nodes, true}] = measure(b, s.planner(b, true), snapshot) })
				b.Run("free", func(b *testing.B) {
					costs[trial{s.name, nodes, false}] = measure(b, s.planner(b, false), unlimited(snapshot))
				})
			})
		}
	}
	printCosts(costs)
}

func measure(b *testing.B, planner *framework.Planner, snapshot *cluster.Snapshot) cost {
	var before, after runtime.MemStats
	var plan *framework.Plan
	runtime.GC()
	runtime.ReadMemStats(&before)
	cpu := cpuTime(b)
	for b.Loop() {
		var err error
		if plan, err = planner.Plan(b.Context(), snapshot); err != nil || len(plan.Failures) > 0 {
			b.Fatal(err, plan)
		}
	}
	cpu = (cpuTime(b) - cpu) / time.Duration(b.N)
	b.ReportMetric(float64(cpu.Microseconds())/1000, "cpu-ms/op")
	runtime.ReadMemStats(&after)
	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode(plan); err != nil {
		b.Fatal(err)
	}
	return cost{
		took: b.Elapsed() / time.Duration(b.N), cpu: cpu, allocated: float64(after.TotalAlloc-before.TotalAlloc) / float64(b.N),
		moves: len(plan.Moves), stays: len(plan.Stays), digest: fmt.Sprintf("%x", digest.Sum(nil)[:4]),
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func printCosts(costs map[trial]cost) {
	growth := newTable("Cluster", "Limits", "Time, 500 nodes", "5,000 nodes", "Growth (at most 15)", "Allocated, 500 nodes", "5,000 nodes", "Growth (at most 15)")
	slowdown := newTable("Cluster of 5,000 nodes", "Limits", "Time", "Against the ordinary (at most 3)")
	plans := newTable("Cluster", "Limits", "Nodes", "Moves", "Stays", "Plan's digest")
	for _, s := range scenarios {
		for _, limited := range []bool{true, false} {
			limits := map[bool]string{true: "yes", false: "no"}[limited]
			a, b := costs[trial{s.name, small, limited}], costs[trial{s.name, large, limited}]
			ordinary := costs[trial{scenarios[0].name, large, limited}]
			switch {
			case b.took == 0:
			case s.pathological && ordinary.took > 0:
				slowdown.add(s.name, limits, span(b.took), atMost(float64(b.took)/float64(ordinary.took), 3))
			case !s.pathological && a.took > 0:
				growth.add(s.name, limits, span(a.took), span(b.took), atMost(float64(b.took)/float64(a.took), 15),
					mebibytes(a.allocated), mebibytes(b.allocated), atMost(b.allocated/a.allocated, 15))
			}
			for _, nodes := range []int{small, large} {
				if c, ran := costs[trial{s.name, nodes, limited}]; ran {
					plans.add(s.name, limits, fmt.Sprint(nodes), fmt.Sprint(c.moves), fmt.Sprint(c.stays), c.digest)
				}
			}
		}
	}
	fmt.Print(growth, slowdown, plans)
}
