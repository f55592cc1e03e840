package snapshot_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func BenchmarkRefusingTooManyObjects(b *testing.B) {
	list := bytes.NewBufferString(`{"apiVersion":"v1","kind":"List","items":[`)
	for i := range 1_000_001 {
		fmt.Fprintf(list, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p%d","namespace":"n"},"spec":{"nodeName":"n"}},`, i)
	}
	for b.Loop() {
		if _, _, err := snapshot.Read(bytes.NewReader(list.Bytes()), cluster.Needs{}); err == nil || !strings.Contains(err.Error(), "more than 1000000 objects") {
			b.Fatalf("got %v, want the limit on objects", err)
		}
	}
}
