package cluster_test

import (
	"bytes"
	"testing"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/internal/kinds"
	"github.com/evenkeel-io/descheduler/internal/observe/trim"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// savedViewOf returns the view of what is left of a cluster once it has been trimmed, written to a file and read again.
func savedViewOf(t *testing.T, c *ft.Cluster) *cluster.View {
	t.Helper()
	trimmed := &cluster.Snapshot{Time: c.Time}
	for _, kind := range kinds.All {
		for _, object := range kind.List(&c.Snapshot) {
			object := object.DeepCopyObject()
			trim.Object(object, cluster.CoreFields)
			kind.Add(trimmed, object)
		}
	}
	var file bytes.Buffer
	if err := snapshot.Write(&file, trimmed, cluster.Needs{}); err != nil {
		t.Fatal(err)
	}
	read, _, err := snapshot.Read(&file, cluster.Needs{})
	if err != nil {
		t.Fatal(err)
	}
	return cluster.NewView(read)
}
