package kubevirtevictor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/testing/fixture"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
	"github.com/evenkeel-io/descheduler/pkg/plugins/kubevirtevictor"
)

const evict = "descheduler.alpha.kubernetes.io/evict"

type migration = kubevirtv1.VirtualMachineInstanceMigration

// emptyNode is a strategy, at either point, that proposes every pod of node "a".
type emptyNode struct{}

func (emptyNode) Deschedule(_ context.Context, c *framework.Cycle) error {
	for _, pod := range c.View().Node("a").Pods() {
		c.Propose(framework.Move{Pod: pod, Reason: "a is hot"})
	}
	return nil
}

func (e emptyNode) Balance(ctx context.Context, c *framework.Cycle) error {
	return e.Deschedule(ctx, c)
}

var registry = framework.Registry{
	kubevirtevictor.Plugin,
	framework.Define("EmptyNode", func(struct{}) (emptyNode, error) { return emptyNode{}, nil }),
}

// world is a cluster of the nodes "a" and "b", whose API answers as KubeVirt's webhooks do.
type world struct {
	*ft.Cluster
	t       *testing.T
	planner *framework.Planner

	// loseReply makes the next write succeed without its caller hearing of it.
	loseReply bool
	// noWebhook lets every eviction through, and oldKubeVirt does not record who asked for one.
	noWebhook, oldKubeVirt bool
	// webhookErr is the answer to every request that needs the webhook, if set.
	webhookErr error
	created    int
	stopped    []string
}

func newWorld(t *testing.T, args string) *world {
	w := &world{Cluster: ft.NewCluster("a", "b"), t: t}
	w.History.Interval = 30 * time.Second
	w.use(args, "balance: {enabled: [EmptyNode]}")
	return w
}

func (w *world) use(args, plugins string) {
	w.t.Helper()
	w.planner = ft.Planner(w.t, registry, fmt.Sprintf(
		"profiles:\n- name: vms\n  pluginConfig: [{name: KubeVirtMigrationEvictor, args: {%s}}]\n  plugins: {%s}", args, plugins))
}

func (w *world) plan() ft.Result { w.t.Helper(); return w.Plan(w.t, w.planner) }

func (w *world) clients() framework.Clients {
	return framework.Clients{Kubernetes: evictionAPI{w: w}, Dynamic: migrationAPI{w: w}}
}

// cycle lets time pass, then plans and acts.
func (w *world) cycle(after time.Duration) ft.Result {
	w.t.Helper()
	w.Time = w.Time.Add(after)
	result := w.plan()
	for _, move := range result.Cancels {
		if err := w.planner.Cancel(w.t.Context(), w.clients(), move); err != nil {
			w.t.Fatal(err)
		}
	}
	var outcomes []framework.Outcome
	for _, move := range result.Moves {
		outcomes = append(outcomes, w.start(move))
	}
	w.History = result.Remember(w.Time, outcomes)
	return result
}

func (w *world) start(move framework.PlannedMove) framework.Outcome {
	return w.planner.Start(w.t.Context(), w.clients(), move)
}

func (w *world) wantEnded(result ft.Result, state cluster.MoveState, detail string) cluster.PastMove {
	w.t.Helper()
	if len(result.Ended) != 1 || result.Ended[0].State != state || !strings.Contains(result.Ended[0].Detail, detail) {
		w.t.Fatalf("ended: %+v, want one that is %s with %q", result.Ended, state, detail)
	}
	return result.Ended[0]
}

func (w *world) wantRunning(result ft.Result) {
	w.t.Helper()
	moves := result.History.Moves
	if len(result.Ended)+len(result.Cancels)+len(result.Moves) > 0 || len(moves) != 1 || moves[0].State != cluster.Running {
		w.t.Fatalf("history: %+v\nnew moves: %v, want just one move, still running", moves, result.Moved())
	}
}

