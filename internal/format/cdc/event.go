package cdc

import (
	"bytes"
	"fmt"
	"strconv"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// An event is what one message says.
type event struct {
	database, schema, table string
	millis                  int64 // when it happened; 0 if unknown
	isDDL                   bool
	statement               string
	images                  []image

	primaryKey []string
	columns    object // those that the message declares, each with its type in the format's own words
	absent     absence

	// typeOf returns the type that the message gives a column. It is nil if the format has none.
	typeOf func(name []byte) (value.Type, bool)
	// convert appends a column's value as its declared type, which may be Any.
	convert func(dst, name, raw []byte, t *value.Type) ([]byte, error)
	// convertsByItself says that convert applies the message's types, given Any.
	convertsByItself bool
	// isPlaceholder reports whether a value only stands for one that did not change. It may be nil.
	isPlaceholder func(name, raw []byte) bool
}

// An absence is what it means when the new image of an update lacks a column.
type absence int

const (
	absentIsNull      absence = iota // the producer writes whole rows, perhaps without their nulls
	absentIsUnchanged                // it writes only what changed
	// It writes whole rows, and the old values of what changed. So a column that has an old value did become null.
	absentIsNullIfOld
)

// snapshotTime is the time that DataWorks gives the rows of a snapshot.
const snapshotTime = -1

type image struct {
	op  string
	row object
	// unchanged names the columns whose values the message does not hold. If it is empty but not nil,
	// there may be such columns, of unknown names.
	unchanged []string
}

// add takes a row from the member with this name, which a message of this kind must have.
func (e *event) add(op string, row object, member string) error {
	if row == nil {
		return fmt.Errorf("%q holds no row, which a %s needs", member, op[1:3])
	}
	e.images = append(e.images, image{op: op, row: row})
	return nil
}

// addUpdate takes both images, or the new one alone if that is allowed. The advice is for when it is not.
func (e *event) addUpdate(before, after object, allowAlone bool, advice string) error {
	switch {
	case len(before) > 0:
		e.images = append(e.images, image{op: format.OpUpdateBefore, row: before})
	case !allowAlone:
		return fmt.Errorf(`"before" holds no row; --allow-missing-before gives the +U alone%s`, advice)
	}
	return e.add(format.OpUpdateAfter, after, "after")
}

// setTime reads a count since 1970. Producers of one format differ in its unit, which the number
// of digits tells for any time from 2001 to 2286.
func (e *event) setTime(raw []byte, usual value.Unit) {
	text := bytes.Trim(raw, `"`)
	whole, _, _ := bytes.Cut(text, []byte("."))
	switch len(whole) {
	case 10:
		usual = value.Seconds
	case 13:
		usual = value.Millis
	case 16:
		usual = value.Micros
	}
	if m, err := value.ParseEpoch(text, usual); err == nil {
		e.millis = m.AsWritten().UnixMilli()
	}
}

func (e *event) truncate() {
	e.isDDL, e.statement = true, "TRUNCATE TABLE "+e.table
}

// declaredAs returns a column's type in the format's own words.
func (e *event) declaredAs(name []byte) string { return e.columns.text(string(name)) }

func unknownKind(member, kind string) error {
	if kind == "" {
		return fmt.Errorf("the message has no %q, so it is of another format", member)
	}
	return fmt.Errorf("unknown %s %.40q", member, kind)
}

func appendAttribute(dst []byte, a stream.Attribute) []byte {
	return append(append(append(dst, ',', '"'), a.String()...), '"', ':')
}

func (e *event) appendHead(dst []byte, op string) []byte {
	dst = append(append(dst, `{"__op__":`...), op...)
	if e.database != "" {
		dst = stream.AppendText(appendAttribute(dst, stream.Database), []byte(e.database))
	}
	if e.schema != "" {
		dst = stream.AppendText(appendAttribute(dst, stream.TableSchema), []byte(e.schema))
	}
	if e.table != "" {
		dst = stream.AppendText(appendAttribute(dst, stream.Table), []byte(e.table))
	}
	if e.millis > 0 || e.millis == snapshotTime {
		dst = strconv.AppendInt(appendAttribute(dst, stream.EventTime), e.millis, 10)
	}
	return dst
}
