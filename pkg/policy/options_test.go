package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func expand(t *testing.T, o policy.Options, profiles ...string) *policy.Policy {
	t.Helper()
	o.Profiles = profiles
	p, problems := o.Expand()
	wantProblems(t, problems)
	return p
}

func names(p *policy.Policy) []string {
	var all []string
	for _, profile := range p.Profiles {
		all = append(all, profile.Name)
	}
	return all
}

func TestEachBuiltInProfileRunsOpenShiftsStrategies(t *testing.T) {
	const spread = "{balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates]}}"
	for name, want := range map[string]string{
		"AffinityAndTaints":            "{deschedule: {enabled: [RemovePodsViolatingInterPodAntiAffinity, RemovePodsViolatingNodeTaints, RemovePodsViolatingNodeAffinity]}}",
		"TopologyAndDuplicates":        spread,
		"SoftTopologyAndDuplicates":    spread,
		"LifecycleAndUtilization":      "{deschedule: {enabled: [PodLifeTime, RemovePodsHavingTooManyRestarts]}, balance: {enabled: [LowNodeUtilization]}}",
		"DevPreviewLongLifecycle":      "{deschedule: {enabled: [RemovePodsHavingTooManyRestarts]}, balance: {enabled: [LowNodeUtilization]}}",
		"CompactAndScale":              "{balance: {enabled: [HighNodeUtilization]}}",
		"DevKubeVirtRelieveAndMigrate": "{balance: {enabled: [LowNodeUtilization, SoftTainter]}}",
	} {
		wantSame(t, expand(t, policy.Options{}, name).Profiles[0].Plugins, fromYAML(want))
	}
}

func TestStorageStaysProtectedUnlessAModifierLiftsIt(t *testing.T) {
	for modifiers, want := range map[string]string{
		"":                          "{extraEnabled: [PodsWithPVC]}",
		"EvictPodsWithPVC":          "null",
		"EvictPodsWithLocalStorage": "{defaultDisabled: [PodsWithLocalStorage], extraEnabled: [PodsWithPVC]}",
	} {
		p := expand(t, policy.Options{}, append([]string{"AffinityAndTaints", "LongLifecycle"}, strings.Fields(modifiers)...)...)
		wantSame(t, names(p), []string{"AffinityAndTaints", "LongLifecycle"})
		wantSame(t, argAt(p.Profiles[0], "DefaultEvictor.podProtections"), fromYAML(want))
	}
}

func TestBesideTheKubeVirtProfileStorageProtectsOnlyPods(t *testing.T) {
	p := expand(t, policy.Options{}, "AffinityAndTaints", kubeVirt)
	wantSame(t, argAt(p.Profiles[0], "DefaultEvictor.podProtections"), fromYAML("{disabledForVMs: [PodsWithLocalStorage, PodsWithPVC], extraEnabled: [PodsWithPVC]}"))
}

func TestExactlyOpenShiftsPairsOfProfilesConflict(t *testing.T) {
	balancers := []string{"LifecycleAndUtilization", "LongLifecycle", "CompactAndScale", kubeVirt}
	clash := func(a, b string) bool {
		return slices.Contains(balancers, a) && slices.Contains(balancers, b) ||
			a == "TopologyAndDuplicates" && (b == "SoftTopologyAndDuplicates" || b == "CompactAndScale")
	}
	for _, a := range policy.BuiltIns() {
		for _, b := range policy.BuiltIns() {
			want := a.Name != b.Name && (clash(a.Name, b.Name) || clash(b.Name, a.Name))
			_, problems := policy.Options{Profiles: []string{a.Name, b.Name}}.Expand()
			if refused, listed := problems.Err() != nil, slices.Contains(a.Conflicts, b.Name); refused != want || listed != want {
				t.Errorf("%s with %s: refused %t, listed %t, want %t", a.Name, b.Name, refused, listed, want)
			}
		}
	}
}