func (w *world) configure() *kubevirtv1.KubeVirtConfiguration {
	w.KubeVirt.Resource = &kubevirtv1.KubeVirt{}
	return &w.KubeVirt.Resource.Spec.Configuration
}

// schedule makes a migration's target pod, which stays pending given no node.
func (w *world) schedule(vm ft.VM, m *migration, node string) {
	m.Status.Phase = kubevirtv1.MigrationScheduling
	w.Pods = append(w.Pods, fixture.Target(vm.VMI, m, node, vm.Pod.Spec.Containers[0].Resources.Requests))
}

func (w *world) beginCopying(vm ft.VM, m *migration, node string) {
	w.schedule(vm, m, node)
	m.Status.Phase = kubevirtv1.MigrationRunning
	vm.VMI.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
		MigrationUID: m.UID, SourceNode: vm.VMI.Status.NodeName, TargetNode: node, StartTimestamp: new(metav1.NewTime(w.Time)),
	}
}

// arrive moves the guest. Its migration object finishes a little later.
func (w *world) arrive(vm ft.VM, after time.Duration) {
	w.Time = w.Time.Add(after)
	status := &vm.VMI.Status
	status.NodeName, status.EvacuationNodeName = status.MigrationState.TargetNode, ""
	status.MigrationState.EndTimestamp = new(metav1.NewTime(w.Time))
	vm.Pod.Status.Phase = corev1.PodSucceeded
}

// fail ends a migration as KubeVirt does, which touches the VMI only if the migration had been handed to it.
func (w *world) fail(vm ft.VM, m *migration, reason string) {
	m.Status.Phase = kubevirtv1.MigrationFailed
	m.Status.PhaseTransitionTimestamps = []kubevirtv1.VirtualMachineInstanceMigrationPhaseTransitionTimestamp{
		{Phase: kubevirtv1.MigrationFailed, PhaseTransitionTimestamp: metav1.NewTime(w.Time)},
	}
	if state := vm.VMI.Status.MigrationState; state != nil && state.MigrationUID == m.UID {
		state.Failed, state.Completed, state.FailureReason, state.EndTimestamp = true, true, reason, new(metav1.NewTime(w.Time))
		m.Status.MigrationState = state.DeepCopy()
	}
	w.Pods = slices.DeleteFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Labels[kubevirtv1.MigrationJobLabel] == string(m.UID) })
}

// migrated records somebody's migration that has succeeded.
func (w *world) migrated(vm ft.VM, ago, took time.Duration) {
	end := w.Time.Add(-ago)
	m := fixture.Migration(vm.VMI, fmt.Sprint("past-", len(w.Migrations)), end.Add(-took))
	m.Status.Phase = kubevirtv1.MigrationSucceeded
	m.Status.MigrationState = &kubevirtv1.VirtualMachineInstanceMigrationState{
		MigrationUID: m.UID, StartTimestamp: &m.CreationTimestamp, EndTimestamp: new(metav1.NewTime(end)), Completed: true,
	}
	vm.VMI.Status.MigrationState = m.Status.MigrationState
	w.Migrations = append(w.Migrations, m)
}

func (w *world) addEvacuation(vm ft.VM) *migration {
	m := fixture.Migration(vm.VMI, fmt.Sprint("kubevirt-evacuation-", len(w.Migrations)), w.Time)
	m.Annotations[kubevirtv1.EvacuationMigrationAnnotation], m.Status.Phase = vm.VMI.Status.NodeName, kubevirtv1.MigrationPending
	w.Migrations = append(w.Migrations, m)
	return m
}

var migrationResource = schema.GroupResource{Group: "kubevirt.io", Resource: "virtualmachineinstancemigrations"}

type migrationAPI struct {
	dynamic.NamespaceableResourceInterface
	w *world
}

func (a migrationAPI) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	if resource != migrationResource.WithVersion("v1") {
		a.w.t.Errorf("asked for %v", resource)
	}
	return a
}

func (a migrationAPI) Namespace(string) dynamic.ResourceInterface { return a }

