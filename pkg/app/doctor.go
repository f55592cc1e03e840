package app

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-io/descheduler/internal/doctor"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// chartProfile is what the chart runs when it is given no policy.
const chartProfile = "KubeVirtRelieveAndMigrate"

type doctorFlags struct {
	policy  policyFlags
	cluster clusterFlags
	state   stateFlags
	account objectName
	all     bool
}

func newDoctorCommand(registry framework.Registry) *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a cluster, and say how to fix each finding",
		Long: `Checks that a cluster has what a policy needs: permissions, load readings,
pressure (PSI) on each node, a KubeVirt that takes a target node, VMs that can
migrate, and no other descheduler at work. It changes nothing.

With no policy it checks for the profile ` + chartProfile + `.
It exits with 1 on any failure. Warnings alone exit with 0.`,
		Example: "  descheduler doctor --service-account evenkeel/descheduler --prometheus-url http://localhost:9090",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd, registry) },
	}
	f.policy.addWithResourceTo(cmd)
	f.cluster.addTo(cmd)
	f.state.addTo(cmd)
	cmd.Flags().Var(&f.account, "service-account", "Service account whose permissions to check, in place of your own.")
	cmd.Flags().BoolVar(&f.all, "all", false, "List every node or VM of a finding, not the first few.")
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command, registry framework.Registry) error {
	if !f.policy.given() {
		cmd.PrintErrf("No policy was given, so this checks for --profiles=%s.\n", chartProfile)
		f.policy.options.Profiles = []string{chartProfile}
	}
	if err := f.policy.fetch(cmd.Context(), &f.cluster); err != nil {
		return err
	}
	// What is wrong with the policy, or with reaching the cluster at all, is told before what kept discovery from working.
	var undiscovered error
	config, noCluster := f.cluster.restConfig()
	if noCluster == nil {
		undiscovered = f.policy.discover(cmd.Context(), config)
	}
	planner, err := f.policy.planner(cmd, registry)
	if err = cmp.Or(err, noCluster); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	wants := observe.WantsOf(planner)
	// Other deschedulers are known by their images. No check reads more of an object.
	wants.Needs.Fields = cluster.ImageFields

	findings, err := doctor.Exam{
		Policy:   planner.Policy(),
		Needs:    wants.Needs,
		Client:   client,
		Account:  f.account.NamespacedName,
		Resource: f.policy.resource.NamespacedName, State: f.state.keyIn(cmp.Or(f.account.Namespace, f.cluster.home())),
		Observe: func(ctx context.Context) (*cluster.Snapshot, error) { return observe.Once(ctx, config, wants) },
	}.Run(cmd.Context())
	if err = cmp.Or(err, undiscovered); err != nil {
		return err
	}
	if err := findings.Write(cmd.OutOrStdout(), f.all); err != nil {
		return err
	}
	if findings.Count(doctor.Failure) > 0 {
		return errReported
	}
	return nil
}
