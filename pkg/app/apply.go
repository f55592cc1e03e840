package app

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/apply"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

type applyFlags struct {
	policy  policyFlags
	cluster clusterFlags
	state   stateFlags
	maxAge  time.Duration
	wait    bool
}

func newApplyCommand(registry framework.Registry) *cobra.Command {
	var flags applyFlags
	cmd := &cobra.Command{
		Use:   "apply PLAN",
		Short: "Carry out a plan that you have read",
		Long: `Check each move of a plan against the cluster as it is now, start those that still
hold, say why the others are skipped, and show progress until all have ended.
Manual workloads move too. A move that its strategy no longer asks for is skipped.
A second apply repeats no move. It writes no taints and reads no load.

PLAN is the output of plan -o json or -o yaml, or "-" for standard input. You may
remove moves from it, but not change them. They are checked under the plan's own
policy, unless you name another.

The plan of plan --evacuate goes in waves, once its nodes are cordoned.

It exits with 1 if a move was refused or failed, or an evacuation leaves a VM
behind. Otherwise a skipped move is no failure.`,
		Example: `  descheduler plan --policy-config-file policy.yaml -o yaml > plan.yaml
  descheduler apply plan.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one plan, as written by descheduler plan -o json")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return flags.apply(cmd, registry, args[0]) },
	}
	flags.policy.options.IgnoreMode = true
	flags.policy.addWithResourceTo(cmd)
	flags.cluster.addTo(cmd)
	flags.state.addTo(cmd)
	cmd.Flags().DurationVar(&flags.maxAge, "max-age", time.Hour, "Refuse a plan that is older, since load is not read again. 0 allows any age.")
	cmd.Flags().BoolVar(&flags.wait, "wait", true, "Follow the moves until they end.")
	return cmd
}

func (f *applyFlags) apply(cmd *cobra.Command, registry framework.Registry, path string) error {
	if f.maxAge < 0 {
		return usageErrorf("--max-age must not be negative")
	}
	// The plan's own policy is taken as it is, so these would be ignored.
	for _, flag := range []string{"vm-opt-in", "vms-only"} {
		if set, _ := cmd.Flags().GetBool(flag); set && !f.policy.given() {
			return usageErrorf("--%s needs --policy-config-file, --profiles or --kubedescheduler; or give it to plan", flag)
		}
	}
	var plan *report.Plan
	if err := readInput(cmd, path, func(in io.Reader) (err error) {
		plan, err = report.ReadPlan(in)
		return err
	}); err != nil {
		return err
	}
	if len(plan.Moves) == 0 && plan.Evacuation == nil {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "The plan has no moves.")
		return err
	}
	if age := f.cluster.now(cmd.Context()).Sub(plan.Time); f.maxAge > 0 && age > f.maxAge {
		return fmt.Errorf("the plan is of the cluster as it was %s ago, and load may have changed; plan again, or raise --max-age", age.Round(time.Second))
	}
	planner, err := f.planner(cmd, registry, plan)
	if err != nil {
		return err
	}
	config, err := f.cluster.restConfig()
	if err != nil {
		return err
	}
	tally, err := apply.Run(cmd.Context(), config, planner, plan, apply.Options{Progress: cmd.OutOrStdout(), Wait: f.wait, State: f.state.key(&f.cluster)})
	if err == nil && tally.Failed+tally.LeftBehind > 0 {
		return errReported
	}
	return err
}

func (f *applyFlags) planner(cmd *cobra.Command, registry framework.Registry, plan *report.Plan) (*framework.Planner, error) {
	if f.policy.given() {
		if err := f.policy.fetch(cmd.Context(), &f.cluster); err != nil {
			return nil, err
		}
		f.policy.assumePrometheus()
		return f.policy.planner(cmd, registry)
	}
	own, problems := plan.ReadPolicy()
	planner, problems := assemble(registry, own, problems)
	return planner, problems.Err()
}
