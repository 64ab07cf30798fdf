// Package text decodes delimited text: CSV, and the literal splits of CDAP and SeaTunnel.
package text

import (
	"bytes"
	"cmp"
	"errors"
	"sync/atomic"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A splitter hands out the parts of a text between delimiters, and then nil.
type splitter struct {
	rest, delimiter []byte
	done            bool
}

func (s *splitter) next() []byte {
	if s.done {
		return nil
	}
	part, rest, found := bytes.Cut(s.rest, s.delimiter)
	s.rest, s.done = rest, !found
	if part == nil {
		return []byte{}
	}
	return part
}

// A layout is the declared fields, which a message fills by position, and what lies between them.
type layout struct {
	fields    []value.Field
	delimiter []byte
	surplus   *atomic.Int64
}

func newDecoder(o *format.DecodeOptions, delimiter string, decode func(l *layout, dst, message []byte) ([]byte, error)) (format.Decoder, error) {
	if o.Fields == nil {
		return nil, errors.New("its fields have no names of their own; declare them, as in --fields id:int,name:string")
	}
	l := &layout{o.Fields, []byte(cmp.Or(o.Delimiter, delimiter)), o.SurplusWarning()}
	return format.DecoderFunc(func(dst, message []byte) ([]byte, error) { return decode(l, dst, message) }), nil
}

// NewTSV returns a decoder that splits at each delimiter, a tab by default.
func NewTSV(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, "\t", (*layout).literalSplit)
}

// literalSplit is CDAP's csv and tsv: no quoting, and a last field that is an array takes the rest.
func (l *layout) literalSplit(dst, message []byte) ([]byte, error) {
	parts := splitter{rest: message, delimiter: l.delimiter}
	dst, err := format.AppendFields(dst, l.fields, func(dst []byte, i int, t *value.Type) (_ []byte, err error) {
		if t.Kind != value.Array || i < len(l.fields)-1 {
			text := parts.next()
			return format.AppendCell(dst, t, text, len(text) == 0)
		}
		for dst = append(dst, '['); !parts.done && err == nil; {
			text := parts.next()
			dst, err = format.AppendCell(stream.Comma(dst), t.Elem, text, len(text) == 0)
		}
		return append(dst, ']'), err
	})
	if err == nil && !parts.done {
		l.surplus.Add(1)
	}
	return dst, err
}

// NewSeaTunnel returns the decoder of SeaTunnel's text format.
func NewSeaTunnel(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, ",", (*layout).seaTunnel)
}

// seaTunnel splits literally, and nests with the control characters from U+0002 on.
func (l *layout) seaTunnel(dst, message []byte) ([]byte, error) {
	if len(message) == 0 {
		return dst, format.Empty
	}
	return l.appendRow(dst, l.fields, splitter{rest: message, delimiter: l.delimiter}, 0)
}

func (l *layout) appendRow(dst []byte, fields []value.Field, parts splitter, level byte) ([]byte, error) {
	dst, err := format.AppendFields(dst, fields, func(dst []byte, _ int, t *value.Type) ([]byte, error) {
		return l.appendValue(dst, t, parts.next(), level)
	})
	if err == nil && !parts.done {
		l.surplus.Add(1)
	}
	return dst, err
}

func (l *layout) appendValue(dst []byte, t *value.Type, text []byte, level byte) (_ []byte, err error) {
	if blank := len(bytes.TrimSpace(text)) == 0; blank || t.Kind < value.Array {
		return format.AppendCell(dst, t, text, blank)
	}
	parts := splitter{rest: text, delimiter: []byte{2 + level}}
	switch t.Kind {
	case value.Row:
		return l.appendRow(dst, t.Fields, parts, level+1)
	case value.Array:
		for dst = append(dst, '['); !parts.done && err == nil; {
			dst, err = l.appendValue(stream.Comma(dst), t.Elem, parts.next(), level+1)
		}
		return append(dst, ']'), err
	}
	for dst = append(dst, '{'); !parts.done && err == nil; {
		key, raw, _ := bytes.Cut(parts.next(), []byte{3 + level})
		if dst, err = t.AppendKey(dst, key); err == nil {
			dst, err = l.appendValue(dst, t.Elem, raw, level+1)
		}
	}
	return append(dst, '}'), err
}
