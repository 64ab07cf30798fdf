package cdc

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"kpipe/internal/column"
	"kpipe/internal/format"
	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
)

// A connectSchema is a Kafka Connect type, as Debezium's envelope spells it.
type connectSchema struct {
	Type, Name, Field string
	Parameters        struct{ Scale json.Number }
	Fields            []connectSchema
	Items             *connectSchema
}

func (s *connectSchema) field(name string) *connectSchema {
	for i := 0; s != nil && i < len(s.Fields); i++ {
		if s.Fields[i].Field == name {
			return &s.Fields[i]
		}
	}
	return nil
}

// temporal says what a logical type's number counts, and in which unit.
func (s *connectSchema) temporal() (column.Kind, time.Duration) {
	switch strings.TrimPrefix(strings.TrimPrefix(s.Name, "io.debezium.time."), "org.apache.kafka.connect.data.") {
	case "Date":
		return column.Date, 24 * time.Hour
	case "Timestamp":
		return column.Timestamp, time.Millisecond
	case "MicroTimestamp":
		return column.Timestamp, time.Microsecond
	case "NanoTimestamp":
		return column.Timestamp, time.Nanosecond
	case "Time":
		return column.Time, time.Millisecond
	case "MicroTime":
		return column.Time, time.Microsecond
	case "NanoTime":
		return column.Time, time.Nanosecond
	}
	return column.Any, 0
}

// appendConnect appends a value as its declared type. What the value means comes from the message's
// schema or, with none, from that type.
func appendConnect(dst, value []byte, s *connectSchema, t *column.Type) (_ []byte, err error) {
	if stream.IsNull(value) {
		return t.Append(dst, value)
	}
	if s == nil {
		if value, err = readUndescribed(value, t); err != nil {
			return dst, err
		}
		return format.AppendPayloadAs(t, dst, value)
	}
	// A user who declares a count or bytes wants what is on the wire.
	if kind, _ := s.temporal(); t.Kind == column.Bytes || kind != column.Any && t.Kind >= column.TinyInt && t.Kind <= column.BigInt {
		return t.Append(dst, value)
	}
	if t.Kind == column.Any {
		return s.append(dst, value)
	}
	if value, err = s.append(nil, value); err != nil {
		return dst, err
	}
	return t.Append(dst, value)
}

func (s *connectSchema) append(dst, value []byte) ([]byte, error) {
	if s == nil || stream.IsNull(value) {
		return format.AppendInert(dst, value), nil
	}
	switch kind, unit := s.temporal(); {
	case kind != column.Any && value[0] != '"':
		return appendCount(dst, value, kind, unit)
	case s.Name == "org.apache.kafka.connect.data.Decimal" && value[0] == '"':
		return appendUnscaled(dst, value, []byte(s.Parameters.Scale))
	case s.Name == "io.debezium.data.VariableScaleDecimal" && value[0] == '{':
		parts := parseObject(value)
		return appendUnscaled(dst, parts.get("value"), parts.get("scale"))
	case s.Name == "io.debezium.data.Bits" && value[0] == '"':
		bits, err := integerBytes(value)
		slices.Reverse(bits)
		return new(big.Int).SetBytes(bits).Append(dst, 10), err
	case s.Type == "bytes" && value[0] == '"':
		return (&column.Type{Kind: column.Bytes}).Append(dst, value)
	case s.Type == "array" && value[0] == '[':
		elements, err := stream.Elements(nil, value)
		dst = append(dst, '[')
		for i := 0; i < len(elements) && err == nil; i++ {
			dst, err = s.Items.append(column.Comma(dst), elements[i])
		}
		return append(dst, ']'), err
	case s.Type == "struct":
		return s.appendStruct(dst, value)
	}
	return format.AppendInert(dst, value), nil
}

func (s *connectSchema) appendStruct(dst, value []byte) (_ []byte, err error) {
	members := parseObject(value)
	if members == nil || stream.Find(members, "__base64__") != nil {
		return format.AppendInert(dst, value), nil
	}
	dst = append(dst, '{')
	for i := 0; i < len(members) && err == nil; i++ {
		m := members[i]
		dst, err = s.field(string(m.Name)).append(column.AppendName(dst, m.Name), m.Value)
	}
	return append(dst, '}'), err
}

