package act_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"

	"github.com/evenkeel-io/descheduler/internal/act"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

// steadyCache never changes, and counts the checks that are made against it.
type steadyCache struct {
	mutedCache
	checks int
}

func (*steadyCache) Confirm(context.Context) error { return nil }

func (c *steadyCache) Objects(ctx context.Context) (*cluster.Snapshot, error) {
	c.checks++
	return c.mutedCache.Objects(ctx)
}

// answering gives every eviction the same answer, at no cost.
type answering struct {
	kubernetes.Interface
	policyclient.PolicyV1Interface
	err error
}

func (a answering) PolicyV1() policyclient.PolicyV1Interface        { return a }
func (a answering) Evictions(string) policyclient.EvictionInterface { return a }
func (a answering) Evict(context.Context, *policyv1.Eviction) error { return a.err }

// cycleOf returns a function that plans to evict every pod of a cluster, and acts on that.
func cycleOf(t testing.TB, nodes, pods int, answer error) func() (_ act.Result, checks int) {
	c := frameworktest.NewCluster()
	for i := range nodes {
		c.AddNode(fmt.Sprint("node-", i))
	}
	for i := range pods {
		c.AddPod(fmt.Sprint("pod-", i), fmt.Sprint("node-", i%nodes), frameworktest.Requesting("10m", "10Mi"))
	}
	planner := frameworktest.Planner(t, plugins.Builtin().With(frameworktest.ProposeAll),
		"profiles: [{name: all, pluginConfig: [{name: DefaultEvictor, args: {nodeFit: true}}], plugins: {deschedule: {enabled: [ProposeAll]}}}]")
	return func() (act.Result, int) {
		cache := &steadyCache{mutedCache: mutedCache{snapshot: c.Snapshot}}
		result := act.Through(framework.Clients{Kubernetes: answering{err: answer}}, cache).Act(t.Context(), planner, c.Plan(t, planner).Plan)
		if len(result.Outcomes) != pods {
			t.Fatalf("%d of %d evictions were sent, and the error is %v", len(result.Outcomes), pods, result.Err)
		}
		return result, cache.checks
	}
}

var errBudget = apierrors.NewTooManyRequests("the budget allows none", 0)

func TestRefusedEvictionsCostOneMoreCheckHoweverManyTheyAre(t *testing.T) {
	if _, checks := cycleOf(t, 10, 100, errBudget)(); checks != 2 {
		t.Errorf("the moves were checked %d times", checks)
	}
}

func TestAfterARefusalNoMoveCountsOnTheRoomOfAnotherEviction(t *testing.T) {
	s, _ := stageRoom(t, 1)
	s.onWrite(func(w http.ResponseWriter) bool {
		apitest.Refuse(w, http.StatusTooManyRequests, "no")
		return true
	})
	if result := s.act(); len(s.server.Writes("wanting")) > 0 || len(result.Outcomes) != 2 {
		t.Errorf("the writes are %v", s.server.Writes(""))
	}
}

func TestFiveFailuresInARowEndTheAct(t *testing.T) {
	c, _ := withPods(20)
	s := stage(t, c)
	s.onWrite(func(w http.ResponseWriter) bool {
		apitest.Refuse(w, http.StatusBadRequest, "the webhook is broken")
		return true
	})
	result := s.act()
	if len(result.Outcomes) != 5 || len(result.Stale) != 15 || !strings.Contains(result.Stale[0].Reasons[0].String(), "the webhook is broken") {
		t.Errorf("%d were sent, and dropped are %v", len(result.Outcomes), result.Stale)
	}
}

// A cycle of refusals should take at most three times as long as one of accepted evictions.
func BenchmarkACycleOf1500Evictions(b *testing.B) {
	for name, answer := range map[string]error{"accepted": nil, "refused": errBudget} {
		b.Run(name, func(b *testing.B) {
			for cycle := cycleOf(b, 100, 1500, answer); b.Loop(); {
				cycle()
			}
		})
	}
}
