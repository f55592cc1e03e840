package app

import (
	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

func newPlanCommand(registry framework.Registry) *cobra.Command {
	var flags previewFlags
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what one cycle would do, and do nothing",
		Long: `Show each node's load now and as predicted, each move with its reason, gain and
cost, and what blocks a node that stays hot. It needs only read access.

The output of -o json or -o yaml can be given to apply.`,
		Example: `  descheduler plan --profiles KubeVirtRelieveAndMigrate --prometheus-url http://localhost:9090
  descheduler plan --policy-config-file policy.yaml -o json > plan.json
  descheduler plan --policy-config-file policy.yaml --from cluster.json --cordon node-2`,
		Args: policyByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			planned, err := flags.plan(cmd, registry)
			if err != nil {
				return err
			}
			if err := planned.Plan.Seal(planned.Planner.Policy()); err != nil {
				return err
			}
			if err := flags.output.print(cmd.OutOrStdout(), planned.Plan); err != nil {
				return err
			}
			for _, failure := range planned.Plan.Failures {
				cmd.PrintErrf("error: the plan is incomplete, because %s failed: %s\n", failure.Plugin, report.Safe(failure.Message))
				err = errReported
			}
			return err
		},
	}
	flags.addTo(cmd)
	return cmd
}

// previewFlags are those of the commands that plan one cycle and write nothing.
type previewFlags struct {
	policy  policyFlags
	cluster clusterFlags
	state   stateFlags
	file    fileFlags
	output  outputFlags
}

func (f *previewFlags) addTo(cmd *cobra.Command) {
	f.policy.options.IgnoreMode = true
	f.policy.addWithResourceTo(cmd)
	f.cluster.addTo(cmd)
	f.state.addTo(cmd)
	f.file.addTo(cmd)
	f.output.addTo(cmd)
}

func (f *previewFlags) plan(cmd *cobra.Command, registry framework.Registry) (report.Explainer, error) {
	if err := f.output.validate(); err != nil {
		return report.Explainer{}, err
	}
	planner, s, err := f.observe(cmd, registry)
	if err != nil {
		return report.Explainer{}, err
	}
	plan, err := planner.Plan(cmd.Context(), s)
	if err != nil {
		return report.Explainer{}, err
	}
	view := cluster.NewView(s)
	return report.Explainer{Planner: planner, View: view, Plan: report.NewPlan(view, plan)}, nil
}

func (f *previewFlags) observe(cmd *cobra.Command, registry framework.Registry) (*framework.Planner, *cluster.Snapshot, error) {
	if f.file.from != "" {
		if err := f.policy.fetch(cmd.Context(), &f.cluster); err != nil {
			return nil, nil, err
		}
		return f.file.readFor(cmd, registry, &f.policy)
	}
	planner, config, err := f.policy.plannerFor(cmd, registry, &f.cluster)
	if err != nil {
		return nil, nil, err
	}
	s, err := observe.Once(cmd.Context(), config, observe.WantsOf(planner))
	if err != nil {
		return nil, nil, err
	}
	s.History = f.state.history(cmd, &f.cluster)
	return planner, s, snapshot.Cordon(s, f.file.cordon)
}
