package web

import (
	"encoding/json"
	"io"
	"math"

	"github.com/evenkeel-io/descheduler/internal/sim"
)

// simulation is what the report's script draws. Times are in seconds. It goes by
// node, not by sample, so that a name is written once.
type simulation struct {
	Scenario    string          `json:"scenario"`
	Description string          `json:"description"`
	Seed        uint64          `json:"seed,string"`
	LoadProfile string          `json:"loadProfile"`
	Times       []float64       `json:"times"`
	Low         []float64       `json:"low"`
	High        []float64       `json:"high"`
	Nodes       []*track        `json:"nodes"`
	Moves       []simulatedMove `json:"moves"`
	Ending      []ending        `json:"ending"`

	Migrations int `json:"migrations"`
	Evictions  int `json:"evictions"`
	Failed     int `json:"failed"`
	Stopped    int `json:"stopped"`
	MovedTwice int `json:"movedTwice"`
	HotAtStart int `json:"hotAtStart"`
	HotAtEnd   int `json:"hotAtEnd"`

	Totals totals `json:"totals"`
	// Unbalanced are the totals of the same load with no balancing. Only a replay has them.
	Unbalanced *totals `json:"unbalanced,omitempty"`
}

// totals are as in sim.Summary.
type totals struct {
	Strained float64 `json:"strained"`
	Starved  float64 `json:"starved"`
	Uneven   float64 `json:"uneven"`
}

func totalsOf(s sim.Summary) totals {
	return totals{Strained: tenths(s.Strained), Starved: tenths(s.Starved), Uneven: tenths(s.Uneven)}
}

type track struct {
	Name string `json:"name"`
	// Scores has one entry for each time, which is nil while the node is down.
	Scores  []*float64 `json:"scores"`
	Periods []period   `json:"periods"`
	Before  *nodeState `json:"before,omitempty"`
	After   *nodeState `json:"after,omitempty"`
}

type period struct {
	State sim.State `json:"state"`
	From  float64   `json:"from"`
	To    float64   `json:"to"`
	Open  bool      `json:"open,omitempty"`
	Why   string    `json:"why,omitempty"`
}

type nodeState struct {
	Score    float64 `json:"score"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	Pressure float64 `json:"pressure"`
	VMs      int     `json:"vms"`
	Hot      bool    `json:"hot,omitempty"`
}

type simulatedMove struct {
	Name    string  `json:"name"`
	From    string  `json:"from"`
	To      string  `json:"to"`
	Reason  string  `json:"reason"`
	Start   float64 `json:"start"`
	End     float64 `json:"end"`
	Gain    float64 `json:"gain"`
	Failed  bool    `json:"failed,omitempty"`
	Evicted bool    `json:"evicted,omitempty"`
}

// WriteReport writes a simulation's result as one page.
func WriteReport(w io.Writer, result *sim.Result) error {
	data, err := json.Marshal(simulationOf(result))
	if err != nil {
		return err
	}
	html, _ := assemble("report", data, "'none'")
	_, err = io.WriteString(w, html)
	return err
}

func simulationOf(r *sim.Result) simulation {
	sum := r.Summary
	s := simulation{
		Scenario: r.Scenario, Description: r.Description, Seed: r.Seed, LoadProfile: r.LoadProfile,
		Times: []float64{}, Nodes: []*track{}, Moves: []simulatedMove{}, Ending: endingOf(r),
		Migrations: sum.Migrations, Evictions: sum.Evictions, Failed: sum.Failed, Stopped: sum.Stopped,
		MovedTwice: sum.MovedTwice, HotAtStart: sum.HotAtStart, HotAtEnd: sum.HotAtEnd, Totals: totalsOf(sum),
	}
	if r.Unbalanced != nil {
		s.Unbalanced = new(totalsOf(r.Unbalanced.Summary))
	}
	tracks := map[string]*track{}
	for i, sample := range r.Samples {
		var low, high float64
		for _, n := range sample.Nodes {
			t := tracks[n.Name]
			if t == nil {
				t = &track{Name: n.Name, Scores: make([]*float64, len(r.Samples)), Periods: []period{}}
				tracks[n.Name], s.Nodes = t, append(s.Nodes, t)
			}
			if n.Down {
				continue
			}
			state := &nodeState{Score: tenths(n.Score), Low: tenths(n.Low), High: tenths(n.High), Pressure: tenths(n.Pressure), VMs: n.VMs, Hot: n.Hot}
			t.Scores[i], low, high = new(state.Score), state.Low, state.High
			if i == 0 {
				t.Before = state
			}
			if i == len(r.Samples)-1 {
				t.After = state
			}
		}
		s.Times, s.Low, s.High = append(s.Times, sample.At.Seconds()), append(s.Low, low), append(s.High, high)
	}
	for _, p := range r.Periods {
		t := tracks[p.Node]
		t.Periods = append(t.Periods, period{State: p.State, From: p.From.Seconds(), To: p.To.Seconds(), Open: p.Open, Why: p.Why})
	}
	for _, m := range r.Moves {
		s.Moves = append(s.Moves, simulatedMove{
			Name: m.VM, From: m.From, To: m.To, Reason: m.Reason, Start: m.Start.Seconds(), End: m.End.Seconds(),
			Gain: tenths(m.Gain), Failed: m.Failed, Evicted: m.Evicted,
		})
	}
	return s
}

func tenths(x float64) float64 { return math.Round(x*10) / 10 }
