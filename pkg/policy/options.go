package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

// Options are what one cluster adds to a policy that a fleet may share.
type Options struct {
	// Profiles names the built-in profiles to run or, with a file, those of the file. None means all of the file's.
	Profiles []string
	// PrometheusURL says where load is read. It replaces the address in a file.
	PrometheusURL string
	// PrometheusTokenFile and PrometheusCAFile replace the token and the CA of the policy's Prometheus, however that was found.
	PrometheusTokenFile, PrometheusCAFile string
	// LoadWindow, unless it is 0, replaces the window over which LowNodeUtilization reads load.
	LoadWindow time.Duration
	// ClusterPrometheus is the cluster's own server, if one was found. Built-in profiles use it when PrometheusURL is empty.
	ClusterPrometheus *PrometheusServer
	// VMOptIn lets only those VMs move that are annotated descheduler.alpha.kubernetes.io/evict: "true".
	VMOptIn bool
	// VMsOnly leaves every pod alone that runs no VM.
	VMsOnly bool
	// LoadHistory, if set, replaces the history of each LowNodeUtilization that has a load profile. 0 turns history off.
	LoadHistory *time.Duration
	// IgnoreMode is for previews and for moves that a person approves: a KubeDescheduler's Predictive mode puts no profile in dry run.
	IgnoreMode bool
	// SchedulerProfile is spec.profile of OpenShift's Scheduler. Built-in profiles that work against it are refused.
	SchedulerProfile string
}

const profilesFlag = "--profiles"

// Expand returns the policy that the built-in profiles named in o.Profiles stand for.
func (o Options) Expand() (*Policy, Problems) {
	e := expansion{Options: o, source: source{file: profilesFlag}}
	return e.expand(o.Profiles, func(int) string { return "" })
}

func (o Options) selects(name string) bool {
	return len(o.Profiles) == 0 || slices.Contains(o.Profiles, name)
}

func (o Options) checkSelection(file string, names []string) Problems {
	var problems Problems
	for _, wanted := range o.Profiles {
		if !slices.Contains(names, wanted) {
			problems = append(problems, Problem{File: profilesFlag, Message: fmt.Sprintf(
				"%s has no profile %s%s; it has %s", file, document.Quote(wanted), suggest.Hint(wanted, names), list(names))})
		}
	}
	return problems
}

func list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// setPrometheus points the policy's Prometheus provider at o.PrometheusURL, and adds one if need be.
func (o Options) setPrometheus(p *Policy) Problems {
	if o.PrometheusURL == "" {
		return nil
	}
	if err := checkURL(o.PrometheusURL); err != nil {
		return Problems{{File: "--prometheus-url", Message: err.Error()}}
	}
	i := slices.IndexFunc(p.MetricsProviders, func(m MetricsProvider) bool { return m.Source == Prometheus })
	if i < 0 {
		i = len(p.MetricsProviders)
		p.MetricsProviders = append(p.MetricsProviders, MetricsProvider{Source: Prometheus})
	}
	provider := &p.MetricsProviders[i]
	if provider.Prometheus == nil {
		provider.Prometheus = &PrometheusServer{}
	}
	provider.Prometheus.URL = o.PrometheusURL
	return nil
}

// WithCredentials returns a copy of server that has the options' token and CA, where they are given.
func (o Options) WithCredentials(server PrometheusServer) *PrometheusServer {
	if o.PrometheusTokenFile != "" {
		server.AuthToken = &AuthToken{File: o.PrometheusTokenFile}
	}
	if o.PrometheusCAFile != "" {
		tls := *cmp.Or(server.TLS, &TLS{})
		tls.CAFile = o.PrometheusCAFile
		server.TLS = &tls
	}
	return &server
}

// setCredentials gives the options' token and CA to the policy's Prometheus, and warns if it has none.
func (o Options) setCredentials(p *Policy) Problems {
	for i, provider := range p.MetricsProviders {
		if provider.Source == Prometheus && provider.Prometheus != nil {
			p.MetricsProviders[i].Prometheus = o.WithCredentials(*provider.Prometheus)
			return nil
		}
	}
	const unused = "has no effect, since the policy reads no Prometheus; see --prometheus-url"
	var problems Problems
	if o.PrometheusTokenFile != "" {
		problems = append(problems, Problem{Severity: Warning, File: "--prometheus-token-file", Message: unused})
	}
	if o.PrometheusCAFile != "" {
		problems = append(problems, Problem{Severity: Warning, File: "--prometheus-ca-file", Message: unused})
	}
	return problems
}

// switchOn sets a boolean arg of a plugin, given by its name and any alias, and keeps its other args.
func (p *Profile) switchOn(arg string, names ...string) {
	named := func(config PluginConfig) bool { return slices.Contains(names, config.Name) }
	if !slices.ContainsFunc(p.PluginConfig, named) {
		p.configure(names[0], noArgs{})
	}
	for i, config := range p.PluginConfig {
		if !named(config) {
			continue
		}
		args := &document.Value{Kind: document.Map}
		if given := document.Parse(config.Args).Documents; len(given) > 0 {
			args = given[0]
		}
		setEntry(args, &document.Value{Key: arg, Kind: document.Bool, Text: "true"})
		p.PluginConfig[i].Args = args.JSON()
	}
}
