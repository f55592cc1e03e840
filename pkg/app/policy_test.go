package app_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/file/schema"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// policyJudge holds policies to the built-in plugins and to the schema.
type policyJudge struct{ schema *jsonschema.Schema }

func newPolicyJudge(t *testing.T) policyJudge {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:policy", asJSONValue(t, schema.For(plugins.Builtin()))); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("urn:policy")
	if err != nil {
		t.Fatal(err)
	}
	return policyJudge{compiled}
}

func asJSONValue(t *testing.T, value any) any {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// accept wants no problem at all, and an effective policy that means the same when it is read back.
func (j policyJudge) accept(t *testing.T, p *policy.Policy, problems policy.Problems) {
	t.Helper()
	effective := func(p *policy.Policy, problems policy.Problems) []byte {
		t.Helper()
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		planner, problems := framework.NewPlanner(plugins.Builtin(), p)
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		data, err := yaml.Marshal(planner.Policy())
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	first := effective(p, problems)
	if second := effective(policy.Read("effective.yaml", first)); !bytes.Equal(first, second) {
		t.Errorf("the effective policy\n%s\nreads back as\n%s", first, second)
	}
	if err := j.schema.Validate(asJSONValue(t, p)); err != nil {
		t.Error(err)
	}
}

func TestEveryPolicyThatUpstreamShipsIsValid(t *testing.T) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/descheduler").Output()
	if err != nil {
		t.Fatal(err)
	}
	module, judge := strings.TrimSpace(string(out)), newPolicyJudge(t)
	for _, dir := range []string{"examples", "kubernetes"} {
		found := 0
		err := filepath.WalkDir(filepath.Join(module, dir), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			if bytes.Contains(data, []byte(policy.Kind)) {
				found++
				t.Run(entry.Name(), func(t *testing.T) {
					p, problems := policy.Read(path, data)
					judge.accept(t, p, problems)
				})
			}
			return err
		})
		if err != nil || found == 0 {
			t.Errorf("found %d policies under %s: %v", found, dir, err)
		}
	}
}

func TestEveryBuiltInProfileAssembles(t *testing.T) {
	judge := newPolicyJudge(t)
	for _, profile := range policy.BuiltIns() {
		if strings.HasPrefix(profile.Name, "EvictPodsWith") {
			continue
		}
		for name, options := range map[string]policy.Options{
			"alone": {Profiles: []string{profile.Name}},
			"with every option": {
				Profiles:      []string{profile.Name, "EvictPodsWithLocalStorage", "EvictPodsWithPVC"},
				PrometheusURL: "https://prometheus:9091", VMOptIn: true,
			},
		} {
			t.Run(profile.Name+" "+name, func(t *testing.T) {
				p, problems := options.Expand()
				judge.accept(t, p, problems)
			})
		}
	}
}

func TestEveryCustomizationAssembles(t *testing.T) {
	judge := newPolicyJudge(t)
	for customization, needsPrometheus := range map[string]bool{
		"podLifetime: 1h, thresholdPriority: 100, namespaces: {included: [web, team-*]}":    false,
		"devEnableEvictionsInBackground: true":                                              false,
		"thresholdPriorityClassName: gold, namespaces: {excluded: [db]}":                    false,
		"devLowNodeUtilizationThresholds: High, devHighNodeUtilizationThresholds: Moderate": false,
		"devDeviationThresholds: AsymmetricHigh, devEnableSoftTainter: false":               false,
		"devMigrationCooldown: 7h, devMigrationHistoryWindow: 1h":                           false,
		"devMaxMigrationCooldown: 1m":                                                       false,
		"devActualUtilizationProfile: PrometheusCPUUsage":                                   false,
		"devActualUtilizationProfile: PrometheusCPUCombined":                                false,
		"devActualUtilizationProfile: PrometheusCPUMemoryCombinedProfile":                   false,
		"devActualUtilizationProfile: PrometheusCPUPSIPressure":                             true,
		"devActualUtilizationProfile: PrometheusCPUPSIPressureByUtilization":                true,
		"devActualUtilizationProfile: PrometheusMemoryPSIPressure":                          true,
		"devActualUtilizationProfile: PrometheusIOPSIPressure":                              true,
		"devActualUtilizationProfile: 'query:node_load1'":                                   true,
	} {
		var options policy.Options
		if needsPrometheus {
			options.PrometheusURL = "https://prometheus:9091"
		}
		for _, profile := range []string{"KubeVirtRelieveAndMigrate", "LifecycleAndUtilization", "CompactAndScale"} {
			t.Run(profile+" "+customization, func(t *testing.T) {
				p, problems := options.Read("resource.yaml", []byte("{apiVersion: operator.openshift.io/v1, kind: KubeDescheduler, spec: "+
					"{profiles: ["+profile+"], evictionLimits: {node: 1}, profileCustomizations: {"+customization+"}}}"))
				judge.accept(t, p, problems)
			})
		}
	}
}

func TestThePoliciesInTheManualAreValid(t *testing.T) {
	example := regexp.MustCompile("(?s)```yaml\n(apiVersion: .*?)```")
	judge := newPolicyJudge(t)
	for _, page := range []string{"policy.md", "profiles.md"} {
		text, err := os.ReadFile(filepath.Join("../../docs", page))
		examples := example.FindAllSubmatch(text, -1)
		if len(examples) == 0 {
			t.Fatalf("no example in %s: %v", page, err)
		}
		for _, match := range examples {
			p, problems := policy.Read(page, match[1])
			judge.accept(t, p, problems)
		}
	}
}
