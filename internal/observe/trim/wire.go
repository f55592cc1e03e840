package trim

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
)

// wireMask names fields of a protobuf message by number. One that maps to nil is dropped, and any other has a mask of its own.
type wireMask map[protowire.Number]wireMask

// unusedOfPod is the bulk of what Object drops from every pod.
var unusedOfPod = func() wireMask {
	mask := wireMask{}
	drop := func(parents, fields string) {
		for parent := range strings.FieldsSeq(parents) {
			for field := range strings.FieldsSeq(fields) {
				mask.add(reflect.TypeFor[corev1.Pod](), strings.Split(parent+"."+field, "."))
			}
		}
	}
	drop("ObjectMeta", "ManagedFields GenerateName Finalizers")
	drop("Spec", "SecurityContext ImagePullSecrets ServiceAccountName DeprecatedServiceAccount RestartPolicy DNSPolicy")
	drop("Spec.Containers Spec.InitContainers", `Command Args Env EnvFrom VolumeMounts LivenessProbe ReadinessProbe StartupProbe Lifecycle
		SecurityContext TerminationMessagePath TerminationMessagePolicy ImagePullPolicy`)
	drop("Spec.Volumes.VolumeSource.Projected", "Sources")
	drop("Status", "HostIP HostIPs PodIP PodIPs")
	drop("Status.ContainerStatuses Status.InitContainerStatuses", "Image ImageID ContainerID VolumeMounts User")
	return mask
}()

// add takes a path of Go field names, whose numbers are in tags such as `protobuf:"bytes,7,rep,name=env"`.
func (m wireMask) add(message reflect.Type, path []string) {
	for message.Kind() != reflect.Struct {
		message = message.Elem()
	}
	field, _ := message.FieldByName(path[0])
	tag, err := strconv.ParseInt(strings.Split(field.Tag.Get("protobuf")+",", ",")[1], 10, 32)
	if err != nil {
		panic("no protobuf field " + path[0] + " in " + message.Name())
	}
	number := protowire.Number(tag)
	if len(path) == 1 {
		m[number] = nil
		return
	}
	if m[number] == nil {
		m[number] = wireMask{}
	}
	m[number].add(field.Type, path[1:])
}

// AppendPod appends a pod's protobuf encoding, without most of what Object would drop for any Fields but 0.
// Decoding those parts only to drop them would take most of the time of a start.
func AppendPod(to, encoded []byte) ([]byte, error) { return unusedOfPod.appendKept(to, encoded) }

func (m wireMask) appendKept(to, message []byte) (_ []byte, err error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		field := message[:size]
		message = message[size:]
		inner, masked := m[number]
		if !masked || kind != protowire.BytesType {
			to = append(to, field...)
			continue
		}
		if inner == nil {
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(field)
		value, _ := protowire.ConsumeBytes(field[tagSize:])
		to = append(to, field[:tagSize]...)
		start := len(to)
		if to, err = inner.appendKept(to, value); err != nil {
			return nil, err
		}
		var length [binary.MaxVarintLen64]byte
		to = slices.Insert(to, start, protowire.AppendVarint(length[:0], uint64(len(to)-start))...)
	}
	return to, nil
}
