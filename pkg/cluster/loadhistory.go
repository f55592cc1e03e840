package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// HistoryStep is the time between the readings of a LoadHistory. They fall on the hour and the half hour.
	HistoryStep = 30 * time.Minute
	// HistoryWindow is how far back each of those readings averages, where the source allows a choice.
	HistoryWindow = 5 * time.Minute
	// MaxHistory is the longest LoadHistory.
	MaxHistory = 28 * 24 * time.Hour

	// podMemorySteps is how long a pod that is no longer read is remembered. Unlike a VM's, its name seldom returns.
	podMemorySteps = int(24 * time.Hour / HistoryStep)
	maxSteps       = int(MaxHistory / HistoryStep)
)

// LoadHistory holds the cores that each workload used or waited for, one reading to each HistoryStep.
// It never changes, so snapshots share it. A nil history is an empty one. A HistoryBuilder makes the next.
type LoadHistory struct {
	end       time.Time
	steps     int
	vms, pods map[string]*Series
}

// End returns the time of the newest step.
func (h *LoadHistory) End() time.Time {
	if h == nil {
		return time.Time{}
	}
	return h.end
}

// Steps returns how many steps the longest series spans.
func (h *LoadHistory) Steps() int {
	if h == nil {
		return 0
	}
	return h.steps
}

// Of returns a pod's series, which for a launcher pod is its VM's. It is nil if there is none.
func (h *LoadHistory) Of(pod *Pod) *Series {
	if h == nil {
		return nil
	}
	if vm := pod.vm; vm != nil {
		return h.vms[vm.Namespace+"/"+vm.Name]
	}
	return h.pods[pod.Namespace+"/"+pod.Name]
}

// Split returns histories of at most so many workloads each, so that a large one can be stored in parts. HistoryBuilder.Add joins them.
func (h *LoadHistory) Split(workloads int) []*LoadHistory {
	if h == nil {
		return nil
	}
	var parts []*LoadHistory
	for series := range chunks(h.vms, workloads) {
		parts = append(parts, &LoadHistory{end: h.end, steps: h.steps, vms: series})
	}
	for series := range chunks(h.pods, workloads) {
		parts = append(parts, &LoadHistory{end: h.end, steps: h.steps, pods: series})
	}
	return parts
}

func chunks(all map[string]*Series, size int) iter.Seq[map[string]*Series] {
	return func(yield func(map[string]*Series) bool) {
		for keys := range slices.Chunk(slices.Sorted(maps.Keys(all)), size) {
			chunk := make(map[string]*Series, len(keys))
			for _, key := range keys {
				chunk[key] = all[key]
			}
			if !yield(chunk) {
				return
			}
		}
	}
}

// Series is one workload's history, up to the history's End. A nil series has no readings.
type Series struct {
	// samples run from the oldest to the newest. Each is 1 more than the hundredths of a core, or 0 for no reading.
	samples []uint16
	stats   SeriesStats
}

// SeriesStats sums up a series.
type SeriesStats struct {
	// Readings counts the steps that have a reading.
	Readings int
	// Mean and Peak are in cores.
	Mean, Peak float64
	// Variance is in cores squared. Covariance is that of each reading with the next,
	// so their ratio is the part of a departure from the mean that lasts for a step.
	Variance, Covariance float64
}

func encodeCores(cores float64) uint16 { return uint16(min(math.Round(cores*100)+1, math.MaxUint16)) }

func decodeCores(sample uint16) float64 { return float64(sample-1) * 0.01 }

// newSeries takes over the samples. It returns nil if none is a reading.
func newSeries(samples []uint16) *Series {
	first := slices.IndexFunc(samples, func(sample uint16) bool { return sample != 0 })
	if first < 0 {
		return nil
	}
	if first > 0 {
		samples = slices.Clone(samples[first:])
	}
	var stats SeriesStats
	for _, sample := range samples {
		if sample != 0 {
			stats.Readings++
			stats.Mean += decodeCores(sample)
			stats.Peak = max(stats.Peak, decodeCores(sample))
		}
	}
	readings := float64(stats.Readings)
	stats.Mean /= readings
	var previous float64
	for _, sample := range samples {
		var departure float64
		if sample != 0 {
			departure = decodeCores(sample) - stats.Mean
		}
		stats.Variance += departure * departure / readings
		stats.Covariance += departure * previous / readings
		previous = departure
	}
	return &Series{samples: samples, stats: stats}
}

// Stats returns figures that were computed when the series was made.
func (s *Series) Stats() SeriesStats {
	if s == nil {
		return SeriesStats{}
	}
	return s.stats
}

// At returns the cores at so many steps before the history's End, and whether there is a reading.
func (s *Series) At(ago int) (float64, bool) {
	if s == nil || ago < 0 || ago >= len(s.samples) {
		return 0, false
	}
	sample := s.samples[len(s.samples)-1-ago]
	if sample == 0 {
		return 0, false
	}
	return decodeCores(sample), true
}

// AddTo adds factor times the series to sums, whose last entry is the history's End. A step with no reading counts as missing cores.
func (s *Series) AddTo(sums []float64, factor, missing float64) {
	var samples []uint16
	if s != nil {
		samples = s.samples[max(0, len(s.samples)-len(sums)):]
	}
	before, during := sums[:len(sums)-len(samples)], sums[len(sums)-len(samples):]
	for i := range before {
		before[i] += factor * missing
	}
	for i, sample := range samples {
		cores := missing
		if sample != 0 {
			cores = decodeCores(sample)
		}
		during[i] += factor * cores
	}
}

// HistoryBuilder gathers readings, in any order, for a new LoadHistory.
type HistoryBuilder struct {
	end       time.Time
	steps     int
	vms, pods map[string][]uint16
}

