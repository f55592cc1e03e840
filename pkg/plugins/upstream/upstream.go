// Package upstream hosts plugins that were written for sigs.k8s.io/descheduler, unmodified.
// They read the cycle's snapshot, their evictions become proposals, and they cannot write.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const codeRefused cluster.Code = "RefusedByPlugin"

// Plugin is what upstream's pluginregistry.Register is given, and what the plugin reads.
type Plugin struct {
	Name string
	// New is called in each cycle, so the plugin remembers nothing. It is also tried on an empty cluster, to check the args.
	New pluginregistry.PluginBuilder
	// BuildOnce is for a plugin that opens a watch of its own in New. That is then called only at the plugin's first
	// turn in a profile, and its context ends within minutes of the policy being replaced. What it took from the handle stays current.
	BuildOnce bool
	// Default and Validate may be nil. They are called in this order.
	Default  pluginregistry.PluginArgDefaulter
	Validate pluginregistry.PluginArgValidator
	// Needs must list in Resources each kind that the plugin reads, other than nodes, pods, namespaces,
	// priority classes, disruption budgets, and persistent volumes and their claims.
	Needs cluster.Needs
	// Relocates is for a Deschedule plugin that evicts a pod to get it off its node, as every Balance plugin does.
	// A workload whose replacement comes back is then in back-off there. Without it, the evictions count as restarts.
	Relocates bool

	// reason is given for an eviction that comes with none.
	reason string
	// onlyEvicts is set for a plugin that asks the filters for no other purpose than to skip a pod. It is told yes, and they
	// are applied to its proposals: that spares asking about every pod, and a pod that they protect is reported with the reason.
	onlyEvicts bool
	// propose, if set, takes the place of the cycle's Propose.
	propose func(*framework.Cycle, framework.Move) framework.Verdict
}

// Define describes a hosted plugin. P is the type that New returns, or one of upstream's plugin
// interfaces, and says at which extension points it can run. A is the pointer type of its args.
func Define[P frameworktypes.Plugin, A runtime.Object](p Plugin) framework.Definition {
	var points []framework.Point
	if reflect.TypeFor[P]().Implements(reflect.TypeFor[frameworktypes.DeschedulePlugin]()) {
		points = append(points, framework.DeschedulePoint)
	}
	if reflect.TypeFor[P]().Implements(reflect.TypeFor[frameworktypes.BalancePlugin]()) {
		points = append(points, framework.BalancePoint)
	}
	if reflect.TypeFor[P]().Implements(reflect.TypeFor[frameworktypes.EvictorPlugin]()) {
		points = append(points, framework.FilterPoint, framework.PreEvictionFilterPoint)
	}
	return framework.DefineFactory(p.Name, func() func(A) (*host, error) {
		lasting := &instances{}
		return func(args A) (*host, error) {
			if p.BuildOnce {
				return newHost(&p, args, lasting)
			}
			return newHost(&p, args, &instances{})
		}
	}).Only(points...)
}

// host is a hosted plugin in one profile and one cycle.
type host struct {
	plugin *Plugin
	args   runtime.Object
	*instances
}

func newHost(p *Plugin, shared runtime.Object, built *instances) (*host, error) {
	if p.New == nil {
		return nil, fmt.Errorf("it was defined without New")
	}
	args := shared.DeepCopyObject()
	if reflect.TypeOf(args) != reflect.TypeOf(shared) {
		return nil, fmt.Errorf("DeepCopyObject of %T returns %T", shared, args)
	}
	if p.Default != nil {
		p.Default(args)
	}
	if p.Validate != nil {
		if err := p.Validate(args); err != nil {
			return nil, err
		}
	}
	// The effective policy shows the shared args. They differ only while the policy is loaded, so no cycle writes them.
	if !reflect.DeepEqual(args, shared) {
		reflect.ValueOf(shared).Elem().Set(reflect.ValueOf(args.DeepCopyObject()).Elem())
	}
	h := &host{plugin: p, args: args, instances: built}
	if p.BuildOnce {
		return h, nil
	}
	return h, h.try()
}

// try builds the plugin with no cluster. If it looks for one, its failure says nothing about its args.
func (h *host) try() (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	trial := newHandle(h.plugin, "")
	trial.seen.Store(&cycleView{view: cluster.NewView(&cluster.Snapshot{}), hasMetricsAPI: true, hasPrometheus: true})
	defer func() {
		if trial.looked.Load() {
			_ = recover()
			err = trial.fault()
			if errors.Is(err, errNoReadings) {
				err = nil
			}
		}
	}()
	_, err = h.plugin.New(quietly(ctx), h.args.DeepCopyObject(), trial)
	return err
}

func (h *host) Needs() cluster.Needs {
	needs := h.plugin.Needs
	// The stock plugins read no load, and should not make a run fetch it.
	if !h.plugin.onlyEvicts {
		needs.OptionalLoads = append(slices.Clip(needs.OptionalLoads), usageRequest)
	}
	return needs
}

func (h *host) Deschedule(ctx context.Context, c *framework.Cycle) error {
	return takeTurn(ctx, h, c, frameworktypes.DeschedulePlugin.Deschedule)
}

func (h *host) Balance(ctx context.Context, c *framework.Cycle) error {
	return takeTurn(ctx, h, c, frameworktypes.BalancePlugin.Balance)
}

func takeTurn[P any](ctx context.Context, h *host, c *framework.Cycle, run func(P, context.Context, []*corev1.Node) *frameworktypes.Status) error {
	ctx, cancel := context.WithCancel(quietly(ctx))
	defer cancel()
	var nodes []*corev1.Node
	for _, node := range c.Nodes() {
		nodes = append(nodes, node.Node)
	}
	return call(ctx, h, &h.strategy, c, func(plugin P) error {
		if status := run(plugin, ctx, nodes); status != nil {
			return status.Err
		}
		return nil
	})
}

func (h *host) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	return h.ask(c, pod, frameworktypes.EvictorPlugin.Filter)
}

func (h *host) PreEvictionFilter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	return h.ask(c, pod, frameworktypes.EvictorPlugin.PreEvictionFilter)
}

func (h *host) ask(c *framework.Cycle, pod *cluster.Pod, passes func(frameworktypes.EvictorPlugin, *corev1.Pod) bool) []cluster.Reason {
	var passed bool
	err := call(context.Background(), h, &h.filter, c, func(filter frameworktypes.EvictorPlugin) error {
		passed = passes(filter, pod.Pod)
		return nil
	})
	if err != nil {
		return c.Fail(err)
	}
	if !passed {
		return []cluster.Reason{cluster.Because(codeRefused, "%s does not let it move", h.plugin.Name)}
	}
	return nil
}
