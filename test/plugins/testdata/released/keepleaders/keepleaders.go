// Package keepleaders is a filter that keeps a database's
// leader where it is, whichever strategy picks it.
package keepleaders

import (
	"cmp"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Args is decoded strictly from the policy.
type Args struct {
	// Label has the value "leader" on a leader. The default is "role".
	Label string `json:"label,omitempty"`
}

// Default fills in what the policy leaves out.
func (a *Args) Default() { a.Label = cmp.Or(a.Label, "role") }

// Plugin is KeepLeaders.
var Plugin = framework.Define("KeepLeaders", func(args Args) (keepLeaders, error) { return keepLeaders(args), nil })

type keepLeaders Args

// Needs lets the cache drop the parts of objects that no plugin reads.
func (keepLeaders) Needs() cluster.Needs { return cluster.Needs{Fields: cluster.CoreFields} }

func (k keepLeaders) Filter(_ *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	if pod.Labels[k.Label] == "leader" {
		return []cluster.Reason{cluster.Because("Leader", "its label %s says that it is the leader", k.Label)}
	}
	return nil
}
