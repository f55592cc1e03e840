package app_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

var serverDown = apitest.Rules{Intercept: func(w http.ResponseWriter, _ *http.Request) bool {
	apitest.Refuse(w, http.StatusServiceUnavailable, "starting")
	return true
}}

func TestARunOfBuiltInProfilesWaitsForTheAPIServer(t *testing.T) {
	t.Parallel()
	resource := tempFile(t, `{apiVersion: operator.openshift.io/v1, kind: KubeDescheduler,
		spec: {profiles: [LifecycleAndUtilization], profileCustomizations: {podLifetime: 1s}, mode: Automatic, deschedulingIntervalSeconds: 3600}}`)
	for name, args := range map[string][]string{
		"by name":        {"--profiles=LifecycleAndUtilization", looped},
		"in a file":      {"--policy-config-file", resource},
		"in the cluster": {watchingResource},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := frameworktest.NewCluster("a", "b")
			c.AddPod("web", "a")
			server := apitest.Start(t, &c.Snapshot)
			putResource(t, server, "mode: Automatic")
			server.SetRules(serverDown)
			p := startRun(t, server.URL, args...)
			p.awaitStatus("/healthz", http.StatusOK)
			p.awaitStatus("/readyz", http.StatusServiceUnavailable)
			server.SetRules(apitest.Rules{})
			awaitEvicted(t, server, "web")
		})
	}
}

func TestABadPolicyOrASingleCycleDoesNotWaitForTheAPIServer(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	server.SetRules(serverDown)
	for want, args := range map[string][]string{
		"did you mean":          {"--profiles=LongLifecycl", looped},
		"looking for OpenShift": {"--profiles=LongLifecycle"},
	} {
		if _, stderr := command(t, server, args...); !strings.Contains(stderr, want) {
			t.Errorf("%v: want %q in %s", args, want, stderr)
		}
	}
}
