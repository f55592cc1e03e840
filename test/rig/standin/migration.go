package standin

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fate is what becomes of a running migration.
type Fate int

// The fates. A migration that hangs stays Running until it is cancelled or its fate changes.
const (
	Succeed Fate = iota
	Fail
	Hang
)

// failure ends a migration. Any other error is the stand-in's own.
type failure string

func (f failure) Error() string { return string(f) }

const errCancelled failure = "Live migration has been aborted"

type migration struct {
	*kubevirtv1.VirtualMachineInstanceMigration
	vm     *vm
	target *pod
	// entry is the migration's index in the ledger.
	entry int
	// slot is the node whose outbound slot the migration holds.
	slot string
	// settled is true once the API shows how the migration ended.
	gone, queued, settled bool
}

func (s *StandIn) sawMigration(object *kubevirtv1.VirtualMachineInstanceMigration, gone bool) {
	m := s.migrations[object.UID]
	if m == nil {
		// The VMI may have been deleted since the webhook saw it.
		m = &migration{vm: &vm{VirtualMachineInstance: &kubevirtv1.VirtualMachineInstance{}, gone: true}}
		for _, v := range s.vms {
			if v.Namespace == object.Namespace && v.Name == object.Spec.VMIName {
				m.vm = v
			}
		}
		m.VirtualMachineInstanceMigration = object
		m.vm.migrations = append(m.vm.migrations, m)
		m.entry = s.ledger.open(Migration{
			Namespace: object.Namespace, Name: object.Name, VM: object.Spec.VMIName, From: m.vm.node(),
			Aim: object.Spec.AddedNodeSelector, Evacuation: m.evacuation(), Created: time.Now(), Outcome: Unfinished,
		})
		s.migrations[object.UID] = m
		script := &migrationScript{StandIn: s, m: m, object: object, vmi: m.vm.VirtualMachineInstance}
		s.run(s.kubeVirt, script.play)
	}
	m.VirtualMachineInstanceMigration, m.gone = object, gone
}

// migrationScript takes one migration through its phases. Its own fields need no lock.
type migrationScript struct {
	*StandIn
	m      *migration
	object *kubevirtv1.VirtualMachineInstanceMigration
	vmi    *kubevirtv1.VirtualMachineInstance

	source, target *corev1.Pod
	// state is what the VMI shows, from the handoff on.
	state *kubevirtv1.VirtualMachineInstanceMigrationState
}

