package app

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// fileFlags let a command work on a saved cluster, or on one that is changed in thought only.
type fileFlags struct {
	from   string
	cordon []string
}

func (f *fileFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.from, "from", "", `Snapshot, or output of kubectl get -o yaml or -o json, to use in place of a cluster. "-" is standard input.`)
	flags.StringSliceVar(&f.cordon, "cordon", nil, "Nodes to treat as cordoned. Nothing is changed in the cluster.")
	cobra.CheckErr(cmd.MarkFlagFilename("from", "json", "yaml", "yml", "gz"))
}

// read returns the snapshot that --from names, made to fit a policy's needs, and warns of what it lacks.
func (f *fileFlags) read(cmd *cobra.Command, needs cluster.Needs) (*cluster.Snapshot, error) {
	s, err := f.open(cmd, needs)
	if err == nil {
		printNotes(cmd, snapshot.Adapt(s, needs))
	}
	return s, err
}

// readFor also loads the policy, so that built-in profiles use the kind of readings that the file has.
func (f *fileFlags) readFor(cmd *cobra.Command, registry framework.Registry, p *policyFlags) (*framework.Planner, *cluster.Snapshot, error) {
	s, err := f.open(cmd, p.declared(registry))
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(s.Loads, func(l *cluster.Load) bool { return l.Request.Source == cluster.Prometheus }) {
		p.assumePrometheus()
	}
	planner, err := p.planner(cmd, registry)
	if err != nil {
		return nil, nil, err
	}
	printNotes(cmd, snapshot.Adapt(s, planner.Needs()))
	return planner, s, nil
}

// declared returns the annotations and kinds that the policy's plugins declare, before it is known
// which readings a file has. What is wrong with the policy is left for the load that follows.
func (f *policyFlags) declared(registry framework.Registry) cluster.Needs {
	known := f.options.ClusterPrometheus
	defer func() { f.options.ClusterPrometheus = known }()
	f.assumePrometheus()
	planner, _, _ := f.load(registry)
	if planner == nil {
		return cluster.Needs{}
	}
	return planner.Needs()
}

func (f *fileFlags) open(cmd *cobra.Command, needs cluster.Needs) (s *cluster.Snapshot, _ error) {
	var notes []string
	if err := readInput(cmd, f.from, func(in io.Reader) (err error) {
		s, notes, err = snapshot.Read(in, needs)
		return err
	}); err != nil {
		return nil, err
	}
	printNotes(cmd, notes)
	return s, snapshot.Cordon(s, f.cordon)
}

func printNotes(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		cmd.PrintErrln("note:", report.Safe(note))
	}
}
