package format

import (
	"fmt"

	"kpipe/internal/column"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// AppendFields appends an object of the fields, whose values come from appendValue, in order.
func AppendFields(dst []byte, fields []value.Field, appendValue func(dst []byte, i int, t *value.Type) ([]byte, error)) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := range fields {
		f := &fields[i]
		if dst, err = appendValue(stream.AppendName(dst, []byte(f.Name)), i, &f.Type); err != nil {
			return dst, fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return append(dst, '}'), nil
}

// AppendCell converts a field's text. A missing field is null. So is a blank one, as its format
// defines that, unless it is a string that cannot be null.
func AppendCell(dst []byte, t *value.Type, text []byte, blank bool) ([]byte, error) {
	if text == nil || blank && (!t.NotNull || t.Kind != value.String) {
		return t.Append(dst, nil)
	}
	return t.AppendText(dst, text)
}

// TrackFields returns a Presence for each declared field, for a format that finds them by name.
func (o *DecodeOptions) TrackFields() []column.Presence {
	o.presence = make([]column.Presence, len(o.Fields))
	return o.presence
}

// NeverFound returns the declared fields that every message so far has lacked.
func (o *DecodeOptions) NeverFound() (names []string) {
	for i := range o.presence {
		if o.presence[i].AlwaysMissing() {
			names = append(names, o.Fields[i].Name)
		}
	}
	return names
}
