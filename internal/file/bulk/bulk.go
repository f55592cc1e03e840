// Package bulk reads JSON and YAML files that are too large to parse at once, such as
// snapshots and plans. It hands out the items of their long lists one at a time, as JSON.
package bulk

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// The limits on one piece, which is an item of a long list, or all of a document but its long lists.
const (
	maxPieceBytes = 4 << 20
	maxPieceMaps  = 50_000
	maxDepth      = 64
)

var (
	errPieceSize = fmt.Errorf("one item is larger than %d MiB, which is the limit", maxPieceBytes>>20)
	errPieceMaps = fmt.Errorf("one item holds more than %d maps and lists, which is the limit", maxPieceMaps)
	errDepth     = fmt.Errorf("nested more than %d levels deep, which is the limit", maxDepth)
)

// Reader says what to do with the pieces of a file. An error from any of its functions ends the reading.
type Reader struct {
	// MaxBytes limits the file, once it is decompressed.
	MaxBytes int64
	// Lists receives the items of a document's long lists, by their top-level key.
	// A document that is itself a list has the key "".
	Lists map[string]func(item []byte) error
	// Rest receives what else a document holds, as one object, once its lists have been read.
	Rest func(object []byte) error
}

// Read reads one or more documents, in UTF-8 or UTF-16, gzipped or not.
func (r Reader) Read(in io.Reader) error {
	tooLarge := fmt.Errorf("larger than %d MiB, which is the limit", r.MaxBytes>>20)
	if file, ok := in.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > r.MaxBytes {
			return tooLarge
		}
	}
	raw := bufio.NewReader(in)
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return fmt.Errorf("decompressing: %w", err)
		}
		raw = bufio.NewReader(unzipped)
	}
	start, _ := raw.Peek(2) // whatever failed here fails again below
	decoder := transform.Chain(document.ToUTF8(start), runes.Remove(runes.Predicate(isBOM)))
	text := bufio.NewReaderSize(transform.NewReader(&allowance{Reader: raw, left: r.MaxBytes, spent: tooLarge}, decoder), 64<<10)

	head, err := text.Peek(4 << 10)
	switch trimmed := bytes.TrimSpace(head); {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case bytes.IndexByte(head, 0) >= 0:
		return errors.New("not a text file; it should be JSON or YAML")
	case startsAsJSON(trimmed):
		return r.readJSON(text)
	default:
		return r.readYAML(text)
	}
}

// isBOM finds the marks that joining two files leaves in the middle.
func isBOM(r rune) bool { return r == '\ufeff' }

// startsAsJSON tells JSON from YAML's flow style by the quotes around its first key.
func startsAsJSON(text []byte) bool {
	rest := bytes.TrimLeft(text, "[{ \t\r\n")
	return len(rest) < len(text) && (len(rest) == 0 || rest[0] == '"')
}

// allowance is a reader that fails once more than so many bytes have been read.
type allowance struct {
	io.Reader
	left  int64
	spent error
	lines int
}

func (a *allowance) Read(p []byte) (int, error) {
	if a.left < 0 {
		return 0, a.spent
	}
	n, err := a.Reader.Read(p[:min(int64(len(p)), a.left+1)])
	a.lines += bytes.Count(p[:n], []byte("\n"))
	if a.left -= int64(n); a.left < 0 {
		return 0, a.spent
	}
	return n, err
}

// checkPiece holds valid JSON to the limits before anything is built from it.
func checkPiece(piece []byte) error {
	if len(piece) > maxPieceBytes {
		return errPieceSize
	}
	depth, maps, quoted := 0, 0, false
	for i := 0; i < len(piece); i++ {
		switch c := piece[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			if depth, maps = depth+1, maps+1; depth > maxDepth {
				return errDepth
			} else if maps > maxPieceMaps {
				return errPieceMaps
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}
