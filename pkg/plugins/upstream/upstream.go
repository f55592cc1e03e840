// Package upstream hosts plugins that were written for sigs.k8s.io/descheduler, unmodified.
// They read the cycle's snapshot, their evictions become proposals, and they cannot write.
package upstream

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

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
	// Default and Validate may be nil. They are called in this order.
	Default  pluginregistry.PluginArgDefaulter
	Validate pluginregistry.PluginArgValidator
	// Needs must list in Resources each kind that the plugin reads, other than nodes, pods, namespaces,
	// priority classes, disruption budgets, and persistent volumes and their claims.
	Needs cluster.Needs
	// Relocates is for a Deschedule plugin that evicts a pod to get it off its node, as every Balance plugin does.
	// A workload whose replacement comes back is then rested there. Without it, the evictions count as restarts.
	Relocates bool

	// reason is given for an eviction that comes with none.
	reason string
	// onlyEvicts is set for a plugin that asks the filters for no other purpose than to skip a pod. It is told yes, and they
	// are applied to its proposals: that spares asking about every pod, and a pod that they protect is reported with the reason.
	onlyEvicts bool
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
	return framework.Define(p.Name, func(args A) (*host, error) { return newHost(&p, args) }).Only(points...)
}

// host is a hosted plugin in one profile and one cycle.
type host struct {
	plugin *Plugin
	args   runtime.Object

	// The filter is an instance apart from the strategy, whose handle is locked while it waits for the filter's verdict.
	filter       frameworktypes.EvictorPlugin
	filterHandle *handle
}

func newHost(p *Plugin, shared runtime.Object) (*host, error) {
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
	h := &host{plugin: p, args: args}
	return h, h.try()
}

// try builds the plugin with no cluster. If it looks for one, its failure says nothing about its args.
func (h *host) try() (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	trial := newHandle(h.plugin, cluster.NewView(&cluster.Snapshot{}), "")
	defer func() {
		if trial.looked.Load() {
			_ = recover()
			err = trial.fault()
		}
	}()
	_, err = h.plugin.New(quietly(ctx), h.args.DeepCopyObject(), trial)
	return err
}

func (h *host) Needs() cluster.Needs { return h.plugin.Needs }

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
	handle := newHandle(h.plugin, c.View(), c.Profile())
	handle.open(c)
	defer handle.close()
	plugin, err := build[P](ctx, h, handle)
	if err == nil {
		if status := run(plugin, ctx, nodes); status != nil {
			err = status.Err
		}
	}
	return cmp.Or(handle.fault(), err)
}

func build[P any](ctx context.Context, h *host, handle *handle) (plugin P, err error) {
	built, err := h.plugin.New(ctx, h.args, handle)
	if err != nil {
		return plugin, err
	}
	plugin, ok := built.(P)
	if !ok {
		return plugin, fmt.Errorf("its New returned %T, which is no %s", built, reflect.TypeFor[P]())
	}
	return plugin, nil
}

func (h *host) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	return h.ask(c, pod, frameworktypes.EvictorPlugin.Filter)
}

func (h *host) PreEvictionFilter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	return h.ask(c, pod, frameworktypes.EvictorPlugin.PreEvictionFilter)
}

// filterLife ends the context that a filter was built with, since a filter is not told when its cycle is over.
const filterLife = 5 * time.Minute

func (h *host) ask(c *framework.Cycle, pod *cluster.Pod, passes func(frameworktypes.EvictorPlugin, *corev1.Pod) bool) []cluster.Reason {
	first := h.filterHandle == nil
	if first {
		h.filterHandle = newHandle(h.plugin, c.View(), c.Profile())
	}
	handle := h.filterHandle
	handle.open(nil)
	defer handle.close()
	if first {
		ctx, cancel := context.WithCancel(quietly(context.Background()))
		time.AfterFunc(filterLife, cancel)
		var err error
		if h.filter, err = build[frameworktypes.EvictorPlugin](ctx, h, handle); err != nil {
			_ = handle.fail(err)
		}
	}
	passed := handle.fault() == nil && passes(h.filter, pod.Pod)
	if err := handle.fault(); err != nil {
		return c.Fail(err)
	}
	if !passed {
		return []cluster.Reason{cluster.Because(codeRefused, "%s does not let it move", h.plugin.Name)}
	}
	return nil
}
