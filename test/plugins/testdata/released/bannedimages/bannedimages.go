// Package bannedimages evicts the pods that run a banned image. It is written for
// sigs.k8s.io/descheduler, and this file knows nothing of Evenkeel.
package bannedimages

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	podutil "sigs.k8s.io/descheduler/pkg/descheduler/pod"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"
)

// PluginName is the plugin's name in a policy.
const PluginName = "BannedImages"

// Args lists the images.
type Args struct {
	metav1.TypeMeta `json:",inline"`
	// Images are compared whole, tag included.
	Images []string `json:"images"`
}

// DeepCopyObject implements runtime.Object.
func (a *Args) DeepCopyObject() runtime.Object {
	return &Args{TypeMeta: a.TypeMeta, Images: slices.Clone(a.Images)}
}

// Validate requires an image.
func Validate(args runtime.Object) error {
	if len(args.(*Args).Images) == 0 {
		return errors.New("images must list at least one image")
	}
	return nil
}

// BannedImages is a Deschedule plugin.
type BannedImages struct {
	images []string
	handle frameworktypes.Handle
}

// New builds the plugin.
func New(_ context.Context, args runtime.Object, handle frameworktypes.Handle) (frameworktypes.Plugin, error) {
	return &BannedImages{images: args.(*Args).Images, handle: handle}, nil
}

// Name implements frameworktypes.Plugin.
func (*BannedImages) Name() string { return PluginName }

// Deschedule implements frameworktypes.DeschedulePlugin.
func (b *BannedImages) Deschedule(ctx context.Context, nodes []*corev1.Node) *frameworktypes.Status {
	evictor := b.handle.Evictor()
	pods, err := podutil.ListPodsOnNodes(nodes, b.handle.GetPodsAssignedToNodeFunc(), podutil.WrapFilterFuncs(b.banned, evictor.Filter, evictor.PreEvictionFilter))
	if err != nil {
		return &frameworktypes.Status{Err: fmt.Errorf("listing pods: %w", err)}
	}
	for _, pod := range pods {
		err := evictor.Evict(ctx, pod, evictions.EvictOptions{StrategyName: PluginName, Reason: "it runs a banned image"})
		if _, spent := errors.AsType[*evictions.EvictionTotalLimitError](err); spent {
			break
		} else if err != nil {
			klog.FromContext(ctx).Error(err, "Eviction failed", "pod", klog.KObj(pod))
		}
	}
	return nil
}

func (b *BannedImages) banned(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return slices.Contains(b.images, c.Image) })
}
