//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/test/rig"
	"github.com/evenkeel-io/descheduler/test/rig/controlplane"
	"github.com/evenkeel-io/descheduler/test/rig/rigtest"
	"github.com/evenkeel-io/descheduler/test/rig/standin"
)

var onlooker = controlplane.Account{Namespace: "default", Name: "onlooker"}

// onlookerAccess is the role that docs/preview.md gives.
const onlookerAccess = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: onlooker, namespace: default}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: onlooker}
rules:
- {verbs: [list], apiGroups: [""], resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes, resourcequotas]}
- {verbs: [list], apiGroups: [storage.k8s.io], resources: [csinodes]}
- {verbs: [list], apiGroups: [policy], resources: [poddisruptionbudgets]}
- {verbs: [list], apiGroups: [scheduling.k8s.io], resources: [priorityclasses]}
- {verbs: [list], apiGroups: [kubevirt.io], resources: [virtualmachineinstances, virtualmachineinstancemigrations, kubevirts]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: onlooker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: onlooker}
subjects: [{kind: ServiceAccount, name: onlooker, namespace: default}]
`

// unevenStorm has one best plan whenever it is read: no two VMs are alike, and nor are the cold nodes.
var unevenStorm = rig.Storm{
	VMs: 5, Cores: 12,
	EditVM: func(vm *standin.VM) {
		vm.Load.Cores = map[string]float64{"vm-01": 0.6, "vm-02": 1, "vm-03": 1.4, "vm-04": 2, "vm-05": 2.6}[vm.Name]
	},
	EditNode: func(node *standin.Node) {
		if node.Name == "node-3" {
			node.Cores = 10
		}
	},
}

func saved(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func succeeds(t *testing.T, result rigtest.Result) string {
	t.Helper()
	if result.ExitCode != 0 {
		t.Fatalf("%+v", result)
	}
	return result.Stdout
}

// movesIn lists a plan's moves as "VM FROM TO", sorted.
func movesIn(t *testing.T, document string) (moves []string) {
	t.Helper()
	var plan struct {
		Moves []struct{ Name, From, To string }
	}
	if err := json.Unmarshal([]byte(document), &plan); err != nil {
		t.Fatalf("%v\n%s", err, document)
	}
	for _, m := range plan.Moves {
		moves = append(moves, fmt.Sprint(m.Name, " ", m.From, " ", m.To))
	}
	return slices.Sorted(slices.Values(moves))
}

func migrationsIn(c *rigtest.Cluster) (moves []string) {
	for _, m := range c.Ledger().With(standin.Succeeded) {
		moves = append(moves, fmt.Sprint(m.VM, " ", m.From, " ", m.To))
	}
	return slices.Sorted(slices.Values(moves))
}

func TestEveryPreviewNamesTheMovesOfARealRun(t *testing.T) {
	c := rigtest.New(t)
	c.Must(c.Apply(c.Context(), onlookerAccess))
	policy := c.Storm(unevenStorm).String()
	policyFlag, snapshot := "--policy-config-file="+saved(t, "policy.yaml", policy), filepath.Join(t.TempDir(), "cluster.json")

	want := movesIn(t, succeeds(t, c.Command(onlooker, "plan", policyFlag, "-o", "json")))
	if len(want) != 2 {
		t.Fatalf("the plan is %q, want the two moves that KubeVirt allows off one node", want)
	}
	got := map[string][]string{}
	succeeds(t, c.Command(onlooker, "snapshot", snapshot, policyFlag))
	got["plan --from"] = movesIn(t, succeeds(t, c.Command(onlooker, "plan", policyFlag, "--from", snapshot, "-o", "json")))
	if text := succeeds(t, c.Command(onlooker, "explain", "vm/"+strings.Fields(want[0])[0], policyFlag)); !strings.Contains(text, "It moves from node-1") {
		t.Errorf("explain says:\n%s", text)
	}

	dry := c.Run(policy, "--dry-run", "--ui-address=127.0.0.1:0", "--descheduling-interval=1h")
	dry.AwaitLog("Cycle done")
	for _, line := range dry.Lines(`"Would move"`) {
		m := regexp.MustCompile(`vm="default/(\S+)" from="(\S+)" to="(\S+)"`).FindStringSubmatch(line)
		got["--dry-run"] = append(got["--dry-run"], strings.Join(m[1:], " "))
	}
	page := regexp.MustCompile(`http://[0-9.:]+/`).FindString(dry.AwaitLog("Serving the page"))
	dry.Eventually(func() error {
		response, err := http.Get(page + "api/v1alpha1/plan")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %w", body, err)
		}
		got["the page"] = movesIn(t, string(body))
		return nil
	})
	dry.Kill()
	for _, account := range []controlplane.Account{onlooker, rig.Account} {
		if writes := c.Audit(account, controlplane.Request.Writes); len(writes) > 0 {
			t.Errorf("a preview wrote: %v", writes)
		}
	}

	succeeds(t, c.Command(rig.Account, policyFlag, "--secure-port=0"))
	c.Await("the migrations end", func() bool { return len(migrationsIn(c)) >= len(want) })
	got["a real run"] = migrationsIn(c)
	for _, way := range []string{"plan --from", "--dry-run", "the page", "a real run"} {
		if slices.Sort(got[way]); !slices.Equal(got[way], want) {
			t.Errorf("%s names %q, but plan names %q", way, got[way], want)
		}
	}
}

