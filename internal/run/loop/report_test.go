package loop

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

func TestOnlyALeaderSaysThatCyclesWorkAgain(t *testing.T) {
	for _, standingBy := range []error{nil, errors.New("another replica leads")} {
		var log strings.Builder
		r := newReporter(klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&log)))), nil, nil)
		r.cycleError(errors.New("the API server does not answer"), retryAfter)
		r.standingBy(standingBy)
		r.cycleError(nil, 0)
		if said := strings.Contains(log.String(), "Cycles work again"); said != (standingBy == nil) {
			t.Errorf("standing by for %v, it logged:\n%s", standingBy, &log)
		}
	}
}