// readUndescribed reads a value as Debezium, with its default settings, writes that type.
func readUndescribed(value []byte, t *column.Type) ([]byte, error) {
	_, isNumber := column.ParseNumber(value)
	switch {
	case isNumber && t.Kind == column.Date:
		return appendCount(nil, value, column.Date, 24*time.Hour)
	case isNumber && t.Kind == column.Time:
		return appendCount(nil, value, column.Time, time.Microsecond)
	case isNumber && (t.Kind == column.Timestamp || t.Kind == column.TimestampTZ):
		for unit := time.Millisecond; ; unit /= 1000 {
			if text, err := appendCount(nil, value, column.Timestamp, unit); err == nil || unit == time.Nanosecond {
				return text, err
			}
		}
	case t.Kind == column.Decimal && value[0] == '{':
		return (&connectSchema{Name: "io.debezium.data.VariableScaleDecimal"}).append(nil, value)
	case t.Kind != column.Decimal || value[0] != '"':
		return value, nil
	}
	_, isNumber = column.ParseNumber(value[1 : len(value)-1])
	_, notBase64 := integerBytes(value)
	switch {
	case notBase64 != nil:
		return value, nil
	case t.Precision == 0:
		return nil, fmt.Errorf("%.40s may be an unscaled number in base64, and with no schema in the message that takes decimal(P,S)", value)
	case isNumber && t.Scale == 0: // with a scale, digits would have a point among them
		return nil, fmt.Errorf("%.40s may be digits or base64, and the message has no schema to tell; declare it as bigint if it is digits", value)
	}
	return appendUnscaled(nil, value, fmt.Append(nil, t.Scale))
}

// appendCount appends the date or time that is so many units after 1970, or after midnight.
func appendCount(dst, value []byte, kind column.Kind, unit time.Duration) ([]byte, error) {
	n, err := column.ParseInt(value, 64)
	seconds, nanos := n*int64(unit/time.Second), int64(0)
	if perSecond := int64(time.Second / unit); perSecond > 0 {
		seconds, nanos = n/perSecond, n%perSecond*int64(unit)
	} else if n != int64(int32(n)) {
		err = column.ErrRange
	}
	switch {
	case err != nil:
	case kind == column.Time: // MySQL's may be negative, or longer than a day
		if dst = append(dst, '"'); n < 0 {
			dst, seconds, nanos = append(dst, '-'), -seconds, -nanos
		}
		dst = fmt.Appendf(dst, "%02d", seconds/3600)
		return append(time.Unix(seconds%3600, nanos).UTC().AppendFormat(dst, ":04:05.999999999"), '"'), nil
	case seconds > 1<<40 || seconds < -1<<40:
		err = column.ErrRange
	default:
		dst, err = column.AppendTime(dst, time.Unix(seconds, nanos), kind)
	}
	if err != nil {
		return dst, fmt.Errorf("cannot read %.40s as a %s: %w", value, kind, err)
	}
	return dst, nil
}

// maxInteger, in characters, is beyond any database's numbers in common use, and keeps their conversion quick.
const maxInteger = 16 << 10

func integerBytes(quoted []byte) ([]byte, error) {
	text, _ := new(stream.Arena).Bytes(quoted)
	if len(text) == 0 || len(text) > maxInteger {
		return nil, fmt.Errorf("a number in base64 has %d characters, not 1 to %d", len(text), maxInteger)
	}
	return base64.StdEncoding.AppendDecode(nil, text)
}

// appendUnscaled appends a decimal given as a two's-complement integer in base64, and its scale.
func appendUnscaled(dst, quoted, scaleText []byte) ([]byte, error) {
	raw, err := integerBytes(quoted)
	if err != nil {
		return dst, err
	}
	scale, err := column.ParseInt(bytes.Trim(scaleText, `"`), 32)
	if err != nil || max(scale, -scale) > typed.MaxDigits || len(raw) == 0 {
		return dst, errors.New("a decimal has no digits or no usable scale")
	}
	return typed.AppendDecimal(dst, raw, int(scale))
}
