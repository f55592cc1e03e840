package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const (
	requestEvictOnlyAnnotation   = "descheduler.alpha.kubernetes.io/request-evict-only"
	evictionInProgressAnnotation = "descheduler.alpha.kubernetes.io/eviction-in-progress"

	// cacheLag is how long a VM's move that we started is believed in while no object shows it.
	cacheLag = time.Minute
)

// Flight is a move that is under way, whoever began it, or that this cycle has accepted.
type Flight struct {
	// Pod is the pod on the source node.
	Pod  *Pod
	From *Node
	// To is nil while the destination is not known. It is From once the VM has
	// arrived and only its migration object has yet to finish.
	To *Node
}

// Flights returns the moves in flight, then the accepted moves in order. A migration that has stalled is not among them.
func (v *View) Flights() []Flight { return v.flights }

// Assume changes the view as if the pod had moved to a node, or, given nil, had only left. With
// live set, the pod goes on taking room on its source, as a migrating VM does.
// It is for the framework; a plugin proposes its moves to the cycle.
func (v *View) Assume(pod *Pod, to *Node, live bool) {
	v.flights = append(v.flights, Flight{Pod: pod, From: pod.node, To: to})
	v.relocate(pod, to, live)
}

// findFlights rebuilds the moves in flight from VMIs, migrations, pods and the history.
func (v *View) findFlights() {
	started := map[*Pod]*PastMove{}
	for i := range v.snapshot.History.Moves {
		move := &v.snapshot.History.Moves[i]
		if pod := v.Pod(move.Namespace, move.Pod); !move.Over() && pod != nil && pod.UID == move.UID {
			started[pod] = move
		}
	}
	for _, pod := range v.pods {
		switch {
		case pod.node == nil || !pod.Active() || pod.moving:
		case pod.vm != nil:
			if pod == pod.vm.pod {
				v.findMigration(pod.vm, started[pod])
			}
		case pod.Terminating():
		case started[pod] != nil:
			v.depart(pod, v.Node(started[pod].To), nil)
		case evictionInProgress(pod):
			v.depart(pod, nil, nil)
		}
	}
}

func evictionInProgress(pod *Pod) bool {
	if _, ok := pod.Annotations[evictionInProgressAnnotation]; !ok {
		return false
	}
	_, ok := pod.Annotations[requestEvictOnlyAnnotation]
	return ok
}

func (v *View) findMigration(vm *VM, started *PastMove) {
	state, migration := vm.Status.MigrationState, vm.unfinished()
	if stall := vm.Stall(); stall != nil {
		if stall.Target != nil {
			stall.Target.moving = true
		}
		return
	}
	if migration != nil {
		if state != nil && state.MigrationUID == migration.UID && state.EndTimestamp != nil {
			v.arrive(vm)
			return
		}
		v.depart(vm.pod, v.nodeByHostname(migration.Spec.AddedNodeSelector[corev1.LabelHostname]), vm.Target(migration))
		return
	}
	switch {
	case state != nil && state.EndTimestamp == nil && !state.Completed && !state.Failed && state.TargetNode != "":
		v.depart(vm.pod, v.Node(state.TargetNode), v.Pod(vm.Namespace, state.TargetPod))
	case vm.Status.EvacuationNodeName != "" && vm.Status.EvacuationNodeName == vm.Status.NodeName:
		v.depart(vm.pod, nil, nil)
	case started != nil && v.snapshot.Time.Sub(started.Started) < cacheLag && !shows(vm.migrations, started):
		v.depart(vm.pod, v.Node(started.To), nil)
	}
}

// shows reports whether one of the migrations is that of the move.
func shows(migrations []*kubevirtv1.VirtualMachineInstanceMigration, move *PastMove) bool {
	for _, migration := range migrations {
		if migration.Name == move.Handle {
			return true
		}
	}
	return false
}

// depart records a move in flight. A target pod that is bound already stands for the workload at its destination.
func (v *View) depart(pod *Pod, to *Node, target *Pod) {
	flight := Flight{Pod: pod, From: pod.node, To: to}
	if target != nil && target != pod {
		target.moving = true
		if target.node != nil && target.Active() {
			flight.To, to = target.node, nil
		}
	}
	v.flights = append(v.flights, flight)
	v.relocate(pod, to, true)
}

// arrive records a migration that has ended for the guest but not yet for KubeVirt.
func (v *View) arrive(vm *VM) {
	v.flights = append(v.flights, Flight{Pod: vm.pod, From: vm.pod.node, To: vm.pod.node})
	vm.pod.moving = true
	for _, pod := range vm.launchers {
		if pod != vm.pod && pod.Active() && pod.node != nil {
			v.relocate(pod, nil, true)
		}
	}
}

func (v *View) nodeByHostname(hostname string) *Node {
	if nodes := v.topology(corev1.LabelHostname).labelled(hostname); hostname != "" && len(nodes) > 0 {
		return nodes[0]
	}
	return nil
}
