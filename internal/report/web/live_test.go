package web_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/report/reporttest"
	"github.com/evenkeel-io/descheduler/internal/report/web"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

// cycleOf plans on a cluster in which somebody is migrating a VM, and two moves of ours have ended.
func cycleOf(t *testing.T, c *frameworktest.Cluster) loop.Cycle {
	t.Helper()
	return cycleUnder(t, c, reporttest.Policy)
}

func cycleUnder(t *testing.T, c *frameworktest.Cluster, policy string) loop.Cycle {
	t.Helper()
	c.AddMigration(frameworktest.VM{VMI: c.VMIs[8], Pod: c.Pods[8]}, c.Nodes[2].Name)
	c.Time = time.Now()
	planner := frameworktest.Planner(t, plugins.Builtin(), policy)
	past := func(vm string, state cluster.MoveState) cluster.PastMove {
		return cluster.PastMove{
			MoveRef: cluster.MoveRef{Namespace: "default", VM: vm, From: "node-1", To: "node-3", Action: cluster.Migrate, Reason: "node-1 was hot", Gain: 9.5},
			State:   state, Started: c.Time.Add(-5 * time.Minute), Ended: c.Time.Add(-4 * time.Minute),
		}
	}
	moves := []cluster.PastMove{past("vm-3-1", cluster.Succeeded), past("vm-1-4", cluster.Failed)}
	moves[0].ObservedGain, moves[1].Detail = new(8.7), "the target pod stayed unschedulable"
	moves[0].Effect = &cluster.Effect{Before: cluster.PodLoad{CPU: 0.75, CPUWait: 0.25, Memory: 2 << 30}, After: cluster.PodLoad{CPU: 1}}
	return loop.Cycle{
		Log:      cluster.MoveLog{Since: moves[0].Started, Moves: moves},
		Config:   loop.Config{Planner: planner, Interval: time.Hour},
		Snapshot: &c.Snapshot, Plan: c.Plan(t, planner).Plan, History: cluster.History{Moves: moves},
	}
}

func listen(t *testing.T) *web.Live {
	t.Helper()
	live, err := web.Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { live.Close() })
	return live
}

type answer struct {
	code   int
	header http.Header
	body   string
}

// get asks the page's own server, whatever the edits make the request say.
func get(t *testing.T, live *web.Live, path string, edits ...func(*http.Request)) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, live.URL()+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range edits {
		edit(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

const api = "api/v1alpha1/"

var everyPath = []string{"", api + "status", api + "plan", api + "search?q=vm", api + "explain?kind=node&name=node-1"}

func TestOnLoopbackOnlyLocalNamesAreAnswered(t *testing.T) {
	live := listen(t)
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(3)))
	for host, want := range map[string]int{
		"localhost": 200, "LOCALHOST:9000": 200, "127.0.0.1:1": 200, "[::1]:8080": 200,
		"site.invalid": 403, "localhost.site.invalid:80": 403, "127.0.0.1.site.invalid": 403, "192.0.2.1": 403,
	} {
		for _, path := range everyPath {
			if got := get(t, live, path, func(r *http.Request) { r.Host = host }); got.code != want {
				t.Errorf("Host %s, /%s: got %d, want %d", host, path, got.code, want)
			}
		}
	}
}

func TestThePageIsReadOnlyUnderAStrictPolicyAndShowsNoCredentials(t *testing.T) {
	live := listen(t)
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(3)))
	for _, path := range everyPath {
		got := get(t, live, path)
		if policy := got.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("/%s has the policy %q", path, policy)
		}
		if strings.Contains(got.body, "s3cret") {
			t.Errorf("/%s shows a header of the policy", path)
		}
		if got := get(t, live, path, func(r *http.Request) { r.Method = http.MethodPost }); got.code != http.StatusMethodNotAllowed {
			t.Errorf("POST /%s: got %d", path, got.code)
		}
	}
}

