package load_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/policy"
	"github.com/evenkeel-io/descheduler/test/rig/pki"
)

func identity(t *testing.T) *pki.Identity {
	t.Helper()
	id, err := pki.New()
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func write(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// serveTLS demands the client's certificate, if there is a client.
func serveTLS(t *testing.T, handler http.Handler, id, client *pki.Identity) string {
	server := unstarted(t, handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{id.Certificate}}
	if client != nil {
		server.TLS.ClientAuth, server.TLS.ClientCAs = tls.RequireAndVerifyClientCert, client.Pool()
	}
	server.StartTLS()
	return server.URL
}

func wantHeader(t *testing.T, p *prometheus, name, want string) {
	t.Helper()
	asked := p.asked()
	if got := asked[len(asked)-1].Header.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func TestAPrivateCAAClientCertificateATokenAndATenantWorkAndRotate(t *testing.T) {
	dir, p, server, client, stranger := t.TempDir(), healthy("a"), identity(t), identity(t), identity(t)
	spec := policy.PrometheusServer{
		URL:       serveTLS(t, p, server, client) + "/prefix/",
		AuthToken: &policy.AuthToken{File: filepath.Join(dir, "token")},
		TLS:       &policy.TLS{CAFile: filepath.Join(dir, "ca"), CertFile: write(t, dir, "cert", stranger.CertPEM), KeyFile: write(t, dir, "key", client.KeyPEM)},
		Headers:   map[string]string{"X-Scope-OrgID": "blue"},
	}
	reader := newReader(t, spec, load.Options{})
	wantError(t, probe(t, reader), "reading the token", spec.AuthToken.File)
	write(t, dir, "token", []byte("s3cret-1\r\n"))
	wantError(t, probe(t, reader), "setting up TLS", spec.TLS.CAFile)
	write(t, dir, "ca", []byte("text"))
	wantError(t, probe(t, reader), "unable to use", spec.TLS.CAFile)
	write(t, dir, "ca", stranger.CertPEM)
	wantError(t, probe(t, reader), "private key does not match")
	write(t, dir, "cert", client.CertPEM)
	wantError(t, probe(t, reader), "unknown authority", "--prometheus-ca-file", "tls.caFile")

	write(t, dir, "ca", server.CertPEM)
	wantRead(t, probe(t, reader))
	wantHeader(t, p, "Authorization", "Bearer s3cret-1")
	wantHeader(t, p, "X-Scope-OrgID", "blue")
	write(t, dir, "token", []byte("s3cret-2"))
	wantRead(t, probe(t, reader))
	wantHeader(t, p, "Authorization", "Bearer s3cret-2")
	if asked := p.asked(); asked[1].URL.Path != "/prefix/api/v1/query" || asked[0].RemoteAddr != asked[1].RemoteAddr {
		t.Errorf("asked for %s, from %s and then %s", asked[1].URL.Path, asked[0].RemoteAddr, asked[1].RemoteAddr)
	}

	spec.TLS.ServerName = "another-name"
	wantError(t, probe(t, newReader(t, spec, load.Options{})), "another-name")
}

func TestTheServiceAccountIsUsedOverHTTPSOnly(t *testing.T) {
	for _, ca := range []string{"ca.crt", "service-ca.crt"} {
		p, id, options := healthy("a"), identity(t), load.Options{ServiceAccountDir: t.TempDir()}
		write(t, options.ServiceAccountDir, "ca.crt", identity(t).CertPEM)
		write(t, options.ServiceAccountDir, ca, id.CertPEM)
		secure := serveTLS(t, p, id, nil)
		wantSent := func(spec policy.PrometheusServer, authorization string) {
			t.Helper()
			wantRead(t, probe(t, newReader(t, spec, options)))
			wantHeader(t, p, "Authorization", authorization)
		}
		wantSent(policy.PrometheusServer{URL: secure}, "")

		write(t, options.ServiceAccountDir, "token", []byte("s3cret"))
		wantSent(policy.PrometheusServer{URL: secure}, "Bearer s3cret")
		wantSent(policy.PrometheusServer{URL: serve(t, p)}, "")
		wantSent(policy.PrometheusServer{URL: secure, Headers: map[string]string{"authorization": "Own x"}}, "Own x")
		wantSent(policy.PrometheusServer{URL: strings.Replace(secure, "//", "//u:p@", 1)}, "Basic dTpw")
	}
}

func TestARedirectIsFollowedOnlyOnTheSameServer(t *testing.T) {
	id, here, elsewhere, options := identity(t), healthy("a"), healthy("a"), load.Options{ServiceAccountDir: t.TempDir()}
	write(t, options.ServiceAccountDir, "ca.crt", id.CertPEM)
	write(t, options.ServiceAccountDir, "token", []byte("s3cret"))
	redirected := func(to string) *load.Reader {
		mux := http.NewServeMux()
		mux.Handle("/moved/", here)
		mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, to+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		})
		return newReader(t, policy.PrometheusServer{URL: serveTLS(t, mux, id, nil)}, options)
	}
	wantRead(t, probe(t, redirected("/moved")))
	wantError(t, probe(t, redirected("")), "redirects more than 5 times")
	for _, other := range []string{serve(t, elsewhere), serveTLS(t, elsewhere, id, nil)} {
		wantError(t, probe(t, redirected(other)), "redirects to "+other)
	}
	if len(elsewhere.asked()) > 0 {
		t.Error("the other server was asked")
	}
}

func TestASecretsFaultIsNamedAndItsMendingNoticed(t *testing.T) {
	p, secret, missing := healthy("a"), &corev1.Secret{}, errors.New("not found")
	spec := policy.PrometheusServer{URL: serve(t, p), AuthToken: &policy.AuthToken{SecretReference: &policy.SecretReference{Namespace: "ns", Name: "prom"}}}
	wantError(t, probe(t, newReader(t, spec, load.Options{})), "Secret ns/prom cannot be read without a cluster")
	reader := newReader(t, spec, load.Options{Secret: func(_ context.Context, namespace, name string) (*corev1.Secret, error) {
		if namespace != "ns" || name != "prom" {
			t.Errorf("asked for %s/%s", namespace, name)
		}
		return secret, missing
	}})
	wantError(t, probe(t, reader), "Secret ns/prom: not found")

	missing, secret.Data = nil, map[string][]byte{"prometheusAuthtoken": []byte("s3cret"), "ca": []byte("s3cret")}
	wantError(t, probe(t, reader), `Secret ns/prom has no key "prometheusAuthToken"`, `["ca" "prometheusAuthtoken"]`)
	secret.Data["prometheusAuthToken"] = []byte(" \n")
	wantError(t, probe(t, reader), "is empty")
	secret.Data["prometheusAuthToken"] = []byte("s3cret\ns3cret")
	wantError(t, probe(t, reader), "more than one line")

	secret.Data["prometheusAuthToken"] = []byte("\uFEFFs3cret\n")
	wantRead(t, probe(t, reader))
	wantHeader(t, p, "Authorization", "Bearer s3cret")
}

// routed gives a reader a network of made-up names, each of which leads to a test server.
func routed(t *testing.T, address string, servers map[string]string) *load.Reader {
	reader := newReader(t, policy.PrometheusServer{URL: address}, load.Options{})
	reader.DialThrough(func(ctx context.Context, network, address string) (net.Conn, error) {
		server, ok := servers[address]
		if !ok {
			return nil, errors.New("the test has no " + address)
		}
		return (&net.Dialer{}).DialContext(ctx, network, strings.TrimPrefix(server, "http://"))
	})
	return reader
}

func useProxy(t *testing.T, noProxy string) {
	const proxy = "http://me:s3cret@proxy.test:3128"
	for name, value := range map[string]string{"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": noProxy} {
		t.Setenv(name, value)
		t.Setenv(strings.ToLower(name), value)
	}
}

func TestTheProxyVariablesAreHonoured(t *testing.T) {
	useProxy(t, "near.test, .svc.test,192.0.2.0/24")
	for host, proxied := range map[string]bool{"far.test": true, "198.51.100.1": true, "near.test": false, "prometheus.svc.test": false, "192.0.2.7": false} {
		proxy, direct := healthy("a"), healthy("a")
		wantRead(t, probe(t, routed(t, "http://"+host+":9090", map[string]string{"proxy.test:3128": serve(t, proxy), host + ":9090": serve(t, direct)})))
		if got := len(proxy.asked()) > 0; got != proxied {
			t.Errorf("%s: proxied is %t", host, got)
		}
	}
}

func TestAProxysErrorPageIsQuoted(t *testing.T) {
	useProxy(t, "")
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html>\n  <h1>Blocked for me:s3cret</h1>"+strings.Repeat("<p>more</p>", 1000), http.StatusBadGateway)
	}))
	for _, address := range []string{"http://far.test:9090", "https://far.test:9091"} {
		l := probe(t, routed(t, address, map[string]string{"proxy.test:3128": proxy}))
		wantError(t, l, address, "through the proxy http://proxy.test:3128", "502 Bad Gateway", "<html> <h1>Blocked")
		if len(l.Error) > 500 {
			t.Errorf("the error is %d bytes long", len(l.Error))
		}
	}
}

