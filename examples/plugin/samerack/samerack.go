// Package samerack is a destination scorer that keeps migrations within a rack, where they do not cross the spine.
package samerack

import (
	"cmp"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Args is decoded strictly from the policy.
type Args struct {
	// Label names a node's rack. The default is "example.com/rack".
	Label string `json:"label,omitempty"`
}

// Default fills in what the policy leaves out.
func (a *Args) Default() { a.Label = cmp.Or(a.Label, "example.com/rack") }

// Plugin is SameRack.
var Plugin = framework.Define("SameRack", func(args Args) (sameRack, error) { return sameRack(args), nil })

type sameRack Args

func (sameRack) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (s sameRack) ScoreDestination(c *framework.Cycle, pod *cluster.Pod, to *cluster.Node) float64 {
	from := c.View().Node(pod.Spec.NodeName)
	if from == nil || from.Labels[s.Label] == to.Labels[s.Label] {
		return framework.MaxScore
	}
	return 0
}
