package defaultevictor_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/defaultevictor"
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
)

const (
	evict            = "descheduler.alpha.kubernetes.io/evict"
	preferNoEviction = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
)

func run(t *testing.T, c *ft.Cluster, args string) ft.Result {
	t.Helper()
	return c.Run(t, defaultevictor.Plugin, args, ft.ProposeAll, kubevirtevictor.Plugin)
}

func wantCodes(t *testing.T, result ft.Result, name string, want ...cluster.Code) {
	t.Helper()
	if got := result.Codes(name); !slices.Equal(got, want) || slices.Contains(result.Moved(), name) != (len(want) == 0) {
		t.Errorf("%s stays for %v and %v move, want it to stay for %v", name, got, result.Moved(), want)
	}
}

func withVolume(source corev1.VolumeSource) ft.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{VolumeSource: source})
	}
}

func withClaim(name string) ft.PodOption {
	return withVolume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
}

var (
	emptyDir  = withVolume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	hostPath  = withVolume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}})
	daemonSet = ft.OwnedBy("DaemonSet", "agent")
	critical  = ft.WithPriority(2_000_000_000)
)

func bare(pod *corev1.Pod)       { pod.OwnerReferences = nil }
func failedBare(pod *corev1.Pod) { pod.OwnerReferences, pod.Status.Phase = nil, corev1.PodFailed }
func resourceClaims(pod *corev1.Pod) {
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
}
func terminating(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }
func ordinary(*corev1.Pod)        {}

func TestEachProtectionHoldsUntilThePolicyOrTheOwnerLiftsIt(t *testing.T) {
	const lift, add = "podProtections: {defaultDisabled: [", "podProtections: {extraEnabled: ["
	for name, test := range map[string]struct {
		pod     ft.PodOption
		code    cluster.Code
		on, off []string
	}{
		"emptyDir":     {emptyDir, "LocalStorage", []string{""}, []string{lift + "PodsWithLocalStorage]}", "evictLocalStoragePods: true"}},
		"hostPath":     {hostPath, "LocalStorage", []string{"", lift + "DaemonSetPods]}"}, []string{"evictLocalStoragePods: true"}},
		"DaemonSet":    {daemonSet, "DaemonSetPod", []string{""}, []string{lift + "DaemonSetPods]}", "evictDaemonSetPods: true"}},
		"critical":     {critical, "SystemCritical", []string{""}, []string{lift + "SystemCriticalPods]}", "evictSystemCriticalPods: true"}},
		"failed, bare": {failedBare, "NoOwner", []string{""}, []string{lift + "FailedBarePods]}", "evictFailedBarePods: true"}},
		"bare":         {bare, "NoOwner", []string{"", "evictFailedBarePods: true"}, nil},
		"claim":        {withClaim("data"), "VolumeClaim", []string{add + "PodsWithPVC]}", "ignorePvcPods: true"}, []string{""}},
		"no budget":    {ordinary, "NoBudget", []string{add + "PodsWithoutPDB]}", "ignorePodsWithoutPDB: true"}, []string{""}},
		"device claim": {resourceClaims, "ResourceClaim", []string{add + "PodsWithResourceClaims]}"}, []string{""}},
		"threshold": {ft.WithPriority(100), "PriorityThreshold", []string{"priorityThreshold: {value: 100}"},
			[]string{"priorityThreshold: {value: 101}", "{priorityThreshold: {value: 100}, evictSystemCriticalPods: true}"}},
		"labels":   {ft.Labelled("tier", "db"), "NotSelected", []string{"labelSelector: {matchLabels: {tier: web}}"}, []string{"labelSelector: {matchLabels: {tier: db}}", "labelSelector: {}"}},
		"replicas": {ordinary, "TooFewReplicas", []string{"minReplicas: 2"}, []string{"minReplicas: 1"}},
		"age":      {ordinary, "TooYoung", []string{"minPodAge: 24h1s"}, []string{"minPodAge: 24h"}},
		"unstarted": {func(pod *corev1.Pod) { pod.Status.StartTime = nil }, "TooYoung",
			[]string{"minPodAge: 1s"}, []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			c := ft.NewCluster("a", "b")
			c.AddPod("plain", "a", test.pod)
			c.AddPod("opted-in", "a", test.pod, ft.Annotated(evict, ""))
			for _, args := range test.on {
				result := run(t, c, args)
				wantCodes(t, result, "plain", test.code)
				wantCodes(t, result, "opted-in")
			}
			for _, args := range test.off {
				wantCodes(t, run(t, c, args), "plain")
			}
		})
	}
}

