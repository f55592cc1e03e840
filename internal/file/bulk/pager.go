package bulk

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

const (
	pageBytes    = 4 << 10
	continuedTag = "!continued"
)

// pager breaks a long list into YAML documents of about pageBytes. A parser builds a whole document at once,
// in some 40 times its size, and kubectl prints a cluster as one.
type pager struct {
	lists map[string]func([]byte) error
	in    *bufio.Scanner
	// page is the text since the last break, of which sent bytes have been read.
	page []byte
	sent int
	read int64
	// values counts those of the page.
	values int
	// lines counts the lines that were sent, and added lists those that the file does not have.
	lines int
	added []int
	// key is that of the top-level entry being read, and dash is how its items start, once one was seen.
	key, dash  string
	hasVersion bool
	err        error
}

func newPager(text io.Reader, lists map[string]func([]byte) error) *pager {
	in := bufio.NewScanner(text)
	in.Buffer(nil, maxItemBytes)
	in.Split(scanLines)
	return &pager{lists: lists, in: in}
}

func (p *pager) Read(into []byte) (int, error) {
	for p.sent == len(p.page) {
		if !p.in.Scan() {
			p.err = p.in.Err()
			return 0, cmp.Or(p.err, io.EOF)
		}
		if p.err = p.addLine(p.in.Bytes()); p.err != nil {
			return 0, p.err
		}
	}
	n := copy(into, p.page[p.sent:])
	p.sent += n
	return n, nil
}

func (p *pager) addLine(line []byte) error {
	p.read += int64(len(line)) + 1
	switch content := bytes.TrimLeft(line, " "); {
	case len(bytes.TrimSpace(content)) == 0 || content[0] == '#':
	case line[0] == '%':
		line = nil // the parser refuses to be told of YAML 1.2
	case hasWord(line, "---"), hasWord(line, "..."):
		copy(line, "---")
		p.breakPage()
		p.key, p.dash, p.hasVersion = "", "", false
	case hasWord(content, "-"):
		dash := line[:len(line)-len(content)+1]
		if p.dash == "" && p.lists[p.key] != nil {
			p.dash = string(dash)
		}
		if p.dash == string(dash) && len(p.page) > pageBytes {
			p.breakPage()
			p.insert("--- " + continuedTag)
			if p.key != "" {
				p.insert(p.key + ":")
			}
		}
	case len(content) == len(line):
		key, _, _ := bytes.Cut(line, []byte(":"))
		p.key, p.dash = string(bytes.Trim(key, `"' `)), ""
		// Output that was appended with >> has no line between its documents.
		if p.key == "apiVersion" && p.hasVersion {
			p.breakPage()
			p.insert("---")
		}
		p.hasVersion = p.hasVersion || p.key == "apiVersion"
	}
	p.write(line)
	switch {
	case len(p.page) > pageBytes+maxItemBytes:
		return errItemSize
	case p.values > pageBytes+MaxItemValues:
		return ErrItemValues
	}
	return nil
}

func hasWord(line []byte, word string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(word))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

func (p *pager) breakPage() { p.page, p.sent, p.values = p.page[:0], 0, 0 }

func (p *pager) write(line []byte) {
	p.page = append(append(p.page, line...), '\n')
	p.values += document.CountValues(line) + 1
	p.lines++
}

func (p *pager) insert(line string) {
	p.write([]byte(line))
	p.added = append(p.added, p.lines)
}

// fileLine returns the line of the file that the parser knows by a number.
func (p *pager) fileLine(parsed int) int {
	added, _ := slices.BinarySearch(p.added, parsed)
	return parsed - added
}

// explain says why the parser failed.
func (p *pager) explain(err error) error {
	switch {
	case errors.Is(p.err, bufio.ErrTooLong):
		return errItemSize
	case errors.Is(p.err, io.ErrUnexpectedEOF):
		return ErrCutShort
	case p.err != nil:
		return p.err
	}
	fault := document.SyntaxFault(err)
	if pasted := document.PastingFault(p.page); pasted != nil {
		fault.Message += "; " + pasted.Message
	}
	if fault.Line == 0 {
		return errors.New(fault.Message)
	}
	return fmt.Errorf("line %d: %s", p.fileLine(fault.Line), fault.Message)
}

// scanLines also ends a line at a carriage return alone, as YAML does.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
