package sim

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// serveNone has a scenario's cluster serve the kinds that plugins declare, with no objects. A saved cluster has only what its file held.
func (w *World) serveNone(kinds []schema.GroupVersionResource) {
	if saved := !w.fixed.Time.IsZero(); saved {
		return
	}
	w.fixed.Extra = map[cluster.Resource][]*unstructured.Unstructured{}
	for _, kind := range kinds {
		w.fixed.Extra[cluster.ResourceOf(kind)] = nil
	}
}

// checkPlayed notes an evictor that made a call which the simulator does not answer, or that moved its workload by none that it does.
func (s *server) checkPlayed(outcome framework.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	evictor, silent := outcome.Move.Evictor, outcome.Err == nil && !s.written
	s.written = false
	if evictor != framework.EvictionAPI && (silent || strings.HasPrefix(fmt.Sprint(outcome.Err), evictor+" panicked")) {
		s.unplayed = fmt.Errorf("the simulator plays only evictions and migrations, so it cannot play the evictor %s; take that out of the policy to simulate the rest", evictor)
	}
}
