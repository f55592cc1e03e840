//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/evenkeel-io/descheduler/test/rig"
)

func TestTenSingleRunsEvictAPodThatComesBackAtMostTwice(t *testing.T) {
	s := newStage(t)
	s.addNode("b")
	// Nothing on a running pod shows that its template names the node.
	s.deploy("web", 2, "1", func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeName = "a" })
	policy := filepath.Join(t.TempDir(), "policy.yaml")
	s.Must(os.WriteFile(policy, []byte(duplicatesPolicy), 0o600))
	for range 10 {
		if result := s.Command(rig.Account, "--policy-config-file", policy, "--secure-port=0"); result.ExitCode != 0 {
			t.Fatalf("it exited with %d:\n%s", result.ExitCode, result.Stderr)
		}
		evictions := len(s.Audit(rig.Account, isEviction))
		s.Await("each evicted pod is replaced", func() bool {
			return len(s.Ledger().Pods) == 2+evictions && s.Spread(rig.App("web"))["a"] == 2
		})
	}
	if evictions := s.Audit(rig.Account, isEviction); len(evictions) == 0 || len(evictions) > 2 {
		t.Errorf("the evictions are %v", evictions)
	}
	if history := s.Command(rig.Account, "history"); !strings.Contains(history.Stdout, "it came back to a") {
		t.Errorf("the history is %+v", history)
	}
}
