package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// NewCanalDecoder returns the decoder of Canal's JSON.
func NewCanalDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, readCanal)
}

func readCanal(m object, e *event) error {
	e.database, e.table, e.convert = m.text("database"), m.text("table"), convertCanal
	e.setTime(m.get("es"), 0)
	kind, op := m.text("type"), format.OpInsert
	switch {
	case isMarkerKind(kind):
		return format.Heartbeat
	case isDDLKind(kind) || m.text("isDdl") == "true":
		e.isDDL, e.statement = true, m.text("sql")
		return nil
	case kind == "UPDATE":
		op = format.OpUpdateAfter
	case kind == "DELETE":
		op = format.OpDelete
	case kind != "INSERT" && kind != "INIT": // Alibaba's services mark a snapshot's rows INIT
		return unknownKind("type", kind)
	}
	rows, err := stream.Elements(nil, m.get("data"))
	if err != nil {
		return errors.New(`"data" is not a list of rows`)
	}
	old, _ := stream.Elements(nil, m.get("old"))
	if op == format.OpUpdateAfter && m.get("old") != nil && len(old) != len(rows) {
		return fmt.Errorf(`"data" has %d rows, but "old" has %d`, len(rows), len(old))
	}
	for i, text := range rows {
		row := parseObject(text)
		if op == format.OpUpdateAfter {
			before := row
			if old != nil {
				before = row.overlay(parseObject(old[i]))
			}
			e.images = append(e.images, image{format.OpUpdateBefore, before})
		}
		if err := e.add(op, row, "data"); err != nil {
			return err
		}
	}
	return nil
}

// convertCanal knows that Canal spells each byte of a binary column as one character.
func convertCanal(dst, _, raw []byte, t *value.Type) ([]byte, error) {
	if t.Kind != value.Bytes || raw[0] != '"' {
		return format.AppendPayloadAs(t, dst, raw)
	}
	text, err := new(stream.Arena).Text(raw)
	if err == nil {
		text, err = charmap.ISO8859_1.NewEncoder().Bytes(text)
	}
	if err != nil {
		return dst, errors.New("it is not binary data, which Canal writes as ISO-8859-1 text")
	}
	return t.AppendText(dst, text)
}

// NewCanalEncoder returns an encoder of Canal's flat JSON, in which every value is a string.
func NewCanalEncoder(o Options) *Encoder {
	return &Encoder{Precision: time.Nanosecond, WallClock: true, appendMessage: o.appendCanal}
}

// The MySQL name and the JDBC code of each kind, as JSON.
var (
	canalNames = []string{
		value.String: `"text"`, value.Boolean: `"boolean"`, value.BigInt: `"bigint"`, value.Decimal: `"decimal"`,
		value.Row: `"json"`, value.Bytes: `"blob"`, value.Date: `"date"`, value.Timestamp: `"datetime"`,
	}
	canalCodes = []string{
		value.String: "12", value.Boolean: "16", value.BigInt: "-5", value.Decimal: "3",
		value.Row: "12", value.Bytes: "2004", value.Date: "91", value.Timestamp: "93",
	}
)

func (o Options) appendCanal(dst []byte, m message) []byte {
	if m.Op == format.OpDDL {
		dst = appendText(canalHead(append(dst, `{"data":null`...), m), `,"isDdl":true,"mysqlType":null,"old":null,"pkNames":null,"sql":`, m.Statement)
		return canalTail(append(dst, `,"sqlType":null`...), kindOfDDL(m.Statement), m)
	}
	dst = append(appendRow(append(dst, `{"data":[`...), m.Columns, canalValue), ']')
	dst = canalTypes(append(canalHead(dst, m), `,"isDdl":false,"mysqlType":`...), m, canalNames)
	kind := "UPDATE"
	switch {
	case m.before == nil:
		dst, kind = append(dst, `,"old":null`...), "INSERT"
	case m.after == nil:
		dst, kind = append(dst, `,"old":null`...), "DELETE"
	default:
		dst = canalOld(dst, m)
	}
	dst = o.appendPrimaryKey(append(dst, `,"pkNames":`...))
	dst = canalTypes(append(dst, `,"sql":"","sqlType":`...), m, canalCodes)
	return canalTail(dst, kind, m)
}

func canalHead(dst []byte, m message) []byte {
	// Canal's id numbers its batches. A sequence number would not survive a reader that takes it for a double.
	return append(appendInt(appendText(dst, `,"database":`, m.Database), `,"es":`, m.eventTime()), `,"id":0`...)
}

func canalTail(dst []byte, kind string, m message) []byte {
	dst = appendInt(appendText(dst, `,"table":`, m.Table), `,"ts":`, m.WriteTime)
	return append(append(append(dst, `,"type":"`...), kind...), `"}`...)
}

func canalTypes(dst []byte, m message, spellings []string) []byte {
	dst = append(dst, '{')
	for i := range m.Columns {
		dst = append(stream.AppendName(dst, m.Columns[i].Name), spellings[m.kind(i)]...)
	}
	return append(dst, '}')
}

// canalOld lists only the columns that changed.
func canalOld(dst []byte, m message) []byte {
	dst = append(dst, `,"old":[{`...)
	for i := range m.Columns {
		was, is := &m.before.Columns[i], &m.after.Columns[i]
		if (was.Value == nil) != (is.Value == nil) || !bytes.Equal(was.Value, is.Value) {
			dst = appendColumn(dst, was, canalValue)
		}
	}
	return append(dst, "}]"...)
}

func canalValue(dst []byte, c *Column) []byte {
	switch c.Kind {
	case value.String:
		return append(dst, c.Value...)
	case value.Bytes:
		return appendLatin1(dst, c.Value)
	case value.Date:
		return c.Time.AppendFormat(dst, `"`+time.DateOnly+`"`)
	case value.Timestamp:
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
