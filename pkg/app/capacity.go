package app

import (
	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/capacity"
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

A policy only says where load is read from. The exit code is 1 if the loss
cannot be borne.`,
		Example: `  descheduler capacity --prometheus-url http://localhost:9090
  descheduler capacity --lose 2 --cordon node-7
  descheduler capacity --lose topology.kubernetes.io/zone --from cluster.json -o json`,
		Args: policyByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.output.validate(); err != nil {
				return err
			}
			if question == (capacity.Question{}) {
				return usageErrorf("--lose must be at least 1")
			}
			if !flags.policy.given() {
				flags.policy.options.Profiles = []string{"KubeVirtRelieveAndMigrate"}
			}
			_, snapshot, err := flags.observe(cmd, registry)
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
