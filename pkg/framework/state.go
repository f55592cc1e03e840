package framework

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
)

// MaxStateBytes bounds the JSON form of one plugin's state in one profile.
const MaxStateBytes = 32 << 10

// State returns what the calling plugin left in this profile's last cycle, for it to read and change. T must survive
// encoding/json, and be the same type in each call. The state is saved with the descheduler's own, and is the zero T
// if that was lost or no longer decodes. A state over MaxStateBytes is a failure of the plugin, and the last one is kept.
//
// Only a cycle's changes are saved. Filters are asked again before a move starts, and by explain, so count in a strategy.
func State[T any](c *Cycle) *T {
	r, owner := c.run, c.caller()
	if state, loaded := r.states[owner]; loaded {
		return state.Interface().(*T)
	}
	state := new(T)
	if json.Unmarshal(r.plan.History.Plugins[owner.stateKey()], state) != nil {
		state = new(T)
	}
	if r.states == nil {
		r.states = map[*config]reflect.Value{}
	}
	r.states[owner] = reflect.ValueOf(state)
	return state
}

// caller returns the plugin whose code runs now. A filter is given the cycle of the strategy that picked the pod.
func (c *Cycle) caller() *config { return c.run.executing.Load() }

func (c *config) stateKey() string { return c.profile.name + "/" + c.name }

// saveStates puts the plugins' states into the plan's history, and drops those of plugins that the policy has lost.
func (r *run) saveStates(ctx context.Context) error {
	var saved map[string]json.RawMessage
	for _, s := range r.scopes {
		for _, c := range s.configs {
			text := r.plan.History.Plugins[c.stateKey()]
			if state, used := r.states[c]; used {
				if err := r.guard(ctx, c, func(context.Context) { text = r.encodeState(c, state, text) }); err != nil {
					return err
				}
			}
			if text == nil {
				continue
			}
			if saved == nil {
				saved = map[string]json.RawMessage{}
			}
			saved[c.stateKey()] = text
		}
	}
	r.plan.History.Plugins = saved
	return nil
}

func (r *run) encodeState(c *config, state reflect.Value, last json.RawMessage) json.RawMessage {
	text, err := json.Marshal(state.Interface())
	if err == nil && len(text) > MaxStateBytes {
		err = fmt.Errorf("it takes %d bytes, and the limit is %d", len(text), MaxStateBytes)
	}
	if err != nil {
		r.fail(c, fmt.Errorf("its state was not saved: %w", err))
		return last
	}
	return text
}
