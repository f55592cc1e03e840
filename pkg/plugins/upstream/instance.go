package upstream

import (
	"context"
	"fmt"
	"reflect"
	goruntime "runtime"
	"sync"

	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// instances are a hosted plugin's, in one profile. The filter is apart from
// the strategy, whose handle is locked while it waits for the filter's verdict.
type instances struct{ strategy, filter instance }

// instance is what New returned, with its handle. It lasts for one cycle or, under BuildOnce, as long as the policy.
type instance struct {
	// mu is held during a call, since explain may use a lasting instance while a cycle does.
	mu     sync.Mutex
	plugin frameworktypes.Plugin
	handle *handle
}

// call builds the plugin if need be, and has it work on a cycle. Only a strategy is given the cycle to propose to.
func call[P any](ctx context.Context, h *host, i *instance, c *framework.Cycle, work func(P) error) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.handle == nil {
		i.handle = newHandle(h.plugin, c.Profile())
	}
	handle := i.handle
	handle.show(c)
	if i == &h.strategy {
		handle.open(c)
	} else {
		handle.open(nil)
	}
	defer handle.close()
	if i.plugin == nil && handle.fault() == nil {
		i.build(ctx, h)
	}
	if err := handle.fault(); err != nil {
		return err
	}
	plugin, ok := i.plugin.(P)
	if !ok {
		return fmt.Errorf("its New returned %T, which is no %s", i.plugin, reflect.TypeFor[P]())
	}
	err := work(plugin)
	if fault := handle.fault(); fault != nil {
		return fault
	}
	return err
}

// build calls New. Unless that is for one turn, its context ends once nothing uses the instance, of which a plugin is not told otherwise.
func (i *instance) build(ctx context.Context, h *host) {
	cancel := func() {}
	if h.plugin.BuildOnce || i == &h.filter {
		ctx, cancel = context.WithCancel(quietly(context.Background()))
		goruntime.AddCleanup(h.instances, func(cancel func()) { cancel() }, cancel)
	}
	defer func() {
		if i.plugin == nil {
			cancel()
		}
	}()
	plugin, err := h.plugin.New(ctx, h.args, i.handle)
	if err != nil {
		_ = i.handle.fail(err)
		return
	}
	i.plugin = plugin
}
