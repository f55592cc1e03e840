package report_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func plannedWith(t *testing.T, c *ft.Cluster, pluginSets string) report.Explainer {
	t.Helper()
	planner := ft.Planner(t, plugins.Builtin(),
		"profiles: [{name: p, pluginConfig: [{name: DefaultEvictor, args: {evictLocalStoragePods: true}}], plugins: {"+pluginSets+"}}]")
	view := cluster.NewView(&c.Snapshot)
	return report.Explainer{Planner: planner, View: view, Plan: report.NewPlan(view, c.Plan(t, planner).Plan)}
}

func wantText(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("want %s in:\n%s", pattern, text)
	}
}

func TestARuleThatStaysBrokenIsListedOnceWithWhy(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddVM("db", "a").VMI.Spec.NodeSelector = map[string]string{"licensed": "oracle"}
	text := printed(t, plannedWith(t, c, "deschedule: {enabled: [AffinityRules]}"), report.Terminal{})
	wantText(t, text, `Rules that stay broken:\n  vm default/db +RequiredRuleBroken .*licensed=oracle.*\n +No\w+ .*\n$`)
}

func TestAPendingVMIsExplainedByWhatKeepsItFromEachNode(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddVM("small", "a", ft.Requesting("1", "30Gi"))
	c.AddVM("other", "b", ft.Requesting("1", "40Gi"))
	large := c.AddVM("large", "", ft.Requesting("1", "80Gi"))
	large.VMI.Status.Phase = kubevirtv1.Scheduling
	large.Pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}}

	wantText(t, printed(t, plannedWith(t, c, ""), report.Terminal{}, vm("large")), `(?s)for lack of room on a, b.*  a +InsufficientRoom.*NoRoom +Add the profile`)
	x := plannedWith(t, c, "balance: {enabled: [MakeRoom]}")
	wantText(t, printed(t, x, report.Terminal{}, vm("large")), `MakeRoom says: this plan's moves off a make room for it`)
	wantText(t, printed(t, x, report.Terminal{}), `Pending for lack of room:\n  vm default/large +MakingRoom .*\n$`)
}

func TestASavedMoveKeepsItsRankItsGroupAndWhetherItOnlyRestarts(t *testing.T) {
	c := ft.NewCluster("a")
	want := framework.PlannedMove{MoveRef: cluster.MoveRef{Namespace: "default", Pod: "web", Restart: true}, Rank: framework.Contention, With: "default/db"}
	plan := report.NewPlan(cluster.NewView(&c.Snapshot), &framework.Plan{Moves: []framework.PlannedMove{want}})
	if err := plan.Seal(&policy.Policy{}); err != nil {
		t.Fatal(err)
	}
	read, err := report.ReadPlan(strings.NewReader(inJSON(t, plan)))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, read.Moves[0].Planned()); diff != "" {
		t.Error(diff)
	}
}

func TestAnEvacuationsTimeFollowsTheRateAndTheLimits(t *testing.T) {
	migratedIn := func(seconds time.Duration) func(*ft.Cluster, *policy.Policy) {
		return func(c *ft.Cluster, _ *policy.Policy) {
			c.VMIs[0].Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
				Completed: true, StartTimestamp: new(metav1.NewTime(c.Time.Add(-seconds * time.Second))), EndTimestamp: new(metav1.NewTime(c.Time)),
			}
		}
	}
	for want, edit := range map[string]func(*ft.Cluster, *policy.Policy){
		"100s, 2 at a time, 256 MiB/s assumed":    func(*ft.Cluster, *policy.Policy) {},
		"150s, 1 at a time, 256 MiB/s assumed":    func(_ *ft.Cluster, p *policy.Policy) { p.MaxNoOfPodsToEvictTotal = new(uint(1)) },
		"40s, 2 at a time, 1024 MiB/s migrations": migratedIn(10),
		"340s, 2 at a time, 64 MiB/s bandwidthPerMigration": func(c *ft.Cluster, _ *policy.Policy) {
			c.KubeVirt.Resource = &kubevirtv1.KubeVirt{}
			c.KubeVirt.Resource.Spec.Configuration.MigrationConfiguration = &kubevirtv1.MigrationConfiguration{BandwidthPerMigration: new(resource.MustParse("64Mi"))}
		},
	} {
		c, limits := ft.NewCluster("a", "b"), &policy.Policy{}
		var moves []report.Move
		for i := range 3 {
			launcher := c.AddVM(fmt.Sprint("vm", i), "a", ft.Requesting("1", "10Gi")).Pod
			moves = append(moves, report.Move{Workload: report.Workload{Namespace: launcher.Namespace}, Pod: launcher.Name, From: "a"})
		}
		c.AddPod("web", "a")
		c.AddPod("agent", "a", ft.OwnedBy("DaemonSet", "agent"))
		edit(c, limits)
		e := report.NewEvacuation(cluster.NewView(&c.Snapshot), []string{"a"}, moves, limits)
		got := fmt.Sprintf("%ds, %d at a time, %d MiB/s %s", e.Seconds, e.AtATime, e.BytesPerSecond>>20, e.RateFrom)
		if got != want || e.Pods != 1 || !slices.Equal(e.Nodes, []string{"a"}) {
			t.Errorf("got %s with %d pods, want %s with 1", got, e.Pods, want)
		}
	}
}
