package transform

import (
	"fmt"

	"kpipe/internal/app"
	"kpipe/internal/format"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
	"kpipe/internal/value"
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

func openDecoding(o DecodeOptions, sources *schema.Sources, part schema.Part, times *value.TimeSettings) (*decoding, error) {
	f := o.Format
	if f == nil {
		return nil, nil
	}
	o.Options.Schemas, o.Options.Part, o.Options.Times = sources, part, times
	times.BindFields(o.Options.Fields)
	decoder, err := f.OpenDecoder(o.Options)
	if _, hasKind := stream.KindOf(err); err != nil && !hasKind { // one with a kind names its own flag or address
		err = fmt.Errorf("--%s %s: %w", part.Flag("format"), f.Name, err)
	}
	return &decoding{decoder, f.Name, o.Options, f.Changes, f.Name != "json" || o.Options.Fields != nil}, err
}

// warn tells of what the decoder dropped or never found.
func (d *decoding) warn(env *app.Env) {
	if d == nil {
		return
	}
	o := d.options
	for _, name := range o.NeverFound() {
		env.Warnf("the field %s was missing from every message; is it spelled right?", name)
	}
	for _, w := range o.Warnings {
		if messages := w.Messages.Load(); messages > 0 {
			env.Stats.Counter(w.Counter).Add(messages)
			env.Warnf(w.Text, plural(messages, "message"))
		}
	}
}
