package document

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// LostIndentation is the cause to give for a flat file that makes no sense.
const LostIndentation = "no line is indented, so the indentation was probably lost in pasting; YAML needs it to tell what belongs to what"

// NewTextReader returns in as UTF-8, without byte-order marks, of which joining files leaves some in the middle.
// It knows UTF-16 by its mark, or else by the zero beside its first letter. Bytes that it cannot read
// become U+FFFD, which is harmless in a comment.
func NewTextReader(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	assumed := unicode.UTF8
	start, _ := buffered.Peek(2) // a reader that failed here fails again
	switch bytes.IndexByte(start, 0) {
	case 0:
		assumed = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case 1:
		assumed = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	marks := runes.Predicate(func(r rune) bool { return r == '\ufeff' })
	return transform.NewReader(buffered, transform.Chain(unicode.BOMOverride(assumed.NewDecoder()), runes.Remove(marks)))
}

// Text returns data as NewTextReader reads it, with plain line ends.
func Text(data []byte) []byte {
	text, _ := io.ReadAll(NewTextReader(bytes.NewReader(data))) // the decoders replace what they cannot read
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
}

// CountValues is about how many values a parser would allocate for, and takes no memory to tell.
func CountValues(text []byte) (count int) {
	for _, start := range []string{"\n", ",", "[", "{", "- ", "? "} {
		count += bytes.Count(text, []byte(start))
	}
	return count
}

const oddIndentMessage = "indented with a non-breaking or other special space, as pasted from a web page; use plain spaces"

var tooDeep = fmt.Sprintf("nested more than %d levels deep, which is the limit", MaxDepth)

var (
	oddIndent = regexp.MustCompile(`(?m)^[ -]*[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
	oddSpace  = regexp.MustCompile(`(?m)^[^#\n]*:[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
	slashes   = regexp.MustCompile(`(?m)^[ \t]*/[/*]`)
	tabIndent = regexp.MustCompile(`(?m)^[ -]*\t[ \t]*[^\s#]`)
	codeFence = regexp.MustCompile("(?m)^```")
	template  = regexp.MustCompile(`(?m)^[^#\n]*\{\{`)
	conflict  = regexp.MustCompile(`(?m)^<{7} `)
	indented  = regexp.MustCompile(`(?m)^[ \t]+[^\s#]`)
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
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
	if CountValues(text) > maxValues {
		return nil, faultf(0, "more than %d lines or values, which is the limit", maxValues)
	}
	// YAML would take these for part of a key, and silently flatten the file.
	if line := firstLine(text, oddIndent); line > 0 {
		return nil, faultf(line, oddIndentMessage)
	}
	return text, nil
}

func isFlat(text []byte) bool {
	return !indented.Match(text) && !StartsAsJSON(text) && bytes.Count(text, []byte("\n")) > 3
}

// StartsAsJSON tells JSON from YAML's flow style by the quotes around its first key.
func StartsAsJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	rest := bytes.TrimLeft(text, "[{ \t\r\n")
	return len(rest) < len(text) && (len(rest) == 0 || rest[0] == '"')
}

func firstLine(text []byte, pattern *regexp.Regexp) int {
	at := pattern.FindIndex(text)
	if at == nil {
		return 0
	}
	return lineAt(text, at[0])
}

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }

// PastingFault looks in text that a parser refused for what pasting or merging left there. It returns nil if there is none.
func PastingFault(text []byte) *Finding {
	for _, cause := range []struct {
		pattern *regexp.Regexp
		message string
	}{
		{codeFence, "a Markdown code fence was pasted with the YAML; remove the lines of backticks"},
		{conflict, "an unresolved merge conflict starts here"},
		{oddIndent, oddIndentMessage},
		{oddSpace, "a non-breaking or other special space follows the colon, as pasted from a web page; use a plain space"},
		{slashes, "JSON has no comments, and those of YAML start with #"},
		{tabIndent, "indented with a tab; YAML allows only spaces"},
	} {
		if line := firstLine(text, cause.pattern); line > 0 {
			return faultf(line, "%s", cause.message)
		}
	}
	return nil
}

// SyntaxFault takes a YAML parser's error apart. The line is 0 where the parser gave none.
func SyntaxFault(err error) *Finding {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return faultf(0, "%s", tooDeep)
	}
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	return faultf(line, "not valid YAML: %s", shorten(parts[2]))
}

// explainSyntax names the likely cause of a parser's error, since the parser
// only says where it gave up.
func explainSyntax(text []byte, err error) *Finding {
	fault := SyntaxFault(err)
	if fault.Message == tooDeep {
		return fault
	}
	if syntax := (*json.SyntaxError)(nil); StartsAsJSON(text) && errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) {
		return faultf(lineAt(text, max(int(syntax.Offset)-1, 0)), "not valid JSON: %v", syntax)
	}
	if pasted := PastingFault(text); pasted != nil {
		return pasted
	}
	if line := firstLine(text, template); line > 0 {
		return faultf(line, "this looks like a template; render it first")
	}
	switch message := fault.Message; {
	case isFlat(text):
		fault.Message += "; " + LostIndentation
	case strings.Contains(message, "did not find expected key"), strings.Contains(message, "expected '-'"),
		strings.Contains(message, "are not allowed in this context"), strings.Contains(message, "document start"):
		fault.Message += "; check the indentation from here on, and quote any value that holds a colon"
	case strings.Contains(message, "alphabetic or numeric"):
		fault.Message += `; a value that starts with * or & needs quotes, as in "*"`
	}
	return fault
}
