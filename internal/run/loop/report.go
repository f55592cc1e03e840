package loop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/report/events"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// mostNamed is how many nodes one line names.
const mostNamed = 20

const cycleFailed = "The cycle could not do its work, and is tried again"

// reporter tells what happens, in logs, events and metrics. A state that lasts is logged when it begins.
type reporter struct {
	logger  klog.Logger
	metrics *metrics.Metrics
	events  *events.Recorder

	// said holds, for each topic, what was true of it when it was last looked at.
	said map[string]sets.Set[string]
	// background holds the pods whose eviction goes on after the API server's answer.
	background sets.Set[types.UID]
	// notifyRefusals is the policy's evictionFailureEventNotification.
	notifyRefusals bool
}

func newReporter(ctx context.Context, m *metrics.Metrics, recorder *events.Recorder) *reporter {
	return &reporter{logger: klog.FromContext(ctx), metrics: m, events: recorder, said: map[string]sets.Set[string]{}, background: sets.New[types.UID]()}
}

// news starts a look at a topic. The result is told each fact that holds now, and reports whether it is new.
func (r *reporter) news(topic string) func(fact ...string) bool {
	old, now := r.said[topic], sets.New[string]()
	r.said[topic] = now
	return func(parts ...string) bool {
		fact := strings.Join(parts, "\x00")
		isNew := !old.Has(fact) && !now.Has(fact)
		now.Insert(fact)
		return isNew
	}
}

// trouble logs an error when it first comes or changes, and its end.
func (r *reporter) trouble(err error, begins, ends string, values ...any) {
	troubled := r.said[begins].Len() > 0
	switch isNew := r.news(begins); {
	case err != nil && isNew(err.Error()):
		r.logger.Error(err, begins, values...)
	case err == nil && troubled:
		r.logger.Info(ends)
	}
}

func (r *reporter) cycleError(err error, wait time.Duration) {
	r.trouble(err, cycleFailed, "Cycles work again", "after", max(0, wait).Round(time.Second))
}

func (r *reporter) config(o Config) {
	r.notifyRefusals = o.Planner != nil && o.Planner.Policy().EvictionFailureEventNotification
	refused := "The policy is refused, and the last good one stays in force"
	if o.Planner == nil {
		refused = "There is no usable policy, so nothing is planned"
	}
	if isNew := r.news("policy"); o.Invalid != nil && isNew(refused, o.Invalid.Error()) {
		r.logger.Error(o.Invalid, refused, "dryRun", o.DryRun)
	}
}

func (r *reporter) standingBy(why error) {
	if isNew := r.news("standby"); why != nil && isNew() {
		r.logger.Info("Standing by", "reason", why.Error())
		// A standby runs no cycle, so it cannot tell that they work again.
		delete(r.said, cycleFailed)
	}
}

// planned tells what is known before acting.
func (r *reporter) planned(c Cycle) {
	r.trouble(c.Vetoed, "Planning, but writing nothing", "Writing is no longer ruled out")
	isNew := r.news("unreadable")
	for _, resource := range slices.Sorted(maps.Keys(c.Snapshot.Unreadable)) {
		if isNew(string(resource)) {
			r.logger.Info("A resource cannot be read, so workloads that depend on it stay", "resource", resource, "reason", c.Snapshot.Unreadable[resource])
		}
	}
	if c.Plan == nil {
		return
	}
	r.notes(c)
	r.stays(c)
	for _, move := range c.Plan.Ended {
		r.ended(move)
	}
	isNew = r.news("held")
	for _, move := range c.Plan.Moves {
		switch {
		case c.Acts() && move.Hold == nil:
		case c.Acts() || move.Hold != nil && move.Hold.Code != framework.CodeDryRun:
			if isNew(string(move.UID), string(move.Hold.Code)) {
				r.about(move.MoveRef).Info("Would move", "reason", move.Reason, "held", move.Hold.String())
			}
		default:
			r.about(move.MoveRef).Info("Would move", "reason", move.Reason, "dryRun", true)
			r.metrics.Started(framework.Outcome{Move: move})
		}
	}
}