// Extend begins a history that spans so long, up to the last step at or before end. It starts with what h has of that span.
func (h *LoadHistory) Extend(end time.Time, span time.Duration) *HistoryBuilder {
	b := &HistoryBuilder{
		end: end.Truncate(HistoryStep).UTC(), steps: min(max(int(span/HistoryStep), 1), maxSteps),
		vms: map[string][]uint16{}, pods: map[string][]uint16{},
	}
	b.Add(h)
	return b
}

// Add takes in each series of a history, in place of whatever the builder has of that workload.
func (b *HistoryBuilder) Add(h *LoadHistory) {
	if h != nil {
		b.carry(b.vms, h.vms, h.end)
		b.carry(b.pods, h.pods, h.end)
	}
}

func (b *HistoryBuilder) carry(to map[string][]uint16, from map[string]*Series, end time.Time) {
	for key, series := range from {
		first := b.index(end) + 1 - len(series.samples)
		if first < b.steps && first+len(series.samples) > 0 {
			to[key] = make([]uint16, b.steps-max(first, 0))
			copy(to[key], series.samples[max(-first, 0):])
		}
	}
}

// index returns the place among the builder's steps of the one nearest to a time. It may be out of range.
func (b *HistoryBuilder) index(at time.Time) int {
	return b.steps - 1 - int(b.end.Sub(at.Round(HistoryStep))/HistoryStep)
}

// SetVM records the cores of the VM "namespace/name" at the step nearest to a time.
// It ignores a time outside the span, and a figure that is negative or not a number.
func (b *HistoryBuilder) SetVM(key string, at time.Time, cores float64) { b.set(b.vms, key, at, cores) }

// SetPod is SetVM for a pod that runs no VM.
func (b *HistoryBuilder) SetPod(key string, at time.Time, cores float64) {
	b.set(b.pods, key, at, cores)
}

func (b *HistoryBuilder) set(series map[string][]uint16, key string, at time.Time, cores float64) {
	i := b.index(at)
	if i < 0 || i >= b.steps || cores < 0 || math.IsNaN(cores) || math.IsInf(cores, 0) {
		return
	}
	samples, needed := series[key], b.steps-i
	if len(samples) < needed {
		samples = slices.Concat(make([]uint16, needed-len(samples)), samples)
		series[key] = samples
	}
	samples[len(samples)-needed] = encodeCores(cores)
}

// History returns the finished history, and leaves the builder empty.
func (b *HistoryBuilder) History() *LoadHistory {
	h := &LoadHistory{end: b.end, vms: make(map[string]*Series, len(b.vms)), pods: make(map[string]*Series, len(b.pods))}
	for key, samples := range b.vms {
		h.add(h.vms, key, samples)
	}
	for key, samples := range b.pods {
		if slices.Max(samples[max(0, len(samples)-podMemorySteps):]) > 0 {
			h.add(h.pods, key, samples)
		}
	}
	clear(b.vms)
	clear(b.pods)
	return h
}

func (h *LoadHistory) add(to map[string]*Series, key string, samples []uint16) {
	if series := newSeries(samples); series != nil {
		to[key], h.steps = series, max(h.steps, len(series.samples))
	}
}

// historyJSON is a LoadHistory as it is stored.
type historyJSON struct {
	End  time.Time          `json:"end"`
	VMs  map[string]*Series `json:"vms,omitempty"`
	Pods map[string]*Series `json:"pods,omitempty"`
}

// MarshalJSON writes the time of the newest step as "end", and each series by "namespace/name" under "vms" or "pods".
func (h *LoadHistory) MarshalJSON() ([]byte, error) {
	return json.Marshal(historyJSON{End: h.end, VMs: h.vms, Pods: h.pods})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (h *LoadHistory) UnmarshalJSON(data []byte) error {
	var stored historyJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("load history: %w", err)
	}
	if stored.End.IsZero() {
		return errors.New("load history: it needs an end, the time of its newest readings")
	}
	*h = LoadHistory{end: stored.End.Truncate(HistoryStep).UTC(), vms: stored.VMs, pods: stored.Pods}
	for _, byName := range []map[string]*Series{h.vms, h.pods} {
		for key, series := range byName {
			if series.Stats().Readings == 0 {
				delete(byName, key)
				continue
			}
			h.steps = max(h.steps, len(series.samples))
		}
	}
	return nil
}

// MarshalText writes hundredths of a core, oldest first, with spaces between and "-" for no reading.
func (s *Series) MarshalText() ([]byte, error) {
	var text []byte
	for i, sample := range s.samples {
		if i > 0 {
			text = append(text, ' ')
		}
		if sample == 0 {
			text = append(text, '-')
		} else {
			text = strconv.AppendUint(text, uint64(sample-1), 10)
		}
	}
	return text, nil
}

// UnmarshalText reads what MarshalText writes.
func (s *Series) UnmarshalText(text []byte) error {
	var samples []uint16
	for word := range strings.FieldsSeq(string(text)) {
		if len(samples) == maxSteps {
			return fmt.Errorf("a series has over %d readings, which is %s", maxSteps, MaxHistory)
		}
		if word == "-" {
			samples = append(samples, 0)
			continue
		}
		hundredths, err := strconv.ParseUint(word, 10, 16)
		if err != nil || hundredths == math.MaxUint16 {
			return fmt.Errorf(`a series has the reading %.20q; give whole hundredths of a core, up to %d, or "-" for none`, word, math.MaxUint16-1)
		}
		samples = append(samples, uint16(hundredths)+1)
	}
	*s = Series{}
	if series := newSeries(slices.Clone(samples)); series != nil {
		*s = *series
	}
	return nil
}
