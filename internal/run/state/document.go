// Package state keeps what must outlast a process in one ConfigMap: the planner's history, the log of
// moves, and an administrator's pause. Nothing else reads or writes that object, and it is safe to lose.
package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-io/descheduler/internal/file/bulk"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const (
	// The pause has a key of its own, so that it works whatever has become of the document.
	documentKey = "state.json.gz"
	pauseKey    = "pause"

	// mostLogged bounds the log. A ConfigMap holds 1 MiB.
	mostLogged   = 5000
	mostPacked   = 768 << 10
	mostUnpacked = 16 << 20
)

var documentType = metav1.TypeMeta{APIVersion: "evenkeel.io/v1alpha1", Kind: "State"}

// Document is all that is kept but the pause.
type Document struct {
	metav1.TypeMeta `json:",inline"`
	// History is the one that a run last left, and Changed is when it did.
	History cluster.History `json:"history,omitzero"`
	Changed time.Time       `json:"changed,omitzero"`
	Log     cluster.MoveLog `json:"log,omitzero"`
}

// ReadFile reads the ConfigMap as kubectl prints it.
func ReadFile(in io.Reader) (*Document, error) {
	var object corev1.ConfigMap
	err := bulk.Reader{MaxBytes: mostUnpacked, Rest: func(text []byte) error { return bulk.Plainly(json.Unmarshal(text, &object)) }}.Read(in)
	if err != nil {
		return nil, err
	}
	if object.Kind != "ConfigMap" {
		return nil, errors.New("not a ConfigMap; save the state with kubectl -n evenkeel get configmap descheduler-state -o yaml")
	}
	return decode(&object)
}

// decode returns a ConfigMap's document, which is empty if it has none. The history has the pause even after an error.
func decode(object *corev1.ConfigMap) (*Document, error) {
	document, err := unpack(object.BinaryData[documentKey])
	if _, asText := object.Data[documentKey]; asText {
		err = errors.New("it is not under binaryData")
	}
	if err != nil {
		document = &Document{}
		err = fmt.Errorf("%s cannot be used, and is left as it is: %w; remove that key to start afresh", documentKey, err)
	}
	document.History.Pause = decodePause(object.Data[pauseKey])
	return document, err
}

func unpack(packed []byte) (*Document, error) {
	document := &Document{}
	if packed == nil {
		return document, nil
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(unpacked, mostUnpacked+1))
	if err != nil {
		return nil, err
	}
	if len(text) > mostUnpacked {
		return nil, fmt.Errorf("it unpacks to more than %d MiB, which is the limit", mostUnpacked>>20)
	}
	// The type comes first, since another version's fields may not decode.
	if err := json.Unmarshal(text, &document.TypeMeta); err != nil {
		return nil, err
	}
	if document.TypeMeta != documentType {
		return nil, fmt.Errorf("it is a %.40q of version %.40q, and this release reads only %s", document.Kind, document.APIVersion, documentType.APIVersion)
	}
	return document, json.Unmarshal(text, document)
}

// decodePause takes whatever it cannot read for a pause without end, since somebody meant to stop the moves.
func decodePause(text string) *cluster.Pause {
	if text == "" {
		return nil
	}
	var pause cluster.Pause
	if err := json.Unmarshal([]byte(text), &pause); err != nil {
		return &cluster.Pause{Reason: "the pause in the state cannot be read"}
	}
	return &pause
}

// pack leaves out the oldest moves of the log until the rest fits.
func (d Document) pack() ([]byte, error) {
	d.TypeMeta = documentType
	for {
		text, err := json.Marshal(d)
		if err != nil {
			return nil, err
		}
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(text) // a buffer does not fail
		_ = packer.Close()
		if packed.Len() <= mostPacked && len(text) <= mostUnpacked {
			return packed.Bytes(), nil
		}
		if len(d.Log.Moves) <= 1 {
			return nil, fmt.Errorf("the history takes %d KiB compressed, and the limit is %d", packed.Len()>>10, mostPacked>>10)
		}
		d.Log = newest(d.Log, len(d.Log.Moves)*3/4)
	}
}

func newest(log cluster.MoveLog, most int) cluster.MoveLog {
	if surplus := len(log.Moves) - most; surplus > 0 {
		return cluster.MoveLog{Since: log.Moves[surplus].Started, Moves: log.Moves[surplus:]}
	}
	return log
}

// logged returns the log with more moves in it.
func logged(log cluster.MoveLog, moves []cluster.PastMove) cluster.MoveLog {
	// What was dropped from a full log must not come back, or the log would claim to reach further than it does.
	full := len(log.Moves) >= mostLogged
	log.Moves = merge(log.Moves, moves)
	if len(log.Moves) > 0 && !full && (log.Since.IsZero() || log.Moves[0].Started.Before(log.Since)) {
		log.Since = log.Moves[0].Started
	}
	return newest(log, mostLogged)
}

// merge returns both lists' moves, oldest first. Of two reports of one move it keeps the one that knows more, or else the new one.
func merge(old, more []cluster.PastMove) []cluster.PastMove {
	moves, places := slices.Clone(old), map[types.UID][]int{}
	for i, move := range moves {
		places[move.UID] = append(places[move.UID], i)
	}
	for _, move := range more {
		known := places[move.UID]
		j := slices.IndexFunc(known, func(i int) bool { return sameMove(moves[i], move) })
		if j < 0 {
			places[move.UID] = append(known, len(moves))
			moves = append(moves, move)
		} else if progress(move) >= progress(moves[known[j]]) {
			moves[known[j]] = move
		}
	}
	slices.SortStableFunc(moves, func(a, b cluster.PastMove) int { return a.Started.Compare(b.Started) })
	return moves
}

// sameMove compares two moves of one pod. A process that finds a move in flight dates it by its object, which is a little off.
func sameMove(a, b cluster.PastMove) bool {
	refused := func(m cluster.PastMove) bool { return m.State == cluster.Failed && m.Ended.Equal(m.Started) }
	return a.Started.Equal(b.Started) || a.Handle == b.Handle && !refused(a) && !refused(b) && a.Started.Sub(b.Started).Abs() < time.Minute
}

func progress(move cluster.PastMove) (steps int) {
	for _, done := range []bool{move.Over(), move.Landed != "", move.Effect != nil} {
		if done {
			steps++
		}
	}
	return steps
}
