package observe_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// kubeVirt is an installation, and what the account may ask of it.
type kubeVirt struct {
	version            string
	hasTargeting       bool
	noDryRun, noSchema bool
}

func (k kubeVirt) install(server *apitest.Server) {
	server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		dryRun, schema := r.URL.Query().Get("dryRun") == "All", strings.HasPrefix(r.URL.Path, "/openapi/")
		unknown, known := `unknown field "spec.addedNodeSelector", `, ""
		if k.hasTargeting {
			unknown, known = "", `"addedNodeSelector": {"type": "object"}, `
		}
		switch {
		case dryRun && k.noDryRun, schema && k.noSchema:
			apitest.Refuse(w, http.StatusForbidden, "forbidden")
		case dryRun:
			apitest.Refuse(w, http.StatusBadRequest, "strict decoding error: "+unknown+`unknown field "spec.evenkeelTrial"`)
		case schema:
			fmt.Fprintf(w, `{"components": {"schemas": {"io.kubevirt.v1.VirtualMachineInstanceMigration":
				{"properties": {"spec": {"properties": {%s"vmiName": {"type": "string"}}}}}}}}`, known)
		}
		return dryRun || schema
	}})
	server.Put("kubevirts", &kubevirtv1.KubeVirt{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kubevirt", Name: "kubevirt"},
		Status:     kubevirtv1.KubeVirtStatus{ObservedKubeVirtVersion: k.version},
	})
}

func oneVM(t *testing.T) *apitest.Server {
	c := frameworktest.NewCluster("a")
	c.AddVM("vm", "a")
	return apitest.Start(t, &c.Snapshot)
}

func TestWhetherMigrationsCanBeAimedIsFoundOutWithAnyAccount(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kubeVirt
		wantAims bool
	}{
		"a new one tagged latest":              {kubeVirt{version: "latest", hasTargeting: true}, true},
		"an old one tagged latest":             {kubeVirt{version: "latest"}, false},
		"a version that claims too much":       {kubeVirt{version: "v4.17.0"}, false},
		"a new one, read-only":                 {kubeVirt{version: "latest", hasTargeting: true, noDryRun: true}, true},
		"an old one, read-only":                {kubeVirt{version: "v4.17.0", noDryRun: true}, false},
		"no published schema":                  {kubeVirt{version: "latest", hasTargeting: true, noSchema: true}, true},
		"only a new version to go by":          {kubeVirt{version: "v1.6.0", noDryRun: true, noSchema: true}, true},
		"only an old version to go by":         {kubeVirt{version: "v1.5.2", noDryRun: true, noSchema: true}, false},
		"nothing to go by, so it is not tried": {kubeVirt{version: "latest", hasTargeting: true, noDryRun: true, noSchema: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := oneVM(t)
			test.install(server)
			bothWays(t, server, observe.Wants{}, func(t *testing.T, s *cluster.Snapshot, err error) {
				if why := must(s, err)(t).KubeVirt.CannotAim; (why == "") != test.wantAims {
					t.Errorf("CannotAim is %q", why)
				}
			})
		})
	}
}

func TestTheDryRunIsRepeatedOnlyAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	server := oneVM(t)
	kubeVirt{version: "v1.5.2"}.install(server)
	o := watching(t, server.Config(), observe.Wants{})
	for range 3 {
		must(o.Snapshot(t.Context()))(t)
	}
	kubeVirt{version: "v1.6.0", hasTargeting: true}.install(server)
	apitest.Eventually(t, "migrations can be given a target node", func() bool { return must(o.Snapshot(t.Context()))(t).KubeVirt.CannotAim == "" })
	if writes := server.Writes(""); len(writes) != 2 || len(server.Writes("dryRun=All")) != 2 {
		t.Errorf("the writes are %v, want two dry runs", writes)
	}
}
