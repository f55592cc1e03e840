//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/faultproxy"
	"github.com/evenkeel-io/descheduler/test/rig/pki"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
)

// tunnel is an HTTPS proxy that leads to one loopback address, whichever it is asked for.
type tunnel struct {
	to     string
	broken atomic.Bool
}

func (p *tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.broken.Load() || r.Method != http.MethodConnect {
		http.Error(w, "<html><h1>Blocked by the firewall</h1></html>", http.StatusBadGateway)
		return
	}
	server, err := net.Dial("tcp", p.to)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// The tunnel ends when either side does, and that side knows why.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// demandToken refuses any token but the valid one, and is careless enough to repeat the stale one.
func demandToken(proxy *faultproxy.Proxy, valid, stale string) *faultproxy.Injection {
	return proxy.Inject(faultproxy.Fault{
		Match:  func(r *http.Request) bool { return r.Header.Get("Authorization") != "Bearer "+valid },
		Status: http.StatusUnauthorized, Body: "the token " + stale + " has expired",
	})
}

func (o *ordeal) grantSecret(secret *corev1.Secret) {
	o.t.Helper()
	o.Must(o.Client.Create(o.Context(), secret))
	meta := metav1.ObjectMeta{Namespace: secret.Namespace, Name: "token-reader"}
	o.Must(o.Client.Create(o.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{secret.Name}, Verbs: []string{"get", "list", "watch"},
	}}}))
	o.Must(o.Client.Create(o.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: rig.Account.Namespace, Name: rig.Account.Name}},
	}))
}

var pageURL = regexp.MustCompile(`Serving the page.* url="([^"]+?)/?"`)

// keeps checks that no secret, bare or in base64, is in the log, the events, the metrics or the page.
func (o *ordeal) keeps(d *rigtest.Descheduler, secrets ...string) {
	o.t.Helper()
	shown := map[string]string{"the log": d.Log()}
	events, err := o.Kube.EventsV1().RESTClient().Get().Resource("events").SetHeader("Accept", "application/json").DoRaw(o.Context())
	o.Must(err)
	shown["the events"] = string(events)
	shown["the metrics"], err = d.Get(o.Context(), "/metrics")
	o.Must(err)
	page := &rig.Descheduler{URL: pageURL.FindStringSubmatch(d.In(o.t).AwaitLog("Serving the page"))[1]}
	for _, path := range []string{"/", "/api/v1alpha1/status", "/api/v1alpha1/plan", "/api/v1alpha1/explain?kind=node&name=node-1"} {
		shown[path], err = page.Get(o.Context(), path)
		o.Must(err)
	}
	for where, text := range shown {
		for _, secret := range secrets {
			if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
				o.t.Errorf("%s gives away %s", where, secret)
			}
		}
	}
}

