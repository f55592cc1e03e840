package doctor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/doctor"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// patient is a healthy cluster of three nodes, a pod and a VM, behind just enough of an API server.
type patient struct {
	*ft.Cluster
	exam doctor.Exam
	load *cluster.Load
	vm   ft.VM
	// denied holds "verb resource".
	denied []string
	server *httptest.Server
}

func newPatient(t *testing.T) *patient {
	p := &patient{Cluster: ft.NewCluster("a", "b", "c")}
	p.AddPod("web", "a")
	p.vm = p.AddVM("db", "b")
	p.KubeVirt.Resource = &kubevirtv1.KubeVirt{Status: kubevirtv1.KubeVirtStatus{ObservedKubeVirtVersion: "v1.8.2"}}
	p.load = &cluster.Load{
		Request: cluster.LoadRequest{Source: cluster.Prometheus},
		Nodes:   map[string]cluster.NodeLoad{"a": {}, "b": {}, "c": {}},
		Pods:    map[string]cluster.PodLoad{"default/web": {}},
		VMs:     map[string]cluster.PodLoad{"default/db": {}},
	}
	p.Loads = []*cluster.Load{p.load}
	p.server = httptest.NewServer(p)
	t.Cleanup(p.server.Close)
	p.exam = doctor.Exam{
		Policy: &policy.Policy{Profiles: []policy.Profile{{Name: "only"}}},
		Client: kubernetes.NewForConfigOrDie(&rest.Config{
			Host: p.server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
		}),
		Observe: func(context.Context) (*cluster.Snapshot, error) { return &p.Snapshot, nil },
	}
	return p
}

func (p *patient) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	switch {
	case strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews"):
		var review authorizationv1.SelfSubjectAccessReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		asked := review.Spec.ResourceAttributes
		review.Status.Allowed = !slices.Contains(p.denied, asked.Verb+" "+asked.Resource)
		_ = json.NewEncoder(w).Encode(review)
	case strings.HasSuffix(r.URL.Path, "/pods"):
		var list corev1.PodList
		for _, pod := range p.Pods {
			if r.FormValue("fieldSelector") == "metadata.name="+pod.Name {
				list.Items = append(list.Items, *pod)
			}
		}
		_ = json.NewEncoder(w).Encode(list)
	case r.URL.Path != "/version":
		w.WriteHeader(http.StatusForbidden)
	}
}

func (p *patient) report(t *testing.T, all bool) (doctor.Findings, string) {
	t.Helper()
	findings, err := p.exam.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := findings.Write(&text, all); err != nil {
		t.Fatal(err)
	}
	return findings, text.String()
}

func running(image string, args ...string) ft.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Args = image, args }
}

const upstreamImage = "registry.example.com/descheduler/descheduler:v0.36.0"

