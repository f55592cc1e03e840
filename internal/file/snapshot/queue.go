package snapshot

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/evenkeel-io/descheduler/internal/file/bulk"
	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// The limits on a file, beside those that package bulk sets.
const (
	maxBytes        = 4 << 30
	maxObjects      = 1_000_000
	maxKeptBytes    = 512 << 20
	maxDecodedBytes = 3 << 30

	// smallItemBytes is the size up to which an item costs little more to hold whole than pruned.
	smallItemBytes = 256

	// A map of two bytes can take 400 once decoded, so there may be only so many for the bytes that are kept.
	baseMaps    = 250_000
	bytesPerMap = 24
)

// queue holds what is kept of a file as JSON, which is several times smaller than what it decodes to.
// Nothing is decoded until the whole file is known to be within the limits.
type queue struct {
	items                []queued
	objects, bytes, maps int
}

type queued struct {
	data   []byte
	decode func(data []byte) error
}

func (q *queue) add(data []byte, decode func([]byte) error) error {
	q.items = append(q.items, queued{data, decode})
	// In a list, a null decodes to as much as an empty map.
	q.maps += bytes.Count(data, []byte("{")) + bytes.Count(data, []byte("null"))
	if err := q.reserve(data); err != nil {
		return err
	}
	switch {
	case document.CountValues(data) > bulk.MaxItemValues:
		return bulk.ErrItemValues
	case q.maps > baseMaps+q.bytes/bytesPerMap:
		return fmt.Errorf("more than %d maps and one for each %d bytes that are kept, which is the limit", baseMaps, bytesPerMap)
	}
	return nil
}

// reserve counts an object against the limits until it is released.
func (q *queue) reserve(data []byte) error {
	q.objects++
	q.bytes += len(data)
	switch {
	case q.objects > maxObjects:
		return fmt.Errorf("more than %d objects, which is the limit", maxObjects)
	case q.bytes > maxKeptBytes:
		return fmt.Errorf("the fields that are kept take more than %d MiB, which is the limit", maxKeptBytes>>20)
	}
	return nil
}

func (q *queue) release(data []byte) {
	q.objects--
	q.bytes -= len(data)
}

func (q *queue) decode() error {
	memory := bulk.NewMemoryGuard(maxDecodedBytes)
	for i, item := range q.items {
		q.items[i] = queued{}
		if err := cmp.Or(item.decode(item.data), memory.Check()); err != nil {
			return err
		}
	}
	return nil
}
