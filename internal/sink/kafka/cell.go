package kafkasink

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

// A cell is one column of one row.
type cell struct {
	name []byte
	json []byte // nil if the row lacks the column
	kind column.Kind
	time time.Time // if isTime
}

func (c *cell) isNull() bool  { return stream.IsNull(c.json) }
func (c *cell) isBytes() bool { return stream.IsBase64(c.json) }
func (c *cell) isTime() bool  { return c.kind.HasDate() && !c.isNull() }

func (c *cell) blame(err error) error { return fmt.Errorf("column %.80s: %w", c.name, err) }

// A field is a column whose type --fields declares.
type field struct {
	sighting
	column.Type
}

// isMessage reports whether the row's columns are the fields of its value, rather than its members.
func (b *builder) isMessage() bool {
	if b.row.IsRecord() {
		return true
	}
	// Where columns are known by name, one called __value__ cannot be meant.
	return b.mode.named() && b.row.Get(stream.Value) != nil && b.row.OnlyAttributes()
}

var errNoColumns = errors.New("its value is not a JSON object, so it has no columns; decode it with kproj --format, or copy it without --mode")

// columns returns the columns of the current row.
func (b *builder) columns() ([]cell, error) {
	if b.loaded {
		return b.cells, nil
	}
	members, message := b.row.Members, b.isMessage()
	if message {
		value, err := b.scope.Value()
		if err != nil {
			return nil, err
		}
		if members, err = b.scope.Fields(); err != nil && !stream.IsNull(value) {
			return nil, errNoColumns
		}
	}
	b.cells = b.cells[:0]
	for _, m := range members {
		if !message && b.mode.changes() && describesChange(m.Name) {
			continue
		}
		b.cells = append(b.cells, cell{name: m.Name, json: m.Value})
		if err := b.applyType(&b.cells[len(b.cells)-1]); err != nil {
			return nil, err
		}
	}
	b.loaded = true
	return b.cells, nil
}

// applyType converts a cell to the type that --fields gives its name, if it does.
func (b *builder) applyType(c *cell) error {
	if len(b.fields) == 0 {
		return nil
	}
	f := b.fields[string(c.name)]
	if f == nil {
		return nil
	}
	if c.json != nil {
		f.Note()
	}
	c.kind = f.Kind
	var typed []byte
	var err error
	if c.isTime() {
		if c.time, err = b.parseTime(c); err == nil {
			typed = appendISO(b.scratch.Tail(), c)
		}
	} else if c.json != nil || f.NotNull {
		typed, err = f.Append(b.scratch.Tail(), c.json)
	}
	if err != nil {
		return c.blame(err)
	}
	if typed != nil {
		c.json = b.scratch.Keep(typed)
	}
	return nil
}

// parseTime reads a time as kproj does, but in the zone of --timezone.
func (b *builder) parseTime(c *cell) (time.Time, error) {
	text, err := b.scratch.Bytes(c.json)
	if err != nil {
		return time.Time{}, err
	}
	t, err := column.ParseDated(text, c.json[0] != '"', c.kind, b.zone)
	if err != nil {
		return t, fmt.Errorf("cannot read %.60q as a time: %w", text, err)
	}
	if c.kind == column.Date {
		if _, epoch := column.ParseNumber(text); epoch {
			t = t.In(b.zone)
		}
		return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, b.zone), nil
	}
	return t.In(b.zone), nil
}

func appendISO(dst []byte, c *cell) []byte {
	layout := column.TimestampLayout
	switch c.kind {
	case column.Date:
		layout = column.DateLayout
	case column.TimestampTZ:
		layout = time.RFC3339Nano
	}
	return append(c.time.AppendFormat(append(dst, '"'), layout), '"')
}

// appendMillis appends a time as milliseconds since 1970, with six decimals if it is finer than that.
func appendMillis(dst []byte, t time.Time) []byte {
	const million = 1_000_000
	millis, nanos := t.UnixMilli(), int64(t.Nanosecond()%million)
	if nanos == 0 {
		return strconv.AppendInt(dst, millis, 10)
	}
	if millis < 0 {
		dst, millis, nanos = append(dst, '-'), -millis-1, million-nanos
	}
	dst = strconv.AppendInt(dst, millis, 10)
	point := len(dst)
	dst = strconv.AppendInt(dst, million+nanos, 10) // the leading 1 keeps the zeros, and gives way to the point
	dst[point] = '.'
	return dst
}