func TestEveryReasonIsGiven(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("agent", "a", emptyDir, hostPath, daemonSet, critical, ft.Annotated(evict, "false"))
	wantCodes(t, run(t, c, "minReplicas: 2"), "agent", "OptedOut", "LocalStorage", "DaemonSetPod", "SystemCritical", "TooFewReplicas")
}

func TestADaemonSetsPodStaysOnANodeThatItNoLongerSelects(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.Node("b").Labels["agent"] = "wanted"
	c.AddPod("agent", "a", daemonSet).Spec.NodeSelector = map[string]string{"agent": "wanted"}
	wantCodes(t, run(t, c, "nodeFit: true"), "agent", "DaemonSetPod")
	wantCodes(t, run(t, c, "{nodeFit: true, evictDaemonSetPods: true}"), "agent")
}

func TestAnOptOutBeatsAnOptIn(t *testing.T) {
	c := ft.NewCluster("a", "b")
	for _, no := range []string{"false", "False", " false", "no", "off", "0"} {
		c.AddPod("said-"+no, "a", ft.Annotated(evict, no))
	}
	c.AddPod("both", "a", ft.Annotated(evict, "true"), ft.Annotated(preferNoEviction, ""))
	c.AddPod("no-preference", "a", ft.Annotated(preferNoEviction, "false"))
	c.AddVM("out-on-the-vmi", "a", ft.Annotated(evict, "true")).VMI.Annotations[evict] = "false"
	c.AddVM("prefers-on-the-vmi", "b", ft.Annotated(evict, "true")).VMI.Annotations[preferNoEviction] = "true"

	run(t, c, "noEvictionPolicy: Preferred").WantMoved(t, "both", "no-preference", "prefers-on-the-vmi")
	result := run(t, c, "noEvictionPolicy: Mandatory")
	result.WantMoved(t, "no-preference")
	for _, name := range []string{"said-false", "both", "out-on-the-vmi", "prefers-on-the-vmi"} {
		result.WantStay(t, name, "OptedOut")
	}
}

func TestNothingUnprotectsAMirrorStaticOrTerminatingPod(t *testing.T) {
	c := ft.NewCluster("a", "b")
	optIn := ft.Annotated(evict, "true")
	c.AddPod("mirror", "a", optIn, ft.Annotated("kubernetes.io/config.mirror", "hash"))
	c.AddPod("static", "a", optIn, ft.Annotated("kubernetes.io/config.source", "file"))
	c.AddPod("from-the-api", "a", optIn, ft.Annotated("kubernetes.io/config.source", "api"))
	c.AddPod("terminating", "a", optIn, terminating)
	result := run(t, c, "podProtections: {defaultDisabled: [PodsWithLocalStorage, DaemonSetPods, SystemCriticalPods, FailedBarePods]}")
	wantCodes(t, result, "mirror", "MirrorPod")
	wantCodes(t, result, "static", "StaticPod")
	wantCodes(t, result, "terminating", "Terminating")
	wantCodes(t, result, "from-the-api")
}

func TestOnlyPodsWithABudgetMoveUnderPodsWithoutPDB(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("covered", []string{"a"})
	c.AddReplicas("uncovered", []string{"a"})
	c.AddPod("elsewhere", "a", ft.Labelled("app", "covered"), ft.InNamespace("other"))
	c.AddBudget("covered", 1)
	run(t, c, "podProtections: {extraEnabled: [PodsWithoutPDB]}").WantMoved(t, "covered-0")
}

