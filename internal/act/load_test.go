package act_test

import (
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

var usage = cluster.LoadRequest{Source: cluster.KubernetesMetrics, Window: time.Minute}

// knownLoad holds a pod whose node has no reading.
type knownLoad struct{}

func (knownLoad) Needs() cluster.Needs { return cluster.Needs{Loads: []cluster.LoadRequest{usage}} }

func (knownLoad) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	if _, known := c.View().Load(usage).Nodes[pod.Spec.NodeName]; !known {
		return []cluster.Reason{cluster.Because("Unknown", "its node has no reading")}
	}
	return nil
}

func TestAFilterHasTheCyclesReadingsWhenAMoveIsCheckedAgain(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("web", "a")
	c.SetLoad("a", cluster.Reading{CPU: 0.5})
	s := stage(t, c)
	filter := framework.Define("KnownLoad", func(struct{}) (knownLoad, error) { return knownLoad{}, nil }).ByDefault()
	planner := frameworktest.Planner(t, framework.Registry{filter, frameworktest.ProposeAll},
		"metricsProviders: [{source: KubernetesMetrics}]\nprofiles: [{name: all, plugins: {deschedule: {enabled: [ProposeAll]}}}]")
	if result := s.actor.Act(t.Context(), planner, c.Plan(t, planner).Plan); len(result.Outcomes) != 1 {
		t.Errorf("nothing was started, for %v (%v)", result.Stale, result.Err)
	}
}
