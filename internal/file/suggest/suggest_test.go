package suggest_test

import (
	"testing"

	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

func TestOnlyALikelyWordIsSuggested(t *testing.T) {
	known := []string{"thresholds", "targetThresholds", "name", "RemovePodsViolatingNodeTaints", "RemovePodsViolatingNodeAffinity"}
	for word, want := range map[string]string{
		"treshold":            "thresholds",
		"TARGETTHRESHOLDS":    "targetThresholds",
		"target_thresholds":   "targetThresholds",
		"anme":                "name",
		"NodeTaints":          "RemovePodsViolatingNodeTaints",
		"RemovePodsViolating": "",
		"zone":                "",
		"":                    "",
	} {
		if got, ok := suggest.Closest(word, known); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %t, want %q", word, got, ok, want)
		}
	}
}
