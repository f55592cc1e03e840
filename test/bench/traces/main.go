// Command traces plays recorded load of real VMs through the simulator, and judges the built-in
// KubeVirt profile against itself with history off. docs/benchmarks.md gives the method.
package main

import (
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	day    = 24 * time.Hour
	suffix = ".csv.gz"
)

var (
	days = flag.Int("days", 14, "most days to play of each trace")
	seed = flag.Uint64("seed", 1, "seed of the first placement and of the readings' noise")
)

// fleet says how busy the mean node may be at a trace's busiest step.
type fleet struct {
	name    string
	busiest float64
}

var fleets = []fleet{{"roomy", 0.75}, {"tight", 0.9}}

// measures are those of one run, for each day.
type measures struct {
	migrations, strained, starved, uneven, taintWritesPerNode float64
}

func main() {
	flag.Parse()
	// The simulator's heap is small and turns over in every cycle.
	debug.SetGCPercent(800)
	if err := run(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(dir string) error {
	if *days < 1 {
		return errors.New("-days must be at least 1")
	}
	files, err := filepath.Glob(filepath.Join(dir, "*"+suffix))
	if err != nil || dir == "" || len(files) == 0 {
		return fmt.Errorf("no trace is in %q: give a folder of *%s files, as in make bench-traces TRACES=DIR", dir, suffix)
	}
	var comparisons []*comparison
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), suffix)
		trace, err := read(name, file)
		if err != nil {
			return err
		}
		for _, f := range fleets {
			comparisons = append(comparisons, &comparison{name: name, trace: trace, fleet: f})
		}
	}
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range comparisons {
		runs.Go(func() error { return c.measure(&c.off, &policy.Options{LoadHistory: new(time.Duration(0))}) })
		runs.Go(func() error { return c.measure(&c.shipped, &policy.Options{}) })
		runs.Go(func() error { return c.measure(&c.none, nil) })
	}
	if err := runs.Wait(); err != nil {
		return err
	}
	fmt.Println("| Trace | Balancing | Migrations | Strained node-hours | Starved core-hours | Uneven node-hours | Taint writes a node |")
	fmt.Println("|---|---|---|---|---|---|---|")
	var missed []error
	for _, c := range comparisons {
		c.print("None", c.none)
		c.print("History off", c.off)
		c.print("As shipped", c.shipped)
		missed = append(missed, c.misses()...)
	}
	return errors.Join(missed...)
}

func read(name, path string) (*sim.Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return sim.ReadTrace(name, text)
}

// comparison is one trace's three runs on one fleet.
type comparison struct {
	name               string
	trace              *sim.Trace
	fleet              fleet
	none, off, shipped measures
}

func (c *comparison) String() string { return c.name + ", " + c.fleet.name }

func (c *comparison) measure(result *measures, options *policy.Options) (err error) {
	if *result, err = play(c.trace.Build(c.fleet.busiest, time.Duration(*days)*day, *seed), options); err != nil {
		return fmt.Errorf("%s: %w", c, err)
	}
	return nil
}

func (c *comparison) print(balancing string, m measures) {
	fmt.Printf("| %s | %s | %.1f | %.2f | %.2f | %.2f | %.1f |\n", c, balancing, m.migrations, m.strained, m.starved, m.uneven, m.taintWritesPerNode)
}

// misses returns the targets that the profile as shipped misses.
func (c *comparison) misses() (misses []error) {
	none, off, shipped := c.none, c.off, c.shipped
	mostTaintWrites := 5.0
	if strings.HasPrefix(c.name, "planetlab") {
		mostTaintWrites = 20
	}
	for _, target := range []struct {
		measure   string
		got, most float64
	}{
		{"migrations", shipped.migrations, off.migrations/20 + 1},
		{"strained node-hours", shipped.strained, 1.25*off.strained + 0.02*none.strained + 0.1},
		{"starved core-hours", shipped.starved, 1.25*off.starved + 0.02*none.starved + 0.1},
		{"uneven node-hours", shipped.uneven, 1},
		{"taint writes a node", shipped.taintWritesPerNode, mostTaintWrites},
	} {
		if target.got > target.most {
			misses = append(misses, fmt.Errorf("missed: %s: %.2f %s a day, and the target is %.2f", c, target.got, target.measure, target.most))
		}
	}
	return misses
}

// play runs the built-in profile with the options or, given none, no policy at all.
func play(world *sim.World, options *policy.Options) (measures, error) {
	var planner *framework.Planner
	if options != nil {
		options.Profiles, options.PrometheusURL = []string{"KubeVirtRelieveAndMigrate"}, "http://prometheus.invalid"
		p, problems := options.Expand()
		if err := problems.Err(); err != nil {
			return measures{}, err
		}
		if planner, problems = framework.NewPlanner(plugins.Builtin(), p); planner == nil {
			return measures{}, problems.Err()
		}
	}
	result, err := world.Run(context.Background(), planner)
	if err != nil {
		return measures{}, err
	}
	s, last := result.Summary, result.Samples[len(result.Samples)-1]
	if s.Stopped+s.PluginFailures > 0 {
		return measures{}, fmt.Errorf("%d VMs were stopped, and plugins failed %d times", s.Stopped, s.PluginFailures)
	}
	days := float64(last.At) / float64(day)
	return measures{
		migrations: float64(s.Migrations) / days, strained: s.Strained / days, starved: s.Starved / days, uneven: s.Uneven / days,
		taintWritesPerNode: float64(s.TaintWrites) / days / float64(len(last.Nodes)),
	}, nil
}
