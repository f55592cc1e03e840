package app_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/test/rig/faultproxy"
)

const looped = "--descheduling-interval=30ms"

// oldPodsOf is a policy that moves the day-old pods of one namespace. More lines of the profile may follow.
func oldPodsOf(namespace string) string {
	return `profiles:
- name: old
  plugins: {deschedule: {enabled: [PodLifeTime]}}
  pluginConfig:
  - {name: DefaultEvictor, args: {evictLocalStoragePods: true}}
  - {name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1, namespaces: {include: [` + namespace + `]}}}
`
}

func evicted(server *apitest.Server) string {
	var names []string
	for _, request := range server.Writes("/eviction") {
		parts := strings.Split(request, "/")
		names = append(names, parts[len(parts)-2])
	}
	return strings.Join(names, " ")
}

func awaitEvicted(t *testing.T, server *apitest.Server, want string) {
	t.Helper()
	apitest.Eventually(t, "the evicted pods are "+want, func() bool { return evicted(server) == want })
}

func taintedCluster() *frameworktest.Cluster {
	c := frameworktest.NewCluster("a", "b")
	c.Node("a").Spec.Taints = []corev1.Taint{
		{Key: "evenkeel.io/ours", Value: cluster.SoftTaintValue, Effect: corev1.TaintEffectPreferNoSchedule},
		{Key: "theirs", Value: "true", Effect: corev1.TaintEffectPreferNoSchedule},
	}
	return c
}

func awaitLift(t *testing.T, server *apitest.Server) {
	t.Helper()
	apitest.Eventually(t, "only the other taint is left", func() bool {
		taints := apitest.List[corev1.Node](server, "nodes")[0].Spec.Taints
		return len(taints) == 1 && taints[0].Key == "theirs"
	})
}

func TestAOneShotRunStartsItsMovesAndLeavesAnEventForEach(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	pod, vm := c.AddPod("web", "a"), c.AddVM("vm", "a")
	server := apitest.Start(t, &c.Snapshot)
	runOnce(t, server, mountPolicy(t, oldPodsOf("default")).flag())

	migrations := apitest.List[kubevirtv1.VirtualMachineInstanceMigration](server, "virtualmachineinstancemigrations")
	if evicted(server) != "web" || len(migrations) != 1 || migrations[0].Spec.AddedNodeSelector[corev1.LabelHostname] != "b" {
		t.Errorf("evicted %q, and the migrations are %v", evicted(server), migrations)
	}
	var got []string
	for _, e := range apitest.List[eventsv1.Event](server, "events") {
		got = append(got, fmt.Sprint(e.Regarding.Kind, " ", e.Regarding.UID, " ", e.Reason, " ", e.Action, " ", e.ReportingController))
	}
	const rest = " PodLifeTime Descheduled sigs.k8s.io.descheduler"
	if want := []string{"VirtualMachineInstance " + string(vm.VMI.UID) + rest, "Pod " + string(pod.UID) + rest}; !slices.Equal(got, want) {
		t.Errorf("the events are %q, want %q", got, want)
	}
}

func TestADryRunListsWhatARealRunDoesAndWritesNothing(t *testing.T) {
	t.Parallel()
	c := taintedCluster()
	c.AddReplicas("guarded", []string{"a", "a"})
	c.AddBudget("guarded", 0)
	c.AddReplicas("paced", []string{"a", "a"})
	c.AddBudget("paced", 1)
	c.AddPod("filler", "b", frameworktest.InNamespace("other"), frameworktest.Requesting("1", "97Gi"))
	c.AddVM("first", "a")
	c.AddVM("second", "a")
	server := apitest.Start(t, &c.Snapshot)
	moves := func(verb, log string) (all []string) {
		for _, match := range regexp.MustCompile(`"`+verb+`" (.*) plugin=`).FindAllStringSubmatch(log, -1) {
			all = append(all, match[1])
		}
		return all
	}

	policy := mountPolicy(t, oldPodsOf("default"))
	byFlag := moves("Would move", runOnce(t, server, policy.flag(), "--dry-run"))
	byPolicy := moves("Would move", runOnce(t, server, mountPolicy(t, oldPodsOf("default")+"  dryRun: true\n").flag()))
	if writes := slices.DeleteFunc(server.Writes(""), func(w string) bool { return strings.Contains(w, "dryRun=All") }); len(writes) > 0 {
		t.Errorf("the dry runs wrote: %v", writes)
	}
	made := moves("Moving", runOnce(t, server, policy.flag()))
	if len(made) != 2 || !slices.Equal(byFlag, made) || !slices.Equal(byPolicy, made) {
		t.Errorf("the real run made\n%q\nand the dry runs listed\n%q\n%q", made, byFlag, byPolicy)
	}
}

