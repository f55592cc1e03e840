package app

import (
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// longestReason is in characters. The reason is repeated beside every move that the pause holds.
const longestReason = 256

type pauseFlags struct {
	cluster clusterFlags
	state   stateFlags
	output  outputFlags
	length  span
}

func (f *pauseFlags) addTo(cmd *cobra.Command) {
	f.cluster.addTo(cmd)
	f.state.addTo(cmd)
	f.output.addTo(cmd)
	cobra.CheckErr(cmd.Flags().MarkHidden("all"))
}

func newPauseCommand() *cobra.Command {
	var flags pauseFlags
	var pause cluster.Pause
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop new moves until resume",
		Long: `Stop new moves at once, in mid-cycle too, and those of apply. The pause lasts through
restarts and upgrades. Moves that have begun run to their end, and planning, soft
taints and metrics go on. A second pause replaces the first.`,
		Example: `  descheduler pause --for 2h --reason "storage upgrade"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if n := utf8.RuneCountInString(pause.Reason); n > longestReason {
				return usageErrorf("--reason has %d characters, and the limit is %d", n, longestReason)
			}
			return flags.set(cmd, &pause)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().Var(&flags.length, "for", "How long to pause, such as 2h or 3d. The default is until resume.")
	cmd.Flags().StringVar(&pause.Reason, "reason", "", "Text to show in plans, the log and the page.")
	return cmd
}

func newResumeCommand() *cobra.Command {
	var flags pauseFlags
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Long:  "End the pause that descheduler pause began. One that failed moves caused ends by itself.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return flags.set(cmd, nil) },
	}
	flags.addTo(cmd)
	return cmd
}

// set dates a pause and stores it. Nil ends the one that there is.
func (f *pauseFlags) set(cmd *cobra.Command, pause *cluster.Pause) error {
	if err := f.output.validate(); err != nil {
		return err
	}
	configMap, err := f.state.open(&f.cluster)
	if err != nil {
		return err
	}
	if pause != nil {
		pause.Since = f.cluster.now(cmd.Context()).UTC().Round(time.Second)
		if f.length.Duration > 0 {
			pause.Until = pause.Since.Add(f.length.Duration)
		}
	}
	if err := configMap.SetPause(cmd.Context(), pause); err != nil {
		return withStateAdvice(err)
	}
	return f.output.print(cmd.OutOrStdout(), pauseStatus{metav1.TypeMeta{APIVersion: report.APIVersion, Kind: "Pause"}, pause != nil, pause})
}

// pauseStatus is what pause and resume print.
type pauseStatus struct {
	metav1.TypeMeta `json:",inline"`
	Paused          bool `json:"paused"`
	*cluster.Pause  `json:",inline"`
}

func (s pauseStatus) Print(w io.Writer, _ report.Terminal) error {
	line := "Resumed."
	if s.Paused {
		line = "No new move starts: " + report.Safe(s.Pause.String())
	}
	_, err := fmt.Fprintln(w, line)
	return err
}
