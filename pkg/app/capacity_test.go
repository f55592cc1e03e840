package app_test

import (
	"testing"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestARunExportsWhetherTheClusterCanLoseANode(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddVM("large", "a", frameworktest.Requesting("1", "60Gi"))
	c.AddVM("other", "b", frameworktest.Requesting("1", "60Gi"))
	p := startRun(t, apitest.Start(t, &c.Snapshot).URL, "--profiles=AffinityRules", looped)
	p.awaitMetric(`descheduler_capacity_bearable{lose="1"} 0`)
	p.awaitMetric(`descheduler_capacity_stranded_workloads{lose="1"} 1`)
	p.awaitLog("The cluster cannot lose any one node")
}

func TestAClusterWithNoVMIsCheckedForTheLossThatItAsksAbout(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b", "c")
	c.AddPod("web", "a")
	p := startRun(t, apitest.Start(t, &c.Snapshot).URL, "--profiles=AffinityRules", "--lose=2", looped)
	p.awaitMetric(`descheduler_capacity_bearable{lose="2"} 1`)
}
