//go:build e2e

package e2e

import (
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
