// Package registry reads and writes messages in Confluent's framing, whose schemas are in a registry.
package registry

import (
	"fmt"

	"kpipe/internal/format"
	"kpipe/internal/format/avro"
	"kpipe/internal/format/protobuf"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// A decoder decodes framed Avro, Protobuf and JSON.
type decoder struct {
	bodies *schema.Cache[codec]
	report *format.Report
}

// A codec appends a message's body as JSON, or the reverse.
type codec func(dst, src []byte) ([]byte, error)

// NewDecoder returns a decoder that fetches each schema when it first meets its id.
func NewDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	registry, err := o.Schemas.Registry()
	if err != nil {
		return nil, err
	}
	d := &decoder{report: &o.Report}
	d.bodies = schema.NewCache(func(id uint32) (codec, error) {
		found, err := registry.ByID(id)
		if err != nil {
			return nil, err
		}
		return d.compile(found)
	})
	return o.WithFields(d), nil
}

func (d *decoder) compile(found *schema.Registered) (codec, error) {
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
		if err == nil {
			unknown.AddTo(d.report)
		}
		return dst, err
	}, nil
}

func appendJSONBody(dst, body []byte) ([]byte, error) {
	value, err := stream.CleanJSON(body)
	if err != nil {
		return dst, err
	}
	return stream.AppendPayload(dst, value), nil
}

func (d *decoder) AppendJSON(dst, message []byte) ([]byte, error) {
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
