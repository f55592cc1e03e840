// Package heap keeps a run's memory close to what it holds. By default Go lets a heap grow to twice
// that, and most of ours is the cached cluster, which lives on.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap may grow by headroom, but always by minPercent, and never by more than Go's default.
const (
	headroom   = 64 << 20
	minPercent = 20
	maxPercent = 100
)

// LimitGrowth sets the collector's target anew after each collection, unless GOGC is set.
func LimitGrowth() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * headroom / max(live[0].Value.Uint64(), 1)
	debug.SetGCPercent(int(min(max(percent, minPercent), maxPercent)))
	// The next collection finds this object unused. As a pointer, it is not batched with others.
	runtime.AddCleanup(new(*int), func(struct{}) { LimitGrowth() }, struct{}{})
}
