package sim

import (
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// mostSamples bounds the samples of a result, and mostNodeSamples the same times the nodes.
const (
	mostSamples     = 720
	mostNodeSamples = 120_000
)

// judge keeps the record of a run.
type judge struct {
	result  Result
	summary Summary
	// stride is how many cycles apart the samples are.
	stride, cycles int
	hotSince       map[*host]time.Duration
	// openPeriods holds the places in the result of the periods that have not ended.
	openPeriods map[periodKey]int
	// plans holds the last planned move of each pod, by "namespace/name", for its reason.
	plans map[string]framework.PlannedMove
	// trails holds each VM's successful migrations.
	trails map[*guest][]Move
}

func (j *judge) open(w *World) {
	s := w.scenario
	j.result = Result{Scenario: s.Name, Description: s.Description, Seed: w.seed, LoadProfile: s.LoadProfile, Interval: s.Interval.Duration}
	j.hotSince, j.trails, j.plans = map[*host]time.Duration{}, map[*guest][]Move{}, map[string]framework.PlannedMove{}
	j.openPeriods = map[periodKey]int{}
	j.stride = 1 + int(s.Duration.Duration/s.Interval.Duration)/min(mostSamples, mostNodeSamples/max(len(w.hosts), 1)+2)
	t := w.truth(w.demands(usualLoad))
	j.summary.LowerBound, j.summary.PressureAtStart = w.LowerBound(), t.worstPressure()
	for _, h := range w.hosts {
		if t.hot(h) {
			j.summary.HotAtStart++
		}
	}
}

// observe notes which nodes are hot, before each cycle and at the end.
func (j *judge) observe(w *World) {
	usual := w.truth(w.demands(usualLoad))
	for _, h := range w.hosts {
		j.trackStates(w, h, usual)
		since, was := j.hotSince[h]
		if was {
			j.summary.LongestHeat, j.summary.Balanced = max(j.summary.LongestHeat, w.elapsed-since), w.elapsed
		}
		if hot := usual.hot(h); hot && !was {
			j.hotSince[h] = w.elapsed
		} else if !hot {
			delete(j.hotSince, h)
		}
	}
	j.summary.HotAtEnd, j.summary.PressureAtEnd = len(j.hotSince), usual.worstPressure()
	if j.cycles%j.stride == 0 || w.elapsed >= w.scenario.Duration.Duration {
		j.sample(w, usual)
	}
	j.cycles++
}

// endured adds what the nodes went through in the last tick.
func (j *judge) endured(w *World) {
	const strainedAbove = 0.85
	for _, h := range w.hosts {
		if w.up(h) && h.demand.cpu > strainedAbove*h.cores {
			j.summary.Strained += tick.Hours()
			j.summary.Starved += max(0, h.demand.cpu-h.cores) * tick.Hours()
			j.summary.LastStrain = w.elapsed
		}
	}
	if w.recorded && w.elapsed%time.Minute == 0 {
		j.summary.Uneven += float64(w.unevenNodes()) * time.Minute.Hours()
	}
}

func (j *judge) sample(w *World, usual truth) {
	now, vms := w.truth(w.demands(w.load)), map[*host]int{}
	for _, g := range w.vms {
		vms[g.host]++
	}
	sample := Sample{At: w.elapsed, Nodes: make([]NodeSample, len(w.hosts))}
	for i, h := range w.hosts {
		s, up := now.samples[h]
		sample.Nodes[i] = NodeSample{
			Name: h.name, Score: usual.score(usual.samples[h]), Low: usual.meanScore, High: min(usual.high, 100), VMs: vms[h],
			CPU: 100 * s.cpu, Memory: 100 * s.memory, Pressure: 100 * s.cpuPressure, Hot: usual.hot(h), Down: !up,
		}
	}
	j.result.Samples = append(j.result.Samples, sample)
}

func (j *judge) planned(plan *framework.Plan) {
	alike := func(a, b framework.PlannedMove) bool { return a.UID == b.UID && a.To == b.To }
	if last := j.result.LastPlan; last != nil && !slices.EqualFunc(last.Moves, plan.Moves, alike) {
		j.summary.PlanChanges++
	}
	j.result.LastPlan = plan
	j.explainHeat(plan)
	j.summary.PluginFailures += len(plan.Failures)
	for _, move := range plan.Moves {
		j.plans[move.Namespace+"/"+move.Pod] = move
	}
}

// record adds a move of a guest that is still on its source, and returns its place.
func (j *judge) record(w *World, g *guest, name string) int {
	planned := j.plans[g.pod.Namespace+"/"+g.pod.Name]
	j.summary.LastMove = w.elapsed
	j.result.Moves = append(j.result.Moves, Move{
		VM: name, From: g.host.name, To: planned.To, Reason: planned.Reason, Gain: planned.Gain,
		Start: w.elapsed, End: w.scenario.Duration.Duration,
	})
	return len(j.result.Moves) - 1
}

func (j *judge) began(w *World, m *migration) {
	m.record = j.record(w, m.guest, m.guest.vmi.Name)
	j.result.Moves[m.record].Instance = m.guest.vmi.UID
	fromNode := 0
	for _, other := range w.flights {
		if other.guest.host == m.guest.host {
			fromNode++
		}
	}
	j.summary.Migrations++
	j.summary.MostInFlight, j.summary.MostFromNode = max(j.summary.MostInFlight, len(w.flights)), max(j.summary.MostFromNode, fromNode)
}

func (j *judge) ended(w *World, m *migration, succeeded bool) {
	move := &j.result.Moves[m.record]
	move.End, move.Failed = w.elapsed, !succeeded
	if m.to != nil {
		move.To = m.to.name
	}
	if !succeeded {
		j.summary.Failed++
		return
	}
	trail := j.trails[m.guest]
	if len(trail) == 1 {
		j.summary.MovedTwice++
	}
	if slices.ContainsFunc(trail, func(earlier Move) bool { return earlier.From == move.To && move.End-earlier.End < time.Hour }) {
		j.summary.Returns++
	}
	j.trails[m.guest] = append(trail, *move)
	if t := w.truth(w.demands(usualLoad)); t.hot(m.to) || t.profile == cpuMemoryCombined && 100*(t.samples[m.to].memory-t.mean.memory) > w.scenario.HotAbove {
		j.summary.Overheated++
	}
}

// evicted restarts an ordinary pod, and records where its replacement landed.
func (j *judge) evicted(w *World, g *guest) {
	i, old := j.record(w, g, g.pod.Name), g.pod
	w.restart(g)
	move := &j.result.Moves[i]
	if move.Evicted, move.End, move.To = true, w.elapsed, g.host.name; g.pod == old {
		move.To = ""
	}
	j.summary.Evictions++
}

func (j *judge) close(w *World) *Result {
	w.liftRivalTaints()
	j.result.Summary = j.summary
	return &j.result
}
