package app_test

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

func TestAPolicyFromAPipePlansAFile(t *testing.T) {
	policy, err := os.ReadFile("../../examples/preview/policy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("descheduler", "plan", "--policy-config-file", "/dev/stdin", "--from", "../../examples/preview/cluster.json")
	cmd.Stdin = bytes.NewReader(policy)
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("2 moves")) {
		t.Errorf("got %v:\n%s", err, out)
	}
}
