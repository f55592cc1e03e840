package act_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scene is a cluster with a plan to move every pod, and an actor that has yet to act on it.
type scene struct {
	*testing.T
	server   *apitest.Server
	observer *observe.Observer
	actor    *act.Actor
	planner  *framework.Planner
	plan     *framework.Plan
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func plannerOf(t *testing.T, policy string) *framework.Planner {
	return frameworktest.Planner(t, plugins.Builtin().With(frameworktest.ProposeAll), policy)
}

func stage(t *testing.T, c *frameworktest.Cluster) *scene {
	s := &scene{T: t, server: apitest.Start(t, &c.Snapshot)}
	s.planner = plannerOf(t, "profiles: [{name: all, plugins: {deschedule: {enabled: [ProposeAll]}}}]")
	var err error
	s.observer, err = observe.New(t.Context(), s.server.Config(), observe.Options{})
	s.check(err)
	t.Cleanup(s.observer.Close)
	s.check(s.observer.Want(observe.WantsOf(s.planner)))
	snapshot, err := s.observer.Snapshot(t.Context())
	s.check(err)
	s.plan, err = s.planner.Plan(t.Context(), snapshot)
	s.check(err)
	s.actor, err = act.New(s.server.Config(), s.observer)
	s.check(err)
	return s
}

func withPods(n int) (*frameworktest.Cluster, []*corev1.Pod) {
	c := frameworktest.NewCluster("a", "b")
	return c, c.AddReplicas("web", slices.Repeat([]string{"a"}, n))
}

func (s *scene) act() act.Result { return s.actor.Act(s.Context(), s.planner, s.plan) }

// change edits a pod on the server, and waits until the cache has it.
func (s *scene) change(pod *corev1.Pod, edit func(*corev1.Pod)) {
	old := s.observer.Pod(pod.Namespace, pod.Name)
	edit(pod)
	s.server.Put("pods", pod)
	apitest.Eventually(s, "the cache has the change", func() bool { return s.observer.Pod(pod.Namespace, pod.Name) != old })
}

// onWrite calls a function before the server answers each write. It may answer in the server's place.
func (s *scene) onWrite(call func(http.ResponseWriter) bool) {
	s.server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool { return r.Method != http.MethodGet && call(w) }})
}

func (s *scene) wantLeft(names ...string) {
	s.Helper()
	var left []string
	for _, pod := range apitest.List[corev1.Pod](s.server, "pods") {
		left = append(left, pod.Name)
	}
	if !slices.Equal(left, names) {
		s.Errorf("the pods left are %v, want %v", left, names)
	}
}

func replace(pod *corev1.Pod) { pod.UID = "namesake" }

func TestAPodReplacedSinceThePlanIsNotEvicted(t *testing.T) {
	c, pods := withPods(2)
	s := stage(t, c)
	s.change(pods[0], replace)
	result := s.act()
	s.wantLeft("web-0")
	if len(result.Stale) != 1 || len(s.server.Writes("web-0")) != 0 {
		t.Errorf("stale is %v, after the writes %v", result.Stale, s.server.Writes(""))
	}
}

func TestAPodReplacedBehindTheCachesBackIsNotEvicted(t *testing.T) {
	c, pods := withPods(1)
	s := stage(t, c)
	s.onWrite(func(http.ResponseWriter) bool {
		s.change(pods[0], replace)
		return false
	})
	if result := s.act(); len(result.Outcomes) != 1 || !result.Outcomes[0].Refused() {
		t.Errorf("the outcomes are %v", result.Outcomes)
	}
	s.wantLeft("web-0")
}

func TestAPodThatChangesWhileOthersMoveIsJudgedAgain(t *testing.T) {
	c, pods := withPods(3)
	s := stage(t, c)
	var once sync.Once
	s.actor.OnOutcome = func(framework.Outcome) {
		once.Do(func() {
			s.change(pods[1], frameworktest.Annotated("descheduler.alpha.kubernetes.io/evict", "false"))
			s.change(pods[2], frameworktest.Labelled("harmless", "yes"))
		})
	}
	s.act()
	s.wantLeft("web-1")
}

func TestAVMIsNotSentToANodeThatWasCordonedWhileOthersMoved(t *testing.T) {
	c, _ := withPods(1)
	c.AddVM("vm", "a", frameworktest.InNamespace("later"), frameworktest.Annotated("descheduler.alpha.kubernetes.io/evict", "true"))
	s := stage(t, c)
	s.actor.OnOutcome = func(framework.Outcome) {
		c.Node("b").Spec.Unschedulable = true
		s.server.Put("nodes", c.Node("b"))
		apitest.Eventually(t, "the cordon is seen", func() bool { return s.observer.Node("b").Spec.Unschedulable })
	}
	if result := s.act(); len(s.plan.Moves) != 2 || len(result.Outcomes) != 1 || len(result.Stale) != 1 || result.Stale[0].VM != "vm" {
		t.Errorf("of %d moves, the outcomes are %v and stale are %v", len(s.plan.Moves), result.Outcomes, result.Stale)
	}
}

