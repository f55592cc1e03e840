package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// History is the document that history prints and the page serves.
type History struct {
	metav1.TypeMeta `json:",inline"`
	// Since is how far back the log goes, whatever was asked of it. It is absent if the log is empty.
	Since time.Time `json:"since,omitzero"`
	// Moves are newest first.
	Moves []PastMove `json:"moves"`
}

// PastMove is a move that has begun. Of one that somebody else began, only the workload and the nodes are known.
type PastMove struct {
	Workload `json:",inline"`
	From     string `json:"from"`
	// To is where the workload landed or, until that is known, where it was sent.
	To      string            `json:"to,omitempty"`
	Action  cluster.Action    `json:"action,omitempty"`
	State   cluster.MoveState `json:"state,omitempty"`
	Profile string            `json:"profile,omitempty"`
	Plugin  string            `json:"plugin,omitempty"`
	Reason  string            `json:"reason,omitempty"`
	// Detail says why it is stuck or failed.
	Detail       string          `json:"detail,omitempty"`
	Started      time.Time       `json:"started,omitzero"`
	Ended        time.Time       `json:"ended,omitzero"`
	Gain         float64         `json:"gain,omitempty"`
	ObservedGain *float64        `json:"observedGain,omitempty"`
	Effect       *cluster.Effect `json:"effect,omitempty"`
	// Helped is the judgement, and Result its grounds.
	Helped Helped `json:"helped,omitempty"`
	Result string `json:"result,omitempty"`
}

// Helped says whether a move did any good.
type Helped string

// The judgements of a move.
const (
	HelpedYes     Helped = "yes"
	HelpedNo      Helped = "no"
	HelpedUnknown Helped = "unknown"
)

// waitMargin is the change in a VM's share of time spent waiting for CPU that counts as one.
const waitMargin = 0.05

// Judge says whether a move helped, by that move's own workload alone.
func Judge(m cluster.PastMove) (_ Helped, why string) {
	switch {
	case !m.Over():
		return HelpedUnknown, "it is under way"
	case m.State == cluster.Failed:
		return HelpedNo, fmt.Sprintf("it failed: %s", m.Detail)
	case m.Restart && m.VM == "":
		return HelpedYes, "it was only to be restarted"
	case m.Landed == m.From:
		return HelpedNo, fmt.Sprintf("it came back to %s", m.From)
	case m.Effect != nil:
		return judgeEffect(m)
	case m.VM == "" && m.Landed == "":
		return HelpedUnknown, "no replacement has been seen"
	case m.VM != "" && m.Gain > 0:
		return HelpedUnknown, "its load has not been read on both nodes"
	}
	return HelpedYes, fmt.Sprintf("it left %s", m.From)
}

func judgeEffect(m cluster.PastMove) (_ Helped, why string) {
	effect := m.Effect
	before, after := WaitShare(effect.Before), WaitShare(effect.After)
	const tookOff = "it took %.1f cores and %.1f GiB off %s"
	cores, memory := effect.Before.CPU, effect.Before.Memory/(1<<30)
	switch {
	case after > before+waitMargin:
		return HelpedNo, fmt.Sprintf("its wait for CPU rose from %.0f%% to %.0f%%", 100*before, 100*after)
	case m.Gain > 0 && effect.Lasted() < 0.5:
		return HelpedNo, fmt.Sprintf("its use fell from %.1f to %.1f cores by itself", cores, effect.After.CPU)
	case before+after > 0:
		return HelpedYes, fmt.Sprintf(tookOff+", and its wait for CPU went from %.0f%% to %.0f%%", cores, memory, m.From, 100*before, 100*after)
	}
	return HelpedYes, fmt.Sprintf(tookOff, cores, memory, m.From)
}

// WaitShare is the part of the time in which a workload wanted CPU that it waited. An idle one's few waits count for little.
func WaitShare(load cluster.PodLoad) float64 { return load.CPUWait / max(load.CPU+load.CPUWait, 0.5) }

