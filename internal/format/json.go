package format

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

// appendJSON is the one decoder whose result is payload as it came: base64 forms in it are not bytes.
func appendJSON(dst, message []byte) ([]byte, error) {
	value, err := column.CleanJSON(message)
	return append(dst, value...), err
}

// A picker takes the declared fields from JSON, by name, and remembers which it has ever found.
type picker struct {
	inner  Decoder // nil if the message is JSON
	fields []column.Field
	used   atomic.Bool
	found  []atomic.Bool
}

// WithFields narrows what a decoder gives to the declared fields, if there are any.
func (o *Options) WithFields(d Decoder) Decoder {
	if o.Fields == nil {
		return d
	}
	return o.pick(d)
}

func (o *Options) pick(inner Decoder) *picker {
	o.picker = &picker{inner: inner, fields: o.Fields, found: make([]atomic.Bool, len(o.Fields))}
	return o.picker
}

// NeverFound returns the declared fields that every message so far has lacked.
func (o *Options) NeverFound() (names []string) {
	for i, f := range o.Fields {
		if p := o.picker; p != nil && p.used.Load() && !p.found[i].Load() {
			names = append(names, f.Name)
		}
	}
	return names
}

// raise writes a flag only once, so that the cores that read it keep their copies.
func raise(flag *atomic.Bool) {
	if !flag.Load() {
		flag.Store(true)
	}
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
	raise(&p.used)
	next := 0
	return column.AppendRow(dst, message, p.fields, func(t *column.Type, dst, value []byte) ([]byte, error) {
		if next++; value != nil {
			raise(&p.found[next-1])
		}
		return convert(t, dst, value)
	})
}

// isOneLineObject reports whether a message needs no cleaning before its members are read.
func isOneLineObject(message []byte) bool {
	return len(message) > 0 && message[0] == '{' && bytes.IndexByte(message, '\n') < 0 && bytes.IndexByte(message, '\r') < 0
}

// appendPayloadAs converts JSON from a message, in which only a declared type can make bytes.
func appendPayloadAs(t *column.Type, dst, value []byte) ([]byte, error) {
	if mayImitateBytes(value) && !holdsBytes(t) {
		value = appendInert(nil, value, 0)
	}
	return t.Append(dst, value)
}

func mayImitateBytes(value []byte) bool {
	return len(value) > 0 && (value[0] == '{' || value[0] == '[') &&
		(bytes.Contains(value, []byte("base64__")) || bytes.Contains(value, []byte(`\u00`)))
}

func holdsBytes(t *column.Type) bool {
	return t.Kind == column.Bytes || t.Elem != nil && holdsBytes(t.Elem) ||
		slices.ContainsFunc(t.Fields, func(f column.Field) bool { return holdsBytes(&f.Type) })
}

// maxInertDepth bounds how often a byte is scanned. What lies deeper becomes text whole.
const maxInertDepth = 32

// appendInert turns every object that looks like the base64 form into a string of its text.
func appendInert(dst, value []byte, depth int) []byte {
	if !mayImitateBytes(value) {
		return append(dst, value...)
	}
	if value[0] == '[' && depth < maxInertDepth {
		elements, _ := stream.Elements(nil, value)
		dst = append(dst, '[')
		for _, element := range elements {
			dst = appendInert(column.Comma(dst), element, depth+1)
		}
		return append(dst, ']')
	}
	members, err := stream.Members(nil, value)
	if err != nil || depth >= maxInertDepth || column.Member(members, "__base64__") != nil {
		return stream.AppendString(dst, value)
	}
	dst = append(dst, '{')
	for _, m := range members {
		dst = appendInert(column.AppendName(dst, m.Name), m.Value, depth+1)
	}
	return append(dst, '}')
}
