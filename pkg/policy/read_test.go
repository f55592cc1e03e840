package policy_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	header = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
	clean  = header + `maxNoOfPodsToEvictTotal: 5
evictionFailureEventNotification: true
profiles:
  - name: balance
    pluginConfig:
      - name: DefaultEvictor
        args:
          nodeFit: true
      - name: LowNodeUtilization
        args:
          thresholds:
            cpu: 20
    plugins:
      preevictionfilter:
        enabled:
          - DefaultEvictor
      balance:
        enabled:
          - LowNodeUtilization
`
	configMapHeader = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: policy}\ndata:\n  policy.yaml: |\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func indent(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
}

func flatten(text string) string {
	var flat strings.Builder
	for line := range strings.Lines(text) {
		flat.WriteString(strings.TrimLeft(line, " "))
	}
	return flat.String()
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func edit(text, from, to string) string {
	if !strings.Contains(text, from) {
		panic(fmt.Sprintf("no %q to replace", from))
	}
	return strings.Replace(text, from, to, 1)
}

// read reads a policy that must have no problem.
func read(t *testing.T, o policy.Options, text string) *policy.Policy {
	t.Helper()
	p, problems := o.Read("p.yaml", []byte(text))
	wantProblems(t, problems)
	return p
}

// wantProblems checks that each problem, written "error: ..." or "warning: ...", starts as wanted.
func wantProblems(t *testing.T, problems policy.Problems, want ...string) {
	t.Helper()
	var got []string
	for i, problem := range problems {
		text := map[policy.Severity]string{policy.Error: "error: ", policy.Warning: "warning: "}[problem.Severity] + problem.String()
		if i < len(want) && strings.HasPrefix(text, want[i]) {
			text = want[i]
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("problems (-want +got):\n%s\n%s", diff, strings.Join(got, "\n"))
	}
}

// wantSame compares two values by their YAML.
func wantSame(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(string(must(yaml.Marshal(want))), string(must(yaml.Marshal(got)))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func fromYAML(text string) json.RawMessage { return must(yaml.YAMLToJSON([]byte(text))) }

func savedForms() map[string]string {
	configMap := configMapHeader + indent(clean, "    ")
	return map[string]string{
		"clean":                   clean,
		"CRLF":                    strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":         "\ufeff" + clean,
		"UTF-16 LE":               inUTF16("\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), binary.LittleEndian),
		"UTF-16 BE":               inUTF16("\ufeff"+clean, binary.BigEndian),
		"UTF-16 without a mark":   inUTF16(clean, binary.LittleEndian),
		"Latin-1 in a comment":    "# caf\xe9\n" + clean,
		"document markers":        "# ours\n---\n" + clean + "---\n",
		"indented as a whole":     indent(clean, "    "),
		"no final newline":        strings.TrimSuffix(clean, "\n"),
		"JSON":                    string(fromYAML(clean)),
		"JSON with tabs":          "\ufeff" + string(must(json.MarshalIndent(fromYAML(clean), "", "\t"))),
		"JSON with escapes":       edit(string(fromYAML(clean)), "descheduler/", `\u0064escheduler\/`),
		"JSON with a late colon":  edit(string(fromYAML(clean)), `"kind":`, "\"kind\"\n\t:"),
		"joined files":            "\ufeffkind: Namespace\n---\n\ufeff" + clean,
		"preEvictionFilter":       edit(clean, "preevictionfilter", "preEvictionFilter"),
		"yes for true":            edit(clean, "Notification: true", "Notification: yes"),
		"5.0 for 5":               edit(clean, ": 5", ": 5.0"),
		"5.0 in JSON":             edit(string(fromYAML(clean)), ":5", ":5.0"),
		"a key with no value":     clean + "nodeSelector:\n",
		"anchors":                 edit(edit(clean, "name: DefaultEvictor", "name: &e DefaultEvictor"), "- DefaultEvictor", "- *e"),
		"merges":                  edit(clean, "cpu: 20", "<<: [{cpu: 20}, {cpu: 99}]"),
		"an overridden merge":     edit(clean, "cpu: 20", "{cpu: 20, <<: {cpu: 99}}"),
		"ConfigMap":               configMap,
		"ConfigMap as JSON":       string(fromYAML(configMap)),
		"ConfigMap, another key":  edit(configMap, "  policy.yaml", "  notes: hello\n  rules"),
		"List":                    `{"kind": "List", "items": [` + string(fromYAML(configMap)) + `]}`,
		"rendered chart":          "kind: ServiceAccount\n---\n" + configMap + "---\nkind: Deployment\n",
		"beside another resource": "kind: Namespace\n---\n" + clean,
	}
}

func TestAPolicySavedInAnyOrdinaryWayReadsTheSame(t *testing.T) {
	for name, text := range savedForms() {
		t.Run(name, func(t *testing.T) { wantSame(t, read(t, policy.Options{}, text), fromYAML(clean)) })
	}
}

func TestJSONKeepsItsTextAndItsLines(t *testing.T) {
	p, problems := policy.Read("p.yaml", []byte(`{"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy",
	"profiles": [{"name": "\ud83d\ude00 \"a\": \\ `+"\u2028\x7f"+`"}],
	"zzz": 1}`))
	wantProblems(t, problems, `warning: p.yaml:3: unknown field "zzz"`)
	if got, want := p.Profiles[0].Name, "\U0001f600 \"a\": \\ \u2028\x7f"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFileThatCannotBeReadGetsAMessageThatNamesTheCause(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"tabs":                  {strings.ReplaceAll(clean, "  ", "\t"), "p.yaml:6: indented with a tab"},
		"one tab":               {edit(clean, "          nodeFit", "        \tnodeFit"), "p.yaml:10: indented with a tab"},
		"lost indentation":      {flatten(clean), "p.yaml:10: not valid YAML: did not find expected key; no line is indented"},
		"flat yet valid YAML":   {flatten(header + "profiles:\n- name: a\n  plugins:\n    balance:\n      enabled: [X]\n"), "p.yaml:5: no line is indented"},
		"flat ConfigMap":        {flatten(configMapHeader + clean), "p.yaml:15: not valid YAML: did not find expected key; no line is indented"},
		"flat KubeDescheduler":  {flatten(resource), "p.yaml:5: no line is indented"},
		"non-breaking spaces":   {strings.ReplaceAll(clean, "  ", "\u00a0 "), "p.yaml:6: indented with a non-breaking"},
		"a special space":       {edit(clean, "Total: 5", "Total:\u00a05"), "p.yaml:3: a non-breaking or other special space follows the colon"},
		"JSON with a comment":   {"{\n  // note: ours\n  \"kind\": \"DeschedulerPolicy\"\n}", "p.yaml:2: JSON has no comments"},
		"code fence":            {"```yaml\n" + clean + "```\n", "p.yaml:1: a Markdown code fence"},
		"template":              {edit(clean, ": 5", ": {{ .Values.total }}"), "p.yaml:3: a key must be plain text; if this is a template"},
		"merge conflict":        {clean + "<<<<<<< HEAD\na: 1\n", "p.yaml:22: an unresolved merge conflict"},
		"JSON trailing comma":   {"{\n\"kind\": \"DeschedulerPolicy\",,\n}", "p.yaml:2: not valid JSON"},
		"negation read as tag":  {clean + "nodeSelector: !spot\n", `p.yaml:22: YAML reads "!spot" as a tag; put the value in quotes`},
		"Latin-1 in a value":    {edit(clean, "name: balance", "name: caf\xe9"), "p.yaml:6: \"caf\ufffd\" is not UTF-8"},
		"binary":                {"\x1f\x8b\x08\x00\x00", "p.yaml: not a text file"},
		"empty":                 {"# nothing\n---\n", "p.yaml: the file is empty"},
		"another kind":          {"apiVersion: apps/v1\nkind: Deployment\n", `p.yaml:1: the kind "Deployment" is not a policy`},
		"ConfigMap without one": {"kind: ConfigMap\ndata: {a: b}\n", "p.yaml:1: the ConfigMap holds no policy"},
		"ConfigMap without |":   {edit(configMapHeader, " |", "") + indent(clean, "    "), `p.yaml:5: a ConfigMap holds text; write "policy.yaml: |"`},
		"no apiVersion":         {edit(clean, "apiVersion: descheduler/v1alpha2\n", ""), "p.yaml:1: apiVersion: is missing"},
		"v1alpha1":              {"apiVersion: descheduler/v1alpha1\nstrategies: {}\n", "p.yaml:1: apiVersion: descheduler/v1alpha1 is no longer read"},
		"a later version":       {edit(clean, "v1alpha2", "v2"), `p.yaml:1: apiVersion: must be descheduler/v1alpha2, not "descheduler/v2"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, problems := policy.Read("p.yaml", []byte(c.text))
			wantProblems(t, problems, "error: "+c.want)
		})
	}
}

func TestInputForHelmIsToldToBeRendered(t *testing.T) {
	for _, text := range []string{
		"deschedulerPolicy:\n" + indent(strings.TrimPrefix(clean, header), "  "),
		"kind: Deployment\ndeschedulingInterval: 5m\n",
		"descheduler:\n  schedule: '*/2 * * * *'\n",
		"dryRun: false\nprofiles: [KubeVirtRelieveAndMigrate]\n",
		"policy:\n" + indent(clean, "  "),
		"apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec: {values: {}}\n",
		"apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {source: {helm: {}}}\n",
	} {
		_, problems := policy.Read("p.yaml", []byte(text))
		wantProblems(t, problems, "error: p.yaml:1: this is input for Helm, not a policy; render the chart with helm template")
	}
	_, problems := policy.Read("p.yaml", []byte(strings.TrimPrefix(clean, header)))
	wantProblems(t, problems, "error: p.yaml:1: apiVersion: is missing", "warning: p.yaml:1: kind: is missing")
}

func TestOldStrategiesAloneAreSaidToRunNothing(t *testing.T) {
	_, problems := policy.Read("p.yaml", []byte(header+"strategies: {}\n"))
	if text := fmt.Sprint(problems); !strings.Contains(text, "is ignored, here as upstream; with no profiles, nothing runs") {
		t.Error(text)
	}
}

func TestWhatUpstreamIgnoresWarnsAndStillLoads(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a misspelled key": {clean + "maxNoOfPodsToEvictPerNod: 1\n",
			`p.yaml:22: unknown field "maxNoOfPodsToEvictPerNod" (did you mean "maxNoOfPodsToEvictPerNode"?)`},
		"a key in the wrong case": {clean + "NodeSelector: a=b\n", `p.yaml:22: unknown field "NodeSelector" (did you mean "nodeSelector"?)`},
		"a key too deep": {clean + "    gracePeriodSeconds: 1\n",
			`p.yaml:22: profiles[0]: unknown field "gracePeriodSeconds" (it belongs at the top level`},
		"a key too shallow": {clean + "    filter: {}\n", `p.yaml:22: profiles[0]: unknown field "filter" (it belongs under profiles[].plugins`},
		"a key unlike any":  {clean + "        xyz: 1\n", `p.yaml:22: profiles[0].plugins.balance: unknown field "xyz" (the fields here are enabled, disabled)`},
		"a key in a ConfigMap": {configMapHeader + indent(clean+"profile: 1\n", "    "),
			`p.yaml:27: unknown field "profile" (did you mean "profiles"?)`},
		"a repeated key": {edit(clean, "maxNoOf", "maxNoOfPodsToEvictTotal: 9\nmaxNoOf"),
			`p.yaml:4: "maxNoOfPodsToEvictTotal" is given twice, so the one on line 3 is ignored`},
		"both spellings": {clean + "      preEvictionFilter: {enabled: [X]}\n",
			`p.yaml:22: profiles[0].plugins: "preEvictionFilter" is ignored, because "preevictionfilter" is given too`},
		"old strategies": {clean + "strategies: {RemoveDuplicates: {enabled: true}}\n",
			`p.yaml:22: "strategies" is from descheduler/v1alpha1 and is ignored, here as upstream; only the profiles run: balance`},
		"a second policy":         {clean + "---\n" + header, "p.yaml:23: this document is ignored, because the one on line 1 is the policy"},
		"a stray marker":          {clean + "---\nnodeSelector: a=b\n", "p.yaml:23: this document is ignored"},
		"a negative grace period": {clean + "gracePeriodSeconds: -1\n", "p.yaml:22: gracePeriodSeconds: must not be negative"},
	} {
		t.Run(name, func(t *testing.T) {
			p, problems := policy.Read("p.yaml", []byte(c.text))
			wantProblems(t, problems, "warning: "+c.want)
			if err := problems.Err(); err != nil {
				t.Error(err)
			}
			wantSame(t, p, fromYAML(clean))
		})
	}
}

func TestEveryProblemIsListedOnceInTheOrderOfTheFile(t *testing.T) {
	p, problems := policy.Read("p.yaml", []byte(header+`nodeSelector: {pool: vms}
maxNoOfPodsToEvictTotal: -1
maxNoOfPodsToEvictPerNode: "2"
metricsCollector: {enabled: true}
metricsProviders:
  - source: KubernetesMetrics
  - source: prometheus
  - source: Prometheus
    prometheus:
      url: admin:hunter2@prometheus:9090
      authToken: {secretReference: {name: token}}
      tls: {certFile: c.pem}
      headers: {"X Tenant": a}
      timeout: 30
  - source: Prometheus
profiles:
  - name: a
    nodeSelector: "a in b"
    plugins: {balance: {enabled: RemoveDuplicates}}
  - name: a
  - dryRun: "true"
`))
	wantProblems(t, problems,
		"error: p.yaml:3: nodeSelector: must be text, not a map; this selector is written on one line",
		"error: p.yaml:4: maxNoOfPodsToEvictTotal: must be a whole number, 0 or more, not -1",
		`error: p.yaml:5: maxNoOfPodsToEvictPerNode: must be a whole number, 0 or more, not the text "2"; remove the quotes`,
		"error: p.yaml:6: metricsCollector: repeats the KubernetesMetrics provider",
		`warning: p.yaml:9: metricsProviders[1].source: must be KubernetesMetrics or Prometheus, not "prometheus" (did you mean "Prometheus"?)`,
		"error: p.yaml:12: metricsProviders[2].prometheus.url: must be an address that starts with http",
		"error: p.yaml:13: metricsProviders[2].prometheus.authToken.secretReference: needs both namespace and name",
		"error: p.yaml:14: metricsProviders[2].prometheus.tls: a client certificate needs both",
		"error: p.yaml:15: metricsProviders[2].prometheus.headers[X Tenant]: is not a valid HTTP header",
		"error: p.yaml:16: metricsProviders[2].prometheus.timeout: must be a duration such as 90s",
		"error: p.yaml:17: metricsProviders[3].source: Prometheus is listed twice",
		"error: p.yaml:20: profiles[0].nodeSelector: must be a label selector",
		`error: p.yaml:21: profiles[0].plugins.balance.enabled: must be a list, not the text "RemoveDuplicates"; write [RemoveDuplicates]`,
		`warning: p.yaml:22: profiles[1].name: an earlier profile is named "a" too`,
		`error: p.yaml:23: profiles[2].dryRun: must be true or false, not the text "true"; remove the quotes`,
		"warning: p.yaml:23: profiles[2].name: a profile needs a name",
	)
	if len(p.Profiles) != 3 {
		t.Errorf("got %d profiles, want all 3, so that their plugins are checked too", len(p.Profiles))
	}
	if text := problems.Err().Error(); strings.Contains(text, "hunter2") || strings.Count(text, "\n")+1 != 13 {
		t.Errorf("want the 13 errors, and no password:\n%s", text)
	}
}

func TestASecretInTheWrongPlaceIsNotRepeated(t *testing.T) {
	for _, server := range []string{`authToken: hunter2`, `authToken: {secretReference: hunter2}`, `headers: "Authorization: hunter2"`, `headers: {Authorization: 9999999}`} {
		_, problems := policy.Read("p.yaml", []byte(clean+"metricsProviders: [{source: Prometheus, prometheus: {url: http://p, "+server+"}}]"))
		if text := fmt.Sprint(problems); problems.Err() == nil || strings.Contains(text, "hunter2") || strings.Contains(text, "9999999") {
			t.Errorf("%s: want an error without the value, got %s", server, text)
		}
	}
}