func TestApplyMakesAPlansMovesOnceAndSkipsTheStale(t *testing.T) {
	c := rigtest.New(t)
	c.Must(c.Apply(c.Context(), onlookerAccess))
	policyFlag := "--policy-config-file=" + saved(t, "policy.yaml", c.Storm(unevenStorm).String())
	document := succeeds(t, c.Command(rig.Account, "plan", policyFlag, "-o", "json"))
	plan, want := saved(t, "plan.json", document), movesIn(t, document)
	apply := func(account controlplane.Account, code int, pattern string) {
		t.Helper()
		if result := c.Command(account, "apply", plan); result.ExitCode != code || !regexp.MustCompile(pattern).MatchString(result.Stdout+result.Stderr) {
			t.Fatalf("want exit code %d and %s, got %+v", code, pattern, result)
		}
	}

	elsewhere := succeeds(t, c.Command(onlooker, "snapshot", policyFlag))
	elsewhere = regexp.MustCompile(`("name":"kube-system","uid":")`).ReplaceAllString(elsewhere, "${1}other-")
	foreign := succeeds(t, c.Command(onlooker, "plan", policyFlag, "-o", "json", "--from", saved(t, "elsewhere.json", elsewhere)))
	if result := c.Command(rig.Account, "apply", saved(t, "foreign.json", foreign)); result.ExitCode != 1 || !strings.Contains(result.Stderr, "for another cluster") {
		t.Errorf("another cluster's plan: %+v", result)
	}
	apply(onlooker, 1, `forbidden`)

	c.Must(c.Cordon(c.Context(), true, "node-3"))
	apply(rig.Account, 0, `(?s)started +vm .* to node-2\nskipped +vm .*NodeCordoned.*done +vm .*on node-2.*1 done, 0 failed, 1 skipped`)
	c.Must(c.Cordon(c.Context(), false, "node-3"))
	apply(rig.Account, 0, `(?s)on node-3.*1 done, 0 failed, 1 skipped`)
	c.Await("the ledger has both migrations", func() bool { return slices.Equal(migrationsIn(c), want) })

	moves := func(r controlplane.Request) bool { return r.Writes() && r.Resource != "configmaps" }
	writes, logged := len(c.Audit(rig.Account, moves)), len(c.Audit(rig.Account, controlplane.Request.Writes))
	apply(rig.Account, 0, `0 done, 0 failed, 2 skipped`)
	if now := len(c.Audit(rig.Account, controlplane.Request.Writes)); now != logged || writes != 2 || len(c.Ledger().Taints) > 0 {
		t.Errorf("%d moves in %d writes, then %d writes, and the taints %v; want the two migrations and their record", writes, logged, now, c.Ledger().Taints)
	}
}
