package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The limits on a file. Values and text are counted with aliases expanded.
const (
	MaxBytes  = 1 << 20
	MaxDepth  = 64
	maxValues = 100_000
	maxText   = 4 * MaxBytes
)

// File is what Parse could read.
type File struct {
	// Documents are those that are not empty, up to the first that cannot be read.
	Documents []*Value
	// Repeats are the keys that were given twice.
	Repeats []Finding
	// Fault is why reading stopped early, or nil.
	Fault *Finding
	// Flat is true if no line is indented.
	Flat bool
}

// Parse reads JSON or a stream of YAML documents.
func Parse(data []byte) File { return parse(data, func(line int) int { return line }) }

// ParseText reads the file that a string holds, as in a ConfigMap. Lines are
// those of the outer file.
func (v *Value) ParseText() File {
	return parse([]byte(v.Text), func(line int) int {
		if v.textLine == 0 || line == 0 {
			return v.Line
		}
		return v.textLine + line - 1
	})
}

func parse(data []byte, outer func(line int) int) File {
	b := builder{line: outer, maxValues: maxValues}
	text, fault := plainText(data)
	if fault == nil {
		b.file.Flat = isFlat(text)
		fault = b.readYAML(text)
	}
	if fault != nil {
		fault.Line = outer(fault.Line)
		b.file.Fault = fault
	}
	return b.file
}

// Resolve expands a node of a Kubernetes object as kubectl would, to at most so many keys and values.
// The function line turns the parser's lines into those of the file.
func Resolve(node *yaml.Node, maxValues int, line func(int) int) (*Value, error) {
	b := builder{line: line, maxValues: maxValues, asKubectl: true}
	value, fault := b.fromYAML(node, 1)
	switch {
	case fault != nil:
		return nil, fmt.Errorf("line %d: %s", line(fault.Line), fault.Message)
	case len(b.file.Repeats) > 0:
		repeat := b.file.Repeats[0]
		return nil, fmt.Errorf("line %d: not valid YAML: %s is given twice", repeat.Line, Quote(repeat.Key))
	}
	return value, nil
}

// builder makes Values of YAML nodes, and holds them to the limits.
type builder struct {
	file      File
	line      func(parsed int) int
	maxValues int
	// asKubectl reads yes and off as booleans wherever they stand, and lets any tag or character pass.
	asKubectl    bool
	values, text int
}

func (b *builder) count(node *yaml.Node, depth int) *Finding {
	b.values++
	b.text += len(node.Value)
	switch {
	case depth > MaxDepth:
		return faultf(node.Line, "%s", tooDeep)
	case b.values > b.maxValues:
		return faultf(node.Line, "more than %d values, with aliases expanded, which is the limit", b.maxValues)
	case b.text > maxText:
		return faultf(node.Line, "more than %d MiB of text, with aliases expanded, which is the limit", maxText>>20)
	case b.asKubectl:
		return nil
	case strings.ContainsRune(node.Value, utf8.RuneError):
		return faultf(node.Line, "%s is not UTF-8; save the file as UTF-8", Quote(node.Value))
	case node.Kind == yaml.ScalarNode && !strings.HasPrefix(node.ShortTag(), "!!"):
		return faultf(node.Line, "YAML reads %s as a tag; put the value in quotes", Quote(node.ShortTag()))
	}
	return nil
}

func faultf(line int, format string, args ...any) *Finding {
	return &Finding{Line: line, Message: fmt.Sprintf(format, args...)}
}

// dropRepeats keeps the last entry of each key, as Kubernetes does.
func (b *builder) dropRepeats(m *Value) {
	last := make(map[string]*Value, len(m.Children))
	for _, entry := range m.Children {
		if earlier, ok := last[entry.Key]; ok && len(b.file.Repeats) < MaxFindings {
			repeat := Finding{Class: Repeated, Line: entry.Line, Key: entry.Key, Message: fmt.Sprintf(
				"%s is given twice, so the one on line %d is ignored", Quote(entry.Key), earlier.Line)}
			if !slices.Contains(b.file.Repeats, repeat) {
				b.file.Repeats = append(b.file.Repeats, repeat)
			}
		}
		last[entry.Key] = entry
	}
	m.Children = slices.DeleteFunc(m.Children, func(entry *Value) bool { return last[entry.Key] != entry })
}

