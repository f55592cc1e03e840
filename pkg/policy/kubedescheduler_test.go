package policy_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	resourceHeader = `apiVersion: operator.openshift.io/v1
kind: KubeDescheduler
metadata: {name: cluster, namespace: openshift-kube-descheduler-operator}
spec:
`
	resource = resourceHeader + `  managementState: Managed
  deschedulingIntervalSeconds: 30
  profiles: [KubeVirtRelieveAndMigrate]
  mode: Automatic
  profileCustomizations:
    devEnableSoftTainter: true
    devDeviationThresholds: Low
    devActualUtilizationProfile: PrometheusCPUCombined
`
	kubeVirt  = "KubeVirtRelieveAndMigrate"
	protected = "kube-system, hypershift, openshift, openshift-*"
)

var withPrometheus = policy.Options{PrometheusURL: "https://prometheus:9091"}

func customized(profiles, customizations string) string {
	return resourceHeader + "  profiles: [" + profiles + "]\n  profileCustomizations: {" + customizations + "}\n"
}

// argAt returns what a profile gives a plugin under a path such as "Plugin.a.b", or null.
func argAt(profile policy.Profile, path string) json.RawMessage {
	keys := strings.Split(path, ".")
	var value json.RawMessage
	for _, config := range profile.PluginConfig {
		if config.Name == keys[0] {
			value = config.Args
		}
	}
	for _, key := range keys[1:] {
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) != nil {
			return nil
		}
		value = fields[key]
	}
	return value
}

func TestTheKubeVirtResourceExpandsToItsPolicy(t *testing.T) {
	wantSame(t, read(t, withPrometheus, resource), fromYAML(header+`
nodeSelector: kubevirt.io/schedulable=true
maxNoOfPodsToEvictTotal: 5
maxNoOfPodsToEvictPerNode: 2
maxNoOfPodsToEvictPerWorkload: 1
metricsProviders: [{source: Prometheus, prometheus: {url: "https://prometheus:9091"}}]
profiles:
- name: KubeVirtRelieveAndMigrate
  plugins: {balance: {enabled: [LowNodeUtilization, SoftTainter]}}
  pluginConfig:
  - name: LowNodeUtilization
    args:
      useDeviationThresholds: true
      thresholds: {MetricResource: 10}
      targetThresholds: {MetricResource: 10}
      metricsUtilization: {source: Prometheus, loadProfile: CPUCombined}
      evictionLimits: {node: 2}
      sustainedFor: 2m0s
  - {name: SoftTainter, args: {}}
  - name: DefaultEvictor
    args:
      namespaces: {exclude: [`+protected+`]}
      noEvictionPolicy: Mandatory
      keepLastReadyReplica: true
      podProtections: {extraEnabled: [PodsWithPVC], disabledForVMs: [PodsWithLocalStorage, PodsWithPVC]}
`))
}

