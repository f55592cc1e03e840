package policy

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The args that built-in profiles give to plugins. The plugins' own types
// cannot be used, because plugins import this package.
type (
	noArgs struct{}

	evictorArgs struct {
		Namespaces           namespaceArgs  `json:"namespaces"`
		PodProtections       protectionArgs `json:"podProtections,omitzero"`
		PriorityThreshold    priorityArgs   `json:"priorityThreshold,omitzero"`
		VMsOnly              bool           `json:"vmsOnly,omitempty"`
		NoEvictionPolicy     string         `json:"noEvictionPolicy,omitempty"`
		KeepLastReadyReplica bool           `json:"keepLastReadyReplica"`
	}
	namespaceArgs struct {
		Include []string `json:"include,omitempty"`
		Exclude []string `json:"exclude"`
	}
	protectionArgs struct {
		DefaultDisabled []string `json:"defaultDisabled,omitempty"`
		ExtraEnabled    []string `json:"extraEnabled,omitempty"`
		DisabledForVMs  []string `json:"disabledForVMs,omitempty"`
	}
	priorityArgs struct {
		Value *int32 `json:"value,omitempty"`
		Name  string `json:"name,omitempty"`
	}

	migrationArgs struct {
		OptIn                  bool            `json:"optIn,omitempty"`
		MigrationCooldown      metav1.Duration `json:"migrationCooldown,omitzero"`
		MaxMigrationCooldown   metav1.Duration `json:"maxMigrationCooldown,omitzero"`
		MigrationHistoryWindow metav1.Duration `json:"migrationHistoryWindow,omitzero"`
	}

	utilizationArgs struct {
		UseDeviationThresholds bool            `json:"useDeviationThresholds,omitempty"`
		Thresholds             map[string]int  `json:"thresholds"`
		TargetThresholds       map[string]int  `json:"targetThresholds,omitempty"`
		MetricsUtilization     metricsArgs     `json:"metricsUtilization,omitzero"`
		EvictionLimits         evictionLimits  `json:"evictionLimits,omitzero"`
		History                metav1.Duration `json:"history,omitzero"`
		SustainedFor           metav1.Duration `json:"sustainedFor,omitzero"`
	}
	metricsArgs struct {
		Source      MetricsSource `json:"source"`
		LoadProfile string        `json:"loadProfile,omitempty"`
		Prometheus  struct {
			Query string `json:"query"`
		} `json:"prometheus,omitzero"`
	}

	nodeAffinityArgs struct {
		NodeAffinityType []string `json:"nodeAffinityType"`
	}
	spreadArgs struct {
		Constraints []string `json:"constraints"`
	}
	lifeTimeArgs struct {
		MaxPodLifeTimeSeconds int64 `json:"maxPodLifeTimeSeconds"`
	}
	restartsArgs struct {
		PodRestartThreshold     int  `json:"podRestartThreshold"`
		IncludingInitContainers bool `json:"includingInitContainers"`
	}
)
