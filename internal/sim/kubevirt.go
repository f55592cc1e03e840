package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// KubeVirt's defaults.
const (
	parallelPerCluster   = 5
	parallelPerNode      = 2
	unschedulableTimeout = 5 * time.Minute
	keptMigrations       = 5
)

// migration is an unfinished migration.
type migration struct {
	guest  *guest
	object *kubevirtv1.VirtualMachineInstanceMigration
	// target is nil until the migration has a slot, and to until the target is scheduled.
	target *corev1.Pod
	to     *host
	// due is when it will end, well or badly.
	due    time.Duration
	doomed bool
	// record is its place in the result's moves.
	record int
}

// transfer returns how long a migration takes: 10 s, and the copying. Memory that is written meanwhile is sent again.
func (w *World) transfer(g *guest) time.Duration {
	return 10*time.Second + time.Duration(g.memory/max(w.bandwidth-g.dirtyRate, w.bandwidth/10)*float64(time.Second))
}

func (w *World) uid() types.UID {
	w.serial++
	return types.UID(fmt.Sprintf("sim-%d", w.serial))
}

// begin admits a migration object.
func (w *World) begin(g *guest, object *kubevirtv1.VirtualMachineInstanceMigration) {
	w.restartView = nil
	object.UID, object.CreationTimestamp = w.uid(), metav1.NewTime(w.now())
	object.Status.Phase = kubevirtv1.MigrationPending
	g.moving = &migration{guest: g, object: object}
	g.migrations = append(slices.Clip(g.migrations), object)
	w.flights = append(w.flights, g.moving)
	w.judge.began(w, g.moving)
}

func (m *migration) edit(change func(*kubevirtv1.VirtualMachineInstanceMigration)) {
	old := m.object
	m.object = old.DeepCopy()
	change(m.object)
	m.guest.migrations = slices.Clone(m.guest.migrations)
	m.guest.migrations[slices.Index(m.guest.migrations, old)] = m.object
}

// runKubeVirt plays the evacuation and migration controllers, and the scheduler, for one tick.
func (w *World) runKubeVirt() {
	w.restartView = nil
	for _, m := range slices.Clone(w.flights) {
		switch {
		case m.to != nil && m.to.down:
			w.finish(m, false)
		case m.target != nil && w.elapsed >= m.due && (m.to == nil || !w.suffers(MigrationsHang)):
			w.finish(m, m.to != nil && !m.doomed && !w.suffers(MigrationsFail))
		}
	}
	for _, g := range w.marked {
		if g.moving == nil && g.vmi.Status.EvacuationNodeName != "" && w.vms[g.key()] == g {
			object := fixture.Migration(g.vmi, "kubevirt-evacuation-"+string(w.uid()), w.now())
			object.Annotations[kubevirtv1.EvacuationMigrationAnnotation] = g.host.name
			w.begin(g, object)
		}
	}
	w.marked = slices.DeleteFunc(w.marked, func(g *guest) bool { return g.moving == nil })

	slots, outbound := 0, map[*host]int{}
	for _, m := range w.flights {
		if m.target != nil {
			slots++
			outbound[m.guest.host]++
		}
	}
	var waiting []*migration
	for _, m := range w.flights {
		if m.target == nil && slots < parallelPerCluster && outbound[m.guest.host] < parallelPerNode {
			slots++
			outbound[m.guest.host]++
			w.createTarget(m)
		}
		if m.target != nil && m.to == nil {
			waiting = append(waiting, m)
		}
	}
	if len(waiting) > 0 {
		view := w.viewWithout(waiting)
		for _, m := range waiting {
			w.scheduleTarget(view, m)
		}
	}
}

// viewWithout returns the cluster as if some migrations had not begun, since they have taken no room yet.
func (w *World) viewWithout(migrations []*migration) *cluster.View {
	for _, m := range migrations {
		g, objects := m.guest, m.guest.migrations
		g.moving, g.migrations = nil, nil
		defer func() { g.moving, g.migrations = m, objects }()
	}
	return cluster.NewView(w.snapshot())
}

func (w *World) createTarget(m *migration) {
	g := m.guest
	m.target = w.successor(g.pod)
	m.target.Labels[kubevirtv1.MigrationJobLabel] = string(m.object.UID)
	m.target.Status = corev1.PodStatus{Phase: corev1.PodPending}
	// The target is built from the VMI, so an earlier migration's selector does not carry over.
	selector := map[string]string{}
	maps.Copy(selector, g.pod.Spec.NodeSelector)
	delete(selector, corev1.LabelHostname)
	maps.Copy(selector, m.object.Spec.AddedNodeSelector)
	maps.Copy(selector, g.vmi.Spec.NodeSelector)
	m.target.Spec.NodeSelector = selector
	m.due = w.elapsed + unschedulableTimeout
	m.edit(func(o *kubevirtv1.VirtualMachineInstanceMigration) { o.Status.Phase = kubevirtv1.MigrationScheduling })
}

