// Package metrics exports what the run does and sees, under upstream's and OpenShift's
// names where they have one. No series names a pod, and none outlives its node or namespace.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/evenkeel-io/descheduler/internal/report/release"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const prefix = "descheduler_"

// The results of a move, as upstream spells them.
const (
	resultSuccess    = "success"
	resultError      = "error"
	resultBackground = "background"
)

var limitResults = map[framework.Limit]string{
	framework.CycleLimit:     "maximum number of evicted pods per a descheduling cycle reached",
	framework.NodeLimit:      "maximum number of evicted pods per node reached",
	framework.NamespaceLimit: "maximum number of evicted pods per namespace reached",
	framework.WorkloadLimit:  "maximum number of evicted pods per workload reached",
}

// blockReasons are OpenShift's words for the KubeVirt evictor's codes.
var blockReasons = map[cluster.Code]string{"Cooldown": "cooldown", "Migrating": "migration_in_progress"}

// Metrics is one run's series. One goroutine records, and any may scrape.
type Metrics struct {
	registry metrics.KubeRegistry
	latest   *latest
	plugins  pluginSeries

	// Upstream serves these three under two names each.
	evicted          []*metrics.CounterVec
	loopDuration     []*metrics.HistogramVec
	strategyDuration []*metrics.HistogramVec

	blocks, migrations, failures, skipped *metrics.CounterVec
	migrationDuration                     *metrics.HistogramVec

	policyInvalid, paused, pauseRequested, stateUnsaved, dryRun, leader, lastCycle *metrics.Gauge

	// nodes and namespaces are those that label some counter.
	nodes, namespaces sets.Set[string]
}

// New returns metrics with a registry of their own.
func New() *Metrics {
	m := &Metrics{registry: metrics.NewKubeRegistry(), latest: newLatest(), nodes: sets.New[string](), namespaces: sets.New[string]()}
	m.registry.CustomMustRegister(m.latest)
	m.registry.RawMustRegister(&m.plugins)

	for _, name := range []string{"pods_evicted_total", "pods_evicted"} {
		m.evicted = append(m.evicted, m.counter(name, "Moves, by result.", "result", "strategy", "profile", "namespace", "node"))
	}
	buckets := []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500}
	for _, former := range []string{"", prefix} {
		m.loopDuration = append(m.loopDuration, m.histogram(former+"loop_duration_seconds", "Time that a cycle took.", buckets))
		m.strategyDuration = append(m.strategyDuration,
			m.histogram(former+"strategy_duration_seconds", "Time that a strategy took to plan.", buckets[:len(buckets)-2], "strategy", "profile"))
	}
	m.blocks = m.counter("kubevirt_eviction_blocks_total", "Times that a VM stayed because it was migrating or had just done so.", "reason", "node", "namespace")
	m.migrations = m.counter("migrations_total", "Our migrations that ended, or that the API server refused.", "result")
	m.migrationDuration = m.histogram("migration_duration_seconds", "Time from the request for a migration to its end.",
		[]float64{1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600}, "result")
	m.failures = m.counter("plugin_failures_total", "Errors, panics and hangs of plugins.", "profile", "plugin")
	m.skipped = m.counter("cycles_skipped_total", "Cycles that made no plan, as when the API server was out of touch.")
	// A counter that appears at 1 shows no increase.
	m.skipped.WithLabelValues()
	for _, result := range []string{"succeeded", "failed", "refused"} {
		m.migrations.WithLabelValues(result)
	}

	m.policyInvalid = m.gauge("policy_invalid", "1 while the latest edit of the policy is refused.", nil)
	m.paused = m.gauge("paused", "1 while no move is started, on request or because too many failed.", nil)
	m.pauseRequested = m.gauge("pause_requested", "1 during a pause that somebody asked for.", nil)
	m.stateUnsaved = m.gauge("state_unsaved", "1 while the state's ConfigMap cannot be used.", nil)
	m.dryRun = m.gauge("dry_run", "1 while the run plans but does not act.", nil)
	m.leader = m.gauge("leader", "1 on the replica that runs the cycles.", nil)
	m.lastCycle = m.gauge("last_cycle_timestamp_seconds", "When the last cycle that made a plan ended.", nil)
	info := release.Info()
	appVersion := ""
	if info.Major != "" {
		appVersion = info.Major + "." + info.Minor
	}
	m.gauge("build_info", "Always 1.", map[string]string{
		"GoVersion": info.GoVersion, "AppVersion": appVersion, "DeschedulerVersion": info.GitVersion, "GitBranch": "", "GitSha1": info.GitCommit,
	}).Set(1)
	return m
}

