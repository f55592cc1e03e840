package metrics

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// counterLife is how long a plugin's counter is served after it was last recorded, as its node may be gone.
const counterLife = 24 * time.Hour

// pluginSeries serves what plugins record. Their names are not known in advance, so it is an unchecked collector.
type pluginSeries struct {
	mu     sync.Mutex
	series map[string]recorded
}

type recorded struct {
	framework.Sample
	at time.Time
}

// record replaces the gauges and adds to the counters. A plugin that has MaxSeries already gets no further one.
func (p *pluginSeries) record(samples []framework.Sample, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	type owner struct{ profile, plugin string }
	kept, counts := map[string]recorded{}, map[owner]int{}
	for key, old := range p.series {
		if old.IsCounter() && now.Sub(old.at) < counterLife {
			kept[key] = old
			counts[owner{old.Profile, old.Plugin}]++
		}
	}
	for _, sample := range samples {
		key, by := sample.Series(), owner{sample.Profile, sample.Plugin}
		old, known := kept[key]
		if !known {
			if counts[by] == framework.MaxSeries {
				continue
			}
			counts[by]++
		}
		sample.Value += old.Value
		kept[key] = recorded{sample, now}
	}
	p.series = kept
}

func (p *pluginSeries) dropGauges() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.series, func(_ string, s recorded) bool { return !s.IsCounter() })
}

func (*pluginSeries) Describe(chan<- *prometheus.Desc) {}

func (p *pluginSeries) Collect(to chan<- prometheus.Metric) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.series {
		labels := prometheus.Labels{"profile": s.Profile, "plugin": s.Plugin}
		maps.Copy(labels, s.Labels)
		kind := prometheus.GaugeValue
		if s.IsCounter() {
			kind = prometheus.CounterValue
		}
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+"plugin_"+s.Name, "A plugin's own metric.", nil, labels), kind, s.Value)
	}
}
