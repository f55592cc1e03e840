package heap_test

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/evenkeel-io/descheduler/internal/run/heap"
	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
)

func TestALargeHeapMayGrowLessThanASmallOne(t *testing.T) {
	t.Setenv("GOGC", "")
	awaitPercent := func(what string, want uint64) {
		apitest.Eventually(t, what, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return percent[0].Value.Uint64() == want
		})
	}
	heap.LimitGrowth()
	held := make([]byte, 400<<20)
	awaitPercent("a large heap may grow by a fifth", 20)
	runtime.KeepAlive(held)
	awaitPercent("a small heap may double", 100)
}
