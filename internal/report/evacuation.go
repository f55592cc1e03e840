package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	// setUpSeconds is what a migration takes besides copying memory.
	setUpSeconds = 10
	assumedRate  = 256 << 20
	// leastProgress is the share of the rate at which a VM is taken to progress, however fast it dirties its memory.
	leastProgress = 0.25
)

// Where an evacuation's rate comes from.
const (
	rateAssumed   = "assumed"
	rateMeasured  = "migrations"
	rateBandwidth = "bandwidthPerMigration"
)

// Evacuation is what a plan that empties nodes says beside its moves. The plan's Stays are the VMs that cannot leave.
type Evacuation struct {
	Nodes []string `json:"nodes"`
	// Pods is how many ordinary pods are left to kubectl drain.
	Pods int `json:"pods"`
	// Seconds is the estimated time, with AtATime migrations running, each at BytesPerSecond.
	Seconds        int64  `json:"seconds"`
	AtATime        int    `json:"atATime"`
	BytesPerSecond int64  `json:"bytesPerSecond"`
	RateFrom       string `json:"rateFrom"`
}

// NewEvacuation describes the evacuation of some nodes by a plan's moves, under a policy's limits.
func NewEvacuation(view *cluster.View, nodes []string, moves []Move, limits *policy.Policy) *Evacuation {
	e := &Evacuation{Nodes: nodes}
	for _, name := range nodes {
		e.Pods += len(where(view.Node(name).Pods(), func(pod *cluster.Pod) bool { return pod.Restarts() && !pod.IsLauncher() }))
	}
	rate, from := migrationRate(view)
	e.BytesPerSecond, e.RateFrom = int64(rate), from

	var all []float64
	bySource := map[string][]float64{}
	for _, move := range moves {
		memory, dirtyRate := view.MemoryToCopy(view.Pod(move.Namespace, move.Pod))
		seconds := setUpSeconds + memory/max(rate-dirtyRate, leastProgress*rate)
		all = append(all, seconds)
		bySource[move.From] = append(bySource[move.From], seconds)
	}
	perCluster, perNode := view.MigrationSlots()
	slots := func(kubeVirts uint32, ours *uint) int {
		return int(max(1, min(uint(kubeVirts), ptr.Deref(ours, math.MaxUint), uint(len(moves)))))
	}
	longest := timeToRun(all, slots(perCluster, limits.MaxNoOfPodsToEvictTotal))
	for _, durations := range bySource {
		atATime := slots(perNode, limits.MaxNoOfPodsToEvictPerNode)
		e.AtATime += min(atATime, len(durations))
		longest = max(longest, timeToRun(durations, atATime))
	}
	e.AtATime = min(e.AtATime, slots(perCluster, limits.MaxNoOfPodsToEvictTotal))
	e.Seconds = int64(math.Round(longest))
	return e
}

// timeToRun returns when the last of some jobs ends, if each starts in order as soon as a slot is free.
func timeToRun(durations []float64, slots int) float64 {
	ends := make([]float64, slots)
	for _, duration := range durations {
		ends[slices.Index(ends, slices.Min(ends))] += duration
	}
	return slices.Max(ends)
}

// migrationRate returns the bytes a second at which a migration is expected to copy, and where that figure comes from.
func migrationRate(view *cluster.View) (rate float64, from string) {
	var rates []float64
	for _, vm := range view.VMs() {
		last := vm.Status.MigrationState
		if vm.Pod() == nil || last == nil || !last.Completed || last.Failed || !last.StartTimestamp.Before(last.EndTimestamp) {
			continue
		}
		if memory, _ := view.MemoryToCopy(vm.Pod()); memory > 0 {
			rates = append(rates, memory/last.EndTimestamp.Sub(last.StartTimestamp.Time).Seconds())
		}
	}
	rate, from = assumedRate, rateAssumed
	if len(rates) > 0 {
		slices.Sort(rates)
		rate, from = rates[len(rates)/2], rateMeasured
	}
	if limit := view.MigrationConfig().BandwidthPerMigration; limit != nil && limit.Value() > 0 && float64(limit.Value()) < rate {
		return float64(limit.Value()), rateBandwidth
	}
	return rate, from
}

func (p *page) evacuation(plan *Plan) {
	e := plan.Evacuation
	headline := fmt.Sprintf("%s%s: evacuate %s; %s can leave", headlineStart, plan.Time.Format(time.RFC3339), some(e.Nodes, mostNamed), Count(len(plan.Moves), "VM"))
	if len(plan.Stays) > 0 {
		headline += fmt.Sprintf(", %d cannot", len(plan.Stays))
	}
	p.say(0, bold, "%s", headline)
	if plan.Paused != nil {
		p.say(0, yellow, "No move starts: %s.", plan.Paused)
	}
	p.blank()
	p.nodes(plan)
	// The whole evacuation is what was asked for, so neither list is cut short.
	all := p.All
	p.All = true
	p.moves(plan.Moves)
	p.flights(plan.InFlight)
	if len(plan.Stays) > 0 {
		p.heading("Cannot leave:")
		var rows [][]cell
		for _, stay := range plan.Stays {
			rows = append(rows, labelled(stay.String(), stay.Reasons, "")...)
		}
		p.table(2, rows)
	}
	p.All = all
	p.notes(plan.Notes, plan.Failures)

	if len(plan.Moves)+e.Pods > 0 {
		p.blank()
	}
	if len(plan.Moves) > 0 {
		basis := map[string]string{rateMeasured: "as earlier migrations went", rateBandwidth: "KubeVirt's bandwidthPerMigration"}[e.RateFrom]
		p.say(0, plain, "It takes about %s: %d at a time, each at %.0f MiB/s (%s).", roughly(e.Seconds), e.AtATime, float64(e.BytesPerSecond)/(1<<20), cmp.Or(basis, rateAssumed))
		p.say(0, plain, "To carry it out, save it with -o json, run kubectl cordon %s, and give the file to descheduler apply.", strings.Join(e.Nodes, " "))
	}
	if e.Pods > 0 {
		p.say(0, plain, "Left to kubectl drain: %s.", Count(e.Pods, "ordinary pod"))
	}
}

// roughly rounds an estimate up, to no more digits than it deserves.
func roughly(seconds int64) string {
	if seconds <= 90 {
		return Count(int(seconds+9)/10*10, "second")
	}
	return Count(int(seconds+59)/60, "minute")
}
