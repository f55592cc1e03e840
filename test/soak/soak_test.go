//go:build e2e

// Package soak runs the built binary for minutes while pods, nodes, namespaces, load and
// the policy keep changing, and checks that it holds on to nothing.
package soak

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

var duration = flag.Duration("duration", 10*time.Minute, "How long to soak.")

const (
	// The run is cut into periods, and the last is compared with the middle one.
	periods = 5
	// fullLog is the number of moves that the state's log keeps.
	fullLog = 5000
)

// gauge is a figure that must stay flat: its median may grow by no more than slack, plus a share of itself.
type gauge struct {
	name         string
	read         func(rig.Metrics) float64
	slack, share float64
}

func metric(name string, unit float64) func(rig.Metrics) float64 {
	return func(m rig.Metrics) float64 { return m.Sum(name, nil) / unit }
}

var gauges = []gauge{
	{name: "live heap, MiB", read: metric("go_gc_heap_live_bytes", standin.MiB), share: 0.10},
	{name: "resident, MiB", read: metric("process_resident_memory_bytes", standin.MiB), share: 0.10},
	{name: "goroutines", read: metric("go_goroutines", 1), slack: 8},
	{name: "open files", read: metric("process_open_fds", 1), slack: 4},
	{name: "metric series", read: func(m rig.Metrics) float64 { return float64(len(m)) }, slack: 12},
}

func TestMain(m *testing.M) { rigtest.Main(m) }

func TestMemoryGoroutinesAndSeriesStayFlat(t *testing.T) {
	c := rigtest.New(t)
	c.Must(c.BrewStorm(c.Context(), rig.SmallStorm))
	c.Must(c.Deploy(c.Context(), rig.Deployment("mortal", 12, "10m"), 12))
	d, err := c.Launch(t.Context(), rig.Launch{Policy: policy(c, 0), Args: []string{"--descheduling-interval=1s", "--ui-address=127.0.0.1:0"}})
	c.Must(err)
	defer d.Kill()
	c.Eventually(func() error { _, err := d.Get(t.Context(), "/readyz"); return err })

	filled := fillLog(c)

	var scrapes [periods][]rig.Metrics
	rounds := 0
	for began := time.Now(); time.Since(began) < *duration; rounds++ {
		period := time.Since(began) * periods / *duration
		c.Must(d.SetPolicy(policy(c, rounds)))
		heat(c, rounds/8)
		visit(c, fmt.Sprintf("visitor-%d", rounds))
		scrape, err := d.Metrics(c.Context())
		c.Must(err)
		scrapes[min(period, periods-1)] = append(scrapes[min(period, periods-1)], scrape)
	}

	ledger := c.Ledger()
	evicted, migrated, refused := len(ledger.Ended(rig.App("mortal")))-filled, len(ledger.With(standin.Succeeded)), len(d.Lines("The policy is refused"))
	t.Logf("%d cycles, %d evictions, %d migrations; %d nodes and namespaces came and went, with as many policy edits, %d of them refused",
		d.Cycles(), evicted, migrated, rounds, refused)
	if evicted < rounds || migrated < periods || refused < periods || len(ledger.Stopped) > 0 {
		t.Errorf("there was too little churn, or VMs stopped (%v); the log ends:\n%s", ledger.Stopped, d.Tail(40))
	}
	t.Logf("medians of each %s:", *duration/periods)
	for _, g := range gauges {
		var medians [periods]float64
		for i := range medians {
			medians[i] = g.median(scrapes[i])
		}
		t.Logf("%-15s %7.1f", g.name, medians)
		if settled, last := medians[periods/2], medians[periods-1]; settled == 0 || last == 0 || last > settled*(1+g.share)+g.slack {
			t.Errorf("%s went from %.1f to %.1f", g.name, settled, last)
		}
	}
}

// fillLog has pods evicted until the log of moves is at its bound, since memory rightly grows until then. It returns how many were.
func fillLog(c *rigtest.Cluster) (evicted int) {
	scale := func(replicas int) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
		c.Must(c.Client.Patch(c.Context(), rig.Deployment("mortal", 0, "10m"), patch))
	}
	scale(150)
	for evicted < fullLog {
		before := evicted
		c.Await("more pods are evicted", func() bool {
			evicted = len(c.Ledger().Ended(rig.App("mortal")))
			return evicted >= before+100
		})
	}
	scale(12)
	return evicted
}

func (g gauge) median(scrapes []rig.Metrics) float64 {
	if len(scrapes) == 0 {
		return 0
	}
	values := make([]float64, len(scrapes))
	for i, scrape := range scrapes {
		values[i] = g.read(scrape)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// policy differs in each round, down to the connection to Prometheus, and every fourth is bad.
func policy(c *rigtest.Cluster, round int) string {
	p := rig.StormPolicy{
		Prometheus: c.Prometheus.URL,
		Server:     fmt.Sprintf(`headers: {X-Round: "%d"}`, round),
		Evictor:    "migrationCooldown: 1s, maxMigrationCooldown: 1s",
	}
	if round%4 == 3 {
		p.Balancer = fmt.Sprintf("misspelled%d: true", round)
	}
	return p.String() + `- name: age
  pluginConfig:
  - name: PodLifeTime
    args: {maxPodLifeTimeSeconds: 1, labelSelector: {matchLabels: {app: mortal}}}
  plugins:
    deschedule:
      enabled: [PodLifeTime]
`
}

// heat loads each node in turn, so that VMs keep moving.
func heat(c *rigtest.Cluster, turn int) {
	for i := range 3 {
		c.Must(c.TuneHost(fmt.Sprintf("node-%d", i+1), func(h *standin.Host) {
			if h.Background.Cores = 0; i == turn%3 {
				h.Background.Cores = 5
			}
		}))
	}
}

// visit makes a node and a namespace that were never seen before, and removes them once their one pod is evicted.
func visit(c *rigtest.Cluster, name string) {
	ctx := c.Context()
	c.Must(c.AddNodes(ctx, standin.Node{Name: name, Cores: 12, Taints: []corev1.Taint{{Key: "visitor", Effect: corev1.TaintEffectNoSchedule}}}))
	c.Must(c.CreateNamespace(ctx, name))
	template := rig.Deployment("mortal", 1, "10m").Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = name, name, name
	pod.Annotations["descheduler.alpha.kubernetes.io/evict"] = "true"
	c.Must(c.Client.Create(ctx, pod))
	c.Await("the pod of "+name+" is evicted", func() bool {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return err != nil && client.IgnoreNotFound(err) == nil
	})

	c.Must(c.Kube.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
	// No namespace controller runs, so its last step is taken here.
	namespaces := c.Kube.CoreV1().Namespaces()
	c.Must(namespaces.Delete(ctx, name, metav1.DeleteOptions{}))
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	c.Must(err)
	namespace.Spec.Finalizers = nil
	_, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{})
	c.Must(err)
}
