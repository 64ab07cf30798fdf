// Package cdc reads and writes change data: the JSON of Canal, DataWorks, Debezium, Maxwell and Oracle GoldenGate.
//
// A dialect's reader fills in an event, of which decode.go makes change rows. Its writer
// spells a message, which encode.go makes of one Change or of the two halves of an update.
package cdc

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A Column is one value of a row.
type Column struct {
	Name  []byte
	Kind  value.Kind  // String, Boolean, BigInt, Decimal for any other number, Row for an object or array, Bytes, Date or Timestamp
	Type  *value.Type // as the row's schema declares it, or nil
	Value []byte      // nil for null; the bytes themselves for Bytes; otherwise JSON
	Time  time.Time   // for Date and Timestamp, in the zone whose wall clock is meant
}

// Unknown stands for an event time that the source did not give.
const Unknown = -1

// A Change is one change to one table.
type Change struct {
	Op                      string // one of package format's
	Database, Schema, Table []byte // UTF-8, or nil
	PrimaryKey              []string
	HasSchema               bool  // the row came with its table's schema, which the message is to keep
	Partial                 bool  // it is half of an update that leaves columns out
	EventTime               int64 // milliseconds since 1970, or Unknown
	WriteTime               int64
	Sequence                int64 // grows with each change
	Snapshot                bool  // the row was copied from the table, not from its log
	Columns                 []Column
	Statement               []byte // of DDL
}

// Clone returns a copy that shares no memory.
func (c Change) Clone() *Change {
	c.Database, c.Table, c.Statement = bytes.Clone(c.Database), bytes.Clone(c.Table), bytes.Clone(c.Statement)
	c.Schema, c.Columns = bytes.Clone(c.Schema), slices.Clone(c.Columns)
	for i := range c.Columns {
		column := &c.Columns[i]
		column.Name, column.Value = bytes.Clone(column.Name), bytes.Clone(column.Value)
	}
	return &c
}

func (c *Change) eventTime() int64 {
	if c.EventTime == Unknown {
		return c.WriteTime
	}
	return c.EventTime
}

// An Encoder writes one format. Any goroutine may use it.
type Encoder struct {
	Precision time.Duration // the finest part of a timestamp that the format keeps
	WallClock bool          // the format holds a time without its zone, rather than an instant
	// TypedWallClocks says that it holds a wall clock too, in a column whose Type is Timestamp.
	TypedWallClocks bool
	// PartialUpdates says that an update can leave a column alone: by a Placeholder, or else by leaving it out.
	PartialUpdates bool
	Placeholder    string
	OnlyTruncates  bool // it has no message for other DDL
	// AppendHeartbeat appends a message to say that the writer is alive. It is nil if the format has none.
	AppendHeartbeat func(dst []byte, millis int64) []byte

	untyped       bool // a message has no list of columns, so the halves of an update may differ in them
	appendMessage func(dst []byte, m message) []byte
}

// A message is one change, or a whole update.
type message struct {
	*Change               // of an update, the second half
	before, after *Change // nil if the message has no such image
}

// Append appends the message for one change. Where the format has no way to say half of an
// update, -U becomes a delete and +U an insert, which leaves a copy of the table right.
func (e *Encoder) Append(dst []byte, c *Change) []byte {
	switch c.Op {
	case format.OpDDL:
		return e.appendMessage(dst, message{Change: c})
	case format.OpUpdateBefore, format.OpDelete:
		return e.appendMessage(dst, message{Change: c, before: c})
	}
	return e.appendMessage(dst, message{Change: c, after: c})
}

// AppendUpdate appends the one message for both halves of an update, if the format can hold them.
func (e *Encoder) AppendUpdate(dst []byte, before, after *Change) (_ []byte, ok bool) {
	sameColumn := func(a, b Column) bool {
		return bytes.Equal(a.Name, b.Name) && (a.Value == nil && b.Value == nil || a.Type != nil && b.Type != nil && a.Type.Kind == b.Type.Kind || a.kindBeside(&b) == b.kindBeside(&a))
	}
	if !e.untyped && !slices.EqualFunc(before.Columns, after.Columns, sameColumn) {
		return dst, false
	}
	return e.appendMessage(dst, message{after, before, after}), true
}

