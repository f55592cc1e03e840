package policy

import (
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// setLoadWindow gives o.LoadWindow to each LowNodeUtilization that reads load, and keeps its other args.
func (o Options) setLoadWindow(p *Policy) Problems {
	const flag = "--load-window"
	if o.LoadWindow == 0 {
		return nil
	}
	if o.LoadWindow < time.Second {
		return Problems{{File: flag, Message: "must be at least 1s"}}
	}
	problems := Problems{{Severity: Warning, File: flag, Message: "has no effect, since the policy has no LowNodeUtilization that reads load"}}
	for _, profile := range p.Profiles {
		for i, config := range profile.PluginConfig {
			given := document.Parse(config.Args).Documents
			if config.Name != "LowNodeUtilization" || len(given) == 0 {
				continue
			}
			for _, arg := range given[0].Children {
				if arg.Key == "metricsUtilization" && arg.Kind == document.Map {
					setEntry(arg, &document.Value{Key: "window", Kind: document.String, Text: o.LoadWindow.String()})
					profile.PluginConfig[i].Args, problems = given[0].JSON(), nil
				}
			}
		}
	}
	return problems
}

// setEntry adds an entry to a map, in place of any with its key.
func setEntry(in, entry *document.Value) {
	in.Children = append(slices.DeleteFunc(in.Children, func(old *document.Value) bool { return old.Key == entry.Key }), entry)
}

// sustainedFor is how long built-in profiles let a node be hot before they move anything. A short window shortens it in proportion.
func (o Options) sustainedFor() time.Duration {
	const usual = 2 * time.Minute
	if o.LoadWindow <= 0 {
		return usual
	}
	return min(usual, 2*o.LoadWindow)
}
