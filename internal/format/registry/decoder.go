// Package registry reads and writes messages in Confluent's framing, whose schemas are in a registry.
package registry

import (
	"fmt"
	"sync/atomic"

	"kpipe/internal/column"
	"kpipe/internal/format/avro"
	"kpipe/internal/format/protobuf"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// A Decoder decodes framed Avro, Protobuf and JSON. It is safe for concurrent use.
type Decoder struct {
	bodies  *schema.Cache[codec]
	unknown atomic.Int64
}

// A codec appends a message's body as JSON, or the reverse.
type codec func(dst, src []byte) ([]byte, error)

// NewDecoder returns a decoder that fetches each schema when it first meets its id.
func NewDecoder(sources *schema.Sources) (*Decoder, error) {
	registry, err := sources.Registry()
	if err != nil {
		return nil, err
	}
	d := new(Decoder)
	d.bodies = schema.NewCache(func(id uint32) (codec, error) {
		found, err := registry.ByID(id)
		if err != nil {
			return nil, err
		}
		return d.compile(found)
	})
	return d, nil
}

func (d *Decoder) compile(found *schema.Registered) (codec, error) {
	switch found.Type {
	case schema.Avro:
		s, err := avro.Parse(found.Text, found.Imports...)
		if err != nil {
			return nil, fmt.Errorf("schema id %d: %w", found.ID, err)
		}
		if s.IsBytes() { // Confluent's serializers leave out the length
			return func(dst, body []byte) ([]byte, error) { return stream.AppendBase64(dst, body), nil }, nil
		}
		return s.AppendJSON, nil
	case schema.JSON:
		return appendJSONBody, nil
	}
	file, err := found.File()
	if err != nil {
		return nil, err
	}
	types := schema.NewTree(file, protobuf.Plans{}.Compile)
	return func(dst, body []byte) ([]byte, error) {
		plan, message, err := types.Cut(body)
		if err != nil {
			return dst, err
		}
		dst, unknown, err := plan.Decode(dst, message)
		if unknown && err == nil {
			d.unknown.Add(1)
		}
		return dst, err
	}, nil
}

func appendJSONBody(dst, body []byte) ([]byte, error) {
	value, err := column.CleanJSON(body)
	if err != nil {
		return dst, err
	}
	return stream.AppendPayload(dst, value), nil
}

// AppendJSON appends a message as one JSON value.
func (d *Decoder) AppendJSON(dst, message []byte) ([]byte, error) {
	id, body, err := schema.CutFrame(message)
	if err != nil {
		return dst, err
	}
	decode, err := d.bodies.Get(id)
	if err != nil {
		return dst, err
	}
	if dst, err = decode(dst, body); err != nil {
		return dst, fmt.Errorf("schema id %d: %w", id, err)
	}
	return dst, nil
}

// Unknown counts the Protobuf messages that had fields which their type lacks.
func (d *Decoder) Unknown() int64 { return d.unknown.Load() }