func TestAHealthyClusterHasNothingToFix(t *testing.T) {
	const want = `ok    permissions   the current user may do all that the policy needs
ok    nodes         3 of 3 are ready and selected
ok    Prometheus    it has the load of 3 nodes
ok    PSI           on for 3 nodes
ok    KubeVirt      version v1.8.2 can send a VM to a chosen node
ok    VMs           1 running, and none that cannot live-migrate
ok    deschedulers  no other is at work

0 failures, 0 warnings
`
	if _, got := newPatient(t).report(t, false); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEachFaultIsOneFindingThatNamesItsCauseAndItsCure(t *testing.T) {
	for name, tc := range map[string]struct {
		fault    func(*patient)
		severity doctor.Severity
		says     []string
	}{
		"missing verbs": {
			func(p *patient) { p.denied = []string{"watch nodes", "create virtualmachineinstancemigrations"} },
			doctor.Failure, []string{"- watch nodes, to", "- create virtualmachineinstancemigrations.kubevirt.io, to migrate VMs", "--service-account"},
		},
		"taints to add": {
			func(p *patient) {
				p.exam.Policy.Profiles[0].Plugins.Balance.Enabled, p.denied = []string{"SoftTainter"}, []string{"patch nodes"}
			},
			doctor.Failure, []string{"- patch nodes, to write soft taints"},
		},
		"taints to lift": {
			func(p *patient) {
				p.Node("a").Spec.Taints, p.denied = []corev1.Taint{softTaint(cluster.SoftTaintValue)}, []string{"patch nodes"}
			},
			doctor.Failure, []string{"- patch nodes, to write soft taints"},
		},
		"a plugin's own resource": {
			func(p *patient) {
				p.exam.Needs.Resources = []schema.GroupVersionResource{{Group: "apps", Version: "v1", Resource: "deployments"}}
				p.denied = []string{"list deployments"}
			},
			doctor.Failure, []string{"- list deployments.apps"},
		},
		"the token's Secret": {
			func(p *patient) {
				token := &policy.AuthToken{SecretReference: &policy.SecretReference{Namespace: "mon", Name: "token"}}
				p.exam.Policy.MetricsProviders = []policy.MetricsProvider{{Prometheus: &policy.PrometheusServer{AuthToken: token}}}
				p.denied = []string{"watch secrets"}
			},
			doctor.Failure, []string{"- watch secrets mon/token"},
		},
		"the KubeDescheduler": {
			func(p *patient) {
				p.exam.Resource.Namespace, p.exam.Resource.Name = "operator", "cluster"
				p.denied = []string{"watch kubedeschedulers", "patch kubedeschedulers"}
			},
			doctor.Failure, []string{"- watch kubedeschedulers.operator.openshift.io operator/cluster", "- patch kubedeschedulers.operator.openshift.io/status"},
		},
		"no right to ask about another account": {
			func(p *patient) { p.exam.Account.Namespace, p.exam.Account.Name = "evenkeel", "descheduler" },
			doctor.Failure, []string{"service account evenkeel/descheduler cannot be checked"},
		},
		"an unreadable cluster": {
			func(p *patient) {
				p.exam.Observe = func(context.Context) (*cluster.Snapshot, error) { return nil, errors.New("pods is forbidden") }
			},
			doctor.Failure, []string{"nothing else was checked: pods is forbidden", "evenkeel-view"},
		},
		"unreadable VMIs": {
			func(p *patient) {
				p.VMIs, p.Unreadable = nil, map[cluster.Resource]string{cluster.VMIs: "forbidden"}
			},
			doctor.Failure, []string{"- virtualmachineinstances.kubevirt.io: forbidden"},
		},
		"one selected node": {
			func(p *patient) {
				p.exam.Policy.NodeSelector, p.Node("a").Labels["pool"], p.Node("b").Labels["pool"] = "pool=vms", "vms", "vms"
				p.Node("b").Status.Conditions[0].Status = corev1.ConditionFalse
			},
			doctor.Failure, []string{"1 of 3 are ready and selected", `"pool=vms"`},
		},
		"Prometheus down": {
			func(p *patient) {
				*p.load = cluster.Load{Request: p.load.Request, Error: "502:\n\x1b[2J\u202ebad gateway"}
			},
			doctor.Failure, []string{`502:\n\x1b[2J\u202ebad gateway`, "address, token and CA"},
		},
		"no node's load": {
			func(p *patient) { p.load.Nodes = nil },
			doctor.Failure, []string{"3 of 3 nodes", "- a: no sample"},
		},
		"one node's load": {
			func(p *patient) { delete(p.load.Nodes, "c"); p.load.Unknown = map[string]string{"c": "NaN"} },
			doctor.Warning, []string{"- c: NaN", "node_exporter"},
		},
		"no cAdvisor":  {func(p *patient) { p.load.Pods = nil }, doctor.Warning, []string{"no pod", "cAdvisor"}},
		"no VM's load": {func(p *patient) { p.load.VMs = nil }, doctor.Warning, []string{"no VM", "virt-handler"}},
		"PSI off": {
			func(p *patient) { p.load.Nodes["b"] = cluster.NodeLoad{NoPressure: true} },
			doctor.Warning, []string{"off for 1 of 3 nodes", "- b\n", "psi=1"},
		},
		"the metrics API": {
			func(p *patient) { p.load.Request.Source = cluster.KubernetesMetrics },
			doctor.Warning, []string{"shows no pressure", "--prometheus-url"},
		},
		"an old KubeVirt": {
			func(p *patient) { p.KubeVirt.CannotAim = "no addedNodeSelector" },
			doctor.Warning, []string{"no addedNodeSelector", "upgrade to 1.6"},
		},
		"a VM that cannot migrate": {
			func(p *patient) {
				p.vm.VMI.Status.Conditions = []kubevirtv1.VirtualMachineInstanceCondition{
					{Type: kubevirtv1.VirtualMachineInstanceIsMigratable, Status: corev1.ConditionFalse, Message: "PVC root is not shared"},
				}
			},
			doctor.Warning, []string{"- default/db: PVC root is not shared", "ReadWriteMany"},
		},
		"upstream's descheduler": {
			func(p *patient) { p.AddPod("theirs", "a", running(upstreamImage, "--dry-run", "--dry-run=false")) },
			doctor.Warning, []string{"- pod default/theirs"},
		},
		"OpenShift's descheduler": {
			func(p *patient) {
				p.AddPod("theirs", "a", running("mirror/release@sha256:ab"), ft.Labelled("app", "descheduler"))
			},
			doctor.Warning, []string{"- pod default/theirs"},
		},
		"two installs of ours": {
			func(p *patient) {
				p.AddPod("one", "a", running("localhost/evenkeel/descheduler"))
				p.AddPod("two", "a", ft.Labelled("app.kubernetes.io/name", "evenkeel"), ft.Labelled("app.kubernetes.io/component", "descheduler"))
			},
			doctor.Warning, []string{"- pod default/one (Evenkeel)", "- pod default/two (Evenkeel)"},
		},
		"OpenShift's soft tainter": {
			func(p *patient) {
				p.AddPod("tainter", "a", ft.InNamespace("openshift-kube-descheduler-operator"), ft.Labelled("app", "softtainer"))
			},
			doctor.Warning, []string{"- pod openshift-kube-descheduler-operator/tainter"},
		},
		"a lease that may not be taken": {
			func(p *patient) {
				p.AddPod("ours", "a", running("localhost/evenkeel/descheduler", "--v", "3", "--leader-elect", "--leader-elect-resource-namespace", "default"))
				p.denied = []string{"update leases"}
			},
			doctor.Failure, []string{"may not take the lease default/descheduler", "- it lacks update on leases"},
		},
		"a lease in a namespace that does not exist": {
			func(p *patient) {
				p.AddPod("ours", "a", running("localhost/evenkeel/descheduler", "--leader-elect=true", "--leader-elect-resource-namespace=gone"))
			},
			doctor.Failure, []string{"- there is no namespace gone"},
		},
		"OpenShift's stranded taint": {
			func(p *patient) {
				p.Node("a").Spec.Taints = []corev1.Taint{softTaint("true")}
			},
			doctor.Warning, []string{"- a: nodeutilization.descheduler.openshift.io/overutilized=true:PreferNoSchedule", "kubectl taint"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPatient(t)
			tc.fault(p)
			findings, text := p.report(t, false)
			faults := slices.DeleteFunc(findings, func(f doctor.Finding) bool { return f.Severity == doctor.OK })
			if len(faults) != 1 || faults[0].Severity != tc.severity || faults[0].Fix == "" {
				t.Errorf("want one %s with a fix, got\n%s", tc.severity, text)
			}
			for _, want := range tc.says {
				if !strings.Contains(text, want) {
					t.Errorf("want %q in\n%s", want, text)
				}
			}
		})
	}
}

func softTaint(value string) corev1.Taint {
	return corev1.Taint{Key: "nodeutilization.descheduler.openshift.io/overutilized", Value: value, Effect: corev1.TaintEffectPreferNoSchedule}
}

func TestWhatDoesNoHarmRaisesNothing(t *testing.T) {
	for name, change := range map[string]func(*patient){
		"no KubeVirt, and no rights to it": func(p *patient) {
			p.VMIs, p.KubeVirt.Resource, p.denied = nil, nil, []string{"list virtualmachineinstances"}
		},
		"no taints, and no right to write them": func(p *patient) { p.denied = []string{"get nodes", "patch nodes"} },
		"a node outside the policy that has no readings": func(p *patient) {
			p.AddNode("master").Labels["master"] = ""
			p.exam.Policy.Profiles[0].NodeSelector = "!master"
		},
		"no PSI under a query of the user's": func(p *patient) {
			p.load.Request.Query, p.load.Nodes["a"] = "load", cluster.NodeLoad{NoPressure: true}
		},
		"a VM that is still starting": func(p *patient) {
			p.vm.VMI.Status.Phase, p.vm.VMI.Status.Conditions = kubevirtv1.Scheduling, nil
		},
		"a descheduler in dry run":  func(p *patient) { p.AddPod("theirs", "a", running(upstreamImage, "--dry-run")) },
		"a descheduler's ended job": func(p *patient) { p.AddPod("theirs", "a", running(upstreamImage)).Status.Phase = corev1.PodSucceeded },
		"a descheduler's operator":  func(p *patient) { p.AddPod("theirs", "a", running("rh/kube-descheduler-rhel9-operator@sha256:ab")) },
		"our own replicas":          func(p *patient) { p.AddReplicas("ours", []string{"a", "b"}, running("evenkeel/descheduler:1")) },
		"our own taint":             func(p *patient) { p.Node("a").Spec.Taints = []corev1.Taint{softTaint(cluster.SoftTaintValue)} },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPatient(t)
			change(p)
			if findings, text := p.report(t, false); findings.Count(doctor.OK) != len(findings) {
				t.Error(text)
			}
		})
	}
}

