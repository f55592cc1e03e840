package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The limits on a scenario.
const (
	mostNodes   = 5000
	mostVMs     = 150_000
	mostCores   = 4096
	mostPerNode = 110
	mostPeaks   = 24
	longestRun  = 31 * 24 * time.Hour
	mostMemory  = 1 << 50
)

func (s *Scenario) setDefaults() {
	s.Duration.Duration = cmp.Or(s.Duration.Duration, 30*time.Minute)
	s.Interval.Duration = cmp.Or(s.Interval.Duration, 30*time.Second)
	s.LoadProfile = cmp.Or(s.LoadProfile, cpuCombined)
	s.HotAbove = cmp.Or(s.HotAbove, 10)
	s.Wander = cmp.Or(s.Wander, new(0.1))
	for i := range s.VMs {
		s.VMs[i].Cores.setDefault()
		s.VMs[i].Busy.setDefault()
		for j := range s.VMs[i].Daily {
			s.VMs[i].Daily[j].Busy.setDefault()
		}
	}
	if s.HotSpots != nil {
		s.HotSpots.Burn.setDefault()
	}
}

func (r *Range) setDefault() { r.Max = cmp.Or(r.Max, r.Min) }

// checker gathers a scenario's problems.
type checker struct {
	errs field.ErrorList
	// nodes maps each name of a node or of a group to the nodes that it stands for, and late holds those that join later.
	nodes map[string][]string
	late  map[string]bool
}

func (c *checker) within(path *field.Path, value, least, most float64) bool {
	ok := value >= least && value <= most
	if !ok {
		c.errs = append(c.errs, field.Invalid(path, value, fmt.Sprintf("must be from %g to %g", least, most)))
	}
	return ok
}

func (c *checker) span(path *field.Path, d metav1.Duration, least time.Duration) {
	if d.Duration < least || d.Duration > longestRun {
		c.errs = append(c.errs, field.Invalid(path, d.Duration.String(), fmt.Sprintf("must be from %s to %s", least, longestRun)))
	}
}

func (c *checker) bounds(path *field.Path, r Range, least, most float64) {
	if c.within(path.Child("min"), r.Min, least, most) {
		c.within(path.Child("max"), r.Max, r.Min, most)
	}
}

func (c *checker) bytes(path *field.Path, q resource.Quantity, least float64) {
	if value := q.AsApproximateFloat64(); value < least || value > mostMemory {
		c.errs = append(c.errs, field.Invalid(path, q.String(), "must be an amount of memory with its unit, such as 2Gi, and at most 1Pi"))
	}
}

func (c *checker) name(path *field.Path, name string, taken bool) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		c.errs = append(c.errs, field.Invalid(path, name, "must be a short name of lower-case letters, digits and dashes"))
	} else if taken {
		c.errs = append(c.errs, field.Duplicate(path, name))
	}
}

func (c *checker) resolve(path *field.Path, names []string) (nodes []string) {
	for i, name := range names {
		if c.nodes[name] == nil {
			c.errs = append(c.errs, field.NotFound(path.Index(i), name))
		}
		if len(nodes) <= mostNodes {
			nodes = append(nodes, c.nodes[name]...)
		}
	}
	return nodes
}

func (s *Scenario) validate() field.ErrorList {
	c := &checker{nodes: map[string][]string{}, late: map[string]bool{}}
	c.span(field.NewPath("duration"), s.Duration, tick)
	c.span(field.NewPath("interval"), s.Interval, tick)
	c.span(field.NewPath("history"), s.History, 0)
	if s.Interval.Duration%tick != 0 {
		c.errs = append(c.errs, field.Invalid(field.NewPath("interval"), s.Interval.Duration.String(), "must be a multiple of "+tick.String()))
	}
	if !slices.Contains(judgedProfiles, s.LoadProfile) {
		c.errs = append(c.errs, field.NotSupported(field.NewPath("loadProfile"), s.LoadProfile, judgedProfiles))
	}
	c.within(field.NewPath("hotAbove"), s.HotAbove, 0, 100)
	c.within(field.NewPath("wander"), *s.Wander, 0, 1)
	c.within(field.NewPath("failureRate"), s.FailureRate, 0, 1)
	c.vmGroups(s.VMs, c.nodeGroups(s.Nodes))
	if h, path := s.HotSpots, field.NewPath("hotSpots"); h != nil {
		c.within(path.Child("nodes"), float64(h.Nodes), 1, mostNodes)
		c.within(path.Child("vms"), float64(h.VMs), 1, mostPerNode)
		c.bounds(path.Child("burn"), h.Burn, 0, mostCores)
		if h.Every.Duration != 0 {
			c.span(path.Child("every"), h.Every, tick)
		}
	}
	if spikes, path := s.Spikes, field.NewPath("spikes"); spikes != nil {
		c.span(path.Child("every"), spikes.Every, tick)
		c.span(path.Child("longest"), spikes.Longest, tick)
	}
	for i, event := range s.Events {
		path := field.NewPath("events").Index(i)
		c.span(path.Child("at"), event.At, 0)
		c.resolve(path.Child("cordon"), event.Cordon)
		c.resolve(path.Child("uncordon"), event.Uncordon)
		c.resolve(path.Child("fail"), event.Fail)
		c.resolve(path.Child("recover"), event.Recover)
	}
	return c.errs
}

