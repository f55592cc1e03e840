package act_test

import (
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// stageRoom plans some small evictions, then that of "tenant" from b, then a move of "wanting" into the room that this frees.
func stageRoom(t *testing.T, before int) (_ *scene, tenant *corev1.Pod) {
	c, _ := withPods(before)
	big := frameworktest.Requesting("6", "1Gi")
	c.AddPod("wanting", "a", big)
	tenant = c.AddPod("tenant", "b", big)
	s := stage(t, c)
	moves := s.plan.Moves
	for i, move := range moves {
		if move.Pod == "wanting" {
			move.To, move.Placed = "b", true
			s.plan.Moves = append(append(moves[:i:i], moves[i+1:]...), move)
		}
	}
	return s, tenant
}

func TestAMoveIntoTheRoomOfAnEvictedPodIsSent(t *testing.T) {
	s, _ := stageRoom(t, 0)
	s.act()
	s.wantLeft()
}

func TestAMoveIntoTheRoomOfAPodWhoseEvictionFailedIsNotSent(t *testing.T) {
	for _, code := range []int{http.StatusTooManyRequests, http.StatusGatewayTimeout} {
		// After five, evictions overlap.
		for _, before := range []int{0, 5} {
			s, _ := stageRoom(t, before)
			s.server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
				fail := strings.HasSuffix(r.URL.Path, "/tenant/eviction")
				if fail {
					apitest.Refuse(w, code, "no")
				}
				return fail
			}})
			if result := s.act(); len(result.Stale) != 1 || result.Stale[0].Pod != "wanting" {
				t.Errorf("with a %d after %d evictions, stale are %v", code, before, result.Stale)
			}
			s.wantLeft("tenant", "wanting")
		}
	}
}

func TestAMoveIntoTheRoomOfAPodThatChangedDuringItsCheckIsNotSent(t *testing.T) {
	s, tenant := stageRoom(t, 0)
	s.actor.Permit = func() error {
		s.change(tenant, frameworktest.Labelled("changed", "yes"))
		return nil
	}
	s.act()
	s.wantLeft("tenant", "wanting")
}

func TestAMoveIntoTheRoomOfAPodThatIsHeldSinceThePlanIsNotSent(t *testing.T) {
	s, _ := stageRoom(t, 0)
	s.planner = plannerOf(t, "profiles: [{name: all}, {name: held, dryRun: true}]")
	s.plan.Moves[0].Profile = "held"
	s.act()
	s.wantLeft("tenant", "wanting")
}
