package policy

import (
	"fmt"
	"slices"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

// The built-in profiles. All but AffinityRules and MakeRoom have OpenShift's names.
const (
	kubeVirtRelieveAndMigrate = "KubeVirtRelieveAndMigrate"
	affinityAndTaints         = "AffinityAndTaints"
	affinityRules             = "AffinityRules"
	makeRoom                  = "MakeRoom"
	topologyAndDuplicates     = "TopologyAndDuplicates"
	softTopologyAndDuplicates = "SoftTopologyAndDuplicates"
	lifecycleAndUtilization   = "LifecycleAndUtilization"
	longLifecycle             = "LongLifecycle"
	compactAndScale           = "CompactAndScale"
	evictPodsWithLocalStorage = "EvictPodsWithLocalStorage"
	evictPodsWithPVC          = "EvictPodsWithPVC"
)

// BuiltIn describes a profile that can be chosen by name, with no policy file.
type BuiltIn struct {
	Name string
	// FormerName is a deprecated name that is still accepted, or "".
	FormerName  string
	Description string
	// Conflicts are the profiles that cannot run beside this one.
	Conflicts []string

	// build is nil for a profile that only changes the others.
	build func(*expansion, *Profile)
}

var builtIns = []BuiltIn{
	{Name: kubeVirtRelieveAndMigrate, FormerName: "DevKubeVirtRelieveAndMigrate", build: (*expansion).relieveAndMigrate,
		Description: "Live-migrates VMs, and evicts pods, off nodes whose real load is above the mean."},
	{Name: affinityAndTaints, build: (*expansion).affinityAndTaints,
		Description: "Moves pods that break their node affinity, their anti-affinity or a node's taints."},
	{Name: affinityRules, build: (*expansion).affinityRules,
		Description: "Moves VMs and pods whose affinity, anti-affinity or node selector no longer holds, required rules first."},
	{Name: makeRoom, build: (*expansion).makeRoom,
		Description: "Live-migrates VMs so that one which is Pending, because free room is scattered, can start."},
	{Name: topologyAndDuplicates, build: spreading("DoNotSchedule"),
		Description: "Spreads replicas over nodes, and restores hard topology spread constraints."},
	{Name: softTopologyAndDuplicates, build: spreading("DoNotSchedule", "ScheduleAnyway"),
		Description: "Spreads replicas over nodes, and restores hard and soft topology spread constraints."},
	{Name: lifecycleAndUtilization, build: (*expansion).lifecycleAndUtilization,
		Description: "Evicts pods that are a day old or keep restarting, and evens out requests."},
	{Name: longLifecycle, FormerName: "DevPreviewLongLifecycle", build: (*expansion).longLifecycle,
		Description: "Evicts pods that keep restarting, and evens out requests."},
	{Name: compactAndScale, build: (*expansion).compactAndScale,
		Description: "Empties little-used nodes, so that an autoscaler can remove them."},
	{Name: evictPodsWithLocalStorage,
		Description: "Lets the other profiles move pods with emptyDir or hostPath volumes."},
	{Name: evictPodsWithPVC,
		Description: "Lets the other profiles move pods with persistent volume claims."},
}

// conflicts are the pairs that cannot run together, each with the reason.
var conflicts = []struct {
	first, second, why string
}{
	{lifecycleAndUtilization, longLifecycle, "the first evicts pods for their age, and the second is the same profile without that"},
	{compactAndScale, lifecycleAndUtilization, packsAndSpreads},
	{compactAndScale, longLifecycle, packsAndSpreads},
	{compactAndScale, kubeVirtRelieveAndMigrate, packsAndSpreads},
	{compactAndScale, topologyAndDuplicates, packsAndSpreads},
	{kubeVirtRelieveAndMigrate, lifecycleAndUtilization, twoMeasures},
	{kubeVirtRelieveAndMigrate, longLifecycle, twoMeasures},
	{softTopologyAndDuplicates, topologyAndDuplicates, "the first already does all that the second does"},
}

const (
	packsAndSpreads = "the first packs pods together and the second spreads them, so each would undo the other's moves"
	twoMeasures     = "they balance the same nodes by different measures, so each would undo the other's moves"
)

// schedulerConflicts lists the profiles that work against each profile of OpenShift's scheduler.
var schedulerConflicts = map[string][]string{
	"HighNodeUtilization": {lifecycleAndUtilization, longLifecycle},
	"LowNodeUtilization":  {compactAndScale},
}

// BuiltIns lists the built-in profiles.
func BuiltIns() []BuiltIn {
	all := slices.Clone(builtIns)
	for i := range all {
		for _, other := range builtIns {
			if conflict(all[i].Name, other.Name) != "" {
				all[i].Conflicts = append(all[i].Conflicts, other.Name)
			}
		}
	}
	return all
}

// conflict explains why a and b cannot run together, or returns "".
func conflict(a, b string) string {
	for _, c := range conflicts {
		if (a == c.first && b == c.second) || (a == c.second && b == c.first) {
			return fmt.Sprintf("%s and %s cannot run together: %s; keep one", c.first, c.second, c.why)
		}
	}
	return ""
}

func lookUpBuiltIn(name string) (BuiltIn, error) {
	var names []string
	for _, b := range builtIns {
		if name == b.Name || (name == b.FormerName && name != "") {
			return b, nil
		}
		names = append(names, b.Name)
	}
	hint := suggest.Hint(name, names)
	if hint == "" {
		hint = "; there are " + list(names)
	}
	return BuiltIn{}, fmt.Errorf("no built-in profile is named %s%s", document.Quote(name), hint)
}

// choice is a built-in profile, and where it was asked for.
type choice struct {
	BuiltIn
	path string
}

// choose resolves names, of which pathOf gives the places, and reports conflicts.
func (e *expansion) choose(names []string, pathOf func(int) string) {
	for i, name := range names {
		path := pathOf(i)
		b, err := lookUpBuiltIn(name)
		switch {
		case err != nil:
			e.add(Error, path, "%v", err)
		case !e.selects(name) && !e.selects(b.Name):
		case e.has(b.Name):
			e.add(Warning, path, "%s is listed twice, and runs once", b.Name)
		default:
			for _, earlier := range e.chosen {
				if why := conflict(earlier.Name, b.Name); why != "" {
					e.add(Error, path, "%s", why)
				}
			}
			if slices.Contains(schedulerConflicts[e.SchedulerProfile], b.Name) {
				e.add(Error, path, "%s works against the cluster scheduler's profile, %s, which would put each pod back; change one of them", b.Name, e.SchedulerProfile)
			}
			e.chosen = append(e.chosen, choice{b, path})
		}
	}
}

func (e *expansion) has(name string) bool {
	return slices.ContainsFunc(e.chosen, func(c choice) bool { return c.Name == name })
}
