package observe_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
	"github.com/evenkeel-io/descheduler/test/rig/faultproxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func watching(t *testing.T, config *rest.Config, wants observe.Wants) *observe.Observer {
	t.Helper()
	o := must(observe.New(t.Context(), config, observe.Options{}))(t)
	t.Cleanup(o.Close)
	if err := o.Want(wants); err != nil {
		t.Fatal(err)
	}
	return o
}

// bothWays gives a test the snapshot of a run, and that of a single look.
func bothWays(t *testing.T, server *apitest.Server, wants observe.Wants, check func(*testing.T, *cluster.Snapshot, error)) {
	t.Run("watched", func(t *testing.T) {
		snapshot, err := watching(t, server.Config(), wants).Snapshot(t.Context())
		check(t, snapshot, err)
	})
	t.Run("listed", func(t *testing.T) {
		snapshot, err := observe.Once(t.Context(), server.Config(), wants)
		check(t, snapshot, err)
	})
}

func proxied(t *testing.T, server *apitest.Server) (*faultproxy.Proxy, *rest.Config) {
	proxy := must(faultproxy.Start(server.URL, nil))(t)
	t.Cleanup(proxy.Close)
	return proxy, &rest.Config{Host: proxy.URL}
}

func TestEveryObjectArrivesWhetherStreamedOrPaged(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	for _, pod := range c.AddReplicas("web", slices.Repeat([]string{"a"}, 600)) {
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
	}
	c.AddMigration(c.AddVM("vm", "a"), "b")
	server := apitest.Start(t, &c.Snapshot)
	for _, noStreams := range []bool{false, true} {
		server.SetRules(apitest.Rules{NoStreams: noStreams})
		bothWays(t, server, observe.Wants{}, func(t *testing.T, s *cluster.Snapshot, err error) {
			s = must(s, err)(t)
			if got := fmt.Sprint(len(s.Nodes), len(s.Pods), len(s.VMIs), len(s.Migrations), len(s.Unreadable)); got != "2 602 1 1 0" {
				t.Errorf("nodes, pods, VMIs, migrations and unreadable resources number %s", got)
			}
			if slices.ContainsFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.ManagedFields != nil }) {
				t.Error("a pod was stored untrimmed")
			}
		})
	}
	streamed := func(resource string) bool {
		return slices.ContainsFunc(server.Requests(), func(request string) bool {
			return strings.Contains(request, resource) && strings.Contains(request, "sendInitialEvents")
		})
	}
	if !streamed("/nodes") || streamed("/pods") {
		t.Errorf("want nodes streamed and pods, which are many, paged: %v", server.Requests())
	}
}

func TestFollowingChangesCostsNoRequest(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a")
	c.AddPod("old", "a")
	server := apitest.Start(t, &c.Snapshot)
	server.SetRules(apitest.Rules{Unserved: []string{"kubevirt.io"}})
	o := watching(t, server.Config(), observe.Wants{})
	must(o.Snapshot(t.Context()))(t)
	before := len(server.Requests())

	server.Delete("pods", "default", "old")
	server.Put("pods", c.AddPod("new", "a"))
	apitest.Eventually(t, "the new pod alone is seen", func() bool {
		pods := must(o.Snapshot(t.Context()))(t).Pods
		return len(pods) == 1 && pods[0].Name == "new"
	})
	if requests := server.Requests()[before:]; len(requests) > 0 {
		t.Errorf("requests were made: %v", requests)
	}
}

func TestADeniedResourceIsUnreadableOnlyIfTheClusterHasIt(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a").Snapshot)
	denied := []string{"persistentvolumes", "virtualmachineinstances"}
	for unserved, want := range map[string]int{"none": 2, "kubevirt.io": 1} {
		server.SetRules(apitest.Rules{Denied: denied, Unserved: []string{unserved}})
		bothWays(t, server, observe.Wants{}, func(t *testing.T, s *cluster.Snapshot, err error) {
			s = must(s, err)(t)
			if len(s.Unreadable) != want || !strings.Contains(s.Unreadable[cluster.Volumes], "list and watch persistentvolumes") {
				t.Errorf("with %s unserved, unreadable is %v", unserved, s.Unreadable)
			}
		})
	}
}

