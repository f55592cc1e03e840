package trim_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
	"github.com/evenkeel-io/descheduler/test/bench/scale/synthetic"
)

const (
	evict = "descheduler.alpha.kubernetes.io/evict"
	zone  = corev1.LabelTopologyZone
)

var (
	inZone = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: zone, Operator: corev1.NodeSelectorOpIn, Values: []string{"zone-1"}}}}},
	}}}
	tolerant = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	lately   = metav1.NewTime(synthetic.Now.Add(-time.Minute))
)

func withVolume(source corev1.VolumeSource) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "extra", VolumeSource: source})
	}
}

// Each quirk sets a field that some plugin, or the fit engine, reads.
var podQuirks = []func(*corev1.Pod){
	func(p *corev1.Pod) { p.Annotations[evict] = "false" },
	func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "" },
	func(p *corev1.Pod) { p.DeletionTimestamp = &lately },
	func(p *corev1.Pod) { p.Spec.Priority = new(int32(2_000_000_000)) },
	func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{zone: "zone-0"} },
	func(p *corev1.Pod) { p.Spec.Affinity = inZone.DeepCopy() },
	func(p *corev1.Pod) { p.Spec.Tolerations = append(p.Spec.Tolerations, tolerant...) },
	func(p *corev1.Pod) { p.Spec.Overhead = ft.Resources("2", "1Gi") },
	func(p *corev1.Pod) {
		p.Spec.Resources = &corev1.ResourceRequirements{Requests: ft.Resources("2", "4Gi")}
	},
	func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} },
	func(p *corev1.Pod) { p.Spec.Containers[0].Image = "another" },
	func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].HostPort = 80 },
	func(p *corev1.Pod) { p.Spec.NodeName, p.Status.NominatedNodeName = "", p.Spec.NodeName },
	func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: corev1.ResourceRequirements{Requests: ft.Resources("1", "0")}}}
		p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "sidecar", RestartCount: 20}}
	},
	withVolume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}),
	withVolume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}),
	withVolume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "missing"}}),
	func(p *corev1.Pod) { p.Status.StartTime = &lately },
	func(p *corev1.Pod) { p.Status.QOSClass = corev1.PodQOSGuaranteed },
	func(p *corev1.Pod) { p.Status.Phase, p.Status.Reason = corev1.PodFailed, "OutOfcpu" },
	func(p *corev1.Pod) { p.Status.Conditions[2].Status = corev1.ConditionFalse },
	func(p *corev1.Pod) { p.Status.ContainerStatuses[0].RestartCount = 20 },
	func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	},
	func(p *corev1.Pod) { p.Status.ContainerStatuses[0].AllocatedResources = ft.Resources("3", "1Gi") },
	func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests = ft.Resources("99", "1Gi")
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible})
	},
}

var vmiQuirks = []func(*kubevirtv1.VirtualMachineInstance){
	func(v *kubevirtv1.VirtualMachineInstance) { v.Annotations[evict] = "false" },
	func(v *kubevirtv1.VirtualMachineInstance) { v.Spec.NodeSelector = map[string]string{zone: "zone-0"} },
	func(v *kubevirtv1.VirtualMachineInstance) { v.Spec.Affinity = inZone.DeepCopy() },
	func(v *kubevirtv1.VirtualMachineInstance) { v.Spec.Tolerations = tolerant },
	func(v *kubevirtv1.VirtualMachineInstance) {
		v.Spec.EvictionStrategy = new(kubevirtv1.EvictionStrategyExternal)
	},
	func(v *kubevirtv1.VirtualMachineInstance) { v.Spec.Domain.CPU.Model = "Haswell" },
	func(v *kubevirtv1.VirtualMachineInstance) {
		v.Spec.Domain.Resources.Requests = ft.Resources("1", "127Gi")
	},
	func(v *kubevirtv1.VirtualMachineInstance) { v.Spec.Volumes[0].DataVolume.Name = "hotplugged" },
	func(v *kubevirtv1.VirtualMachineInstance) {
		v.Status.Conditions[0].Status, v.Status.Conditions[0].Message = corev1.ConditionFalse, "it has a host device"
	},
	func(v *kubevirtv1.VirtualMachineInstance) { v.Status.EvacuationNodeName = v.Status.NodeName },
	func(v *kubevirtv1.VirtualMachineInstance) {
		v.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{EndTimestamp: &lately, Completed: true}
	},
}

// quirky returns the same cluster each time, of pods or of VMs, trimmed so many times.
func quirky(vms bool, needs cluster.Needs, trims int) *cluster.Snapshot {
	source := synthetic.Pods(10)
	if vms {
		source = synthetic.VMs(10)
	}
	r := rand.New(rand.NewPCG(1, 0))
	s := synthetic.Collect(func(object runtime.Object) {
		switch object := object.(type) {
		case *corev1.Node:
			if object.Name == "node-0005" {
				object.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
			}
		case *corev1.Pod:
			if i := r.IntN(2 * len(podQuirks)); i < len(podQuirks) && !vms {
				podQuirks[i](object)
			}
		case *kubevirtv1.VirtualMachineInstance:
			if i := r.IntN(3 * len(vmiQuirks)); i < len(vmiQuirks) {
				vmiQuirks[i](object)
			}
		}
		for range trims {
			trim.Object(object, needs.Fields)
		}
	}, source)
	for _, request := range needs.Loads {
		s.Loads = append(s.Loads, synthetic.Load(s, request))
	}
	return s
}

