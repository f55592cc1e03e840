package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const api = `package a

type Filter interface{ Filter(pod Pod) bool }
type Pod struct{ Name string; index int }
type Load struct{ Value float64; past []int }
const Limit = 3
var Default Pod
func Define[A any](args A) *Pod { return nil }
func (p *Pod) Ready() bool { return true }
`

func checkout(t *testing.T, source string) string {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "pkg/a"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"go.mod": "module " + module + "\ngo 1.26\n", "pkg/a/a.go": source} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestBreaksAreFoundAndAdditionsAreNot(t *testing.T) {
	loaded, err := load(checkout(t, api))
	if err != nil {
		t.Fatal(err)
	}
	released := describe(loaded)
	for _, change := range []struct{ from, to, want string }{
		{"past []int", "past []int; Unit string", ""},
		{"index int", "index []int", "comparable"},
		{"bool }", "bool; Name() string }", "Filter.Name: added"},
		{"Ready()", "IsReady()", "Ready: removed"},
		{"args A", "args A, name string", "Define: changed"},
		{"= 3", "= 4", "Limit: value changed"},
	} {
		breaks, err := compare(released, checkout(t, strings.Replace(api, change.from, change.to, 1)))
		if got := strings.Join(breaks, "\n"); err != nil || !strings.Contains(got, change.want) || change.want == "" && got != "" {
			t.Errorf("%q to %q: got %q and %v, want %q", change.from, change.to, got, err, change.want)
		}
	}
}
