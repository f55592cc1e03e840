package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/file/suggest"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Cordon marks nodes as kubectl cordon would. It changes the snapshot, but none of the objects that it held.
func Cordon(s *cluster.Snapshot, names []string) error {
	s.Nodes = slices.Clone(s.Nodes)
	known := make([]string, len(s.Nodes))
	for i, node := range s.Nodes {
		known[i] = node.Name
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return fmt.Errorf("there is no node %q to cordon%s", name, suggest.Hint(name, known))
		}
		node := s.Nodes[i].DeepCopy()
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
		}
		s.Nodes[i] = node
	}
	return nil
}

// Adapt makes a snapshot from a file answer a policy other than the one that it
// was taken with, as far as it can. The notes say where it falls short.
func Adapt(s *cluster.Snapshot, needs cluster.Needs) (notes []string) {
	saved := slices.Clip(s.Loads)
	for _, wanted := range needs.Loads {
		switch found := nearest(saved, wanted); {
		case found == nil:
			notes = append(notes, fmt.Sprintf("the file holds no readings from %s that this policy can use, so load is unknown; run descheduler snapshot with this policy", wanted.Source))
		case found.Request != wanted:
			s.Loads = append(s.Loads, answer(found, wanted, s.Time))
			notes = append(notes, differences(found.Request, wanted)...)
		}
	}
	return notes
}

// differences says how saved readings differ from those wanted.
func differences(saved, wanted cluster.LoadRequest) (notes []string) {
	if saved.Window != wanted.Window || saved.Lookback != wanted.Lookback {
		note := fmt.Sprintf("the policy asks for readings over %s with %s of earlier ones; the file's, over %s with %s, are used instead",
			wanted.Window, wanted.Lookback, saved.Window, saved.Lookback)
		if saved.Lookback < wanted.Lookback {
			note += ", and the oldest is taken to have held before"
		}
		notes = append(notes, note)
	}
	if saved.History < wanted.History {
		notes = append(notes, fmt.Sprintf("the policy asks for %s of the workloads' history, and the file was saved with %s", wanted.History, saved.History))
	}
	return notes
}

// nearest returns the readings of the same series that are closest to a request, or nil.
func nearest(saved []*cluster.Load, wanted cluster.LoadRequest) *cluster.Load {
	alike := slices.DeleteFunc(slices.Clone(saved), func(l *cluster.Load) bool {
		r := l.Request
		r.Window, r.Lookback, r.History = wanted.Window, wanted.Lookback, wanted.History
		return r != wanted || l.Error != "" && l.Request != wanted
	})
	if len(alike) == 0 {
		return nil
	}
	return slices.MinFunc(alike, func(a, b *cluster.Load) int {
		return cmp.Or(
			cmp.Compare(max(0, wanted.History-a.Request.History), max(0, wanted.History-b.Request.History)),
			cmp.Compare((a.Request.Window-wanted.Window).Abs(), (b.Request.Window-wanted.Window).Abs()),
			cmp.Compare(max(0, wanted.Lookback-a.Request.Lookback), max(0, wanted.Lookback-b.Request.Lookback)),
			cmp.Compare(a.Request.Lookback, b.Request.Lookback))
	})
}

// answer passes readings off as those of another request, with a past that just covers it.
func answer(found *cluster.Load, wanted cluster.LoadRequest, now time.Time) *cluster.Load {
	load := *found
	load.Request, load.Nodes = wanted, make(map[string]cluster.NodeLoad, len(found.Nodes))
	if wanted.History == 0 {
		load.History = nil
	} else if found.History != nil && found.Request.History > wanted.History {
		load.History = found.History.Extend(found.History.End(), wanted.History).History()
	}
	lookback := load.Served().Lookback
	for name, node := range found.Nodes {
		start := now.Add(-lookback)
		for len(node.Past) > 0 && (wanted.Lookback == 0 || len(node.Past) > 1 && !node.Past[1].Time.After(start)) {
			node.Past = node.Past[1:]
		}
		if found.Served().Lookback < lookback {
			oldest := node.Reading
			if len(node.Past) > 0 {
				oldest = node.Past[0]
			}
			oldest.Time = start
			node.Past = append([]cluster.Reading{oldest}, node.Past...)
		}
		load.Nodes[name] = node
	}
	return &load
}
