package cdc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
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
func (s *connectSchema) temporal() (value.Kind, value.Unit) {
	switch strings.TrimPrefix(strings.TrimPrefix(s.Name, "io.debezium.time."), "org.apache.kafka.connect.data.") {
	case "Date":
		return value.Date, 0
	case "Timestamp":
		return value.Timestamp, value.Millis
	case "MicroTimestamp":
		return value.Timestamp, value.Micros
	case "NanoTimestamp":
		return value.Timestamp, value.Nanos
	case "Time":
		return value.Time, value.Millis
	case "MicroTime":
		return value.Time, value.Micros
	case "NanoTime":
		return value.Time, value.Nanos
	}
	return value.Any, 0
}

// appendConnect appends a value as its declared type. What the value means comes from the message's
// schema or, with none, from that type.
func appendConnect(dst, raw []byte, s *connectSchema, t *value.Type) (_ []byte, err error) {
	if stream.IsNull(raw) {
		return t.Append(dst, raw)
	}
	if s == nil {
		if _, isNumber := value.ParseNumber(raw); isNumber && t.ReadsTime() && t.Kind != value.Date {
			return t.AppendDebezium(dst, raw)
		}
		if raw, err = readUndescribed(raw, t); err != nil {
			return dst, err
		}
		return format.AppendPayloadAs(t, dst, raw)
	}
	// A user who declares a count or bytes wants what is on the wire.
	if kind, _ := s.temporal(); t.Kind == value.Bytes || kind != value.Any && t.Kind.IsInteger() && !t.ReadsTime() {
		return t.Append(dst, raw)
	}
	if t.Kind == value.Any {
		return s.append(dst, raw)
	}
	if raw, err = s.append(nil, raw); err != nil {
		return dst, err
	}
	return t.Append(dst, raw)
}

func (s *connectSchema) append(dst, raw []byte) ([]byte, error) {
	if s == nil || stream.IsNull(raw) {
		return format.AppendInert(dst, raw), nil
	}
	switch kind, unit := s.temporal(); {
	case kind != value.Any && raw[0] != '"':
		return appendCount(dst, raw, kind, unit)
	case s.Name == "org.apache.kafka.connect.data.Decimal" && raw[0] == '"':
		return appendUnscaled(dst, raw, []byte(s.Parameters.Scale))
	case s.Name == "io.debezium.data.VariableScaleDecimal" && raw[0] == '{':
		parts := parseObject(raw)
		return appendUnscaled(dst, parts.get("value"), parts.get("scale"))
	case s.Name == "io.debezium.data.Bits" && raw[0] == '"':
		bits, err := integerBytes(raw)
		slices.Reverse(bits)
		return new(big.Int).SetBytes(bits).Append(dst, 10), err
	case s.Type == "bytes" && raw[0] == '"':
		return (&value.Type{Kind: value.Bytes}).Append(dst, raw)
	case s.Type == "array" && raw[0] == '[':
		elements, err := stream.Elements(nil, raw)
		dst = append(dst, '[')
		for i := 0; i < len(elements) && err == nil; i++ {
			dst, err = s.Items.append(stream.Comma(dst), elements[i])
		}
		return append(dst, ']'), err
	case s.Type == "struct":
		return s.appendStruct(dst, raw)
	}
	return format.AppendInert(dst, raw), nil
}

func (s *connectSchema) appendStruct(dst, raw []byte) (_ []byte, err error) {
	members := parseObject(raw)
	if members == nil || stream.Find(members, "__base64__") != nil {
		return format.AppendInert(dst, raw), nil
	}
	dst = append(dst, '{')
	for i := 0; i < len(members) && err == nil; i++ {
		m := members[i]
		dst, err = s.field(string(m.Name)).append(stream.AppendName(dst, m.Name), m.Value)
	}
	return append(dst, '}'), err
}

// readUndescribed reads a value as Debezium, with its default settings, writes that type.
func readUndescribed(raw []byte, t *value.Type) ([]byte, error) {
	_, isNumber := value.ParseNumber(raw)
	switch {
	case t.IsDeclared():
		return raw, nil
	case isNumber && t.Kind == value.Date:
		return appendCount(nil, raw, value.Date, 0)
	case isNumber && t.Kind == value.Time:
		return appendCount(nil, raw, value.Time, value.Micros)
	case t.Kind == value.Decimal && raw[0] == '{':
		return (&connectSchema{Name: "io.debezium.data.VariableScaleDecimal"}).append(nil, raw)
	case t.Kind != value.Decimal || raw[0] != '"':
		return raw, nil
	}
	_, isNumber = value.ParseNumber(raw[1 : len(raw)-1])
	_, notBase64 := integerBytes(raw)
	switch {
	case notBase64 != nil:
		return raw, nil
	case t.Precision == 0:
		return nil, fmt.Errorf("%.40s may be an unscaled number in base64, and with no schema in the message that takes decimal(P,S)", raw)
	case isNumber && t.Scale == 0: // with a scale, digits would have a point among them
		return nil, fmt.Errorf("%.40s may be digits or base64, and the message has no schema to tell; declare it as bigint if it is digits", raw)
	}
	return appendUnscaled(nil, raw, fmt.Append(nil, t.Scale))
}

// appendCount appends the date that is so many days after 1970, or the time that is so many units
// after 1970 or after midnight.
func appendCount(dst, raw []byte, kind value.Kind, unit value.Unit) ([]byte, error) {
	n, err := value.ParseInt(raw, 64)
	if err == nil && kind == value.Time {
		return appendElapsed(dst, n, unit), nil
	}
	if out, ok := value.AppendCount(dst, n, unit, kind); ok && err == nil {
		return out, nil
	}
	return dst, fmt.Errorf("cannot read %.40s as a %s: %w", raw, kind, cmp.Or(err, value.ErrRange))
}

// appendElapsed appends a time as MySQL has it, which may be negative, or longer than a day.
func appendElapsed(dst []byte, count int64, unit value.Unit) []byte {
	dst = append(dst, '"')
	if count < 0 {
		dst, count = append(dst, '-'), -max(count, -math.MaxInt64)
	}
	seconds, nanos := unit.Split(count)
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	return append(value.AppendFraction(dst, nanos), '"')
}

// maxInteger, in characters, is beyond any database's numbers in common use, and keeps their conversion quick.
const maxInteger = 16 << 10

func integerBytes(quoted []byte) ([]byte, error) {
	text, _ := new(stream.Arena).Bytes(quoted)
	if len(text) == 0 || len(text) > maxInteger {
		return nil, fmt.Errorf("a number in base64 has %d characters, not 1 to %d", len(text), maxInteger)
	}
	return value.DecodeBase64(text)
}

// appendUnscaled appends a decimal given as a two's-complement integer in base64, and its scale.
func appendUnscaled(dst, quoted, scaleText []byte) ([]byte, error) {
	raw, err := integerBytes(quoted)
	if err != nil {
		return dst, err
	}
	scale, err := value.ParseInt(bytes.Trim(scaleText, `"`), 32)
	if err != nil || max(scale, -scale) > value.MaxDigits || len(raw) == 0 {
		return dst, errors.New("a decimal has no digits or no usable scale")
	}
	return value.AppendDecimal(dst, raw, int(scale))
}
