package app_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestARunThatMayNotTakeTheLeaseIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	server.SetRules(apitest.Rules{Denied: []string{"leases"}})
	p := startRun(t, server.URL, mountPolicy(t, oldPodsOf("default")).flag(), looped, "--leader-elect")
	p.awaitStatus("/healthz", http.StatusOK)
	apitest.Eventually(t, "/readyz fails for the lease", func() bool {
		code, body := p.get("/readyz")
		return code == http.StatusServiceUnavailable && strings.Contains(body, "the lease kube-system/descheduler cannot be taken")
	})
	p.awaitMetric("descheduler_leader 0")
}
