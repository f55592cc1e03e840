package policy

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

// checker finds what is wrong with a policy, its plugins aside: those are the
// framework's to judge. What upstream runs with is at most a Warning.
type checker struct {
	policy   *Policy
	problems Problems
}

func (c *checker) add(s Severity, path *field.Path, format string, args ...any) {
	if len(c.problems) <= document.MaxFindings {
		c.problems = append(c.problems, c.policy.Problem(s, path, fmt.Sprintf(format, args...)))
	}
}

func (c *checker) refuse(path *field.Path, err error) {
	if err != nil {
		c.add(Error, path, "%v", err)
	}
}

func (p *Policy) validate() Problems {
	c := checker{policy: p}
	c.refuse(field.NewPath("nodeSelector"), checkSelector(p.NodeSelector))
	if p.GracePeriodSeconds != nil && *p.GracePeriodSeconds < 0 {
		c.add(Warning, field.NewPath("gracePeriodSeconds"), "must not be negative, so each pod's own grace period is used")
		p.GracePeriodSeconds = nil
	}
	c.providers()
	if len(p.Profiles) == 0 {
		c.add(Warning, field.NewPath("profiles"), "there is no profile, so nothing will move")
	}
	named := map[string]bool{}
	for i, profile := range p.Profiles {
		path := field.NewPath("profiles").Index(i)
		if profile.Name == "" {
			c.add(Warning, path.Child("name"), "a profile needs a name, for logs, metrics and --profiles")
		} else if named[profile.Name] {
			c.add(Warning, path.Child("name"), "an earlier profile is named %s too; both run", document.Quote(profile.Name))
		}
		named[profile.Name] = true
		c.profile(path, profile)
	}
	return c.problems
}

func checkSelector(selector string) error {
	if _, err := labels.Parse(selector); err != nil {
		return fmt.Errorf(`must be a label selector such as "pool=vms,zone!=a": %w`, err)
	}
	return nil
}

func (c *checker) profile(path *field.Path, profile Profile) {
	c.refuse(path.Child("nodeSelector"), checkSelector(profile.NodeSelector))
	for i, window := range profile.Windows {
		at := path.Child("windows").Index(i)
		_, err := window.starts()
		c.refuse(at.Child("schedule"), err)
		_, err = window.zone()
		c.refuse(at.Child("timeZone"), err)
		if window.Duration.Duration <= 0 {
			c.add(Error, at.Child("duration"), "must be longer than zero, such as 4h")
		}
	}
}

func (c *checker) providers() {
	sources := []string{string(KubernetesMetrics), string(Prometheus)}
	seen := map[MetricsSource]bool{}
	for i, provider := range c.policy.MetricsProviders {
		path := field.NewPath("metricsProviders").Index(i)
		switch source := string(provider.Source); {
		case !slices.Contains(sources, source):
			c.add(Warning, path.Child("source"), "must be KubernetesMetrics or Prometheus, not %s%s", document.Quote(source), suggest.Hint(source, sources))
		case seen[provider.Source]:
			c.add(Error, path.Child("source"), "%s is listed twice", source)
		case provider.Source == Prometheus:
			c.prometheus(path.Child("prometheus"), provider.Prometheus)
		case provider.Prometheus != nil:
			c.add(Warning, path.Child("prometheus"), "is ignored, because the source is %s", source)
		}
		seen[provider.Source] = true
	}
	if collector := c.policy.MetricsCollector; collector != nil && collector.Enabled && seen[KubernetesMetrics] {
		c.add(Error, field.NewPath("metricsCollector"), "repeats the KubernetesMetrics provider; remove metricsCollector, which is deprecated")
	}
}

func (c *checker) prometheus(path *field.Path, server *PrometheusServer) {
	if server == nil {
		server = &PrometheusServer{}
	}
	c.refuse(path.Child("url"), checkURL(server.URL))
	if token := server.AuthToken; token != nil {
		switch secret := token.SecretReference; {
		case (secret == nil) == (token.File == ""):
			c.add(Error, path.Child("authToken"), "needs either secretReference or file")
		case secret != nil && (secret.Namespace == "" || secret.Name == ""):
			c.add(Error, path.Child("authToken", "secretReference"), "needs both namespace and name")
		}
	}
	if tls := server.TLS; tls != nil && (tls.CertFile == "") != (tls.KeyFile == "") {
		c.add(Error, path.Child("tls"), "a client certificate needs both certFile and keyFile")
	}
	for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(server.Headers[name]) {
			c.add(Error, path.Child("headers").Key(name), "is not a valid HTTP header")
		}
	}
	if server.Timeout != nil && server.Timeout.Duration <= 0 {
		c.add(Error, path.Child("timeout"), "must be longer than zero, such as 30s")
	}
}

// checkURL never repeats the address, which may hold a password.
func checkURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("must be an address that starts with http:// or https://, such as https://prometheus.monitoring:9090")
	}
	return nil
}
