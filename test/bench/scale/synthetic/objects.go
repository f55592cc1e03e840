package synthetic

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
)

var created = metav1.NewTime(Now.Add(-24 * time.Hour))

func uid(r *rand.Rand) types.UID {
	hex := digest(r)
	return types.UID(hex[:8] + "-" + hex[8:12] + "-" + hex[12:16] + "-" + hex[16:20] + "-" + hex[20:32])
}

func digest(r *rand.Rand) string {
	return fmt.Sprintf("%016x%016x%016x%016x", r.Uint64(), r.Uint64(), r.Uint64(), r.Uint64())
}

func meta(r *rand.Rand, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uid(r), CreationTimestamp: created, Labels: map[string]string{}}
}

func size(millicores, mebibytes int) corev1.ResourceList {
	return fixture.Resources(*resource.NewMilliQuantity(int64(millicores), resource.DecimalSI), *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI))
}

const nodeCores, nodeMebibytes = 32, 128 << 10

func node(r *rand.Rand, i int) *corev1.Node {
	n := fixture.Node(nodeName(i), size(nodeCores*1000, nodeMebibytes), created.Time)
	n.UID = uid(r)
	n.Labels[corev1.LabelTopologyZone], n.Labels[corev1.LabelTopologyRegion] = fmt.Sprint("zone-", i%3), "region"
	n.Labels[corev1.LabelArchStable], n.Labels[corev1.LabelOSStable], n.Labels[corev1.LabelInstanceTypeStable] = "amd64", "linux", "standard-32"
	n.Annotations["volumes.kubernetes.io/controller-managed-attach-detach"] = "true"
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address(i)}, {Type: corev1.NodeHostName, Address: n.Name}}
	n.Status.NodeInfo = corev1.NodeSystemInfo{MachineID: digest(r)[:32], BootID: string(uid(r)), KernelVersion: "6.12.0", KubeletVersion: "v1.34.3"}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(kind), LastHeartbeatTime: created, LastTransitionTime: created,
		})
	}
	for image := range 20 {
		name := fmt.Sprint("example.com/app-", image)
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{name + "@sha256:" + digest(r), name + ":1.0"}, SizeBytes: 1 << 27})
	}
	return n
}

func address(i int) string { return fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255) }

func container(name, image string, requests corev1.ResourceList) corev1.Container {
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(8080)}}}
	c := corev1.Container{
		Name: name, Image: "example.com/" + image + ":1.0", Args: []string{"--listen=:8080", "--config=/etc/config/app.yaml"},
		Ports:          []corev1.ContainerPort{{Name: name, ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
		Resources:      corev1.ResourceRequirements{Requests: requests, Limits: corev1.ResourceList{corev1.ResourceMemory: *requests.Memory()}},
		VolumeMounts:   []corev1.VolumeMount{{Name: "config", MountPath: "/etc/config"}},
		ReadinessProbe: probe, LivenessProbe: probe,
	}
	for i := range 6 {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("APP_SETTING_", i), Value: fmt.Sprint("a value for ", image, " number ", i)})
	}
	return c
}

// workload returns the template of a ReplicaSet's pods, which request 450m and 1Gi on average.
func workload(r *rand.Rand, namespace, app string) *corev1.Pod {
	hash := digest(r)[:10]
	pod := &corev1.Pod{ObjectMeta: meta(r, namespace, "")}
	pod.GenerateName = app + "-" + hash + "-"
	pod.Labels = map[string]string{"app": app, "team": namespace, "pod-template-hash": hash}
	pod.Annotations = map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": "8080", "checksum/config": digest(r)}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: pod.UID, Controller: new(true)}}
	pod.Spec = corev1.PodSpec{
		Containers: []corev1.Container{container("main", app, size(150+10*r.IntN(41), 64*(8+r.IntN(13)))), container("proxy", "proxy", size(100, 128))},
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: app}},
		}}},
	}
	return pod
}

// replica returns a running pod, with what admission and a kubelet add to its template.
func replica(r *rand.Rand, template *corev1.Pod, serial int, node string) *corev1.Pod {
	pod := template.DeepCopy()
	pod.Name, pod.UID = fmt.Sprintf("%s%05x", pod.GenerateName, serial), uid(r)
	spec := &pod.Spec
	spec.NodeName, spec.ServiceAccountName, spec.Priority = node, "default", new(int32(0))
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
	}
	token := "kube-api-access-" + digest(r)[:5]
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: token, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}, Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}}}},
	}}}})

	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable, StartTime: new(created), PodIP: address(1<<16 + serial)}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: created})
	}
	for i := range spec.Containers {
		c := &spec.Containers[i]
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: token, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Ready: true, Started: new(true), Image: c.Image, ImageID: c.Image + "@sha256:" + digest(r), ContainerID: "containerd://" + digest(r),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: created}}, Resources: c.Resources.DeepCopy(), AllocatedResources: c.Resources.Requests.DeepCopy(),
		})
	}
	return pod
}
