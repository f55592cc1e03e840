//go:build e2e

package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/test/rig/process"
)

// playKernel keeps a /proc of two cores that are 70% busy, with 75 GiB available, and returns where.
// This machine's own load is not known, and its kernel may have no PSI.
func playKernel(t *testing.T) string {
	dir, began := t.TempDir(), time.Now()
	must(t, os.Mkdir(filepath.Join(dir, "pressure"), 0o700))
	write := func() (err error) {
		seconds := 1000 + time.Since(began).Seconds()
		ticks := func(name string, cores float64) string {
			n := 100 * seconds * cores
			return fmt.Sprintf("%s %.0f 0 %.0f %.0f 0 0 0 0 %.0f 0\n", name, 0.6*n, 0.1*n, 0.3*n, 0.5*n)
		}
		waited := func(share float64) string {
			return fmt.Sprintf("some avg10=0.00 avg60=0.00 avg300=0.00 total=%.0f\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=0\n", share*seconds*1e6)
		}
		for name, text := range map[string]string{
			"stat":         ticks("cpu ", 2) + ticks("cpu0", 1) + ticks("cpu1", 1),
			"meminfo":      fmt.Sprintf("MemTotal: %d kB\nMemAvailable: %d kB\n", 100<<20, 75<<20),
			"pressure/cpu": waited(0.1), "pressure/memory": waited(0.2), "pressure/io": waited(0.3),
		} {
			path := filepath.Join(dir, name)
			err = errors.Join(err, os.WriteFile(path+".next", []byte(text), 0o600), os.Rename(path+".next", path))
		}
		return err
	}
	must(t, write())
	done := make(chan error, 1)
	t.Cleanup(func() { must(t, <-done) })
	go func() {
		var err error
		for ; err == nil && t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			err = write()
		}
		done <- err
	}()
	return dir
}

func TestTheRealNodeExporterIsReadWithItsTrueAge(t *testing.T) {
	onEachServer(t, func(t *testing.T, program string) {
		t.Parallel()
		exporter := start(t, "prometheus-node-exporter", "--web.listen-address", "/metrics", "--path.procfs="+playKernel(t),
			"--collector.disable-defaults", "--collector.cpu", "--collector.meminfo", "--collector.pressure")
		scrapes := fmt.Sprintf("scrape_configs: [{job_name: node, scrape_interval: 1s, static_configs: [{targets: [%q], labels: {node: a}}]}]", exporter)
		// VictoriaMetrics holds back its newest samples, by default for 30s, and does not say so.
		var heldBack time.Duration
		if program == victoriaMetrics {
			heldBack = 6 * time.Second
		}
		reader := newReader(t, startServer(t, program, scrapes, "-search.latencyOffset="+heldBack.String()))

		c := frameworktest.NewCluster("a")
		near := func(got, want float64) bool { return got > want-0.02 && got < want+0.02 }
		must(t, process.Until(patiently(t), func(ctx context.Context) error {
			c.Time = time.Now()
			l := reader.Read(ctx, &c.Snapshot, cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Second})
			a := l.Nodes["a"]
			if !near(a.CPU, 0.7) || a.Memory != 0.25 || !near(a.CPUPressure, 0.1) || !near(a.MemoryPressure, 0.2) || !near(a.IOPressure, 0.3) ||
				a.Age < heldBack || a.Age > heldBack+2*time.Second || !strings.Contains(strings.Join(l.Notes, ""), "node_exporter, so they are read over 4s") {
				return fmt.Errorf("read %+v", l)
			}
			return nil
		}))
	})
}
