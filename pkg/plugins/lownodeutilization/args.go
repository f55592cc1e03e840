package lownodeutilization

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/strategy"
)

// metricResource is the threshold key for a query's or a load profile's score.
const metricResource corev1.ResourceName = "MetricResource"

// pluginArgs are the settings of LowNodeUtilization.
type pluginArgs struct {
	// Thresholds are the low bounds, in percent. A node at or under all of them is cold, and may receive.
	// With a query or a load profile, the only key is MetricResource.
	Thresholds strategy.Percentages `json:"thresholds"`
	// TargetThresholds are the high bounds, for the same resources. A node over any of them is hot.
	TargetThresholds strategy.Percentages `json:"targetThresholds"`
	// UseDeviationThresholds reads the thresholds as points under, and the targets as points over, the mean of the nodes.
	UseDeviationThresholds bool `json:"useDeviationThresholds,omitempty"`
	// NumberOfNodes, if set, is how many nodes may be cold before anything moves.
	NumberOfNodes int `json:"numberOfNodes,omitempty"`
	// EvictableNamespaces names the namespaces whose pods count as load but are never moved.
	EvictableNamespaces *strategy.EvictableNamespaces `json:"evictableNamespaces,omitempty"`
	// EvictionLimits caps this plugin's moves.
	EvictionLimits *evictionLimits `json:"evictionLimits,omitempty"`
	// MetricsUtilization measures real load. Without it, load is the sum of requests.
	MetricsUtilization *metricsUtilization `json:"metricsUtilization,omitempty"`
	// SustainedFor is how long a node must stay hot before anything moves. The default is 0.
	SustainedFor metav1.Duration `json:"sustainedFor,omitzero"`
	// History is how far back each workload's load is known, such as 168h. With it, the thresholds bound a node's usual load, in points of CPU and of memory,
	// and present load counts only where it keeps workloads waiting. It needs a load profile of CPU use. The default is 0, for none.
	History metav1.Duration `json:"history,omitzero"`
	// Aggressiveness, from 1 to 5, sets the least gain that is worth a move's cost: 1 moves only for great gains, 5 for almost any. The default is 3.
	Aggressiveness *int `json:"aggressiveness,omitempty"`
}

// evictionLimits caps the moves of one cycle.
type evictionLimits struct {
	// Node is the most moves off one node.
	Node *uint `json:"node,omitempty"`
}

// metricsUtilization says how real load is measured.
type metricsUtilization struct {
	// Source is Prometheus or KubernetesMetrics, and must be among the policy's metricsProviders. A load profile or a query implies Prometheus.
	Source cluster.LoadSource `json:"source,omitempty"`
	// MetricsServer is the deprecated way to say source: KubernetesMetrics.
	MetricsServer bool `json:"metricsServer,omitempty"`
	// LoadProfile is a built-in score: CPUUsage, CPUPSIPressure, CPUPSIPressureByUtilization, MemoryPSIPressure, IOPSIPressure, CPUCombined or CPUMemoryCombined.
	LoadProfile loadProfile `json:"loadProfile,omitempty"`
	// Prometheus holds your own queries, in place of a load profile.
	Prometheus *queries `json:"prometheus,omitempty"`
	// Window is how far back a reading averages. The default is 1m.
	Window metav1.Duration `json:"window,omitzero"`
}

// queries are a user's own PromQL.
type queries struct {
	// Query gives each node's load, from 0 to 1, by instance or node.
	Query string `json:"query,omitempty"`
	// PodQuery gives each pod's use (cores, for CPU), by namespace and pod. A node's load is shared out among its pods in that ratio.
	PodQuery string `json:"podQuery,omitempty"`
}

