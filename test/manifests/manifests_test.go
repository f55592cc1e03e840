// Package manifests_test holds the manifests to the code and the docs that they must agree with.
package manifests_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	poolv1 "kubevirt.io/api/pool/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/report/metrics"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// find returns the first group of each match, and fails if there is none.
func find(t *testing.T, pattern, text string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if found == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func TestTheAlertsAndTheDashboardUseOnlySeriesThatAreServed(t *testing.T) {
	m := metrics.New()
	m.Ended(cluster.PastMove{MoveRef: cluster.MoveRef{VM: "db"}})
	m.Cycle(&cluster.Snapshot{Loads: []*cluster.Load{{
		Request: cluster.LoadRequest{Source: cluster.Prometheus},
		Nodes:   map[string]cluster.NodeLoad{"a": {}},
	}}}, &framework.Plan{
		Nodes:    []framework.Assessment{{Node: "a", Class: cluster.Hot, Scores: []framework.Score{{Resource: "cpu"}}}},
		Stays:    []framework.Stay{{Reasons: []cluster.Reason{{Code: "Cooldown"}}}},
		Failures: []framework.Failure{{Plugin: "P"}},
	}, cluster.History{}, time.Second)
	m.Started(framework.Outcome{})
	m.SetCapacity(&report.Capacity{Lose: "1", Losses: []report.Loss{{}}})
	scrape := httptest.NewRecorder()
	m.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	served := find(t, `(?m)^(descheduler_\w+)`, scrape.Body.String())

	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		for _, name := range find(t, `(descheduler_\w+)`, read(t, "manifests/chart/monitoring/"+file)) {
			if !slices.Contains(served, name) {
				t.Errorf("%s uses %s, which is not served", file, name)
			}
		}
	}
}

func TestEachAlertHasATestAndSaysWhatToDo(t *testing.T) {
	for _, alert := range find(t, `- alert: (\w+)`, read(t, "manifests/chart/monitoring/alerts.yaml")) {
		for _, file := range []string{"docs/operations.md", "test/manifests/alerts_test.yaml"} {
			if !strings.Contains(read(t, file), alert) {
				t.Errorf("%s lacks %s", file, alert)
			}
		}
	}
}

func TestEachChartValueIsDocumented(t *testing.T) {
	docs := read(t, "docs/install.md")
	for _, value := range find(t, `(?m)^(\w+):`, read(t, "manifests/chart/values.yaml")) {
		if !strings.Contains(docs, "`"+value+"`") && !strings.Contains(docs, "`"+value+".") {
			t.Errorf("docs/install.md lacks %s", value)
		}
	}
}

type schema struct {
	Properties map[string]schema
	Items      *schema
	Enum       []string
}

func specSchema(t *testing.T) schema {
	t.Helper()
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, "manifests/crd/kubedeschedulers.yaml")), &crd); err != nil {
		t.Fatal(err)
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
}

func TestTheCRDAdmitsJustTheBuiltInProfiles(t *testing.T) {
	var want []string
	for _, profile := range policy.BuiltIns() {
		want = append(want, strings.Fields(profile.Name+" "+profile.FormerName)...)
	}
	got := specSchema(t).Properties["profiles"].Items.Enum
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the CRD has %v, want %v", got, want)
	}
}

// The API server would drop without a word a customization that the CRD lacks.
func TestTheCRDKeepsEachDocumentedCustomization(t *testing.T) {
	kept := slices.Collect(maps.Keys(specSchema(t).Properties["profileCustomizations"].Properties))
	for _, field := range find(t, "`(dev[A-Z]\\w+|threshold[A-Z]\\w+|podLifetime)`", read(t, "docs/profiles.md")) {
		if !slices.Contains(kept, field) {
			t.Errorf("the CRD lacks %s", field)
		}
	}
}

func TestEachChoiceThatTheCRDAdmitsCanBeRead(t *testing.T) {
	try := func(field string) {
		text := "{apiVersion: operator.openshift.io/v1, kind: KubeDescheduler, " +
			"spec: {profiles: [KubeVirtRelieveAndMigrate], deschedulingIntervalSeconds: 30, " + field + "}}"
		if _, problems := policy.Read("resource", []byte(text)); problems.Err() != nil {
			t.Errorf("%s: %v", field, problems.Err())
		}
	}
	spec := specSchema(t)
	for name, property := range spec.Properties {
		for _, choice := range property.Enum {
			try(name + `: "` + choice + `"`)
		}
	}
	for name, property := range spec.Properties["profileCustomizations"].Properties {
		for _, choice := range property.Enum {
			try("profileCustomizations: {" + name + `: "` + choice + `"}`)
		}
	}
}

func TestTheExamplePoolHasOnlyFieldsThatKubeVirtKnows(t *testing.T) {
	var pool poolv1.VirtualMachinePool
	if err := yaml.UnmarshalStrict([]byte(read(t, "manifests/examples/busy-vms.yaml")), &pool); err != nil {
		t.Error(err)
	}
}
