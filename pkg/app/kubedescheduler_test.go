package app_test

import (
	"fmt"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const (
	operatorNamespace = "openshift-kube-descheduler-operator"
	watchingResource  = "--kubedescheduler=" + operatorNamespace + "/cluster"
)

// putResource stores a KubeDescheduler that moves day-old pods, with further fields in its spec.
func putResource(t *testing.T, server *apitest.Server, fields string) {
	t.Helper()
	resource := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: operator.openshift.io/v1, kind: KubeDescheduler, metadata: {namespace: %s, name: cluster},
		spec: {profiles: [LifecycleAndUtilization], profileCustomizations: {podLifetime: 1s}, %s},
		status: {conditions: [{type: Foreign, status: "True"}]}}`, operatorNamespace, fields), resource); err != nil {
		t.Fatal(err)
	}
	server.Put("kubedeschedulers", resource)
}

func awaitCondition(t *testing.T, server *apitest.Server, want string) {
	t.Helper()
	type resource struct {
		Status struct{ Conditions []metav1.Condition }
	}
	apitest.Eventually(t, "a condition is "+want, func() bool {
		for _, c := range apitest.List[resource](server, "kubedeschedulers")[0].Status.Conditions {
			if fmt.Sprint(c.Type, "=", c.Status, " ", c.Reason) == want {
				return true
			}
		}
		return false
	})
}

func TestAKubeDeschedulerIsFollowedFromItsCreationToItsDeletion(t *testing.T) {
	t.Parallel()
	c := taintedCluster()
	c.AddPod("web", "a")
	server := apitest.Start(t, &c.Snapshot)
	// The interval is an hour, so each step shows that an edit does not wait for it.
	p := startRun(t, server.URL, watchingResource)
	p.awaitLog("there is no KubeDescheduler")
	p.awaitStatus("/readyz", http.StatusServiceUnavailable)

	putResource(t, server, "")
	awaitCondition(t, server, "Acting=False DryRun")
	awaitCondition(t, server, "Foreign=True ")
	p.awaitStatus("/readyz", http.StatusOK)
	putResource(t, server, "mode: Automatic, managementState: Unmanaged")
	awaitCondition(t, server, "Acting=False DryRun")
	if got := evicted(server); got != "" {
		t.Fatalf("%q was evicted too early", got)
	}

	putResource(t, server, "mode: Automatic")
	awaitCondition(t, server, "Acting=True Automatic")
	awaitEvicted(t, server, "web")

	putResource(t, server, "mode: Automatic, deschedulingIntervalSeconds: -1")
	awaitCondition(t, server, "TargetConfigControllerDegraded=True InvalidSpec")
	awaitCondition(t, server, "Available=True AsExpected")

	server.Put("nodes", c.Node("a"))
	p.awaitStatus("/readyz", http.StatusOK)
	server.Delete("kubedeschedulers", operatorNamespace, "cluster")
	awaitLift(t, server)
	p.awaitStatus("/readyz", http.StatusServiceUnavailable)
}

func TestAKubeDeschedulerIsFoundWhenItsCRDArrivesLate(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	server.SetRules(apitest.Rules{NoStreams: true, Unserved: []string{"operator.openshift.io"}})
	putResource(t, server, "mode: Automatic")
	startRun(t, server.URL, watchingResource).awaitLog("there is no KubeDescheduler")
	server.SetRules(apitest.Rules{NoStreams: true})
	awaitCondition(t, server, "Acting=True Automatic")
}

func TestAStatusThatHasNotChangedIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	putResource(t, server, "mode: Automatic")
	p := startRun(t, server.URL, watchingResource, looped)
	awaitCondition(t, server, "Acting=True Automatic")
	p.awaitCycles(3)
	before := len(server.Requests())
	p.awaitCycles(3)
	if requests := server.Requests()[before:]; len(requests) > 0 {
		t.Errorf("idle cycles made the requests %v", requests)
	}
}

func TestTheDryRunFlagOverridesAnAutomaticResource(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	server := apitest.Start(t, &c.Snapshot)
	putResource(t, server, "mode: Automatic")
	p := startRun(t, server.URL, watchingResource, looped, "--dry-run")
	p.awaitLog("Would move")
	p.awaitCycles(1)
	if writes := server.Writes(""); len(writes) > 0 {
		t.Errorf("the writes are %v", writes)
	}
}

func TestBesideOpenShiftsOwnDeschedulerARunPlansButWritesNothing(t *testing.T) {
	t.Parallel()
	c := taintedCluster()
	c.AddPod("web", "a")
	c.AddPod("descheduler-1", "b", frameworktest.InNamespace(operatorNamespace), frameworktest.Labelled("app", "descheduler"))
	c.AddPod("softtainter-1", "b", frameworktest.InNamespace(operatorNamespace), frameworktest.Labelled("app", "softtainer"))
	server := apitest.Start(t, &c.Snapshot)
	putResource(t, server, "mode: Automatic")
	p := startRun(t, server.URL, watchingResource, looped)
	p.awaitLog("OpenShift's own descheduler is installed")
	p.awaitLog("Would move")
	server.Delete("pods", operatorNamespace, "descheduler-1")
	p.awaitLog("pod " + operatorNamespace + "/softtainter-1")
	p.awaitCycles(1)
	if writes := server.Writes(""); len(writes) > 0 {
		t.Errorf("the writes are %v", writes)
	}

	server.Delete("pods", operatorNamespace, "softtainter-1")
	awaitEvicted(t, server, "web")
	awaitCondition(t, server, "Acting=True Automatic")
}

func TestAnIntervalOfZeroEndsTheRunAfterOneCycle(t *testing.T) {
	t.Parallel()
	for _, before := range []string{"deschedulingIntervalSeconds: 0, mode: Automatic", "deschedulingIntervalSeconds: 3600"} {
		c := frameworktest.NewCluster("a", "b")
		c.AddPod("web", "a")
		server := apitest.Start(t, &c.Snapshot)
		putResource(t, server, before)
		p := startRun(t, server.URL, watchingResource)
		p.awaitLog("Policy loaded")
		putResource(t, server, "deschedulingIntervalSeconds: 0, mode: Automatic")
		if err := p.wait(); err != nil || evicted(server) != "web" {
			t.Errorf("after %s: evicted %q, and ended with %v", before, evicted(server), err)
		}
	}
}
