package observe_test

import (
	"testing"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestADeclaredAnnotationSurvivesTrimmingEvenIfItIsDeclaredLater(t *testing.T) {
	t.Parallel()
	c := frameworktest.NewCluster("a")
	c.AddPod("web", "a", frameworktest.Annotated("example.com/mine", "yes"), frameworktest.Annotated("example.com/other", "no"))
	server := apitest.Start(t, &c.Snapshot)
	wants := observe.Wants{Needs: cluster.Needs{Fields: cluster.CoreFields}}
	check := func(t *testing.T, snapshot *cluster.Snapshot, err error) {
		if got := must(snapshot, err)(t).Pods[0].Annotations; len(got) != len(wants.Needs.Annotations) {
			t.Errorf("with %v declared, the pod has %v", wants.Needs.Annotations, got)
		}
	}
	o := watching(t, server.Config(), wants)
	for _, wants.Needs.Annotations = range [][]string{nil, {"example.com/mine"}} {
		if err := o.Want(wants); err != nil {
			t.Fatal(err)
		}
		snapshot, err := o.Snapshot(t.Context())
		check(t, snapshot, err)
	}
	bothWays(t, server, wants, check)
}