func TestWithoutPodsThereIsNoSnapshot(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a").Snapshot)
	server.SetRules(apitest.Rules{Denied: []string{"pods"}})
	bothWays(t, server, observe.Wants{}, func(t *testing.T, _ *cluster.Snapshot, err error) {
		if err == nil || !strings.Contains(err.Error(), "pods is forbidden") {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestKubeVirtAndPermissionsAreNoticedWhenTheyArrive(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a")
	server := apitest.Start(t, &c.Snapshot)
	server.SetRules(apitest.Rules{Unserved: []string{"kubevirt.io"}, Denied: []string{"persistentvolumes"}})
	o := watching(t, server.Config(), observe.Wants{})
	must(o.Snapshot(t.Context()))(t)

	server.SetRules(apitest.Rules{})
	vm := c.AddVM("vm", "a")
	server.Put("virtualmachineinstances", vm.VMI)
	server.Put("pods", vm.Pod)
	apitest.Eventually(t, "all is readable", func() bool {
		s := must(o.Snapshot(t.Context()))(t)
		return len(s.VMIs) == 1 && len(s.Unreadable) == 0
	})
}

func TestACacheOutOfTouchGivesNoSnapshotUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a")
	server := apitest.Start(t, &c.Snapshot)
	proxy, config := proxied(t, server)
	o := watching(t, config, observe.Wants{})
	must(o.Snapshot(t.Context()))(t)

	outage := proxy.Inject(faultproxy.Fault{Match: faultproxy.Requests("", "/pods"), Status: http.StatusServiceUnavailable})
	proxy.Cut(faultproxy.Watches("/pods"))
	server.Put("pods", c.AddPod("missed", "a"))
	apitest.Eventually(t, "snapshots fail", func() bool {
		_, err := o.Snapshot(t.Context())
		return err != nil
	})
	outage.Lift()
	apitest.Eventually(t, "it is in touch", func() bool { return o.InTouch(t.Context()) == nil })
	if o.Pod("default", "missed") == nil {
		t.Error("it claims to be in touch, and lacks what it missed")
	}
}

func TestWatchesThatEndAsSoonAsTheyOpenAreAFailure(t *testing.T) {
	t.Parallel()
	proxy, config := proxied(t, apitest.Start(t, &frameworktest.NewCluster("a").Snapshot))
	o := watching(t, config, observe.Wants{})
	must(o.Snapshot(t.Context()))(t)

	nodes := faultproxy.Requests("", "/nodes")
	outage := proxy.Inject(faultproxy.Fault{Match: nodes, Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: " "})
	proxy.Cut(nodes)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	apitest.Eventually(t, "it is out of touch", func() bool { return o.InTouch(ctx) != nil })
	if ctx.Err() != nil || outage.Hits() > 100 {
		t.Errorf("it made %d requests, and the wait for an answer ended with %v", outage.Hits(), ctx.Err())
	}
}

func TestConfirmReplacesAWatchThatStalledUnnoticed(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a")
	server := apitest.Start(t, &c.Snapshot)
	var stalled atomic.Bool
	server.SetRules(apitest.Rules{NoStreams: true, Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		if query := r.URL.Query(); r.URL.Path != "/api/v1/pods" || !query.Has("watch") || query.Has("sendInitialEvents") || stalled.Swap(true) {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	}})
	o := watching(t, server.Config(), observe.Wants{})
	must(o.Snapshot(t.Context()))(t)
	server.Put("pods", c.AddPod("missed", "a"))

	apitest.Eventually(t, "the missed pod is seen", func() bool { return o.Confirm(t.Context()) == nil && o.Pod("default", "missed") != nil })
	lists := slices.DeleteFunc(server.Requests(), func(request string) bool { return !strings.Contains(request, "/pods?limit") })
	if len(lists) != 1 {
		t.Errorf("the watch was not resumed where it was: %v", lists)
	}
}

func TestConfirmFailsWhileTheServersOwnCacheIsBehind(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a").Snapshot)
	proxy, config := proxied(t, server)
	o := watching(t, config, observe.Wants{})
	must(o.Snapshot(t.Context()))(t)

	behind := proxy.Inject(faultproxy.Fault{
		Match:  func(r *http.Request) bool { return r.URL.Path == "/api/v1/nodes" && r.URL.Query().Has("fieldSelector") },
		Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "code": 504, "reason": "Timeout", "message": "Too large resource version"}}`,
	})
	apitest.Eventually(t, "a write is ruled out", func() bool { return o.Confirm(t.Context()) != nil && behind.Hits() > 0 })
	behind.Lift()
	apitest.Eventually(t, "it is in touch", func() bool { return o.Confirm(t.Context()) == nil })
	if lists := proxy.Count(func(r *http.Request) bool {
		return r.URL.Path == "/api/v1/nodes" && r.URL.Query().Has("sendInitialEvents") && !r.URL.Query().Has("fieldSelector")
	}); lists != 2 {
		t.Errorf("the nodes were listed %d times, want once more than at the start", lists)
	}
}

func TestNewNeedsAddOnlyTheirOwnWatches(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a").Snapshot)
	server.Put("configmaps", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "settings"}})
	o := watching(t, server.Config(), observe.Wants{Needs: cluster.Needs{Fields: cluster.CoreFields}})
	must(o.Snapshot(t.Context()))(t)

	podWatches := func(needs cluster.Needs) (*cluster.Snapshot, int) {
		if err := o.Want(observe.Wants{Needs: needs}); err != nil {
			t.Fatal(err)
		}
		s := must(o.Snapshot(t.Context()))(t)
		return s, len(slices.DeleteFunc(server.Requests(), func(request string) bool {
			return !strings.Contains(request, "/pods") || !strings.Contains(request, "watch=true")
		}))
	}
	s, n := podWatches(cluster.Needs{Fields: cluster.CoreFields, Resources: []schema.GroupVersionResource{{Version: "v1", Resource: "configmaps"}}})
	if len(s.Extra["configmaps"]) != 1 || n != 1 {
		t.Errorf("with a further resource: extra is %v, after %d watches of pods", s.Extra, n)
	}
	if s, n = podWatches(cluster.Needs{Fields: cluster.ImageFields}); len(s.Extra) != 0 || n != 2 {
		t.Errorf("with further fields: extra is %v, after %d watches of pods", s.Extra, n)
	}
}

func TestARotatedTokenReachesPrometheus(t *testing.T) {
	t.Parallel()
	var sent atomic.Value
	prometheus := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent.Store(r.Header.Get("Authorization")) }))
	t.Cleanup(prometheus.Close)
	server := apitest.Start(t, &frameworktest.NewCluster("a").Snapshot)
	o := watching(t, server.Config(), observe.Wants{
		Needs: cluster.Needs{Loads: []cluster.LoadRequest{{Source: cluster.Prometheus, Query: "load", Window: time.Minute}}},
		Providers: []policy.MetricsProvider{{Source: policy.Prometheus, Prometheus: &policy.PrometheusServer{
			URL: prometheus.URL, AuthToken: &policy.AuthToken{SecretReference: &policy.SecretReference{Namespace: "ops", Name: "reader"}},
		}}},
	})
	if load := must(o.Snapshot(t.Context()))(t).Loads[0]; !strings.Contains(load.Error, "reader") {
		t.Errorf("without the Secret, the error is %q", load.Error)
	}
	for _, token := range []string{"first", "second"} {
		server.Put("secrets", &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "reader"}, Data: map[string][]byte{"prometheusAuthToken": []byte(token)},
		})
		apitest.Eventually(t, "the token is "+token, func() bool {
			must(o.Snapshot(t.Context()))(t)
			return sent.Load() == "Bearer "+token
		})
	}
}

func TestQuotasAndAttachLimitsAreReadIfTheyMayBeAndNotMissedOtherwise(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a")
	c.Quotas = []*corev1.ResourceQuota{{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "q"}}}
	c.CSINodes = []*storagev1.CSINode{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}
	server := apitest.Start(t, &c.Snapshot)
	for want, denied := range map[int][]string{2: nil, 0: {"resourcequotas", "csinodes"}} {
		server.SetRules(apitest.Rules{Denied: denied})
		bothWays(t, server, observe.Wants{}, func(t *testing.T, s *cluster.Snapshot, err error) {
			if s = must(s, err)(t); len(s.Quotas)+len(s.CSINodes) != want || len(s.Unreadable) > 0 {
				t.Errorf("with %v denied: quotas %v, CSI nodes %v, unreadable %v", denied, s.Quotas, s.CSINodes, s.Unreadable)
			}
		})
	}
}
