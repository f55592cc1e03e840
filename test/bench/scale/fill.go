//go:build bench

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// fill writes a cluster straight into etcd, as the API server would store it, in a fraction of the time that would take.
func fill(ctx context.Context, endpoint string, objects iter.Seq[runtime.Object]) error {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Context: ctx})
	if err != nil {
		return err
	}
	defer etcd.Close()

	const perTransaction = 100
	var puts []clientv3.Op
	commit := func() error {
		_, err := etcd.Txn(ctx).Then(puts...).Commit()
		puts = nil
		return err
	}
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	for object := range objects {
		var key string
		encode := func(object runtime.Object) ([]byte, error) { return runtime.Encode(encoder, object) }
		switch object := object.(type) {
		case *corev1.Namespace:
			key = "namespaces/" + object.Name
		case *corev1.Node:
			key = "minions/" + object.Name
		case *corev1.Pod:
			key = "pods/" + object.Namespace + "/" + object.Name
		case *corev1.PersistentVolumeClaim:
			key = "persistentvolumeclaims/" + object.Namespace + "/" + object.Name
		case *corev1.PersistentVolume:
			key = "persistentvolumes/" + object.Name
		case *kubevirtv1.VirtualMachineInstance:
			key = "kubevirt.io/virtualmachineinstances/" + object.Namespace + "/" + object.Name
			object.APIVersion, object.Kind = "kubevirt.io/v1", "VirtualMachineInstance"
			encode = func(object runtime.Object) ([]byte, error) { return json.Marshal(object) }
		default:
			return fmt.Errorf("there is no key for a %T", object)
		}
		data, err := encode(object)
		if err != nil {
			return err
		}
		if puts = append(puts, clientv3.OpPut("/registry/"+key, string(data))); len(puts) == perTransaction {
			if err := commit(); err != nil {
				return err
			}
		}
	}
	return commit()
}
