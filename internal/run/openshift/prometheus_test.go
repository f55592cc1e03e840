package openshift_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/run/openshift"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func TestOpenShiftsPrometheusIsFoundFromInsideAndFromOutside(t *testing.T) {
	server := apitest.Start(t, &cluster.Snapshot{})
	for resource, text := range map[string]string{
		"routes":     "{kind: Route, metadata: {namespace: openshift-monitoring, name: prometheus-k8s}, status: {ingress: [{host: prometheus.apps.test}]}}",
		"schedulers": "{kind: Scheduler, metadata: {name: cluster}, spec: {profile: HighNodeUtilization}}",
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		server.Put(resource, object)
	}
	caFile := filepath.Join(t.TempDir(), "service-ca.crt")
	if err := os.WriteFile(caFile, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		caFile string
		rules  apitest.Rules
		want   policy.Options
	}{
		"in a pod": {caFile: caFile, want: policy.Options{SchedulerProfile: "HighNodeUtilization", ClusterPrometheus: &policy.PrometheusServer{
			URL: "https://thanos-querier.openshift-monitoring.svc:9091", TLS: &policy.TLS{CAFile: caFile},
		}}},
		"from outside":       {want: policy.Options{SchedulerProfile: "HighNodeUtilization", ClusterPrometheus: &policy.PrometheusServer{URL: "https://prometheus.apps.test"}}},
		"without permission": {rules: apitest.Rules{Denied: []string{"routes", "schedulers"}}},
		"on another cluster": {rules: apitest.Rules{Unserved: []string{"route.openshift.io", "config.openshift.io"}}},
	} {
		server.SetRules(test.rules)
		got, err := openshift.Discover(t.Context(), dynamic.NewForConfigOrDie(server.Config()), test.caFile, policy.Options{})
		if diff := cmp.Diff(test.want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}
