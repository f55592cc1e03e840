package app

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/internal/run/openshift"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// resourceInterval is for a watched KubeDescheduler that gives none, and is OpenShift's documented default.
const resourceInterval = time.Hour

const getTimeout = 30 * time.Second

// resourceSource takes its orders from a KubeDescheduler in the cluster.
type resourceSource struct {
	*edits
	key     types.NamespacedName
	watch   *observe.Object
	client  dynamic.Interface
	options *policy.Options

	// resource is the one that the orders were made from, or nil.
	resource *unstructured.Unstructured
	// statusErr is why the status could last not be written.
	statusErr string
}

func (s *resourceSource) Changed() <-chan struct{} { return s.watch.Changed() }

func (s *resourceSource) Config(ctx context.Context) loop.Config {
	var err error
	s.resource, err = s.watch.Get(ctx)
	var text []byte
	if err == nil {
		text, err = specOf(s.resource)
	}
	s.orders.Unsure = nil
	switch {
	case apierrors.IsNotFound(err):
		s.text, s.orders.Planner = nil, nil
		s.orders.Invalid = fmt.Errorf("there is no KubeDescheduler %s: %w", s.key, err)
	case err != nil:
		s.orders.Unsure = fmt.Errorf("the KubeDescheduler %s cannot be read: %w", s.key, err)
	default:
		s.read(ctx, resourceName(s.key), text, *s.options)
	}
	return s.orders
}

func resourceName(key types.NamespacedName) string { return "KubeDescheduler " + key.String() }

// getSpec reads a KubeDescheduler once.
func getSpec(ctx context.Context, config *rest.Config, key types.NamespacedName) ([]byte, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	resource, err := client.Resource(openshift.KubeDeschedulers).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", resourceName(key), err)
	}
	return specOf(resource)
}

// specOf leaves out the status and the metadata, so that a change to those is no edit.
func specOf(resource *unstructured.Unstructured) ([]byte, error) {
	bare := resource.DeepCopy()
	delete(bare.Object, "metadata")
	delete(bare.Object, "status")
	return bare.MarshalJSON()
}

// writeStatus is a hook of the loop.
func (s *resourceSource) writeStatus(ctx context.Context, c loop.Cycle) {
	if s.resource == nil || c.Vetoed != nil || s.dryRun {
		return
	}
	err := openshift.WriteStatus(ctx, s.client, s.resource, c)
	if err != nil && err.Error() != s.statusErr && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "The KubeDescheduler's status could not be written")
	}
	s.statusErr = fmt.Sprint(err)
}
