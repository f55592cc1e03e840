package document

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/file/suggest"
)

// MaxFindings is how many faults are worth listing.
const MaxFindings = 200

// Decode stores v in what into points to, by the rules of encoding/json, but
// with case-sensitive keys and going on after a fault. A null counts as left
// out. A list or map replaces the one that was there. Paths start at path.
//
// A field's `alias` tag gives it a second spelling.
func (v *Value) Decode(path string, into any) []Finding {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return []Finding{{Line: v.Line, Path: path, Message: fmt.Sprintf("cannot decode into %T, which is not a pointer to a value", into)}}
	}
	d := decoder{root: target.Type(), rootPath: path}
	d.decode(v, path, target.Elem())
	return d.findings
}

type decoder struct {
	root     reflect.Type
	rootPath string
	findings []Finding
}

func (d *decoder) report(class Class, v *Value, path, message string) {
	if len(d.findings) == MaxFindings {
		class, message = Invalid, fmt.Sprintf("more than %d problems; the rest are not listed", MaxFindings)
	}
	finding := Finding{Class: class, Line: v.Line, Path: path, Message: message}
	if class != Invalid {
		finding.Key = v.Key
	}
	d.findings = append(d.findings, finding)
}

func (d *decoder) full() bool { return len(d.findings) > MaxFindings }

func (d *decoder) decode(v *Value, path string, target reflect.Value) {
	t := target.Type()
	switch {
	case v.Kind == Null || d.full():
	case t.Kind() == reflect.Pointer:
		// A copy, because what was there may be a default that others share.
		fresh := reflect.New(t.Elem())
		if !target.IsNil() {
			fresh.Elem().Set(target.Elem())
		}
		d.decode(v, path, fresh.Elem())
		target.Set(fresh)
	case Opaque(t):
		d.leaf(v, path, target)
	case t.Kind() == reflect.Struct && v.Kind == Map:
		d.structure(v, path, target)
	case t.Kind() == reflect.Slice && v.Kind == List:
		target.Set(reflect.MakeSlice(t, len(v.Children), len(v.Children)))
		for i, item := range v.Children {
			d.decode(item, fmt.Sprintf("%s[%d]", path, i), target.Index(i))
		}
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String && v.Kind == Map:
		target.Set(reflect.MakeMap(t))
		for _, entry := range v.Children {
			element := reflect.New(t.Elem()).Elem()
			d.decode(entry, fmt.Sprintf("%s[%s]", path, shorten(entry.Key)), element)
			target.SetMapIndex(reflect.ValueOf(entry.Key).Convert(t.Key()), element)
		}
	default:
		d.leaf(v, path, target)
	}
}

func (d *decoder) structure(v *Value, path string, target reflect.Value) {
	fields := Fields(target.Type())
	for _, entry := range v.Children {
		i := slices.IndexFunc(fields, func(f Field) bool {
			return f.Key == entry.Key || (entry.Key != "" && f.Tag.Get("alias") == entry.Key)
		})
		switch {
		case d.full():
			return
		case i < 0:
			d.unknown(entry, path, target.Type(), fields)
		case fields[i].Key != entry.Key && v.Get(fields[i].Key) != nil:
			d.report(Repeated, entry, path, fmt.Sprintf("%q is ignored, because %q is given too", entry.Key, fields[i].Key))
		default:
			// Under the field's own name, the entry is found by LineOf.
			entry.Key = fields[i].Key
			d.decode(entry, join(path, entry.Key), fieldByIndex(target, fields[i].Index))
		}
	}
}

