package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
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
	b := builder{outer: outer}
	text, fault := plainText(data)
	if fault == nil {
		b.file.Flat = isFlat(text)
		if json.Valid(text) {
			fault = b.readJSON(text)
		} else {
			fault = b.readYAML(text)
		}
	}
	if fault != nil {
		fault.Line = outer(fault.Line)
		b.file.Fault = fault
	}
	return b.file
}

// builder makes Values and holds them to the limits.
type builder struct {
	file         File
	outer        func(line int) int
	values, text int
}

func (b *builder) count(line, depth int, text string) *Finding {
	b.values++
	b.text += len(text)
	switch {
	case depth > MaxDepth:
		return faultf(line, "nested more than %d levels deep, which is the limit", MaxDepth)
	case b.values > maxValues:
		return faultf(line, "more than %d values, with aliases expanded, which is the limit", maxValues)
	case b.text > maxText:
		return faultf(line, "more than %d MiB of text, with aliases expanded, which is the limit", maxText>>20)
	case strings.ContainsRune(text, utf8.RuneError):
		return faultf(line, "%s is not UTF-8; save the file as UTF-8", Quote(text))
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
			repeat := Finding{Class: Repeated, Line: entry.Line, Message: fmt.Sprintf(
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
	value := &Value{Line: b.outer(node.Line)}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if fault := b.count(node.Line, depth, node.Value); fault != nil {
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
		if tag := node.ShortTag(); !strings.HasPrefix(tag, "!!") {
			return nil, faultf(node.Line, "YAML reads %s as a tag; put the value in quotes", Quote(tag))
		}
		value.Kind, value.Text = scalar(node)
		if node.Style&yaml.LiteralStyle != 0 {
			value.textLine = b.outer(node.Line + 1)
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
		if fault := b.count(key.Line, depth, key.Value); fault != nil {
			return fault
		}
		entry, fault := b.fromYAML(pair[1], depth+1)
		if fault != nil {
			return fault
		}
		entry.Key, entry.Line = key.Value, b.outer(pair[0].Line)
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

func scalar(node *yaml.Node) (Kind, string) {
	switch node.ShortTag() {
	case "!!null":
		return Null, ""
	case "!!bool":
		var truth bool
		if node.Decode(&truth) == nil {
			return Bool, fmt.Sprint(truth)
		}
	case "!!int", "!!float":
		var whole int64
		if node.ShortTag() == "!!int" && node.Decode(&whole) == nil {
			return Number, fmt.Sprint(whole)
		}
		var number float64
		if node.Decode(&number) == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			text, _ := json.Marshal(number) // a finite number always marshals
			return Number, string(text)
		}
	}
	return String, node.Value
}

// readJSON exists because YAML parsers refuse some valid JSON, such as surrogate pairs.
func (b *builder) readJSON(text []byte) *Finding {
	tokens := &jsonTokens{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	tokens.UseNumber()
	value, fault := b.fromJSON(tokens, 1)
	if fault == nil && value.Kind != Null {
		b.file.Documents = append(b.file.Documents, value)
	}
	return fault
}

// jsonTokens follows the line while it reads JSON that is known to be valid.
type jsonTokens struct {
	*json.Decoder
	text []byte
	line int
}

func (t *jsonTokens) next() json.Token {
	from := t.InputOffset()
	token, _ := t.Token() // the text is valid
	t.line += bytes.Count(t.text[from:t.InputOffset()], []byte("\n"))
	return token
}

func (b *builder) fromJSON(tokens *jsonTokens, depth int) (*Value, *Finding) {
	token := tokens.next()
	value := &Value{Line: b.outer(tokens.line)}
	switch token := token.(type) {
	case bool:
		value.Kind, value.Text = Bool, fmt.Sprint(token)
	case json.Number:
		value.Kind, value.Text = Number, token.String()
		if whole, fraction, _ := strings.Cut(value.Text, "."); strings.Trim(fraction, "0") == "" {
			value.Text = whole // 5.0 is 5, as it is in YAML
		}
	case string:
		value.Kind, value.Text = String, token
	case json.Delim:
		value.Kind = List
		if token == '{' {
			value.Kind = Map
		}
	}
	if fault := b.count(tokens.line, depth, value.Text); fault != nil || value.Kind < List {
		return value, fault
	}
	for tokens.More() {
		var key string
		if value.Kind == Map {
			key, _ = tokens.next().(string)
		}
		line := tokens.line
		child, fault := b.fromJSON(tokens, depth+1)
		if fault != nil {
			return nil, fault
		}
		if value.Kind == Map {
			child.Key, child.Line = key, b.outer(line)
		}
		value.Children = append(value.Children, child)
	}
	tokens.next()
	if value.Kind == Map {
		b.dropRepeats(value)
	}
	return value, nil
}
