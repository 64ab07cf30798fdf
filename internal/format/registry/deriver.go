package registry

import (
	"fmt"
	"sync"
	"sync/atomic"

	"kpipe/internal/format/avro"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// maxVersions keeps an object whose names are data from filling the registry.
const maxVersions = 100

// A deriver encodes with a schema derived from the values so far, and registers a wider one when
// a value does not fit.
type deriver struct {
	declared []value.Field
	times    *value.TimeSettings
	register func(*avro.Schema) (codec, error)
	current  atomic.Pointer[codec]

	mu       sync.Mutex
	shape    avro.Shape
	text     string // of the current schema
	versions int
	err      error
}

func (d *deriver) appendMessage(dst, raw []byte) ([]byte, error) {
	if encode := d.current.Load(); encode != nil {
		if out, err := (*encode)(dst, raw); err == nil {
			return out, nil
		}
	}
	encode, err := d.widen(raw)
	if err != nil {
		return dst, err
	}
	return encode(dst, raw)
}

func (d *deriver) widen(raw []byte) (_ codec, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil {
		return nil, d.err
	}
	shape := d.shape
	if members, notObject := stream.Members(nil, raw); d.versions == 0 && len(d.declared) > 0 && notObject == nil {
		var fields []value.Field // the row's first, to keep their order
		for _, m := range stream.Distinct(members) {
			fields = append(fields, value.Field{Name: string(m.Name)})
		}
		shape, err = shape.Declare(append(fields, d.declared...))
	}
	if err == nil {
		shape, err = shape.Widen(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("no Avro schema can be derived: %w", err)
	}
	text := shape.String()
	if text == d.text {
		return *d.current.Load(), nil
	}
	s, err := avro.Parse(text)
	if err != nil {
		return nil, err
	}
	s.Times = d.times
	if _, err := s.AppendMessage(nil, raw); err != nil { // a dirty record registers nothing
		return nil, err
	}
	d.versions++
	if d.versions > maxVersions {
		d.err = stream.Failed.Errorf("the derived Avro schema has changed %d times; give --avro-schema, or declare objects whose names vary as maps with --fields", maxVersions)
		return nil, d.err
	}
	encode, err := d.register(s)
	if d.err = err; err != nil {
		return nil, err
	}
	d.shape, d.text = shape, text
	d.current.Store(&encode)
	return encode, nil
}