func TestTheJSONAnswersQuestionsAboutTheLastCycle(t *testing.T) {
	live := listen(t)
	if got := get(t, live, api+"plan"); got.code != http.StatusServiceUnavailable {
		t.Errorf("before the first cycle: %+v", got)
	}
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(3)))
	for path, want := range map[string]answer{
		"status":          {code: 200, body: `"inFlight":[{"kind":"VM","namespace":"default","name":"vm-2-1","from":"node-2","to":"node-3"`},
		"status?again":    {code: 200, body: `"gain":9.5,"observedGain":8.7`},
		"plan":            {code: 200, body: `"kind":"Plan"`},
		"search?q=VM-1-6": {code: 200, body: `{"matches":[{"kind":"VM","namespace":"default","name":"vm-1-6"},{"kind":"Pod"`},
		"search?q=nobody": {code: 200, body: `{"matches":[],"total":0}`},
		"history?limit=1": {code: 200, body: `"helped":"no","result":"it failed: the target pod stayed unschedulable"}]}`},
		"capacity":        {code: 503, body: "has not been assessed"},
		"history?limit=x": {code: 400, body: "limit must"},
		"explain?kind=vm&namespace=default&name=vm-1-6": {code: 200, body: "NotMigratable"},
		"explain?kind=vm&namespace=other&name=vm-1-6":   {code: 404, body: "there is one in the namespace default"},
		"explain?kind=secret&namespace=default&name=x":  {code: 400, body: "give kind"},
	} {
		if got := get(t, live, api+path); got.code != want.code || !strings.Contains(got.body, want.body) {
			t.Errorf("%s: got %d %s, want %d %s", path, got.code, got.body, want.code, want.body)
		}
	}
}

func TestTheStatusIsSentAgainOnlyAfterANewCycle(t *testing.T) {
	live := listen(t)
	tag := get(t, live, api+"status").header.Get("ETag")
	known := func(r *http.Request) { r.Header.Set("If-None-Match", tag) }
	before := get(t, live, api+"status", known).code
	live.Show(t.Context(), cycleOf(t, reporttest.Cluster(3)))
	if after := get(t, live, api+"status", known).code; before != http.StatusNotModified || after != http.StatusOK {
		t.Errorf("got %d, then %d", before, after)
	}
}

func TestAMoveThatWasNotStartedIsNotSaidToHappen(t *testing.T) {
	live := listen(t)
	for want, edit := range map[string]func(*loop.Cycle){
		"But nothing is written: another descheduler runs": func(c *loop.Cycle) { c.Vetoed = errors.New("another descheduler runs") },
		"But it was not started: the lease is lost":        func(c *loop.Cycle) { c.Result.Err = errors.New("the lease is lost") },
		"But it was not started: denied": func(c *loop.Cycle) {
			c.Result.Outcomes = []framework.Outcome{{Move: c.Plan.Moves[0], Err: errors.New("denied")}}
		},
	} {
		c := cycleOf(t, reporttest.Cluster(3))
		edit(&c)
		live.Show(t.Context(), c)
		if got := get(t, live, api+"explain?kind=vm&namespace=default&name="+c.Plan.Moves[0].VM).body; !strings.Contains(got, want) {
			t.Errorf("want %q in %.500s", want, got)
		}
	}
}

func TestTheStatusSaysWhetherThePlanIsActedOn(t *testing.T) {
	live := listen(t)
	for want, edit := range map[string]func(*loop.Cycle){
		"Acting":  func(*loop.Cycle) {},
		"DryRun":  func(c *loop.Cycle) { c.Config.DryRun = true },
		"Paused":  func(c *loop.Cycle) { c.Plan.Paused = new(cluster.Because(cluster.CodePaused, "moves fail")) },
		"Blocked": func(c *loop.Cycle) { c.Vetoed = errors.New("another descheduler runs") },
		"Waiting": func(c *loop.Cycle) { c.Plan, c.Config.Planner = nil, nil },
	} {
		c := cycleOf(t, reporttest.Cluster(3))
		edit(&c)
		live.Show(t.Context(), c)
		var status struct{ Mode string }
		if err := json.Unmarshal([]byte(get(t, live, api+"status").body), &status); err != nil || status.Mode != want {
			t.Errorf("got %q (%v), want %s", status.Mode, err, want)
		}
	}
}