func TestPodsMoveAndLaunchersStayWhenVMIsMayNotBeRead(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	c.AddVM("vm", "a")
	server := apitest.Start(t, &c.Snapshot)
	server.SetRules(apitest.Rules{Denied: []string{"virtualmachineinstances"}})
	p := startRun(t, server.URL, mountPolicy(t, oldPodsOf("default")).flag(), looped)
	p.awaitCycles(3)
	p.awaitMetric(`descheduler_resource_unreadable{resource="virtualmachineinstances.kubevirt.io"} 1`)
	named := strings.Count(p.logged(), "list and watch virtualmachineinstances.kubevirt.io")
	if evicted(server) != "web" || len(server.Writes("migrations")) > 0 || named != 1 {
		t.Errorf("the permission was named %d times, and the writes are %v", named, server.Writes(""))
	}

	server.SetRules(apitest.Rules{})
	p.awaitMetric("descheduler_moves_in_flight 1")
}

func TestAQuietCycleLogsOneLineAndMakesNoRequest(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	server.SetRules(apitest.Rules{Unserved: []string{"kubevirt.io"}})
	p := startRun(t, server.URL, mountPolicy(t, oldPodsOf("default")).flag(), looped)
	p.awaitCycles(1)
	requests, log := server.Requests(), p.logged()
	p.awaitStatus("/readyz", http.StatusOK)
	p.awaitCycles(5)
	more := strings.TrimPrefix(p.logged(), log)
	if got := server.Requests()[len(requests):]; len(got) > 0 || strings.Count(more, "\n") != strings.Count(more, "Cycle done") {
		t.Errorf("idle cycles made the requests %v, and logged\n%s", got, more)
	}
}

func TestEditsApplyAtTheNextCycleAndBadOnesKeepTheLastGoodPolicy(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("first", "a")
	server := apitest.Start(t, &c.Snapshot)
	policy := mountPolicy(t, oldPodsOf("elsewhere"))
	p := startRun(t, server.URL, policy.flag(), looped)
	p.awaitCycles(1)
	awaitEvicted(t, server, "")

	policy.edit(oldPodsOf("default"))
	awaitEvicted(t, server, "first")

	bad := strings.Replace(oldPodsOf("default"), "maxPodLifeTimeSeconds", "maxPodLifeTime", 1)
	policy.edit(bad)
	p.awaitMetric("descheduler_policy_invalid 1")
	server.Put("pods", c.AddPod("second", "a"))
	awaitEvicted(t, server, "first second")
	if n := strings.Count(p.logged(), "The policy is refused"); n != 1 || !strings.Contains(p.logged(), "policy.yaml:8") {
		t.Errorf("the bad edit was reported %d times, or without its line", n)
	}

	// Neither another bad edit nor the file's loss takes back the wish for a dry run.
	policy.edit(bad + "  dryRun: true\n")
	p.awaitMetric("descheduler_dry_run 1")
	server.Put("pods", c.AddPod("third", "a"))
	policy.edit(bad)
	p.awaitCycles(2)
	if err := os.Remove(policy.path); err != nil {
		t.Fatal(err)
	}
	p.awaitCycles(2)
	if got := evicted(server); got != "first second" {
		t.Errorf("evicted %q after a bad edit asked for a dry run", got)
	}

	policy.edit(oldPodsOf("default"))
	awaitEvicted(t, server, "first second third")
	p.awaitMetric("descheduler_policy_invalid 0")
}

func TestAnIgnoredKeyThatAsksForADryRunGetsOneAtTheStartAndOnReload(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("first", "a")
	server := apitest.Start(t, &c.Snapshot)
	policy := mountPolicy(t, "dryRun: true\n"+oldPodsOf("default"))
	p := startRun(t, server.URL, policy.flag(), looped)
	p.awaitCycles(2)
	if got := evicted(server); got != "" || !strings.Contains(p.logged(), "policy.yaml:3: asks for a dry run, so no profile acts") {
		t.Fatalf("evicted %q, or the dry run was not explained", got)
	}

	policy.edit(oldPodsOf("default"))
	awaitEvicted(t, server, "first")

	policy.edit(oldPodsOf("default") + "  dryrun: true\n")
	p.awaitMetric("descheduler_dry_run 1")
	server.Put("pods", c.AddPod("second", "a"))
	p.awaitLog(`"Would move" pod="default/second"`)
	p.awaitMetric("descheduler_policy_invalid 0")
	if got := evicted(server); got != "first" {
		t.Errorf("evicted %q", got)
	}
}

