package bulk

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// MemoryGuard ends the reading of a file before it takes all memory. No limit on a file's
// text can do that alone, since two bytes of JSON may decode to four hundred.
type MemoryGuard struct {
	// The heap may hold up to bound, and is next collected and measured once it has grown to next.
	bound, next int64
	exceeded    error
	heap        [1]metrics.Sample
}

// NewMemoryGuard lets the heap grow by so many bytes, but not past two thirds of Go's memory limit.
func NewMemoryGuard(growth int64) *MemoryGuard {
	g := &MemoryGuard{heap: [1]metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}}
	g.bound = g.heapBytes() + growth
	g.exceeded = fmt.Errorf("its contents take more than %d MiB of memory, which is the limit", growth>>20)
	if limit := debug.SetMemoryLimit(-1); limit/3*2 < g.bound {
		g.bound = limit / 3 * 2
		g.exceeded = fmt.Errorf("its contents take more than %d MiB of memory, which is the limit for a process that may use %d MiB; raise the container's limit or GOMEMLIMIT", g.bound>>20, limit>>20)
	}
	g.next = g.bound
	return g
}

// Check fails if the heap is past the bound even without its garbage. It is cheap enough to call for each item.
func (g *MemoryGuard) Check() error {
	if g.heapBytes() <= g.next {
		return nil
	}
	runtime.GC()
	live := g.heapBytes()
	if live > g.bound {
		return g.exceeded
	}
	// Just under the bound, each item would otherwise cost a collection.
	g.next = max(g.bound, live+g.bound/8)
	return nil
}

func (g *MemoryGuard) heapBytes() int64 {
	metrics.Read(g.heap[:])
	return int64(g.heap[0].Value.Uint64())
}

// guarded returns the receivers of lists, each of which checks the memory after an item.
func (g *MemoryGuard) guarded(lists map[string]func([]byte) error) map[string]func([]byte) error {
	guarded := make(map[string]func([]byte) error, len(lists))
	for key, receive := range lists {
		guarded[key] = func(item []byte) error {
			if err := receive(item); err != nil {
				return err
			}
			return g.Check()
		}
	}
	return guarded
}
