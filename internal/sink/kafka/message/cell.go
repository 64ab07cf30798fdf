package message

import (
	"fmt"
	"time"

	"kpipe/internal/column"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A columnType is a type that a flag declares, bound to the run's time zone.
type columnType struct {
	value.Type
	zone      *time.Location
	dataWorks value.Type // writes the column's times as the text of a Conversion
}

func newColumnType(times *value.TimeSettings, name string, t value.Type) *columnType {
	times.Bind(name, &t)
	text := value.Type{Kind: value.String, TimeRule: times.Rule(name, value.TimeFormat{Pattern: dataWorksTime})}
	return &columnType{Type: t, zone: times.Zone(), dataWorks: text}
}

// A field is a column that --fields declares.
type field struct {
	typ      *columnType
	presence column.Presence
}

// A cell is one column of one row.
//
// A date or timestamp stays a moment until it is written, since only then is it known whether the
// output is a wall clock, which drops a zone, or an instant, which daylight saving can make unclear.
type cell struct {
	name     []byte
	json     []byte       // nil if the row lacks the column
	typ      *columnType  // nil if none is declared
	moment   value.Moment // if hasMoment
	declared *value.Type  // of its result, in a row that has its table's schema
}

func (c *cell) isNull() bool    { return stream.IsNull(c.json) }
func (c *cell) isBytes() bool   { return stream.IsBase64(c.json) }
func (c *cell) isTime() bool    { return c.kind().HasDate() && !c.isNull() }
func (c *cell) hasMoment() bool { return c.typ != nil && c.typ.ReadsTime() && !c.isNull() }

func (c *cell) kind() value.Kind {
	if c.typ == nil {
		return value.Any
	}
	return c.typ.Kind
}

// wrap adds the column's name to an error, if there is one.
func (c *cell) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %.80s: %w", c.name, err)
}

// convert gives the cell a type.
func (c *cell) convert(t *columnType, scratch *stream.Arena) (err error) {
	c.typ = t
	switch {
	case c.hasMoment():
		return c.readTime(scratch)
	case c.json == nil && !t.NotNull:
		return nil
	}
	typed, err := t.Append(scratch.Tail(), c.json)
	if err == nil {
		c.json = scratch.Keep(typed)
	}
	return err
}

func (c *cell) readTime(scratch *stream.Arena) error {
	t := c.typ
	text, err := scratch.Bytes(c.json)
	if err != nil {
		return err
	}
	if isMillis(c.name) && t.TakesAsEpoch(c.json) {
		c.moment, err = t.ReadEpoch(text)
	} else {
		c.moment, err = t.Read(text, c.json[0] != '"' && c.json[0] != '{', t.Kind)
	}
	switch {
	case err != nil, t.Kind == value.Timestamp:
	case t.Kind == value.TimestampTZ:
		_, err = t.Instant(c.moment)
	default:
		err = c.writeMoment(scratch)
	}
	if err != nil {
		return fmt.Errorf("cannot read %.60q as a time: %w", text, err)
	}
	return nil
}

// writeMoment converts at once to a date, a string(PATTERN) or a bigint(UNIT), which no output changes.
func (c *cell) writeMoment(scratch *stream.Arena) error {
	typed, err := c.typ.AppendMoment(scratch.Tail(), c.moment)
	if err != nil {
		return err
	}
	c.json = scratch.Keep(typed)
	if c.typ.Kind == value.Date { // only the day is left
		c.moment, err = value.ParseMoment(c.json[1 : len(c.json)-1])
	}
	return err
}

// isMillis reports whether a column is an attribute that the line format defines as epoch milliseconds.
func isMillis(name []byte) bool {
	a, ok := stream.AttributeNamed(name)
	return ok && a.IsMillis()
}

// typedJSON returns the cell as JSON of its type.
func (c *cell) typedJSON(scratch *stream.Arena) ([]byte, error) {
	if !c.isTime() {
		return c.json, nil
	}
	var typed []byte
	var err error
	if c.typ.Kind == value.TimestampTZ {
		at, _ := c.instant() // readTime has checked it
		typed, err = value.AppendZoned(scratch.Tail(), at, c.typ.zone)
	} else {
		typed, err = c.typ.AppendMoment(scratch.Tail(), c.moment)
	}
	return scratch.Keep(typed), c.wrap(err)
}

// instant returns the cell's moment as an instant, in the run's zone.
func (c *cell) instant() (time.Time, error) {
	at, err := c.typ.Instant(c.moment)
	if err != nil {
		return at, c.wrap(fmt.Errorf("cannot read %.60s as an instant: %w", c.json, err))
	}
	return at.In(c.typ.zone), nil
}

func (c *cell) appendMillis(dst []byte) ([]byte, error) {
	at, err := c.instant()
	return value.AppendMillis(dst, at), err
}

// isFinerThan reports whether the cell's time has digits below a precision of at most a second.
func (c *cell) isFinerThan(precision time.Duration) bool {
	return c.moment.AsWritten().Nanosecond()%int(precision) != 0
}