func TestARunLogsWarningsInValidatesWordsAndGoesOn(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	server := apitest.Start(t, &c.Snapshot)
	policy := mountPolicy(t, "nodeSelecter: x\n"+oldPodsOf("default")+"  maxNoOfPodsToEvictTotal: 0\n")
	verdict, err := exec.Command("descheduler", "validate", policy.flag()).Output()
	warnings := regexp.MustCompile(`(?m)^warning: (.*)`).FindAllStringSubmatch(string(verdict), -1)
	if err == nil || len(warnings) != 2 {
		t.Fatalf("validate ended with %v, and said:\n%s", err, verdict)
	}
	log := runOnce(t, server, policy.flag())
	for _, warning := range warnings {
		if !strings.Contains(log, strconv.Quote(warning[1])) {
			t.Errorf("the log lacks %s", warning[1])
		}
	}
	if got := evicted(server); got != "web" {
		t.Errorf("evicted %q", got)
	}
}

func TestALoopedDryRunLiftsOurTaintsOnceAndWritesNothingElse(t *testing.T) {
	t.Parallel()
	c := taintedCluster()
	c.AddPod("web", "a")
	server := apitest.Start(t, &c.Snapshot)
	p := startRun(t, server.URL, mountPolicy(t, oldPodsOf("default")).flag(), looped, "--dry-run", "--leader-elect")
	awaitLift(t, server)
	server.Put("nodes", c.Node("a"))
	p.awaitCycles(3)
	if writes := server.Writes(""); len(writes) != 1 {
		t.Errorf("the writes are %v", writes)
	}
}

func TestTaintsAreLiftedWhenTheTainterLetsGoOfANode(t *testing.T) {
	t.Parallel()
	const tainting = `profiles:
- name: balance
  plugins: {balance: {enabled: [LowNodeUtilization, SoftTainter]}}
  pluginConfig: [{name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}]
`
	for name, edited := range map[string]string{
		"the tainter is turned off":    strings.Replace(tainting, ", SoftTainter", "", 1),
		"dry run is turned on":         tainting + "  dryRun: true\n",
		"the node leaves the selector": tainting + "nodeSelector: kubernetes.io/hostname!=a\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := taintedCluster()
			c.AddNode("c")
			c.AddPod("huge", "a", frameworktest.Requesting("9", "1Gi"))
			server := apitest.Start(t, &c.Snapshot)
			policy := mountPolicy(t, tainting)
			p := startRun(t, server.URL, policy.flag(), looped)
			p.awaitMetric(`descheduler_node_hot_without_move{node="a",profile="balance"} 1`)
			if taints := apitest.List[corev1.Node](server, "nodes")[0].Spec.Taints; len(taints) != 3 {
				t.Fatalf("the hot node's taints are %v", taints)
			}
			policy.edit(edited)
			awaitLift(t, server)
		})
	}
}

func TestARunThatLosesTheAPIServerIsAliveButNotReadyAndMovesNothing(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	server := apitest.Start(t, &c.Snapshot)
	proxy, err := faultproxy.Start(server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	policy := mountPolicy(t, oldPodsOf("elsewhere"))
	p := startRun(t, proxy.URL, policy.flag(), looped)
	p.awaitStatus("/readyz", http.StatusOK)

	outage := proxy.Inject(faultproxy.Fault{Match: faultproxy.Requests(http.MethodGet, "/nodes"), Status: http.StatusInternalServerError})
	proxy.Cut(faultproxy.Watches("/nodes"))
	p.awaitStatus("/readyz", http.StatusServiceUnavailable)
	policy.edit(oldPodsOf("default"))
	apitest.Eventually(t, "the edit is loaded", func() bool { return strings.Count(p.logged(), "Policy loaded") == 2 })
	p.awaitLog("The cycle could not do its work")
	if status, body := p.get("/healthz"); status != http.StatusOK || evicted(server) != "" {
		t.Errorf("/healthz answers %d %s, and %q was evicted", status, body, evicted(server))
	}

	outage.Lift()
	awaitEvicted(t, server, "web")
	p.awaitStatus("/readyz", http.StatusOK)
}

func TestARunPausesAfterFailedMovesAndTriesAgainLater(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 12))
	server := apitest.Start(t, &c.Snapshot)
	server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		refuse := strings.HasSuffix(r.URL.Path, "/eviction") && len(server.Writes("/eviction")) <= 5
		if refuse {
			apitest.Refuse(w, http.StatusBadRequest, "the webhook is broken")
		}
		return refuse
	}})
	p := startRun(t, server.URL, mountPolicy(t, oldPodsOf("default")).flag(), looped)
	apitest.Eventually(t, "every pod has moved", func() bool { return len(apitest.List[corev1.Pod](server, "pods")) == 0 })
	if log := p.logged(); strings.Count(log, "paused=true") != 5 || strings.Count(log, `"Paused: `) != 1 || !strings.Contains(log, "the webhook is broken") {
		t.Error("want one pause of five cycles, with its cause")
	}
}

