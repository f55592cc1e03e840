// The descheduler, with plugins of its own besides the built-in ones.
package main

import (
	"example.com/plugin/bannedimages"
	"example.com/plugin/cheaptenants"
	"example.com/plugin/freeze"
	"example.com/plugin/hotcycles"
	"example.com/plugin/keepleaders"
	"example.com/plugin/oldnodes"
	"example.com/plugin/rollout"
	"example.com/plugin/samerack"
	"github.com/evenkeel-io/descheduler/pkg/app"
	"github.com/evenkeel-io/descheduler/pkg/plugins"
)

var registry = plugins.Builtin().With(
	oldnodes.Plugin, keepleaders.Plugin, bannedimages.Plugin, samerack.Plugin,
	cheaptenants.Plugin, hotcycles.Plugin, freeze.Plugin, rollout.Plugin,
)

func main() { app.Main(registry) }
