package document

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Field is a struct field as JSON sees it.
type Field struct {
	reflect.StructField
	// Key is the field's name in a document.
	Key string
	// Owner is the struct that declares the field, which may be an embedded one.
	Owner reflect.Type
}

// Fields lists the keys of a struct, those of embedded structs included.
func Fields(t reflect.Type) []Field {
	var own, promoted []Field
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		key, _, _ := strings.Cut(tag, ",")
		switch inner := Indirect(f.Type); {
		case tag == "-":
		case f.Anonymous && key == "" && inner.Kind() == reflect.Struct:
			if inner == t || (!f.IsExported() && inner != f.Type) {
				continue
			}
			for _, sub := range Fields(inner) {
				sub.Index = slices.Concat(f.Index, sub.Index)
				promoted = append(promoted, sub)
			}
		case f.IsExported():
			if key == "" {
				key = f.Name
			}
			own = append(own, Field{StructField: f, Key: key, Owner: t})
		}
	}
	promoted = slices.DeleteFunc(promoted, func(p Field) bool {
		return slices.ContainsFunc(own, func(f Field) bool { return f.Key == p.Key })
	})
	return append(promoted, own...)
}

// Indirect returns the type that t points to, or t itself.
func Indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// Opaque reports whether values of t decode by rules of their own.
func Opaque(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) ||
		t.Kind() == reflect.Interface || (t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8)
}

// pathsWithField lists the paths under t at which key is a field.
func pathsWithField(t reflect.Type, path, key string, above []reflect.Type) []string {
	t = Indirect(t)
	if Opaque(t) || slices.Contains(above, t) {
		return nil
	}
	above = append(above, t)
	if t.Kind() == reflect.Slice {
		return pathsWithField(t.Elem(), path+"[]", key, above)
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var found []string
	for _, f := range Fields(t) {
		if f.Key == key {
			found = append(found, path)
		}
		found = append(found, pathsWithField(f.Type, join(path, f.Key), key, above)...)
	}
	return found
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
