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

// dropping returns the mask with more fields of a pod dropped: each of the fields under each of the parents.
func (m wireMask) dropping(parents, fields string) wireMask {
	for parent := range strings.FieldsSeq(parents) {
		for field := range strings.FieldsSeq(fields) {
			m.add(reflect.TypeFor[corev1.Pod](), strings.Split(parent+"."+field, "."))
		}
	}
	return m
}

// fieldsBut names a struct's fields, other than some.
func fieldsBut[T any](but string) (names string) {
	for field := range reflect.TypeFor[T]().Fields() {
		if !slices.Contains(strings.Fields(but), field.Name) {
			names += " " + field.Name
		}
	}
	return names
}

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
