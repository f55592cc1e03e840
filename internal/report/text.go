package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// Safe returns text that a terminal shows and does not obey. Control characters, line
// breaks and marks that reverse the writing direction are spelled out, as \x1b or \u202e.
func Safe(text string) string {
	return respell(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

func respell(text string, spell func(rune) string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(spell(r))
		}
	}
	return out.String()
}

// WriteJSON prints a document. It escapes every unprintable character, which JSON itself does not ask for.
func WriteJSON(w io.Writer, document any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	_, err := io.WriteString(w, escapeJSON(text.String()))
	return err
}

func escapeJSON(text string) string {
	return respell(text, func(r rune) (escaped string) {
		if r == '\n' {
			return "\n"
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

// WriteYAML prints a document.
func WriteYAML(w io.Writer, document any) error {
	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	// The converter parses JSON as YAML, which refuses a raw control character and a surrogate pair.
	quoted := respell(string(text), escapeYAML)
	if text, err = yaml.JSONToYAML([]byte(quoted)); err != nil {
		return err
	}
	return WriteSafeYAML(w, text)
}

// WriteSafeYAML prints YAML with every unprintable character escaped. Encoders leave in those that
// reverse the writing direction, and only a string in double quotes can hold an escape.
func WriteSafeYAML(w io.Writer, text []byte) error {
	if !bytes.ContainsFunc(text, needsEscape) {
		_, err := w.Write(text)
		return err
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(text, &root); err != nil {
		return err
	}
	quoteUnprintable(&root)
	var quoted strings.Builder
	encoder := yamlv3.NewEncoder(&quoted)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(&root), encoder.Close()); err != nil {
		return err
	}
	_, err := io.WriteString(w, respell(quoted.String(), escapeYAML))
	return err
}

func needsEscape(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }

func escapeYAML(r rune) string {
	if !needsEscape(r) {
		return string(r)
	}
	return strings.Trim(strconv.QuoteRune(r), "'")
}

func quoteUnprintable(node *yamlv3.Node) {
	if strings.ContainsFunc(node.Value, needsEscape) {
		node.Style = yamlv3.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteUnprintable(child)
	}
}

// Count returns the likes of "1 node" and "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some lists the first few names, and counts the rest.
func some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