func (s *migrationScript) play(ctx context.Context) error {
	var err error
	for _, step := range []func(context.Context) error{s.queue, s.schedule, s.handOff, s.copyMemory} {
		if err = step(ctx); err != nil {
			break
		}
	}
	var cause failure
	switch {
	case err == nil:
		err = s.switchOver(ctx)
	case errors.As(err, &cause):
		err = s.fail(ctx, cause)
	case client.IgnoreNotFound(err) == nil:
		err = s.fail(ctx, "the VMI or the migration is gone")
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return s.cleanUp(ctx)
}

// until awaits a condition, but gives up as soon as the migration cannot go on.
func (s *migrationScript) until(ctx context.Context, condition func() bool) (cause error) {
	err := s.await(ctx, func() bool {
		switch m := s.m; {
		case m.gone || m.DeletionTimestamp != nil && !s.preparing():
			cause = errCancelled
		case s.down(m.vm):
			cause = failure("the VMI has shut down")
		case m.target != nil && s.broken(m.target):
			cause = failure("the target pod is down")
		}
		return cause != nil || condition()
	})
	return errors.Join(err, cause)
}

// preparing reports whether the migration is between the handoff and copying, where KubeVirt passes no abort on.
func (s *migrationScript) preparing() bool { return s.state != nil && s.state.StartTimestamp == nil }

// queue ends with a slot and a target pod. A migration whose pod a quota refuses gives its slot back, and keeps trying.
func (s *migrationScript) queue(ctx context.Context) error {
	s.locked(func() {
		if current := s.m.vm.current; current != nil {
			s.source = current.Pod
		}
	})
	if err := s.enter(ctx, kubevirtv1.MigrationPending); err != nil {
		return err
	}
	var rest time.Duration
	s.locked(func() {
		if s.m.evacuation() {
			rest = s.backoff(s.m.vm)
		}
	})
	for rejected := false; ; rejected, rest = true, 200*time.Millisecond {
		if err := s.awaitSlot(ctx, rest); err != nil {
			return err
		}
		target, err := s.createLauncher(ctx, s.m.vm, s.target)
		if !overQuota(err) {
			s.locked(func() { s.m.target = target })
			return err
		}
		s.target = nil
		s.locked(func() { s.m.slot = "" })
		if !rejected {
			if err := s.addCondition(ctx, kubevirtv1.VirtualMachineInstanceMigrationRejectedByResourceQuota); err != nil {
				return err
			}
		}
	}
}

func (s *migrationScript) awaitSlot(ctx context.Context, rest time.Duration) error {
	rested := s.deadline(rest)
	return s.until(ctx, func() bool {
		if s.m.queued = rested() && s.m.vm.current != nil; !s.m.queued || !s.takeSlot(s.m) {
			return false
		}
		s.source, s.target = s.m.vm.current.Pod, s.targetFor(s.m.vm, s.m)
		return true
	})
}

func (s *migrationScript) schedule(ctx context.Context) error {
	if err := s.setBudget(ctx, 2); err != nil {
		return err
	}
	var target *pod
	var unschedulableTooLong, pendingTooLong func() bool
	s.locked(func() {
		target = s.m.target
		unschedulableTooLong = s.timeout(kubevirtv1.MigrationUnschedulablePodTimeoutSecondsAnnotation, 300)
		pendingTooLong = s.timeout(kubevirtv1.MigrationPendingPodTimeoutSecondsAnnotation, 900)
	})
	// With a hotplugged volume the phase waits for the attachment pod, which waits for the target.
	hotplug := slices.ContainsFunc(s.vmi.Spec.Volumes, hotplugged)
	if !hotplug {
		if err := s.enter(ctx, kubevirtv1.MigrationScheduling); err != nil {
			return err
		}
	}
	var late bool
	err := s.until(ctx, func() bool {
		s.target = target.Pod
		s.ledger.Migrations[s.m.entry].To = target.Spec.NodeName
		unschedulable := hasCondition(target.Pod, corev1.PodScheduled, corev1.ConditionFalse)
		late = !target.running() && (pendingTooLong() || unschedulable && unschedulableTooLong())
		return late || target.running()
	})
	if late {
		return failure("the target pod stayed pending")
	}
	if hotplug && err == nil {
		return s.enter(ctx, kubevirtv1.MigrationScheduling)
	}
	return err
}

func (s *migrationScript) timeout(annotation string, seconds int) func() bool {
	if override, err := strconv.Atoi(s.object.Annotations[annotation]); err == nil {
		seconds = override
	}
	return s.deadline(s.behaviour.compress(time.Duration(seconds) * time.Second))
}

func (s *migrationScript) handOff(ctx context.Context) error {
	if err := s.enter(ctx, kubevirtv1.MigrationScheduled); err != nil {
		return err
	}
	s.state = &kubevirtv1.VirtualMachineInstanceMigrationState{
		MigrationUID: s.object.UID, Mode: kubevirtv1.MigrationPreCopy,
		SourceNode: s.source.Spec.NodeName, SourcePod: s.source.Name, TargetNode: s.target.Spec.NodeName, TargetPod: s.target.Name,
	}
	var active map[types.UID]string
	s.locked(func() { active, s.state.MigrationConfiguration = s.m.vm.activePods(), s.config.MigrationConfiguration })
	err := s.publish(ctx, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Labels[kubevirtv1.MigrationTargetNodeNameLabel] = s.state.TargetNode
		vmi.Status.ActivePods = active
	})
	if err := errors.Join(err, s.enter(ctx, kubevirtv1.MigrationPreparingTarget)); err != nil {
		return err
	}
	if err := s.until(ctx, func() bool { return !s.behaviour.TargetsHang }); err != nil {
		return err
	}
	s.state.TargetNodeAddress = "127.0.0.1"
	return errors.Join(s.publish(ctx, nil), s.enter(ctx, kubevirtv1.MigrationTargetReady))
}

