package snapshot_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/internal/file/snapshot"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

// withHistory has a day of more VMs than one item of a file holds, a widened window, and a reading in degrees.
func withHistory(t *testing.T) (*cluster.Load, string) {
	c := frameworktest.NewCluster("a")
	request := cluster.LoadRequest{Source: cluster.Prometheus, Query: "degrees", OwnUnit: true, Window: time.Minute, History: 24 * time.Hour}
	builder := (*cluster.LoadHistory)(nil).Extend(c.Time, request.History)
	for i := range 450 * 48 {
		builder.SetVM(fmt.Sprint("n/vm-", i/48), c.Time.Add(-time.Duration(i%48)*cluster.HistoryStep), float64(i%7))
	}
	builder.SetPod("n/web", c.Time, 1)
	c.Loads = []*cluster.Load{{
		Request: request, Window: 4 * time.Minute, History: builder.History(),
		Nodes: map[string]cluster.NodeLoad{"a": {Reading: cluster.Reading{Time: c.Time, Value: 71}, Age: time.Minute}},
	}}
	var file bytes.Buffer
	if err := snapshot.Write(&file, &c.Snapshot, cluster.Needs{}); err != nil {
		t.Fatal(err)
	}
	return c.Loads[0], file.String()
}

func TestAFileKeepsTheHistoryAndTheTimingOfLoad(t *testing.T) {
	saved, file := withHistory(t)
	s, _, err := snapshot.Read(strings.NewReader(file), cluster.Needs{})
	if err != nil {
		t.Fatal(err)
	}
	want, _ := json.Marshal([]*cluster.Load{saved})
	if got, err := json.Marshal(s.Loads); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %.500s (%v), want %.500s", got, err, want)
	}

	for span, want := range map[time.Duration]struct{ steps, notes int }{0: {0, 0}, 2 * time.Hour: {4, 0}, 48 * time.Hour: {48, 1}} {
		wanted, adapted := saved.Request, *s
		wanted.History = span
		notes := snapshot.Adapt(&adapted, cluster.Needs{Loads: []cluster.LoadRequest{wanted}})
		if load := cluster.NewView(&adapted).Load(wanted); load.Error != "" || load.History.Steps() != want.steps || len(notes) != want.notes {
			t.Errorf("a policy that wants %s gets %d steps, with the notes %q %s", span, load.History.Steps(), notes, load.Error)
		}
	}
}

func TestAHistoryWhosePartsEndAtDifferentTimesIsRefused(t *testing.T) {
	_, file := withHistory(t)
	_, _, err := snapshot.Read(strings.NewReader(strings.Replace(file, `"end":"2026`, `"end":"2025`, 1)), cluster.Needs{})
	if err == nil || !strings.Contains(err.Error(), "all must end together") {
		t.Errorf("got %v", err)
	}
}