func (r *reporter) notes(c Cycle) {
	isNew := r.news("notes")
	for _, load := range c.Snapshot.Loads {
		if load.Error != "" && isNew(figures.ReplaceAllString(load.Error, "")) {
			r.logger.Error(errors.New(load.Error), "Load cannot be read", "source", load.Request.Source)
		}
	}
	for _, note := range c.Plan.Notes {
		if text := note.Reason.String(); isNew(note.Profile, figures.ReplaceAllString(text, "")) {
			r.logger.Info("Note", "profile", note.Profile, "code", note.Reason.Code, "note", text)
		}
	}
	for _, failure := range c.Plan.Failures {
		if !isNew(failure.Profile, failure.Plugin, failure.Message) {
			continue
		}
		logger := r.logger.WithValues("profile", failure.Profile, "plugin", failure.Plugin)
		if failure.Stack != "" {
			logger = logger.WithValues("stack", failure.Stack)
		}
		logger.Error(errors.New(failure.Message), "A plugin failed")
	}
	var unknown []string
	for _, a := range c.Plan.Nodes {
		if a.Class == cluster.Unknown && isNew("unknown", a.Node) {
			unknown = append(unknown, a.Node+": "+sentences(a.Reasons))
		}
	}
	if len(unknown) > 0 {
		r.logger.Info("Nodes of unknown load are left out", "count", len(unknown), "nodes", unknown[:min(len(unknown), mostNamed)])
	}
}

// figures is left out when texts are compared, since an age or a port that changes is no news.
var figures = regexp.MustCompile(`[0-9]+([.][0-9]+)?(ms|[hms]\b|[hm])?`)

func (r *reporter) stays(c Cycle) {
	isNew := r.news("limited")
	for _, stay := range c.Plan.Stays {
		move := refOf(stay)
		if r.logger.V(4).Enabled() {
			r.about(move).V(4).Info("Stays", "reasons", sentences(stay.Reasons))
		}
		if stay.Limit != "" && stay.Limit != framework.EvictorLimit && r.notifyRefusals && c.Acts() && isNew(string(stay.UID)) {
			// A stay does not know its VMI's UID, so the event is about the pod.
			move.VM = ""
			r.events.Refused(move, sentences(stay.Reasons))
		}
	}
}

func (r *reporter) started(outcome framework.Outcome) {
	move := outcome.Move.MoveRef
	r.metrics.Started(outcome)
	switch {
	case outcome.Err == nil:
		r.about(move).Info("Moving", "reason", move.Reason)
		r.events.Started(move)
		if outcome.Background {
			r.background.Insert(move.UID)
		}
		return
	case outcome.Refused():
		r.about(move).Error(outcome.Err, "A move was refused")
	default:
		r.about(move).Error(outcome.Err, "A move got no clear answer, and is taken to be in flight")
	}
	if r.notifyRefusals {
		r.events.Refused(move, outcome.Err.Error())
	}
}

func (r *reporter) ended(move cluster.PastMove) {
	inBackground := move.VM != "" || r.background.Has(move.UID)
	r.background.Delete(move.UID)
	if inBackground {
		r.metrics.Ended(move)
	}
	switch logger := r.about(move.MoveRef); {
	case move.State == cluster.Failed:
		logger.Error(errors.New(move.Detail), "A move failed")
		if move.VM != "" {
			r.events.MigrationFailed(move)
		}
	case inBackground:
		logger.Info("Moved", "landed", move.Landed, "took", move.Ended.Sub(move.Started).Round(time.Second))
	default:
		logger.Info("Moved")
	}
}

