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

// A codec appends a message's body as JSON, or the reverse.
type codec func(dst, src []byte) ([]byte, error)

// A Reader decodes framed Avro, Protobuf and JSON. It fetches each schema when it first meets its id.
type Reader struct {
	schemas *schema.Cache[uint32, compiled]
}

type compiled struct {
	decode  codec
	connect []byte // nil unless the schema is that of a Debezium event
}

// NewReader returns a Reader that tells count what Protobuf messages hold beyond their schemas.
func NewReader(sources *schema.Sources, count func(protobuf.Unknown)) (*Reader, error) {
	schemas, err := schema.ByID(sources, func(found *schema.Registered) (compiled, error) {
		decode, err := compile(found, count)
		if err != nil {
			return compiled{}, err
		}
		return compiled{decode, connectSchemaOf(found)}, nil
	})
	return &Reader{schemas}, err
}

// NewDecoder returns a Reader, behind the declared fields if there are any.
func NewDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	r, err := NewReader(o.Schemas, protobuf.WarnOfUnknown(o))
	if err != nil {
		return nil, err
	}
	return o.WithFields(r), nil
}

// AppendJSON implements format.Decoder.
func (r *Reader) AppendJSON(dst, message []byte) ([]byte, error) {
	id, body, err := schema.CutFrame(message)
	if err != nil {
		return dst, err
	}
	s, err := r.schemas.Get(id)
	if err != nil {
		return dst, err
	}
	if dst, err = s.decode(dst, body); err != nil {
		return dst, fmt.Errorf("schema id %d: %w", id, err)
	}
	return dst, nil
}

// ConnectSchema implements format.ConnectDecoder.
func (r *Reader) ConnectSchema(message []byte) []byte {
	id, _, err := schema.CutFrame(message)
	if err != nil {
		return nil
	}
	s, _ := r.schemas.Get(id) // AppendJSON reports the error
	return s.connect
}

func compile(found *schema.Registered, count func(protobuf.Unknown)) (codec, error) {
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
	types, err := schema.NewTree(found, protobuf.Plans{}.Compile)
	if err != nil {
		return nil, err
	}
	return func(dst, body []byte) ([]byte, error) {
		plan, message, err := types.Cut(body)
		if err != nil {
			return dst, err
		}
		dst, unknown, err := plan.Decode(dst, message)
		if err == nil {
			count(unknown)
		}
		return dst, err
	}, nil
}

func appendJSONBody(dst, body []byte) ([]byte, error) {
	value, err := stream.CleanJSON(body)
	if err != nil {
		return dst, err
	}
	return format.AppendInert(dst, value), nil
}