func TestTheLastReleasesRoleIsAWarningThatNamesWhatToGrant(t *testing.T) {
	p := newPatient(t)
	p.denied = []string{"list resourcequotas", "watch csinodes"}
	findings, err := p.exam.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if f := findings[0]; f.Severity != doctor.Warning || len(f.Details) != 2 ||
		!strings.HasPrefix(f.Details[0], "watch csinodes.storage.k8s.io, to ") || !strings.HasPrefix(f.Details[1], "list resourcequotas, to ") {
		t.Errorf("found %+v", f)
	}
}

func TestWithNoVMNothingIsPromisedOfKubeVirt(t *testing.T) {
	p := newPatient(t)
	p.VMIs, p.KubeVirt.Resource.Status.ObservedKubeVirtVersion = nil, "v1.4.0"
	if _, text := p.report(t, false); !strings.Contains(text, "version v1.4.0 runs no VM yet") {
		t.Error(text)
	}
}

func TestALongListIsCutUnlessAllIsAskedFor(t *testing.T) {
	p := newPatient(t)
	for i := range 25 {
		p.AddNode(fmt.Sprintf("new-%02d", i))
	}
	if _, text := p.report(t, false); strings.Count(text, "- new-") != 10 || !strings.Contains(text, "and 15 more") {
		t.Errorf("want ten nodes and a count of the rest, got\n%s", text)
	}
	if _, text := p.report(t, true); strings.Count(text, "- new-") != 25 {
		t.Errorf("want all nodes, got\n%s", text)
	}
}

func TestAClusterThatDoesNotAnswerIsAnErrorAndNoDiagnosis(t *testing.T) {
	p := newPatient(t)
	p.server.Close()
	if findings, err := p.exam.Run(t.Context()); err == nil || !strings.Contains(err.Error(), p.server.URL) {
		t.Errorf("got %v and %v, want an error that names the server", findings, err)
	}
}
