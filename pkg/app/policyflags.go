package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const policyFileFlag = "policy-config-file"

// policyFlags are how every command is told its policy.
type policyFlags struct {
	file    string
	options policy.Options
	// stdin reads standard input, once however often the policy is loaded.
	stdin func() ([]byte, error)
	// fileText is kept from one load to the next, since the file may be a pipe.
	fileText []byte

	// resource can be given only if offersResource is set. resourceText is its spec, once fetch has run.
	resource       objectName
	offersResource bool
	resourceText   []byte
}

func (f *policyFlags) addTo(cmd *cobra.Command) {
	f.stdin = sync.OnceValues(func() ([]byte, error) { return readPolicy(cmd.InOrStdin()) })
	flags := cmd.Flags()
	flags.StringVar(&f.file, policyFileFlag, "", `File that holds the policy, or a KubeDescheduler. "-" is standard input.`)
	flags.StringSliceVar(&f.options.Profiles, "profiles", nil, "Built-in profiles to run or, with a policy file, which of its profiles.")
	flags.StringVar(&f.options.PrometheusURL, "prometheus-url", "", "Address of the Prometheus to read load from. It replaces the one in a policy file.")
	flags.StringVar(&f.options.PrometheusTokenFile, "prometheus-token-file", "", "File that holds the bearer token for Prometheus. The kubeconfig's is never sent.")
	flags.StringVar(&f.options.PrometheusCAFile, "prometheus-ca-file", "", "File that holds the CA of Prometheus's certificate, in PEM form.")
	flags.DurationVar(&f.options.LoadWindow, "load-window", 0, "How far back a reading of load averages, in place of the policy's window (1m). One that spans too few scrapes is widened.")
	flags.Func("load-history", "How far back each workload's load is known, as a `duration`, in place of the policy's history (168h in KubeVirtRelieveAndMigrate). 0 balances present load.", func(text string) error {
		history, err := time.ParseDuration(text)
		f.options.LoadHistory = &history
		return err
	})
	flags.BoolVar(&f.options.VMsOnly, "vms-only", false, "Move only VMs, and leave all other pods alone.")
	flags.BoolVar(&f.options.VMOptIn, "vm-opt-in", false, `Move only those VMs that are annotated descheduler.alpha.kubernetes.io/evict: "true".`)
	cobra.CheckErr(cmd.MarkFlagFilename(policyFileFlag, "yaml", "yml", "json"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("profiles", completeProfiles))
}

// addWithResourceTo is addTo for a command that reaches a cluster.
func (f *policyFlags) addWithResourceTo(cmd *cobra.Command) {
	f.addTo(cmd)
	f.offersResource = true
	cmd.Flags().Var(&f.resource, "kubedescheduler", "KubeDescheduler in the cluster to follow, in place of a policy file.")
}

// given reports whether the command line names a policy.
func (f *policyFlags) given() bool {
	return f.file != "" || len(f.options.Profiles) > 0 || f.resource.given()
}

// validate wants the command line to name one policy.
func (f *policyFlags) validate() error {
	switch {
	case f.resource.given() && f.file != "":
		return usageErrorf("--kubedescheduler and --policy-config-file cannot be given together")
	case f.given():
		return nil
	case f.offersResource:
		return usageErrorf("no policy: give --policy-config-file, --profiles or --kubedescheduler")
	}
	return usageErrorf("no policy: give --policy-config-file or --profiles")
}

// fetch gets the KubeDescheduler, if one is named. A command that offers one calls it before it loads the policy.
func (f *policyFlags) fetch(ctx context.Context, c *clusterFlags) error {
	if err := f.validate(); err != nil || !f.resource.given() {
		return err
	}
	config, err := c.restConfig()
	if err != nil {
		return err
	}
	f.resourceText, err = getSpec(ctx, config, f.resource.NamespacedName)
	return err
}

// load returns every problem of the policy, and a planner unless one of them is an error.
// Its error means that there was no policy to look at.
func (f *policyFlags) load(registry framework.Registry) (*framework.Planner, policy.Problems, error) {
	if err := f.validate(); err != nil {
		return nil, nil, err
	}
	var p *policy.Policy
	var problems policy.Problems
	switch {
	case f.resource.given():
		p, problems = f.options.Read(resourceName(f.resource.NamespacedName), f.resourceText)
	case f.file == "":
		p, problems = f.options.Expand()
	default:
		if f.fileText == nil {
			text, err := f.readFile()
			if err != nil {
				return nil, nil, err
			}
			f.fileText = text
		}
		p, problems = f.options.Read(f.fileName(), f.fileText)
	}
	planner, problems := assemble(registry, p, problems)
	return planner, problems, nil
}

// assemble adds the plugins' problems to those found in reading p, which may be nil.
// It returns a planner unless one of them is an error.
func assemble(registry framework.Registry, p *policy.Policy, problems policy.Problems) (*framework.Planner, policy.Problems) {
	if p == nil {
		return nil, problems
	}
	planner, more := framework.NewPlanner(registry, p)
	if problems = append(problems, more...); problems.Err() != nil {
		return nil, problems
	}
	return planner, problems
}

// fileName is what messages call the policy's file.
func (f *policyFlags) fileName() string {
	if f.file == "-" {
		return "standard input"
	}
	return f.file
}

func (f *policyFlags) readFile() ([]byte, error) {
	if f.file == "-" {
		return f.stdin()
	}
	file, err := os.Open(f.file)
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	defer file.Close()
	return readPolicy(file)
}

// readPolicy stops just past the size at which a policy is refused, so that an endless file stays out of memory.
func readPolicy(in io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, document.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	return data, nil
}

// planner prints the policy's warnings, and fails on its errors.
func (f *policyFlags) planner(cmd *cobra.Command, registry framework.Registry) (*framework.Planner, error) {
	planner, problems, err := f.load(registry)
	if err != nil {
		return nil, err
	}
	for _, problem := range problems {
		if problem.Severity == policy.Warning {
			cmd.PrintErrln("warning:", problem)
		}
	}
	if planner == nil {
		return nil, problems.Err()
	}
	if settings, _ := planner.Policy().Settings(); settings.ModeIgnored {
		cmd.PrintErrf("note: the KubeDescheduler's mode is Predictive, in which a run moves nothing; %s takes it as Automatic\n", cmd.Name())
	}
	return planner, nil
}

// assumePrometheus is for a command that reads no load, and so needs no address.
func (f *policyFlags) assumePrometheus() {
	f.options.ClusterPrometheus = &policy.PrometheusServer{URL: "https://prometheus.invalid"}
}

// plannerFor loads the policy as a run on that cluster would. A policy's faults come before the cluster's.
func (f *policyFlags) plannerFor(cmd *cobra.Command, registry framework.Registry, c *clusterFlags) (*framework.Planner, *rest.Config, error) {
	if err := f.fetch(cmd.Context(), c); err != nil {
		return nil, nil, err
	}
	config, unreachable := c.restConfig()
	if unreachable == nil {
		unreachable = f.discover(cmd.Context(), config)
	}
	planner, err := f.planner(cmd, registry)
	return planner, config, cmp.Or(err, unreachable)
}
