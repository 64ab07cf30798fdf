package format

import (
	"fmt"
	"sync/atomic"

	"kpipe/internal/column"
)

// AppendFields appends an object of the fields, whose values come from appendValue, in order.
func AppendFields(dst []byte, fields []column.Field, appendValue func(dst []byte, i int, t *column.Type) ([]byte, error)) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := range fields {
		f := &fields[i]
		if dst, err = appendValue(column.AppendName(dst, []byte(f.Name)), i, &f.Type); err != nil {
			return dst, fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return append(dst, '}'), nil
}

// AppendCell converts a field's text. A missing field is null. So is a blank one, as its format
// defines that, unless it is a string that cannot be null.
func AppendCell(dst []byte, t *column.Type, text []byte, blank bool) ([]byte, error) {
	if text == nil || blank && (!t.NotNull || t.Kind != column.String) {
		return t.Append(dst, nil)
	}
	return t.AppendText(dst, text)
}

// TrackFields prepares for NoteField. A format that finds declared fields by name calls it once.
func (o *DecodeOptions) TrackFields() { o.found = make([]atomic.Bool, len(o.Fields)) }

// NoteField records whether a message had the declared field with this index.
func (r *Report) NoteField(i int, found bool) {
	// Loading first keeps the cores from fighting over the cache line.
	if found && !r.found[i].Load() {
		r.found[i].Store(true)
	}
	if !r.searched.Load() {
		r.searched.Store(true)
	}
}

// NeverFound returns the declared fields that every message so far has lacked.
func (o *DecodeOptions) NeverFound() (names []string) {
	for i := range o.found {
		if o.searched.Load() && !o.found[i].Load() {
			names = append(names, o.Fields[i].Name)
		}
	}
	return names
}
