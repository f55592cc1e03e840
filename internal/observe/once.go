package observe

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/observe/load"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// Once returns one snapshot, with its load. It needs no permission but to list.
func Once(ctx context.Context, config *rest.Config, wants Wants) (*cluster.Snapshot, error) {
	a, err := newAPI(config)
	if err != nil {
		return nil, err
	}
	secret := func(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
		return a.typed.CoreV1().Secrets(namespace).Get(unlogged(ctx), name, metav1.GetOptions{})
	}
	reader, err := load.New(load.Options{Providers: wants.Providers, RESTConfig: config, Secret: secret, HistoryWait: load.SingleRunWait})
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	sources := a.sources(wants.Needs)
	objects, errs := make([][]runtime.Object, len(sources)), make([]error, len(sources))
	var lists sync.WaitGroup
	for i, s := range sources {
		lists.Go(func() {
			if list, err := s.list(ctx, wants.Needs, func() {}); err != nil {
				errs[i] = a.unserved(ctx, s, err)
			} else {
				objects[i] = list.Items
			}
		})
	}
	lists.Wait()

	snapshot := &cluster.Snapshot{Time: a.clock.now()}
	for i, s := range sources {
		if err := s.put(snapshot, objects[i], errs[i]); err != nil {
			return nil, err
		}
	}
	snapshot.KubeVirt.CannotAim = (&targetSupport{api: a, readOnly: true}).whyNot(ctx, snapshot)
	readLoads(ctx, reader, snapshot, wants.Needs.Loads)
	return snapshot, nil
}
