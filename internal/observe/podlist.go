package observe

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	trimming "github.com/evenkeel-io/descheduler/internal/observe/trim"
)

// In protobuf, a reply is this prefix and a runtime.Unknown. These are the numbers of that one's fields, and of a list's.
const (
	protobufPrefix = "k8s\x00"
	rawField       = 2
	listMetaField  = 1
	listItemsField = 2
)

// podLister lists pods that are to be trimmed, and decodes little more than what is kept.
type podLister struct {
	client rest.Interface
	// reply is reused from page to page.
	reply bytes.Buffer
}

// page returns a list whose items, if the server speaks protobuf, are left encoded for a PodDecoder.
func (l *podLister) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := l.client.Get().Resource("pods").VersionedParams(&options, metav1.ParameterCodec).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	l.reply.Reset()
	if _, err := l.reply.ReadFrom(body); err != nil {
		return nil, err
	}
	envelope, isProtobuf := bytes.CutPrefix(l.reply.Bytes(), []byte(protobufPrefix))
	if !isProtobuf && len(envelope) > 0 {
		list := &corev1.PodList{}
		return list, runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), l.reply.Bytes(), list)
	}

	list, hasMeta := &metainternalversion.List{}, false
	var pod []byte
	readList := func(number protowire.Number, value []byte) (err error) {
		switch number {
		case listMetaField:
			hasMeta, err = true, list.ListMeta.Unmarshal(value)
		case listItemsField:
			pod, err = trimming.AppendPod(pod[:0], value)
			list.Items = append(list.Items, &runtime.Unknown{Raw: bytes.Clone(pod)})
		}
		return err
	}
	err = eachField(envelope, func(number protowire.Number, value []byte) error {
		if number != rawField {
			return nil
		}
		return eachField(value, readList)
	})
	if err == nil && !hasMeta {
		// Such a reply must not pass for a cluster with no pods.
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("decoding a list of pods: %w", err)
	}
	return list, nil
}

// eachField calls read with each field of a message that holds bytes or another message.
func eachField(message []byte, read func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			if err := read(number, value); err != nil {
				return err
			}
		}
		message = message[size:]
	}
	return nil
}
