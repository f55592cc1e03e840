//go:build e2e

package install_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// startInstalled runs the pod of the Deployment or, if there is none, of one run of the CronJob.
func startInstalled(t *testing.T) *runningPod {
	t.Helper()
	if _, err := plane.Kube.BatchV1().CronJobs(namespace).Get(t.Context(), "descheduler", metav1.GetOptions{}); err == nil {
		run(t, "kubectl", "-n", namespace, "create", "job", "once", "--from=cronjob/descheduler")
	}
	return startPod(t, admittedPod(t, "descheduler"))
}

func wantDryRun(t *testing.T, p *runningPod) {
	t.Helper()
	for _, resource := range p.finishesACycle(t) {
		if resource != "leases" && resource != "kubedeschedulers/status" {
			t.Errorf("it wrote %s without being told to act", resource)
		}
	}
	// A KubeDescheduler's mode decides, and the flag would overrule it.
	follows := strings.Contains(strings.Join(p.container.Args, " "), "--kubedescheduler")
	if slices.Contains(p.container.Args, "--dry-run") == follows {
		t.Errorf("want either --dry-run or --kubedescheduler, got %v", p.container.Args)
	}
}

func TestEachKustomizationRunsInDryRunUnderItsOwnAccount(t *testing.T) {
	dirs := map[string]string{"base": manifests + "/base"}
	overlays, err := os.ReadDir(manifests + "/overlays")
	must(t, err)
	for _, overlay := range overlays {
		dirs[overlay.Name()] = manifests + "/overlays/" + overlay.Name()
	}
	for name, dir := range dirs {
		t.Run(name, func(t *testing.T) {
			lopsided(t)
			installKustomization(t, dir)
			wantDryRun(t, startInstalled(t))
		})
	}
}

func TestTheChartRunsInDryRunUnderItsOwnAccount(t *testing.T) {
	for name, values := range map[string]string{
		"defaults":        "",
		"CronJob":         "kind=CronJob,profiles={LongLifecycle,AffinityAndTaints},vmOptIn=true,vmsOnly=true",
		"KubeDescheduler": "kubeDescheduler=openshift-kube-descheduler-operator/cluster,loadWindow=90s",
		"every option": "openshift=true,replicas=2,psiMachineConfigPools={master,worker},prometheus.tokenSecret.name=token," +
			"monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboard=true,monitoring.labels.release=prometheus," +
			"nodeSelector.pool=infra,tolerations[0].operator=Exists,image.pullSecrets={registry},podAnnotations.team=virt," +
			"extraArgs={-v=2},extraEnv[0].name=NO_PROXY,policy.profiles[0].name=mine,profiles={mine}," +
			"policy.profiles[0].plugins.balance.enabled={RemoveDuplicates}",
	} {
		t.Run(name, func(t *testing.T) {
			lopsided(t)
			installChart(t, "--set", values)
			wantDryRun(t, startInstalled(t))
		})
	}
}

func TestAUsersOwnKustomizationCanEndTheDryRunAndAddMonitoring(t *testing.T) {
	lopsided(t)
	installKustomization(t, "testdata/mine")
	wantText(t, strings.Join(startInstalled(t).finishesACycle(t), " "), "leases", "nodes", "pods/eviction")
	run(t, "kubectl", "apply", "--dry-run=server", "-k", manifests+"/psi")
}

func TestTheChartActsWhenToldToAndItsUninstallLeavesNoTaintOfOurs(t *testing.T) {
	lopsided(t)
	run(t, "kubectl", "taint", "node", "hot", "theirs=x:PreferNoSchedule")
	notes := installChart(t, "--set", "dryRun=false,interval=1s", "--set-file", "policy="+manifests+"/base/policy.yaml")
	wantText(t, notes, "is moving workloads")
	// It runs to the end of the test, as a pod that is slow to stop would, and would put back any taint that it could.
	wantText(t, strings.Join(startInstalled(t).finishesACycle(t), " "), "leases", "nodes", "pods/eviction")
	if taints := taintsOf(t, "hot"); len(taints) < 2 {
		t.Fatalf("the hot node has no taint of ours: %v", taints)
	}

	uninstall := command(t.Context(), "helm", "uninstall", "evenkeel", "-n", namespace)
	var said strings.Builder
	uninstall.Stdout, uninstall.Stderr = &said, &said
	must(t, uninstall.Start())
	hook := admittedPod(t, "cleanup")
	if out, _ := try(t, "kubectl", "auth", "can-i", "patch", "nodes", "--as", descheduler.User()); !strings.HasSuffix(out, "no\n") {
		t.Errorf("the descheduler may still write taints as cleanup starts: %s", out)
	}
	startPod(t, hook).finishesACycle(t)
	hook.Status.Phase = corev1.PodSucceeded
	_, err := plane.Kube.CoreV1().Pods(namespace).UpdateStatus(t.Context(), hook, metav1.UpdateOptions{})
	must(t, err)
	if err := uninstall.Wait(); err != nil {
		t.Fatalf("helm uninstall: %v\n%s", err, &said)
	}

	if taints := taintsOf(t, "hot"); !slices.Equal(taints, []string{"theirs=x:PreferNoSchedule"}) {
		t.Errorf("the taints are %v, want only theirs", taints)
	}
	const kinds = "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,deployments,jobs"
	if left := run(t, "kubectl", "get", "-A", kinds, "-l", "app.kubernetes.io/name=evenkeel", "-o", "name"); left != "" {
		t.Errorf("uninstall left:\n%s", left)
	}
}

func TestAPauseOutlastsAnUpgradeAndOnlyItsConfigMapMayBeWritten(t *testing.T) {
	lopsided(t)
	installChart(t, "--set", "dryRun=false,interval=1s", "--set-file", "policy="+manifests+"/base/policy.yaml")
	ours, viewer := "--kubeconfig="+kubeconfigOf(t, descheduler), "--kubeconfig="+kubeconfigOf(t, bindViewer(t))
	run(t, binary, "pause", "--reason", "upgrade", ours)
	run(t, "helm", "upgrade", "evenkeel", manifests+"/chart", "-n", namespace, "--reuse-values", "--set", "interval=2s")
	if written := startInstalled(t).finishesACycle(t); slices.Contains(written, "pods/eviction") {
		t.Errorf("it wrote %v", written)
	}
	wantText(t, run(t, binary, "plan", "--policy-config-file", manifests+"/base/policy.yaml", viewer), "paused until descheduler resume (upgrade)")
	for _, args := range [][]string{{"resume", viewer}, {"pause", ours, "--state-configmap", namespace + "/descheduler-policy"}} {
		out, _ := try(t, binary, args...)
		wantText(t, out, "is forbidden")
	}
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	for values, cause := range map[string]string{
		"dryrun=false":                        "dryrun",
		"dryRun=no":                           "dryRun",
		"interval=0s":                         "interval",
		"kubeDescheduler=cluster":             "kubeDescheduler",
		"kubeDescheduler=a/b,profiles={X}":    "takes the place of profiles",
		"kubeDescheduler=a/b,kind=CronJob":    "needs kind: Deployment",
		"monitoring.alerts=true,kind=CronJob": "serves no metrics",
		"policy=x,policyConfigMap=y":          "set one",
	} {
		out, code := try(t, "helm", "template", manifests+"/chart", "--set", values)
		if code == 0 || !strings.Contains(out, cause) {
			t.Errorf("--set %s: want a refusal that says %q, got %d:\n%.500s", values, cause, code, out)
		}
	}
}
