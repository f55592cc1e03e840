//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

func TestAPendingVMStartsAfterMakeRoom(t *testing.T) {
	const policy = `apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 1
profiles:
- name: room
  pluginConfig:
  - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
  plugins: {balance: {enabled: [MakeRoom]}}
`
	c := rigtest.New(t)
	for _, node := range []string{"a", "b", "c"} {
		c.Must(c.AddNodes(c.Context(), standin.Node{Name: node, MemoryGiB: 32}))
		for i := range 4 {
			c.Must(c.StartVMs(c.Context(), standin.VM{Namespace: "default", Name: fmt.Sprint(node, i), Node: node, MemoryGiB: 4}))
		}
	}
	started := make(chan error, 1)
	go func() {
		started <- c.StartVMs(c.Context(), standin.VM{Namespace: "default", Name: "large", MemoryGiB: 21})
	}()
	c.Await("the scheduler gives up on the VM", func() bool {
		var pods corev1.PodList
		c.Must(c.Client.List(c.Context(), &pods))
		return strings.Contains(fmt.Sprint(pods.Items), corev1.PodReasonUnschedulable)
	})

	d := c.Run(policy, "--descheduling-interval=500ms")
	c.Await("the VM runs", func() bool { return len(started) > 0 })
	c.Must(<-started)
	d.AwaitCycles(3)
	migrations, node := c.Ledger().Migrations, c.Placement()["default/large"]
	if len(migrations) != 2 || migrations[0].From != node || migrations[1].From != node || len(c.Placement()) != 13 {
		t.Errorf("want all VMs running after two migrations off %s; got %v, and %v", node, migrations, c.Placement())
	}
}
