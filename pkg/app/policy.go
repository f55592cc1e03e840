package app

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/evenkeel-io/descheduler/internal/file/schema"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func newPolicyCommand(registry framework.Registry) *cobra.Command {
	var flags policyFlags
	var printSchema bool
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print the effective policy, with no cluster",
		Long: `Print the policy as it would run: built-in profiles and a KubeDescheduler
expanded, default plugins listed, and every plugin's args defaulted. The output
is itself a policy file.`,
		Example: `  descheduler policy --profiles KubeVirtRelieveAndMigrate --prometheus-url https://prometheus:9091
  descheduler policy --schema > policy.schema.json`,
		Args: policyByFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if printSchema {
				return report.WriteJSON(cmd.OutOrStdout(), schema.For(registry))
			}
			planner, err := flags.planner(cmd, registry)
			if err != nil {
				return err
			}
			effective := planner.Policy()
			if fellBack(&flags, effective) {
				cmd.PrintErrln("warning: with no --prometheus-url, this policy reads the metrics API, which shows no pressure; saved as a file, it does so on OpenShift too")
			}
			return writePolicy(cmd.OutOrStdout(), effective)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&printSchema, "schema", false, "Print a JSON Schema for policy files, with the args of this binary's plugins.")
	cmd.MarkFlagsMutuallyExclusive("schema", "policy-config-file")
	cmd.MarkFlagsMutuallyExclusive("schema", "profiles")
	return cmd
}

// fellBack reports whether built-in profiles read the metrics API for want of a Prometheus, which a run might have found.
func fellBack(flags *policyFlags, p *policy.Policy) bool {
	_, isResource := p.Settings()
	return (flags.file == "" || isResource) &&
		slices.ContainsFunc(p.MetricsProviders, func(m policy.MetricsProvider) bool { return m.Source == policy.KubernetesMetrics })
}

// writePolicy writes YAML with the fields in the order of their types, where sorted keys would put args before name.
func writePolicy(w io.Writer, p *policy.Policy) error {
	data, err := json.Marshal(p)
	if err != nil {
		return fmt.Errorf("writing the policy: %w", err)
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return fmt.Errorf("writing the policy: %w", err)
	}
	tidy(&root)
	if settings, ok := p.Settings(); ok {
		root.HeadComment = fmt.Sprintf("Expanded from a KubeDescheduler. It runs as with --dry-run=%t", settings.DryRun)
		if settings.Interval > 0 {
			root.HeadComment += fmt.Sprintf(" --descheduling-interval=%s", settings.Interval)
		}
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(&root), encoder.Close()); err != nil {
		return err
	}
	return report.WriteSafeYAML(w, text.Bytes())
}

// tidy drops JSON's quotes and braces, and the entries that are null.
func tidy(node *yaml.Node) {
	if node.Tag == "!!str" {
		// Encoding the text afresh keeps the quotes on words such as "no", which older YAML reads as booleans.
		_ = node.Encode(node.Value) // a string always encodes
		return
	}
	node.Style = 0
	if node.Kind == yaml.MappingNode {
		var kept []*yaml.Node
		for entry := range slices.Chunk(node.Content, 2) {
			if entry[1].Tag != "!!null" {
				kept = append(kept, entry...)
			}
		}
		node.Content = kept
	}
	for _, child := range node.Content {
		tidy(child)
	}
}