func (s *migrationScript) copyMemory(ctx context.Context) error {
	var copied func() bool
	s.locked(func() {
		memory := guestMemory(s.vmi)
		duration := s.behaviour.compress(10*time.Second + time.Duration(float64(memory)/GiB*float64(4*time.Second)))
		if s.behaviour.MigrationTime != nil {
			duration = s.behaviour.MigrationTime(memory)
		}
		copied = s.deadline(duration)
	})
	s.state.StartTimestamp = new(metav1.Now())
	if err := errors.Join(s.publish(ctx, nil), s.enter(ctx, kubevirtv1.MigrationRunning)); err != nil {
		return err
	}
	s.locked(func() { s.ledger.Migrations[s.m.entry].Started = s.state.StartTimestamp.Time })
	if s.lacksFeatures() {
		return failure("Live migration failed: guest CPU doesn't match specification")
	}
	fate := Succeed
	err := s.until(ctx, func() bool {
		if !copied() {
			return false
		}
		if fate = Succeed; s.behaviour.Fate != nil {
			fate = s.behaviour.Fate(s.ledger.Migrations[s.m.entry])
		}
		return fate != Hang
	})
	if err == nil && fate == Fail {
		return failure("Live migration failed: the connection to the target broke")
	}
	return err
}

// lacksFeatures reports whether the guest was passed a feature of its host that the target's lacks.
func (s *migrationScript) lacksFeatures() (lacks bool) {
	s.locked(func() {
		from, to := s.hosts[s.state.SourceNode], s.hosts[s.state.TargetNode]
		if cpuOf(s.vmi).Model != kubevirtv1.CPUModeHostPassthrough || from == nil || to == nil {
			return
		}
		for key := range from.node.Labels {
			lacks = lacks || strings.HasPrefix(key, kubevirtv1.CPUFeatureLabel) && to.node.Labels[key] == ""
		}
	})
	return lacks
}

// end closes the ledger's entry before the API shows anything, so that a migration
// begun in answer is never counted as concurrent with this one.
func (s *migrationScript) end(outcome Outcome) {
	s.locked(func() {
		entry := &s.ledger.Migrations[s.m.entry]
		entry.Outcome, entry.Ended = outcome, time.Now()
		s.m.slot, s.m.queued = "", false
		if outcome == Succeeded {
			s.count(entry.Ended)
			s.m.vm.current = s.m.target
		}
	})
}

func (s *migrationScript) switchOver(ctx context.Context) error {
	s.end(Succeeded)
	s.state.EndTimestamp, s.state.TargetNodeDomainDetected = new(metav1.Now()), true
	err := s.publish(ctx, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Status.NodeName, vmi.Labels[kubevirtv1.NodeNameLabel] = s.state.TargetNode, s.state.TargetNode
		vmi.Status.EvacuationNodeName = ""
		showSize(vmi)
		vmi.Status.Conditions = slices.DeleteFunc(vmi.Status.Conditions, func(c kubevirtv1.VirtualMachineInstanceCondition) bool {
			return c.Type == kubevirtv1.VirtualMachineInstanceEvictionRequested
		})
		delete(vmi.Annotations, kubevirtv1.EvictionSourceAnnotation)
	})
	return errors.Join(err, s.complete(ctx, kubevirtv1.MigrationSucceeded), s.finishPod(ctx, s.source, corev1.PodSucceeded))
}

func (s *migrationScript) fail(ctx context.Context, cause failure) error {
	var err error
	if cause == errCancelled {
		s.end(Cancelled)
		err = s.addCondition(ctx, kubevirtv1.VirtualMachineInstanceMigrationAbortRequested)
	} else {
		s.end(Failed)
	}
	switch {
	case s.state != nil:
		s.state.Failed, s.state.FailureReason, s.state.EndTimestamp = true, string(cause), new(metav1.Now())
		if cause == errCancelled {
			s.state.AbortRequested, s.state.AbortStatus = true, kubevirtv1.MigrationAbortSucceeded
		}
		err = errors.Join(err, s.finishPod(ctx, s.target, corev1.PodFailed))
	case s.target != nil:
		err = errors.Join(err, s.remove(ctx, s.target))
	}
	return errors.Join(err, s.complete(ctx, kubevirtv1.MigrationFailed))
}

