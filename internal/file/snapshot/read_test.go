package snapshot_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

const (
	// aSnapshot lacks its lists and its closing brace.
	aSnapshot = `{"apiVersion":"evenkeel.io/v1alpha1","kind":"Snapshot","time":"2026-01-05T12:00:00Z",`
	aNode     = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n"}}`
	aPod      = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":{"nodeName":"n"}}`
)

func TestKubectlsOutputReadsTheSameInEveryShape(t *testing.T) {
	first, _ := read(t, aNode+aPod)
	for _, text := range []string{
		`{"apiVersion":"v1","items":[` + aNode + "," + aPod + `],"kind":"List"}`,
		"[" + aPod + "," + aNode + "," + aPod + "]",
		"---\n" + aNode + "\n---\n" + aPod + "\n",
		`{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"n"}}]}` + aPod,
		"apiVersion: v1\nitems:\n- " + aNode + "\nkind: List\napiVersion: v1\nitems:\n- " + aPod + "\nkind: List\napiVersion: v1\nitems: []\nkind: List\n",
	} {
		s, _ := read(t, text)
		if diff := cmp.Diff(written(t, first), written(t, s)); diff != "" {
			t.Errorf("%s\n%s", text, diff)
		}
	}
}

func TestASnapshotMayBeTurnedIntoYAML(t *testing.T) {
	text := contents(t, "testdata/v1alpha1.json")
	inYAML, err := yaml.JSONToYAML([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	want, _ := read(t, text)
	got, _ := read(t, string(inYAML))
	if diff := cmp.Diff(written(t, want), written(t, got)); diff != "" {
		t.Error(diff)
	}
}

func TestKubectlsOutputIsDatedByItsNewestTimestamp(t *testing.T) {
	s, notes := read(t, contents(t, "testdata/kubectl.yaml"))
	if got := s.Time.Format(time.RFC3339); got != "2026-01-05T11:59:00Z" || !strings.Contains(notes, got) || strings.Contains(notes, "holds no") {
		t.Errorf("the time is %s, and the notes are %q", got, notes)
	}
}

func TestWhatAFileLacksIsSaidAndKeepsWorkloadsWhereTheyAre(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddVM("vm", "a")
	c.AddPod("web", "a")
	var dump string
	for line := range strings.Lines(written(t, &c.Snapshot)) {
		if strings.Contains(line, `"kind":"Node"`) || strings.Contains(line, `"v1","kind":"Pod"`) {
			dump += strings.TrimRight(line, ",]\n")
		}
	}
	s, notes := read(t, dump)
	for _, want := range []string{
		"holds no namespaces, priorityclasses, virtualmachineinstances, kubevirts, so",
		"holds no poddisruptionbudgets, virtualmachineinstancemigrations; if",
	} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
	result := (&frameworktest.Cluster{Snapshot: *s}).Run(t, frameworktest.ProposeAll, "")
	result.WantMoved(t, "web")
	result.WantStay(t, "virt-launcher-vm", "Unreadable")
}

func TestPodsWithoutUIDsAreNotTakenForOneWorkload(t *testing.T) {
	s, _ := read(t, aNode+aPod+strings.ReplaceAll(aPod, `"p"`, `"q"`))
	if pods := cluster.NewView(s).Pod("default", "p").Workload().Pods; len(pods) != 1 {
		t.Errorf("the workload has %d pods", len(pods))
	}
}

var badFiles = map[string]string{
	"":                                   "holds no nodes",
	aNode:                                "holds no pods",
	"NAME READY\nweb 1/1":                "kubectl needs -o yaml",
	"a: b":                               "a document has no kind",
	"apiVersion: v1\nitems:\n- " + aNode: "cut short",
	`{"kind":"List","items":[null]}`:     "not a Kubernetes object",
	`{"kind":"List","apiVersion":"v1","items":[{"metadata":{"name":"x"}}]}`:                                                   "has no kind",
	`{"apiVersion":"v1","kind":"Pod"}`:                                                                                        "has no metadata.name",
	`{"apiVersion":"evenkeel.io/v1alpha1","kind":"Plan"}`:                                                                     "this is a Plan",
	`{"apiVersion":"evenkeel.io/v2","kind":"Snapshot"}`:                                                                       "use a newer one",
	`{"apiVersion":"evenkeel.io/v1alpha1","kind":"Snapshot"}`:                                                                 "has no time",
	`{"apiVersion":"evenkeel.io/v1alpha1","kind":"Snapshot","time":"2026-01-05 12:00"}`:                                       "is not a time such as",
	aSnapshot + `"loads":[{"nodes":{"n":{"cpu":80}}}]}`:                                                                       "readings run from 0 to 1",
	aSnapshot + `"loads":[{"nodes":{"n":{"cpu":null}}}]}`:                                                                     `node "n" has a reading that is null`,
	aSnapshot + `"loads":[{"nodes":{"n":null}}]}`:                                                                             `node "n" has a reading that is null`,
	aSnapshot + `"loads":[{"nodes":{"n":{"past":[{"value":null}]}}}]}`:                                                        `node "n" has a reading that is null`,
	"apiVersion: evenkeel.io/v1alpha1\nkind: Snapshot\ntime: 2026-01-05T12:00:00Z\nloads:\n- vms:\n    a/b:\n      memory:\n": `VM "a/b" has a reading that is null`,
	strings.Replace(aNode, "Node", "NODE", 1):                                                                                 `did you mean "Node" in "v1"?`,
	strings.Replace(aNode, "Node", "Node.", 1):                                                                                `"Node." is not the name of a kind`,
	strings.Replace(aNode, "Node", "PodDisruptionBudget", 1):                                                                  `did you mean "PodDisruptionBudget" in "policy/v1"?`,
	strings.Replace(aPod, `"n"`, `7`, 1):                                                                                      `Pod "p": spec.nodeName cannot be this number; it must be text`,
	strings.Replace(aPod, `"nodeName":"n"`, `"overhead":{"cpu":"1e-999999999"}`, 1):                                           "is not a quantity",
	strings.Replace(aPod, `"nodeName":"n"`, `"overhead":{"cpu":1e300}`, 1):                                                    "is not a quantity",
	strings.Replace(aPod, `"nodeName":"n"`, `"volumes":[{"emptyDir":{"medium":true}}]`, 1):                                    "spec.volumes.emptyDir.medium cannot be",
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for text, want := range badFiles {
		if _, _, err := snapshot.Read(strings.NewReader(text), cluster.Needs{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAFileThatWouldDecodeToFarMoreThanItsSizeIsRefusedUndecoded(t *testing.T) {
	pod := func(container string, count int) string {
		return strings.Replace(aPod, `"nodeName":"n"`, `"containers":[`+strings.Repeat(container+",", count)+"{}]", 1)
	}
	// Decoding would find this pod's fault first.
	undecodable := strings.Replace(aPod, `"n"`, `7`, 1)
	for text, want := range map[string]string{
		strings.Repeat(pod("{}", 40_000), 10):          "more than 250000 maps",
		strings.Repeat(pod("null", 40_000), 10):        "more than 250000 maps",
		"[" + strings.Repeat("{},", 1_000_000) + "{}]": "more than 1000000 objects",
		pod("0", 300_000):                              "more than 262144 lines or values",
	} {
		if _, _, err := snapshot.Read(strings.NewReader(undecodable+text), cluster.Needs{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.90s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheLastCopyOfAnObjectCountsWhateverTheirSizes(t *testing.T) {
	small := func(node string) string { return strings.Replace(aPod, `"n"`, `"`+node+`"`, 1) }
	large := func(node string) string {
		return strings.Replace(small(node), `"spec":{`, `"spec":{"hostname":"`+strings.Repeat("x", 1000)+`",`, 1)
	}
	for _, text := range []string{small("first") + large("last"), large("first") + small("last")} {
		s, _, err := snapshot.Read(strings.NewReader(aNode+text), cluster.Needs{})
		if err != nil {
			t.Fatal(err)
		}
		if len(s.Pods) != 1 || s.Pods[0].Spec.NodeName != "last" {
			t.Errorf("%.90s: got %v, want the one pod on the node of its last copy", text, s.Pods)
		}
	}
}

func TestAFileThatOutgrowsTheMemoryLimitIsRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(150 << 20))
	// The label keeps it within the limit on maps, and its containers decode to 200 MiB.
	pod := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p%d","labels":{"a":%q}},"spec":{"containers":[%s{}]}}`
	var text bytes.Buffer
	for i := range 25 {
		fmt.Fprintf(&text, pod, i, strings.Repeat("x", 200_000), strings.Repeat("{},", 20_000))
	}
	if _, _, err := snapshot.Read(&text, cluster.Needs{}); err == nil || !strings.Contains(err.Error(), "more than 100 MiB of memory") {
		t.Errorf("got %v, want the limit on memory", err)
	}
}

func TestAnotherPolicyUsesTheSavedReadings(t *testing.T) {
	for _, args := range []string{"CPUUsage, window: 5m}", "CPUUsage}\n          sustainedFor: 10m"} {
		planner := frameworktest.Planner(t, plugins.Builtin(), strings.Replace(reporttest.Policy, "CPUUsage}", args, 1))
		c := reporttest.Cluster(3)
		c.Plan(t, planner).WantMoved(t)
		notes := snapshot.Adapt(&c.Snapshot, planner.Needs())
		if moved := c.Plan(t, planner).Moved(); len(moved) != 2 || len(notes) != 1 || !strings.Contains(notes[0], "over 1m0s with 0s, are used instead") {
			t.Errorf("with %q, moved %v with the notes %q", args, moved, notes)
		}
	}
}

func TestAPolicySeesNoMoreHistoryThanItAskedFor(t *testing.T) {
	c := reporttest.Cluster(1)
	load := c.Loads[0]
	wanted, node := load.Request, load.Nodes["node-1"]
	for ago := 10; ago > 0; ago-- {
		node.Past = append(node.Past, cluster.Reading{Time: c.Time.Add(-time.Duration(ago) * time.Minute)})
	}
	load.Nodes["node-1"], load.Request.Lookback, wanted.Lookback = node, 10*time.Minute, 2*time.Minute
	snapshot.Adapt(&c.Snapshot, cluster.Needs{Loads: []cluster.LoadRequest{wanted}})
	if diff := cmp.Diff(node.Past[8:], cluster.NewView(&c.Snapshot).Load(wanted).Nodes["node-1"].Past); diff != "" {
		t.Error(diff)
	}
}

func TestReadingsOfOtherSeriesAreNotMadeUp(t *testing.T) {
	s := &reporttest.Cluster(2).Snapshot
	notes := snapshot.Adapt(s, cluster.Needs{
		Loads: []cluster.LoadRequest{{Source: cluster.KubernetesMetrics, Window: time.Minute}, {Source: cluster.Prometheus, Window: time.Minute, Query: "up"}},
	})
	if len(notes) != 2 || len(s.Loads) != 1 {
		t.Errorf("%d loads, notes %q", len(s.Loads), notes)
	}
}

func TestNothingMovesToANodeThatIsCordonedInThought(t *testing.T) {
	c := reporttest.Cluster(3)
	original := c.Node("node-2")
	if err := snapshot.Cordon(&c.Snapshot, []string{"node-2"}); err != nil {
		t.Fatal(err)
	}
	moves := c.Plan(t, frameworktest.Planner(t, plugins.Builtin(), reporttest.Policy)).Moves
	if len(moves) == 0 || moves[0].To != "node-3" || moves[len(moves)-1].To != "node-3" || original.Spec.Unschedulable {
		t.Errorf("moves: %+v; the original node's spec: %+v", moves, original.Spec)
	}
}

// FuzzRead checks that whatever is read can be planned on, and written and read again.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{contents(f, "testdata/kubectl.yaml"), contents(f, "testdata/v1alpha1.json"), aNode + aPod} {
		f.Add([]byte(seed))
	}
	for text := range badFiles {
		f.Add([]byte(text))
	}
	planner := frameworktest.Planner(f, plugins.Builtin(), reporttest.Policy)
	f.Fuzz(func(t *testing.T, data []byte) {
		s, _, err := snapshot.Read(bytes.NewReader(data), cluster.Needs{})
		if err != nil || snapshot.Write(io.Discard, s, cluster.Needs{}) != nil {
			return
		}
		again, _ := read(t, written(t, s))
		if !slices.Equal([]int{len(s.Nodes), len(s.Pods), len(s.VMIs)}, []int{len(again.Nodes), len(again.Pods), len(again.VMIs)}) {
			t.Error("objects were lost")
		}
		snapshot.Adapt(s, planner.Needs())
		(&frameworktest.Cluster{Snapshot: *s}).Plan(t, planner)
	})
}
