package framework

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxSeries bounds the series that one plugin of one profile may record.
const MaxSeries = 10_000

// Sample is one series of a plugin's own, as one cycle recorded it.
type Sample struct {
	Profile string            `json:"profile"`
	Plugin  string            `json:"plugin"`
	Name    string            `json:"name"`
	Labels  map[string]string `json:"labels,omitempty"`
	Value   float64           `json:"value"`
}

// IsCounter reports whether the value is an increase, and not a level.
func (s Sample) IsCounter() bool { return strings.HasSuffix(s.Name, "_total") }

// Series identifies the sample's series among those of all plugins.
func (s Sample) Series() string {
	return fmt.Sprintf("%q %q %s %q", s.Profile, s.Plugin, s.Name, s.Labels)
}

var metricName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func (s Sample) check() error {
	switch {
	case !metricName.MatchString(s.Name) || s.Name == "failures_total":
		return fmt.Errorf("the name must match %s, and not be failures_total", metricName)
	case s.IsCounter() && !(s.Value >= 0):
		return fmt.Errorf("a counter cannot grow by %g", s.Value)
	}
	for _, label := range slices.Sorted(maps.Keys(s.Labels)) {
		if !metricName.MatchString(label) || label == "profile" || label == "plugin" || !utf8.ValidString(s.Labels[label]) {
			return fmt.Errorf("label %q must match %s, be neither profile nor plugin, and have a value in UTF-8", label, metricName)
		}
	}
	return nil
}

// Record gives a metric of the calling plugin's own, which a run serves as descheduler_plugin_NAME with the further
// labels profile and plugin. A name that ends in _total is a counter, and grows by value. Any other is a gauge,
// which has the value until the next cycle. A bad name, or more than MaxSeries series, is a failure of the plugin.
func (c *Cycle) Record(name string, value float64, labels map[string]string) {
	r, owner := c.run, c.caller()
	sample := Sample{Profile: owner.profile.name, Plugin: owner.name, Name: name, Labels: maps.Clone(labels), Value: value}
	if r.series == nil {
		r.series = map[*config]map[string]int{}
	}
	if r.series[owner] == nil {
		r.series[owner] = map[string]int{}
	}
	places, series := r.series[owner], sample.Series()
	i, known := places[series]
	switch err := sample.check(); {
	case err != nil:
		r.fail(owner, fmt.Errorf("metric %q: %w", name, err))
	case known && sample.IsCounter():
		r.plan.Samples[i].Value += value
	case known:
		r.plan.Samples[i].Value = value
	case len(places) == MaxSeries:
		r.fail(owner, fmt.Errorf("metric %q: it records more than %d series", name, MaxSeries))
	default:
		places[series] = len(r.plan.Samples)
		r.plan.Samples = append(r.plan.Samples, sample)
	}
}