func TestAnAnswerThatIsNoResultIsQuotedWithoutCredentials(t *testing.T) {
	token := &policy.AuthToken{File: write(t, t.TempDir(), "token", []byte("s3cret-token"))}
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{200, "<!DOCTYPE html><title>Log in</title>", "200 OK, but not with a query result: <!DOCTYPE html>"},
		{200, "", "200 OK, but not with a query result"},
		{200, `{"status":"success","data":{"resultType":"vector","result":[{"val`, "not with a query result"},
		{200, `{"status":"success","data":{"resultType":"scalar","result":[1,"1"]}}`, `a result of type "scalar"`},
		{400, `{"status":"error","errorType":"bad_data","error":"1:5: parse error"}`, "400 Bad Request: 1:5: parse error"},
		{401, "s3cret-token and s3cret-key have expired\x1b[2J", "401 Unauthorized: [hidden] and [hidden] have expired [2J"},
	} {
		address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}))
		spec := policy.PrometheusServer{URL: address, AuthToken: token, Headers: map[string]string{"X-Key": "s3cret-key"}}
		wantError(t, probe(t, newReader(t, spec, load.Options{})), address, test.want)
	}
	denies := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	wantError(t, probe(t, newReader(t, policy.PrometheusServer{URL: denies}, load.Options{})), "403 Forbidden (no token was sent: give --prometheus-token-file")
}

