//go:build bench

package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
	"github.com/evenkeel-io/descheduler/test/rig/controlplane"
	"github.com/evenkeel-io/descheduler/test/rig/process"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

// shippedHistory is how far back KubeVirtRelieveAndMigrate reads.
const shippedHistory = 7 * 24 * time.Hour

// measureVMs runs the shipped profile until it has read its history, and for three cycles more.
// It is a dry run, so that each cycle has as much to plan.
func measureVMs(ctx context.Context, cp *controlplane.ControlPlane, dir string) (*table, error) {
	if err := defineKubeVirt(ctx, cp); err != nil {
		return nil, fmt.Errorf("defining KubeVirt's resources: %w", err)
	}
	readings := newPrometheus(synthetic.Collect(func(runtime.Object) {}, synthetic.VMs(*nodes)))
	server := httptest.NewServer(readings)
	defer server.Close()
	c, err := start(ctx, cp, dir, "evenkeel", *ourBinary, 10*time.Second+5*time.Duration(*nodes)*time.Millisecond,
		"--profiles=KubeVirtRelieveAndMigrate", "--prometheus-url="+server.URL, "--dry-run")
	if err != nil {
		return nil, err
	}
	defer c.Kill()
	first, err := c.await(ctx, 1)
	from := first
	for err == nil && readings.historySteps.Load() < int64(shippedHistory/cluster.HistoryStep) {
		if from.count > 30 {
			return nil, fmt.Errorf("it read only %d steps of history\n%s", readings.historySteps.Load(), c.Tail(10))
		}
		from, err = c.await(ctx, from.count+1)
	}
	if err != nil {
		return nil, err
	}
	to, err := c.await(ctx, from.count+3)
	if err != nil {
		return nil, err
	}
	peak, steady, err := c.memory()
	t := newTable(fmt.Sprintf("%d nodes, %d VMs", *nodes, len(readings.vms)), "Evenkeel")
	t.add("Cycle, with a week of history", span((to.total-from.total)/time.Duration(to.count-from.count)))
	t.add("From start to the end of the first cycle", span(first.seen.Sub(c.started)))
	t.add("Peak memory", mebibytes(peak))
	t.add("Memory between cycles", mebibytes(steady))
	return t, err
}

// defineKubeVirt has the API server serve the VMIs that are in etcd, and adds KubeVirt's own resource.
func defineKubeVirt(ctx context.Context, cp *controlplane.ControlPlane) error {
	api, err := standin.NewClient(cp.Config)
	if err != nil {
		return err
	}
	for _, crd := range standin.Definitions(standin.Release{}) {
		if err := api.Create(ctx, crd); err != nil {
			return err
		}
	}
	return process.Until(ctx, func(ctx context.Context) error {
		// Only the watch cache answers this.
		watch, err := cp.Kube.CoreV1().RESTClient().Get().AbsPath("/apis/kubevirt.io/v1/namespaces/default/virtualmachineinstances").
			Param("watch", "true").Param("resourceVersion", "0").Stream(ctx)
		if err != nil {
			return err
		}
		defer watch.Close()
		return api.Create(ctx, &kubevirtv1.KubeVirt{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kubevirt"}})
	})
}
