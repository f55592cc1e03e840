package standin

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type vm struct {
	*kubevirtv1.VirtualMachineInstance
	gone bool
	// current is the pod that the guest runs in. It changes before the VMI says so.
	current    *pod
	launchers  []*pod
	migrations []*migration
	// budget is set only under an old release.
	budget *policyv1.PodDisruptionBudget
}

func (v *vm) key() string { return v.Namespace + "/" + v.Name }

func (v *vm) node() string {
	if v.current == nil {
		return ""
	}
	return v.current.Spec.NodeName
}

func (v *vm) deleted() bool { return v.gone || v.DeletionTimestamp != nil }

func (v *vm) migrating() bool {
	return slices.ContainsFunc(v.migrations, func(m *migration) bool { return !m.settled })
}

func (v *vm) marked() bool {
	return v.Status.EvacuationNodeName != "" && v.Status.EvacuationNodeName == v.node()
}

func (v *vm) activePods() map[types.UID]string {
	active := map[types.UID]string{}
	for _, p := range v.launchers {
		if !p.gone && p.Spec.NodeName != "" {
			active[p.UID] = p.Spec.NodeName
		}
	}
	return active
}

// down reports whether a VM that has started runs no longer.
func (s *StandIn) down(v *vm) bool { return v.deleted() || v.current != nil && s.broken(v.current) }

func (s *StandIn) sawVMI(object *kubevirtv1.VirtualMachineInstance, gone bool) {
	v := s.vms[object.UID]
	if v == nil {
		v = &vm{}
		s.vms[object.UID] = v
		s.run(s.kubeVirt, func(ctx context.Context) error { return s.runVM(ctx, v, object) })
	}
	v.VirtualMachineInstance, v.gone = object, gone
	if gone {
		delete(s.vms, object.UID)
	}
}

// runVM is a VM's whole life. The object is the VMI as first seen.
func (s *StandIn) runVM(ctx context.Context, v *vm, object *kubevirtv1.VirtualMachineInstance) error {
	err := s.boot(ctx, v, object)
	for down := false; err == nil && !down; {
		var chore func(context.Context) error
		err = s.await(ctx, func() bool {
			if down = s.down(v) || v.current == nil; !down {
				chore = s.nextChore(v)
			}
			return down || chore != nil
		})
		if chore != nil {
			err = client.IgnoreNotFound(chore(ctx))
		}
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return s.bury(ctx, v, object)
}

func (s *StandIn) boot(ctx context.Context, v *vm, object *kubevirtv1.VirtualMachineInstance) error {
	var first *corev1.Pod
	s.locked(func() {
		first = s.launcherFor(v)
		first.Spec.NodeName = v.Annotations[startNodeAnnotation]
		if s.release.Old && survivesEviction(s.strategyOf(object), migratability(object).Status == corev1.ConditionTrue) {
			v.budget = &policyv1.PodDisruptionBudget{
				ObjectMeta: generated(v.Namespace, "kubevirt-disruption-budget-"),
				Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: launchersOf(object)},
			}
			v.budget.OwnerReferences = first.OwnerReferences
		}
	})
	if v.budget != nil {
		if err := s.create(ctx, v.budget.DeepCopy()); err != nil {
			return err
		}
	}
	launcher, err := s.createLauncher(ctx, v, first)
	if err != nil {
		return err
	}
	var node string
	err = s.await(ctx, func() bool {
		if launcher.running() {
			s.count(time.Now())
			v.current, node = launcher, launcher.Spec.NodeName
		}
		return node != "" || launcher.over() || v.deleted()
	})
	if err != nil || node == "" {
		return err
	}
	return edit(ctx, s, object, func(vmi *kubevirtv1.VirtualMachineInstance) {
		metav1.SetMetaDataLabel(&vmi.ObjectMeta, kubevirtv1.NodeNameLabel, node)
		vmi.Status = kubevirtv1.VirtualMachineInstanceStatus{
			Phase: kubevirtv1.Running, NodeName: node, ActivePods: map[types.UID]string{first.UID: node},
			MigrationMethod: kubevirtv1.LiveMigration, Machine: &kubevirtv1.Machine{Type: MachineType},
			Conditions: []kubevirtv1.VirtualMachineInstanceCondition{
				{Type: kubevirtv1.VirtualMachineInstanceReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
				migratability(vmi),
			},
		}
		showSize(vmi)
	})
}

// nextChore is what KubeVirt's controllers would now do for a running VM, if anything. It is called under the lock.
func (s *StandIn) nextChore(v *vm) func(context.Context) error {
	launcher := v.current.Pod
	if want := s.launcherAnnotations(v); !maps.Equal(want, launcher.Annotations) {
		return func(ctx context.Context) error {
			if err := edit(ctx, s, launcher, func(p *corev1.Pod) { p.Annotations = want }); client.IgnoreNotFound(err) != nil {
				return err
			}
			return s.await(ctx, func() bool { return v.current.Pod != launcher })
		}
	}
	if s.needsEvacuation(v) {
		evacuation := s.evacuationFor(v)
		return func(ctx context.Context) error { return s.evacuate(ctx, evacuation) }
	}
	return nil
}

func (s *StandIn) launcherAnnotations(v *vm) map[string]string {
	want := maps.Clone(v.current.Annotations)
	set := func(key, value string, present bool) {
		if delete(want, key); present {
			want[key] = value
		}
	}
	set(evictOnlyAnnotation, "", true)
	if s.release.Old {
		set(inProgressAnnotation, "", slices.ContainsFunc(v.migrations, func(m *migration) bool {
			return m.evacuation() && s.ledger.Migrations[m.entry].Outcome == Unfinished
		}))
		return want
	}
	set(inProgressAnnotation, "true", v.marked())
	for _, key := range []string{"descheduler.alpha.kubernetes.io/evict", "descheduler.alpha.kubernetes.io/prefer-no-eviction"} {
		value, present := v.Annotations[key]
		set(key, value, present)
	}
	return want
}

// bury records why a VM ended, and clears up after its VMI is deleted.
func (s *StandIn) bury(ctx context.Context, v *vm, object *kubevirtv1.VirtualMachineInstance) error {
	s.locked(func() {
		switch {
		case v.deleted() || v.current == nil:
		case !s.alive(v.node()):
			s.ledger.Lost = append(s.ledger.Lost, v.key())
		default:
			s.ledger.Stopped = append(s.ledger.Stopped, v.key())
		}
	})
	err := edit(ctx, s, object, func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Status.Phase = kubevirtv1.Failed })
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	var remains []client.Object
	if err := s.await(ctx, func() bool { return v.deleted() && !v.migrating() }); err != nil {
		return err
	}
	s.locked(func() {
		for _, p := range v.launchers {
			remains = append(remains, p.Pod)
		}
		for _, m := range v.migrations {
			remains = append(remains, m.VirtualMachineInstanceMigration)
		}
		if v.budget != nil {
			remains = append(remains, v.budget)
		}
	})
	return s.removeAll(ctx, remains)
}

func (s *StandIn) removeAll(ctx context.Context, objects []client.Object) error {
	for _, object := range objects {
		if err := s.remove(ctx, object); err != nil {
			return err
		}
	}
	return nil
}
