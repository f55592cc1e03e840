package snapshot_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

func written(t testing.TB, s *cluster.Snapshot) string {
	t.Helper()
	var out bytes.Buffer
	if err := snapshot.Write(&out, s, cluster.Needs{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func read(t testing.TB, text string) (*cluster.Snapshot, string) {
	t.Helper()
	s, notes, err := snapshot.Read(strings.NewReader(text), cluster.Needs{})
	if err != nil {
		t.Fatal(err)
	}
	return s, strings.Join(notes, "\n")
}

func contents(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// verdicts is all that a planner has to say about a snapshot: its plan, and its explanation of each pod.
func verdicts(t *testing.T, planner *framework.Planner, s *cluster.Snapshot) string {
	t.Helper()
	plan, err := planner.Plan(t.Context(), s)
	all := []any{plan}
	for _, pod := range cluster.NewView(s).Pods() {
		if err == nil {
			var explanations []framework.Explanation
			explanations, err = planner.Explain(t.Context(), s, pod.Namespace, pod.Name)
			all = append(all, explanations)
		}
	}
	var out strings.Builder
	if err != nil || report.WriteJSON(&out, all) != nil {
		t.Fatal(err)
	}
	return out.String()
}

// whole adds the objects of testdata/kubectl.yaml to a cluster as an API client would, with nothing dropped.
func whole(t *testing.T, c *frameworktest.Cluster) *cluster.Snapshot {
	t.Helper()
	var list struct{ Items []unstructured.Unstructured }
	if err := yaml.Unmarshal([]byte(contents(t, "testdata/kubectl.yaml")), &list); err != nil {
		t.Fatal(err)
	}
	s := &c.Snapshot
	for _, item := range list.Items {
		data, _ := item.MarshalJSON()
		switch item.GetKind() {
		case "Node":
			add(t, &s.Nodes, data)
		case "Pod":
			add(t, &s.Pods, data)
		case "Namespace":
			add(t, &s.Namespaces, data)
		case "PriorityClass":
			add(t, &s.PriorityClasses, data)
		case "PodDisruptionBudget":
			add(t, &s.Budgets, data)
		case "PersistentVolumeClaim":
			add(t, &s.Claims, data)
		case "PersistentVolume":
			add(t, &s.Volumes, data)
		case "VirtualMachineInstance":
			add(t, &s.VMIs, data)
		case "VirtualMachineInstanceMigration":
			add(t, &s.Migrations, data)
		case "KubeVirt":
			var resources []*kubevirtv1.KubeVirt
			add(t, &resources, data)
			s.KubeVirt.Resource = resources[0]
		default:
			s.Extra = map[cluster.Resource][]*unstructured.Unstructured{"secrets": {&item}}
		}
	}
	return s
}

func add[T any](t *testing.T, to *[]*T, data []byte) {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict(data, object); err != nil {
		t.Fatal(err)
	}
	*to = append(*to, object)
}

func TestNoSecretReachesAFile(t *testing.T) {
	text := contents(t, "testdata/kubectl.yaml")
	if planted := strings.Count(text, "s3cret"); planted < 20 {
		t.Fatalf("the sample holds only %d secrets", planted)
	}
	live := whole(t, frameworktest.NewCluster())
	fromKubectl, _ := read(t, text)
	for _, s := range []*cluster.Snapshot{live, fromKubectl} {
		for line := range strings.Lines(written(t, s)) {
			if strings.Contains(line, "s3cret") {
				t.Errorf("a secret was written: %s", line)
			}
		}
	}
	if len(live.Pods[0].Spec.Containers[0].Env) == 0 || live.Extra["secrets"][0].Object["stringData"] == nil {
		t.Error("writing changed the objects, which belong to a cache")
	}
}

func TestASavedClusterGetsTheSamePlanAndExplanations(t *testing.T) {
	c := reporttest.Cluster(4)
	c.AddMigration(c.AddVM("moving", "node-2"), "node-3")
	c.KubeVirt.CannotAim = "KubeVirt is too old"
	s := whole(t, c)
	saved, notes := read(t, written(t, s))
	if notes != "" {
		t.Errorf("a snapshot drew notes: %s", notes)
	}
	registry := plugins.Builtin().With(frameworktest.ProposeAll)
	for _, policy := range []string{reporttest.Policy, `
profiles:
  - name: all
    pluginConfig:
      - name: DefaultEvictor
        args: {nodeFit: true, minPodAge: 1h, priorityThreshold: {name: high}, podProtections: {extraEnabled: [PodsWithPVC]}}
    plugins: {deschedule: {enabled: [ProposeAll]}}`} {
		planner := frameworktest.Planner(t, registry, policy)
		want := verdicts(t, planner, s)
		for _, code := range []string{"VolumeOutOfReach", "HostPortTaken", "PodAntiAffinity", "UntoleratedTaint", "DisruptionBudget", "Cooldown", "CPUMismatch", "OptedOut", "InsufficientRoom"} {
			if !strings.Contains(want, `"`+code+`"`) {
				t.Errorf("the sample never meets %s, so it does not show that those fields are kept", code)
			}
		}
		if diff := cmp.Diff(want, verdicts(t, planner, saved)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestALargeClustersLoadComesBackWhole(t *testing.T) {
	s := &reporttest.Cluster(90).Snapshot
	s.Loads[0].Unknown = map[string]string{"node-91": "no sample"}
	s.Loads[0].Notes = []string{"a note"}
	s.Unreadable = map[cluster.Resource]string{cluster.Budgets: "forbidden"}
	saved, _ := read(t, written(t, s))
	if diff := cmp.Diff(s.Loads, saved.Loads) + cmp.Diff(s.Unreadable, saved.Unreadable); diff != "" {
		t.Error(diff)
	}
}

// The file was written by the first release. Never regenerate it: add another beside it.
func TestTheFirstReleasesSnapshotStillOpens(t *testing.T) {
	s, _ := read(t, contents(t, "testdata/v1alpha1.json"))
	view := cluster.NewView(s)
	load := view.Load(cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute})
	share, _ := load.Of(view.VM("default", "vm-1-1").Pod())
	got := []any{
		s.Time, len(s.Nodes), len(s.Pods), len(s.VMIs), len(s.Migrations), len(s.Budgets), len(s.Claims), len(s.Volumes), len(s.Extra["secrets"]),
		s.KubeVirt.Resource.Name, int(100 * load.Nodes["node-1"].CPU), share.CPU, view.Node("node-1").Allocatable(corev1.ResourceCPU),
	}
	want := []any{time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC), 5, 14, 12, 1, 1, 1, 1, 1, "kubevirt", 82, 1.0, int64(10000)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
