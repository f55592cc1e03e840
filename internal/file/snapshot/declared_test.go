package snapshot_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const declaredSample = `kind: List
apiVersion: v1
items:
- {apiVersion: v1, kind: Node, metadata: {name: a}, status: {conditions: [{type: Ready, status: "True"}]}}
- {apiVersion: v1, kind: Node, metadata: {name: b}, status: {conditions: [{type: Ready, status: "True"}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: web, annotations: {example.com/pinned: "yes", other.example/x: s3cret}}, spec: {nodeName: a}}
- apiVersion: example.com/v1
  kind: Freeze
  metadata: {name: now, annotations: {kubectl.kubernetes.io/last-applied-configuration: s3cret}}
  spec: {active: true}
- {apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {example.com/pinned: s3cret}}, data: {key: s3cret}}
`

var (
	pinned  = cluster.Needs{Annotations: []string{"example.com/pinned"}}
	freezes = cluster.Needs{Resources: []schema.GroupVersionResource{{Group: "example.com", Version: "v1", Resource: "freezes"}}}
	secrets = cluster.Needs{Annotations: pinned.Annotations, Resources: []schema.GroupVersionResource{{Version: "v1", Resource: "secrets"}}}
)

// declarer holds a pod for its annotation, or for an active Freeze.
type declarer cluster.Needs

func (d declarer) Needs() cluster.Needs { return cluster.Needs(d) }

func (declarer) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	held := pod.Annotations["example.com/pinned"] != ""
	for _, freeze := range c.View().Snapshot().Extra["freezes.example.com"] {
		held = held || freeze.Object["spec"] != nil
	}
	if held {
		return []cluster.Reason{cluster.Because("Held", "it is held")}
	}
	return nil
}

func resaved(t *testing.T, text string, needs cluster.Needs, change func(*cluster.Snapshot)) string {
	t.Helper()
	s, _, err := snapshot.Read(strings.NewReader(text), needs)
	if err != nil {
		t.Fatal(err)
	}
	change(s)
	var out strings.Builder
	if err := snapshot.Write(&out, s, needs); err != nil || strings.Contains(out.String(), "s3cret") {
		t.Fatalf("got %v, and wrote\n%s", err, &out)
	}
	return out.String()
}

func TestAFileKeepsWhatPluginsDeclareOrTheyFailClosed(t *testing.T) {
	savedFor := func(text string, needs cluster.Needs) string {
		return resaved(t, text, needs, func(*cluster.Snapshot) {})
	}
	plain := savedFor(declaredSample, cluster.Needs{})
	unlisted := func(text string) string { return strings.Replace(text, `"declared"`, `"ignored"`, 1) }
	for name, test := range map[string]struct {
		file  string
		needs cluster.Needs
		want  cluster.Code
	}{
		"kubectl's annotation":             {declaredSample, pinned, "Held"},
		"kubectl's resource":               {declaredSample, freezes, "Held"},
		"a saved annotation":               {savedFor(declaredSample, pinned), pinned, "Held"},
		"a saved resource":                 {savedFor(declaredSample, freezes), freezes, "Held"},
		"an annotation written by hand":    {unlisted(savedFor(declaredSample, pinned)), pinned, "Held"},
		"a resource written by hand":       {unlisted(savedFor(declaredSample, freezes)), freezes, "Held"},
		"an annotation that no pod had":    {resaved(t, declaredSample, pinned, func(s *cluster.Snapshot) { s.Pods[0].Annotations = nil }), pinned, ""},
		"a kind that had no objects":       {resaved(t, declaredSample, freezes, func(s *cluster.Snapshot) { s.Extra["freezes.example.com"] = nil }), freezes, ""},
		"an annotation that was left out":  {plain, pinned, "PluginFailed"},
		"a resource that was left out":     {plain, freezes, "PluginFailed"},
		"saving again restores no key":     {savedFor(plain, pinned), pinned, "PluginFailed"},
		"saving again restores no spec":    {savedFor(plain, freezes), freezes, "PluginFailed"},
		"a kind that kubectl wasn't asked": {strings.Replace(declaredSample, "Freeze", "Thaw", 1), freezes, "PluginFailed"},
		"secrets":                          {savedFor(declaredSample, secrets), secrets, "PluginFailed"},
	} {
		t.Run(name, func(t *testing.T) {
			s, notes, err := snapshot.Read(strings.NewReader(test.file), test.needs)
			if err != nil {
				t.Fatal(err)
			}
			filter := framework.Define("Declarer", func(struct{}) (declarer, error) { return declarer(test.needs), nil }).ByDefault()
			plan, err := ft.Planner(t, framework.Registry{filter, ft.ProposeAll}, "profiles: [{name: p, plugins: {deschedule: {enabled: [ProposeAll]}}}]").Plan(t.Context(), s)
			if err != nil {
				t.Fatal(err)
			}
			if test.want == "" {
				ft.Result{Plan: plan}.WantMoved(t, "web")
			} else {
				ft.Result{Plan: plan}.WantStay(t, "web", test.want)
			}
			if noted := strings.Contains(strings.Join(notes, ""), "lets nothing move"); noted != (test.want == "PluginFailed") {
				t.Errorf("the notes are %q", notes)
			}
		})
	}
}
