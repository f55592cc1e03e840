package app

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/config"
	"k8s.io/component-base/config/options"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // for --logging-format=json

	"github.com/evenkeel-io/descheduler/internal/capacity"
	"github.com/evenkeel-io/descheduler/internal/report/serve"
	"github.com/evenkeel-io/descheduler/internal/report/tracing"
	"github.com/evenkeel-io/descheduler/internal/run/lease"
)

const intervalFlag = "descheduling-interval"

// runFlags are the root command's: all of upstream's, and ours.
type runFlags struct {
	policy   policyFlags
	interval time.Duration
	dryRun   bool
	lose     capacity.Question

	cluster   clusterFlags
	state     stateFlags
	election  config.LeaderElectionConfiguration
	serving   serve.Options
	noMetrics bool
	uiAddress string
	tracing   tracing.Options
	logging   *logsapi.LoggingConfiguration
	gates     map[string]bool
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false

	f.policy.addWithResourceTo(cmd)
	flags.DurationVar(&f.interval, intervalFlag, 0, "Time from the start of one cycle to the start of the next. The default is a KubeDescheduler's, or else one cycle only.")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Plan and report, but move nothing, whatever the policy says.")
	f.lose.Nodes = 1
	flags.Var(&f.lose, "lose", "The loss that a run checks its capacity for, as in descheduler capacity. Unless given, only a cluster with VMs is checked. 0 turns it off.")

	f.cluster.addTo(cmd)
	f.state.addTo(cmd)
	flags.StringVar(&f.cluster.kubeconfig, "client-connection-kubeconfig", "", "The same as --kubeconfig.")
	flags.Float32Var(&f.cluster.qps, "client-connection-qps", defaultQPS, "Most writes a second to the API server.")
	flags.IntVar(&f.cluster.burst, "client-connection-burst", defaultBurst, "Most writes in a burst.")

	f.election = lease.Defaults()
	options.BindLeaderElectionFlags(&f.election, flags)

	f.serving.AddFlags(flags)
	flags.BoolVar(&f.noMetrics, "disable-metrics", false, "Do not serve /metrics.")
	flags.StringVar(&f.uiAddress, "ui-address", "", "HOST:PORT at which to serve a read-only page, such as 127.0.0.1:8080. It asks for no login. Off by default.")
	f.tracing.AddFlags(flags)
	f.logging = logsapi.NewLoggingConfiguration()
	logsapi.AddFlags(f.logging, flags)
	flags.Var(cliflag.NewMapStringBool(&f.gates), "feature-gates", "Accepted for compatibility: EvictionsInBackground, AllAlpha and AllBeta. Evictions in the background are always followed.")
}

func (f *runFlags) validate() error {
	gates := featuregate.NewFeatureGate()
	if err := errors.Join(
		gates.Add(map[featuregate.Feature]featuregate.FeatureSpec{"EvictionsInBackground": {PreRelease: featuregate.Alpha}}),
		gates.SetFromMap(f.gates),
	); err != nil {
		return fmt.Errorf("--feature-gates: %w", err)
	}
	if err := f.policy.validate(); err != nil {
		return err
	}
	if f.interval < 0 {
		return fmt.Errorf("--%s is %s, and cannot be negative", intervalFlag, f.interval)
	}
	if _, _, err := net.SplitHostPort(f.uiAddress); f.uiAddress != "" && err != nil {
		return fmt.Errorf("--ui-address must be HOST:PORT, such as 127.0.0.1:8080, not %q", f.uiAddress)
	}
	return f.serving.Validate()
}

func (f *runFlags) startLogging() error {
	// Upstream takes the flags for split streams and buffers with no gate, though Kubernetes calls them alpha.
	gates := featuregate.NewFeatureGate()
	if err := errors.Join(logsapi.AddFeatureGates(gates), gates.SetFromMap(map[string]bool{string(logsapi.LoggingAlphaOptions): true})); err != nil {
		return err
	}
	logs.InitLogs()
	return logsapi.ValidateAndApply(f.logging, gates)
}
