package framework_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

const freezes cluster.Resource = "freezes.example.com"

// freezeFilter holds every pod while there is a Freeze, and does not ask whether those could be read.
type freezeFilter struct{}

func (freezeFilter) Needs() cluster.Needs {
	return cluster.Needs{Resources: []schema.GroupVersionResource{{Group: "example.com", Version: "v1", Resource: "freezes"}}}
}

func (freezeFilter) Filter(c *framework.Cycle, _ *cluster.Pod) []cluster.Reason {
	if len(c.View().Snapshot().Extra[freezes]) > 0 {
		return []cluster.Reason{cluster.Because("Frozen", "moves are frozen")}
	}
	return nil
}

func TestAFilterWhoseKindIsMissingFailsClosed(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a")
	freeze := framework.Define("Freeze", func(struct{}) (freezeFilter, error) { return freezeFilter{}, nil })
	planner := ft.Planner(t, framework.Registry{ft.ProposeAll, freeze.ByDefault()}, proposeAll)
	for message, unreadable := range map[string]map[cluster.Resource]string{
		"freezes.example.com cannot be read: forbidden": {freezes: "forbidden"},
		"freezes.example.com, which the snapshot lacks": nil,
	} {
		c.Unreadable = unreadable
		planned, err := planner.Plan(t.Context(), &c.Snapshot)
		if err != nil {
			t.Fatal(err)
		}
		ft.Result{Plan: planned}.WantStay(t, "web", "PluginFailed")
		wantFailure(t, ft.Result{Plan: planned}, "Freeze", message)
	}

	c.Unreadable, c.Extra = nil, map[cluster.Resource][]*unstructured.Unstructured{freezes: nil}
	c.Plan(t, planner).WantMoved(t, "web")
}
