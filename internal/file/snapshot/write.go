// Package snapshot saves a cluster to a file that holds no secrets, and reads such files,
// or kubectl's output, so that a policy can be tried with no cluster.
package snapshot

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-io/descheduler/internal/kinds"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// The format's name. Every later release must open what this one wrote.
const (
	apiVersion = "evenkeel.io/v1alpha1"
	kindName   = "Snapshot"
)

// header is a file but for its long lists: items, extra and loads.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Time            time.Time                   `json:"time"`
	CannotAim       string                      `json:"cannotAim,omitempty"`
	Unreadable      map[cluster.Resource]string `json:"unreadable,omitempty"`
	Declared        *declared                   `json:"declared,omitempty"`
}

// extra is an object that a plugin asked for.
type extra struct {
	Resource cluster.Resource `json:"resource"`
	Object   map[string]any   `json:"object"`
}

// Write saves a snapshot as JSON, one object to a line, in a fixed order. It leaves out the history,
// and keeps the annotations and the kinds that the needs declare.
func Write(to io.Writer, s *cluster.Snapshot, needs cluster.Needs) error {
	kept := declaredBy(needs).heldBy(s)
	var listed *declared
	if len(kept.Annotations)+len(kept.Resources) > 0 {
		listed = &kept
	}
	w := &listWriter{Writer: bufio.NewWriter(to)}
	head, err := json.Marshal(header{
		TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kindName},
		Time:     s.Time, CannotAim: s.KubeVirt.CannotAim, Unreadable: s.Unreadable, Declared: listed,
	})
	if err != nil {
		return err
	}
	w.put(string(head[:len(head)-1]))

	w.open("items")
	for _, k := range kinds.All {
		for _, object := range slices.SortedFunc(slices.Values(k.List(s)), byName) {
			fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
			if err == nil {
				fields["apiVersion"], fields["kind"] = k.ToAPIVersionAndKind()
				err = masks[k].pruneObject(fields, kept.Annotations)
			}
			if err != nil {
				return fmt.Errorf("%s %s: %w", k.Kind, object.GetName(), err)
			}
			w.item(fields)
		}
	}
	w.put("]")

	w.open("extra")
	for _, resource := range slices.Sorted(maps.Keys(s.Extra)) {
		for _, object := range slices.SortedFunc(slices.Values(s.Extra[resource]), byName) {
			e := extra{Resource: resource, Object: object.DeepCopy().Object}
			if err := kept.pruneExtra(e); err != nil {
				return err
			}
			w.item(e)
		}
	}
	w.put("]")

	w.open("loads")
	for _, load := range s.Loads {
		for _, part := range split(load) {
			w.item(part)
		}
	}
	w.put("]}\n")
	return cmp.Or(w.err, w.Flush())
}

func byName[T metav1.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// split cuts a load into parts with the same request, since a reader limits the size of one item.
func split(load *cluster.Load) []cluster.Load {
	parts := []cluster.Load{{Request: load.Request, Error: load.Error, Window: load.Window, Notes: load.Notes}}
	for _, nodes := range chunks(load.Nodes, 20) {
		parts = append(parts, cluster.Load{Request: load.Request, Nodes: nodes})
	}
	for _, unknown := range chunks(load.Unknown, 200) {
		parts = append(parts, cluster.Load{Request: load.Request, Unknown: unknown})
	}
	for _, pods := range chunks(load.Pods, 200) {
		parts = append(parts, cluster.Load{Request: load.Request, Pods: pods})
	}
	for _, vms := range chunks(load.VMs, 200) {
		parts = append(parts, cluster.Load{Request: load.Request, VMs: vms})
	}
	for _, history := range load.History.Split(200) {
		parts = append(parts, cluster.Load{Request: load.Request, History: history})
	}
	return parts
}

func chunks[V any](whole map[string]V, size int) []map[string]V {
	var parts []map[string]V
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(whole)), size) {
		part := make(map[string]V, len(keys))
		for _, key := range keys {
			part[key] = whole[key]
		}
		parts = append(parts, part)
	}
	return parts
}

// listWriter writes JSON lists item by item, and keeps its first error.
type listWriter struct {
	*bufio.Writer
	separator string
	err       error
}

func (w *listWriter) put(text string) {
	_, err := w.WriteString(text)
	w.err = cmp.Or(w.err, err)
}

func (w *listWriter) open(key string) {
	w.put(",\n\"" + key + "\":[")
	w.separator = "\n"
}

func (w *listWriter) item(value any) {
	line, err := json.Marshal(value)
	w.err = cmp.Or(w.err, err)
	w.put(w.separator + string(line))
	w.separator = ",\n"
}
