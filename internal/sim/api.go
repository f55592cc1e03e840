package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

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
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typedpolicyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// server answers the few calls that the act step and the built-in evictors make. Any other
// call panics on an embedded nil interface, which the framework reports as that evictor's error.
type server struct {
	*World
	// mu serialises the taint writers, which run in parallel.
	mu sync.Mutex
	// written is set by a write, and cleared by the outcome of a move. Unplayed is why the simulation cannot go on.
	written  bool
	unplayed error
}

type (
	clientset struct {
		kubernetes.Interface
		*server
	}
	coreClient struct {
		typedcorev1.CoreV1Interface
		*server
	}
	nodeClient struct {
		typedcorev1.NodeInterface
		*server
	}
	policyClient struct {
		typedpolicyv1.PolicyV1Interface
		*server
	}
	migrationClient struct {
		dynamic.NamespaceableResourceInterface
		*server
		namespace string
	}
)

func (s *server) clients() framework.Clients {
	return framework.Clients{Kubernetes: clientset{server: s}, Dynamic: s}
}

func (c clientset) CoreV1() typedcorev1.CoreV1Interface       { return coreClient{server: c.server} }
func (c clientset) PolicyV1() typedpolicyv1.PolicyV1Interface { return policyClient{server: c.server} }
func (c coreClient) Nodes() typedcorev1.NodeInterface         { return nodeClient{server: c.server} }

func (c policyClient) Evictions(string) typedpolicyv1.EvictionInterface { return c.server }

var migrations = kubevirtv1.Resource("virtualmachineinstancemigrations")

func (s *server) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	if resource.GroupResource() != migrations {
		panic("the simulator does not serve " + resource.String())
	}
	return migrationClient{server: s}
}

func (c migrationClient) Namespace(namespace string) dynamic.ResourceInterface {
	c.namespace = namespace
	return c
}

// write makes a change, subject to the faults of the moment.
func (s *server) write(change func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written = true
	switch {
	case s.suffers(WritesRefused):
		return apierrors.NewTooManyRequests("the server is busy", 1)
	case s.suffers(WritesFail):
		return apierrors.NewServiceUnavailable("the server is starting")
	}
	err := change()
	if s.suffers(RepliesLost) {
		return errors.New("connection reset by peer")
	}
	return err
}

func nextVersion(version string) string {
	n, _ := strconv.Atoi(version)
	return strconv.Itoa(n + 1)
}

func (c nodeClient) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.hostByName[name]
	node := h.node
	if c.suffers(RivalTainter) {
		c.taintAsRival(h)
	}
	return node, nil
}

// Patch takes a merge patch of the node's taints.
func (c nodeClient) Patch(_ context.Context, name string, _ types.PatchType, data []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Node, error) {
	var patch corev1.Node
	if err := json.Unmarshal(data, &patch); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return &patch, c.write(func() error {
		h := c.hostByName[name]
		if patch.ResourceVersion != "" && patch.ResourceVersion != h.node.ResourceVersion {
			return apierrors.NewConflict(corev1.Resource("nodes"), name, errors.New("the object has been modified"))
		}
		h.edit(func(node *corev1.Node) { node.Spec.Taints = patch.Spec.Taints })
		c.judge.summary.TaintWrites++
		return nil
	})
}

var errWebhookDown = apierrors.NewInternalError(errors.New("failed calling KubeVirt's webhook"))

// Evict plays the Eviction API with KubeVirt's webhook in front of it. Disruption budgets are left to the planner.
func (s *server) Evict(_ context.Context, eviction *policyv1.Eviction) error {
	dryRun := eviction.DeleteOptions != nil && len(eviction.DeleteOptions.DryRun) > 0
	return s.write(func() error {
		i := slices.IndexFunc(s.guests, func(g *guest) bool { return g.pod.Namespace == eviction.Namespace && g.pod.Name == eviction.Name })
		if i < 0 {
			s.fixed.Pods = slices.DeleteFunc(slices.Clone(s.fixed.Pods), func(pod *corev1.Pod) bool {
				return pod.Namespace == eviction.Namespace && pod.Name == eviction.Name
			})
			return nil
		}
		g := s.guests[i]
		if g.vmi == nil {
			s.judge.evicted(s.World, g)
			return nil
		}
		strategy := g.vmi.Spec.EvictionStrategy
		if config := s.fixed.KubeVirt.Resource; strategy == nil && config != nil {
			strategy = config.Spec.Configuration.EvictionStrategy
		}
		switch {
		case s.suffers(WebhookDown):
			return errWebhookDown
		case strategy == nil || *strategy == kubevirtv1.EvictionStrategyNone,
			*strategy == kubevirtv1.EvictionStrategyLiveMigrateIfPossible && !g.canMigrate():
			if !dryRun {
				s.judge.summary.Stopped++
				s.remove(g)
			}
			return nil
		case !g.canMigrate():
			return apierrors.NewTooManyRequests("the VMI is not live-migratable", 0)
		}
		if g.vmi.Status.EvacuationNodeName == "" && !dryRun {
			g.editVMI(func(vmi *kubevirtv1.VirtualMachineInstance) {
				vmi.Status.EvacuationNodeName = vmi.Status.NodeName
				metav1.SetMetaDataAnnotation(&vmi.ObjectMeta, kubevirtv1.EvictionSourceAnnotation, "descheduler")
			})
			s.marked = append(s.marked, g)
		}
		return apierrors.NewTooManyRequests(fmt.Sprintf("Eviction triggered evacuation of VMI %q", g.vmi.Namespace+"/"+g.vmi.Name), 0)
	})
}

func (c migrationClient) find(name string) (*guest, int) {
	for _, g := range c.guests {
		for i, object := range g.migrations {
			if object.Namespace == c.namespace && object.Name == name {
				return g, i
			}
		}
	}
	return nil, 0
}

func (c migrationClient) Create(_ context.Context, object *unstructured.Unstructured, _ metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	typed := &kubevirtv1.VirtualMachineInstanceMigration{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	typed.Namespace = c.namespace
	return object, c.write(func() error {
		g := c.vms[c.namespace+"/"+typed.Spec.VMIName]
		namesake, _ := c.find(typed.Name)
		// Admission comes before storage, so a repeated create meets the webhook first.
		switch {
		case c.suffers(WebhookDown):
			return errWebhookDown
		case g == nil:
			return apierrors.NewBadRequest("the VMI does not exist")
		case !g.canMigrate():
			return apierrors.NewBadRequest("Cannot migrate VMI, Reason: it is not migratable")
		case g.moving != nil:
			return apierrors.NewBadRequest("in-flight migration detected")
		case namesake != nil:
			return apierrors.NewAlreadyExists(migrations, typed.Name)
		}
		c.begin(g, typed)
		return nil
	})
}

func (c migrationClient) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	g, i := c.find(name)
	if g == nil {
		return nil, apierrors.NewNotFound(migrations, name)
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(g.migrations[i])
	return &unstructured.Unstructured{Object: object}, err
}

func (c migrationClient) Delete(_ context.Context, name string, _ metav1.DeleteOptions, _ ...string) error {
	return c.write(func() error {
		g, _ := c.find(name)
		if g == nil {
			return apierrors.NewNotFound(migrations, name)
		}
		if g.moving != nil && g.moving.object.Name == name {
			c.finish(g.moving, false)
		}
		g.migrations = slices.DeleteFunc(slices.Clone(g.migrations), func(o *kubevirtv1.VirtualMachineInstanceMigration) bool { return o.Name == name })
		return nil
	})
}
