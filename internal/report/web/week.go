package web

import (
	"time"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

const stepsInWeek = int(7 * 24 * time.Hour / cluster.HistoryStep)

// week is the CPU that each node's workloads wanted in the past week, wherever they ran then.
type week struct {
	// End is the time of each node's last step.
	End         time.Time  `json:"end"`
	StepSeconds float64    `json:"stepSeconds"`
	Nodes       []nodeWeek `json:"nodes"`
}

type nodeWeek struct {
	Name string `json:"name"`
	// CPU has a byte for each step, oldest first, in percent of the node's cores. In JSON it is base64.
	CPU []uint8 `json:"cpu"`
}

// weekOf takes each node's past from the first profile that knows it. It returns nil if none does.
func weekOf(plan *framework.Plan) *week {
	w := &week{StepSeconds: cluster.HistoryStep.Seconds()}
	seen := map[string]bool{}
	for _, a := range plan.Nodes {
		if a.Forecast == nil || len(a.Forecast.Past) == 0 || seen[a.Node] {
			continue
		}
		if len(seen) == 0 {
			w.End = a.Forecast.PastEnd
		}
		// Another profile's history may have been read at another time, and would not line up.
		if past := a.Forecast.Past; a.Forecast.PastEnd.Equal(w.End) {
			seen[a.Node] = true
			w.Nodes = append(w.Nodes, nodeWeek{Name: a.Node, CPU: past[max(0, len(past)-stepsInWeek):]})
		}
	}
	if len(w.Nodes) == 0 {
		return nil
	}
	return w
}
