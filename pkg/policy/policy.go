// Package policy reads, defaults and validates the versioned policy file, and
// expands the built-in profiles and OpenShift's KubeDescheduler into one.
package policy

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The version and kind of policy that this release writes.
const (
	APIVersion = "descheduler/v1alpha2"
	Kind       = "DeschedulerPolicy"
)

// Policy says which plugins run, with which args and within which limits.
type Policy struct {
	metav1.TypeMeta `json:",inline"`

	// NodeSelector is a label selector, such as "pool=vms", that restricts the nodes strategies see.
	NodeSelector string `json:"nodeSelector,omitempty"`
	// MaxNoOfPodsToEvictTotal caps the moves of one cycle, those in flight included. 0 forbids all.
	MaxNoOfPodsToEvictTotal *uint `json:"maxNoOfPodsToEvictTotal,omitempty"`
	// MaxNoOfPodsToEvictPerNode caps the moves off one node.
	MaxNoOfPodsToEvictPerNode *uint `json:"maxNoOfPodsToEvictPerNode,omitempty"`
	// MaxNoOfPodsToEvictPerNamespace caps the moves in one namespace.
	MaxNoOfPodsToEvictPerNamespace *uint `json:"maxNoOfPodsToEvictPerNamespace,omitempty"`
	// MaxNoOfPodsToEvictPerWorkload caps the moves among the pods of one owner. Replicas that are not ready count against it.
	MaxNoOfPodsToEvictPerWorkload *uint `json:"maxNoOfPodsToEvictPerWorkload,omitempty"`
	// GracePeriodSeconds overrides the grace period of evicted pods.
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds,omitempty"`
	// EvictionFailureEventNotification records a Warning event when a limit or the API refuses a move.
	EvictionFailureEventNotification bool `json:"evictionFailureEventNotification,omitempty"`
	// MetricsProviders says where load is read.
	MetricsProviders []MetricsProvider `json:"metricsProviders,omitempty"`
	// MetricsCollector is the deprecated way to ask for the KubernetesMetrics provider.
	MetricsCollector *MetricsCollector `json:"metricsCollector,omitempty"`
	// Profiles are the sets of plugins that run, in order.
	Profiles []Profile `json:"profiles,omitempty"`

	source   source
	settings *Settings
}

// Profile is one set of plugins with their args.
type Profile struct {
	// Name appears in logs, metrics and plans.
	Name string `json:"name"`
	// NodeSelector narrows the policy's nodeSelector for this profile.
	NodeSelector string `json:"nodeSelector,omitempty"`
	// DryRun makes this profile plan without acting.
	DryRun bool `json:"dryRun,omitempty"`
	// Windows are the times at which the profile acts. Outside them it only plans. None means always.
	Windows []Window `json:"windows,omitempty"`
	// PluginConfig holds the args of the profile's plugins.
	PluginConfig []PluginConfig `json:"pluginConfig,omitempty"`
	// Plugins says which plugins run at each extension point.
	Plugins Plugins `json:"plugins,omitzero"`

	origin origin
}