func (w *World) scheduleTarget(view *cluster.View, m *migration) {
	g := m.guest
	if m.to = w.schedule(view, g, m.target.Spec.NodeSelector, g.host); m.to == nil {
		return
	}
	m.target = m.target.DeepCopy()
	m.target.Spec.NodeName, m.target.Status = m.to.name, *g.pod.Status.DeepCopy()
	m.due, m.doomed = w.elapsed+w.transfer(g), w.luck.Float64() < w.scenario.FailureRate
	m.edit(func(o *kubevirtv1.VirtualMachineInstanceMigration) { o.Status.Phase = kubevirtv1.MigrationRunning })
	g.editVMI(func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
			MigrationUID: m.object.UID, StartTimestamp: new(metav1.NewTime(w.now())),
			SourceNode: g.host.name, SourcePod: g.pod.Name, TargetNode: m.to.name, TargetPod: m.target.Name,
		}
	})
}

// finish ends a migration. On failure the VM stays on its source.
func (w *World) finish(m *migration, succeeded bool) {
	w.restartView = nil
	g := m.guest
	if m.to != nil {
		g.editVMI(func(vmi *kubevirtv1.VirtualMachineInstance) {
			state := vmi.Status.MigrationState
			state.EndTimestamp, state.Completed, state.Failed = new(metav1.NewTime(w.now())), true, !succeeded
			if succeeded {
				vmi.Status.NodeName, vmi.Status.EvacuationNodeName = m.to.name, ""
			}
		})
	}
	m.edit(func(o *kubevirtv1.VirtualMachineInstanceMigration) {
		if o.Status.Phase = kubevirtv1.MigrationFailed; succeeded {
			o.Status.Phase = kubevirtv1.MigrationSucceeded
		}
		o.Status.PhaseTransitionTimestamps = []kubevirtv1.VirtualMachineInstanceMigrationPhaseTransitionTimestamp{
			{Phase: o.Status.Phase, PhaseTransitionTimestamp: metav1.NewTime(w.now())},
		}
		if m.to != nil {
			o.Status.MigrationState = g.vmi.Status.MigrationState
		}
	})
	if succeeded {
		g.pod, g.host = m.target, m.to
	}
	g.moving, g.migrations = nil, g.migrations[max(0, len(g.migrations)-keptMigrations):]
	w.flights = slices.DeleteFunc(w.flights, func(other *migration) bool { return other == m })
	w.judge.ended(w, m, succeeded)
}

// successor returns a new, unbound pod like the given one.
func (w *World) successor(old *corev1.Pod) *corev1.Pod {
	pod := old.DeepCopy()
	pod.UID, pod.CreationTimestamp, pod.Spec.NodeName = w.uid(), metav1.NewTime(w.now()), ""
	if pod.GenerateName == "" {
		pod.GenerateName = old.Name + "-"
	}
	pod.Name = pod.GenerateName + string(pod.UID)
	if pod.Labels == nil {
		pod.Labels = map[string]string{}
	}
	pod.Status.StartTime = new(pod.CreationTimestamp)
	return pod
}

// schedule picks a node as the scheduler would: of those that fit, the one with
// the fewest PreferNoSchedule taints, and then the least requested. It may find none.
// The guest then takes room there in the view, so that one view serves many.
func (w *World) schedule(view *cluster.View, g *guest, selector map[string]string, not *host) *host {
	pod := view.Pod(g.pod.Namespace, g.pod.Name)

	var best *host
	var least float64
	for _, h := range w.hosts {
		node := view.Node(h.name)
		if node == nil || h == not || !selects(selector, h.node) || !view.Fits(pod, node) {
			continue
		}
		var rank float64
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			rank += float64(node.Requested(name)) / float64(max(node.Allocatable(name), 1)) / 2
		}
		for _, taint := range h.node.Spec.Taints {
			if taint.Effect == corev1.TaintEffectPreferNoSchedule {
				rank++
			}
		}
		if best == nil || rank < least {
			best, least = h, rank
		}
	}
	if best != nil {
		view.Assume(pod, view.Node(best.name), g.moving != nil)
	}
	return best
}

func selects(selector map[string]string, node *corev1.Node) bool {
	for key, value := range selector {
		if node.Labels[key] != value {
			return false
		}
	}
	return true
}

// restart ends a guest's pod and starts another wherever the scheduler likes. With no owner or no room, the guest is gone.
func (w *World) restart(g *guest) {
	if g.moving != nil {
		w.finish(g.moving, false)
	}
	pod := w.successor(g.pod)
	if g.vmi != nil && g.vmi.Spec.NodeSelector[corev1.LabelHostname] == "" {
		delete(pod.Spec.NodeSelector, corev1.LabelHostname)
	}
	if w.restartView == nil || w.restartView.Pod(g.pod.Namespace, g.pod.Name) == nil {
		w.restartView = cluster.NewView(w.snapshot())
	}
	to := w.schedule(w.restartView, g, pod.Spec.NodeSelector, nil)
	if to == nil || len(pod.OwnerReferences) == 0 {
		w.remove(g)
		return
	}
	pod.Spec.NodeName = to.name
	g.pod, g.host, g.migrations = pod, to, nil
	if g.vmi != nil {
		g.editVMI(func(vmi *kubevirtv1.VirtualMachineInstance) {
			vmi.UID, vmi.Status.NodeName, vmi.Status.MigrationState, vmi.Status.EvacuationNodeName = w.uid(), to.name, nil, ""
		})
		pod.OwnerReferences[0].UID, pod.Labels[kubevirtv1.CreatedByLabel] = g.vmi.UID, string(g.vmi.UID)
	}
}