func TestMinReplicasCountsAnOwnersPodsButNotAVMsOldLaunchers(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("pair", []string{"a", "b"})
	old := c.AddVM("vm", "a").Pod.DeepCopy()
	old.Name, old.UID, old.Status.Phase = "old", "old", corev1.PodSucceeded
	c.Pods = append(c.Pods, old)
	run(t, c, "{minReplicas: 2, evictLocalStoragePods: true}").WantMoved(t, "pair-0", "pair-1")
}

func TestFinishedAndTerminatingPodsDoNotCountTowardMinReplicas(t *testing.T) {
	c := ft.NewCluster("a", "b")
	pods := c.AddReplicas("shop", []string{"a", "b", "b"})
	pods[1].Status.Phase = corev1.PodFailed
	terminating(pods[2])
	result := run(t, c, "minReplicas: 2")
	wantCodes(t, result, "shop-0", "TooFewReplicas")
	result.WantMoved(t, "shop-1")
}

func TestMinPodAgeHoldsOnANodeWhoseClockIsBehind(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("young", "a").CreationTimestamp = metav1.NewTime(c.Time.Add(-time.Minute))
	wantCodes(t, run(t, c, "minPodAge: 1h"), "young", "TooYoung")
}

const goldOnly = "podProtections: {extraEnabled: [PodsWithPVC], config: {PodsWithPVC: {protectedStorageClasses: [{name: gold}]}}}"

func TestAClaimProtectsUnlessItsClassIsKnownToBeAnother(t *testing.T) {
	c := ft.NewCluster("a", "b")
	for name, class := range map[string]*string{"gold": new("gold"), "tin": new("tin"), "classless": nil} {
		c.Claims = append(c.Claims, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
			Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: class},
		})
		c.AddPod(name, "a", withClaim("tin"), withClaim(name))
	}
	c.AddPod("missing", "a", withClaim("missing"))
	run(t, c, goldOnly).WantMoved(t, "tin")
}

func TestAThresholdByNameFollowsItsClassAndProtectsAllWithoutIt(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("low", "a", ft.WithPriority(9))
	c.AddPod("high", "a", ft.WithPriority(10))
	c.AddPod("none", "a")
	run(t, c, "priorityThreshold: {name: important}").WantMoved(t)
	c.PriorityClasses = []*schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "important"}, Value: 10}}
	run(t, c, "priorityThreshold: {name: important}").WantMoved(t, "low", "none")
	run(t, c, "priorityThreshold: {value: -1}").WantMoved(t, "none")
}

func TestAPodStaysWhileWhatDecidesItsCaseIsUnreadable(t *testing.T) {
	for resource, args := range map[cluster.Resource]string{
		cluster.Claims:          goldOnly,
		cluster.Budgets:         "ignorePodsWithoutPDB: true",
		cluster.PriorityClasses: "priorityThreshold: {name: important}",
		cluster.Namespaces:      "namespaceLabelSelector: {matchExpressions: [{key: frozen, operator: DoesNotExist}]}",
	} {
		c := ft.NewCluster("a", "b")
		c.AddPod("web", "a", withClaim("data"))
		c.Unreadable = map[cluster.Resource]string{resource: "forbidden"}
		result := run(t, c, args)
		wantCodes(t, result, "web", "Unreadable")
		if reason := result.Stays[0].Reasons[0]; reason.Plugin != "DefaultEvictor" || !strings.Contains(reason.String(), string(resource)) {
			t.Errorf("%s: %s says %q", resource, reason.Plugin, reason)
		}
	}
}

func TestNoAnnotationOverridesTheChoiceOfNamespaces(t *testing.T) {
	c := ft.NewCluster("a", "b")
	for _, name := range []string{"team-a", "team-b", "team", "openshift-dns", "openshift"} {
		c.AddPod(name, "a", ft.InNamespace(name), ft.Annotated(evict, "true"))
	}
	run(t, c, "namespaces: {exclude: [openshift-*, team]}").WantMoved(t, "team-a", "team-b", "openshift")
	run(t, c, "namespaces: {include: [team-*, openshift], exclude: [team-b]}").WantMoved(t, "team-a", "openshift")
	run(t, c, "namespaceLabelSelector: {matchLabels: {kubernetes.io/metadata.name: team}}").WantMoved(t, "team")
	c.Namespaces = nil
	run(t, c, "namespaceLabelSelector: {matchExpressions: [{key: frozen, operator: DoesNotExist}]}").WantMoved(t)
}

