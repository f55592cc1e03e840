package reload

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/internal/run/loop"
	"github.com/evenkeel-io/descheduler/internal/run/openshift"
)

// Watch has a loop follow a KubeDescheduler in the cluster, write its status, and give way to OpenShift's own descheduler.
func (r *Reloader) Watch(ctx context.Context, options *loop.Options, name string, key types.NamespacedName) (err error) {
	source := &resourceSource{Reloader: r, name: name}
	if source.client, err = dynamic.NewForConfig(options.REST); err != nil {
		return err
	}
	if source.watch, err = observe.Follow(ctx, options.REST, openshift.KubeDeschedulers, key); err != nil {
		return err
	}
	options.Source, options.Veto = source, openshift.Rival
	options.OnCycle = append(options.OnCycle, source.writeStatus)
	return nil
}

// resourceSource takes its config from a KubeDescheduler in the cluster.
type resourceSource struct {
	*Reloader
	name   string
	watch  *observe.Object
	client dynamic.Interface

	// resource is the one that the config was made from, or nil.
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
		text, err = SpecOf(s.resource)
	}
	s.Current.Unsure = nil
	switch {
	case apierrors.IsNotFound(err):
		s.text, s.Current.Planner = nil, nil
		s.Current.Invalid = fmt.Errorf("there is no %s: %w", s.name, err)
	case err != nil:
		s.Current.Unsure = fmt.Errorf("the %s cannot be read: %w", s.name, err)
	default:
		s.read(ctx, s.name, text)
	}
	return s.Current
}

// SpecOf returns a KubeDescheduler as text. It leaves out the status and the metadata, so that a change to those is no edit.
func SpecOf(resource *unstructured.Unstructured) ([]byte, error) {
	bare := resource.DeepCopy()
	delete(bare.Object, "metadata")
	delete(bare.Object, "status")
	return bare.MarshalJSON()
}

// writeStatus is a hook of the loop.
func (s *resourceSource) writeStatus(ctx context.Context, c loop.Cycle) {
	if s.resource == nil || c.Vetoed != nil || s.DryRun {
		return
	}
	err := openshift.WriteStatus(ctx, s.client, s.resource, c)
	if err != nil && err.Error() != s.statusErr && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "The KubeDescheduler's status could not be written")
	}
	s.statusErr = fmt.Sprint(err)
}