func TestEachCustomizationReachesItsPlugin(t *testing.T) {
	const low, vms = "LowNodeUtilization.", "KubeVirtMigrationEvictor"
	for _, c := range []struct{ profiles, customizations, path, want string }{
		{"LifecycleAndUtilization", "", "PodLifeTime", "{maxPodLifeTimeSeconds: 86400}"},
		{"LifecycleAndUtilization", "podLifetime: 90m", "PodLifeTime", "{maxPodLifeTimeSeconds: 5400}"},
		{"LongLifecycle", "", low + "thresholds", "{cpu: 20, memory: 20, pods: 20}"},
		{"LongLifecycle", "devLowNodeUtilizationThresholds: High", low + "targetThresholds", "{cpu: 70, memory: 70, pods: 70}"},
		{"LongLifecycle", "devActualUtilizationProfile: PrometheusCPUUsage", low + "targetThresholds", "{MetricResource: 50}"},
		{"CompactAndScale", "", "HighNodeUtilization", "{thresholds: {cpu: 20, memory: 20, pods: 20}}"},
		{"CompactAndScale", "devHighNodeUtilizationThresholds: Minimal", "HighNodeUtilization.thresholds.cpu", "10"},
		{"AffinityAndTaints", "thresholdPriority: 0", "DefaultEvictor.priorityThreshold", "{value: 0}"},
		{"AffinityAndTaints", "thresholdPriorityClassName: gold", "DefaultEvictor.priorityThreshold", "{name: gold}"},
		{"AffinityAndTaints", "namespaces: {excluded: [db]}", "DefaultEvictor.namespaces", "{exclude: [" + protected + ", db]}"},
		{"CompactAndScale", "namespaces: {included: [web]}", "DefaultEvictor.namespaces", "{include: [web], exclude: [" + protected + "]}"},
		{kubeVirt, "", low + "thresholds", "{MetricResource: 0}"},
		{kubeVirt, "", low + "metricsUtilization.loadProfile", "CPUMemoryCombined"},
		{kubeVirt, `devDeviationThresholds: ""`, low + "targetThresholds", "{MetricResource: 10}"},
		{kubeVirt, "devDeviationThresholds: AsymmetricHigh", low + "targetThresholds", "{MetricResource: 30}"},
		{kubeVirt, "devLowNodeUtilizationThresholds: Low", low + "targetThresholds", "{MetricResource: 30}"},
		{kubeVirt, "devLowNodeUtilizationThresholds: Low", low + "useDeviationThresholds", "null"},
		{kubeVirt, "devActualUtilizationProfile: PrometheusIOPSIPressure", low + "metricsUtilization.loadProfile", "IOPSIPressure"},
		{kubeVirt, `devActualUtilizationProfile: "query:a:b"`, low + "metricsUtilization", `{source: Prometheus, prometheus: {query: "a:b"}}`},
		{kubeVirt, "", "SoftTainter", "{}"},
		{kubeVirt, "devEnableSoftTainter: false", "SoftTainter", "null"},
		{kubeVirt, "devMigrationCooldown: 1m, devMaxMigrationCooldown: 2m, devMigrationHistoryWindow: 3m", vms,
			"{migrationCooldown: 1m0s, maxMigrationCooldown: 2m0s, migrationHistoryWindow: 3m0s}"},
	} {
		t.Run(c.profiles+" "+c.customizations, func(t *testing.T) {
			p := read(t, withPrometheus, customized(c.profiles, c.customizations))
			wantSame(t, argAt(p.Profiles[0], c.path), fromYAML(c.want))
		})
	}
}

func TestEvictionLimitsReplaceTheKubeVirtProfilesOwn(t *testing.T) {
	p := read(t, withPrometheus, resource+"  evictionLimits: {total: 0, node: 7}\n")
	wantSame(t, []*uint{p.MaxNoOfPodsToEvictTotal, p.MaxNoOfPodsToEvictPerNode}, []uint{0, 7})
	wantSame(t, argAt(p.Profiles[0], "LowNodeUtilization.evictionLimits.node"), 7)
}

func TestAResourceCarriesItsRunSettings(t *testing.T) {
	got, ok := read(t, withPrometheus, resource+`  logLevel: Debug
  operatorLogLevel: Normal
  unsupportedConfigOverrides: null
  observedConfig: {other: 1, servingInfo: {minTLSVersion: VersionTLS13, cipherSuites: [A, B]}}
status: {conditions: [{type: Available}]}
`).Settings()
	wantSame(t, got, policy.Settings{Interval: 30 * time.Second, Verbosity: 4,
		TLSMinVersion: "VersionTLS13", TLSCipherSuites: []string{"A", "B"}})
	if _, also := read(t, withPrometheus, clean).Settings(); !ok || also {
		t.Errorf("a resource has settings: %t; a policy has: %t", ok, also)
	}
}

func TestOnlyAManagedAutomaticResourceActs(t *testing.T) {
	for text, dryRun := range map[string]bool{
		resource: false,
		edit(resource, "  managementState: Managed\n", ""): false,
		edit(resource, "Managed", "Force"):                 false,
		edit(resource, "Managed", "Unmanaged"):             true,
		edit(resource, "Managed", "Removed"):               true,
		edit(resource, "Automatic", "Predictive"):          true,
		edit(resource, "  mode: Automatic\n", ""):          true,
	} {
		p := read(t, withPrometheus, text)
		if settings, _ := p.Settings(); settings.DryRun != dryRun || p.Profiles[0].DryRun != dryRun {
			t.Errorf("dry run is %t, and %t in the profile, want %t for\n%s", settings.DryRun, p.Profiles[0].DryRun, dryRun, text)
		}
	}
}

