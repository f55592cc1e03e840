package kubevirtevictor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Our migration objects carry all that is needed to follow them after a restart.
const (
	managedLabel = "evenkeel.io/managed"

	reasonAnnotation     = "evenkeel.io/reason"
	profileAnnotation    = "evenkeel.io/profile"
	pluginAnnotation     = "evenkeel.io/plugin"
	fromAnnotation       = "evenkeel.io/source-node"
	toAnnotation         = "evenkeel.io/target-node"
	podAnnotation        = "evenkeel.io/source-pod"
	podUIDAnnotation     = "evenkeel.io/source-pod-uid"
	stuckAfterAnnotation = "evenkeel.io/stuck-after"
)

// mostAttempts bounds the search for a free name. KubeVirt keeps five finished migrations of a VM, so it is never reached.
const mostAttempts = 32

var migrations = kubevirtv1.GroupVersion.WithResource("virtualmachineinstancemigrations")

func isOurs(migration *kubevirtv1.VirtualMachineInstanceMigration) bool {
	return migration.Labels[managedLabel] == "true" && migration.Annotations[podUIDAnnotation] != ""
}

// isOursFrom reports whether we made the migration to take a VM out of that launcher.
func isOursFrom(migration *kubevirtv1.VirtualMachineInstanceMigration, launcher types.UID) bool {
	return isOurs(migration) && migration.Annotations[podUIDAnnotation] == string(launcher)
}

// migrationName depends only on the launcher that the VM leaves. A VM leaves each launcher once,
// so whoever repeats the move, after a lost reply or as a second leader, meets the first object.
func migrationName(move cluster.MoveRef, attempt int) string {
	vm := strings.TrimRight(move.VM[:min(len(move.VM), 36)], ".-")
	sum := sha256.Sum256([]byte(move.UID))
	return fmt.Sprintf("evenkeel-%s-%x-%d", vm, sum[:5], attempt)
}

func (e *evictor) migrate(ctx context.Context, clients framework.Clients, move framework.PlannedMove) (framework.Started, error) {
	if move.VM == "" || move.ToHostname == "" {
		return framework.Started{}, apierrors.NewBadRequest(fmt.Sprintf(
			"cannot send VM %q to node %q: the node needs the label %s", move.VM, move.To, corev1.LabelHostname))
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(e.newMigration(move))
	if err != nil {
		return framework.Started{}, fmt.Errorf("encoding a migration: %w", err)
	}
	client := clients.Dynamic.Resource(migrations).Namespace(move.Namespace)
	for attempt := 1; attempt <= mostAttempts; attempt++ {
		started := framework.Started{Handle: migrationName(move.MoveRef, attempt), Background: true}
		object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(fields)}
		object.SetName(started.Handle)
		// Strict, because a KubeVirt that does not know addedNodeSelector would drop it and migrate anywhere.
		_, err := client.Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		if apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
			// Admission comes before storage.
			return framework.Started{}, notBegun(err)
		}
		// KubeVirt's webhook answers 400 to a second migration before the API server compares names.
		if !apierrors.IsAlreadyExists(err) && !apierrors.IsBadRequest(err) {
			return started, err
		}
		switch existing, getErr := getMigration(ctx, client, started.Handle); {
		case getErr != nil:
			return framework.Started{}, err
		case !isOursFrom(existing, move.UID) || existing.Status.Phase == kubevirtv1.MigrationFailed:
			continue
		case existing.DeletionTimestamp != nil:
			return framework.Started{}, err
		}
		return started, nil
	}
	return framework.Started{}, apierrors.NewBadRequest(fmt.Sprintf("%d failed migrations of VM %s are still there: delete them", mostAttempts, move.VM))
}

// notBegun turns a failure after which no move can be under way into a refusal, so that it holds none of KubeVirt's slots.
func notBegun(err error) error {
	if (framework.Outcome{Err: err}).Refused() {
		return err
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusFailedDependency, Message: err.Error()}}
}

func (e *evictor) newMigration(move framework.PlannedMove) *kubevirtv1.VirtualMachineInstanceMigration {
	migration := &kubevirtv1.VirtualMachineInstanceMigration{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: move.Namespace,
			Labels:    map[string]string{managedLabel: "true"},
			Annotations: map[string]string{
				reasonAnnotation:     move.Reason,
				profileAnnotation:    move.Profile,
				pluginAnnotation:     move.Plugin,
				fromAnnotation:       move.From,
				toAnnotation:         move.To,
				podAnnotation:        move.Pod,
				podUIDAnnotation:     string(move.UID),
				stuckAfterAnnotation: e.args.StuckAfter.Duration.String(),
			},
		},
		Spec: kubevirtv1.VirtualMachineInstanceMigrationSpec{
			VMIName:           move.VM,
			AddedNodeSelector: map[string]string{corev1.LabelHostname: move.ToHostname},
		},
	}
	migration.SetGroupVersionKind(kubevirtv1.VirtualMachineInstanceMigrationGroupVersionKind)
	return migration
}

// moveOf is the reverse of newMigration.
func moveOf(vm *cluster.VM, migration *kubevirtv1.VirtualMachineInstanceMigration) cluster.PastMove {
	a := migration.Annotations
	return cluster.PastMove{
		MoveRef: cluster.MoveRef{
			Namespace: vm.Namespace, Pod: a[podAnnotation], UID: types.UID(a[podUIDAnnotation]), VM: vm.Name, Workload: vm.UID,
			From: a[fromAnnotation], To: a[toAnnotation], Placed: true, Action: cluster.Migrate,
			Profile: a[profileAnnotation], Plugin: a[pluginAnnotation], Reason: a[reasonAnnotation],
		},
		Handle: migration.Name, State: cluster.Running, Started: migration.CreationTimestamp.Time,
	}
}

func getMigration(ctx context.Context, client dynamic.ResourceInterface, name string) (*kubevirtv1.VirtualMachineInstanceMigration, error) {
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	migration := &kubevirtv1.VirtualMachineInstanceMigration{}
	return migration, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, migration)
}

// Cancel deletes our own migration, and never a namesake. Post-copy shows only on the VMI, so it is Follow that rules it out.
func (*evictor) Cancel(ctx context.Context, clients framework.Clients, move cluster.PastMove) error {
	client := clients.Dynamic.Resource(migrations).Namespace(move.Namespace)
	migration, err := getMigration(ctx, client, move.Handle)
	switch {
	case err != nil:
	case !isOursFrom(migration, move.UID):
		return fmt.Errorf("migration %s/%s is not ours, so it is not cancelled", move.Namespace, move.Handle)
	case !migration.IsFinal():
		err = client.Delete(ctx, move.Handle, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(migration.UID))})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cancelling migration %s/%s: %w", move.Namespace, move.Handle, err)
	}
	return nil
}
