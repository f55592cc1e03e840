package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// partBytes is the size past which a YAML document is parsed in parts. A parser
// needs many times the size of its input, so that is what bounds memory.
const partBytes = 256 << 10

// splitter cuts YAML into documents, and those into parts, by indentation alone.
type splitter struct {
	remainder
	part []byte
	// firstLine is the line of the file that the part's first line stands for.
	firstLine int
	// keyLine opens the top-level entry being read, and itemIndent is that of its items, or -1.
	keyLine    []byte
	itemIndent int
	versioned  bool
}

func (r Reader) readYAML(text io.Reader) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxPieceBytes)
	lines.Split(scanLines)
	s := &splitter{remainder: remainder{Reader: r}, firstLine: 1, itemIndent: -1}
	for number := 1; lines.Scan(); number++ {
		if err := s.take(lines.Bytes(), number); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errPieceSize
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ErrCutShort
	case err != nil:
		return err
	}
	return s.endDocument(0)
}

// scanLines also ends a line at a carriage return alone, as YAML does.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func (s *splitter) take(line []byte, number int) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	var err error
	switch {
	case len(bytes.TrimSpace(content)) == 0 || content[0] == '#':
	case indent == 0 && content[0] == '%':
		line = nil
	case hasWord(line, "---") || hasWord(line, "..."):
		err, line = s.endDocument(number), bytes.TrimSpace(line[3:])
	case hasWord(content, "-"):
		if s.itemIndent < 0 && s.Lists[string(bytes.Trim(s.keyLine, "\"': \t"))] != nil {
			s.itemIndent = indent
		}
		if indent == s.itemIndent && len(s.part) > partBytes {
			err = s.parsePart(number - 1)
			s.part = append(append(s.part, s.keyLine...), '\n')
		}
	case indent == 0:
		// Output that was appended with >> has no line between its documents.
		version := bytes.HasPrefix(line, []byte("apiVersion:"))
		if version && s.versioned {
			err = s.endDocument(number)
		} else if len(s.part) > partBytes {
			err = s.parsePart(number)
		}
		s.versioned = s.versioned || version
		s.keyLine, s.itemIndent = append(s.keyLine[:0], line...), -1
	}
	if s.part = append(append(s.part, line...), '\n'); err == nil && len(s.part) > partBytes+maxPieceBytes {
		return errPieceSize
	}
	return err
}

func hasWord(line []byte, word string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(word))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

func (s *splitter) endDocument(nextLine int) error {
	if err := s.parsePart(nextLine); err != nil {
		return err
	}
	err := s.end()
	s.remainder, s.keyLine, s.itemIndent, s.versioned = remainder{Reader: s.Reader}, nil, -1, false
	return err
}

func (s *splitter) parsePart(nextLine int) error {
	converted, err := toJSON(s.part)
	if err != nil {
		return s.explain(err)
	}
	s.part, s.firstLine = s.part[:0], nextLine
	in := newTokens(bytes.NewReader(converted))
	first, err := in.token()
	if err != nil {
		return err
	}
	return s.add(in, first)
}

var errAliases = fmt.Errorf("aliases expand to more than %d MiB, which is the limit", maxPieceBytes>>20)

func toJSON(part []byte) ([]byte, error) {
	// These count the values that a parser would allocate for, closely enough.
	if bytes.Count(part, []byte(","))+bytes.Count(part, []byte("\n"))+bytes.Count(part, []byte("- ")) > partBytes {
		return nil, errPieceValues
	}
	if bytes.ContainsRune(part, '&') && bytes.ContainsRune(part, '*') {
		var root yamlv3.Node
		if err := yamlv3.Unmarshal(part, &root); err != nil {
			return nil, err
		}
		if left := maxPieceBytes + 8*len(part); !expandsWithin(&root, &left, 0) {
			return nil, errAliases
		}
	}
	return yaml.YAMLToJSONStrict(part)
}

var errPieceValues = fmt.Errorf("one item has more than %d lines or values, which is the limit", partBytes)

func expandsWithin(node *yamlv3.Node, left *int, depth int) bool {
	const perValue = 16
	if node.Alias != nil {
		node = node.Alias
	}
	if *left -= perValue + len(node.Value); *left < 0 || depth > 2*maxDepth {
		return false
	}
	for _, child := range node.Content {
		if !expandsWithin(child, left, depth+1) {
			return false
		}
	}
	return true
}

var (
	parserError = regexp.MustCompile(`line (\d+): (.{1,200})`)
	codeFence   = regexp.MustCompile("(?m)^```")
	tabIndent   = regexp.MustCompile(`(?m)^ *\t`)
)

func (s *splitter) explain(err error) error {
	found := parserError.FindStringSubmatch(err.Error())
	switch {
	case errors.Is(err, errAliases), errors.Is(err, errPieceValues):
		return err
	case strings.Contains(err.Error(), "exceeded max depth"):
		return errDepth
	case codeFence.Match(s.part):
		return errors.New("a Markdown code fence was pasted with it; remove the lines of backticks")
	case found == nil:
		return fmt.Errorf("not valid YAML: %.200s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	line, _ := strconv.Atoi(found[1]) // the pattern allows only digits
	if tabIndent.Match(s.part) {
		found[2] += "; YAML cannot be indented with tabs"
	} else if bytes.ContainsRune(s.part, '\u00a0') {
		found[2] += "; it holds non-breaking spaces, as text from a web page does"
	}
	return fmt.Errorf("line %d: not valid YAML: %s", s.firstLine+line-1, found[2])
}
