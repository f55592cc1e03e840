package app

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func newValidateCommand(registry framework.Registry) *cobra.Command {
	var flags policyFlags
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Check a policy, with no cluster",
		Long: `List every problem of a policy or a KubeDescheduler, with its line and path, and
exit with 1 if there is any. A run refuses a policy that has an error, and logs
a warning and goes on.`,
		Example: "  descheduler validate --policy-config-file policy.yaml",
		Args:    policyByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A KubeDescheduler names no Prometheus, because a run finds the cluster's. That is no fault of the file.
			flags.assumePrometheus()
			_, problems, err := flags.load(registry)
			if err != nil {
				return err
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), verdict(cmp.Or(flags.fileName(), "the choice of profiles"), problems)); err != nil {
				return err
			}
			if len(problems) > 0 {
				return errReported
			}
			return nil
		},
	}
	flags.addTo(cmd)
	return cmd
}

// policyByFlag is cobra.NoArgs for commands whose argument would be taken for the policy.
func policyByFlag(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: name a policy with --policy-config-file", args[0])
	}
	return nil
}

func verdict(subject string, problems policy.Problems) string {
	if len(problems) == 0 {
		return subject + " is valid\n"
	}
	slices.SortStableFunc(problems, func(a, b policy.Problem) int { return cmp.Compare(a.Line, b.Line) })
	var out strings.Builder
	for _, problem := range problems {
		label := "error:"
		if problem.Severity == policy.Warning {
			label = "warning:"
		}
		fmt.Fprintln(&out, label, problem)
	}
	if problems.Err() != nil {
		fmt.Fprintln(&out, subject, "is not valid: a run would refuse it")
	} else {
		fmt.Fprintln(&out, subject, "has only warnings: a run would log them and go on")
	}
	return out.String()
}