func TestEveryPluginPlansTheSameForTrimmedObjectsAsForWholeOnes(t *testing.T) {
	for _, test := range []struct {
		point, plugin, args string
		vms                 bool
	}{
		{"deschedule", "PodLifeTime", "{maxPodLifeTimeSeconds: 600, states: [CrashLoopBackOff]}", false},
		{"deschedule", "RemoveFailedPods", "{reasons: [OutOfcpu]}", false},
		{"deschedule", "RemovePodsHavingTooManyRestarts", "{podRestartThreshold: 10, includingInitContainers: true}", false},
		{"deschedule", "RemovePodsViolatingNodeTaints", "{}", false},
		{"deschedule", "RemovePodsViolatingNodeAffinity", "{nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}", false},
		{"deschedule", "RemovePodsViolatingInterPodAntiAffinity", "{}", false},
		{"balance", "RemoveDuplicates", "{}", false},
		{"balance", "RemovePodsViolatingTopologySpreadConstraint", "{}", false},
		{"balance", "HighNodeUtilization", "{thresholds: {pods: 27}}", false},
		{"balance", "LowNodeUtilization", "{thresholds: {cpu: 30}, targetThresholds: {cpu: 70}}", false},
		{"deschedule", "RemovePodsViolatingNodeTaints", "{}", true},
		{"balance", "LowNodeUtilization", "{thresholds: {MetricResource: 30}, targetThresholds: {MetricResource: 50}, metricsUtilization: {loadProfile: CPUUsage}}", true},
	} {
		t.Run(test.plugin, func(t *testing.T) {
			t.Parallel()
			planner := ft.Planner(t, plugins.Builtin(), fmt.Sprintf(`
maxNoOfPodsToEvictPerWorkload: 2
metricsProviders: [{source: Prometheus, prometheus: {url: "http://127.0.0.1:9090"}}]
profiles:
- name: test
  pluginConfig:
  - {name: DefaultEvictor, args: {nodeFit: true, minPodAge: 1h, podProtections: {disabledForVMs: [PodsWithLocalStorage]}}}
  - {name: %s, args: %s}
  plugins: {%s: {enabled: [%[1]s]}}`, test.plugin, test.args, test.point))
			if planner.Needs().Fields == 0 {
				t.Fatal("a built-in plugin asks for whole objects")
			}
			// Beside the plan, each pod's requests and its fit on a few nodes.
			outcome := func(trims int) []string {
				s := quirky(test.vms, planner.Needs(), trims)
				plan, err := planner.Plan(t.Context(), s)
				if err != nil || len(plan.Failures) > 0 || len(plan.Moves)+len(plan.Stays) == 0 {
					t.Fatalf("the plan is %+v: %v", plan, err)
				}
				text, err := json.MarshalIndent(plan, "", "")
				if err != nil {
					t.Fatal(err)
				}
				lines, view := strings.Split(string(text), "\n"), cluster.NewView(s)
				for _, pod := range view.Pods() {
					lines = append(lines, fmt.Sprint(pod, pod.Ready(), pod.Request(corev1.ResourceCPU), view.Fit(pod, view.Nodes()[0]), view.Fit(pod, view.Nodes()[5])))
				}
				return lines
			}
			if diff := cmp.Diff(outcome(0), outcome(2)); diff != "" {
				t.Errorf("(-whole +trimmed)\n%s", diff)
			}
		})
	}
}

func TestTrimmingDropsTheBulkUnlessAPluginWantsWholeObjects(t *testing.T) {
	text := func(keep cluster.Fields) string {
		data, err := json.Marshal(synthetic.Collect(func(object runtime.Object) {
			meta := object.(metav1.Object)
			meta.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl"}})
			meta.SetAnnotations(map[string]string{evict: "true"})
			if _, ok := object.(*corev1.Pod); ok {
				meta.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: "{}", "notkubernetes.io/note": ""})
			}
			trim.Object(object, keep)
		}, synthetic.VMs(1)))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	whole, core := text(0), text(cluster.CoreFields)
	for _, bulk := range []string{"APP_SETTING", "cloud-config", "sha256:", "containerd://", "/healthz", "last-applied", "notkubernetes.io", "virt-launcher:1.0"} {
		if !strings.Contains(whole, bulk) || strings.Contains(core, bulk) {
			t.Errorf("%q should be in whole objects alone", bulk)
		}
	}
	if strings.Contains(whole, "managedFields") || !strings.Contains(core, evict) {
		t.Error("managed fields should always go, and the descheduler's annotations always stay")
	}
}

func TestReplicasShareWhatTheyHaveInCommon(t *testing.T) {
	view := cluster.NewView(synthetic.Collect(func(object runtime.Object) { trim.Object(object, cluster.ImageFields) }, synthetic.Swarm(2)))
	a, b := view.Pods()[0], view.Pods()[1]
	if &a.Spec.Containers[0] != &b.Spec.Containers[0] || &a.Spec.Volumes[0] != &b.Spec.Volumes[0] || a.Spec.Affinity != b.Spec.Affinity {
		t.Error("two replicas have a copy each of their containers, volumes or affinity")
	}
}