func TestASecretInTheAddressesQueryIsSentAndNeverRepeated(t *testing.T) {
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, fmt.Sprintf("%s is forbidden to %s (true)", r.URL, r.URL.Query()["key"]), http.StatusForbidden)
	}))
	l := probe(t, newReader(t, policy.PrometheusServer{URL: address + "?key=s3cret%2Fone+two&pin=s3cret&dedup=true"}, load.Options{}))
	wantError(t, l, "key=[hidden]&", "forbidden to [[hidden]] (true)")
}

func TestAServerThatIsDownOrSlowIsAnErrorUntilItIsBack(t *testing.T) {
	down := httptest.NewServer(http.NotFoundHandler())
	down.Close()
	withCredentials := strings.Replace(down.URL, "//", "//me:s3cret@", 1) + "?key=s3cret-too"
	wantError(t, probe(t, newReader(t, policy.PrometheusServer{URL: withCredentials}, load.Options{})), down.URL, "connection refused")

	var fixed atomic.Bool
	p := healthy("a")
	reader := newReader(t, policy.PrometheusServer{
		Timeout: &metav1.Duration{Duration: time.Second},
		URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !fixed.Load() {
				<-r.Context().Done()
			}
			p.ServeHTTP(w, r)
		})),
	}, load.Options{})
	wantError(t, probe(t, reader), "no answer within 1s")
	fixed.Store(true)
	wantRead(t, probe(t, reader))
}

func TestABadAddressIsRefusedWithoutRepeatingIt(t *testing.T) {
	for _, server := range []*policy.PrometheusServer{nil, {URL: "http://me:s3cret@host:port"}, {URL: "me:s3cret@host"}} {
		_, err := load.New(load.Options{Providers: []policy.MetricsProvider{{Source: policy.Prometheus, Prometheus: server}}})
		if err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "prometheus.url") {
			t.Errorf("got %v", err)
		}
	}
}
