//go:build e2e

// Package install_test installs the shipped manifests on a real API server, as a user
// does, and runs the binary as the pods that come of them say.
package install_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/controlplane"
	"github.com/evenkeel-io/descheduler/test/rig/process"
)

const (
	manifests = "../../../manifests"
	namespace = "evenkeel"

	overutilized = "nodeutilization.descheduler.openshift.io/overutilized"
	appropriate  = "nodeutilization.descheduler.openshift.io/appropriate"
)

var (
	// plane is shared, so the tests run one after another.
	plane       *controlplane.ControlPlane
	binary      string
	descheduler = rig.Account
)

func TestMain(m *testing.M) {
	if err := runAll(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAll(m *testing.M) error {
	dir, err := os.MkdirTemp("", "install")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = rig.Binary(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	if plane, err = controlplane.Start(ctx, dir, controlplane.Options{NoScheduler: true}); err != nil {
		return err
	}
	defer plane.Stop()
	for _, args := range [][]string{
		{"apply", "-f", manifests + "/base/namespace.yaml", "-f", "testdata/crds.yaml"},
		{"apply", "-k", manifests + "/crd"},
		{"wait", "--for=condition=Established", "crd", "--all"},
		{"apply", "-f", manifests + "/examples/kubedescheduler.yaml"},
	} {
		if out, err := command(ctx, "kubectl", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("kubectl %v: %w\n%s", args, err, out)
		}
	}
	m.Run()
	return nil
}

// command runs as the cluster's administrator, and keeps its caches out of the user's home.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig, "HOME="+filepath.Dir(plane.Kubeconfig))
	return cmd
}

// try returns all that a program printed, and its exit code.
func try(t *testing.T, program string, args ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := command(ctx, program, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, code := try(t, program, args...)
	if code != 0 {
		t.Fatalf("%s %v exited with %d:\n%s", program, args, code, out)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, probe func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, process.Until(ctx, probe))
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

// lopsided makes the nodes hot, which six pods fill to 60%, and cold, which is empty.
func lopsided(t *testing.T) {
	t.Helper()
	ctx, core := t.Context(), plane.Kube.CoreV1()
	t.Cleanup(func() {
		ctx := context.Background()
		must(t, core.Pods("default").DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
		must(t, core.Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	for _, name := range []string{"hot", "cold"} {
		node := fixture.Node(name, cores(10), time.Now())
		node.UID, node.Labels["kubevirt.io/schedulable"] = "", "true"
		_, err := core.Nodes().Create(ctx, node, metav1.CreateOptions{})
		must(t, err)
	}
	for i := range 6 {
		addPod(t, fmt.Sprint("web-", i), "web")
	}
	must(t, plane.ForgetRequests())
}

func cores(n int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(n, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(n<<30, resource.BinarySI),
	}
}

// addPod adds a running pod of one core to the node hot.
func addPod(t *testing.T, name, image string, args ...string) {
	t.Helper()
	pod := fixture.Pod("default", name, "hot", cores(1), time.Now().Add(-time.Hour))
	fixture.Own(pod, "apps/v1", "ReplicaSet", name)
	pod.UID, pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Args = "", image, args
	created, err := plane.Kube.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)
	pod.Status.QOSClass = created.Status.QOSClass
	created.Status = pod.Status
	_, err = plane.Kube.CoreV1().Pods("default").UpdateStatus(t.Context(), created, metav1.UpdateOptions{})
	must(t, err)
}

func taintsOf(t *testing.T, name string) []string {
	t.Helper()
	node, err := plane.Kube.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	slices.Sort(taints)
	return taints
}

func installChart(t *testing.T, flags ...string) string {
	t.Helper()
	t.Cleanup(func() {
		run(t, "helm", "uninstall", "evenkeel", "-n", namespace, "--no-hooks", "--ignore-not-found")
		collectGarbage(t)
	})
	return run(t, "helm", append([]string{"install", "evenkeel", manifests + "/chart", "-n", namespace}, flags...)...)
}

func installKustomization(t *testing.T, dir string) {
	t.Helper()
	t.Cleanup(func() {
		// The label spares the namespace, which no controller here would finish deleting.
		run(t, "kubectl", "delete", "-k", dir, "-l", "app.kubernetes.io/name=evenkeel", "--wait=false")
		collectGarbage(t)
	})
	if out := run(t, "kubectl", "apply", "-k", dir); strings.Contains(out, "Warning") {
		t.Errorf("applying %s drew a warning:\n%s", dir, out)
	}
}

// collectGarbage stands in for the controller of that name. Owners go first, so that none makes another pod.
func collectGarbage(t *testing.T) {
	run(t, "kubectl", "delete", "-n", namespace, "replicasets,jobs,pods,configmaps,leases", "--all", "--wait=false")
}

func kubeconfigOf(t *testing.T, account controlplane.Account) string {
	t.Helper()
	path, err := plane.KubeconfigFor(t.Context(), account, plane.Config.Host)
	must(t, err)
	return path
}
