package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// LostIndentation is the cause to give for a flat file that makes no sense.
const LostIndentation = "no line is indented, so the indentation was probably lost in pasting; YAML needs it to tell what belongs to what"

// ToUTF8 returns the decoder for a file that begins with start. It knows UTF-16
// by its byte-order mark, or else by the zero beside its first letter.
func ToUTF8(start []byte) transform.Transformer {
	assumed := unicode.UTF8
	switch {
	case len(start) < 2:
	case start[0] != 0 && start[1] == 0:
		assumed = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case start[0] == 0 && start[1] != 0:
		assumed = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.BOMOverride(assumed.NewDecoder())
}

// Text returns data as UTF-8 with plain line ends. Bytes that are not UTF-8
// become U+FFFD, which is harmless in a comment.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(ToUTF8(data), data) // these decoders replace what they cannot read
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(strings.ToValidUTF8(string(text), "\ufffd")))
}

var (
	oddIndent = regexp.MustCompile(`(?m)^[ -]*[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
	oddSpace  = regexp.MustCompile(`(?m)^[^#\n]*:[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
	slashes   = regexp.MustCompile(`(?m)^[ \t]*/[/*]`)
	tabIndent = regexp.MustCompile(`(?m)^[ -]*\t[ \t]*[^\s#]`)
	codeFence = regexp.MustCompile("(?m)^```")
	template  = regexp.MustCompile(`(?m)^[^#\n]*\{\{`)
	conflict  = regexp.MustCompile(`(?m)^<{7} `)
	indented  = regexp.MustCompile(`(?m)^[ \t]+[^\s#]`)
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
)

// plainText refuses, before any parser spends memory on it, what is too large or is not text.
func plainText(data []byte) ([]byte, *Finding) {
	if len(data) > MaxBytes {
		return nil, faultf(0, "larger than %d MiB, which is the limit", MaxBytes>>20)
	}
	text := Text(data)
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, faultf(0, "not a text file; save it as YAML or JSON in UTF-8")
	}
	starts := 0 // the marks at which a value can start
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
		starts += bytes.Count(text, []byte(mark))
	}
	if starts > maxValues {
		return nil, faultf(0, "more than %d lines or values, which is the limit", maxValues)
	}
	// YAML would take these for part of a key, and silently flatten the file.
	if line := firstLine(text, oddIndent); line > 0 {
		return nil, faultf(line, "indented with a non-breaking or other special space, as pasted from a web page; use plain spaces")
	}
	return text, nil
}

func isFlat(text []byte) bool {
	return !indented.Match(text) && !startsAsJSON(text) && bytes.Count(text, []byte("\n")) > 3
}

func startsAsJSON(text []byte) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimSpace(text), []byte("{"))
	return ok && bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`"`))
}

func firstLine(text []byte, pattern *regexp.Regexp) int {
	at := pattern.FindIndex(text)
	if at == nil {
		return 0
	}
	return lineAt(text, at[0])
}

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }

// explainSyntax names the likely cause of a parser's error, since the parser
// only says where it gave up.
func explainSyntax(text []byte, err error) *Finding {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return faultf(0, "nested more than %d levels deep, which is the limit", MaxDepth)
	}
	if syntax := (*json.SyntaxError)(nil); startsAsJSON(text) && errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) {
		return faultf(lineAt(text, max(int(syntax.Offset)-1, 0)), "not valid JSON: %v", syntax)
	}
	for _, cause := range []struct {
		pattern *regexp.Regexp
		message string
	}{
		{codeFence, "a Markdown code fence was pasted with the YAML; remove the lines of backticks"},
		{conflict, "an unresolved merge conflict starts here"},
		{oddSpace, "a non-breaking or other special space follows the colon, as pasted from a web page; use a plain space"},
		{slashes, "JSON has no comments, and those of YAML start with #"},
		{tabIndent, "indented with a tab; YAML allows only spaces"},
		{template, "this looks like a template; render it first"},
	} {
		if line := firstLine(text, cause.pattern); line > 0 {
			return faultf(line, "%s", cause.message)
		}
	}
	line, message := 0, err.Error()
	if parts := yamlError.FindStringSubmatch(message); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // 0 where the parser gave none
		message = shorten(parts[2])
	}
	switch {
	case isFlat(text):
		message += "; " + LostIndentation
	case strings.Contains(message, "did not find expected key"), strings.Contains(message, "expected '-'"),
		strings.Contains(message, "are not allowed in this context"), strings.Contains(message, "document start"):
		message += "; check the indentation from here on, and quote any value that holds a colon"
	case strings.Contains(message, "alphabetic or numeric"):
		message += `; a value that starts with * or & needs quotes, as in "*"`
	}
	return faultf(line, "not valid YAML: %s", message)
}
