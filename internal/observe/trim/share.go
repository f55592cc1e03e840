package trim

import (
	"crypto/sha256"
	"encoding/binary"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// recent remembers the values that were asked for lately, and so holds on to no more than
// two generations of them. Replicas are listed, and mostly made and changed, close together.
type recent[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]V
}

const generation = 1 << 14

// share returns the value remembered under a key, or else remembers a fresh one, which may share parts of its own.
func (r *recent[K, V]) share(key K, fresh func() V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.young[key]
	if ok {
		return value
	}
	if value, ok = r.old[key]; !ok {
		r.mu.Unlock()
		value = fresh()
		r.mu.Lock()
	}
	if r.young == nil || len(r.young) == generation {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
	return value
}

// partKey is a part's type and the digest of its content.
type partKey struct {
	kind   reflect.Type
	digest [sha256.Size]byte
}

var (
	texts   recent[string, string]
	parts   recent[partKey, any]
	numbers recent[int32, *int32]
)

func shareNumber(n *int32) *int32 {
	if n == nil {
		return nil
	}
	return numbers.share(*n, func() *int32 { return n })
}

func shareString[S ~string](s S) S {
	if s == "" {
		return ""
	}
	return S(texts.share(string(s), func() string { return string(s) }))
}

// message is a pointer to a part of an API object. Its generated encoder sorts maps, and fails on no value.
type message[T any] interface {
	*T
	Marshal() ([]byte, error)
}

func sharePart[P any](content []byte, fresh func() P) P {
	return parts.share(partKey{reflect.TypeFor[P](), sha256.Sum256(content)}, func() any { return fresh() }).(P)
}

func sharePointer[T any, M message[T]](part M) M {
	if part == nil {
		return nil
	}
	content, _ := part.Marshal()
	return sharePart(content, func() M { return part })
}

func shareSlice[T any, M message[T]](items []T) []T { return shareSliceWith[T, M](items, func(*T) {}) }

// shareSliceWith has shareParts share the parts of each item, if no equal slice is remembered.
func shareSliceWith[T any, M message[T]](items []T, shareParts func(*T)) []T {
	if len(items) == 0 {
		return nil
	}
	var content []byte
	for i := range items {
		item, _ := M(&items[i]).Marshal()
		content = append(binary.AppendUvarint(content, uint64(len(item))), item...)
	}
	return sharePart(content, func() []T {
		for i := range items {
			shareParts(&items[i])
		}
		return slices.Clip(items)
	})
}

// shareMap shares the keys even of a map that has no equal, as a node's labels have none.
func shareMap(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	content, _ := (&metav1.LabelSelector{MatchLabels: m}).Marshal()
	return sharePart(content, func() map[string]string {
		shared := make(map[string]string, len(m))
		for key, value := range m {
			shared[shareString(key)] = value
		}
		return shared
	})
}

func shareResources(list corev1.ResourceList) corev1.ResourceList {
	if len(list) == 0 {
		return nil
	}
	return sharePointer(&corev1.ResourceRequirements{Requests: list}).Requests
}
