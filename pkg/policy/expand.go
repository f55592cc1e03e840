package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

const (
	kubeVirtEvictor      = "KubeVirtMigrationEvictor"
	kubeVirtEvictorAlias = "KubevirtMigrationAware"

	// packedUse is the most CPU use, in percent, to which packing fills a node.
	packedUse = 80
)

// protectedNamespaces are patterns, so that a namespace made later is protected at once.
var protectedNamespaces = []string{"kube-system", "hypershift", "openshift", "openshift-*"}

// expansion turns the names of built-in profiles into a policy.
type expansion struct {
	Options
	source source
	custom customizations
	limits evictionLimits

	chosen   []choice
	policy   *Policy
	problems Problems
}

func (e *expansion) add(s Severity, path, format string, args ...any) {
	if len(e.problems) <= document.MaxFindings {
		e.problems = append(e.problems, e.source.problem(s, path, fmt.Sprintf(format, args...)))
	}
}

func (e *expansion) expand(names []string, pathOf func(int) string) (*Policy, Problems) {
	e.choose(names, pathOf)
	e.policy = &Policy{
		TypeMeta:                      metav1.TypeMeta{APIVersion: APIVersion, Kind: Kind},
		MaxNoOfPodsToEvictTotal:       e.limits.Total,
		MaxNoOfPodsToEvictPerNode:     e.limits.Node,
		MaxNoOfPodsToEvictPerWorkload: new(uint(1)),
		source:                        e.source,
	}
	for _, c := range e.chosen {
		if c.build == nil {
			continue
		}
		profile := Profile{Name: c.Name, origin: origin{path: c.path, builtIn: true}}
		c.build(e, &profile)
		profile.configure("DefaultEvictor", e.evictorArgs(c.Name))
		if args := e.migrationArgs(); args != (migrationArgs{}) {
			profile.configure(kubeVirtEvictor, args)
		}
		e.policy.Profiles = append(e.policy.Profiles, profile)
	}
	switch {
	case len(names) == 0:
		e.add(Error, strings.TrimSuffix(pathOf(0), "[0]"), "name at least one profile; `descheduler profiles` lists them")
	case len(e.policy.Profiles) == 0 && len(e.chosen) > 0:
		e.add(Warning, e.chosen[0].path, "%s only changes other profiles, and there is none, so nothing will move", e.chosen[0].Name)
	}
	e.problems = slices.Concat(e.problems, e.setCredentials(e.policy), e.setLoadWindow(e.policy), e.setLoadHistory(e.policy))
	return e.policy, e.problems
}

func (p *Profile) configure(plugin string, args any) {
	raw, err := json.Marshal(args)
	if err != nil {
		panic(err) // the args types of this package always marshal
	}
	p.PluginConfig = append(p.PluginConfig, PluginConfig{Name: plugin, Args: raw})
}

func (p *Profile) enable(point *PluginSet, plugin string, args any) {
	point.Enabled = append(point.Enabled, plugin)
	p.configure(plugin, args)
}

func (e *expansion) evictorArgs(profile string) evictorArgs {
	args := evictorArgs{
		Namespaces: namespaceArgs{
			Include: e.custom.Namespaces.Included,
			Exclude: slices.Concat(protectedNamespaces, e.custom.Namespaces.Excluded),
		},
		PriorityThreshold:    priorityArgs{Value: e.custom.ThresholdPriority, Name: e.custom.ThresholdPriorityClassName},
		KeepLastReadyReplica: true,
		VMsOnly:              e.VMsOnly,
	}
	const localStorage, pvc = "PodsWithLocalStorage", "PodsWithPVC"
	if e.has(evictPodsWithLocalStorage) {
		args.PodProtections.DefaultDisabled = []string{localStorage}
	}
	if !e.has(evictPodsWithPVC) {
		args.PodProtections.ExtraEnabled = []string{pvc}
	}
	if e.has(kubeVirtRelieveAndMigrate) || profile == affinityRules || profile == makeRoom {
		// A live migration keeps a VM's disks. An eviction would lose a pod's local data.
		args.PodProtections.DisabledForVMs = []string{localStorage, pvc}
		args.NoEvictionPolicy = "Mandatory"
	}
	return args
}

func (e *expansion) migrationArgs() migrationArgs {
	return migrationArgs{
		OptIn:                  e.VMOptIn,
		MigrationCooldown:      e.custom.DevMigrationCooldown,
		MaxMigrationCooldown:   e.custom.DevMaxMigrationCooldown,
		MigrationHistoryWindow: e.custom.DevMigrationHistoryWindow,
	}
}

func (*expansion) affinityAndTaints(p *Profile) {
	p.enable(&p.Plugins.Deschedule, "RemovePodsViolatingInterPodAntiAffinity", noArgs{})
	p.enable(&p.Plugins.Deschedule, "RemovePodsViolatingNodeTaints", noArgs{})
	p.enable(&p.Plugins.Deschedule, "RemovePodsViolatingNodeAffinity",
		nodeAffinityArgs{NodeAffinityType: []string{"requiredDuringSchedulingIgnoredDuringExecution"}})
}

func (*expansion) affinityRules(p *Profile) {
	p.enable(&p.Plugins.Deschedule, "AffinityRules", noArgs{})
}

func (*expansion) makeRoom(p *Profile) {
	p.enable(&p.Plugins.Balance, "MakeRoom", noArgs{})
}