// finished tells what came of acting, and ends with the cycle's one line.
func (r *reporter) finished(c Cycle, took time.Duration) {
	isNew := r.news("writes")
	for _, taint := range c.Result.Taints {
		if taint.Err == nil {
			r.logger.V(1).Info("Changed soft taints", "node", taint.Node, "added", taint.Add, "removed", taint.Remove)
		} else if isNew(strings.ReplaceAll(taint.Err.Error(), taint.Node, "")) {
			r.logger.Error(taint.Err, "Soft taints could not be changed", "node", taint.Node)
		}
	}
	for _, cancel := range c.Result.Cancels {
		switch logger := r.about(cancel.Move.MoveRef); {
		case !isNew(string(cancel.Move.UID), fmt.Sprint(cancel.Err)):
		case cancel.Err == nil:
			logger.Info("Called off a stuck move", "reason", cancel.Move.Reason)
		default:
			logger.Error(cancel.Err, "A stuck move could not be called off")
		}
	}
	for _, stay := range c.Result.Stale {
		r.about(refOf(stay)).Info("Dropped a move that no longer holds", "reasons", sentences(stay.Reasons))
	}
	if c.Plan == nil {
		r.metrics.Idle()
		return
	}
	r.metrics.Cycle(c.Snapshot, c.Plan, c.History, took)
	r.logger.Info("Cycle done", summary(c, took)...)
}

// remembered tells of pauses, and of a state that cannot be kept.
func (r *reporter) remembered(history cluster.History, unsaved error, now time.Time) {
	r.trouble(unsaved, "Back-offs and the record of moves will not outlast this process", "The state is kept again")

	wasPaused, isNew := r.said["pause"].Len() > 0, r.news("pause")
	switch on := history.Pause.On(now); {
	case on && isNew(history.Pause.String()):
		r.logger.Info("Paused on request", "pause", history.Pause.String())
	case !on && wasPaused:
		r.logger.Info("Resumed")
	}

	var failing error
	history.Pause = nil
	if reason := history.Paused(now); reason != nil {
		failing = errors.New(reason.String())
	}
	r.trouble(failing, "Paused: no move is started for some cycles", "The pause is over")
}

func summary(c Cycle, took time.Duration) []any {
	var started, tainted, inFlight int
	for _, outcome := range c.Result.Outcomes {
		if outcome.Err == nil {
			started++
		}
	}
	for _, taint := range c.Result.Taints {
		if taint.Err == nil {
			tainted++
		}
	}
	for _, move := range c.History.Moves {
		if !move.Over() {
			inFlight++
		}
	}
	hot := sets.New[string]()
	for _, a := range c.Plan.Nodes {
		if a.Class == cluster.Hot {
			hot.Insert(a.Node)
		}
	}
	values := []any{
		"nodes", len(c.Snapshot.Nodes), "hot", hot.Len(), "planned", len(c.Plan.Moves), "started", started, "inFlight", inFlight,
		"stays", len(c.Plan.Stays), "taintChanges", tainted, "took", took.Round(time.Millisecond),
	}
	if !c.Acts() {
		values = append(values, "dryRun", true)
	}
	if c.Paused() != nil {
		values = append(values, "paused", true)
	}
	return values
}

func (r *reporter) about(move cluster.MoveRef) klog.Logger {
	values := []any{"pod", klog.KRef(move.Namespace, move.Pod)}
	if move.VM != "" {
		values[0], values[1] = "vm", klog.KRef(move.Namespace, move.VM)
	}
	values = append(values, "from", move.From)
	if move.To != "" {
		values = append(values, "to", move.To)
	}
	if move.Action != "" {
		values = append(values, "action", move.Action)
	}
	return r.logger.WithValues(append(values, "profile", move.Profile, "plugin", move.Plugin)...)
}

func refOf(stay framework.Stay) cluster.MoveRef {
	return cluster.MoveRef{Namespace: stay.Namespace, Pod: stay.Pod, UID: stay.UID, VM: stay.VM, From: stay.Node, Profile: stay.Profile, Plugin: stay.Plugin}
}

func sentences(reasons []cluster.Reason) string {
	texts := make([]string, len(reasons))
	for i, reason := range reasons {
		texts[i] = reason.String()
	}
	return strings.Join(texts, "; ")
}
