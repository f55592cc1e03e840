package apply_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/report"
	"github.com/evenkeel-io/descheduler/internal/run/apply"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
)

const migrations = "virtualmachineinstancemigrations"

var stateKey = types.NamespacedName{Namespace: "evenkeel", Name: "descheduler-state"}

// scene is a cluster with an approved plan to move every pod.
type scene struct {
	*testing.T
	server  *apitest.Server
	planner *framework.Planner
	plan    *report.Plan
	// onStart, if set, is called as each move is reported as started.
	onStart  func()
	progress strings.Builder
}

func stage(t *testing.T, c *ft.Cluster) *scene {
	t.Parallel()
	planner := ft.Planner(t, framework.Registry{kubevirtevictor.Plugin, ft.ProposeAll}, "profiles: [{name: all, plugins: {deschedule: {enabled: [ProposeAll]}}}]")
	plan := report.NewPlan(cluster.NewView(&c.Snapshot), c.Plan(t, planner).Plan)
	return &scene{T: t, server: apitest.Start(t, &c.Snapshot), planner: planner, plan: plan}
}

func (s *scene) Write(line []byte) (int, error) {
	if s.onStart != nil && strings.HasPrefix(string(line), "started") {
		s.onStart()
	}
	return s.progress.Write(line)
}

// apply returns the error of a run that must give this tally and print this text.
func (s *scene) apply(ctx context.Context, wait bool, want apply.Tally, text string) error {
	s.Helper()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	got, err := apply.Run(ctx, s.server.Config(), s.planner, s.plan, apply.Options{Progress: s, Wait: wait, State: stateKey})
	if printed := s.progress.String(); got != want || !strings.Contains(printed, text) {
		s.Errorf("the tally is %+v, want %+v and %q in:\n%.2000s", got, want, text, printed)
	}
	return err
}

func (s *scene) finish(wait bool, want apply.Tally, text string) {
	s.Helper()
	if err := s.apply(s.Context(), wait, want, text); err != nil {
		s.Error(err)
	}
}

func stagePods(t *testing.T, n int) *scene {
	c := ft.NewCluster("a", "b")
	for _, node := range c.Nodes {
		node.Status.Allocatable = ft.Resources("1000", "10Ti")
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("2000")
	}
	c.AddReplicas("web", slices.Repeat([]string{"a"}, n))
	return stage(t, c)
}

func stageVM(t *testing.T) *scene {
	c := ft.NewCluster("a", "b")
	c.AddVM("vm", "a")
	return stage(t, c)
}

// stageRoom plans to evict "tenant" from a, and then to move "wanting" into its room.
func stageRoom(t *testing.T) *scene {
	c := ft.NewCluster("a", "b")
	c.AddPod("tenant", "a", ft.Requesting("6", "1Gi"))
	c.AddPod("wanting", "b", ft.Requesting("6", "1Gi"))
	s := stage(t, c)
	move := &s.plan.Moves[1]
	move.To, move.Placed, move.After, move.Hold = "a", true, "default/tenant", new(cluster.Because("WaitsForRoom", "it waits"))
	return s
}

func (s *scene) wantPods(n int) {
	s.Helper()
	if left := len(apitest.List[corev1.Pod](s.server, "pods")); left != n {
		s.Errorf("%d pods are left, want %d", left, n)
	}
}

func TestMoreEvictionsThanTheHistoryKeepsAreFollowedToTheirEnd(t *testing.T) {
	s := stagePods(t, 1010)
	s.finish(true, apply.Tally{Done: 1010}, "web-0: evicted from a")
	s.wantPods(0)
}

func TestASecondApplyEvictsNothing(t *testing.T) {
	s := stagePods(t, 2)
	s.finish(true, apply.Tally{Done: 2}, "2 done, 0 failed, 0 skipped.")
	s.finish(true, apply.Tally{Skipped: 2}, "the pod is gone (Stale)")
}

func TestAFailedMigrationIsCountedWithKubeVirtsReason(t *testing.T) {
	s := stageVM(t)
	s.onStart = func() {
		migration := apitest.List[kubevirtv1.VirtualMachineInstanceMigration](s.server, migrations)[0]
		migration.Status.Phase = kubevirtv1.MigrationFailed
		migration.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{Failed: true, FailureReason: "the target died"}
		s.server.Put(migrations, migration)
	}
	s.finish(true, apply.Tally{Failed: 1}, "vm: the target died")
}

func TestAMoveThatWaitsForRoomStartsOnceTheRoomIsThere(t *testing.T) {
	s := stageRoom(t)
	s.finish(true, apply.Tally{Done: 2}, "tenant: evicted from a\nstarted")
	s.wantPods(0)
}

func TestAMoveThatWaitsForRoomIsSkippedIfTheRoomNeverComes(t *testing.T) {
	s := stageRoom(t)
	s.server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			apitest.Refuse(w, http.StatusTooManyRequests, "the budget is spent")
		}
		return r.Method == http.MethodPost
	}})
	s.finish(true, apply.Tally{Failed: 1, Skipped: 1}, "tenant: the budget is spent")
	s.wantPods(2)
}

func TestWithoutWaitingMovesAreLeftUnderWayAndThoseThatNeedRoomSkipped(t *testing.T) {
	s := stageRoom(t)
	s.finish(false, apply.Tally{Running: 1, Skipped: 1}, "1 skipped, 1 still under way.")
	s.wantPods(1)
}

func TestAnInterruptionStartsNoFurtherMove(t *testing.T) {
	s := stagePods(t, 3)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.onStart = interrupt
	if err := s.apply(ctx, true, apply.Tally{Running: 1}, "1 still under way."); err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("the error is %v", err)
	}
	s.wantPods(2)
}
