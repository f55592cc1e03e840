package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// tick is the simulator's step.
const tick = 5 * time.Second

// World is a cluster with its true load. It is used up by one run.
// Its API objects are replaced on change, never edited, as a watch cache's are.
type World struct {
	scenario *Scenario
	seed     uint64
	start    time.Time
	// elapsed is negative while the cluster gathers readings before the first cycle.
	elapsed time.Duration

	hosts      []*host
	hostByName map[string]*host
	guests     []*guest
	// vms is keyed by "namespace/name".
	vms map[string]*guest
	// fixed holds the objects that never change.
	fixed cluster.Snapshot

	// Load and luck draw from streams of their own, so that what a policy does cannot change the load that it meets.
	loadRand, luck *rand.Rand
	serial         int
	// depth is how many ticks of readings are kept.
	depth int
	// bandwidth is the bytes that a migration copies each second.
	bandwidth float64
	// recorded is set if the guests' load is played from recordings.
	recorded bool

	// savedHistory is the load history that a saved cluster came with, and histories what each request has been told.
	savedHistory  *cluster.LoadHistory
	histories     map[cluster.LoadRequest]*cluster.LoadHistory
	gatheredTicks int

	faults  []Fault
	flights []*migration
	// marked holds the VMs that an eviction has marked for evacuation.
	marked []*guest
	// restartView serves a run of restarts. Any other change to the cluster sets it to nil.
	restartView *cluster.View
	judge       judge
}

// host is a node.
type host struct {
	name          string
	node          *corev1.Node
	group         string
	cores, memory float64
	// ownCPU and ownMemory are the load that belongs to no pod.
	ownCPU, ownMemory float64
	joinAt            time.Duration
	down              bool
	// unread is why the node gives no readings, if it never does.
	unread string
	// lag is how many ticks old its newest reading is.
	lag int
	// demand is what was put on it in the last tick.
	demand demand
	// granted is the part of the wanted CPU that workloads got in the last tick, at this pressure.
	granted, pressure float64
	// rivals are the taints that somebody else has put on it.
	rivals []corev1.Taint
	meter  meter[nodeSample]
}

// guest is a VM or, with no VMI, an ordinary pod.
type guest struct {
	pod  *corev1.Pod
	vmi  *kubevirtv1.VirtualMachineInstance
	host *host
	// migrations holds the VM's migration objects, and moving its unfinished one.
	migrations []*kubevirtv1.VirtualMachineInstanceMigration
	moving     *migration

	// usual is its load in cores at this time, wander and spikes aside. That is its
	// recording if it has one, else its burn as a noisy neighbour, else a daily peak, else calm.
	usual, calm float64
	recording   *recording
	burn        *float64
	daily       []dailyPeak
	// wanted is the cores that it wanted in the last tick, and gathered their sum for the next step of history.
	wanted, gathered float64

	cores, memory, dirtyRate float64
	wander                   float64
	spikeEnd                 time.Duration
	meter                    meter[guestSample]
}

func newWorld(s *Scenario, seed uint64, start time.Time) *World {
	return &World{
		scenario: s, seed: seed, start: start, hostByName: map[string]*host{}, vms: map[string]*guest{},
		bandwidth: 1 << 28, histories: map[cluster.LoadRequest]*cluster.LoadHistory{},
		loadRand: rand.New(rand.NewPCG(seed, 1)), luck: rand.New(rand.NewPCG(seed, 2)),
	}
}

func (w *World) now() time.Time { return w.start.Add(w.elapsed) }

func (w *World) addHost(h *host) {
	h.name, h.lag = h.node.Name, w.loadRand.IntN(3)
	if h.node.ResourceVersion == "" {
		h.edit(func(*corev1.Node) {})
	}
	w.hosts, w.hostByName[h.name] = append(w.hosts, h), h
}

func (w *World) addGuest(g *guest) {
	g.usual, g.wander = g.usualAt(0), w.loadRand.NormFloat64()
	w.guests = append(w.guests, g)
	if g.vmi != nil {
		w.vms[g.key()] = g
	}
}

// remove takes a guest out of the cluster for good.
func (w *World) remove(g *guest) {
	w.restartView = nil
	if g.moving != nil {
		w.finish(g.moving, false)
	}
	w.guests = slices.DeleteFunc(w.guests, func(other *guest) bool { return other == g })
	if g.vmi != nil {
		delete(w.vms, g.key())
	}
}

func (w *World) present(h *host) bool { return h.joinAt <= max(w.elapsed, 0) }

func (w *World) up(h *host) bool { return w.present(h) && !h.down }

// snapshot returns the cluster's objects, with no load.
func (w *World) snapshot() *cluster.Snapshot {
	s := w.fixed
	s.Time = w.now()
	s.Pods = append(make([]*corev1.Pod, 0, len(s.Pods)+len(w.guests)+len(w.flights)), s.Pods...)
	s.VMIs = make([]*kubevirtv1.VirtualMachineInstance, 0, len(w.vms))
	for _, h := range w.hosts {
		if w.present(h) {
			s.Nodes = append(s.Nodes, h.node)
		}
	}
	for _, g := range w.guests {
		s.Pods = append(s.Pods, g.pod)
		if g.vmi != nil {
			s.VMIs, s.Migrations = append(s.VMIs, g.vmi), append(s.Migrations, g.migrations...)
		}
		if g.moving != nil && g.moving.target != nil {
			s.Pods = append(s.Pods, g.moving.target)
		}
	}
	return &s
}

func (h *host) edit(change func(*corev1.Node)) {
	h.node = h.node.DeepCopy()
	change(h.node)
	h.node.ResourceVersion = nextVersion(h.node.ResourceVersion)
}

func (g *guest) editVMI(change func(*kubevirtv1.VirtualMachineInstance)) {
	g.vmi = g.vmi.DeepCopy()
	change(g.vmi)
}

// key returns the "namespace/name" that the guest's readings go by.
func (g *guest) key() string {
	if g.vmi != nil {
		return g.vmi.Namespace + "/" + g.vmi.Name
	}
	return g.pod.Namespace + "/" + g.pod.Name
}

// canMigrate reports whether KubeVirt would accept a migration of the guest.
func (g *guest) canMigrate() bool { return g.vmi != nil && g.vmi.IsMigratable() }
