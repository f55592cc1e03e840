//go:build bench

// Command scale runs our binary and upstream's, one after the other, against one real API
// server that holds a large cluster, and prints a table of their time, memory and requests.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
	"github.com/evenkeel-io/descheduler/test/rig/controlplane"
	"github.com/evenkeel-io/descheduler/test/rig/process"
)

var (
	nodes          = flag.Int("nodes", 1000, "size of the cluster, which has 30 pods a node")
	ourBinary      = flag.String("ours", "bin/descheduler", "our binary")
	upstreamBinary = flag.String("upstream", "", "upstream's binary; without it only ours is measured")
	withVMs        = flag.Bool("vms", false, "measure only our binary, with ten VMs a node, their readings and their history")
	patience       = flag.Duration("timeout", time.Hour, "longest time for the whole run")
)

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "bench-scale-")
	if err != nil {
		log.Fatal(err)
	}
	if err := compare(dir); err != nil {
		log.Fatalf("%v\nThe logs are in %s.", err, dir)
	}
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
}

func compare(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()

	objects := synthetic.Pods(*nodes)
	if *withVMs {
		objects = synthetic.VMs(*nodes)
	}
	log.Printf("Starting an API server with %d nodes", *nodes)
	cp, err := controlplane.Start(ctx, dir, controlplane.Options{
		NoScheduler: true, NoControllerManager: true,
		FillEtcd: func(ctx context.Context, endpoint string) error { return fill(ctx, endpoint, objects) },
	})
	if err != nil {
		return err
	}
	defer cp.Stop()
	// Only the watch cache answers this, so neither binary is timed while that fills.
	if err := process.Until(ctx, func(ctx context.Context) error {
		watch, err := cp.Kube.CoreV1().Pods(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err == nil {
			watch.Stop()
		}
		return err
	}); err != nil {
		return err
	}

	if *withVMs {
		t, err := measureVMs(ctx, cp, dir)
		if err == nil {
			fmt.Print(t)
		}
		return err
	}
	floor, err := measureFloor(ctx, cp.Config)
	if err != nil {
		return fmt.Errorf("the floor: %w", err)
	}
	var theirs *figures
	if *upstreamBinary != "" {
		log.Print("Running upstream")
		if theirs, err = measureUpstream(ctx, cp, dir); err != nil {
			return fmt.Errorf("upstream: %w", err)
		}
		log.Printf("Its cycle took %s", span(theirs.cycle))
	}
	log.Print("Running ours")
	ours, err := measureOurs(ctx, cp, dir)
	if err != nil {
		return fmt.Errorf("ours: %w", err)
	}
	fmt.Print(report(ours, theirs, floor))
	return nil
}

func report(ours, theirs *figures, floor time.Duration) *table {
	t := newTable(fmt.Sprintf("%d nodes, %d pods", *nodes, 30**nodes), "Evenkeel", "Upstream", "Ratio", "Target")
	row := func(name string, figure func(*figures) float64, format func(float64) string, leastRatio float64) {
		cells := []string{name, format(figure(ours)), "", "", ""}
		if theirs != nil {
			ratio := figure(theirs) / figure(ours)
			cells[2], cells[3] = format(figure(theirs)), fmt.Sprintf("%.1f", ratio)
			if leastRatio > 0 {
				cells[4] = fmt.Sprintf("at least %.0f, %s", leastRatio, verdict(ratio >= leastRatio))
			}
		}
		t.add(cells...)
	}
	seconds := func(n float64) string { return span(time.Duration(n)) }
	count := func(n float64) string { return fmt.Sprintf("%.0f", n) }
	row("Cycle", func(f *figures) float64 { return float64(f.cycle) }, seconds, map[int]float64{1000: 20, 5000: 100}[*nodes])
	row("From start to the end of the first cycle", func(f *figures) float64 { return float64(f.first) }, seconds, 0)
	t.add("The floor: a bare client's list", span(floor), "", "", "start within 1.5 times: "+atMost(float64(ours.first)/float64(floor), 1.5))
	row("Peak memory", func(f *figures) float64 { return f.peak }, mebibytes, cmp.Or(map[int]float64{5000: 10}[*nodes], 3))
	row("Memory between cycles", func(f *figures) float64 { return f.steady }, mebibytes, 0)
	row("Evictions per cycle", func(f *figures) float64 { return f.evictions }, count, 0)
	row("API requests per cycle", func(f *figures) float64 { return f.requests }, count, 0)
	t.add("API requests in a cycle with nothing to do", fmt.Sprintf("%g", ours.idleRequests), "", "", "none, "+verdict(ours.idleRequests == 0))
	return t
}