func spreading(constraints ...string) func(*expansion, *Profile) {
	return func(_ *expansion, p *Profile) {
		p.enable(&p.Plugins.Balance, "RemovePodsViolatingTopologySpreadConstraint", spreadArgs{Constraints: constraints})
		p.enable(&p.Plugins.Balance, "RemoveDuplicates", noArgs{})
	}
}

func (e *expansion) lifecycleAndUtilization(p *Profile) {
	lifetime := 24 * time.Hour
	if e.custom.PodLifetime != nil {
		lifetime = e.custom.PodLifetime.Duration
	}
	p.enable(&p.Plugins.Deschedule, "PodLifeTime", lifeTimeArgs{MaxPodLifeTimeSeconds: int64(lifetime / time.Second)})
	e.longLifecycle(p)
}

func (e *expansion) longLifecycle(p *Profile) {
	p.enable(&p.Plugins.Deschedule, "RemovePodsHavingTooManyRestarts", restartsArgs{PodRestartThreshold: 100, IncludingInitContainers: true})
	bounds := fixedBounds[cmp.Or(e.custom.DevLowNodeUtilizationThresholds, "Medium")]
	p.enable(&p.Plugins.Balance, "LowNodeUtilization", e.balancerArgs(bounds, e.custom.DevActualUtilizationProfile))
}

func (e *expansion) compactAndScale(p *Profile) {
	bound := packingBounds[cmp.Or(e.custom.DevHighNodeUtilizationThresholds, "Modest")]
	p.enable(&p.Plugins.Balance, "HighNodeUtilization", utilizationArgs{Thresholds: byRequests(bound)})
	if e.PrometheusURL == "" && e.custom.DevActualUtilizationProfile == "" {
		return
	}
	// Requests can be far under real use, so the balancer is listed as a guard that moves nothing itself.
	p.enable(&p.Plugins.DestinationFilter, "LowNodeUtilization", utilizationArgs{
		Thresholds:         map[string]int{"MetricResource": 0},
		TargetThresholds:   map[string]int{"MetricResource": packedUse},
		MetricsUtilization: e.readLoad("PrometheusCPUUsage"),
	})
}

func (e *expansion) relieveAndMigrate(p *Profile) {
	e.policy.NodeSelector = "kubevirt.io/schedulable=true"
	e.policy.MaxNoOfPodsToEvictTotal = cmp.Or(e.limits.Total, new(uint(5)))
	e.policy.MaxNoOfPodsToEvictPerNode = cmp.Or(e.limits.Node, new(uint(2)))

	bounds := deviationBounds[cmp.Or(e.custom.DevDeviationThresholds, "AsymmetricLow")]
	if fixed := e.custom.DevLowNodeUtilizationThresholds; fixed != "" {
		bounds = fixedBounds[fixed]
	}
	args := e.balancerArgs(bounds, cmp.Or(e.custom.DevActualUtilizationProfile, defaultLoadProfile))
	// Whoever chooses thresholds or a load expects them to mean what they do under OpenShift's descheduler.
	if e.custom.DevDeviationThresholds+e.custom.DevLowNodeUtilizationThresholds+e.custom.DevActualUtilizationProfile == "" {
		args.History.Duration = defaultLoadHistory
	}
	p.enable(&p.Plugins.Balance, "LowNodeUtilization", args)
	if tainter := e.custom.DevEnableSoftTainter; tainter == nil || *tainter {
		p.enable(&p.Plugins.Balance, "SoftTainter", noArgs{})
	}
}

// balancerArgs sets up LowNodeUtilization, by OpenShift's name for a load, or by requests if there is none.
func (e *expansion) balancerArgs(b bounds, load string) utilizationArgs {
	args := utilizationArgs{
		UseDeviationThresholds: b.deviation,
		Thresholds:             byRequests(b.low),
		TargetThresholds:       byRequests(b.high),
		EvictionLimits:         evictionLimits{Node: e.policy.MaxNoOfPodsToEvictPerNode},
		SustainedFor:           metav1.Duration{Duration: e.sustainedFor()},
	}
	if load != "" {
		args.Thresholds = map[string]int{"MetricResource": b.low}
		args.TargetThresholds = map[string]int{"MetricResource": b.high}
		args.MetricsUtilization = e.readLoad(load)
	}
	return args
}

func byRequests(percent int) map[string]int {
	return map[string]int{"cpu": percent, "memory": percent, "pods": percent}
}

// readLoad adds the provider for a load: Prometheus if there is one, or else the metrics API.
func (e *expansion) readLoad(load string) metricsArgs {
	args := metricsArgs{Source: Prometheus, LoadProfile: loadProfiles[load].name}
	query, ownQuery := strings.CutPrefix(load, queryPrefix)
	if ownQuery {
		args.Prometheus.Query = query
	}
	switch {
	case e.PrometheusURL != "":
		e.problems = append(e.problems, e.setPrometheus(e.policy)...)
	case e.ClusterPrometheus != nil:
		e.policy.MetricsProviders = []MetricsProvider{{Source: Prometheus, Prometheus: e.ClusterPrometheus}}
	case ownQuery || loadProfiles[load].onlyPressure:
		e.add(Error, customizationsPath+"devActualUtilizationProfile", "only Prometheus has this load, and none is known; give --prometheus-url")
	default:
		args.Source = KubernetesMetrics
		e.policy.MetricsProviders = []MetricsProvider{{Source: KubernetesMetrics}}
	}
	return args
}
