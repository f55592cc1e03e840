package app

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/state"
)

type historyFlags struct {
	cluster clusterFlags
	state   stateFlags
	output  outputFlags
	from    string
	since   span
	subject report.Subject
}

func newHistoryCommand() *cobra.Command {
	flags := historyFlags{output: outputFlags{more: []string{"csv"}}}
	cmd := &cobra.Command{
		Use:   "history [vm/NAME | pod/NAME | node/NAME]",
		Short: "List what moved, why, how it ended, and whether it helped",
		Long: `List the recorded moves, newest first. A migration is judged by the load that it took
away, and by the VM's wait for CPU before and after. It needs only to get the state's ConfigMap.`,
		Example: `  descheduler history --since 7d
  descheduler history vm/db-1 -n prod -o csv > db-1.csv`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				flags.subject.Kind, flags.subject.Name, err = parseSubject(args)
			}
			if err != nil {
				return errors.New("name at most one vm/NAME, pod/NAME or node/NAME, and its namespace with -n")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.list(cmd) },
	}
	flags.cluster.addTo(cmd)
	flags.state.addTo(cmd)
	flags.output.addTo(cmd)
	cmd.Flags().Var(&flags.since, "since", "How far back to list, such as 12h or 7d. The default is the whole record.")
	cmd.Flags().StringVarP(&flags.subject.Namespace, "namespace", "n", "", "Namespace to list. The default is all of them.")
	cmd.Flags().StringVar(&flags.from, "from", "", `The state's ConfigMap, as kubectl get -o yaml or -o json prints it, to use in place of a cluster. "-" is standard input.`)
	return cmd
}

func (f *historyFlags) list(cmd *cobra.Command) error {
	if err := f.output.validate(); err != nil {
		return err
	}
	read, now := f.readCluster, f.cluster.now
	if f.from != "" {
		read, now = f.readFile, func(context.Context) time.Time { return time.Now() }
	}
	document, err := read(cmd)
	if err != nil {
		return err
	}
	var since time.Time
	if f.since.Duration > 0 {
		since = now(cmd.Context()).Add(-f.since.Duration)
	}
	history := report.NewHistory(document.Log, since, f.subject)
	if f.output.format != "csv" {
		return f.output.print(cmd.OutOrStdout(), history)
	}
	if !history.Since.IsZero() {
		cmd.PrintErrln("note: the record goes back to", history.Since.Format(time.RFC3339))
	}
	return history.WriteCSV(cmd.OutOrStdout())
}

func (f *historyFlags) readCluster(cmd *cobra.Command) (*state.Document, error) {
	configMap, err := f.state.open(&f.cluster)
	if err != nil {
		return nil, err
	}
	document, err := configMap.Read(cmd.Context())
	return document, withStateAdvice(err)
}

func (f *historyFlags) readFile(cmd *cobra.Command) (document *state.Document, _ error) {
	err := readInput(cmd, f.from, func(in io.Reader) (err error) {
		document, err = state.ReadFile(in)
		return err
	})
	return document, err
}
