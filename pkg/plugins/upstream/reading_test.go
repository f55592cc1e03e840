package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	ft "github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func priorityClass(name string, value int32) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
}

func TestTheClientGetsAndListsFromTheSnapshot(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"b", "a"})
	c.AddPod("db", "a")
	c.AddReplicas("web", []string{"a"}, ft.InNamespace("other"))
	c.Run(t, hosted(cluster.Needs{}, func(ctx context.Context, h frameworktypes.Handle) error {
		core := h.ClientSet().CoreV1()
		if _, err := core.Namespaces().Get(ctx, "other", metav1.GetOptions{}); err != nil {
			return err
		}
		if _, err := core.Nodes().Get(ctx, "c", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("getting a missing node: %w", err)
		}
		if _, err := core.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.podIP=10.0.0.1"}); !apierrors.IsBadRequest(err) {
			return fmt.Errorf("selecting by an unsupported field: %w", err)
		}
		list, err := core.Pods("default").List(ctx, metav1.ListOptions{LabelSelector: "app=web", FieldSelector: "spec.nodeName=a,status.phase!=Failed"})
		for i := range list.Items {
			err = errors.Join(err, evict(ctx, h, &list.Items[i]))
		}
		return err
	}), "").WantMoved(t, "web-1")
}

func TestTheClientRefusesWritesAndWatches(t *testing.T) {
	c := ft.NewCluster("a", "b")
	pod := c.AddPod("web", "a")
	c.Run(t, hosted(cluster.Needs{}, func(ctx context.Context, h frameworktypes.Handle) error {
		pods := h.ClientSet().CoreV1().Pods("default")
		_, updated := pods.Update(ctx, pod, metav1.UpdateOptions{})
		for _, err := range []error{updated, pods.Delete(ctx, "web", metav1.DeleteOptions{}), pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: pod.ObjectMeta})} {
			if !apierrors.IsForbidden(err) {
				t.Errorf("a write got %v", err)
			}
		}
		if _, err := pods.Watch(ctx, metav1.ListOptions{}); !apierrors.IsBadRequest(err) {
			t.Errorf("a watch got %v", err)
		}
		return nil
	}), "").WantMoved(t)
}

func TestInformersAreSyncedIndexedAndTellHandlersOfEveryObject(t *testing.T) {
	c := ft.NewCluster("a", "b")
	c.AddReplicas("web", []string{"a", "b", "b"})
	c.Run(t, hosted(cluster.Needs{}, func(ctx context.Context, h frameworktypes.Handle) error {
		factory := h.SharedInformerFactory()
		informer := factory.Core().V1().Pods().Informer()
		added := 0
		registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { added++ }})
		err = errors.Join(err, informer.AddIndexers(cache.Indexers{"node": func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }}))
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
		onB, _ := informer.GetIndexer().ByIndex("node", "b")
		if synced := cache.WaitForCacheSync(ctx.Done(), informer.HasSynced, registration.HasSynced); !synced || added != 3 || len(onB) != 2 {
			t.Errorf("synced is %t, with %d pods, %d of them on b", synced, added, len(onB))
		}
		return err
	}), "")
}

var deployments = cluster.Needs{Resources: []schema.GroupVersionResource{appsv1.SchemeGroupVersion.WithResource("deployments")}}

func TestADeclaredKindIsServedByClientAndLister(t *testing.T) {
	c := ft.NewCluster("a", "b")
	web := &unstructured.Unstructured{}
	if err := web.UnmarshalJSON([]byte(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "default", "name": "web"}, "spec": {"replicas": 7}}`)); err != nil {
		t.Fatal(err)
	}
	c.Extra = map[cluster.Resource][]*unstructured.Unstructured{"deployments.apps": {web}}
	c.Run(t, hosted(deployments, func(ctx context.Context, h frameworktypes.Handle) error {
		got, err := h.ClientSet().AppsV1().Deployments("default").Get(ctx, "web", metav1.GetOptions{})
		listed, listErr := h.SharedInformerFactory().Apps().V1().Deployments().Lister().Deployments("default").List(labels.Everything())
		if err == nil && (*got.Spec.Replicas != 7 || len(listed) != 1 || *listed[0].Spec.Replicas != 7) {
			t.Errorf("got %v and listed %v", got, listed)
		}
		return errors.Join(err, listErr)
	}), "")
}

func TestAPluginThatCouldNotReadSomethingEvictsNothingAndIsToldWhy(t *testing.T) {
	lister := func(_ context.Context, h frameworktypes.Handle) {
		_, _ = h.SharedInformerFactory().Apps().V1().Deployments().Lister().List(labels.Everything())
	}
	for _, test := range []struct {
		want       string
		needs      cluster.Needs
		unreadable map[cluster.Resource]string
		read       func(context.Context, frameworktypes.Handle)
	}{
		{want: `add {Group: "apps", Version: "v1", Resource: "deployments"} to Needs.Resources`, read: lister},
		{want: "deployments.apps cannot be read: forbidden", needs: deployments, unreadable: map[cluster.Resource]string{"deployments.apps": "forbidden"}, read: lister},
		{want: "it reads configmaps, which it did not declare", read: func(ctx context.Context, h frameworktypes.Handle) {
			_, _ = h.ClientSet().CoreV1().ConfigMaps("default").Get(ctx, "settings", metav1.GetOptions{})
		}},
		{want: "cannot query Prometheus", read: func(ctx context.Context, h frameworktypes.Handle) {
			_, _, _ = promv1.NewAPI(h.PrometheusClient()).Query(ctx, "up", time.Time{})
		}},
		{want: "the metrics API", read: func(_ context.Context, h frameworktypes.Handle) { _, _ = h.MetricsCollector().AllNodesUsage() }},
	} {
		c := ft.NewCluster("a", "b")
		pod := c.AddPod("web", "a")
		c.Unreadable = test.unreadable
		wantFailure(t, plan(t, c, `metricsProviders: [{source: KubernetesMetrics}, {source: Prometheus, prometheus: {url: "https://prometheus.invalid"}}]`, hosted(test.needs, func(ctx context.Context, h frameworktypes.Handle) error {
			test.read(ctx, h)
			return evict(ctx, h, pod)
		})), "Scripted", test.want)
	}
}