// PastMoveOf describes and judges one of our moves.
func PastMoveOf(m cluster.PastMove) PastMove {
	helped, result := Judge(m)
	return PastMove{
		Workload: WorkloadOf(m.Namespace, m.Pod, m.VM), From: m.From, To: cmp.Or(m.Landed, m.To), Action: m.Action, State: m.State,
		Profile: m.Profile, Plugin: m.Plugin, Reason: m.Reason, Detail: m.Detail, Started: m.Started.UTC(), Ended: m.Ended.UTC(),
		Gain: m.Gain, ObservedGain: m.ObservedGain, Effect: m.Effect, Helped: helped, Result: result,
	}
}

// NewHistory describes the log's moves that began at or after a time, and match those fields of the subject that are set.
func NewHistory(log cluster.MoveLog, since time.Time, subject Subject) *History {
	h := &History{TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: "History"}, Since: log.Since.UTC(), Moves: []PastMove{}}
	for _, m := range slices.Backward(log.Moves) {
		move := PastMoveOf(m)
		about := subject.Kind == "" || subject.Kind == move.Kind && subject.Name == move.Name ||
			subject.Kind == NodeKind && (subject.Name == move.From || subject.Name == move.To)
		if about && !move.Started.Before(since) && cmp.Or(subject.Namespace, move.Namespace) == move.Namespace {
			h.Moves = append(h.Moves, move)
		}
	}
	return h
}

// Print writes the history for a person.
func (h *History) Print(w io.Writer, t Terminal) error {
	p := t.page()
	if h.Since.IsZero() {
		p.say(0, bold, "No move has been recorded.")
		return p.flush(w)
	}
	p.say(0, bold, "%s. The record goes back to %s.", Count(len(h.Moves), "move"), timestamp(h.Since))
	if len(h.Moves) == 0 {
		return p.flush(w)
	}
	p.blank()
	moves, more := shorten(p, 0, h.Moves, "move")
	rows := [][]cell{titles("STARTED", "WORKLOAD", "FROM", "TO", "STATE", "HELPED", "WHY, AND WHAT CAME OF IT")}
	styles := map[Helped]style{HelpedYes: green, HelpedNo: red}
	for _, m := range moves {
		rows = append(rows, []cell{
			text(timestamp(m.Started)), text(m.String()), text(m.From), text(cmp.Or(m.To, "-")), text(string(m.State)),
			{text: string(m.Helped), style: styles[m.Helped]}, text(m.Plugin + ": " + m.Reason + "; " + m.Result),
		})
	}
	p.table(0, rows)
	more()
	return p.flush(w)
}

// WriteCSV writes the history for a spreadsheet.
func (h *History) WriteCSV(w io.Writer) error {
	rows := [][]string{{
		"started", "ended", "kind", "namespace", "name", "from", "to", "action", "state", "profile", "plugin", "reason", "helped", "result",
		"cpuBefore", "cpuAfter", "cpuWaitBefore", "cpuWaitAfter", "memoryBytes",
	}}
	for _, m := range h.Moves {
		row := []string{timestamp(m.Started), timestamp(m.Ended)}
		for _, field := range []string{
			m.Kind, m.Namespace, m.Name, m.From, m.To, string(m.Action), string(m.State), m.Profile, m.Plugin, m.Reason, string(m.Helped), m.Result,
		} {
			row = append(row, asText(field))
		}
		if e := m.Effect; e != nil {
			for _, figure := range []float64{e.Before.CPU, e.After.CPU, e.Before.CPUWait, e.After.CPUWait, e.Before.Memory} {
				row = append(row, strconv.FormatFloat(round(figure), 'f', -1, 64))
			}
		}
		rows = append(rows, append(row, make([]string, len(rows[0])-len(row))...))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// asText keeps a spreadsheet from taking a field for a formula.
func asText(field string) string {
	field = Safe(field)
	if strings.IndexAny(strings.TrimSpace(field), "=+-@") == 0 {
		return "'" + field
	}
	return field
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}
