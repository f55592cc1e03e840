package sim

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// runEvents plays the scenario's events that fall in this tick.
func (w *World) runEvents() {
	due := func(at time.Duration) bool { return at <= w.elapsed && at > w.elapsed-tick }
	each := func(names []string, do func(*host)) {
		if len(names) > 0 {
			for _, h := range w.named(names) {
				do(h)
			}
		}
	}
	for _, event := range w.scenario.Events {
		if due(event.At.Duration) {
			each(event.Cordon, func(h *host) { h.cordon(true) })
			each(event.Uncordon, func(h *host) { h.cordon(false) })
			each(event.Fail, func(h *host) { w.setDown(h, true) })
			each(event.Recover, func(h *host) { w.setDown(h, false) })
		}
	}
	if spots := w.scenario.HotSpots; spots != nil && spots.Every.Duration > 0 && w.elapsed > 0 && w.elapsed < w.scenario.Duration.Duration &&
		due(w.elapsed.Truncate(spots.Every.Duration)) {
		w.drawHotSpots()
	}
}

func (w *World) setDown(h *host, down bool) {
	h.down, w.restartView = down, nil
	h.edit(func(node *corev1.Node) {
		ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
		if down {
			ready.Status = corev1.ConditionUnknown
		}
		node.Status.Conditions = []corev1.NodeCondition{ready}
	})
	for _, g := range slices.Clone(w.guests) {
		if down && g.host == h {
			w.restart(g)
		}
	}
}

// Cordon cordons nodes, named singly or by group, from the start.
func (w *World) Cordon(names []string) error {
	for _, name := range names {
		hosts := w.named([]string{name})
		if len(hosts) == 0 {
			return fmt.Errorf("cannot cordon %q: the scenario has no such node", name)
		}
		for _, h := range hosts {
			h.cordon(true)
		}
	}
	return nil
}

func (h *host) cordon(cordoned bool) {
	h.edit(func(node *corev1.Node) { node.Spec.Unschedulable = cordoned })
}