// fieldByIndex is like reflect's, but allocates embedded pointers on the way.
func fieldByIndex(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

// secretPath matches the places where a token may have been pasted, whose values no message repeats.
var secretPath = regexp.MustCompile(`(?i)token|secret|password|headers|prometheus$`)

var (
	selectorType = reflect.TypeFor[metav1.LabelSelector]()
	durationType = reflect.TypeFor[metav1.Duration]()
)

func (d *decoder) unknown(entry *Value, path string, t reflect.Type, fields []Field) {
	var keys []string
	for _, f := range fields {
		if f.Owner != reflect.TypeFor[metav1.TypeMeta]() || path == "" {
			keys = append(keys, f.Key)
		}
	}
	class, message := Unknown, "unknown field "+Quote(entry.Key)
	hint := suggest.Hint(entry.Key, keys)
	switch places := pathsWithField(d.root, d.rootPath, entry.Key, nil); {
	case t == selectorType && entry.Kind < List:
		message += fmt.Sprintf("; a selector is written {matchLabels: {%s: %s}}", shorten(entry.Key), Quote(entry.Text))
	case len(places) > 0 && t != selectorType:
		class = Misplaced
		message += " (" + belongs(places) + "; check its indentation)"
	case hint != "":
		message += hint
	case len(keys) == 0:
		message += " (there are no fields here)"
	default:
		message += " (the fields here are " + strings.Join(keys, ", ") + ")"
	}
	d.report(class, entry, path, message)
}

func belongs(places []string) string {
	const most = 2
	names := make([]string, 0, most)
	for _, place := range places[:min(len(places), most)] {
		if place == "" {
			names = append(names, "at the top level")
		} else {
			names = append(names, "under "+place)
		}
	}
	if len(places) > most {
		return "it belongs, for example, " + names[0]
	}
	return "it belongs " + strings.Join(names, " or ")
}

// Truth reads a boolean as Kubernetes does, by YAML 1.1, in which yes and off count.
func (v *Value) Truth() (truth, ok bool) {
	if v.Kind == Bool {
		return v.Text == "true", true
	}
	switch strings.ToLower(v.Text) {
	case "y", "yes", "on":
		return true, true
	case "n", "no", "off":
		return false, true
	}
	return false, false
}

func (d *decoder) leaf(v *Value, path string, target reflect.Value) {
	t := target.Type()
	if truth, ok := v.Truth(); ok && t.Kind() == reflect.Bool && !Opaque(t) {
		target.SetBool(truth)
		return
	}
	fresh := reflect.New(t)
	err := json.Unmarshal(v.JSON(), fresh.Interface())
	switch {
	case err == nil:
		target.Set(fresh.Elem())
	case secretPath.MatchString(path):
		d.report(Invalid, v, path, "must be "+expected(t))
	case Opaque(t) && t != durationType:
		d.report(Invalid, v, path, fmt.Sprintf("cannot use %s: %v", v.describe(), err))
	default:
		d.report(Invalid, v, path, fmt.Sprintf("must be %s, not %s%s", expected(t), v.describe(), typeHint(v, path, t)))
	}
}

func expected(t reflect.Type) string {
	zero := reflect.Zero(t)
	switch {
	case t == durationType:
		return "a duration such as 90s, 15m or 48h"
	case t == selectorType:
		return "a selector such as {matchLabels: {app: web}}"
	case zero.CanInt():
		return "a whole number"
	case zero.CanUint():
		return "a whole number, 0 or more"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return "a list"
	default:
		return "a map"
	}
}

// typeHint says how to correct the usual ways of getting a type wrong.
func typeHint(v *Value, path string, t reflect.Type) string {
	zero := reflect.Zero(t)
	wantsNumber := zero.CanInt() || zero.CanUint() || zero.CanFloat()
	validUnquoted := t.Kind() != reflect.String && json.Unmarshal([]byte(v.Text), reflect.New(t).Interface()) == nil
	switch {
	case t.Kind() == reflect.String && v.Kind == Map && strings.HasSuffix(path, "Selector"):
		return `; this selector is written on one line, as in "pool=vms,zone!=a"`
	case t.Kind() == reflect.String && v.Kind < String:
		return "; put it in quotes"
	case t.Kind() == reflect.Slice && v.Kind == Map:
		return `; start each item with "- "`
	case v.Kind == String && validUnquoted:
		return "; remove the quotes"
	case t.Kind() == reflect.Slice && v.Kind < List:
		return "; write [" + shorten(v.Text) + "]"
	case wantsNumber && v.Kind == String && strings.HasSuffix(v.Text, "%"):
		return "; leave out the % sign"
	case wantsNumber && v.Kind == Number && !strings.ContainsAny(v.Text, ".-"):
		return ", which is out of range"
	}
	return ""
}