func TestAMoveIsSentOnceEvenIfTheServerAsksForARetry(t *testing.T) {
	for _, code := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		c, _ := withPods(1)
		s := stage(t, c)
		s.onWrite(func(w http.ResponseWriter) bool {
			w.Header().Set("Retry-After", "0")
			apitest.Refuse(w, code, "later")
			return true
		})
		s.act()
		if writes := s.server.Writes(""); len(writes) != 1 {
			t.Errorf("after a %d, the writes are %v", code, writes)
		}
	}
}

func TestActingStopsWhenMovesGetNoClearAnswer(t *testing.T) {
	c, _ := withPods(10)
	s := stage(t, c)
	s.onWrite(func(w http.ResponseWriter) bool {
		apitest.Refuse(w, http.StatusGatewayTimeout, "timeout")
		return true
	})
	result := s.act()
	history := result.History
	if result.Err == nil || len(history.Moves) != 3 || slices.ContainsFunc(history.Moves, cluster.PastMove.Over) {
		t.Errorf("the error is %v, and the history holds %v, want three moves in flight", result.Err, history.Moves)
	}
}

func TestNothingIsWrittenOnceThePermitIsGone(t *testing.T) {
	c, _ := withPods(3)
	s := stage(t, c)
	deposed := errors.New("deposed")
	s.actor.OnOutcome = func(framework.Outcome) { s.actor.Permit = func() error { return deposed } }
	if result := s.act(); !errors.Is(result.Err, deposed) {
		t.Errorf("the error is %v", result.Err)
	}
	s.wantLeft("web-1", "web-2")

	s.plan.Taints = []framework.TaintChange{{Node: "a", Add: []string{hot}}}
	if result := s.act(); !errors.Is(result.Err, deposed) || len(s.server.Writes("")) != 1 {
		t.Errorf("the error is %v, after the writes %v", result.Err, s.server.Writes(""))
	}
}

func TestTaintsAreWrittenBeforeMovesAndHeldMovesNotAtAll(t *testing.T) {
	c, _ := withPods(2)
	s := stage(t, c)
	s.plan.Taints = []framework.TaintChange{{Node: "a", Add: []string{hot}}}
	s.plan.Moves[0].Hold = new(cluster.Because("Held", "not now"))
	s.act()
	want := []string{"PATCH /api/v1/nodes/a", "POST /api/v1/namespaces/default/pods/web-1/eviction"}
	if writes := s.server.Writes(""); !slices.Equal(writes, want) {
		t.Errorf("the writes are %v, want %v", writes, want)
	}
}

const hot = cluster.SoftTaintPrefix + "hot"

func soft(key, value string) corev1.Taint {
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectPreferNoSchedule}
}

func (s *scene) taintsOfA() string {
	var taints []string
	for _, taint := range apitest.List[corev1.Node](s.server, "nodes")[0].Spec.Taints {
		taints = append(taints, taint.Key+"="+taint.Value)
	}
	return strings.Join(taints, " ")
}

func TestATaintThatAnotherWriterAddsAtTheSameTimeIsKept(t *testing.T) {
	c := frameworktest.NewCluster("a")
	s := stage(t, c)
	var once sync.Once
	s.onWrite(func(http.ResponseWriter) bool {
		once.Do(func() {
			c.Node("a").Spec.Taints = []corev1.Taint{soft("theirs", "true")}
			s.server.Put("nodes", c.Node("a"))
		})
		return false
	})
	s.plan.Taints = []framework.TaintChange{{Node: "a", Add: []string{hot}}}
	s.act()
	if got := s.taintsOfA(); got != "theirs=true evenkeel.io/hot=evenkeel" {
		t.Errorf("the taints are %q", got)
	}
}

func TestOnlyOurTaintsAreLiftedAndOnlyOnce(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.Node("a").Spec.Taints = []corev1.Taint{soft(hot, cluster.SoftTaintValue), soft("evenkeel.io/warm", "true"), soft("dedicated", cluster.SoftTaintValue)}
	s := stage(t, c)
	client, err := kubernetes.NewForConfig(s.server.Config())
	s.check(err)
	changes := append(act.Lifts(c.Nodes), framework.TaintChange{Node: "gone", Remove: []string{hot}})
	changes[0].Remove = append(changes[0].Remove, "evenkeel.io/warm", "dedicated")
	for range 2 {
		for _, outcome := range act.WriteTaints(t.Context(), client, changes) {
			s.check(outcome.Err)
		}
	}
	if got, writes := s.taintsOfA(), s.server.Writes(""); got != "evenkeel.io/warm=true dedicated=evenkeel" || len(writes) != 1 {
		t.Errorf("the taints are %q, after the writes %v", got, writes)
	}
}

func TestTaintsThatAreAllRefusedDoNotHoldUpTheMoves(t *testing.T) {
	c, _ := withPods(1)
	s := stage(t, c)
	for i := range 500 {
		s.plan.Taints = append(s.plan.Taints, framework.TaintChange{Node: fmt.Sprint("node-", i), Add: []string{hot}})
	}
	s.server.SetRules(apitest.Rules{Denied: []string{"nodes"}})
	result := s.act()
	s.wantLeft()
	if n := len(s.server.Requests()); n > 100 || slices.ContainsFunc(result.Taints, func(o act.TaintOutcome) bool { return o.Err == nil }) {
		t.Errorf("after %d requests, the outcomes are %v", n, result.Taints)
	}
}
