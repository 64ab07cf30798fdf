package transform

import (
	"fmt"

	"kpipe/internal/format"
	"kpipe/internal/format/avro"
	"kpipe/internal/format/protobuf"
	"kpipe/internal/format/registry"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// A decoding reads a row's key or its value.
type decoding struct {
	format.Decoder
	name    string
	options *format.Options
	changes bool
	typed   bool // base64 forms in the result are bytes
	// unknown counts the Protobuf messages with fields that their type lacks.
	unknown interface{ Unknown() int64 }
}

// result leaves the JSON text null undecoded, since as a value it would become a tombstone.
func (d *decoding) result(decoded []byte) []byte {
	if d.name == "json" && stream.IsNull(decoded) {
		return nil
	}
	return decoded
}

// FormatNames lists the formats that can be decoded.
func FormatNames() []string { return append(format.Names(), "avro", "protobuf", "registry") }

func openDecoding(o DecodeOptions, sources *schema.Sources, part schema.Part) (d *decoding, err error) {
	if o.Format == "" {
		return nil, nil
	}
	d = &decoding{name: o.Format, options: o.Options}
	d.changes, d.typed = format.IsChange(d.name), d.name != "json" || d.options.Fields != nil
	switch d.name {
	case "avro":
		d.Decoder, err = avro.Open(sources, part)
	case "protobuf":
		d.Decoder, err = protobuf.Open(sources, part)
	case "registry":
		d.Decoder, err = registry.NewDecoder(sources)
	default:
		if d.Decoder, err = format.New(d.name, d.options); err != nil {
			return nil, fmt.Errorf("--%s %s: %w", part.Flag("format"), d.name, err)
		}
		return d, nil
	}
	d.unknown, _ = d.Decoder.(interface{ Unknown() int64 })
	d.Decoder = d.options.WithFields(d.Decoder)
	return d, err
}
