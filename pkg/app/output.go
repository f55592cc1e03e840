package app

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/report"
)

// outputFlags choose between a document's form for people and its forms for programs.
type outputFlags struct {
	format string
	all    bool
	// more are formats that the command writes by itself.
	more []string
}

func (f *outputFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.format, "output", "o", "table", "One of "+f.choices("and")+".")
	cmd.Flags().BoolVar(&f.all, "all", false, "List everything in the table, however long. JSON and YAML always do.")
	formats := cobra.FixedCompletions(f.formats(), cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", formats))
}

func (f *outputFlags) formats() []string {
	return slices.Concat([]string{"table"}, f.more, []string{"json", "yaml"})
}

func (f *outputFlags) choices(conjunction string) string {
	formats := f.formats()
	last := len(formats) - 1
	return strings.Join(formats[:last], ", ") + " " + conjunction + " " + formats[last]
}

func (f *outputFlags) validate() error {
	if !slices.Contains(f.formats(), f.format) {
		return usageErrorf("--output must be %s, not %q", f.choices("or"), f.format)
	}
	return nil
}

type printable interface {
	Print(io.Writer, report.Terminal) error
}

func (f *outputFlags) print(out io.Writer, document printable) error {
	switch f.format {
	case "json":
		return report.WriteJSON(out, document)
	case "yaml":
		return report.WriteYAML(out, document)
	}
	terminal := report.TerminalOf(out)
	terminal.All = f.all
	return document.Print(out, terminal)
}