func TestACycleThatStopsHalfwayIsNotRepeatedBeforeItsTime(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 9))
	server := apitest.Start(t, &c.Snapshot)
	server.SetRules(apitest.Rules{Intercept: func(w http.ResponseWriter, r *http.Request) bool {
		fail := strings.HasSuffix(r.URL.Path, "/eviction")
		if fail {
			apitest.Refuse(w, http.StatusGatewayTimeout, "timeout")
		}
		return fail
	}})
	p := startRun(t, server.URL, mountPolicy(t, oldPodsOf("default")).flag(), "--descheduling-interval=1h")
	p.awaitLog("stopped acting")
	if !regexp.MustCompile(`stopped acting.* after="(1h|59m)`).MatchString(p.logged()) {
		t.Error("the next cycle does not wait for the interval")
	}
	if got := evicted(server); got != "web-0 web-1 web-2" {
		t.Errorf("evictions were sent for %q", got)
	}
}

func TestSlowWritesMakeNoMoveTwiceAndASignalWaitsForTheAnswer(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("web", slices.Repeat([]string{"a"}, 9))
	server := apitest.Start(t, &c.Snapshot)
	var run atomic.Pointer[process]
	server.SetRules(apitest.Rules{Intercept: func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			if len(server.Writes("/eviction")) == 3 {
				_ = run.Load().cmd.Process.Signal(syscall.SIGTERM)
			}
			time.Sleep(300 * time.Millisecond)
		}
		return false
	}})
	p := startRun(t, server.URL, mountPolicy(t, "maxNoOfPodsToEvictTotal: 2\n"+oldPodsOf("default")).flag(), looped)
	run.Store(p)
	if err := p.wait(); err != nil {
		t.Fatal(err)
	}
	pods := slices.Compact(slices.Sorted(strings.FieldsSeq(evicted(server))))
	if events := apitest.List[eventsv1.Event](server, "events"); len(pods) != 3 || len(server.Writes("/eviction")) != 3 || len(events) != 3 {
		t.Errorf("evicted %q, with %d events", evicted(server), len(events))
	}
}

func TestNoLogLevelShowsAToken(t *testing.T) {
	t.Parallel()
	const token = "hunter2hunter2hunter2"
	var sent atomic.Bool
	prometheus := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		sent.Store(r.Header.Get("Authorization") == "Bearer "+token)
	}))
	t.Cleanup(prometheus.Close)
	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	server.SetRules(apitest.Rules{NoStreams: true})
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "reader"}, Data: map[string][]byte{"prometheusAuthToken": []byte(token)}}
	server.Put("secrets", secret)
	log := runOnce(t, server, "-v=20", mountPolicy(t, `metricsProviders:
- {source: Prometheus, prometheus: {url: "`+prometheus.URL+`", authToken: {secretReference: {namespace: ops, name: reader}}}}
profiles:
- name: balance
  plugins: {balance: {enabled: [LowNodeUtilization]}}
  pluginConfig:
  - name: LowNodeUtilization
    args: {thresholds: {MetricResource: 20}, targetThresholds: {MetricResource: 50}, metricsUtilization: {source: Prometheus, prometheus: {query: load}}}
`).flag())
	if !sent.Load() || !strings.Contains(log, "NodeList") {
		t.Fatal("the token was not used, or replies are not logged at this level")
	}
	if strings.Contains(log, token) || strings.Contains(log, base64.StdEncoding.EncodeToString([]byte(token))) {
		t.Error("the log holds the token")
	}
}
