package mcfake

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// appendJSON renders a checked value that was stored as one type and is read as
// another, which may have more struct fields.
func appendJSON(out []byte, c *cursor, stored, now *dataType) []byte {
	switch stored.kind {
	case kindBoolean:
		return strconv.AppendBool(out, c.boolean())
	case kindFloat:
		return appendFloat(out, float64(math.Float32frombits(binary.LittleEndian.Uint32(c.take(4)))), 32)
	case kindDouble:
		return appendFloat(out, math.Float64frombits(binary.LittleEndian.Uint64(c.take(8))), 64)
	case kindDecimal:
		return appendDecimal(out, c.bytes())
	case kindString, kindVarchar, kindChar:
		return appendString(out, c.bytes())
	case kindBinary:
		b := c.bytes()
		if utf8.Valid(b) {
			return appendString(out, b)
		}
		return append(base64.StdEncoding.AppendEncode(append(out, `{"__base64__":"`...), b), `"}`...)
	case kindJSON:
		buf := bytes.NewBuffer(out)
		_ = json.Compact(buf, c.bytes()) // checked on upload
		return buf.Bytes()
	case kindDate:
		return c.time(stored.kind).AppendFormat(out, `"2006-01-02"`)
	case kindDatetime, kindTimestamp:
		return append(c.time(stored.kind).AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
	case kindTimestampNTZ:
		return c.time(stored.kind).AppendFormat(out, `"2006-01-02T15:04:05.999999999"`)
	case kindArray:
		out = append(out, '[')
		for range c.uvarint() {
			out = append(appendItem(out, c, stored.elem, now.elem), ',')
		}
		return closeList(out, ']')
	case kindMap:
		return appendMap(out, c, stored, now)
	case kindStruct:
		out = append(out, '{')
		for i, f := range now.fields {
			out = appendName(out, f.name)
			if i < len(stored.fields) {
				out = append(appendItem(out, c, stored.fields[i].typ, f.typ), ',')
			} else {
				out = append(out, "null,"...)
			}
		}
		return closeList(out, '}')
	}
	return strconv.AppendInt(out, c.zigzag(), 10)
}

func appendItem(out []byte, c *cursor, stored, now *dataType) []byte {
	if c.null() {
		return append(out, "null"...)
	}
	return appendJSON(out, c, stored, now)
}

func appendMap(out []byte, c *cursor, stored, now *dataType) []byte {
	keys := *c
	keys.uvarint()
	c.skipItems(stored.key)
	out = append(out, '{')
	for range c.uvarint() {
		start := len(out)
		out = appendItem(out, &keys, stored.key, now.key)
		if out[start] != '"' {
			out = appendString(out[:start], bytes.Clone(out[start:]))
		}
		out = append(appendItem(append(out, ':'), c, stored.elem, now.elem), ',')
	}
	return closeList(out, '}')
}

// closeList ends an array or object whose every member was followed by a comma.
func closeList(out []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(out, []byte(",")), bracket)
}

// appendName needs no escapes: names hold no punctuation.
func appendName(out []byte, name string) []byte {
	return append(append(append(out, '"'), name...), '"', ':')
}

func appendFloat(out []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(out, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(out, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(out, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(out, f, 'f', -1, bits)
}

// appendDecimal keeps the digits as they were sent, but for leading zeros, which JSON forbids.
func appendDecimal(out, text []byte) []byte {
	if text[0] == '-' {
		out, text = append(out, '-'), text[1:]
	}
	for len(text) > 1 && text[0] == '0' && text[1] != '.' {
		text = text[1:]
	}
	return append(out, text...)
}

func appendString(out, text []byte) []byte {
	out = append(out, '"')
	start := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out, start = append(out, text[start:i]...), i+1
		if short := bytes.IndexByte([]byte("\"\\\n\r\t"), c); short >= 0 {
			out = append(out, '\\', `"\nrt`[short])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(append(out, text[start:]...), '"')
}
