// Package oldnodes moves pods off the nodes that are due for replacement,
// as far as the younger nodes can take them.
package oldnodes

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Args is decoded strictly from the policy.
type Args struct {
	// MaxAge is the age at which a node is due for replacement.
	MaxAge metav1.Duration `json:"maxAge"`
}

// Plugin is OldNodes.
var Plugin = framework.Define("OldNodes", func(args Args) (oldNodes, error) {
	if args.MaxAge.Duration <= 0 {
		return oldNodes{}, errors.New("maxAge must be a duration such as 720h")
	}
	return oldNodes(args), nil
})

type oldNodes Args

func (o oldNodes) Deschedule(_ context.Context, c *framework.Cycle) error {
	old := func(node *cluster.Node) bool { return c.Now().Sub(node.CreationTimestamp.Time) > o.MaxAge.Duration }
	young := slices.DeleteFunc(c.Nodes(), old)
	for pod := range c.Pods() {
		if !pod.Active() || !old(pod.Node()) {
			continue
		}
		if to := c.View().FirstFit(pod, young); to != nil {
			c.Propose(framework.Move{Pod: pod, To: to, Reason: "its node is due for replacement"})
		} else {
			c.Stay(pod, cluster.Because("NoYoungNode", "it fits no node younger than %s", o.MaxAge.Duration))
		}
	}
	return nil
}
