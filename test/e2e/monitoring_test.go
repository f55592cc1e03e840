//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

const builtInProfile = "--profiles=KubeVirtRelieveAndMigrate"

// Scrapes, the window, the wait for heat to last, cycles and KubeVirt all run at 15 times their real pace.
func TestTheBuiltInProfileCalmsTheStormOnEachMonitoringStack(t *testing.T) {
	t.Parallel()
	const speedup = 15
	const second, minute = time.Second / speedup, time.Minute / speedup
	for name, test := range map[string]struct {
		stack rig.Stack
		// widened is what the log must say, and window the widest.
		widened string
		window  time.Duration
	}{
		"OpenShift":             {rig.Stack{NodeExporter: minute / 4, CAdvisor: minute / 2, KubeVirt: minute / 2}, "KubeVirt, so they are read over 8s", 2 * minute},
		"kube-prometheus-stack": {rig.Stack{NodeExporter: minute / 2, CAdvisor: 10 * second, KubeVirt: minute / 2}, "node_exporter, so they are read over 8s", 2 * minute},
		"Harvester":             {rig.Stack{NodeExporter: minute, CAdvisor: 10 * second, KubeVirt: minute}, "node_exporter, so they are read over 16s", 4 * minute},
	} {
		t.Run(name, func(t *testing.T) {
			c := rigtest.New(t)
			c.Tune(func(b *standin.Behaviour) { b.Speedup = speedup })
			test.stack.Housekeeping = minute / 4
			c.Must(c.Prometheus.ScrapeAs(c.Context(), test.stack, nil, "node-1", "node-2", "node-3"))
			c.Storm(rig.FullStorm)
			c.Must(c.Prometheus.FillWindow(c.Context(), test.window))

			d := c.RunWith(rig.Launch{Args: []string{
				builtInProfile, "--prometheus-url=" + c.Prometheus.URL, "--load-window=" + minute.String(), "--descheduling-interval=" + minute.String(),
			}})
			d.AwaitLog(test.widened)
			d.Eventually(func() error {
				if unknown := d.Metric("descheduler_node_load_unknown", nil); unknown > 0 {
					t.Fatalf("%v nodes are unknown", unknown)
				}
				return c.Balanced()
			})
			// Any futile move would come while the readings catch up.
			c.Must(c.Prometheus.FillWindow(c.Context(), test.window))
			d.AwaitCycles(2)

			ledger := c.Ledger()
			moves := len(ledger.Migrations)
			t.Logf("%d migrations in %d cycles; true loads: %+v", moves, d.Cycles(), c.Loads())
			// At least 14 VMs must go. A quarter more, plus one, is the most that is not waste.
			if succeeded := len(ledger.With(standin.Succeeded)); succeeded != moves || moves > 18 || c.Balanced() != nil {
				t.Errorf("%d of %d migrations succeeded, want all of 18 at most; the balance is: %v", succeeded, moves, c.Balanced())
			}
			for _, fault := range []string{"LoadUnknown", "Load cannot be read"} {
				if lines := d.Lines(fault); len(lines) > 0 {
					t.Errorf("load was unknown: %q", lines)
				}
			}
		})
	}
}

// addNightly adds a week of a VM that uses 0.1 cores, but for 4 in the three hours of each day that begin at an offset.
// It was on another node for the first half of the week.
func addNightly(past *rig.Samples, vm string, begins time.Duration) {
	const day, peak = 24 * time.Hour, 3 * time.Hour
	used := func(at time.Duration) float64 {
		return 0.1*at.Seconds() + 3.9*(at/day*peak+min(max(at%day-begins, 0), peak)).Seconds()
	}
	for node, span := range map[string][2]time.Duration{"before": {0, 84 * time.Hour}, "after": {84 * time.Hour, 7 * day}} {
		past.Add("kubevirt_vmi_cpu_usage_seconds_total", "job=past namespace=default name="+vm+" node="+node, span[0], span[1], func(seconds float64) float64 {
			return used(time.Duration(seconds)*time.Second) - used(span[0])
		})
	}
}

func TestTwoVMsThatPeakTogetherArePartedWhileBothAreIdle(t *testing.T) {
	c := rigtest.New(t)
	nodes := []string{"node-1", "node-2", "node-3"}
	past := &rig.Samples{Start: time.Now().Add(-7*24*time.Hour - 10*time.Minute), Interval: time.Minute}
	past.Add("up", "job=past", 0, time.Hour, func(float64) float64 { return 1 })
	// All nodes have the same load, now and on average. Only on node-1 do the peaks coincide.
	var vms []standin.VM
	for i, begins := range []time.Duration{2, 2, 6, 10, 14, 18} {
		vm := standin.VM{Name: []string{"twin-a", "twin-b", "c", "d", "e", "f"}[i], Node: nodes[i/2], VCPUs: 4, Load: standin.Load{Cores: 0.1}}
		addNightly(past, vm.Name, begins*time.Hour)
		vms = append(vms, vm)
	}
	c.Must(c.Prometheus.ScrapeAs(c.Context(), rig.Stack{NodeExporter: time.Second, CAdvisor: time.Second, KubeVirt: time.Second}, past, nodes...))
	for _, node := range nodes {
		c.Must(c.AddNodes(c.Context(), standin.Node{Name: node, Cores: 8}))
	}
	c.Must(c.StartVMs(c.Context(), vms...))
	c.Must(c.Prometheus.FillWindow(c.Context(), 3*rig.Window))

	flags := []string{builtInProfile, "--prometheus-url=" + c.Prometheus.URL, "--load-window=" + rig.Window.String()}
	command := func(args ...string) string { return succeeds(t, c.Command(rig.Account, slices.Concat(args, flags)...)) }
	if moves := movesIn(t, command("plan", "-o", "json", "--load-history=0")); len(moves) > 0 {
		t.Errorf("without history, the plan is %q", moves)
	}
	wantParted := func(by string, moves []string) {
		t.Helper()
		if len(moves) != 1 || !strings.HasPrefix(moves[0], "twin-") {
			t.Errorf("%s moves %q, want one of the twins", by, moves)
		}
	}
	wantParted("plan", movesIn(t, command("plan", "-o", "json")))
	file := filepath.Join(t.TempDir(), "cluster.json")
	command("snapshot", file)
	wantParted("plan --from", movesIn(t, command("plan", "-o", "json", "--from", file)))
	single := c.RunWith(rig.Launch{Args: append(slices.Clip(flags), "--dry-run", "--descheduling-interval=0")})
	if line := single.AwaitLog("Would move"); !strings.Contains(line, `vm="default/twin-`) || !strings.Contains(line, "peak together") {
		t.Errorf("a single cycle says: %s", line)
	}

	d := c.RunWith(rig.Launch{Args: flags})
	c.Await("a migration has ended", func() bool { return len(migrationsIn(c)) > 0 })
	d.Calms()
	wantParted("a run", migrationsIn(c))
}
