package bulk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
)

// ErrCutShort is the cause to give for a file that ends too soon.
var ErrCutShort = errors.New("the file ends too soon; it was probably cut short in copying")

// ErrNotAnObject is for text, such as a table, that happens to be valid YAML.
var ErrNotAnObject = errors.New("neither a Kubernetes object nor a list of them; kubectl needs -o yaml or -o json")

// remainder gathers what is not in a long list. A YAML document arrives in several parts.
type remainder struct {
	Reader
	rest map[string]json.RawMessage
	size int
}

func (r Reader) readJSON(text io.Reader) error {
	in := newTokens(text)
	for {
		first, err := in.token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		d := remainder{Reader: r}
		if err == nil {
			err = d.add(in, first)
		}
		if err == nil {
			err = d.end()
		}
		if err != nil {
			return in.explain(err)
		}
	}
}

// add reads the value that starts with a token.
func (d *remainder) add(in *tokens, first json.Token) error {
	switch first {
	case nil:
		return nil
	case json.Delim('['):
		return in.items(d.Lists[""])
	case json.Delim('{'):
	default:
		return ErrNotAnObject
	}
	if d.rest == nil {
		d.rest = map[string]json.RawMessage{}
	}
	for in.More() {
		token, err := in.token()
		if err != nil {
			return err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		if err := d.addEntry(in, key); err != nil {
			return err
		}
	}
	_, err := in.token()
	return err
}

func (d *remainder) addEntry(in *tokens, key string) error {
	if each := d.Lists[key]; each != nil {
		d.rest[key] = json.RawMessage("[]")
		switch token, err := in.token(); {
		case err != nil || token == nil:
			return err
		case token != json.Delim('['):
			return fmt.Errorf("%s must be a list", key)
		}
		return in.items(each)
	}
	value, err := in.piece()
	if d.size += len(key) + len(value); d.size > maxPieceBytes {
		return errPieceSize
	}
	d.rest[key] = value
	return err
}

func (d *remainder) end() error {
	if d.rest == nil {
		return nil
	}
	object, err := json.Marshal(d.rest)
	if err != nil {
		return err
	}
	if err := checkPiece(object); err != nil {
		return err
	}
	return d.Rest(object)
}

// tokens is a decoder that never buffers much more than one piece.
type tokens struct {
	*json.Decoder
	source *allowance
}

func newTokens(text io.Reader) *tokens {
	source := &allowance{Reader: text, spent: errPieceSize}
	return &tokens{Decoder: json.NewDecoder(source), source: source}
}

// renew allows for one more piece, and for the decoder's reading ahead.
func (t *tokens) renew() { t.source.left = 3 * maxPieceBytes }

func (t *tokens) token() (json.Token, error) {
	t.renew()
	return t.Token()
}

func (t *tokens) piece() (json.RawMessage, error) {
	t.renew()
	var piece json.RawMessage
	if err := t.Decode(&piece); err != nil {
		return nil, err
	}
	return piece, checkPiece(piece)
}

// items reads a list whose opening bracket has been read.
func (t *tokens) items(each func([]byte) error) error {
	if each == nil {
		return errors.New("a bare list, where a document with apiVersion and kind was expected")
	}
	for t.More() {
		item, err := t.piece()
		if err == nil {
			err = each(item)
		}
		if err != nil {
			return err
		}
	}
	_, err := t.token()
	return err
}

func (t *tokens) explain(err error) error {
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return ErrCutShort
	case !malformed:
		return err
	case strings.Contains(syntax.Error(), "exceeded max depth"):
		return errDepth
	}
	// The decoder stands at the start of the piece that it could not read. Reading that again finds the place.
	unread, _ := io.ReadAll(t.Buffered())
	if again, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(unread, new(json.RawMessage))); ok && again.Error() == syntax.Error() {
		unread = unread[max(again.Offset-1, 0):]
	}
	return fmt.Errorf("line %d: not valid JSON: %w", t.source.lines-bytes.Count(unread, []byte("\n"))+1, err)
}

// Plainly rewords a decoding error, which would otherwise speak of Go's types and layouts.
func Plainly(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be this %.40s", cmp.Or(embedded.ReplaceAllString(wrong.Field, ""), "an item"), wrong.Value)
	}
	if wrong, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.40q is not a time such as 2026-01-05T12:00:00Z", wrong.Value)
	}
	return err
}

var embedded = regexp.MustCompile(`\b[A-Z]\w*\.`)
