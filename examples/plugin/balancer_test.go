package main

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"example.com/plugin/freeze"
	"example.com/plugin/rollout"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// balancer is the built-in balancer, on real load, with further plugins.
func balancer(t *testing.T, plugins string) *framework.Planner {
	return frameworktest.Planner(t, registry, `
metricsProviders: [{source: KubernetesMetrics}]
profiles:
- name: balance
  pluginConfig:
  - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
  - name: LowNodeUtilization
    args: {thresholds: {cpu: 30}, targetThresholds: {cpu: 70}, metricsUtilization: {source: KubernetesMetrics}}
  plugins: {`+plugins+`}`)
}

const balance = "balance: {enabled: [LowNodeUtilization]}"

// hotCluster has a node that either of two tenants' VMs would relieve.
func hotCluster() *frameworktest.Cluster {
	c := frameworktest.NewCluster("hot", "near", "far")
	for node, cpu := range map[string]float64{"hot": 0.9, "near": 0.2, "far": 0.1} {
		c.SetLoad(node, cluster.Reading{CPU: cpu})
	}
	for _, tenant := range []string{"bank", "lab"} {
		c.SetPodLoad(c.AddVM(tenant, "hot", frameworktest.InNamespace(tenant)).Pod, cluster.PodLoad{CPU: 3})
	}
	return c
}

func TestAVMStaysInItsRackThoughAnotherNodeIsColder(t *testing.T) {
	c := hotCluster()
	c.Node("hot").Labels["example.com/rack"] = "1"
	c.Node("near").Labels["example.com/rack"] = "1"
	for plugins, want := range map[string]string{balance: "far", balance + ", destinationscore: {enabled: [SameRack]}": "near"} {
		if moves := c.Plan(t, balancer(t, plugins)).Moves; len(moves) != 1 || moves[0].To != want {
			t.Errorf("with %s: got %+v, want one move to %s", plugins, moves, want)
		}
	}
}

func TestTheCheapTenantMoves(t *testing.T) {
	for i, tenant := range []string{"bank", "lab"} {
		c := hotCluster()
		c.Namespaces[i].Annotations["example.com/move-cost"] = "0"
		c.Plan(t, balancer(t, balance+", movecost: {enabled: [CheapTenants]}")).WantMoved(t, tenant)
	}
}

func TestNothingMovesUntilTheThirdHotCycleAndEachIsCounted(t *testing.T) {
	c, planner := hotCluster(), balancer(t, "balance: {enabled: [LowNodeUtilization, HotCycles]}, filter: {enabled: [HotCycles]}")
	for cycle, want := range []int{0, 0, 1} {
		result := c.Plan(t, planner)
		if len(result.Moves) != want || len(result.Samples) != 1 || result.Samples[0].Labels["node"] != "hot" {
			t.Errorf("cycle %d moved %v, and recorded %v", cycle+1, result.Moved(), result.Samples)
		}
		c.Advance(t, result, time.Minute)
	}
}

func TestAnActiveFreezeHoldsItsNamespaceAndAnUnreadableOneHoldsAll(t *testing.T) {
	c, planner := hotCluster(), balancer(t, balance+", filter: {enabled: [Freeze]}")
	c.AddObject(t, freeze.Freezes, "{kind: Freeze, metadata: {namespace: bank, name: audit}, spec: {active: true}}")
	c.AddObject(t, freeze.Freezes, "{kind: Freeze, metadata: {namespace: lab, name: over}, spec: {active: false}}")
	c.Plan(t, planner).WantMoved(t, "lab")

	c.Unreadable, c.AllowFailures = map[cluster.Resource]string{"freezes.example.com": "forbidden"}, true
	c.Plan(t, planner).WantStay(t, "lab", "PluginFailed")
}

func TestADeploymentIsRolledOutOnceForAllItsPods(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "b"}, frameworktest.InDeployment("web"))
	client := fake.NewSimpleClientset(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}})

	outcomes := c.Start(t, c.Run(t, rollout.Plugin, "", frameworktest.ProposeAll), framework.Clients{Kubernetes: client})
	web, err := client.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{})
	if len(outcomes) != 1 || outcomes[0].Err != nil || err != nil || len(web.Spec.Template.Annotations) != 1 {
		t.Errorf("the outcomes are %+v, and the Deployment is %v (%v)", outcomes, web, err)
	}
}