func TestProtectionsCanBeLiftedForVMsAlone(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddVM("vm", "a")
	c.AddPod("cache", "a", emptyDir)
	c.AddPod("database", "a", withClaim("data"))

	result := run(t, c, "ignorePvcPods: true")
	wantCodes(t, result, "vm", "LocalStorage")
	for _, stay := range result.Stays {
		said := stay.Reasons[0].String()
		if tells := strings.Contains(said, evict) && strings.Contains(said, "disabledForVMs"); tells != (stay.VM != "") {
			t.Errorf("%s is told %q", stay.Pod, said)
		}
	}
	run(t, c, "{ignorePvcPods: true, podProtections: {disabledForVMs: [PodsWithLocalStorage, PodsWithPVC]}}").WantMoved(t, "vm")
	withClaim("disk")(c.Pods[0])
	result = run(t, c, "{ignorePvcPods: true, podProtections: {disabledForVMs: [PodsWithLocalStorage]}}")
	wantCodes(t, result, "vm", "VolumeClaim")
}

func TestNodeFitCountsOnlyTheSelectedNodes(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a")
	c.Node("b").Labels["pool"] = "batch"
	wantCodes(t, run(t, c, "{nodeFit: true, nodeSelector: pool=web}"), "web", "NoNodeFits")
	wantCodes(t, run(t, c, "{nodeFit: true, nodeSelector: pool=batch}"), "web")
	wantCodes(t, run(t, c, "nodeSelector: pool=web"), "web")
}

func TestNodeFitsSelectorBindsAMoveThatNamesItsDestination(t *testing.T) {
	c := ft.NewCluster("a", "b", "spare")
	c.AddPod("web", "a")
	send := framework.Define("Send", func(struct{}) (inCycle, error) {
		return func(c *framework.Cycle) { c.Propose(framework.Move{Pod: c.View().Pods()[0], To: c.View().Node("b")}) }, nil
	})
	c.Run(t, defaultevictor.Plugin, "{nodeFit: true, nodeSelector: pool=web}", send).WantStay(t, "web", "NoNodeFits")
	c.Node("spare").Labels["pool"] = "web"
	c.Run(t, defaultevictor.Plugin, "{nodeFit: true, nodeSelector: pool=web}", send).WantMoved(t, "web")
}

type inCycle func(*framework.Cycle)

func (f inCycle) Deschedule(_ context.Context, c *framework.Cycle) error { f(c); return nil }

// PodsWithoutPDB is the exception: View.Budgets allocates its result.
func TestAPodThatPassesCostsNoAllocation(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "b"}, ft.WithPriority(5), withClaim("tin"))
	c.Claims = []*corev1.PersistentVolumeClaim{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "tin"},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new("tin")},
	}}
	c.AddBudget("web", 1)
	allocations, reasons := -1.0, []cluster.Reason(nil)
	measure := framework.Define("Measure", func(struct{}) (inCycle, error) {
		return func(c *framework.Cycle) {
			allocations = testing.AllocsPerRun(100, func() { reasons = c.Movable(c.View().Pods()[0]).Refusals })
		}, nil
	})
	c.Run(t, defaultevictor.Plugin, `
podProtections:
  extraEnabled: [PodsWithPVC, PodsWithResourceClaims, PodsWithoutPDB]
  disabledForVMs: [PodsWithLocalStorage]
  config: {PodsWithPVC: {protectedStorageClasses: [{name: gold}]}}
namespaces: {include: [def*], exclude: [kube-*]}
labelSelector: {matchLabels: {app: web}}
priorityThreshold: {value: 10}
noEvictionPolicy: Mandatory
minReplicas: 2
minPodAge: 1h`, measure, kubevirtevictor.Plugin)
	if allocations != 0 || len(reasons) > 0 {
		t.Errorf("%v allocations, and the reasons %v", allocations, reasons)
	}
}
