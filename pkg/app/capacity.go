package app

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/capacity"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

func newCapacityCommand(registry framework.Registry) *cobra.Command {
	var flags previewFlags
	question := capacity.Question{Nodes: 1}
	cmd := &cobra.Command{
		Use:   "capacity",
		Short: "Say whether the cluster can lose a node, and which nodes it can do without",
		Long: `Rehearse the loss of each node: would its workloads all start elsewhere, and at
what load? Name the worst loss and what it strands, the nodes that could be
switched off, and the VMs that wait most for CPU. It needs only read access.

A policy only says where load is read from. With --vms-only, an ordinary pod that
finds no place does not count. The exit code is 1 if the loss cannot be borne.`,
		Example: `  descheduler capacity --prometheus-url http://localhost:9090
  descheduler capacity --lose 2 --cordon node-7
  descheduler capacity --lose topology.kubernetes.io/zone --from cluster.json -o json`,
		Args: policyByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if question.IsZero() {
				return usageErrorf("--lose must be at least 1")
			}
			question.VMsOnly = flags.policy.options.VMsOnly
			_, snapshot, err := flags.observeVMs(cmd, registry)
			if err != nil {
				return err
			}
			answer, err := capacity.Assess(cmd.Context(), snapshot, question)
			if err != nil {
				return err
			}
			if err := flags.output.print(cmd.OutOrStdout(), answer); err != nil || answer.Bearable {
				return err
			}
			return errReported
		},
	}
	flags.addTo(cmd)
	cmd.Flags().Var(&question, "lose", "What is lost at once: any N nodes, all nodes with any one value of a label, or all with a given value.")
	return cmd
}

// watchCapacity returns the hook that keeps a run's answer up to date, beside its cycles.
func (r *run) watchCapacity(ctx context.Context, publishers []func(*report.Capacity)) func(context.Context, loop.Cycle) {
	question, wanted := r.flags.lose, r.cmd.Flags().Changed("lose")
	question.VMsOnly = r.flags.policy.options.VMsOnly
	monitor := capacity.Watch(ctx, question, func(answer *report.Capacity) {
		for _, publish := range publishers {
			publish(answer)
		}
	})
	return func(_ context.Context, c loop.Cycle) {
		// A cluster that has never had a VM is spared the work, unless it asks. A single cycle would not wait for the answer.
		wanted = wanted || len(c.Snapshot.VMIs) > 0
		if wanted && c.Plan != nil && c.Config.Interval > 0 {
			monitor.Offer(c.Snapshot)
		}
	}
}
