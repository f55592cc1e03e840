package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-io/descheduler/pkg/policy"
)

func TestALoadWindowReplacesThatOfAFile(t *testing.T) {
	const text = `{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [
  {name: measured, pluginConfig: [{name: LowNodeUtilization, args: {sustainedFor: 9m, metricsUtilization: {metricsServer: true, window: 1m}}}]},
  {name: requested, pluginConfig: [{name: LowNodeUtilization, args: {numberOfNodes: 1}}]}]}`
	p, problems := policy.Options{LoadWindow: 5 * time.Minute}.Read("p.yaml", []byte(text))
	wantProblems(t, problems)
	wantSame(t, p.Profiles[0].PluginConfig[0].Args, fromYAML("{sustainedFor: 9m, metricsUtilization: {metricsServer: true, window: 5m0s}}"))
	wantSame(t, p.Profiles[1].PluginConfig[0].Args, fromYAML("{numberOfNodes: 1}"))
}

func TestAShortLoadWindowAlsoShortensTheWaitOfABuiltInProfile(t *testing.T) {
	for window, wait := range map[time.Duration]string{5 * time.Minute: "2m0s", 10 * time.Second: "20s"} {
		args := string(expand(t, policy.Options{LoadWindow: window}, "KubeVirtRelieveAndMigrate").Profiles[0].PluginConfig[0].Args)
		if !strings.Contains(args, `"window":"`+window.String()+`"`) || !strings.Contains(args, `"sustainedFor":"`+wait+`"`) {
			t.Errorf("with %s, the args are %s", window, args)
		}
	}
}

func TestALoadWindowThatIsTooShortOrUnusedIsNamed(t *testing.T) {
	_, problems := policy.Options{LoadWindow: -time.Minute, Profiles: []string{"KubeVirtRelieveAndMigrate"}}.Expand()
	wantProblems(t, problems, "error: --load-window: must be at least 1s")
	_, problems = policy.Options{LoadWindow: time.Minute, Profiles: []string{"LongLifecycle"}}.Expand()
	wantProblems(t, problems, "warning: --load-window: has no effect")
}

func TestALoadHistoryThatIsOutOfRangeOrUnusedIsNamed(t *testing.T) {
	_, problems := policy.Options{LoadHistory: new(time.Minute), Profiles: []string{"KubeVirtRelieveAndMigrate"}}.Expand()
	wantProblems(t, problems, "error: --load-history: must be 0, or from 1h to 672h")
	_, problems = policy.Options{LoadHistory: new(time.Hour), Profiles: []string{"LongLifecycle"}}.Expand()
	wantProblems(t, problems, "warning: --load-history: has no effect")
}
