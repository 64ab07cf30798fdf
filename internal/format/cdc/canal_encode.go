package cdc

import (
	"bytes"
	"time"
	"unicode/utf8"

	"kpipe/internal/stream"
)

type canal struct{ Options }

// NewCanalEncoder returns an encoder of Canal's flat JSON, in which every value is a string.
func NewCanalEncoder(o Options) Encoder { return canal{o} }

func (canal) Precision() time.Duration { return time.Nanosecond }

func (canal) WritesWallClock() bool { return true }

// canalTypes holds each type's MySQL name and JDBC code.
var canalTypes = [...][2]string{
	String: {`"text"`, "12"}, Boolean: {`"boolean"`, "16"}, Integer: {`"bigint"`, "-5"}, Number: {`"decimal"`, "3"},
	Nested: {`"json"`, "12"}, Bytes: {`"blob"`, "2004"}, Date: {`"date"`, "91"}, Timestamp: {`"datetime"`, "93"},
}

func (e canal) Append(dst []byte, c *Change) []byte {
	switch c.Op {
	case Insert, After:
		return e.message(dst, "INSERT", c, nil)
	case Before, Delete:
		return e.message(dst, "DELETE", c, nil)
	}
	dst = appendText(canalHead(append(dst, `{"data":null`...), c), `,"isDdl":true,"mysqlType":null,"old":null,"pkNames":null,"sql":`, c.Statement)
	return canalTail(append(dst, `,"sqlType":null`...), kindOfDDL(c.Statement), c)
}

func (e canal) AppendUpdate(dst []byte, before, after *Change) ([]byte, bool) {
	if !sameShape(before.Columns, after.Columns) {
		return dst, false
	}
	return e.message(dst, "UPDATE", after, before), true
}

func (e canal) message(dst []byte, kind string, c, before *Change) []byte {
	dst = append(appendRow(append(dst, `{"data":[`...), c.Columns, canalValue), ']')
	dst = canalTypeList(append(canalHead(dst, c), `,"isDdl":false,"mysqlType":`...), c, before, 0)
	dst = canalOld(append(dst, `,"old":`...), before, c)
	dst = e.appendPrimaryKey(append(dst, `,"pkNames":`...))
	dst = canalTypeList(append(dst, `,"sql":"","sqlType":`...), c, before, 1)
	return canalTail(dst, kind, c)
}

func canalHead(dst []byte, c *Change) []byte {
	// Canal's id numbers its batches. A sequence number would not survive a reader that takes it for a double.
	return append(appendInt(appendText(dst, `,"database":`, c.Database), `,"es":`, c.eventTime()), `,"id":0`...)
}

func canalTail(dst []byte, kind string, c *Change) []byte {
	dst = appendInt(appendText(dst, `,"table":`, c.Table), `,"ts":`, c.WriteTime)
	return append(append(append(dst, `,"type":"`...), kind...), `"}`...)
}

func canalTypeList(dst []byte, c, before *Change, spelling int) []byte {
	dst = append(dst, '{')
	for i := range c.Columns {
		dst = append(stream.AppendString(comma(dst, i), c.Columns[i].Name), ':')
		dst = append(dst, canalTypes[typeOf(c.Columns, i, before.columns())][spelling]...)
	}
	return append(dst, '}')
}

// canalOld lists only the columns that changed.
func canalOld(dst []byte, before, after *Change) []byte {
	if before == nil {
		return append(dst, "null"...)
	}
	dst = append(dst, "[{"...)
	listed := 0
	for i := range before.Columns {
		was, is := &before.Columns[i], &after.Columns[i]
		if (was.Value == nil) != (is.Value == nil) || !bytes.Equal(was.Value, is.Value) {
			dst = appendColumn(comma(dst, listed), was, canalValue)
			listed++
		}
	}
	return append(dst, "}]"...)
}

func canalValue(dst []byte, c *Column) []byte {
	switch c.Type {
	case String:
		return append(dst, c.Value...)
	case Bytes:
		return appendLatin1(dst, c.Value)
	case Date:
		return c.Time.AppendFormat(dst, `"`+time.DateOnly+`"`)
	case Timestamp:
		return c.Time.AppendFormat(dst, `"`+time.DateTime+`.999999999"`)
	}
	return stream.AppendString(dst, c.Value)
}

// appendLatin1 appends a string with one character for each byte.
func appendLatin1(dst, b []byte) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	for _, c := range b {
		if c < ' ' || c == '"' || c == '\\' {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		} else {
			dst = utf8.AppendRune(dst, rune(c))
		}
	}
	return append(dst, '"')
}
