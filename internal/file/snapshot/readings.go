package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// checkReadings catches the likeliest slip in editing a file: percent in place of a share.
func checkReadings(load *cluster.Load) error {
	for name, node := range load.Nodes {
		for _, r := range append([]cluster.Reading{node.Reading}, node.Past...) {
			if load.Request.OwnUnit {
				r.Value = 0
			}
			for _, share := range []float64{r.CPU, r.Memory, r.CPUPressure, r.MemoryPressure, r.IOPressure, r.Value} {
				if share < 0 || share > 1 {
					return fmt.Errorf("node %.253q has a reading of %g, but readings run from 0 to 1", name, share)
				}
			}
		}
	}
	return nil
}

// joinHistory returns the history that Write split into parts.
func joinHistory(parts []*cluster.LoadHistory) (*cluster.LoadHistory, error) {
	end := parts[0].End()
	builder := parts[0].Extend(end, cluster.MaxHistory)
	for _, part := range parts[1:] {
		if !part.End().Equal(end) {
			return nil, fmt.Errorf("one part of a history ends at %s and another at %s, but all must end together", end.Format(time.RFC3339), part.End().Format(time.RFC3339))
		}
		builder.Add(part)
	}
	return builder.History(), nil
}

// refuseNulls keeps a reading that somebody blanked from being decoded as 0, which is an idle node.
func refuseNulls(load []byte) error {
	if !bytes.Contains(load, []byte("null")) {
		return nil
	}
	var readings struct{ Nodes, Pods, VMs map[string]json.RawMessage }
	if err := json.Unmarshal(load, &readings); err != nil {
		return err
	}
	for kind, byName := range map[string]map[string]json.RawMessage{"node": readings.Nodes, "pod": readings.Pods, "VM": readings.VMs} {
		for name, reading := range byName {
			if holdsNull(reading) {
				return fmt.Errorf("%s %.253q has a reading that is null; give a number, or delete the %[1]s's entry to make its load unknown", kind, name)
			}
		}
	}
	return nil
}

func holdsNull(value json.RawMessage) bool {
	for decoder := json.NewDecoder(bytes.NewReader(value)); ; {
		if token, err := decoder.Token(); token == nil {
			return err == nil
		}
	}
}
