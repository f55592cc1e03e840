package app

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/report/web"
	"github.com/evenkeel-io/descheduler/internal/sim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// simulatedPrometheus fills the policy's place for an address. Nothing connects to it.
const simulatedPrometheus = "http://prometheus.invalid"

type simulateFlags struct {
	policy   policyFlags
	files    fileFlags
	scenario string
	seed     uint64
	report   string
	replay   bool
}

func newSimulateCommand(registry framework.Registry) *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Run the planner against an in-memory cluster",
		Long: `Simulate plays a scenario, or a saved cluster, in virtual time, with the real planner.
It prints each move with its reason, and the nodes' load before and after.

With no policy it balances to within 10 points of the mean, and replays under
KubeVirtRelieveAndMigrate. It touches no cluster.`,
		Example: `  descheduler simulate
  descheduler simulate --scenario noisy --seed 7 --report noisy.html
  descheduler simulate --from cluster.json --profiles KubeVirtRelieveAndMigrate
  descheduler simulate --from cluster.json --replay`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := f.run(cmd, registry)
			if err != nil {
				return err
			}
			if err := result.Print(cmd.OutOrStdout(), report.Safe); err != nil || f.report == "" {
				return err
			}
			if err := writeFile(f.report, func(w io.Writer) error { return web.WriteReport(w, result) }); err != nil {
				return err
			}
			cmd.PrintErrln("The report is in", f.report)
			return nil
		},
	}
	f.policy.options.IgnoreMode = true
	f.policy.addTo(cmd)
	f.files.addTo(cmd)
	cmd.Flags().StringVar(&f.scenario, "scenario", "storm", "Scenario file, or one of "+strings.Join(sim.Names(), ", ")+".")
	cmd.Flags().Uint64Var(&f.seed, "seed", 1, "Seed of the random draws. The same seed gives the same run.")
	cmd.Flags().StringVar(&f.report, "report", "", "HTML file to draw the run in. It is one page that needs no network.")
	cmd.Flags().BoolVar(&f.replay, "replay", false, "With --from, play the history of load that the file holds, beside no balancing.")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("scenario", cobra.FixedCompletions(sim.Names(), cobra.ShellCompDirectiveDefault)))
	return cmd
}

func (f *simulateFlags) run(cmd *cobra.Command, registry framework.Registry) (*sim.Result, error) {
	if f.files.from != "" && cmd.Flags().Changed("scenario") {
		return nil, usageErrorf("give --from or --scenario, not both")
	}
	if f.replay && f.files.from == "" {
		return nil, usageErrorf("--replay needs --from, with a file saved by descheduler snapshot")
	}
	if f.replay && !f.policy.given() {
		f.policy.options.Profiles = []string{vmProfile}
	}
	scenario, err := sim.Open(f.scenario)
	if err != nil {
		return nil, err
	}
	planner, err := f.planner(cmd, registry, scenario)
	if err != nil {
		return nil, err
	}
	if f.files.from != "" {
		// The simulator makes its own readings, of whichever kind the policy asks for.
		needs := planner.Needs()
		needs.Loads = nil
		saved, err := f.files.read(cmd, needs)
		if err != nil {
			return nil, err
		}
		if f.replay {
			return sim.Replay(cmd.Context(), f.files.from, saved, f.seed, planner)
		}
		if !slices.ContainsFunc(saved.Loads, func(l *cluster.Load) bool { return l.Error == "" && l.Request.Query == "" }) {
			cmd.PrintErrln("note: each workload is simulated as using what it requests")
		}
		return sim.FromSnapshot(f.files.from, saved, f.seed).Run(cmd.Context(), planner)
	}
	world, err := sim.Build(scenario, f.seed)
	if err != nil {
		return nil, err
	}
	if err := world.Cordon(f.files.cordon); err != nil {
		return nil, err
	}
	return world.Run(cmd.Context(), planner)
}

func (f *simulateFlags) planner(cmd *cobra.Command, registry framework.Registry, scenario *sim.Scenario) (*framework.Planner, error) {
	f.policy.options.PrometheusURL = cmp.Or(f.policy.options.PrometheusURL, simulatedPrometheus)
	if f.policy.given() {
		return f.policy.planner(cmd, registry)
	}
	p, problems := f.policy.options.Read("the default policy", []byte(sim.Policy(scenario.LoadProfile, simulatedPrometheus, 1)))
	planner, problems := assemble(registry, p, problems)
	return planner, problems.Err()
}
