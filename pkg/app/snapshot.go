package app

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// With no policy to say what it wants, a snapshot holds readings that suit most.
const (
	usualWindow   = time.Minute
	usualLookback = 10 * time.Minute
	usualHistory  = 7 * 24 * time.Hour
)

type snapshotFlags struct {
	policy  policyFlags
	cluster clusterFlags
	file    fileFlags
}

func newSnapshotCommand(registry framework.Registry) *cobra.Command {
	var flags snapshotFlags
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save the cluster and its load, for --from",
		Long: `Save what planning reads: nodes, pods, VMs, budgets, volumes and load. Environment
values, commands, cloud-init data and most annotations are left out; names,
labels and images are kept. It needs only read access.

With a policy, it saves the readings and the history that the policy asks for,
and the annotations and objects that its plugins declare, but never Secret data.
Otherwise it saves the readings of the metrics API and, if --prometheus-url is
given, those of Prometheus with a week of history.

With no FILE it writes to standard output. A name that ends in .gz is compressed.`,
		Example: `  descheduler snapshot cluster.json --prometheus-url http://localhost:9090
  descheduler snapshot cluster.json.gz --policy-config-file policy.yaml
  descheduler snapshot cluster.json --from kubectl-output.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, needs, err := flags.take(cmd, registry)
			if err != nil {
				return err
			}
			if len(args) == 0 || args[0] == "-" {
				err = snapshot.Write(cmd.OutOrStdout(), s, needs)
			} else {
				err = writeFile(args[0], func(w io.Writer) error { return snapshot.Write(w, s, needs) })
			}
			if err == nil {
				summarize(cmd, s, needs)
			}
			return err
		},
	}
	flags.policy.addWithResourceTo(cmd)
	flags.cluster.addTo(cmd)
	flags.file.addTo(cmd)
	return cmd
}

func (f *snapshotFlags) take(cmd *cobra.Command, registry framework.Registry) (_ *cluster.Snapshot, needs cluster.Needs, _ error) {
	if f.file.from != "" {
		if f.policy.file != "" {
			f.policy.assumePrometheus()
			planner, err := f.policy.planner(cmd, registry)
			if err != nil {
				return nil, needs, err
			}
			needs = planner.Needs()
		}
		s, err := f.file.open(cmd, needs)
		return s, needs, err
	}
	wants := usualWants(f.policy.options)
	config, err := f.cluster.restConfig()
	if f.policy.given() {
		var planner *framework.Planner
		if planner, config, err = f.policy.plannerFor(cmd, registry, &f.cluster); err == nil {
			wants = observe.WantsOf(planner)
		}
	}
	if err != nil {
		return nil, needs, err
	}
	// Whole objects, so that the file serves other policies too.
	wants.Needs.Fields = 0
	s, err := observe.Once(cmd.Context(), config, wants)
	if err != nil {
		return nil, needs, err
	}
	return s, wants.Needs, snapshot.Cordon(s, f.file.cordon)
}

func usualWants(options policy.Options) observe.Wants {
	wants := observe.Wants{
		Needs:     cluster.Needs{Loads: []cluster.LoadRequest{{Source: cluster.KubernetesMetrics, Window: usualWindow}}},
		Providers: []policy.MetricsProvider{{Source: policy.KubernetesMetrics}},
	}
	if options.PrometheusURL != "" {
		server := options.WithCredentials(policy.PrometheusServer{URL: options.PrometheusURL})
		wants.Needs.Loads = append(wants.Needs.Loads, cluster.LoadRequest{Source: cluster.Prometheus, Window: usualWindow, Lookback: usualLookback, History: usualHistory})
		wants.Providers = append(wants.Providers, policy.MetricsProvider{Source: policy.Prometheus, Prometheus: server})
	}
	return wants
}

func summarize(cmd *cobra.Command, s *cluster.Snapshot, needs cluster.Needs) {
	var sources, lacks []string
	for _, load := range s.Loads {
		if load.Error != "" {
			lacks = append(lacks, fmt.Sprintf("the snapshot has no load from %s: %s", load.Request.Source, load.Error))
		} else {
			sources, lacks = append(sources, string(load.Request.Source)), append(lacks, load.Notes...)
		}
	}
	for resource, why := range s.Unreadable {
		lacks = append(lacks, fmt.Sprintf("the snapshot has no %s: %s", resource, why))
	}
	slices.Sort(lacks)
	slices.Sort(sources)
	printNotes(cmd, lacks)
	for _, kind := range needs.Resources {
		if resource := cluster.ResourceOf(kind); len(s.Extra[resource]) > 0 && resource != "secrets" {
			cmd.PrintErrf("note: a plugin reads %s, so the snapshot holds those whole\n", resource)
		}
	}
	cmd.PrintErrf("Saved nodes: %d, pods: %d, VMs: %d, load: %s.\n",
		len(s.Nodes), len(s.Pods), len(s.VMIs), report.Safe(cmp.Or(strings.Join(slices.Compact(sources), " and "), "none")))
}