func (s *migrationScript) complete(ctx context.Context, phase kubevirtv1.VirtualMachineInstanceMigrationPhase) (err error) {
	if s.state != nil {
		s.locked(func() { s.state.Completed = phase == kubevirtv1.MigrationSucceeded || !s.release.Old })
		err = s.publish(ctx, func(vmi *kubevirtv1.VirtualMachineInstance) {
			delete(vmi.Labels, kubevirtv1.MigrationTargetNodeNameLabel)
		})
	}
	return errors.Join(err, s.enter(ctx, phase))
}

// cleanUp releases the object, and drops all but the VM's newest five.
func (s *migrationScript) cleanUp(ctx context.Context) error {
	err := edit(ctx, s.StandIn, s.object, func(m *kubevirtv1.VirtualMachineInstanceMigration) {
		m.Finalizers = slices.DeleteFunc(m.Finalizers, func(f string) bool { return f == kubevirtv1.VirtualMachineInstanceMigrationFinalizer })
	})
	err = errors.Join(client.IgnoreNotFound(err), s.setBudget(ctx, 1))
	var old []client.Object
	s.locked(func() {
		s.m.settled = true
		kept := slices.DeleteFunc(slices.Clone(s.m.vm.migrations), func(m *migration) bool { return m.gone || !m.settled })
		for _, m := range kept[:max(0, len(kept)-5)] {
			old = append(old, m.VirtualMachineInstanceMigration)
			if m.target != nil && m.target.finished() && !s.release.Old {
				old = append(old, m.target.Pod)
			}
		}
	})
	return errors.Join(err, s.removeAll(ctx, old))
}

func (s *migrationScript) enter(ctx context.Context, phase kubevirtv1.VirtualMachineInstanceMigrationPhase) error {
	return editStatus(ctx, s.StandIn, s.object, func(m *kubevirtv1.VirtualMachineInstanceMigration) {
		m.Status.Phase = phase
		m.Status.PhaseTransitionTimestamps = append(m.Status.PhaseTransitionTimestamps,
			kubevirtv1.VirtualMachineInstanceMigrationPhaseTransitionTimestamp{Phase: phase, PhaseTransitionTimestamp: metav1.Now()})
		switch {
		case m.IsFinal() && s.state != nil:
			m.Status.MigrationState = s.state
		case s.source != nil:
			m.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{SourcePod: s.source.Name}
		}
	})
}

func (s *migrationScript) addCondition(ctx context.Context, kind kubevirtv1.VirtualMachineInstanceMigrationConditionType) error {
	return editStatus(ctx, s.StandIn, s.object, func(m *kubevirtv1.VirtualMachineInstanceMigration) {
		m.Status.Conditions = append(m.Status.Conditions,
			kubevirtv1.VirtualMachineInstanceMigrationCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
	})
}

// publish writes the state to the VMI, in one update with any other change.
func (s *migrationScript) publish(ctx context.Context, also func(*kubevirtv1.VirtualMachineInstance)) error {
	return edit(ctx, s.StandIn, s.vmi, func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Status.MigrationState = s.state.DeepCopy()
		if also != nil {
			also(vmi)
		}
	})
}

func (s *migrationScript) setBudget(ctx context.Context, minAvailable int32) error {
	var budget *policyv1.PodDisruptionBudget
	s.locked(func() { budget = s.m.vm.budget })
	if budget == nil {
		return nil
	}
	return client.IgnoreNotFound(edit(ctx, s.StandIn, budget, func(b *policyv1.PodDisruptionBudget) {
		b.Spec.MinAvailable = new(intstr.FromInt32(minAvailable))
	}))
}
