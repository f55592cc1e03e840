package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

func TestAPluginsCountersAddUpAndItsGaugesLastOneCycle(t *testing.T) {
	m, start := metrics.New(), time.Now()
	counter := framework.Sample{Profile: "p", Plugin: "Mine", Name: "held_total", Labels: map[string]string{"node": "a"}, Value: 2}
	gauge := framework.Sample{Profile: "p", Plugin: "Mine", Name: "celsius", Value: -4}
	const held, celsius = `descheduler_plugin_held_total{node="a",plugin="Mine",profile="p"} `, `descheduler_plugin_celsius{plugin="Mine",profile="p"} -4`
	for _, cycle := range []struct {
		at      time.Duration
		samples []framework.Sample
		want    []string
	}{
		{0, []framework.Sample{counter, gauge}, []string{celsius, held + "2"}},
		{time.Minute, []framework.Sample{counter, gauge}, []string{celsius, held + "4"}},
		{time.Hour, nil, []string{held + "4"}},
		{48 * time.Hour, nil, nil},
	} {
		m.Cycle(&cluster.Snapshot{}, &framework.Plan{Time: start.Add(cycle.at), Samples: cycle.samples}, cluster.History{}, time.Second)
		var got []string
		for line := range strings.SplitSeq(scrape(m), "\n") {
			if strings.HasPrefix(line, "descheduler_plugin_") {
				got = append(got, line)
			}
		}
		if strings.Join(got, "\n") != strings.Join(cycle.want, "\n") {
			t.Errorf("at %s: got %q, want %q", cycle.at, got, cycle.want)
		}
	}
}
