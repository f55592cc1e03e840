package frameworktest_test

import (
	"context"
	"math"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
)

type probe struct {
	needs cluster.Needs
	look  func(*framework.Cycle)
}

func (p probe) Needs() cluster.Needs { return p.needs }

func (p probe) Deschedule(_ context.Context, c *framework.Cycle) error {
	p.look(c)
	return nil
}

func define(needs cluster.Needs, look func(*framework.Cycle)) framework.Definition {
	return framework.Define("Probe", func(struct{}) (probe, error) { return probe{needs, look}, nil })
}

func viewWith(t *testing.T, c *ft.Cluster, needs cluster.Needs) (view *cluster.View) {
	t.Helper()
	c.Run(t, define(needs, func(c *framework.Cycle) { view = c.View() }), "")
	return view
}

func TestAPluginSeesOnlyWhatItDeclares(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a", ft.Annotated("example.com/keep", "yes"))
	freezes := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "freezes"}
	c.AddObject(t, freezes, "{apiVersion: example.com/v1, kind: Freeze, metadata: {name: now}}")

	view := viewWith(t, c, cluster.Needs{Fields: cluster.CoreFields})
	if pod := view.Pods()[0]; len(pod.Annotations) > 0 || pod.Spec.Containers[0].Image != "" || len(view.Snapshot().Extra) > 0 {
		t.Errorf("undeclared, it sees %v and %v", pod.Pod, view.Snapshot().Extra)
	}
	view = viewWith(t, c, cluster.Needs{Fields: cluster.ImageFields, Annotations: []string{"example.com/"}, Resources: []schema.GroupVersionResource{freezes}})
	if pod := view.Pods()[0]; len(pod.Annotations) != 1 || pod.Spec.Containers[0].Image == "" || len(view.Snapshot().Extra["freezes.example.com"]) != 1 {
		t.Errorf("declared, it sees %v and %v", pod.Pod, view.Snapshot().Extra)
	}
}

func TestAnImpossibleReadingIsUnknownAndAUnitMakesAnyNumberPossible(t *testing.T) {
	c := ft.NewCluster("warm", "broken", "dark")
	c.SetLoad("warm", cluster.Reading{Value: 71})
	c.SetLoad("broken", cluster.Reading{Value: math.NaN()})
	share := cluster.LoadRequest{Source: cluster.Prometheus, Query: "temperature", Window: time.Minute}
	degrees := share
	degrees.OwnUnit = true
	view := viewWith(t, c, cluster.Needs{Loads: []cluster.LoadRequest{share, degrees}})
	if load := view.Load(share); len(load.Nodes) != 0 || len(load.Unknown) != 3 {
		t.Errorf("as shares: %+v", load)
	}
	if load := view.Load(degrees); load.Nodes["warm"].Value != 71 || len(load.Unknown) != 2 {
		t.Errorf("in degrees: %+v", load)
	}
}

func TestLoadHasAPastAndAHistoryOnlyFromPrometheus(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.SetLoad("a", cluster.Reading{Time: c.Time.Add(-time.Hour), CPU: 0.2})
	c.SetLoad("a", cluster.Reading{CPU: 0.9, CPUPressure: 0.5})
	c.SetPodLoad(c.AddVM("vm", "a").Pod, cluster.PodLoad{CPU: 4}, 1, 2, 4)
	prometheus := cluster.LoadRequest{Source: cluster.Prometheus, Window: time.Minute, Lookback: 2 * time.Minute, History: 24 * time.Hour}
	api := prometheus
	api.Source = cluster.KubernetesMetrics
	view := viewWith(t, c, cluster.Needs{Loads: []cluster.LoadRequest{prometheus, api}})

	load := view.Load(prometheus)
	earlier, _ := load.History.Of(view.Pods()[0]).At(1)
	if a := load.Nodes["a"]; a.CPU != 0.9 || len(a.Past) != 4 || a.Past[3].CPU != 0.2 || load.VMs["default/vm"].CPU != 4 || math.Abs(earlier-2) > 0.01 {
		t.Errorf("from Prometheus: %+v, and %g a step ago", load, earlier)
	}
	if load := view.Load(api); load.Nodes["a"].CPUPressure != 0 || len(load.Nodes["a"].Past) > 0 || load.History != nil {
		t.Errorf("from the metrics API: %+v", load)
	}
}

func TestTheNextCycleSeesWhatTheLastOneDid(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddPod("web", "a")
	c.AddVM("vm", "a")
	leaveA := define(cluster.Needs{}, func(c *framework.Cycle) {
		for _, pod := range c.View().Node("a").Pods() {
			c.Propose(framework.Move{Pod: pod})
		}
	})
	first := c.Run(t, leaveA, "", kubevirtevictor.Plugin)
	first.WantMoved(t, "web", "vm")
	c.Advance(t, first, time.Minute)

	second := c.Run(t, leaveA, "", kubevirtevictor.Plugin)
	second.WantStay(t, "web-next", "CameBack")
	if len(second.Ended) != 2 || second.Ended[0].State != cluster.Succeeded || c.VMIs[0].Status.NodeName != "b" {
		t.Errorf("the VM is on %s, and these ended: %+v", c.VMIs[0].Status.NodeName, second.Ended)
	}
}
