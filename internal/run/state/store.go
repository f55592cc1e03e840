package state

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// watchLife is for how long the watch's word that there is no pause is taken. A watch can fall mute.
	watchLife = 15 * time.Second
	// stillNews is for how long after its end another process's move is taken into the history, to be judged.
	stillNews = 15 * time.Minute
)

// Store is one process's copy of the state. Where the ConfigMap cannot be used, it works on in memory. It is for one goroutine.
type Store struct {
	// LogOnly is for a process beside the run. It adds its moves to the log, and neither takes nor leaves a history.
	LogOnly bool

	configMap *ConfigMap
	watch     *observe.Object

	document Document
	// version is that of the ConfigMap when it was last read or written.
	version string
	// newHistory and newMoves are what others have written, until Load hands it on.
	newHistory bool
	newMoves   []cluster.PastMove
	// saved is the history that Save was last given, and unwritten is set while a write is worth another try.
	saved     []byte
	unwritten bool

	pause     *cluster.Pause
	confirmed time.Time

	readErr, decodeErr, writeErr error
}

// Open starts to watch the ConfigMap. The store must be closed.
func Open(ctx context.Context, config *rest.Config, key types.NamespacedName) (s *Store, err error) {
	s = &Store{saved: []byte("{}")}
	if s.configMap, err = At(config, key); err != nil {
		return nil, err
	}
	s.watch, err = observe.FollowIfAllowed(ctx, config, corev1.SchemeGroupVersion.WithResource("configmaps"), key)
	return s, err
}

// Close ends the watch.
func (s *Store) Close() { s.watch.Close() }

// Changed receives when the ConfigMap may have changed.
func (s *Store) Changed() <-chan struct{} { return s.watch.Changed() }

// Log returns the log of moves, which must not be changed.
func (s *Store) Log() cluster.MoveLog { return s.document.Log }

// Err says why the state would not outlast this process, or is nil.
func (s *Store) Err() error { return s.configMap.named(cmp.Or(s.readErr, s.decodeErr, s.writeErr)) }

// absent reports whether an error means that this installation keeps no state, and not that it is out of reach.
func absent(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }

// Pause returns the pause as the watch has it, with no request. It fails if it cannot tell.
func (s *Store) Pause(ctx context.Context) (*cluster.Pause, error) {
	_, err := s.look(ctx)
	return s.pause, err
}

// ConfirmPause is Pause for a caller that is about to start a move.
func (s *Store) ConfirmPause(ctx context.Context) (*cluster.Pause, error) {
	if _, err := s.look(ctx); err != nil || time.Since(s.confirmed) < watchLife {
		return s.pause, err
	}
	object, err := s.configMap.get(ctx)
	if err != nil && !absent(err) {
		return nil, s.configMap.named(err)
	}
	if err == nil && object.Data[pauseKey] != "" {
		return decodePause(object.Data[pauseKey]), nil
	}
	s.confirmed = time.Now()
	return s.pause, nil
}

// look returns the watch's copy, or nil if no state is kept. The loss of the right to read ends no pause.
func (s *Store) look(ctx context.Context) (*unstructured.Unstructured, error) {
	var object *unstructured.Unstructured
	object, s.readErr = s.watch.Get(ctx)
	switch {
	case s.readErr == nil:
		text, _, _ := unstructured.NestedString(object.Object, "data", pauseKey)
		s.pause = decodePause(text)
		return object, nil
	case apierrors.IsNotFound(s.readErr):
		s.pause = nil
	case !absent(s.readErr):
		return nil, s.configMap.named(s.readErr)
	}
	return nil, nil
}

// Load returns the history with the pause, and with whatever other processes have written since the last call.
// It fails if it cannot tell whether there is a pause.
func (s *Store) Load(ctx context.Context, history cluster.History, now time.Time) (cluster.History, error) {
	object, err := s.look(ctx)
	if object != nil && object.GetResourceVersion() != s.version {
		var typed corev1.ConfigMap
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
			return history, s.configMap.named(err)
		}
		s.absorb(&typed)
	}
	if s.newHistory && !s.LogOnly {
		spells := history.Spells
		history = s.document.History
		history.Spells = spells
	}
	if len(s.newMoves) > 0 && !s.LogOnly {
		news := slices.DeleteFunc(s.newMoves, func(m cluster.PastMove) bool { return m.Over() && now.Sub(m.Ended) > stillNews })
		history.Moves = merge(news, history.Moves)
	}
	s.newHistory, s.newMoves = false, nil
	history.Pause = s.pause
	return history, err
}

// absorb takes in a version of the ConfigMap. One that is older than our own changes nothing.
func (s *Store) absorb(object *corev1.ConfigMap) {
	var stored *Document
	stored, s.decodeErr = decode(object)
	s.version = object.ResourceVersion
	if stored.Changed.After(s.document.Changed) {
		s.document.History, s.document.Changed, s.newHistory = lasting(stored.History), stored.Changed, true
		if !s.LogOnly {
			s.saved, _ = json.Marshal(s.document.History) // it has just been decoded
		}
	}
	s.document.Log, s.newMoves = logged(stored.Log, s.document.Log.Moves), stored.Log.Moves
}

// lasting leaves out the pause, which has its own key, and the nodes' time in class, which a gap between processes makes untrue.
func lasting(history cluster.History) cluster.History {
	history.Interval, history.Spells, history.Pause = 0, nil, nil
	return history
}

// Save keeps a history, and logs its moves with any that have just ended and left it.
// It makes a request only if something has changed. Err tells how that went.
func (s *Store) Save(ctx context.Context, history cluster.History, ended []cluster.PastMove, now time.Time) {
	history = lasting(history)
	text, err := json.Marshal(history)
	if err != nil {
		s.writeErr = err
		return
	}
	if !bytes.Equal(text, s.saved) {
		s.saved, s.unwritten = text, true
		s.document.Log = logged(s.document.Log, slices.Concat(ended, history.Moves))
		if !s.LogOnly {
			s.document.History = history
			// Two processes may not quite agree on the time.
			s.document.Changed = slices.MaxFunc([]time.Time{now, s.document.Changed.Add(time.Millisecond)}, time.Time.Compare)
		}
	}
	if !s.unwritten || absent(s.readErr) {
		return
	}
	// A run that is told to stop still records the moves that it has started.
	s.writeErr = s.write(context.WithoutCancel(ctx))
	s.unwritten = s.writeErr != nil && !absent(s.writeErr)
}

func (s *Store) write(ctx context.Context) error {
	stale := s.version == ""
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if stale {
			object, err := s.configMap.get(ctx)
			if err != nil {
				return err
			}
			s.absorb(object)
		}
		stale = true
		if s.decodeErr != nil {
			return s.decodeErr
		}
		packed, err := s.document.pack()
		if err != nil {
			return err
		}
		change := patch{BinaryData: map[string][]byte{documentKey: packed}}
		change.Metadata.ResourceVersion = s.version
		written, err := s.configMap.patch(ctx, change)
		if err == nil {
			s.version = written.ResourceVersion
		}
		return err
	})
}
