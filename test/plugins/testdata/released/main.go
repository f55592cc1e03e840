// The descheduler, with three plugins besides the built-in ones.
package main

import (
	"example.com/plugin/bannedimages"
	"example.com/plugin/keepleaders"
	"example.com/plugin/oldnodes"
	"github.com/evenkeel-io/descheduler/pkg/app"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

func main() {
	app.Main(plugins.Builtin().With(oldnodes.Plugin, keepleaders.Plugin, bannedimages.Plugin))
}