func (m *Metrics) counter(name, help string, labels ...string) *metrics.CounterVec {
	counter := metrics.NewCounterVec(&metrics.CounterOpts{Name: prefix + name, Help: help}, labels)
	m.registry.MustRegister(counter)
	return counter
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *metrics.HistogramVec {
	histogram := metrics.NewHistogramVec(&metrics.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	m.registry.MustRegister(histogram)
	return histogram
}

func (m *Metrics) gauge(name, help string, labels map[string]string) *metrics.Gauge {
	gauge := metrics.NewGauge(&metrics.GaugeOpts{Name: prefix + name, Help: help, ConstLabels: labels})
	m.registry.MustRegister(gauge)
	return gauge
}

// Handler serves these metrics with those of component-base's global registry: Go's, the process's, and any plugin's own.
func (m *Metrics) Handler() http.Handler {
	return metrics.HandlerFor(prometheus.Gatherers{m.registry, legacyregistry.DefaultGatherer}, metrics.HandlerOpts{ErrorHandling: metrics.ContinueOnError})
}

// State is how the run stands.
type State struct {
	Leader, DryRun, Paused, PauseRequested, StateUnsaved, PolicyInvalid bool
}

// SetState records how the run stands.
func (m *Metrics) SetState(state State) {
	m.leader.Set(oneIf(state.Leader))
	m.dryRun.Set(oneIf(state.DryRun))
	m.paused.Set(oneIf(state.Paused))
	m.pauseRequested.Set(oneIf(state.PauseRequested))
	m.stateUnsaved.Set(oneIf(state.StateUnsaved))
	m.policyInvalid.Set(oneIf(state.PolicyInvalid))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Turn records a strategy's turn.
func (m *Metrics) Turn(profile, plugin string, took time.Duration) {
	for _, histogram := range m.strategyDuration {
		histogram.WithLabelValues(plugin, profile).Observe(took.Seconds())
	}
}

// Started records the API server's answer to a move. A dry run gives an outcome with neither error nor background.
func (m *Metrics) Started(outcome framework.Outcome) {
	switch {
	case outcome.Err != nil:
		m.countMove(resultError, outcome.Move.MoveRef)
	case outcome.Background:
		m.countMove(resultBackground, outcome.Move.MoveRef)
	default:
		m.countMove(resultSuccess, outcome.Move.MoveRef)
	}
	if outcome.Move.VM != "" && outcome.Refused() {
		m.migrations.WithLabelValues("refused").Inc()
	}
}

// Ended records the end of a move that went on in the background.
func (m *Metrics) Ended(move cluster.PastMove) {
	result, migration := resultSuccess, "succeeded"
	if move.State == cluster.Failed {
		result, migration = resultError, "failed"
	}
	m.countMove(result, move.MoveRef)
	if move.VM != "" {
		m.migrations.WithLabelValues(migration).Inc()
		m.migrationDuration.WithLabelValues(migration).Observe(max(0, move.Ended.Sub(move.Started).Seconds()))
	}
}

func (m *Metrics) countMove(result string, move cluster.MoveRef) {
	m.nodes.Insert(move.From)
	m.namespaces.Insert(move.Namespace)
	for _, counter := range m.evicted {
		counter.WithLabelValues(result, move.Plugin, move.Profile, move.Namespace, move.From).Inc()
	}
}

// Cycle records a cycle that made a plan, and the history that it left.
func (m *Metrics) Cycle(snapshot *cluster.Snapshot, plan *framework.Plan, history cluster.History, took time.Duration) {
	for _, stay := range plan.Stays {
		if result, ok := limitResults[stay.Limit]; ok {
			m.countMove(result, cluster.MoveRef{Namespace: stay.Namespace, From: stay.Node, Profile: stay.Profile, Plugin: stay.Plugin})
		}
		for _, reason := range stay.Reasons {
			if word, ok := blockReasons[reason.Code]; ok && stay.VM != "" {
				m.nodes.Insert(stay.Node)
				m.namespaces.Insert(stay.Namespace)
				m.blocks.WithLabelValues(word, stay.Node, stay.Namespace).Inc()
				break
			}
		}
	}
	for _, failure := range plan.Failures {
		m.failures.WithLabelValues(failure.Profile, failure.Plugin).Inc()
	}
	forgetVanished(m, "node", m.nodes, snapshot.Nodes)
	if _, unreadable := snapshot.Unreadable[cluster.Namespaces]; !unreadable {
		forgetVanished(m, "namespace", m.namespaces, snapshot.Namespaces)
	}
	m.plugins.record(plan.Samples, plan.Time)
	m.latest.set(samplesOf(snapshot, plan, history))
	for _, histogram := range m.loopDuration {
		histogram.WithLabelValues().Observe(took.Seconds())
	}
	m.lastCycle.SetToCurrentTime()
}

// Skipped records a cycle that should have made a plan and did not.
func (m *Metrics) Skipped() {
	m.skipped.WithLabelValues().Inc()
	m.Idle()
}

// Idle drops what the last plan said, as it no longer describes the cluster.
func (m *Metrics) Idle() {
	m.latest.set(nil)
	m.plugins.dropGauges()
}

func forgetVanished[T interface{ GetName() string }](m *Metrics, label string, known sets.Set[string], present []T) {
	if known.Len() == 0 {
		return
	}
	vanished := known.Clone()
	for _, object := range present {
		vanished.Delete(object.GetName())
	}
	for name := range vanished {
		known.Delete(name)
		m.blocks.DeletePartialMatch(prometheus.Labels{label: name})
		for _, counter := range m.evicted {
			counter.DeletePartialMatch(prometheus.Labels{label: name})
		}
	}
}
