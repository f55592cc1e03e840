package bulk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"time"
)

func (r Reader) readJSON(text io.Reader) error {
	for in := newTokens(text); ; {
		first, err := in.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		d := partial{Reader: r}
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

// partial is the document being read. It gathers what is not in a long list, from several pages if it is YAML.
type partial struct {
	Reader
	rest map[string]json.RawMessage
	size int
}

// add reads the value that starts with a token.
func (d *partial) add(in *tokens, first json.Token) error {
	switch {
	case first == nil:
		return nil
	case first == json.Delim('['):
		return in.items(d.Lists[""])
	case first != json.Delim('{'):
		return ErrNotAnObject
	case d.rest == nil:
		d.rest = map[string]json.RawMessage{}
	}
	for in.More() {
		token, err := in.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		if each := d.Lists[key]; each != nil {
			d.rest[key], err = json.RawMessage("[]"), in.list(key, each)
		} else {
			d.rest[key], err = in.value()
			d.size += len(key) + len(d.rest[key])
		}
		if err != nil || d.size > maxItemBytes {
			return cmp.Or(err, errItemSize)
		}
	}
	_, err := in.Token()
	return err
}

func (d *partial) end() error {
	if d.rest == nil {
		return nil
	}
	object, err := json.Marshal(d.rest)
	if err != nil {
		return err
	}
	d.rest, d.size = nil, 0
	return d.Rest(object)
}

// tokens is a decoder that never buffers much more than one item.
type tokens struct {
	*json.Decoder
	source *meter
}

func newTokens(text io.Reader) *tokens {
	t := &tokens{}
	t.source = &meter{Reader: text, check: func(read int64) error {
		// The decoder buffers well beyond the item that it is in.
		if read-t.InputOffset() > 3*maxItemBytes {
			return errItemSize
		}
		return nil
	}}
	t.Decoder = json.NewDecoder(t.source)
	return t
}

func (t *tokens) value() (value json.RawMessage, _ error) {
	if err := t.Decode(&value); err != nil || len(value) > maxItemBytes {
		return nil, cmp.Or(err, errItemSize)
	}
	return value, nil
}

func (t *tokens) list(key string, each func([]byte) error) error {
	switch token, err := t.Token(); {
	case err != nil || token == nil:
		return err
	case token != json.Delim('['):
		return fmt.Errorf("%s must be a list", key)
	}
	return t.items(each)
}

// items reads a list whose opening bracket has been read.
func (t *tokens) items(each func([]byte) error) error {
	if each == nil {
		return errors.New("a bare list, where a document with apiVersion and kind was expected")
	}
	for t.More() {
		item, err := t.value()
		if err == nil {
			err = each(item)
		}
		if err != nil {
			return err
		}
	}
	_, err := t.Token()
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
		return errors.New("nested more than 10000 levels deep, which is the limit")
	}
	// The decoder stands at the start of the value that it could not read. Reading that again finds the place.
	unread, _ := io.ReadAll(t.Buffered())
	if again, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(unread, new(json.RawMessage))); ok && again.Error() == syntax.Error() {
		unread = unread[max(again.Offset-1, 0):]
	}
	return fmt.Errorf("line %d: not valid JSON: %w", t.source.lines-bytes.Count(unread, []byte("\n"))+1, err)
}

// Plainly rewords a decoding error, which would otherwise speak of Go's types and layouts.
func Plainly(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be this %.40s; it must be %s", cmp.Or(embedded.ReplaceAllString(wrong.Field, ""), "an item"), wrong.Value, describe(wrong.Type))
	}
	if wrong, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.40q is not a time such as 2026-01-05T12:00:00Z", wrong.Value)
	}
	return err
}

func describe(t reflect.Type) string {
	switch value := reflect.Zero(t); {
	case value.CanInt(), value.CanUint():
		return "a whole number within its range, with no quotes or point"
	case value.CanFloat():
		return "a number, with no quotes"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "text"
	case t.Kind() == reflect.Slice:
		return "a list"
	}
	return "a map"
}

var embedded = regexp.MustCompile(`\b[A-Z]\w*\.`)