// Window is a recurring span of time.
type Window struct {
	// Schedule is a five-field cron expression for the window's start.
	Schedule string `json:"schedule"`
	// Duration is how long the window stays open.
	Duration metav1.Duration `json:"duration"`
	// TimeZone is an IANA name such as Europe/Paris. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// PluginConfig gives one plugin its args.
type PluginConfig struct {
	// Name is the plugin's name.
	Name string `json:"name"`
	// Args are the plugin's own settings.
	Args json.RawMessage `json:"args,omitempty"`
}

// Plugins lists the plugins of each extension point.
type Plugins struct {
	// Deschedule plugins propose pods that should not stay where they are.
	Deschedule PluginSet `json:"deschedule,omitzero"`
	// Balance plugins propose moves or taints from a view of all nodes.
	Balance PluginSet `json:"balance,omitzero"`
	// Filter plugins say whether a pod may be moved at all.
	Filter PluginSet `json:"filter,omitzero"`
	// PreEvictionFilter plugins say whether a picked pod may be moved now.
	PreEvictionFilter PluginSet `json:"preevictionfilter,omitzero" alias:"preEvictionFilter"`
	// Evict plugins carry moves out.
	Evict PluginSet `json:"evict,omitzero"`
	// DestinationFilter plugins say whether a pod may go to a node, whichever strategy moves it.
	DestinationFilter PluginSet `json:"destinationfilter,omitzero" alias:"destinationFilter"`
	// DestinationScore plugins rank the nodes that a pod may go to.
	DestinationScore PluginSet `json:"destinationscore,omitzero" alias:"destinationScore"`
	// MoveCost plugins say how dear it is to move a pod.
	MoveCost PluginSet `json:"movecost,omitzero" alias:"moveCost"`
	// PreSort is accepted for compatibility and has no effect.
	PreSort PluginSet `json:"presort,omitzero" alias:"preSort"`
	// Sort is accepted for compatibility and has no effect.
	Sort PluginSet `json:"sort,omitzero"`
}

// PluginSet turns plugins on and off at one extension point.
type PluginSet struct {
	// Enabled plugins run in this order.
	Enabled []string `json:"enabled,omitempty"`
	// Disabled plugins do not run, even if enabled or on by default. "*" stands for all that are on by default.
	Disabled []string `json:"disabled,omitempty"`
}

// MetricsSource names a source of load readings.
type MetricsSource string

// The sources of load readings.
const (
	KubernetesMetrics MetricsSource = "KubernetesMetrics"
	Prometheus        MetricsSource = "Prometheus"
)

// MetricsProvider makes one source of load readings available to plugins.
type MetricsProvider struct {
	// Source is KubernetesMetrics or Prometheus.
	Source MetricsSource `json:"source"`
	// Prometheus says how to reach the server. That source requires it.
	Prometheus *PrometheusServer `json:"prometheus,omitempty"`
}

// PrometheusServer says how to reach Prometheus.
type PrometheusServer struct {
	// URL is the server's base address.
	URL string `json:"url"`
	// AuthToken is the bearer token to send. Without it, the service account's token is sent, over HTTPS only.
	AuthToken *AuthToken `json:"authToken,omitempty"`
	// TLS holds a private CA or a client certificate.
	TLS *TLS `json:"tls,omitempty"`
	// Headers are added to each request, such as a tenant's X-Scope-OrgID.
	Headers map[string]string `json:"headers,omitempty"`
	// Timeout bounds each query. The default is 30s.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// AuthToken says where a bearer token is kept. It is read anew each cycle.
type AuthToken struct {
	// SecretReference names a Secret that holds the token.
	SecretReference *SecretReference `json:"secretReference,omitempty"`
	// File is the path of a file that holds the token.
	File string `json:"file,omitempty"`
}

// SecretReference names one key of a Secret.
type SecretReference struct {
	// Namespace is the Secret's namespace.
	Namespace string `json:"namespace"`
	// Name is the Secret's name.
	Name string `json:"name"`
	// Key is the entry that holds the token. The default is prometheusAuthToken.
	Key string `json:"key,omitempty"`
}

// TLS holds the files for a TLS connection. They are read again when they change.
type TLS struct {
	// CAFile holds the certificates to trust. The default is the system's, with the service account's.
	CAFile string `json:"caFile,omitempty"`
	// CertFile holds a client certificate.
	CertFile string `json:"certFile,omitempty"`
	// KeyFile holds the client certificate's key.
	KeyFile string `json:"keyFile,omitempty"`
	// ServerName is the name to expect in the server's certificate. The default is the URL's host.
	ServerName string `json:"serverName,omitempty"`
}

// MetricsCollector is the deprecated form of the KubernetesMetrics provider.
type MetricsCollector struct {
	// Enabled turns the metrics API on as a source.
	Enabled bool `json:"enabled,omitempty"`
}
