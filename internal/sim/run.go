package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	// warmUp is how long the cluster has run, and been monitored, when the descheduler starts.
	warmUp = 5 * time.Minute
	// longestLookback bounds the readings that are kept for each workload.
	longestLookback = 6 * time.Hour
)

// Policy returns the policy that the benchmarks run under, and that a scenario runs under by default.
// Its times are divided by speed, for a control plane on which time is compressed.
func Policy(loadProfile, prometheusURL string, speed int) string {
	return fmt.Sprintf(`apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictTotal: 5
maxNoOfPodsToEvictPerNode: 2
metricsProviders:
  - {source: Prometheus, prometheus: {url: %q}}
profiles:
  - name: balance
    pluginConfig:
      - name: DefaultEvictor
        args: {evictLocalStoragePods: true}
      - name: KubeVirtMigrationEvictor
        args: {migrationCooldown: %s}
      - name: LowNodeUtilization
        args:
          useDeviationThresholds: true
          thresholds: {MetricResource: 0}
          targetThresholds: {MetricResource: 10}
          metricsUtilization: {source: Prometheus, loadProfile: %s, window: %s}
          sustainedFor: %s
    plugins:
      balance:
        enabled: [LowNodeUtilization, SoftTainter]
`, prometheusURL, 15*time.Minute/time.Duration(speed), loadProfile, time.Minute/time.Duration(speed), 2*time.Minute/time.Duration(speed))
}

// Run plays the world to the end of its scenario, with a cycle of the planner at each interval. With a nil planner nothing is balanced.
func (w *World) Run(ctx context.Context, planner *framework.Planner, faults ...Fault) (*Result, error) {
	var needs cluster.Needs
	if planner != nil {
		needs = planner.Needs()
	}
	for _, request := range needs.Loads {
		if span := request.Window + request.Lookback; span > longestLookback {
			return nil, fmt.Errorf("the policy looks back %s, and the simulator keeps readings for %s", span, longestLookback)
		}
		w.depth = max(w.depth, ticks(request.Window)+ticks(request.Lookback)+3)
	}
	w.faults = slices.Clone(faults)
	for w.elapsed = -warmUp; w.elapsed < 0; w.elapsed += tick {
		w.runLoad()
	}
	w.judge.open(w)

	interval := w.scenario.Interval.Duration
	d := &descheduler{World: w, requests: needs.Loads}
	api := &server{World: w}
	w.serveNone(needs.Resources)
	actor := act.Through(api.clients(), d)
	actor.Permit = d.permit
	actor.OnOutcome = func(outcome framework.Outcome) {
		d.movesLeft--
		api.checkPlayed(outcome)
	}
	d.runner = loop.Runner{Observer: d, Actor: actor, OnPlan: func(c loop.Cycle) { w.judge.planned(c.Plan) }}
	config := loop.Config{Planner: planner, Interval: interval}
	for ; w.elapsed < w.scenario.Duration.Duration; w.elapsed += tick {
		w.runEvents()
		w.runFaults()
		w.runKubeVirt()
		if w.elapsed%interval == 0 {
			w.judge.observe(w)
			if err := cmp.Or(d.cycle(ctx, config), api.unplayed); err != nil {
				return nil, err
			}
			w.runKubeVirt()
		}
		w.runLoad()
	}
	w.judge.observe(w)
	return w.judge.close(w), nil
}

// descheduler runs the product's loop on the world, and is the observer and the cache that the loop sees it through.
type descheduler struct {
	*World
	runner   loop.Runner
	requests []cluster.LoadRequest
	// previous is the last cycle's objects.
	previous *cluster.Snapshot
	// movesLeft is how many more moves a crashing descheduler lives to start. It is negative in any other.
	movesLeft int
}

func (d *descheduler) cycle(ctx context.Context, config loop.Config) error {
	if config.Planner == nil {
		return ctx.Err()
	}
	crashing := d.suffers(Crashes)
	d.movesLeft = -1
	if crashing {
		d.movesLeft = d.luck.IntN(3)
	}
	_, err := d.runner.Cycle(ctx, config)
	if crashing {
		d.runner.History = cluster.History{}
	}
	return err
}

var errCrashed = errors.New("killed")

func (d *descheduler) permit() error {
	if d.movesLeft == 0 {
		return errCrashed
	}
	return nil
}

func (d *descheduler) Snapshot(context.Context) (*cluster.Snapshot, error) {
	snapshot := d.snapshot()
	if current := *snapshot; d.suffers(CacheLags) && d.previous != nil {
		snapshot, d.previous = d.previous, &current
	} else {
		d.previous = &current
	}
	snapshot.Time = d.now()
	for _, request := range d.requests {
		snapshot.Loads = append(snapshot.Loads, d.read(request))
	}
	return snapshot, nil
}

func (d *descheduler) Now() time.Time { return d.now() }

func (*descheduler) Confirm(context.Context) error { return nil }
func (*descheduler) InTouch(context.Context) error { return nil }

func (d *descheduler) Objects(context.Context) (*cluster.Snapshot, error) { return d.snapshot(), nil }

func (d *descheduler) Pod(namespace, name string) *corev1.Pod {
	for _, g := range d.guests {
		if g.pod.Name == name && g.pod.Namespace == namespace {
			return g.pod
		}
	}
	return nil
}

func (d *descheduler) Node(name string) *corev1.Node {
	if h := d.hostByName[name]; h != nil {
		return h.node
	}
	return nil
}

func (d *descheduler) VMI(namespace, name string) *kubevirtv1.VirtualMachineInstance {
	if g := d.vms[namespace+"/"+name]; g != nil {
		return g.vmi
	}
	return nil
}
