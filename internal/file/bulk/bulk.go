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
	"runtime/debug"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// The limits on an item of a long list. All of a document but its long lists counts as one item.
const (
	maxItemBytes = 4 << 20
	// MaxItemValues is checked here for YAML. A receiver checks the part of a JSON item that it decodes.
	MaxItemValues = 1 << 18
)

// Neither gzip nor aliases may expand a file more than maxExpansion times, once it is past smallFileBytes.
const (
	maxExpansion   = 250
	smallFileBytes = 8 << 20
)

const (
	// maxReceivedBytes is the memory that a file's receivers may hold.
	maxReceivedBytes = 704 << 20
	// heapGoal has the collector run before garbage doubles that.
	heapGoal = 768 << 20
)

var (
	// ErrCutShort is the cause to give for a file that ends too soon.
	ErrCutShort = errors.New("the file ends too soon; it was probably cut short in copying")
	// ErrNotAnObject is for text, such as a table, that happens to be valid YAML.
	ErrNotAnObject = errors.New("neither a Kubernetes object nor a list of them; kubectl needs -o yaml or -o json")
	// ErrItemValues is for an item that is past MaxItemValues.
	ErrItemValues = fmt.Errorf("one item has more than %d lines or values, which is the limit", MaxItemValues)

	errItemSize = fmt.Errorf("one item is larger than %d MiB, which is the limit", maxItemBytes>>20)
)

// Reader says what to do with the contents of a file. An error from any of its functions ends the reading.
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
	r.Lists = NewMemoryGuard(maxReceivedBytes).guarded(r.Lists)
	previous := debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), heapGoal))
	defer debug.SetMemoryLimit(previous)

	stored := &meter{Reader: in, check: func(int64) error { return nil }}
	plain, err := gunzip(bufio.NewReader(stored))
	if err != nil {
		return fmt.Errorf("decompressing: %w", err)
	}
	text := bufio.NewReaderSize(document.NewTextReader(&meter{Reader: plain, check: func(read int64) error {
		if read > r.MaxBytes {
			return tooLarge
		}
		return checkExpansion("gzip", stored.read, read)
	}}), 64<<10)

	switch head, err := text.Peek(4 << 10); {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case bytes.IndexByte(head, 0) >= 0:
		return errors.New("not a text file; it should be JSON or YAML")
	case document.StartsAsJSON(head):
		return r.readJSON(text)
	default:
		return r.readYAML(text)
	}
}

func gunzip(in *bufio.Reader) (io.Reader, error) {
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		return gzip.NewReader(in)
	}
	return in, nil
}

func checkExpansion(by string, from, to int64) error {
	if to > smallFileBytes && to > maxExpansion*from {
		return fmt.Errorf("%s makes it more than %d times larger, which is the limit", by, maxExpansion)
	}
	return nil
}

// meter counts the bytes and lines that are read, and fails when check does.
type meter struct {
	io.Reader
	check func(read int64) error
	read  int64
	lines int
}

func (m *meter) Read(p []byte) (n int, err error) {
	// Reads are long, because a JSON decoder scans a run of spaces anew after each.
	for more := 0; n < min(len(p), 1<<18) && err == nil; n += more {
		more, err = m.Reader.Read(p[n:])
	}
	m.read += int64(n)
	m.lines += bytes.Count(p[:n], []byte("\n"))
	if exceeded := m.check(m.read); exceeded != nil {
		return 0, exceeded
	}
	return n, err
}