// Default implements framework.Defaulter.
func (a *pluginArgs) Default() {
	if a.Aggressiveness == nil {
		a.Aggressiveness = new(3)
	}
	m := a.MetricsUtilization
	switch {
	case m == nil:
		return
	case m.Source != "":
	case m.MetricsServer:
		m.Source, m.MetricsServer = cluster.KubernetesMetrics, false
	case m.LoadProfile != "" || m.Prometheus != nil:
		m.Source = cluster.Prometheus
	}
	if m.Window.Duration == 0 && m.Source != "" {
		m.Window.Duration = time.Minute
	}
}

// Validate implements framework.Validator.
func (a *pluginArgs) Validate(path *field.Path) field.ErrorList {
	low, high := path.Child("thresholds"), path.Child("targetThresholds")
	errs := slices.Concat(a.Thresholds.Validate(low), a.TargetThresholds.Validate(high), a.EvictableNamespaces.Validate(path.Child("evictableNamespaces")))
	for _, name := range a.Thresholds.Resources() {
		target, ok := a.TargetThresholds[name]
		if !ok && len(a.TargetThresholds) > 0 {
			errs = append(errs, field.Required(high.Child(string(name)), "thresholds has this resource, so targetThresholds needs it too"))
		} else if ok && !a.UseDeviationThresholds && target < a.Thresholds[name] {
			errs = append(errs, field.Invalid(high.Child(string(name)), target, "must not be less than its entry in thresholds"))
		}
		if problem := a.MetricsUtilization.cannotMeasure(name); problem != "" {
			errs = append(errs, field.Forbidden(low.Child(string(name)), problem))
		}
	}
	for _, name := range a.TargetThresholds.Resources() {
		if _, ok := a.Thresholds[name]; !ok && len(a.Thresholds) > 0 {
			errs = append(errs, field.Required(low.Child(string(name)), "targetThresholds has this resource, so thresholds needs it too"))
		}
	}
	if a.NumberOfNodes < 0 {
		errs = append(errs, field.Invalid(path.Child("numberOfNodes"), a.NumberOfNodes, "must not be negative"))
	}
	if a.SustainedFor.Duration < 0 {
		errs = append(errs, field.Invalid(path.Child("sustainedFor"), a.SustainedFor.Duration.String(), "must not be negative"))
	}
	switch history, m := a.History.Duration, a.MetricsUtilization; {
	case history == 0:
	case history < time.Hour || history > cluster.MaxHistory:
		errs = append(errs, field.Invalid(path.Child("history"), history.String(), fmt.Sprintf("must be 0, or from 1h to %.0fh", cluster.MaxHistory.Hours())))
	case m == nil || !slices.Contains(historyProfiles, m.LoadProfile):
		errs = append(errs, field.Forbidden(path.Child("history"), "it needs metricsUtilization with the loadProfile CPUMemoryCombined, CPUCombined or CPUUsage"))
	}
	if level := a.Aggressiveness; level != nil && (*level < 1 || *level > len(leastGains)) {
		errs = append(errs, field.Invalid(path.Child("aggressiveness"), *level, "must be from 1 to 5"))
	}
	if a.MetricsUtilization != nil {
		errs = append(errs, a.MetricsUtilization.validate(path.Child("metricsUtilization"))...)
	}
	return errs
}

// ignores reports whether a threshold is for a resource that the metrics API does not measure. Upstream loads such a policy too.
func (a *pluginArgs) ignores(name corev1.ResourceName) bool {
	m := a.MetricsUtilization
	return m != nil && m.Source == cluster.KubernetesMetrics && name != metricResource && !slices.Contains(usageResources, name)
}

// Warnings implements framework.Warner.
func (a *pluginArgs) Warnings(path *field.Path) (warnings field.ErrorList) {
	for _, name := range a.Thresholds.Resources() {
		if a.ignores(name) {
			warnings = append(warnings, field.Forbidden(path.Child("thresholds", string(name)), "it is ignored, since the metrics API measures only cpu, memory and pods"))
		}
	}
	return warnings
}