func TestAChoiceThatCannotWorkIsExplained(t *testing.T) {
	for want, o := range map[string]policy.Options{
		"error: --profiles: name at least one profile":                              {},
		`error: --profiles: no built-in profile is named "x"; there are KubeVirt`:   {Profiles: []string{"x"}},
		"warning: --profiles: EvictPodsWithPVC only changes other profiles":         {Profiles: []string{"EvictPodsWithPVC"}},
		"warning: --profiles: LongLifecycle is listed twice, and runs once":         {Profiles: []string{"LongLifecycle", "DevPreviewLongLifecycle"}},
		"error: --profiles: LongLifecycle works against the cluster scheduler":      {Profiles: []string{"LongLifecycle"}, SchedulerProfile: "HighNodeUtilization"},
		"error: --prometheus-url: must be an address that starts with http:// or h": {Profiles: []string{kubeVirt}, PrometheusURL: "prometheus:9090"},
	} {
		_, problems := o.Expand()
		wantProblems(t, problems, want)
	}
}

func TestLoadIsReadFromTheFlagThenTheClustersPrometheusThenTheMetricsAPI(t *testing.T) {
	found := &policy.PrometheusServer{URL: "https://found", TLS: &policy.TLS{CAFile: "ca"}}
	for want, o := range map[string]policy.Options{
		"[{source: Prometheus, prometheus: {url: 'http://flag'}}]":                      {PrometheusURL: "http://flag", ClusterPrometheus: found},
		"[{source: Prometheus, prometheus: {url: 'https://found', tls: {caFile: ca}}}]": {ClusterPrometheus: found},
		"[{source: KubernetesMetrics}]":                                                 {},
	} {
		p := expand(t, o, kubeVirt)
		wantSame(t, p.MetricsProviders, fromYAML(want))
		wantSame(t, argAt(p.Profiles[0], "LowNodeUtilization.metricsUtilization.source"), p.MetricsProviders[0].Source)
	}
	_, problems := policy.Read("p.yaml", []byte(edit(resource, "CPUCombined", "CPUPSIPressure")))
	wantProblems(t, problems, "error: p.yaml:12: spec.profileCustomizations.devActualUtilizationProfile: only Prometheus has this load")
}

func TestThePrometheusFlagReplacesOnlyAFilesAddress(t *testing.T) {
	p := read(t, withPrometheus, clean+"metricsProviders: [{source: Prometheus, prometheus: {authToken: {file: t}}}]")
	wantSame(t, p.MetricsProviders[0].Prometheus, fromYAML("{url: 'https://prometheus:9091', authToken: {file: t}}"))
}

const fleet = header + `profiles:
  - name: pods
  - name: vms
    pluginConfig:
      - name: KubevirtMigrationAware
        args:
          optIn: false
          migrationCooldown: 1h
  - name: spare
`

func TestSelectedProfilesKeepTheirOrderAndTheirLines(t *testing.T) {
	p := read(t, policy.Options{Profiles: []string{"spare", "vms"}}, fleet)
	wantSame(t, names(p), []string{"vms", "spare"})
	wantProblems(t, p.DecodeArgs(0, 0, &struct{}{}),
		`error: p.yaml:9: profiles[1].pluginConfig[0].args: unknown field "optIn"`,
		`error: p.yaml:10: profiles[1].pluginConfig[0].args: unknown field "migrationCooldown"`)

	_, problems := policy.Options{Profiles: []string{"VMs"}}.Read("p.yaml", []byte(fleet))
	wantProblems(t, problems, `error: --profiles: p.yaml has no profile "VMs" (did you mean "vms"?); it has pods, vms, spare`)
}

func TestAClusterSelectsAmongAResourcesProfiles(t *testing.T) {
	shared := customized("CompactAndScale, DevPreviewLongLifecycle", "")
	wantSame(t, names(read(t, policy.Options{Profiles: []string{"LongLifecycle"}}, shared)), []string{"LongLifecycle"})

	_, problems := policy.Options{Profiles: []string{kubeVirt}}.Read("p.yaml", []byte(shared))
	wantProblems(t, problems, `error: --profiles: p.yaml has no profile "KubeVirtRelieveAndMigrate"`)
}

func TestVMOptInBindsEveryProfile(t *testing.T) {
	optIn := policy.Options{VMOptIn: true}
	p := read(t, optIn, fleet)
	wantSame(t, p.Profiles[1].PluginConfig, fromYAML("[{name: KubevirtMigrationAware, args: {optIn: true, migrationCooldown: 1h}}]"))
	for _, profile := range append(expand(t, optIn, kubeVirt, "AffinityAndTaints").Profiles, p.Profiles[0]) {
		wantSame(t, argAt(profile, "KubeVirtMigrationEvictor.optIn"), true)
	}
}
