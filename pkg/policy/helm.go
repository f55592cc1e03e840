package policy

import (
	"slices"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

const helmAdvice = "this is input for Helm, not a policy; render the chart with helm template, and give its output"

// chartKeys are top-level values of our chart, of upstream's, or of one that includes either. No policy has them.
var chartKeys = []string{
	"descheduler", "evenkeel", "global", "image", "resources", "replicas", "schedule", "tolerations", "affinity", "podAnnotations",
	"deschedulerPolicy", "deschedulerPolicyAPIVersion", "deschedulingInterval", "cmdOptions", "leaderElection", "rbac", "serviceMonitor",
	"policy", "policyConfigMap", "kubeDescheduler", "interval", "prometheus", "vmOptIn", "vmsOnly", "monitoring", "extraArgs",
}

// isHelmInput reports whether a document is a values file, or a resource that has Helm install a chart.
func isHelmInput(root *document.Value) bool {
	kind := root.TextAt("kind")
	switch {
	case kind == "HelmRelease", kind == "HelmChart", root.Get("spec", "source", "helm") != nil:
		return true
	case root.Get("apiVersion") != nil, root.Get("metadata") != nil:
		return false
	case kind != "":
		return kind == "Deployment" || kind == "CronJob" // both charts let values choose
	}
	// Our chart's profiles are names, where a policy's are maps.
	if profiles := root.Get("profiles"); profiles != nil && len(profiles.Children) > 0 && profiles.Children[0].Kind == document.String {
		return true
	}
	return slices.ContainsFunc(chartKeys, func(key string) bool { return root.Get(key) != nil })
}