func (b *builder) readYAML(text []byte) *Finding {
	if json.Valid(text) {
		text = jsonAsYAML(text)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explainSyntax(text, err)
		}
		for _, root := range node.Content {
			value, fault := b.fromYAML(root, 1)
			if fault != nil {
				return fault
			}
			if value.Kind != Null {
				b.file.Documents = append(b.file.Documents, value)
			}
		}
	}
}

func (b *builder) fromYAML(node *yaml.Node, depth int) (*Value, *Finding) {
	value := &Value{Line: b.line(node.Line)}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if fault := b.count(node, depth); fault != nil {
		return nil, fault
	}
	switch node.Kind {
	case yaml.MappingNode:
		value.Kind = Map
		return value, b.fillMap(value, node, depth)
	case yaml.SequenceNode:
		value.Kind = List
		for _, item := range node.Content {
			child, fault := b.fromYAML(item, depth+1)
			if fault != nil {
				return nil, fault
			}
			value.Children = append(value.Children, child)
		}
	default:
		value.Kind, value.Text = b.scalar(node)
		if node.Style&yaml.LiteralStyle != 0 {
			value.textLine = b.line(node.Line + 1)
		}
	}
	return value, nil
}

func (b *builder) fillMap(m *Value, node *yaml.Node, depth int) *Finding {
	var merged []*Value
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return faultf(key.Line, "a key must be plain text; if this is a template such as {{ .Values.x }}, render it first")
		}
		if fault := b.count(key, depth); fault != nil {
			return fault
		}
		entry, fault := b.fromYAML(pair[1], depth+1)
		if fault != nil {
			return fault
		}
		entry.Key, entry.Line = key.Value, b.line(pair[0].Line)
		switch {
		case key.ShortTag() != "!!merge":
			m.Children = append(m.Children, entry)
		case entry.Kind == List:
			merged = append(merged, entry.Children...)
		default:
			merged = append(merged, entry)
		}
	}
	b.dropRepeats(m)
	return merge(m, merged, node.Line)
}

// merge applies YAML's "<<": the map's own keys win, then the earlier source's.
func merge(m *Value, sources []*Value, line int) *Finding {
	if len(sources) == 0 {
		return nil
	}
	has := map[string]bool{}
	for _, entry := range m.Children {
		has[entry.Key] = true
	}
	for _, source := range sources {
		if source.Kind != Map {
			return faultf(line, `"<<" merges maps, not %s`, source.describe())
		}
		for _, entry := range source.Children {
			if !has[entry.Key] {
				has[entry.Key] = true
				m.Children = append(m.Children, entry)
			}
		}
	}
	return nil
}

func (b *builder) scalar(node *yaml.Node) (Kind, string) {
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return Null, ""
	case tag == "!!bool", b.asKubectl && tag == "!!str" && node.Style == 0 && len(node.Value) <= len("off"):
		var truth bool
		if node.Decode(&truth) == nil {
			return Bool, strconv.FormatBool(truth)
		}
	case tag == "!!int", tag == "!!float":
		var number any // signed, unsigned or floating, as its size asks
		if node.Decode(&number) != nil {
			break
		}
		if text, err := json.Marshal(number); err == nil {
			return Number, string(text)
		}
	}
	return String, node.Value
}

var jsonString = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*:)?`)

// jsonAsYAML respells valid JSON, line for line, for a YAML parser, which refuses
// some of it: tabs, surrogate pairs, "\/", and a key that is far from its colon.
func jsonAsYAML(text []byte) []byte {
	return jsonString.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(match []byte) []byte {
		end := bytes.LastIndexByte(match, '"') + 1
		var s string
		_ = json.Unmarshal(match[:end], &s) // the text is valid
		if end < len(match) {
			return fmt.Appendf(nil, "? %+q%s", s, match[end:])
		}
		return strconv.AppendQuoteToASCII(nil, s)
	})
}