func (a migrationAPI) find(name string) *migration {
	if i := slices.IndexFunc(a.w.Migrations, func(m *migration) bool { return m.Name == name }); i >= 0 {
		return a.w.Migrations[i]
	}
	return nil
}

func (a migrationAPI) Create(_ context.Context, object *unstructured.Unstructured, _ metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	w, m := a.w, &migration{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, m, true); err != nil {
		w.t.Error(err)
	}
	if w.webhookErr != nil {
		return nil, w.webhookErr
	}
	if slices.ContainsFunc(w.Migrations, func(other *migration) bool { return other.Spec.VMIName == m.Spec.VMIName && !other.IsFinal() }) {
		return nil, apierrors.NewBadRequest("in-flight migration detected")
	}
	if a.find(m.Name) != nil {
		return nil, apierrors.NewAlreadyExists(migrationResource, m.Name)
	}
	w.created++
	m.UID, m.CreationTimestamp = types.UID(fmt.Sprint("migration-", w.created)), metav1.NewTime(w.Time)
	w.Migrations = append(w.Migrations, m)
	if w.loseReply {
		w.loseReply = false
		return nil, context.DeadlineExceeded
	}
	return object, nil
}

func (a migrationAPI) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	m := a.find(name)
	if m == nil {
		return nil, apierrors.NewNotFound(migrationResource, name)
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m)
	return &unstructured.Unstructured{Object: fields}, err
}

// Delete only marks the object, which KubeVirt's finalizer holds.
func (a migrationAPI) Delete(_ context.Context, name string, options metav1.DeleteOptions, _ ...string) error {
	m := a.find(name)
	if options.Preconditions == nil || *options.Preconditions.UID != m.UID {
		a.w.t.Errorf("%s was deleted without naming its UID", name)
	}
	m.DeletionTimestamp = new(metav1.NewTime(a.w.Time))
	return nil
}

type evictionAPI struct {
	kubernetes.Interface
	w *world
}

func (a evictionAPI) PolicyV1() policyclient.PolicyV1Interface { return evictions{w: a.w} }

type evictions struct {
	policyclient.PolicyV1Interface
	w *world
}

func (e evictions) Evictions(string) policyclient.EvictionInterface { return e }

func (e evictions) Evict(_ context.Context, eviction *policyv1.Eviction) error {
	w, dryRun := e.w, len(eviction.DeleteOptions.DryRun) > 0
	vmi := w.VMIs[slices.IndexFunc(w.VMIs, func(vmi *kubevirtv1.VirtualMachineInstance) bool { return "virt-launcher-"+vmi.Name == eviction.Name })]
	strategy := vmi.Spec.EvictionStrategy
	switch {
	case w.webhookErr != nil:
		return w.webhookErr
	case w.noWebhook || *strategy == kubevirtv1.EvictionStrategyLiveMigrateIfPossible && !vmi.IsMigratable():
		if !dryRun {
			w.stopped = append(w.stopped, vmi.Name)
		}
		return nil
	case !vmi.IsMigratable():
		return apierrors.NewTooManyRequests("VMI is not live-migratable", 0)
	case !dryRun:
		vmi.Status.EvacuationNodeName = vmi.Status.NodeName
		if !w.oldKubeVirt && eviction.Annotations["requested-by"] == "sigs.k8s.io/descheduler" {
			vmi.Annotations[kubevirtv1.EvictionSourceAnnotation] = "descheduler"
		}
	}
	return apierrors.NewTooManyRequests(`admission webhook denied the request: Eviction triggered evacuation of VMI "default/`+vmi.Name+`"`, 0)
}

// reasons returns the sentences of why a VM stays.
func reasons(result ft.Result, vm string) string {
	var said []string
	for _, stay := range result.Stays {
		if stay.VM == vm {
			said = append(said, fmt.Sprint(stay.Reasons))
		}
	}
	return strings.Join(said, " ")
}
