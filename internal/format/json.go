package format

import (
	"bytes"
	"errors"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

// appendJSON is the one decoder whose result is payload as it came: base64 forms in it are not bytes.
func appendJSON(dst, message []byte) ([]byte, error) {
	value, err := column.CleanJSON(message)
	return append(dst, value...), err
}

// A picker takes the declared fields from JSON.
type picker struct {
	*Options
	inner Decoder // nil if the message is JSON
}

// WithFields narrows what a decoder gives to the declared fields, if there are any.
func (o *Options) WithFields(d Decoder) Decoder {
	if o.Fields == nil {
		return d
	}
	o.watchFields()
	return &picker{o, d}
}

func (p *picker) AppendJSON(dst, message []byte) (_ []byte, err error) {
	convert := appendPayloadAs
	if p.inner != nil {
		convert = (*column.Type).Append
		message, err = p.inner.AppendJSON(nil, message)
	} else if !isOneLineObject(message) {
		message, err = column.CleanJSON(message)
	}
	switch {
	case err != nil:
		return dst, err
	case stream.IsNull(message):
		return append(dst, "null"...), nil
	case message[0] != '{' && message[0] != '[':
		return dst, errors.New("the message is a single value, not an object with fields")
	}
	p.sought.Note()
	next := 0
	return column.AppendRow(dst, message, p.Fields, func(t *column.Type, dst, value []byte) ([]byte, error) {
		if next++; value != nil {
			p.found[next-1].Note()
		}
		return convert(t, dst, value)
	})
}

// isOneLineObject reports whether a message needs no cleaning before its members are read.
func isOneLineObject(message []byte) bool {
	return len(message) > 0 && message[0] == '{' && bytes.IndexByte(message, '\n') < 0 && bytes.IndexByte(message, '\r') < 0
}