// measurable returns the args without the thresholds that are ignored. If none is left, no node is ever hot.
func (a *pluginArgs) measurable() pluginArgs {
	kept := func(all strategy.Percentages) strategy.Percentages {
		some := maps.Clone(all)
		maps.DeleteFunc(some, func(name corev1.ResourceName, _ float64) bool { return a.ignores(name) })
		if len(some) == 0 {
			return strategy.Percentages{corev1.ResourcePods: 100}
		}
		return some
	}
	args := *a
	args.Thresholds, args.TargetThresholds = kept(a.Thresholds), kept(a.TargetThresholds)
	return args
}

// cannotMeasure says what is wrong with a threshold key for this way of measuring, if anything.
func (m *metricsUtilization) cannotMeasure(name corev1.ResourceName) string {
	scored := m != nil && (m.Source == cluster.Prometheus || m.LoadProfile != "")
	switch {
	case scored && name != metricResource:
		return "with a query or a load profile, the only key is MetricResource"
	case !scored && name == metricResource:
		return "MetricResource needs metricsUtilization with a loadProfile or a query"
	}
	return ""
}

func (m *metricsUtilization) validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	profile, queries := path.Child("loadProfile"), path.Child("prometheus")
	hasQuery := m.Prometheus != nil && m.Prometheus.Query != ""
	if m.LoadProfile != "" && !slices.Contains(loadProfiles, m.LoadProfile) {
		errs = append(errs, field.NotSupported(profile, m.LoadProfile, loadProfiles))
	}
	if m.MetricsServer {
		errs = append(errs, field.Forbidden(path.Child("metricsServer"), "it is the deprecated form of source: set only source"))
	}
	switch m.Source {
	case "":
	case cluster.KubernetesMetrics:
		if m.Prometheus != nil {
			errs = append(errs, field.Forbidden(queries, "queries need source: Prometheus"))
		}
		if m.LoadProfile.pressureOnly() {
			errs = append(errs, field.Invalid(profile, m.LoadProfile, "the metrics API reports no pressure: use source: Prometheus"))
		}
	case cluster.Prometheus:
		switch {
		case !hasQuery && m.LoadProfile == "":
			errs = append(errs, field.Required(profile, "Prometheus needs a loadProfile, such as CPUCombined, or your own prometheus.query"))
		case hasQuery && m.LoadProfile != "":
			errs = append(errs, field.Forbidden(profile, "set loadProfile or prometheus.query, not both"))
		case !hasQuery && m.Prometheus != nil && m.Prometheus.PodQuery != "":
			errs = append(errs, field.Forbidden(queries.Child("podQuery"), "it goes with your own query; a load profile reads each pod's use by itself"))
		}
	default:
		errs = append(errs, field.NotSupported(path.Child("source"), m.Source, []cluster.LoadSource{cluster.Prometheus, cluster.KubernetesMetrics}))
	}
	if m.Source != "" && m.Window.Duration < time.Second {
		errs = append(errs, field.Invalid(path.Child("window"), m.Window.Duration.String(), "must be at least 1s, and should span four scrapes"))
	}
	return errs
}

// loadRequest returns the readings that the args call for, or false if load is the sum of requests.
func (a *pluginArgs) loadRequest() (cluster.LoadRequest, bool) {
	m := a.MetricsUtilization
	if m == nil || m.Source == "" {
		return cluster.LoadRequest{}, false
	}
	request := cluster.LoadRequest{Source: m.Source, Window: m.Window.Duration, History: a.History.Duration}
	if m.Source == cluster.Prometheus && a.SustainedFor.Duration > 0 {
		request.Lookback = a.SustainedFor.Duration + request.Window
		if request.History > 0 {
			// A change shows in the median once it has lasted for half the lookback.
			request.Lookback = 2 * a.SustainedFor.Duration
		}
	}
	if m.Prometheus != nil {
		request.Query, request.PodQuery = m.Prometheus.Query, m.Prometheus.PodQuery
	}
	return request, true
}
