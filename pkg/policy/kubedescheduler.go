package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	kubeDeschedulerVersion = "operator.openshift.io/v1"
	kubeDeschedulerKind    = "KubeDescheduler"
)

// Settings are what a KubeDescheduler says about the run, beside its policy.
type Settings struct {
	// Interval is the time between cycles, or 0 if the resource gives none.
	Interval time.Duration
	// Once is true if the resource gives an interval of 0, which asks for one cycle.
	Once bool
	// DryRun is true unless the mode is Automatic and the resource is managed.
	// Each profile's DryRun is set to match.
	DryRun bool
	// ModeIgnored is true if DryRun is false only because of Options.IgnoreMode.
	ModeIgnored bool
	// Verbosity is the log level as -v counts it, or 0 if the resource gives none.
	Verbosity int
	// TLSMinVersion and TLSCipherSuites are for the server of metrics, as the flags spell them.
	TLSMinVersion   string
	TLSCipherSuites []string
}

// Settings returns the run settings of a policy that was read from a
// KubeDescheduler. For any other policy it returns false.
func (p *Policy) Settings() (Settings, bool) {
	if p.settings == nil {
		return Settings{}, false
	}
	return *p.settings, true
}

type kubeDescheduler struct {
	metav1.TypeMeta `json:",inline"`

	Metadata json.RawMessage     `json:"metadata"`
	Spec     kubeDeschedulerSpec `json:"spec"`
	Status   json.RawMessage     `json:"status"`
}

type kubeDeschedulerSpec struct {
	Profiles                    []string        `json:"profiles"`
	DeschedulingIntervalSeconds *int32          `json:"deschedulingIntervalSeconds"`
	Mode                        string          `json:"mode"`
	EvictionLimits              evictionLimits  `json:"evictionLimits"`
	ProfileCustomizations       customizations  `json:"profileCustomizations"`
	ManagementState             string          `json:"managementState"`
	LogLevel                    string          `json:"logLevel"`
	OperatorLogLevel            string          `json:"operatorLogLevel"`
	ObservedConfig              json.RawMessage `json:"observedConfig"`
	UnsupportedConfigOverrides  json.RawMessage `json:"unsupportedConfigOverrides"`
}

type evictionLimits struct {
	Total *uint `json:"total,omitempty"`
	Node  *uint `json:"node,omitempty"`
}

// observedConfig is the part that we use of what OpenShift's operator writes.
type observedConfig struct {
	ServingInfo struct {
		MinTLSVersion string   `json:"minTLSVersion"`
		CipherSuites  []string `json:"cipherSuites"`
	} `json:"servingInfo"`
}

var (
	modeActs    = map[string]bool{"Automatic": true, "Predictive": false}
	statePauses = map[string]bool{"Managed": false, "Force": false, "Unmanaged": true, "Removed": true}
	verbosity   = map[string]int{"Normal": 2, "Debug": 4, "Trace": 6, "TraceAll": 8}
)

func decodeKubeDescheduler(c candidate, o Options) (*Policy, Problems) {
	var resource kubeDescheduler
	problems, ok := c.fill(&resource)
	if !ok {
		return &Policy{source: c.source, settings: &Settings{DryRun: true}}, problems
	}
	spec := resource.Spec
	e := expansion{Options: o, source: c.source, custom: spec.ProfileCustomizations, limits: spec.EvictionLimits}
	e.checkCustomizations()
	settings := e.settings(spec)
	e.problems = append(e.problems, o.checkSelection(c.file, withCurrentNames(spec.Profiles))...)

	p, _ := e.expand(spec.Profiles, indexed("spec.profiles"))
	if e.has(kubeVirtRelieveAndMigrate) && e.custom.DevDeviationThresholds != "" && e.custom.DevLowNodeUtilizationThresholds != "" {
		e.add(Error, customizationsPath+"devDeviationThresholds", "cannot be given together with devLowNodeUtilizationThresholds, which asks for fixed bounds")
	}
	// OpenShift's operator writes the whole spec back to add observedConfig, with false for each switch that was left out.
	if tainter := e.custom.DevEnableSoftTainter; e.has(kubeVirtRelieveAndMigrate) && tainter != nil && !*tainter && len(spec.ObservedConfig) > 0 {
		e.add(Warning, customizationsPath+"devEnableSoftTainter", "false turns soft taints off, but may have been written by OpenShift's operator, "+
			"which ignores it; remove it to keep the taints, or remove spec.observedConfig to confirm it")
	}
	p.settings = &settings
	for i := range p.Profiles {
		p.Profiles[i].DryRun = settings.DryRun
	}
	return p, besides(problems, e.problems)
}

func indexed(path string) func(int) string {
	return func(i int) string { return fmt.Sprintf("%s[%d]", path, i) }
}

// withCurrentNames lets --profiles select a profile that the resource lists by its former name.
func withCurrentNames(names []string) []string {
	all := slices.Clone(names)
	for _, b := range builtIns {
		if b.FormerName != "" && slices.Contains(names, b.FormerName) {
			all = append(all, b.Name)
		}
	}
	return all
}

func (e *expansion) settings(spec kubeDeschedulerSpec) Settings {
	oneOf(e, "spec.mode", &spec.Mode, modeActs)
	oneOf(e, "spec.managementState", &spec.ManagementState, statePauses)
	oneOf(e, "spec.logLevel", &spec.LogLevel, verbosity)
	oneOf(e, "spec.operatorLogLevel", &spec.OperatorLogLevel, verbosity)
	var observed observedConfig
	if len(spec.ObservedConfig) > 0 && json.Unmarshal(spec.ObservedConfig, &observed) != nil {
		e.add(Error, "spec.observedConfig", "must have the form {servingInfo: {minTLSVersion: NAME, cipherSuites: [NAME]}}")
	}
	predictive, paused := !modeActs[spec.Mode], statePauses[spec.ManagementState]
	settings := Settings{
		DryRun:          paused || predictive && !e.IgnoreMode,
		ModeIgnored:     !paused && predictive && e.IgnoreMode,
		Verbosity:       max(verbosity[spec.LogLevel], verbosity[spec.OperatorLogLevel]),
		TLSMinVersion:   observed.ServingInfo.MinTLSVersion,
		TLSCipherSuites: observed.ServingInfo.CipherSuites,
	}
	if seconds := spec.DeschedulingIntervalSeconds; seconds != nil && *seconds < 0 {
		e.add(Error, "spec.deschedulingIntervalSeconds", "must not be negative")
	} else if seconds != nil {
		settings.Interval = time.Duration(*seconds) * time.Second
		settings.Once = *seconds == 0
	}
	return settings
}
