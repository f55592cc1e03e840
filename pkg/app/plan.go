package app

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

func newPlanCommand(registry framework.Registry) *cobra.Command {
	var flags previewFlags
	var evacuate []string
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what one cycle would do, and do nothing",
		Long: `Show each node's load now and as predicted, each move with its reason, gain and
cost, and what blocks a node that stays hot. It needs only read access.

With --evacuate, show instead where every VM on some nodes would go, what cannot
leave and why, and how long it would take. The nodes need not be cordoned yet.

The output of -o json or -o yaml can be given to apply.`,
		Example: `  descheduler plan --profiles KubeVirtRelieveAndMigrate --prometheus-url http://localhost:9090
  descheduler plan --policy-config-file policy.yaml -o json > plan.json
  descheduler plan --policy-config-file policy.yaml --from cluster.json --cordon node-2
  descheduler plan --evacuate node-1 -o json > plan.json`,
		Args: policyByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan := flags.plan
			if cmd.Flags().Changed("evacuate") {
				plan = func(cmd *cobra.Command, registry framework.Registry) (report.Explainer, error) {
					return flags.planEvacuation(cmd, registry, evacuate)
				}
			}
			planned, err := plan(cmd, registry)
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
	cmd.Flags().StringSliceVar(&evacuate, "evacuate", nil, "Nodes to empty of VMs, past any limit on moves at a time. With no policy, the profile is "+vmProfile+".")
	return cmd
}

// vmProfile is the policy of the questions about VMs that can be asked without naming one.
const vmProfile = "KubeVirtRelieveAndMigrate"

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

func (f *previewFlags) planEvacuation(cmd *cobra.Command, registry framework.Registry, nodes []string) (report.Explainer, error) {
	if len(nodes) == 0 {
		return report.Explainer{}, usageErrorf("--evacuate needs a node's name")
	}
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	planner, s, err := f.observeVMs(cmd, registry)
	if err != nil {
		return report.Explainer{}, err
	}
	if why, unreadable := s.Unreadable[cluster.VMIs]; unreadable {
		return report.Explainer{}, fmt.Errorf("--evacuate: %s cannot be read: %s", cluster.VMIs, report.Safe(why))
	}
	if err := snapshot.Cordon(s, nodes); err != nil {
		return report.Explainer{}, fmt.Errorf("--evacuate: %w", err)
	}
	plan, err := planner.Evacuate(cmd.Context(), s, nodes)
	if err != nil {
		return report.Explainer{}, err
	}
	view := cluster.NewView(s)
	described := report.NewPlan(view, plan)
	described.Evacuation = report.NewEvacuation(view, nodes, described.Moves, planner.Policy())
	return report.Explainer{Planner: planner, View: view, Plan: described}, nil
}

// observeVMs is observe for a command whose policy may be left out.
func (f *previewFlags) observeVMs(cmd *cobra.Command, registry framework.Registry) (*framework.Planner, *cluster.Snapshot, error) {
	if err := f.output.validate(); err != nil {
		return nil, nil, err
	}
	if !f.policy.given() {
		f.policy.options.Profiles = []string{vmProfile}
	}
	return f.observe(cmd, registry)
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
