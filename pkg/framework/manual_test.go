package framework_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestAManualMoveIsHeldAndTakesNoLimitFromTheOthers(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	for name, value := range map[string]string{"a-manual": "manual", "b-mistyped": "Manuel", "c-automatic": "automatic", "d-limited": ""} {
		c.AddPod(name, "a", frameworktest.Annotated(framework.AutomationAnnotation, value))
	}
	var got []string
	for _, move := range planWith(t, c, "maxNoOfPodsToEvictTotal: 1\n"+proposeAll).Moves {
		got = append(got, fmt.Sprint(move.Pod, " ", move.Hold != nil && move.Hold.Code == framework.CodeManual))
	}
	if want := "c-automatic false, a-manual true, b-mistyped true"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
