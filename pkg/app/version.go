package app

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/report/release"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info := release.Info()
			details := info.GoVersion + ", " + info.Platform
			if info.GitCommit != "" {
				details += fmt.Sprintf(", commit %.12s", info.GitCommit)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Descheduler version %s (Evenkeel, %s)\n", info.GitVersion, details)
			return err
		},
	}
}
