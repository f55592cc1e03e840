// Package cheaptenants gives each move the price that its namespace is annotated with, so that cheap tenants move first.
package cheaptenants

import (
	"strconv"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const (
	annotation = "example.com/move-cost"
	// A tenant that names no price, or one that makes no sense, is taken to be dear.
	dearest = 10
)

// Plugin is CheapTenants.
var Plugin = framework.Define("CheapTenants", func(struct{}) (cheapTenants, error) { return cheapTenants{}, nil })

type cheapTenants struct{}

func (cheapTenants) Needs() cluster.Needs {
	return cluster.Needs{Fields: cluster.CoreFields, Annotations: []string{annotation}}
}

func (cheapTenants) MoveCost(c *framework.Cycle, pod *cluster.Pod) float64 {
	namespace := c.View().Namespace(pod.Namespace)
	if namespace == nil {
		return dearest
	}
	cost, err := strconv.ParseUint(namespace.Annotations[annotation], 10, 0)
	if err != nil {
		return dearest
	}
	return float64(min(cost, dearest))
}