func TestAStormIsCalmedThroughFaultsOfPrometheus(t *testing.T) {
	o := newOrdeal(t, middlingStorm)
	oldToken, newToken, password := rand.Text(), rand.Text(), rand.Text()
	oldCA, err := pki.New()
	o.Must(err)
	newCA, err := pki.New()
	o.Must(err)
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	o.Must(os.WriteFile(caFile, oldCA.CertPEM, 0o600))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: rig.Account.Namespace, Name: "reader"}, StringData: map[string]string{"tokne": oldToken}}
	o.grantSecret(secret)
	setToken := func(o *ordeal, token string) {
		secret.StringData = map[string]string{"token": token}
		o.Must(o.Client.Update(o.Context(), secret))
	}

	// Loopback is never reached through a proxy, so Prometheus goes by a name that only the tunnel knows.
	front := o.PrometheusProxy(oldCA)
	guard := demandToken(front, oldToken, "")
	way := &tunnel{to: strings.TrimPrefix(front.URL, "https://")}
	proxy := httptest.NewServer(way)
	t.Cleanup(proxy.Close)
	o.policy.Prometheus = "https://prometheus.invalid:9091"
	o.policy.Server = fmt.Sprintf("timeout: 3s, tls: {caFile: %q, serverName: localhost}, authToken: {secretReference: {namespace: %s, name: reader, key: token}}",
		caFile, secret.Namespace)
	api := o.APIProxy()
	d := o.RunWith(rig.Launch{
		Policy: o.policy.String() + mortalProfile, APIServer: api.URL, Args: []string{"-v=10", "--ui-address=127.0.0.1:0"},
		Env: []string{"HTTPS_PROXY=http://user:" + password + "@" + proxy.Listener.Addr().String(), "NO_PROXY=", "no_proxy="},
	})
	var ownToken string
	o.Await("it has called the API server", func() bool {
		return api.Count(func(r *http.Request) bool {
			ownToken = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			return true
		}) > 0
	})
	secrets := []string{oldToken, newToken, password, "user:" + password, ownToken}

	// outage checks that a fault is named, that a free slot stays free while it lasts, and that moves resume after it.
	outage := func(o *ordeal, fail, repair func(), says ...string) {
		o.t.Helper()
		o.copying(slots)
		named := o.says(d, append(says, "Load cannot be read")...)
		fail()
		named()
		made := o.freeSlot()
		d.In(o.t).AwaitCycles(2)
		o.holdsStill(made)
		o.reads(d, "load_source_failed", 1)
		o.ready(d)
		o.keeps(d, secrets...)
		repair()
		o.resumes(made)
	}

	o.suffer("the Secret's key is misspelled", func(t *testing.T, o *ordeal) {
		if line := d.In(t).AwaitLog("has no key"); !strings.Contains(line, "evenkeel/reader") || !strings.Contains(line, "tokne") {
			t.Errorf("the Secret and its keys are not named: %s", line)
		}
		d.In(t).AwaitCycles(1)
		o.holdsStill(0)
		o.keeps(d, secrets...)
		setToken(o, oldToken)
		o.resumes(0)
	})

	o.suffer("the token is rotated", func(_ *testing.T, o *ordeal) {
		outage(o, func() {
			demandToken(front, newToken, oldToken)
			guard.Lift()
		}, func() { setToken(o, newToken) }, "401", "has expired")
	})

	// From here on no connection is kept, so each query meets the tunnel anew.
	o.suffer("the CA is rotated", func(_ *testing.T, o *ordeal) {
		outage(o, func() { front.Present(newCA) }, func() { o.Must(os.WriteFile(caFile, newCA.CertPEM, 0o600)) }, "certificate")
	})

	o.suffer("the proxy answers with an error page", func(_ *testing.T, o *ordeal) {
		outage(o, func() { way.broken.Store(true) }, func() { way.broken.Store(false) },
			"prometheus.invalid", proxy.Listener.Addr().String(), "502", "Blocked by the firewall")
	})

	o.suffer("Prometheus is slow", func(_ *testing.T, o *ordeal) {
		var slow *faultproxy.Injection
		outage(o, func() { slow = front.Inject(faultproxy.Fault{Delay: rigtest.Patience}) }, func() { slow.Lift() }, "no answer within 3s")
	})

	o.suffer("Prometheus stays down, so the taints are lifted while other strategies run", func(_ *testing.T, o *ordeal) {
		o.Await("node-1 is tainted", o.tainted)
		outage(o, o.Prometheus.Stop, func() {
			mortal := rig.Deployment("mortal", 1, "10m")
			o.Must(o.Client.Create(o.Context(), mortal))
			o.Await("an old pod is evicted", func() bool { return len(o.Ledger().Ended(rig.App("mortal"))) > 0 })
			o.Must(d.SetPolicy(o.policy.String()))
			o.Await("the hot taint is lifted", func() bool { return !o.tainted() })
			o.Must(o.Prometheus.Start(o.Context()))
		})
	})

	o.recovers(d, 11)
	o.keeps(d, secrets...)
}
