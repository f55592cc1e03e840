package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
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
	set := editMeasuredBalancers(p, func(_, metrics *document.Value) bool {
		setEntry(metrics, &document.Value{Key: "window", Kind: document.String, Text: o.LoadWindow.String()})
		return true
	})
	if !set {
		return Problems{{Severity: Warning, File: flag, Message: "has no effect, since the policy has no LowNodeUtilization that reads load"}}
	}
	return nil
}

// defaultLoadHistory is the history of the built-in KubeVirt profile.
const defaultLoadHistory = 7 * 24 * time.Hour

// setLoadHistory gives o.LoadHistory to each LowNodeUtilization that has a load profile, and keeps its other args.
func (o Options) setLoadHistory(p *Policy) Problems {
	if o.LoadHistory == nil {
		return nil
	}
	const flag = "--load-history"
	if history := *o.LoadHistory; history != 0 && (history < time.Hour || history > cluster.MaxHistory) {
		return Problems{{File: flag, Message: fmt.Sprintf("must be 0, or from 1h to %.0fh", cluster.MaxHistory.Hours())}}
	}
	set := editMeasuredBalancers(p, func(args, metrics *document.Value) bool {
		setEntry(args, &document.Value{Key: "history", Kind: document.String, Text: o.LoadHistory.String()})
		return slices.ContainsFunc(metrics.Children, func(entry *document.Value) bool { return entry.Key == "loadProfile" })
	})
	if !set {
		return Problems{{Severity: Warning, File: flag, Message: "has no effect, since the policy has no LowNodeUtilization with a load profile"}}
	}
	return nil
}

// editMeasuredBalancers passes edit the args, and their metricsUtilization, of each LowNodeUtilization
// that has one. It keeps the changes for which edit returns true, and reports whether there were any.
func editMeasuredBalancers(p *Policy, edit func(args, metrics *document.Value) bool) (edited bool) {
	for _, profile := range p.Profiles {
		for i, config := range profile.PluginConfig {
			given := document.Parse(config.Args).Documents
			if config.Name != "LowNodeUtilization" || len(given) == 0 {
				continue
			}
			args := given[0]
			at := slices.IndexFunc(args.Children, func(arg *document.Value) bool { return arg.Key == "metricsUtilization" && arg.Kind == document.Map })
			if at >= 0 && edit(args, args.Children[at]) {
				profile.PluginConfig[i].Args, edited = args.JSON(), true
			}
		}
	}
	return edited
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
