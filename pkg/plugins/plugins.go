// Package plugins lists the built-in plugins. Each lives in a package of its own,
// and uses only what a third party's plugin can.
package plugins

import (
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/plugins/affinityrules"
	"github.com/evenkeel-io/descheduler/pkg/plugins/defaultevictor"
	"github.com/evenkeel-io/descheduler/pkg/plugins/duplicates"
	"github.com/evenkeel-io/descheduler/pkg/plugins/highnodeutilization"
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
	"github.com/evenkeel-io/descheduler/pkg/plugins/lownodeutilization"
	"github.com/evenkeel-io/descheduler/pkg/plugins/makeroom"
	"github.com/evenkeel-io/descheduler/pkg/plugins/nodeaffinity"
	"github.com/evenkeel-io/descheduler/pkg/plugins/podantiaffinity"
	"github.com/evenkeel-io/descheduler/pkg/plugins/softtainter"
	"github.com/evenkeel-io/descheduler/pkg/plugins/topologyspread"
	"github.com/evenkeel-io/descheduler/pkg/plugins/upstream"
)

// Builtin returns the registry of the descheduler binary. Add your own plugins with its With method.
func Builtin() framework.Registry {
	return framework.Registry{
		defaultevictor.Plugin,
		kubevirtevictor.Plugin,
		lownodeutilization.Plugin,
		softtainter.Plugin,
		affinityrules.Plugin,
		makeroom.Plugin,
		duplicates.Plugin,
		highnodeutilization.Plugin,
		nodeaffinity.Plugin,
		podantiaffinity.Plugin,
		topologyspread.Plugin,
		upstream.PodLifeTime,
		upstream.RemoveFailedPods,
		upstream.RemovePodsHavingTooManyRestarts,
		upstream.RemovePodsViolatingNodeTaints,
	}
}