// nodeGroups returns the nodes that are there at the start.
func (c *checker) nodeGroups(groups []NodeGroup) (initial []string) {
	total := 0
	for i, group := range groups {
		path := field.NewPath("nodes").Index(i)
		c.name(path.Child("name"), group.Name, c.nodes[group.Name] != nil || c.nodes[member(group.Name, 0)] != nil)
		c.within(path.Child("cores"), float64(group.Cores), 1, mostCores)
		c.bytes(path.Child("memory"), group.Memory, 1<<20)
		c.span(path.Child("joinAt"), group.JoinAt, 0)
		if group.Count < 1 || group.Count > mostNodes-total {
			c.errs = append(c.errs, field.Invalid(path.Child("count"), group.Count, fmt.Sprintf("must be at least 1, and a scenario has at most %d nodes", mostNodes)))
			continue
		}
		total += group.Count
		for n := range group.Count {
			name := member(group.Name, n)
			if n > 0 && c.nodes[name] != nil {
				c.errs = append(c.errs, field.Duplicate(path.Child("name"), name))
			}
			c.nodes[name], c.nodes[group.Name] = []string{name}, append(c.nodes[group.Name], name)
			if c.late[name] = group.JoinAt.Duration > 0; !c.late[name] {
				initial = append(initial, name)
			}
		}
	}
	if len(initial) == 0 && len(c.errs) == 0 {
		c.errs = append(c.errs, field.Required(field.NewPath("nodes"), "at least one node must be there at the start"))
	}
	return initial
}

func (c *checker) vmGroups(groups []VMGroup, initial []string) {
	total, names := 0, map[string]bool{}
	for i, group := range groups {
		path := field.NewPath("vms").Index(i)
		c.name(path.Child("name"), group.Name, names[group.Name])
		names[group.Name] = true
		nodes := initial
		if len(group.Nodes) > 0 {
			nodes = c.resolve(path.Child("nodes"), group.Nodes)
		}
		if slices.ContainsFunc(nodes, func(name string) bool { return c.late[name] }) {
			c.errs = append(c.errs, field.Forbidden(path.Child("nodes"), "VMs cannot start on a node that joins later"))
		}
		if c.within(path.Child("perNode"), float64(group.PerNode), 1, mostPerNode) {
			if total += group.PerNode * len(nodes); total > mostVMs {
				c.errs = append(c.errs, field.Forbidden(path.Child("perNode"), fmt.Sprintf("a scenario has at most %d VMs", mostVMs)))
				return
			}
		}
		c.bounds(path.Child("cores"), group.Cores, 1, mostCores)
		if group.Cores.Min != float64(int(group.Cores.Min)) || group.Cores.Max != float64(int(group.Cores.Max)) {
			c.errs = append(c.errs, field.Forbidden(path.Child("cores"), "a VM has whole cores"))
		}
		c.bounds(path.Child("busy"), group.Busy, 0, 1)
		c.peaks(path.Child("daily"), group.Daily)
		c.bytes(path.Child("memoryPerCore"), group.MemoryPerCore, 1<<20)
		c.bytes(path.Child("dirtyRate"), group.DirtyRate, 0)
		c.within(path.Child("unmigratable"), group.Unmigratable, 0, 1)
		c.within(path.Child("noEvictionStrategy"), group.NoEvictionStrategy, 0, 1)
		c.within(path.Child("pinned"), group.Pinned, 0, 1)
	}
}

func (c *checker) peaks(path *field.Path, peaks []Peak) {
	if len(peaks) > mostPeaks {
		c.errs = append(c.errs, field.TooMany(path, len(peaks), mostPeaks))
		return
	}
	minutes := func(path *field.Path, d, least time.Duration) {
		if d < least || d > day || d%time.Minute != 0 {
			c.errs = append(c.errs, field.Invalid(path, d.String(), fmt.Sprintf("must be whole minutes, from %s to 24h", least)))
		}
	}
	for i, peak := range peaks {
		minutes(path.Index(i).Child("from"), peak.From.Duration, 0)
		minutes(path.Index(i).Child("for"), peak.For.Duration, time.Minute)
		c.bounds(path.Index(i).Child("busy"), peak.Busy, 0, 1)
	}
}

// member returns the name of a group's nth node or VM, counted from 0.
func member(group string, n int) string { return fmt.Sprintf("%s-%d", group, n+1) }
