package transform

import (
	"fmt"

	"kpipe/internal/format"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// A decoding reads a row's key or its value.
type decoding struct {
	format.Decoder
	name    string
	options *format.DecodeOptions
	changes bool
	typed   bool // base64 forms in the result are bytes
}

// result leaves the JSON text null undecoded, since as a value it would become a tombstone.
func (d *decoding) result(decoded []byte) []byte {
	if d.name == "json" && stream.IsNull(decoded) {
		return nil
	}
	return decoded
}

func openDecoding(o DecodeOptions, sources *schema.Sources, part schema.Part) (*decoding, error) {
	f := o.Format
	if f == nil {
		return nil, nil
	}
	o.Options.Schemas, o.Options.Part = sources, part
	decoder, err := f.OpenDecoder(o.Options)
	if _, hasKind := stream.KindOf(err); err != nil && !hasKind { // one with a kind names its own flag or address
		err = fmt.Errorf("--%s %s: %w", part.Flag("format"), f.Name, err)
	}
	return &decoding{decoder, f.Name, o.Options, f.Changes, f.Name != "json" || o.Options.Fields != nil}, err
}
