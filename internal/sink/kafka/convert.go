package kafkasink

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

// A conversion is one of DataWorks's tables of how each type of column is written.
type conversion string

const (
	unconverted conversion = ""
	offline     conversion = "offline"
	realtime    conversion = "realtime"
)

// A jsonType is what --column asks a column to become.
type jsonType string

const (
	jsonUndeclared jsonType = ""
	jsonString     jsonType = "JSON_STRING"
	jsonNumber     jsonType = "JSON_NUMBER"
	jsonBool       jsonType = "JSON_BOOL"
	jsonArray      jsonType = "JSON_ARRAY"
	jsonMap        jsonType = "JSON_MAP"
	jsonBase64     jsonType = "JSON_BASE64"
	jsonHex        jsonType = "JSON_HEX"
)

var jsonTypes = []jsonType{jsonString, jsonNumber, jsonBool, jsonArray, jsonMap, jsonBase64, jsonHex}

// A jsonColumn is one --column.
type jsonColumn struct {
	name []byte
	as   jsonType
}

// A serializer is the type of a key or value, as Java's client has them.
type serializer string

const (
	asIs      serializer = ""
	asString  serializer = "string"
	asBytes   serializer = "bytearray"
	asShort   serializer = "short"
	asInteger serializer = "integer"
	asLong    serializer = "long"
	asFloat   serializer = "float"
	asDouble  serializer = "double"
)

// width returns the size of a number, and zero for anything else.
func (s serializer) width() int {
	switch s {
	case asShort:
		return 2
	case asInteger, asFloat:
		return 4
	case asLong, asDouble:
		return 8
	}
	return 0
}

// serialize turns text into a key or value of the type. Null stays null.
func (s serializer) serialize(arena *stream.Arena, text []byte) ([]byte, error) {
	if s == asIs || text == nil {
		return text, nil
	}
	var bits uint64
	var err error
	switch s {
	case asShort, asInteger, asLong:
		var n int64
		n, err = column.ParseInt(text, 8*s.width())
		bits = uint64(n)
	case asFloat, asDouble:
		var f float64
		f, err = column.ParseFloat(text, 8*s.width())
		if bits = math.Float64bits(f); s == asFloat {
			bits = uint64(math.Float32bits(float32(f)))
		}
	default:
		if s != asString || utf8.Valid(text) {
			return text, nil
		}
		err = errNotUTF8
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %.60q as %s: %w", text, s, err)
	}
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], bits)
	return arena.Keep(append(arena.Tail(), all[8-s.width():]...)), nil
}

var errNotUTF8 = errors.New("it is not UTF-8")

// content returns the bytes that a cell stands for, or nil for null. They last until the next row.
func (b *builder) content(c *cell) ([]byte, error) {
	if c.isTime() && b.conversion != unconverted {
		if c.time.Nanosecond() != 0 {
			b.losses |= fractionDropped
		}
		return b.scratch.Keep(c.time.AppendFormat(b.scratch.Tail(), time.DateTime)), nil
	}
	content, err := b.scratch.Bytes(c.json)
	if err != nil {
		return nil, c.blame(err)
	}
	return content, nil
}

// text is content for a place among other columns, where the realtime table spells bytes in base64.
func (b *builder) text(c *cell) ([]byte, error) {
	content, err := b.content(c)
	if err != nil || b.conversion != realtime || !c.isBytes() {
		return content, err
	}
	return b.scratch.Keep(base64.StdEncoding.AppendEncode(b.scratch.Tail(), content)), nil
}

// appendText appends the value of --mode text.
func (b *builder) appendText(dst []byte, cells []cell) ([]byte, error) {
	for i := range cells {
		text, err := b.text(&cells[i])
		if err != nil {
			return dst, err
		}
		if text == nil {
			text = b.nullValue
		}
		if i > 0 {
			dst = append(dst, b.delimiter...)
		}
		if dst = append(dst, text...); bytes.Contains(text, b.delimiter) {
			b.losses |= delimiterInColumn
		}
	}
	return dst, nil
}

// appendObject appends the value of --mode json. Where there are names, they decide how many columns it has.
func (b *builder) appendObject(dst []byte, cells []cell, names []jsonColumn) ([]byte, error) {
	n := len(cells)
	if names != nil {
		n = len(names)
	}
	dst = append(dst, '{')
	for i := range n {
		var c cell
		if i < len(cells) {
			c = cells[i]
		}
		as := jsonUndeclared
		if names != nil {
			c.name, as = names[i].name, names[i].as
		}
		var err error
		if dst, err = b.appendJSON(column.AppendName(dst, c.name), &c, as); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

func (b *builder) appendJSON(dst []byte, c *cell, as jsonType) ([]byte, error) {
	switch {
	case c.isNull() && b.nullValue != nil:
		return stream.AppendString(dst, b.nullValue), nil
	case c.isNull():
		return append(dst, "null"...), nil
	case as != jsonUndeclared:
	case b.conversion == offline, b.conversion == realtime && c.isBytes():
		as = jsonString
	case b.conversion == realtime && c.isTime():
		as = jsonNumber
	default:
		return append(dst, c.json...), nil
	}
	if as == jsonNumber && c.isTime() {
		return appendMillis(dst, c.time), nil
	}
	var text []byte
	var err error
	if as == jsonString {
		text, err = b.text(c)
	} else {
		text, err = b.content(c)
	}
	if err != nil {
		return dst, err
	}
	if dst, err = as.append(dst, text); err != nil {
		return dst, c.blame(fmt.Errorf("cannot write %.60q as %s: %w", text, as, err))
	}
	return dst, nil
}

func (t jsonType) append(dst, text []byte) ([]byte, error) {
	switch t {
	case jsonNumber:
		return column.AppendNumber(dst, text)
	case jsonBool:
		b, err := column.ParseBool(text)
		return strconv.AppendBool(dst, b), err
	case jsonArray, jsonMap:
		value, err := column.CleanJSON(text)
		if err == nil && (t == jsonArray && value[0] != '[' || t == jsonMap && value[0] != '{') {
			err = errors.New("it is JSON of another kind")
		}
		return append(dst, value...), err
	case jsonBase64:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), text), '"'), nil
	case jsonHex:
		return append(hex.AppendEncode(append(dst, '"'), text), '"'), nil
	}
	if !utf8.Valid(text) {
		return dst, fmt.Errorf("%w; %s or %s would keep its bytes", errNotUTF8, jsonBase64, jsonHex)
	}
	return stream.AppendString(dst, text), nil
}
