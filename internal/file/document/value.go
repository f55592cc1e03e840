// Package document reads YAML and JSON as people save them, within limits, and
// decodes them strictly, reporting every fault with its line and path.
package document

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Kind is the JSON type of a Value.
type Kind int

// The kinds of Value.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// Value is one node of a document, with aliases and merges resolved.
type Value struct {
	Kind Kind
	// Key is the name under which the parent map holds the value.
	Key string
	// Line is where the value starts or, in a map, where its key stands. It counts from 1.
	Line int
	// Text is a string's content, or the JSON form of a number or boolean.
	Text string
	// Children are a list's items or a map's entries, in the file's order. No key occurs twice.
	Children []*Value

	// textLine is the first line of a literal block, whose lines are the file's own.
	textLine int
}

// Get follows keys down through maps. It returns nil where there is no such
// entry, and may be called on nil.
func (v *Value) Get(keys ...string) *Value {
	if v == nil || len(keys) == 0 {
		return v
	}
	if v.Kind == Map {
		for _, child := range v.Children {
			if child.Key == keys[0] {
				return child.Get(keys[1:]...)
			}
		}
	}
	return nil
}

// TextAt returns the text of the scalar under keys, or "".
func (v *Value) TextAt(keys ...string) string {
	if found := v.Get(keys...); found != nil {
		return found.Text
	}
	return ""
}

// LineOf returns the line of path, such as "a[0].b[key]", or of as much of it as exists.
func (v *Value) LineOf(path string) int {
	var next *Value
	rest := path
	for i, child := range v.Children {
		key := child.Key
		if v.Kind == List {
			key = strconv.Itoa(i)
		}
		// Keys may hold dots, so the longest match wins.
		for _, step := range []string{key, "." + key, "[" + key + "]"} {
			after, ok := strings.CutPrefix(path, step)
			if ok && len(after) < len(rest) && (after == "" || after[0] == '.' || after[0] == '[') {
				next, rest = child, after
			}
		}
	}
	if next == nil {
		return v.Line
	}
	return next.LineOf(rest)
}

// JSON returns the value as compact JSON.
func (v *Value) JSON() []byte { return v.appendJSON(nil) }

func (v *Value) appendJSON(out []byte) []byte {
	switch v.Kind {
	case Null:
		return append(out, "null"...)
	case Bool, Number:
		return append(out, v.Text...)
	case String:
		return appendQuoted(out, v.Text)
	default:
		brackets := "[]"
		if v.Kind == Map {
			brackets = "{}"
		}
		out = append(out, brackets[0])
		for i, child := range v.Children {
			if i > 0 {
				out = append(out, ',')
			}
			if v.Kind == Map {
				out = append(appendQuoted(out, child.Key), ':')
			}
			out = child.appendJSON(out)
		}
		return append(out, brackets[1])
	}
}

func appendQuoted(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always marshals
	return append(out, quoted...)
}

// describe names the value in a message.
func (v *Value) describe() string {
	switch v.Kind {
	case Null:
		return "nothing"
	case List:
		return "a list"
	case Map:
		return "a map"
	case String:
		return "the text " + Quote(v.Text)
	default:
		return shorten(v.Text)
	}
}

// Quote quotes a user's text for a message, cut short if it is long.
func Quote(s string) string { return strconv.Quote(shorten(s)) }

func shorten(s string) string {
	const longest = 80
	if len(s) <= longest {
		return s
	}
	return strings.ToValidUTF8(s[:longest], "") + "..."
}

// Class says what sort of fault a Finding is, so that the caller can weigh it.
type Class int

// The classes of Finding.
const (
	// Invalid is a value, or a whole file, that cannot be read.
	Invalid Class = iota
	// Unknown is a key that the type does not have.
	Unknown
	// Misplaced is a key that the type has elsewhere.
	Misplaced
	// Repeated is a key given twice. The later one is kept.
	Repeated
)

// Finding is one fault in a document.
type Finding struct {
	Class Class
	Line  int
	Path  string
	// Key is the entry under Path that is at fault, where the fault is in the key itself.
	Key     string
	Message string
}
