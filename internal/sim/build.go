package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// epoch is when a scenario's run starts: a Monday, at midnight UTC.
var epoch = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// created is when a scenario's objects were made.
var created = epoch.Add(-day)

const (
	// launcherOverhead is the memory that a launcher requests beyond its guest's.
	launcherOverhead = 280 << 20
	// milliCPUPerCore is what KubeVirt requests for each vCPU.
	milliCPUPerCore = 100
)

func newScenarioWorld(s *Scenario, seed uint64) *World {
	w := newWorld(s, seed, epoch)
	w.fixed.Namespaces = []*corev1.Namespace{{ObjectMeta: fixture.Meta("Namespace", "", metav1.NamespaceDefault, created)}}
	return w
}

func (w *World) addHosts(group NodeGroup) {
	size := fixture.Resources(*resource.NewQuantity(int64(group.Cores), resource.DecimalSI), group.Memory)
	for n := range group.Count {
		w.addHost(&host{
			node: fixture.Node(member(group.Name, n), size, created), group: group.Name,
			cores: float64(group.Cores), memory: group.Memory.AsApproximateFloat64(), joinAt: group.JoinAt.Duration,
		})
	}
}

// Build draws a scenario's cluster. It fails if a node lacks the memory for its VMs.
func Build(s *Scenario, seed uint64) (*World, error) {
	w := newScenarioWorld(s, seed)
	for _, group := range s.Nodes {
		w.addHosts(group)
	}
	taken := map[*host]float64{}
	for _, group := range s.VMs {
		n := 0
		for _, h := range w.named(group.Nodes) {
			for range group.PerNode {
				g := w.drawVM(group, member(group.Name, n), h)
				if taken[h] += g.memory + launcherOverhead; taken[h] > h.memory {
					return nil, fmt.Errorf("with seed %d, the VMs of %s need more memory than it has: give it more, or fewer VMs", seed, h.name)
				}
				w.addGuest(g)
				n++
			}
		}
	}
	w.drawHotSpots()
	return w, nil
}

// named returns the nodes that the names stand for or, given none, all that are there at the start.
func (w *World) named(names []string) []*host {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool {
		if len(names) == 0 {
			return h.joinAt > 0
		}
		return !slices.Contains(names, h.name) && !slices.Contains(names, h.group)
	})
}

func (r Range) draw(random *rand.Rand) float64 { return r.Min + (r.Max-r.Min)*random.Float64() }

func newVM(name string, h *host, cores, memory int64) *guest {
	vmi := fixture.VMI(metav1.NamespaceDefault, name, h.name, uint32(cores), *resource.NewQuantity(memory, resource.BinarySI), created)
	requests := fixture.Resources(*resource.NewMilliQuantity(milliCPUPerCore*cores, resource.DecimalSI), *resource.NewQuantity(memory+launcherOverhead, resource.BinarySI))
	pod := fixture.Launcher(vmi, "virt-launcher-"+name, h.name, requests, created)
	return &guest{pod: pod, vmi: vmi, host: h, cores: float64(cores), memory: float64(memory)}
}

func (w *World) drawVM(group VMGroup, name string, h *host) *guest {
	random := w.loadRand
	cores := int64(group.Cores.Min) + random.Int64N(int64(group.Cores.Max-group.Cores.Min)+1)
	g := newVM(name, h, cores, cores*group.MemoryPerCore.Value())
	vmi, pod := g.vmi, g.pod
	if random.Float64() < group.Unmigratable {
		condition := &vmi.Status.Conditions[0]
		condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, kubevirtv1.VirtualMachineInstanceReasonDisksNotMigratable, "its disk is not shared"
		vmi.Spec.EvictionStrategy = new(kubevirtv1.EvictionStrategyLiveMigrateIfPossible)
	}
	if random.Float64() < group.NoEvictionStrategy {
		vmi.Spec.EvictionStrategy = nil
	}
	if random.Float64() < group.Pinned {
		vmi.Spec.NodeSelector = map[string]string{corev1.LabelHostname: h.name}
		pod.Spec.NodeSelector[corev1.LabelHostname] = h.name
	}
	g.calm, g.dirtyRate = g.cores*group.Busy.draw(random), group.DirtyRate.AsApproximateFloat64()
	for _, peak := range group.Daily {
		g.daily = append(g.daily, dailyPeak{peak.From.Duration, peak.For.Duration, g.cores * peak.Busy.draw(random)})
	}
	return g
}

