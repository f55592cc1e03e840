package bulk_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/evenkeel-io/descheduler/internal/file/bulk"
)

// pieces returns what a reader is handed, as compact JSON.
func pieces(in io.Reader) (got []string, _ error) {
	keep := func(piece []byte) error {
		var compact bytes.Buffer
		err := json.Compact(&compact, piece)
		got = append(got, compact.String())
		return err
	}
	err := bulk.Reader{MaxBytes: 32 << 20, Lists: map[string]func([]byte) error{"items": keep}, Rest: keep}.Read(in)
	return got, err
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const (
		inYAML = "apiVersion: v1\nitems:\n- a: é\n- a: 2\nkind: List\n"
		inJSON = "{\n \"apiVersion\": \"v1\",\n \"items\": [{\"a\": \"é\"}, {\"a\": 2}],\n \"kind\": \"List\"\n}\n"
	)
	want := []string{`{"a":"é"}`, `{"a":2}`, `{"apiVersion":"v1","items":[],"kind":"List"}`}
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
		return func(s string) string {
			encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(s)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"as it is":         func(s string) string { return s },
		"with a BOM":       func(s string) string { return "\ufeff" + s },
		"with CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"with CR":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"with no last LF":  strings.TrimSpace,
		"by PowerShell":    utf16(unicode.LittleEndian, unicode.UseBOM),
		"in bare UTF-16BE": utf16(unicode.BigEndian, unicode.IgnoreBOM),
		"gzipped":          gzipped,
	} {
		for _, text := range []string{inYAML, inJSON, "%YAML 1.2\n---\n# hello\n" + inYAML + "...\n---\n"} {
			got, err := pieces(strings.NewReader(save(text)))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%q %s: %v\n%s", text, name, err, diff)
			}
		}
	}
	for _, joined := range []string{inYAML + inYAML, inYAML + "---\n" + inYAML, inYAML + "...\n\ufeff" + inYAML, inJSON + "\ufeff" + inJSON} {
		got, err := pieces(strings.NewReader(joined))
		if diff := cmp.Diff(append(want, want...), got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", joined, err, diff)
		}
	}
}

func TestLongYAMLIsReadInPartsAndItsFaultsKeepTheirLines(t *testing.T) {
	const items = 700
	for _, indent := range []string{"", "  "} {
		var text strings.Builder
		text.WriteString("apiVersion: v1\nitems:\n")
		for i := range items {
			fmt.Fprintf(&text, "%[1]s- i: %[2]d\n%[1]s  list:\n%[1]s  - %[3]s\n", indent, i, strings.Repeat("x", 1000))
		}
		got, err := pieces(strings.NewReader(text.String() + "kind: List\n"))
		if err != nil || len(got) != items+1 || got[items] != `{"apiVersion":"v1","items":[],"kind":"List"}` {
			t.Fatalf("read %d pieces, want %d: %v", len(got), items+1, err)
		}
		_, err = pieces(strings.NewReader(text.String() + indent + "- a: b: c\n"))
		if want := fmt.Sprintf("line %d: not valid YAML", 3+3*items); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnAliasFindsItsAnchorHoweverFarBackThatIs(t *testing.T) {
	const items = 6000 // more than one item may hold
	filler := strings.Repeat("- {<<: *first, b: "+strings.Repeat("x", 1000)+"}\n", items)
	for _, start := range []string{"items:\n- &first {a: 1}\n", "defaults: &first {a: 1}\nitems: # all\n- *first\n"} {
		got, err := pieces(strings.NewReader(start + filler + "- *first\nkind: List\n"))
		if err != nil || len(got) != items+3 || got[items+1] != `{"a":1}` || !strings.HasSuffix(got[items], `","a":1}`) {
			t.Errorf("%q: read %d pieces, want %d: %v", start, len(got), items+3, err)
		}
	}
}

func TestYAMLScalarsAreReadAsKubectlReadsThem(t *testing.T) {
	got, err := pieces(strings.NewReader(`items: [[yes, Off, "no", nO, 010, 1e3, 2026-01-05T12:00:00Z, !mine x, ~]]`))
	if want := `[true,false,"no","nO",8,1000,"2026-01-05T12:00:00Z","x",null]`; err != nil || got[0] != want {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
}

// endless repeats text for ever, and counts what was taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.taken+i)%len(e.text)]
	}
	e.taken += len(p)
	return len(p), nil
}

func TestAnEndlessFileIsRefusedAfterLittleOfItIsRead(t *testing.T) {
	for _, test := range []struct {
		start, repeated, want string
		mostMiB               int
	}{
		{`{"items":[`, "[", "nested more than 10000", 1},
		{`{"items":[`, " ", "one item is larger than 4 MiB", 13},
		{`{"items":["`, "x", "one item is larger than 4 MiB", 13},
		{`{"a":1`, `,"key":"` + strings.Repeat("v", 100) + `"`, "one item is larger than 4 MiB", 5},
		{"a: ", "x", "one item is larger than 4 MiB", 5},
		{"items:\n- a:\n", "  - " + strings.Repeat("x", 100) + "\n", "one item is larger than 4 MiB", 5},
		{`{"items":[1`, `,"` + strings.Repeat("x", 1<<16) + `"`, "larger than 32 MiB", 33},
		{"", "\x00", "not a text file", 1},
	} {
		tail := &endless{text: test.repeated}
		_, err := pieces(io.MultiReader(strings.NewReader(test.start), tail))
		if err == nil || !strings.Contains(err.Error(), test.want) || tail.taken > test.mostMiB<<20 {
			t.Errorf("%q: got %v after %d MiB, want %q within %d", test.start, err, tail.taken>>20, test.want, test.mostMiB)
		}
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	bomb := "a0: &a0 " + strings.Repeat("x", 10000) + "\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for text, want := range map[string]string{
		bomb:              "more than 4 MiB of text, with aliases expanded",
		"a: &a [*a]\n":    "nested more than 64",
		"a: 1\na: 2\n":    "line 2: not valid YAML",
		"a:\n\tb: 1\n":    "line 2: not valid YAML: found character that cannot start any token; indented with a tab",
		"```\na: 1\n```":  "Markdown code fence",
		"a:\u00a01\nb: 2": "non-breaking or other special space",
		"items: 3\n":      "items must be a list",
		"NAME  READY\n":   "kubectl needs -o yaml",
		`{"items":[{"a`:   "cut short",
		"{\"items\":[\n{},\n{\n\"a\":,\n\"b\":1}]}":                                     "line 4: not valid JSON",
		"a: " + strings.Repeat("[", 70) + strings.Repeat("]", 70):                       "nested more than 64",
		"a: " + strings.Repeat("[", 100_000):                                            "nested more than 64",
		"a: [" + strings.Repeat("1,", 400_000) + "]":                                    "more than 262144 lines or values",
		gzipped(`{"items":[` + strings.Repeat(`"`+strings.Repeat("x", 1<<20)+`",`, 20)): "gzip makes it more than 250 times larger",
		"items:\n- &a " + strings.Repeat("x", 2000) + strings.Repeat("\n- *a", 5000):    "expanding aliases makes it more than 250 times larger",
		"items:\n" + strings.Repeat("- &a ["+strings.Repeat("x,", 10_000)+"]\n", 110):   "anchors and comments take more than 192 MiB",
	} {
		if _, err := pieces(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
