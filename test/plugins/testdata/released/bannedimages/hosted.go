package bannedimages

import (
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/plugins/upstream"
)

// Plugin takes the place of upstream's pluginregistry.Register.
var Plugin = upstream.Define[*BannedImages, *Args](upstream.Plugin{
	Name:     PluginName,
	New:      New,
	Validate: Validate,
	Needs:    cluster.Needs{Fields: cluster.ImageFields},
})
