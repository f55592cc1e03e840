package app

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/internal/report/release"
	"github.com/evenkeel-io/descheduler/internal/report/serve"
	"github.com/evenkeel-io/descheduler/internal/report/tracing"
	"github.com/evenkeel-io/descheduler/internal/report/web"
	"github.com/evenkeel-io/descheduler/internal/run/heap"
	"github.com/evenkeel-io/descheduler/internal/run/lease"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/internal/run/reload"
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
	options := loop.Options{Metrics: metrics.New(), State: r.flags.state.key(&r.flags.cluster)}
	if err := r.findSource(ctx, &options); err != nil {
		return err
	}
	r.logger.Info("Starting", "version", release.Info().GitVersion, "server", options.REST.Host)
	heap.LimitGrowth()
	stopTracing, err := tracing.Start(ctx, r.flags.tracing)
	if err != nil {
		return err
	}
	defer stopTracing()

	// As upstream, a dry run takes no lease, so that it can run beside a real one.
	var election *lease.Lease
	if r.flags.election.LeaderElect && !r.flags.dryRun {
		if election, err = lease.New(options.REST, r.flags.election); err != nil {
			return usageErrorf("--leader-elect: %w", err)
		}
		options.Leadership = election
	}
	showCapacity := []func(*report.Capacity){options.Metrics.SetCapacity}
	if r.flags.uiAddress != "" {
		page, err := web.Listen(ctx, r.flags.uiAddress)
		if err != nil {
			return fmt.Errorf("--ui-address: %w", err)
		}
		defer page.Close()
		r.logger.Info("Serving the page", "url", page.URL())
		options.OnCycle = append(options.OnCycle, page.Show)
		showCapacity = append(showCapacity, page.ShowCapacity)
	}
	if !r.flags.lose.IsZero() {
		options.OnCycle = append(options.OnCycle, r.watchCapacity(ctx, showCapacity))
	}
	cycles, err := loop.New(ctx, options)
	if err != nil {
		return err
	}
	defer cycles.Close()

	endpoints := serve.Endpoints{Alive: cycles.Alive, Ready: cycles.Ready}
	if election != nil {
		endpoints.Ready = func(ctx context.Context) error { return errors.Join(cycles.Ready(ctx), election.Refused()) }
	}
	if !r.flags.noMetrics {
		endpoints.Metrics = options.Metrics.Handler()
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

// findSource fills in where the cluster is, and where the policy comes from. A bad policy file
// ends the run. A bad KubeDescheduler in the cluster does not, as its status is to say what is wrong.
func (r *run) findSource(ctx context.Context, options *loop.Options) error {
	f := r.flags
	reloader := &reload.Reloader{Options: &f.policy.options, DryRun: f.dryRun, OnSettings: r.apply, Current: loop.Config{DryRun: f.dryRun}}
	reloader.Assemble = func(p *policy.Policy, problems policy.Problems) (*framework.Planner, policy.Problems) {
		return assemble(r.registry, p, problems)
	}
	watched := f.policy.resource.given()
	if watched {
		reloader.Current.Interval = resourceInterval
	}
	if r.cmd.Flags().Changed(intervalFlag) {
		reloader.Interval, reloader.Current.Interval = &f.interval, f.interval
	}

	// What is wrong with the policy is told first, so that it can be fixed without a cluster.
	var noCluster, undiscovered error
	discover := func(ctx context.Context) error { return f.policy.discover(ctx, options.REST) }
	if options.REST, noCluster = f.cluster.restConfig(); noCluster == nil {
		undiscovered = discover(ctx)
	}
	options.Source = reloader.BuiltIn()
	if f.policy.file != "" {
		options.Source = reloader.File(f.policy.fileName(), f.policy.readFile)
	}
	switch {
	case watched:
	case undiscovered != nil:
		interval, err := f.policy.intervalWithoutCluster(r.registry)
		if err != nil {
			return err
		}
		if reloader.Interval == nil {
			reloader.Current.Interval = interval
		}
	default:
		if err := options.Source.Config(ctx).Invalid; err != nil {
			return err
		}
	}
	if f.election.LeaderElect && reloader.Current.Interval == 0 {
		return usageErrorf("--leader-elect needs --%s", intervalFlag)
	}
	if noCluster != nil {
		return noCluster
	}
	if watched {
		key := f.policy.resource.NamespacedName
		if err := reloader.Watch(ctx, options, resourceName(key), key); err != nil {
			return err
		}
	}
	switch {
	case undiscovered != nil && reloader.Current.Interval == 0:
		return undiscovered
	case undiscovered != nil:
		options.Source = reloader.AfterDiscovery(options.Source, discover)
	case watched:
		if first := options.Source.Config(ctx); first.Interval == 0 {
			return errors.Join(first.Invalid, first.Unsure)
		}
	}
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
