package observe_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestASnapshotIsDatedByTheAPIServersClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		server := apitest.Start(t, &frameworktest.NewCluster("a").Snapshot)
		server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Date", time.Now().Add(skew).UTC().Format(http.TimeFormat))
			return false
		}})
		began := time.Now()
		check := func(t *testing.T, got time.Time) {
			// Dates are whole seconds, and a slow answer leaves its date's instant open.
			doubt := time.Since(began) + time.Second
			if off := got.Sub(time.Now().Add(skew)).Abs(); off > doubt {
				t.Errorf("with a skew of %s, the time is off by %s", skew, off)
			}
		}
		bothWays(t, server, observe.Wants{}, func(t *testing.T, snapshot *cluster.Snapshot, err error) {
			check(t, must(snapshot, err)(t).Time)
		})
		check(t, must(observe.Now(t.Context(), server.Config()))(t))
	}
}

func TestADeclaredKindThatIsNotServedIsUnreadableAndOneThatIsEmptyIsNot(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a").Snapshot)
	kinds := []schema.GroupVersionResource{{Group: "example.com", Version: "v1", Resource: "freezes"}, {Version: "v1", Resource: "configmaps"}}
	bothWays(t, server, observe.Wants{Needs: cluster.Needs{Resources: kinds}}, func(t *testing.T, snapshot *cluster.Snapshot, err error) {
		unreadable := must(snapshot, err)(t).Unreadable
		_, held := snapshot.Extra["configmaps"]
		if !held || len(unreadable) != 1 || !strings.Contains(unreadable["freezes.example.com"], "does not serve them as example.com/v1") {
			t.Errorf("it holds %v, and cannot read %v", snapshot.Extra, unreadable)
		}
	})
}