// kindBeside takes the kind of a null, or of an integer beside another number, from the other half of an update.
func (c *Column) kindBeside(other *Column) value.Kind {
	if other.Value != nil && (c.Value == nil || c.Kind == value.BigInt && other.Kind == value.Decimal) {
		return other.Kind
	}
	return c.Kind
}

// declaredKind is kind, but for a value such as "infinity", which is a string in a column of another type.
func (m message) declaredKind(i int) value.Kind {
	switch t := m.Columns[i].Type; {
	case t != nil && t.Kind.HasDate():
		return value.Timestamp
	case t != nil && t.Kind >= value.Float && t.Kind <= value.Decimal:
		return value.Decimal
	}
	return m.kind(i)
}

// kind returns the kind of column i in both images.
func (m message) kind(i int) value.Kind {
	if m.before == nil {
		return m.Columns[i].Kind
	}
	return m.Columns[i].kindBeside(&m.before.Columns[i])
}

// Options are an encoder's settings. Each format reads those that concern it.
type Options struct {
	Kind     string // of database, such as MySQL
	Zone     *time.Location
	Envelope bool // put each event under "payload", beside a "schema" with its columns' types
}

func (c *Change) appendPrimaryKey(dst []byte) []byte {
	if len(c.PrimaryKey) == 0 {
		return append(dst, "null"...)
	}
	return stream.AppendNames(dst, c.PrimaryKey)
}

// schemaMember is our own addition to the formats that name only a database and a table.
const schemaMember = "table_schema"

func (c *Change) appendSchemaMember(dst []byte) []byte {
	if c.Schema == nil {
		return dst
	}
	return appendText(dst, `,"`+schemaMember+`":`, c.Schema)
}

// appendOldValues appends an object of the columns that an update changed.
func (m message) appendOldValues(dst []byte, appendValue func([]byte, *Column) []byte) []byte {
	dst = append(dst, '{')
	for i := range m.Columns {
		was, is := &m.before.Columns[i], &m.after.Columns[i]
		if (was.Value == nil) != (is.Value == nil) || !bytes.Equal(was.Value, is.Value) {
			dst = appendColumn(dst, was, appendValue)
		}
	}
	return append(dst, '}')
}

// sqlValue spells times as SQL does, and bytes in base64.
func sqlValue(dst []byte, c *Column) []byte {
	switch c.Kind {
	case value.Bytes:
		return value.AppendQuotedBase64(dst, c.Value)
	case value.Date:
		return c.Time.AppendFormat(dst, `"`+time.DateOnly+`"`)
	case value.Timestamp:
		return c.Time.AppendFormat(dst, `"`+time.DateTime+`.999999999"`)
	}
	return append(dst, c.Value...)
}

// appendRow appends columns as an object. The format's appendValue gets those that are not null.
func appendRow(dst []byte, columns []Column, appendValue func([]byte, *Column) []byte) []byte {
	dst = append(dst, '{')
	for i := range columns {
		dst = appendColumn(dst, &columns[i], appendValue)
	}
	return append(dst, '}')
}

func appendColumn(dst []byte, c *Column, appendValue func([]byte, *Column) []byte) []byte {
	dst = stream.AppendName(dst, c.Name)
	if c.Value == nil {
		return append(dst, "null"...)
	}
	return appendValue(dst, c)
}

func appendInt(dst []byte, prefix string, n int64) []byte {
	return strconv.AppendInt(append(dst, prefix...), n, 10)
}

func appendText(dst []byte, prefix string, text []byte) []byte {
	dst = append(dst, prefix...)
	if text == nil {
		return append(dst, "null"...)
	}
	return stream.AppendString(dst, text)
}
