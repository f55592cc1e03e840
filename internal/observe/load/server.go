package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/config"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	defaultServiceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	defaultTokenKey          = "prometheusAuthToken"
	mostRedirects            = 5
)

// server is how to reach Prometheus. Its token and certificates are read anew for each session.
type server struct {
	spec           policy.PrometheusServer
	url, proxy     *url.URL
	timeout        time.Duration
	secret         func(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	serviceAccount string
	dial           func(ctx context.Context, network, address string) (net.Conn, error)
}

func newServer(spec *policy.PrometheusServer, options Options) (*server, error) {
	if spec == nil {
		return nil, errors.New("prometheus.url is required")
	}
	// A parser's error repeats the address, which may hold a password.
	address, err := url.Parse(spec.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("prometheus.url must start with http:// or https://")
	}
	s := &server{
		spec: *spec, url: address, timeout: defaultTimeout, secret: options.Secret,
		serviceAccount: cmp.Or(options.ServiceAccountDir, defaultServiceAccountDir),
	}
	if spec.Timeout != nil && spec.Timeout.Duration > 0 {
		s.timeout = spec.Timeout.Duration
	}
	s.dial = (&net.Dialer{Timeout: s.timeout}).DialContext
	if s.proxy, err = httpproxy.FromEnvironment().ProxyFunc()(address); err != nil {
		return nil, errors.New("HTTP_PROXY or HTTPS_PROXY does not hold a usable address")
	}
	return s, nil
}

// String names the server and its proxy, without credentials.
func (s *server) String() string {
	name := "Prometheus at " + public(s.url)
	if s.proxy != nil {
		name += " (through the proxy " + public(s.proxy) + ")"
	}
	return name
}

// public returns an address without the parts that may be secret.
func public(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

// open gathers what one round of queries needs. The caller closes the session.
func (s *server) open(ctx context.Context) (*session, error) {
	token, err := s.token(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the token for %s: %w", s, err)
	}
	tlsConfig, err := s.tlsConfig()
	if err != nil {
		return nil, fmt.Errorf("setting up TLS for %s: %w", s, err)
	}
	header := http.Header{"Accept": {"application/json"}}
	for name, value := range s.spec.Headers {
		header.Set(name, value)
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	// The library's own transport neither compresses nor tells why a proxy refused.
	client := &http.Client{CheckRedirect: s.checkRedirect, Transport: &http.Transport{
		Proxy:                  http.ProxyURL(s.proxy),
		OnProxyConnectResponse: checkTunnel,
		DialContext:            s.dial,
		TLSClientConfig:        tlsConfig,
		TLSHandshakeTimeout:    s.timeout,
		MaxIdleConnsPerHost:    16,
		MaxResponseHeaderBytes: 1 << 20,
	}}
	return &session{server: s, client: client, header: header, decoding: &sync.Mutex{}, hide: hider(token, s.spec.Headers, s.url, s.proxy)}, nil
}

func (s *server) token(ctx context.Context) (string, error) {
	switch auth := s.spec.AuthToken; {
	case auth != nil && auth.SecretReference != nil:
		return s.tokenFromSecret(ctx, *auth.SecretReference)
	case auth != nil:
		return tokenFromFile(auth.File)
	case s.url.Scheme != "https" || s.url.User != nil:
		return "", nil
	}
	for name := range s.spec.Headers {
		if strings.EqualFold(name, "Authorization") {
			return "", nil
		}
	}
	token, err := tokenFromFile(filepath.Join(s.serviceAccount, "token"))
	if errors.Is(err, os.ErrNotExist) {
		// Outside a cluster there is no service account.
		return "", nil
	}
	return token, err
}

func tokenFromFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return cleanToken(data, "the file "+path)
}

func (s *server) tokenFromSecret(ctx context.Context, ref policy.SecretReference) (string, error) {
	name, key := "Secret "+ref.Namespace+"/"+ref.Name, cmp.Or(ref.Key, defaultTokenKey)
	if s.secret == nil {
		return "", errors.New(name + " cannot be read without a cluster: use authToken.file")
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	secret, err := s.secret(ctx, ref.Namespace, ref.Name)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	data, ok := secret.Data[key]
	if !ok {
		return "", fmt.Errorf("%s has no key %q (its keys are %q): add it, or set secretReference.key", name, key, slices.Sorted(maps.Keys(secret.Data)))
	}
	return cleanToken(data, fmt.Sprintf("the key %q of %s", key, name))
}

func cleanToken(data []byte, where string) (string, error) {
	token := string(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	switch {
	case token == "":
		return "", errors.New(where + " is empty")
	case !httpguts.ValidHeaderFieldValue(token):
		return "", errors.New(where + " holds more than one line, or is not text")
	}
	return token, nil
}

func (s *server) tlsConfig() (*tls.Config, error) {
	spec := cmp.Or(s.spec.TLS, &policy.TLS{})
	tlsConfig, err := config.NewTLSConfig(&config.TLSConfig{CAFile: spec.CAFile, CertFile: spec.CertFile, KeyFile: spec.KeyFile, ServerName: spec.ServerName})
	if err != nil || spec.CAFile != "" || s.url.Scheme != "https" {
		return tlsConfig, err
	}
	// An image with no roots of its own still has the cluster's.
	system, _ := x509.SystemCertPool()
	tlsConfig.RootCAs = cmp.Or(system, x509.NewCertPool())
	// OpenShift signs the certificates of services with a CA of their own, which it mounts beside the cluster's.
	for _, name := range []string{"ca.crt", "service-ca.crt"} {
		if pem, err := os.ReadFile(filepath.Join(s.serviceAccount, name)); err == nil {
			tlsConfig.RootCAs.AppendCertsFromPEM(pem)
		}
	}
	return tlsConfig, nil
}

// checkRedirect keeps the token, the headers and the client certificate to the server that they are meant for.
func (s *server) checkRedirect(request *http.Request, via []*http.Request) error {
	if request.URL.Scheme != s.url.Scheme || request.URL.Host != s.url.Host {
		return fmt.Errorf("it redirects to %s, where no credentials are sent: correct prometheus.url, or the token if that is a login page", public(request.URL))
	}
	if len(via) > mostRedirects {
		return fmt.Errorf("it redirects more than %d times", mostRedirects)
	}
	return nil
}
