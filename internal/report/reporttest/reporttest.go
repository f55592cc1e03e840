// Package reporttest builds the cluster on which the plan, the explanations and the page are tested:
// hot nodes that can be relieved, hot nodes that cannot, and a reason that holds hostile text.
package reporttest

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// Policy balances a Cluster. It lacks apiVersion and kind, as frameworktest.Planner wants.
const Policy = `
maxNoOfPodsToEvictPerNode: 2
metricsProviders:
  - source: Prometheus
    prometheus: {url: "https://prometheus.invalid", headers: {X-Scope-OrgID: tenant-s3cret}}
profiles:
  - name: balance
    pluginConfig:
      - name: DefaultEvictor
        args: {evictLocalStoragePods: true}
      - name: LowNodeUtilization
        args:
          useDeviationThresholds: true
          thresholds: {MetricResource: 10}
          targetThresholds: {MetricResource: 10}
          metricsUtilization: {source: Prometheus, loadProfile: CPUUsage}
    plugins:
      balance: {enabled: [LowNodeUtilization, SoftTainter]}
`

// Hostile is what a browser or a terminal would obey, were it not kept as text.
const Hostile = "</script><img src=x onerror=\"document.title='owned'\">\x1b[2J\u009b31m\u202e"

// Cluster returns node-1 onwards, of 10 cores each. Every ninth, from the first, runs eight VMs
// of about a core, vm-N-1 to vm-N-8, of which the last three cannot migrate. Of the others, each runs up to four.
func Cluster(nodes int) *frameworktest.Cluster { return Named("node", nodes) }

// Named is Cluster with another start to the nodes' names.
func Named(prefix string, nodes int) *frameworktest.Cluster {
	c := frameworktest.NewCluster()
	load := &cluster.Load{
		Request: cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute},
		Nodes:   map[string]cluster.NodeLoad{}, VMs: map[string]cluster.PodLoad{},
	}
	c.Loads = []*cluster.Load{load}
	for n := 1; n <= nodes; n++ {
		node, vms := c.AddNode(fmt.Sprint(prefix, "-", n)).Name, 1+(n+2)%4
		if n%9 == 1 {
			vms = 8
		}
		reading := cluster.Reading{Time: c.Time, CPU: 0.02, Memory: 0.05}
		for i := 1; i <= vms; i++ {
			vm := c.AddVM(fmt.Sprintf("vm-%d-%d", n, i), node).VMI
			if i > 5 {
				stuck := &vm.Status.Conditions[0]
				stuck.Status, stuck.Reason, stuck.Message = corev1.ConditionFalse, "DisksNotLiveMigratable", "the claim is not ReadWriteMany"
			}
			cores := 0.8 + float64((n*7+i*13)%40)/100
			load.VMs["default/"+vm.Name] = cluster.PodLoad{CPU: cores, Memory: 2 << 30}
			reading.CPU, reading.Memory = reading.CPU+cores/10, reading.Memory+0.02
		}
		reading.CPUPressure = reading.CPU * reading.CPU / 10
		load.Nodes[node] = cluster.NodeLoad{Reading: reading}
	}
	return c
}

// Poison puts Hostile where the cluster's users can: in why vm-1-6 cannot migrate, and in a taint of node-3.
func Poison(c *frameworktest.Cluster) *frameworktest.Cluster {
	for _, vm := range c.VMIs[5:8] {
		vm.Status.Conditions[0].Message = Hostile
	}
	c.Node("node-3").Spec.Taints = []corev1.Taint{{Key: Hostile, Effect: corev1.TaintEffectNoSchedule}}
	return c
}
