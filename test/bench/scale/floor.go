//go:build bench

package main

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
)

// measureFloor times a bare client, which lists and decodes the cluster's nodes and pods as client-go's
// pager does, and keeps nothing. It returns the median of three runs.
func measureFloor(ctx context.Context, config *rest.Config) (time.Duration, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.QPS, config.RateLimiter = runtime.ContentTypeProtobuf, -1, nil
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return 0, err
	}
	var runs []time.Duration
	for range 3 {
		began := time.Now()
		for _, resource := range []string{"namespaces", "nodes", "pods"} {
			pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.CoreV1().RESTClient().Get().Resource(resource).VersionedParams(&options, metav1.ParameterCodec).Do(ctx).Get()
			})
			if err := pages.EachListItem(ctx, metav1.ListOptions{}, func(runtime.Object) error { return nil }); err != nil {
				return 0, err
			}
		}
		runs = append(runs, time.Since(began))
	}
	slices.Sort(runs)
	return runs[1], nil
}
