package app_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const kubeVirtProfile = "--profiles=KubeVirtRelieveAndMigrate"

// command runs a command against a server, and returns what it printed, however it ended.
func command(t *testing.T, server *apitest.Server, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), "descheduler", append(args, "--kubeconfig", apitest.Kubeconfig(t, server.URL))...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errs.String()
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func putRoute(t *testing.T, server *apitest.Server, prometheus *httptest.Server) {
	t.Helper()
	route := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{kind: Route, metadata: {namespace: openshift-monitoring, name: prometheus-k8s},
		status: {ingress: [{host: "`+prometheus.Listener.Addr().String()+`"}]}}`), route); err != nil {
		t.Fatal(err)
	}
	server.Put("routes", route)
}

func TestTheTokenAndCAOfTheFlagsReachPrometheusHoweverItWasFound(t *testing.T) {
	t.Parallel()
	var authorized atomic.Bool
	prometheus := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		authorized.Store(r.Header.Get("Authorization") == "Bearer mine")
	}))
	t.Cleanup(prometheus.Close)
	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	putRoute(t, server, prometheus)
	ca := tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: prometheus.Certificate().Raw})))
	written, _ := exec.Command("descheduler", "policy", kubeVirtProfile, "--prometheus-url", prometheus.URL).Output()

	for _, args := range [][]string{
		{"plan", kubeVirtProfile},
		{"plan", "--policy-config-file", tempFile(t, string(written))},
		{"explain", "node/a", kubeVirtProfile},
		{"snapshot", "--prometheus-url", prometheus.URL},
	} {
		stdout, stderr := command(t, server, append(args, "--prometheus-token-file", tempFile(t, "mine\n"), "--prometheus-ca-file", ca)...)
		if !authorized.Swap(false) {
			t.Errorf("%v sent no token:\n%s%s", args, stdout, stderr)
		}
	}
}

func TestEachCommandCanTakeItsPolicyFromTheCluster(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	server := apitest.Start(t, &c.Snapshot)
	if _, stderr := command(t, server, "plan", watchingResource); !strings.Contains(stderr, "reading the KubeDescheduler "+operatorNamespace+"/cluster") {
		t.Errorf("with no resource, plan says %q", stderr)
	}
	putResource(t, server, "")
	saved, _ := command(t, server, "snapshot", watchingResource)
	for _, args := range [][]string{{"plan"}, {"plan", "--from", tempFile(t, saved)}, {"explain", "pod/web"}} {
		if stdout, stderr := command(t, server, append(args, watchingResource, "-o", "json")...); !strings.Contains(stdout, `"action": "Evict"`) {
			t.Errorf("%v moves nothing:\n%s%s", args, stdout, stderr)
		}
	}
	putResource(t, server, "deschedulingIntervalSeconds: -1")
	if _, stderr := command(t, server, "doctor", watchingResource); !strings.Contains(stderr, "must not be negative") {
		t.Errorf("of a bad resource, doctor says %q", stderr)
	}
}

func TestThePlanOfAPredictiveResourceCanBeApplied(t *testing.T) {
	t.Parallel()
	for _, policy := range [][]string{nil, {watchingResource}} {
		c := frameworktest.NewCluster("a", "b")
		c.AddPod("web", "a")
		server := apitest.Start(t, &c.Snapshot)
		putResource(t, server, "mode: Predictive")
		plan, _ := command(t, server, "plan", watchingResource, "-o", "json")
		if stdout, stderr := command(t, server, append([]string{"apply", tempFile(t, plan), "--wait=false"}, policy...)...); evicted(server) != "web" {
			t.Errorf("with %v, %q was evicted:\n%s%s", policy, evicted(server), stdout, stderr)
		}
	}
}
