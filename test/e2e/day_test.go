//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

const rulesProfile = `- name: rules
  pluginConfig: [{name: DefaultEvictor, args: {evictLocalStoragePods: true}}]
  plugins: {deschedule: {enabled: [AffinityRules]}}
`

// day is an even cluster with a running descheduler. The administrator's commands use the shipped role too.
type day struct {
	*rigtest.Cluster
	t      *testing.T
	policy string
	run    *rigtest.Descheduler
}

func TestAnAdministratorsDay(t *testing.T) {
	d := newDay(t)
	d.addARule()
	d.evacuateANode()
	d.refillItAfterAPause()
	d.moveAManualVM()

	d.Eventually(func() error {
		got, want := movesIn(t, d.command(0, "", "history", "-o", "json")), migrationsIn(d.Cluster)
		if !slices.Equal(got, want) {
			return fmt.Errorf("the history lists %q, and the migrations were %q", got, want)
		}
		return nil
	})
	history := d.command(0, "", "history", "--all")
	for _, why := range []string{"keeps it from VM default/db-a", "node-1 is being evacuated", "is hot"} {
		if !strings.Contains(history, why) {
			t.Errorf("the history does not say %q:\n%s", why, history)
		}
	}
	if ledger := d.Ledger(); len(ledger.Stopped) > 0 || len(d.Placement()) != 12 || len(ledger.With(standin.Failed)) > 0 || ledger.PeakFromOneNode > 2 {
		t.Errorf("stopped are %v, and running %v, after at most %d migrations off one node", ledger.Stopped, d.Placement(), ledger.PeakFromOneNode)
	}
}

func newDay(t *testing.T) *day {
	d := &day{Cluster: rigtest.New(t), t: t}
	vms := []standin.VM{
		{Name: "db-a", Node: "node-2", Edit: func(vmi *kubevirtv1.VirtualMachineInstance) { metav1.SetMetaDataLabel(&vmi.ObjectMeta, "app", "db") }},
		{Name: "db-b", Node: "node-2"},
		{Name: "billing", Node: "node-3", Edit: func(vmi *kubevirtv1.VirtualMachineInstance) {
			metav1.SetMetaDataAnnotation(&vmi.ObjectMeta, "evenkeel.io/automation", "manual")
		}},
	}
	for n := 1; n <= 3; n++ {
		node := fmt.Sprint("node-", n)
		d.Must(d.AddNodes(d.Context(), standin.Node{Name: node, Cores: 12}))
		for i := range 3 {
			vms = append(vms, standin.VM{Name: fmt.Sprintf("web-%d%d", n, i), Node: node, VCPUs: 2, Load: standin.Load{Cores: 1.8}})
		}
	}
	d.Must(d.StartVMs(d.Context(), vms...))
	d.Must(d.Prometheus.FillWindow(d.Context(), rig.Window))
	d.policy = rig.StormPolicy{Prometheus: d.Prometheus.URL}.String() + rulesProfile
	d.run = d.Run(d.policy)
	d.awaitMetric("descheduler_capacity_bearable", nil, 1)
	d.command(0, "^The cluster can lose any one node", "capacity", d.policyFlag())
	return d
}

func (d *day) policyFlag() string { return "--policy-config-file=" + d.run.PolicyFile }

// command returns the output of a command that must end with a code, and say something that matches a pattern.
func (d *day) command(code int, pattern string, args ...string) string {
	d.t.Helper()
	result := d.Command(rig.Account, args...)
	if result.ExitCode != code || !regexp.MustCompile(pattern).MatchString(result.Stdout+result.Stderr) {
		d.t.Fatalf("%v: want exit code %d and %s, got %+v", args, code, pattern, result)
	}
	return result.Stdout
}

func (d *day) awaitMetric(name string, labels model.LabelSet, atLeast float64) {
	d.t.Helper()
	d.run.AwaitCycles(1)
	d.Await(fmt.Sprint(name, labels, " is at least ", atLeast), func() bool { return d.run.Metric(name, labels) >= atLeast })
}

func (d *day) vmsOn(node string) int {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(d.Placement())), func(on string) bool { return on != node }))
}

func (d *day) addARule() {
	d.Must(d.EditVM(d.Context(), "default", "db-b", func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(rig.App("db")),
		}}}}
	}))
	d.Await("the databases are apart", func() bool { return d.Placement()["default/db-b"] != "node-2" && len(migrationsIn(d.Cluster)) == 1 })
	d.run.AwaitCycles(2)
}

func (d *day) evacuateANode() {
	vms, before := d.vmsOn("node-1"), migrationsIn(d.Cluster)
	d.command(0, fmt.Sprintf("evacuate node-1; %d VMs can leave\n", vms), "plan", "--evacuate=node-1", d.policyFlag())
	document := d.command(0, "", "plan", "--evacuate=node-1", d.policyFlag(), "-o", "json")
	plan := saved(d.t, "plan.json", document)
	d.command(1, "kubectl cordon node-1", "apply", plan)

	d.Must(d.Cordon(d.Context(), true, "node-1"))
	d.awaitMetric("descheduler_cordoned_node_vms", model.LabelSet{"node": "node-1"}, float64(vms))
	d.command(0, fmt.Sprintf(`\(%d of %[1]d\)\n.*\nNo VM is left on node-1`, vms), "apply", plan)
	d.Await("each VM is where the preview said", func() bool {
		made := migrationsIn(d.Cluster)
		return !slices.ContainsFunc(slices.Concat(before, movesIn(d.t, document)), func(move string) bool { return !slices.Contains(made, move) })
	})
	if placement := d.Placement(); d.vmsOn("node-1") > 0 || placement["default/db-a"] == placement["default/db-b"] {
		d.t.Fatalf("after the evacuation, the VMs are at %v", placement)
	}
}

func (d *day) refillItAfterAPause() {
	d.command(0, "", "pause", "--reason=new firmware")
	d.run.Kill()
	d.run = d.Run(d.policy)
	before := len(d.Ledger().Migrations)
	d.Must(d.Cordon(d.Context(), false, "node-1"))
	d.awaitMetric("descheduler_moves_held", model.LabelSet{"reason": "Paused"}, 1)
	d.command(0, "No move starts: .*new firmware", "plan", d.policyFlag())
	d.run.AwaitCycles(2)
	if during := d.Ledger().Migrations[before:]; len(during) > 0 {
		d.t.Fatalf("migrations began during the pause: %v", during)
	}

	d.command(0, "", "resume")
	d.run.Eventually(d.Balanced)
	if d.vmsOn("node-1") < 2 {
		d.t.Fatalf("node-1 was not refilled: %v", d.Placement())
	}
}

func (d *day) moveAManualVM() {
	d.Must(d.EditVM(d.Context(), "default", "billing", func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "node-1"}
	}))
	d.awaitMetric("descheduler_moves_held", model.LabelSet{"reason": "Manual"}, 1)
	d.run.AwaitCycles(2)
	if slices.ContainsFunc(d.Ledger().Migrations, func(m standin.Migration) bool { return m.VM == "billing" }) {
		d.t.Fatal("the manual VM was moved by the run")
	}
	plan := saved(d.t, "manual.json", d.command(0, "", "plan", d.policyFlag(), "--profiles=rules", "-o", "json"))
	d.command(0, "done +vm default/billing: on node-1", "apply", plan)
}