// drawHotSpots calms every noisy neighbour, and picks new ones among the VMs that have the cores for it.
func (w *World) drawHotSpots() {
	spots := w.scenario.HotSpots
	if spots == nil {
		return
	}
	able := map[*host][]*guest{}
	for _, g := range w.guests {
		g.burn = nil
		g.usual = g.usualAt(w.elapsed)
		if g.cores >= spots.Burn.Max {
			able[g.host] = append(able[g.host], g)
		}
	}
	// How many draws this takes depends on where the VMs are by now, so they come from a stream of their own.
	random := rand.New(rand.NewPCG(w.loadRand.Uint64(), 3))
	picked := 0
	for _, i := range random.Perm(len(w.hosts)) {
		guests := able[w.hosts[i]]
		if picked == spots.Nodes || len(guests) < spots.VMs {
			continue
		}
		picked++
		for _, j := range random.Perm(len(guests))[:spots.VMs] {
			guests[j].usual = spots.Burn.draw(random)
			guests[j].burn = new(guests[j].usual)
		}
	}
}

// FromSnapshot makes a world of a real cluster, for half an hour. Each workload's usual load is what the snapshot's
// readings show or, if it has none, what the workload requests. Migrations in flight are dropped.
func FromSnapshot(name string, snapshot *cluster.Snapshot, seed uint64) *World {
	s := &Scenario{Name: name}
	s.setDefaults()
	w := newWorld(s, seed, snapshot.Time)
	w.fixed = *snapshot
	w.fixed.Nodes, w.fixed.Pods, w.fixed.VMIs, w.fixed.Migrations, w.fixed.Loads = nil, nil, nil, nil, nil
	w.fixed.History = cluster.History{}

	var load *cluster.Load
	for _, candidate := range snapshot.Loads {
		if candidate.Error == "" && candidate.Request.Query == "" {
			load = candidate
		}
		if candidate.History.Steps() > w.savedHistory.Steps() {
			w.savedHistory = candidate.History
		}
	}
	view := cluster.NewView(snapshot)
	for _, object := range slices.SortedFunc(slices.Values(snapshot.Nodes), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		node := view.Node(object.Name)
		h := &host{node: object, down: !node.Ready(), memory: max(float64(node.Allocatable(corev1.ResourceMemory)), 1)}
		h.cores = cmp.Or(object.Status.Capacity.Cpu().AsApproximateFloat64(), float64(node.Allocatable(corev1.ResourceCPU))/1000, 1)
		if load != nil {
			reading, ok := load.Nodes[object.Name]
			if h.ownCPU, h.ownMemory = reading.CPU*h.cores, reading.Memory*h.memory; !ok {
				h.unread = cmp.Or(load.Unknown[object.Name], "the snapshot has no reading of it")
			}
		}
		w.addHost(h)
	}
	for _, pod := range view.Pods() {
		h, vm := w.hostByName[pod.Spec.NodeName], pod.VM()
		switch {
		case vm != nil && vm.Pod() != pod:
		case h == nil || !pod.Active() || pod.Terminating():
			w.fixed.Pods = append(w.fixed.Pods, pod.Pod)
		default:
			w.addGuest(guestOf(pod, h, load))
		}
	}
	return w
}

func guestOf(pod *cluster.Pod, h *host, load *cluster.Load) *guest {
	g := &guest{pod: pod.Pod, host: h, calm: float64(pod.Request(corev1.ResourceCPU)) / 1000, memory: float64(pod.Request(corev1.ResourceMemory))}
	if load != nil {
		use, _ := load.Of(pod)
		g.calm, g.memory, g.dirtyRate = use.CPU+use.CPUWait, use.Memory, use.DirtyRate
		h.ownCPU, h.ownMemory = max(0, h.ownCPU-use.CPU), max(0, h.ownMemory-use.Memory)
	}
	g.cores = g.calm
	if vm := pod.VM(); vm != nil {
		g.vmi = vm.DeepCopy()
		g.vmi.Status.EvacuationNodeName = ""
		if state := g.vmi.Status.MigrationState; state != nil && state.EndTimestamp == nil {
			g.vmi.Status.MigrationState = nil
		}
		for _, migration := range vm.Migrations() {
			if migration.IsFinal() {
				g.migrations = append(g.migrations, migration)
			}
		}
	}
	return g
}
