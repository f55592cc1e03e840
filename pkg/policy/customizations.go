package policy

import (
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

const customizationsPath = "spec.profileCustomizations."

// customizations is a KubeDescheduler's spec.profileCustomizations.
type customizations struct {
	PodLifetime                *metav1.Duration `json:"podLifetime"`
	ThresholdPriority          *int32           `json:"thresholdPriority"`
	ThresholdPriorityClassName string           `json:"thresholdPriorityClassName"`
	Namespaces                 struct {
		Included []string `json:"included"`
		Excluded []string `json:"excluded"`
	} `json:"namespaces"`
	DevLowNodeUtilizationThresholds  string          `json:"devLowNodeUtilizationThresholds"`
	DevDeviationThresholds           string          `json:"devDeviationThresholds"`
	DevHighNodeUtilizationThresholds string          `json:"devHighNodeUtilizationThresholds"`
	DevActualUtilizationProfile      string          `json:"devActualUtilizationProfile"`
	DevEnableEvictionsInBackground   bool            `json:"devEnableEvictionsInBackground"` // accepted; VMs are followed in the background regardless
	DevEnableSoftTainter             *bool           `json:"devEnableSoftTainter"`
	DevMigrationCooldown             metav1.Duration `json:"devMigrationCooldown"`
	DevMaxMigrationCooldown          metav1.Duration `json:"devMaxMigrationCooldown"`
	DevMigrationHistoryWindow        metav1.Duration `json:"devMigrationHistoryWindow"`
}

// bounds are percentages: of the node, or with deviation, below and above the mean.
type bounds struct {
	low, high int
	deviation bool
}

var (
	fixedBounds     = map[string]bounds{"Low": {10, 30, false}, "Medium": {20, 50, false}, "High": {40, 70, false}}
	deviationBounds = map[string]bounds{
		"Low": {10, 10, true}, "Medium": {20, 20, true}, "High": {30, 30, true},
		"AsymmetricLow": {0, 10, true}, "AsymmetricMedium": {0, 20, true}, "AsymmetricHigh": {0, 30, true},
	}
	packingBounds = map[string]int{"Minimal": 10, "Modest": 20, "Moderate": 30}
)

const (
	defaultLoadProfile = "PrometheusCPUMemoryCombinedProfile"
	queryPrefix        = "query:"
)

// loadProfiles maps OpenShift's names to LowNodeUtilization's.
var loadProfiles = map[string]struct {
	name         string
	onlyPressure bool
}{
	"PrometheusCPUUsage":                    {"CPUUsage", false},
	"PrometheusCPUCombined":                 {"CPUCombined", false},
	defaultLoadProfile:                      {"CPUMemoryCombined", false},
	"PrometheusCPUPSIPressure":              {"CPUPSIPressure", true},
	"PrometheusCPUPSIPressureByUtilization": {"CPUPSIPressureByUtilization", true},
	"PrometheusMemoryPSIPressure":           {"MemoryPSIPressure", true},
	"PrometheusIOPSIPressure":               {"IOPSIPressure", true},
}

// oneOf refuses a value that is not a key of allowed, and clears it, so that
// the plugins do not complain of the same fault.
func oneOf[V any](e *expansion, path string, value *string, allowed map[string]V) {
	if _, ok := allowed[*value]; !ok && *value != "" {
		names := slices.Sorted(maps.Keys(allowed))
		e.add(Error, path, "must be one of %s, not %s%s", list(names), document.Quote(*value), suggest.Hint(*value, names))
		*value = ""
	}
}

func (e *expansion) checkCustomizations() {
	const at = customizationsPath
	c := &e.custom
	oneOf(e, at+"devLowNodeUtilizationThresholds", &c.DevLowNodeUtilizationThresholds, fixedBounds)
	oneOf(e, at+"devDeviationThresholds", &c.DevDeviationThresholds, deviationBounds)
	oneOf(e, at+"devHighNodeUtilizationThresholds", &c.DevHighNodeUtilizationThresholds, packingBounds)
	if query, ok := strings.CutPrefix(c.DevActualUtilizationProfile, queryPrefix); !ok {
		oneOf(e, at+"devActualUtilizationProfile", &c.DevActualUtilizationProfile, loadProfiles)
	} else if strings.TrimSpace(query) == "" {
		e.add(Error, at+"devActualUtilizationProfile", "a PromQL query must follow %q", queryPrefix)
		c.DevActualUtilizationProfile = ""
	}
	if c.ThresholdPriority != nil && c.ThresholdPriorityClassName != "" {
		e.add(Error, at+"thresholdPriorityClassName", "cannot be given together with thresholdPriority")
		c.ThresholdPriorityClassName = ""
	}
	if c.PodLifetime != nil && c.PodLifetime.Duration < time.Second {
		e.add(Error, at+"podLifetime", "must be at least 1s, or every pod would be evicted")
		c.PodLifetime = nil
	}
	e.checkCooldowns()
	e.checkNamespaces()
}

func (e *expansion) checkCooldowns() {
	notNegative := func(key string, d *metav1.Duration) {
		if d.Duration < 0 {
			e.add(Error, customizationsPath+key, "must not be negative")
			d.Duration = 0
		}
	}
	c := &e.custom
	notNegative("devMigrationCooldown", &c.DevMigrationCooldown)
	notNegative("devMaxMigrationCooldown", &c.DevMaxMigrationCooldown)
	notNegative("devMigrationHistoryWindow", &c.DevMigrationHistoryWindow)
	if most := &c.DevMaxMigrationCooldown.Duration; *most > 0 && *most < c.DevMigrationCooldown.Duration {
		e.add(Error, customizationsPath+"devMaxMigrationCooldown", "must be at least devMigrationCooldown")
		*most = 0
	}
}

func (e *expansion) checkNamespaces() {
	const at = customizationsPath + "namespaces"
	namespaces := e.custom.Namespaces
	if len(namespaces.Included) > 0 && len(namespaces.Excluded) > 0 {
		e.add(Error, at, "give included or excluded, not both")
	}
	// One problem of a sort is enough, and keeps the report short however long the list.
	if i := slices.IndexFunc(namespaces.Included, isProtected); i >= 0 {
		e.add(Error, indexed(at+".included")(i), "%s is protected, and cannot be included", document.Quote(namespaces.Included[i]))
	}
	wellFormed := func(key string, names []string) {
		if i := slices.IndexFunc(names, isNoNamespace); i >= 0 {
			e.add(Warning, indexed(at+key)(i), "%s cannot be the name of a namespace", document.Quote(names[i]))
		}
	}
	wellFormed(".included", namespaces.Included)
	wellFormed(".excluded", namespaces.Excluded)
}

func isProtected(namespace string) bool {
	return slices.ContainsFunc(protectedNamespaces, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return namespace == pattern || (wild && strings.HasPrefix(namespace, prefix))
	})
}

func isNoNamespace(pattern string) bool {
	if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
		pattern = prefix + "x"
	}
	return len(validation.IsDNS1123Label(pattern)) > 0
}