func TestEveryFaultOfAResourceIsOnItsLine(t *testing.T) {
	_, problems := policy.Read("p.yaml", []byte(resourceHeader+`  mode: automatic
  deschedulingIntervalSeconds: -1
  evictionLimits: {total: -1}
  podLifetime: 1h
  profiles:
    - KubeVirtRelieveAndMigrate
    - LongLifecycle
    - AffinityAndTaint
  profileCustomizations:
    podLifetime: 0s
    thresholdPriority: 1
    thresholdPriorityClassName: gold
    devLowNodeUtilizationThresholds: Low
    devDeviationThresholds: Low
    devHighNodeUtilizationThresholds: Low
    devMigrationCooldown: 2h
    devMaxMigrationCooldown: 1h
    devMigrationHistoryWindow: -1h
    namespaces:
      included: [web, openshift-later]
      excluded: ["a, b"]
`))
	const custom = ": spec.profileCustomizations."
	wantProblems(t, problems,
		`error: p.yaml:5: spec.mode: must be one of Automatic, Predictive, not "automatic" (did you mean "Automatic"?)`,
		"error: p.yaml:6: spec.deschedulingIntervalSeconds: must not be negative",
		"error: p.yaml:7: spec.evictionLimits.total: must be a whole number, 0 or more",
		`warning: p.yaml:8: spec: unknown field "podLifetime" (it belongs under spec.profileCustomizations`,
		"error: p.yaml:11: spec.profiles[1]: KubeVirtRelieveAndMigrate and LongLifecycle cannot run together: they balance",
		`error: p.yaml:12: spec.profiles[2]: no built-in profile is named "AffinityAndTaint" (did you mean "AffinityAndTaints"?)`,
		"error: p.yaml:14"+custom+"podLifetime: must be at least 1s",
		"error: p.yaml:16"+custom+"thresholdPriorityClassName: cannot be given together",
		"error: p.yaml:18"+custom+"devDeviationThresholds: cannot be given together",
		"error: p.yaml:19"+custom+"devHighNodeUtilizationThresholds: must be one of Minimal, Moderate, Modest",
		"error: p.yaml:21"+custom+"devMaxMigrationCooldown: must be at least devMigrationCooldown",
		"error: p.yaml:22"+custom+"devMigrationHistoryWindow: must not be negative",
		"error: p.yaml:23"+custom+"namespaces: give included or excluded, not both",
		"error: p.yaml:24"+custom+`namespaces.included[1]: "openshift-later" is protected`,
		"warning: p.yaml:25"+custom+`namespaces.excluded[0]: "a, b" cannot be the name of a namespace`,
	)
}

func TestABrokenEditIsSeenToAskForDryRun(t *testing.T) {
	const broken = "\tbroken: ["
	stale := edit(resource, "name: cluster", `name: cluster, annotations: {last-applied: '{"mode":"Predictive"}'}`)
	for text, want := range map[string]bool{
		clean + broken:                                                false,
		clean + "    dryRun: false\n" + broken:                        false,
		clean + "    # dryRun: true\n" + broken:                       false,
		clean + "    dryRun: true\n" + broken:                         true,
		clean + "    dryRun: \"true\"\n":                              true,
		clean + "dry-run: yes\n" + broken:                             true,
		`{"profiles": [{"name": "#1", "dryRun":true}`:                 true,
		resource + broken:                                             false,
		edit(resource, "Low", "Lo"):                                   false,
		edit(stale, "Low", "Lo"):                                      false,
		edit(resource, "Automatic", "Predictive") + broken:            true,
		edit(resource, "Automatic", "Predictiv"):                      true,
		edit(resource, "Managed", "Removed") + broken:                 true,
		edit(resource, "Managed", "Remove"):                           true,
		edit(resource, "mode: Automatic", "# mode: Automatic") + "\t": true,
		edit(resource, "mode: Automatic", "") + broken:                true,
	} {
		if got := policy.AsksForDryRun([]byte(text)); got != want {
			t.Errorf("got %t, want %t for\n%s", got, want, text)
		}
	}
}

func TestASoftTainterThatOpenShiftsOperatorMayHaveSwitchedOffIsWarnedOf(t *testing.T) {
	const observed = "  observedConfig: {servingInfo: {minTLSVersion: VersionTLS12}}\n"
	for text, warns := range map[string]bool{
		customized(kubeVirt, "devEnableSoftTainter: false") + observed:        true,
		customized(kubeVirt, "devEnableSoftTainter: false"):                   false,
		customized(kubeVirt, "devEnableSoftTainter: true") + observed:         false,
		customized("LongLifecycle", "devEnableSoftTainter: false") + observed: false,
	} {
		_, problems := withPrometheus.Read("resource.yaml", []byte(text))
		warned := len(problems) == 1 && problems[0].Path == "spec.profileCustomizations.devEnableSoftTainter"
		if problems.Err() != nil || warned != warns {
			t.Errorf("got %v for\n%s", problems, text)
		}
	}
}
