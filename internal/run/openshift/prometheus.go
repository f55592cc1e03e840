// Package openshift finds what an OpenShift cluster offers unasked, and keeps
// the status of a KubeDescheduler. On any other cluster it finds nothing.
package openshift

import (
	"context"
	"fmt"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-io/descheduler/pkg/policy"
)

const (
	// ServiceCAFile is where OpenShift gives every pod the CA of its services' certificates.
	ServiceCAFile = "/var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt"
	// querier answers for all namespaces to a token that is bound to cluster-monitoring-view.
	querier = "https://thanos-querier.openshift-monitoring.svc:9091"

	requestTimeout = 30 * time.Second
)

var (
	routes     = schema.GroupVersionResource{Group: "route.openshift.io", Version: "v1", Resource: "routes"}
	schedulers = schema.GroupVersionResource{Group: "config.openshift.io", Version: "v1", Resource: "schedulers"}
)

// Discover returns the options with the cluster's Prometheus and scheduler profile filled in, where it has them
// and they may be read. In a pod, which has caFile, Prometheus is its service; from outside it is its route.
func Discover(ctx context.Context, client dynamic.Interface, caFile string, options policy.Options) (policy.Options, error) {
	var scheduler struct {
		Spec struct {
			Profile string `json:"profile"`
		} `json:"spec"`
	}
	if err := read(ctx, client.Resource(schedulers), "cluster", &scheduler); err != nil {
		return options, fmt.Errorf("looking for OpenShift's scheduler profile: %w", err)
	}
	options.SchedulerProfile = scheduler.Spec.Profile
	if options.PrometheusURL != "" {
		return options, nil
	}
	if _, err := os.Stat(caFile); err == nil {
		options.ClusterPrometheus = &policy.PrometheusServer{URL: querier, TLS: &policy.TLS{CAFile: caFile}}
		return options, nil
	}

	var route struct {
		Status struct {
			Ingress []struct {
				Host string `json:"host"`
			} `json:"ingress"`
		} `json:"status"`
	}
	if err := read(ctx, client.Resource(routes).Namespace("openshift-monitoring"), "prometheus-k8s", &route); err != nil {
		return options, fmt.Errorf("looking for OpenShift's Prometheus: %w", err)
	}
	if ingress := route.Status.Ingress; len(ingress) > 0 && ingress[0].Host != "" {
		options.ClusterPrometheus = &policy.PrometheusServer{URL: "https://" + ingress[0].Host}
	}
	return options, nil
}

// read leaves into as it is if the object is not to be had.
func read[T any](ctx context.Context, client dynamic.ResourceInterface, name string, into *T) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into)
}
