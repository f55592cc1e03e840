package app

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/internal/report/release"
	"github.com/evenkeel-io/descheduler/internal/report/serve"
	"github.com/evenkeel-io/descheduler/internal/report/tracing"
	"github.com/evenkeel-io/descheduler/internal/report/web"
	"github.com/evenkeel-io/descheduler/internal/run/lease"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/internal/run/openshift"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// releaseTimeout bounds the wait, at exit, for the lease to be given up.
const releaseTimeout = 5 * time.Second

// makeRunnable gives the root command its flags, and has it run the cycles.
func makeRunnable(root *cobra.Command, registry framework.Registry) {
	var flags runFlags
	flags.addTo(root)
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := flags.validate(); err != nil {
			return usageError{err}
		}
		if err := flags.startLogging(); err != nil {
			return usageError{err}
		}
		r := &run{cmd: cmd, flags: &flags, registry: registry, logger: klog.Background()}
		err := r.run(klog.NewContext(cmd.Context(), r.logger))
		if cmd.Context().Err() != nil {
			r.logger.Info("Stopped by a signal")
			return nil
		}
		return err
	}
}

// run wires the loop to its policy, its lease and its servers.
type run struct {
	cmd      *cobra.Command
	flags    *runFlags
	registry framework.Registry
	logger   klog.Logger

	// server is nil until it has started, and settings are those of the last good KubeDescheduler.
	server   *serve.Server
	settings policy.Settings
}

func (r *run) run(ctx context.Context) error {
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	config := loop.Options{Metrics: metrics.New(), State: r.flags.state.key(&r.flags.cluster)}
	if err := r.findOrders(ctx, &config); err != nil {
		return err
	}
	r.logger.Info("Starting", "version", release.Info().GitVersion, "server", config.REST.Host)
	if _, err := memlimit.Set(); err != nil {
		r.logger.V(2).Info("No memory limit could be taken from the cgroup", "err", err)
	}
	stopTracing, err := tracing.Start(ctx, r.flags.tracing)
	if err != nil {
		return err
	}
	defer stopTracing()

	// As upstream, a dry run takes no lease, so that it can run beside a real one.
	var election *lease.Lease
	if r.flags.election.LeaderElect && !r.flags.dryRun {
		if election, err = lease.New(config.REST, r.flags.election); err != nil {
			return usageErrorf("--leader-elect: %w", err)
		}
		config.Leadership = election
	}
	if r.flags.uiAddress != "" {
		page, err := web.Listen(ctx, r.flags.uiAddress)
		if err != nil {
			return fmt.Errorf("--ui-address: %w", err)
		}
		defer page.Close()
		r.logger.Info("Serving the page", "url", page.URL())
		config.OnCycle = append(config.OnCycle, page.Show)
	}
	cycles, err := loop.New(ctx, config)
	if err != nil {
		return err
	}
	defer cycles.Close()

	endpoints := serve.Endpoints{Alive: cycles.Alive, Ready: cycles.Ready}
	if election != nil {
		endpoints.Ready = func(ctx context.Context) error { return errors.Join(cycles.Ready(ctx), election.Refused()) }
	}
	if !r.flags.noMetrics {
		endpoints.Metrics = config.Metrics.Handler()
	}
	if r.server, err = serve.Start(ctx, &r.flags.serving, endpoints); err != nil {
		return err
	}
	defer r.server.Close()
	r.apply(r.settings)

	if election != nil {
		defer stand(ctx, election, cycles)()
	}
	return cycles.Run(ctx)
}

// stand keeps standing for election until resign is called, so that the lease outlasts the last write.
func stand(ctx context.Context, election *lease.Lease, cycles *loop.Loop) (resign func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	released := make(chan struct{})
	go func() {
		defer close(released)
		election.Run(ctx, cycles.Able)
	}()
	return func() {
		cancel()
		select {
		case <-released:
		case <-time.After(releaseTimeout):
		}
	}
}

// findOrders fills in where the cluster is, and where the policy comes from. A bad policy file
// ends the run. A bad KubeDescheduler in the cluster does not, as its status is to say what is wrong.
func (r *run) findOrders(ctx context.Context, config *loop.Options) error {
	f := r.flags
	e := &edits{registry: r.registry, dryRun: f.dryRun, onSettings: r.apply}
	e.orders.DryRun = f.dryRun
	watched := f.policy.resource.given()
	if watched {
		e.orders.Interval = resourceInterval
	}
	if r.cmd.Flags().Changed(intervalFlag) {
		e.interval, e.orders.Interval = &f.interval, f.interval
	}

	// What is wrong with the policy is told first, so that it can be mended without a cluster.
	var noCluster, undiscovered error
	discover := func(ctx context.Context) error { return f.policy.discover(ctx, config.REST) }
	if config.REST, noCluster = f.cluster.restConfig(); noCluster == nil {
		undiscovered = discover(ctx)
	}
	config.Source = fileSource{edits: e, flags: &f.policy}
	switch {
	case watched:
	case undiscovered != nil:
		interval, err := f.policy.intervalWithoutCluster(r.registry)
		if err != nil {
			return err
		}
		if e.interval == nil {
			e.orders.Interval = interval
		}
	default:
		if err := config.Source.Config(ctx).Invalid; err != nil {
			return err
		}
	}
	if f.election.LeaderElect && e.orders.Interval == 0 {
		return usageErrorf("--leader-elect needs --%s", intervalFlag)
	}
	if noCluster != nil {
		return noCluster
	}
	if watched {
		if err := watchResource(ctx, config, &resourceSource{edits: e, key: f.policy.resource.NamespacedName, options: &f.policy.options}); err != nil {
			return err
		}
	}
	switch {
	case undiscovered != nil && e.orders.Interval == 0:
		return undiscovered
	case undiscovered != nil:
		config.Source = &undiscoveredSource{Source: config.Source, discover: discover, waiting: e.orders}
	case watched:
		if orders := config.Source.Config(ctx); orders.Interval == 0 {
			return errors.Join(orders.Invalid, orders.Unsure)
		}
	}
	return nil
}

func watchResource(ctx context.Context, config *loop.Options, source *resourceSource) (err error) {
	if source.client, err = dynamic.NewForConfig(config.REST); err != nil {
		return err
	}
	if source.watch, err = observe.Follow(ctx, config.REST, openshift.KubeDeschedulers, source.key); err != nil {
		return err
	}
	config.Source, config.Veto = source, openshift.Rival
	config.OnCycle = append(config.OnCycle, source.writeStatus)
	return nil
}

// apply puts a KubeDescheduler's settings into force, where no flag says otherwise.
func (r *run) apply(settings policy.Settings) {
	r.settings = settings
	if r.server == nil {
		return
	}
	if settings.Verbosity > 0 && !r.cmd.Flags().Changed("v") {
		if _, err := logs.GlogSetter(strconv.Itoa(settings.Verbosity)); err != nil {
			r.logger.Error(err, "The KubeDescheduler's logLevel could not be applied")
		}
	}
	if err := r.server.DefaultTLS(settings.TLSMinVersion, settings.TLSCipherSuites); err != nil {
		r.logger.Error(err, "The KubeDescheduler's observedConfig.servingInfo could not be applied")
	}
}
