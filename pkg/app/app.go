// Package app is the descheduler's command line. A binary with plugins of its
// own needs nothing more than a call to Main.
package app

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Main runs the command that os.Args names, with the plugins of a registry, and exits the process:
// with 0 on success, 1 on failure, and 2 if the command line is wrong.
func Main(registry framework.Registry) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one ends the process.
	context.AfterFunc(ctx, stop)

	// Without a cgroup there is no limit to keep to.
	_, _ = memlimit.Set()
	cmd, err := newRootCommand(registry).ExecuteContextC(ctx)
	klog.Flush()
	os.Exit(exitCode(cmd, err))
}

func newRootCommand(registry framework.Registry) *cobra.Command {
	root := &cobra.Command{
		Use:   "descheduler",
		Short: "Rebalance the pods and VMs of a Kubernetes cluster",
		Long: `Evenkeel moves pods and live-migrates KubeVirt VMs, so that nodes are evenly
loaded and workloads run where they should. It checks that each move is
possible, safe and worth its cost.

With no command it runs: one cycle, or one every --descheduling-interval.`,
		Args:                       noUnknownCommand,
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	makeRunnable(root, registry)

	root.AddCommand(newVersionCommand())
	root.AddCommand(newSimulateCommand(registry))
	root.AddCommand(newValidateCommand(registry), newPolicyCommand(registry), newProfilesCommand())
	root.AddCommand(newPlanCommand(registry), newExplainCommand(registry), newApplyCommand(registry), newSnapshotCommand(registry))
	root.AddCommand(newCapacityCommand(registry))
	root.AddCommand(newPauseCommand(), newResumeCommand(), newHistoryCommand())
	root.AddCommand(newDoctorCommand(registry), newCleanupCommand())

	blameUsageForArgs(root)
	return root
}

func noUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q (did you mean %q?)", args[0], similar[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}
