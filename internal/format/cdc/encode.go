// Package cdc reads and writes change data: the JSON of Canal, DataWorks, Debezium, Maxwell and Oracle GoldenGate.
package cdc

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"kpipe/internal/stream"
)

// An Op is the kind of a change.
type Op uint8

// The kinds of change. Before and After are the halves of an update, for when they come apart.
const (
	Insert Op = iota
	Before
	After
	Delete
	DDL
)

// A Type is as much of a column's type as these formats can say.
type Type uint8

// The types of columns.
const (
	String Type = iota
	Boolean
	Integer // fits 64 bits
	Number
	Nested // an object or an array
	Bytes
	Date
	Timestamp
)

// A Column is one value of a row.
type Column struct {
	Name  []byte
	Type  Type
	Value []byte    // nil for null; the bytes themselves for Bytes; otherwise JSON
	Time  time.Time // for Date and Timestamp, in the zone whose wall clock is meant
}

// Unknown stands for an event time that the source did not give.
const Unknown = -1

// A Change is one change to one table.
type Change struct {
	Op              Op
	Database, Table []byte // UTF-8, or nil
	EventTime       int64  // milliseconds since 1970, or Unknown
	WriteTime       int64
	Sequence        int64 // grows with each change
	Snapshot        bool  // the row was copied from the table, not from its log
	Columns         []Column
	Statement       []byte // of DDL
}

// Clone returns a copy that shares no memory.
func (c Change) Clone() *Change {
	c.Database, c.Table, c.Statement = bytes.Clone(c.Database), bytes.Clone(c.Table), bytes.Clone(c.Statement)
	c.Columns = slices.Clone(c.Columns)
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
type Encoder interface {
	// Append appends the message for one change. Where the format has no way to say half of an
	// update, Before becomes a delete and After an insert, which leaves a copy of the table right.
	Append(dst []byte, c *Change) []byte
	// AppendUpdate appends the one message for both halves of an update, if the format can hold them.
	AppendUpdate(dst []byte, before, after *Change) (_ []byte, ok bool)
	// Precision is the finest part of a timestamp that the format keeps.
	Precision() time.Duration
	// WritesWallClock reports whether the format holds a time without its zone, rather than an instant.
	WritesWallClock() bool
}

// A HeartbeatEncoder is an Encoder whose format has a message to say that the writer is alive.
type HeartbeatEncoder interface {
	AppendHeartbeat(dst []byte, millis int64) []byte
}

// Options are an encoder's settings. Each format reads those that concern it.
type Options struct {
	Kind       string // of database, such as MySQL
	PrimaryKey []string
	Envelope   bool // put each event under "payload", beside a "schema" with its columns' types
}

func (o Options) appendPrimaryKey(dst []byte) []byte {
	if len(o.PrimaryKey) == 0 {
		return append(dst, "null"...)
	}
	dst = append(dst, '[')
	for i, name := range o.PrimaryKey {
		dst = stream.AppendString(comma(dst, i), []byte(name))
	}
	return append(dst, ']')
}

// typeOf takes a null's type from the other half of an update, which may be nil.
func typeOf(columns []Column, i int, other []Column) Type {
	c := &columns[i]
	if i < len(other) && other[i].Value != nil && bytes.Equal(other[i].Name, c.Name) {
		if c.Value == nil || c.Type == Integer && other[i].Type == Number {
			return other[i].Type
		}
	}
	return c.Type
}

// sameShape reports whether one list of names and types describes both halves of an update.
func sameShape(before, after []Column) bool {
	if len(before) != len(after) {
		return false
	}
	for i := range before {
		if !bytes.Equal(before[i].Name, after[i].Name) {
			return false
		}
		if (before[i].Value != nil || after[i].Value != nil) && typeOf(before, i, after) != typeOf(after, i, before) {
			return false
		}
	}
	return true
}

// appendRow appends columns as an object. The format's appendValue gets those that are not null.
func appendRow(dst []byte, columns []Column, appendValue func([]byte, *Column) []byte) []byte {
	dst = append(dst, '{')
	for i := range columns {
		dst = appendColumn(comma(dst, i), &columns[i], appendValue)
	}
	return append(dst, '}')
}

func appendColumn(dst []byte, c *Column, appendValue func([]byte, *Column) []byte) []byte {
	dst = append(stream.AppendString(dst, c.Name), ':')
	if c.Value == nil {
		return append(dst, "null"...)
	}
	return appendValue(dst, c)
}

func comma(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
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

func (c *Change) columns() []Column {
	if c == nil {
		return nil
	}
	return c.Columns
}
