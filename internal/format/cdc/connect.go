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
	"kpipe/internal/format/registry"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A connectSchema is a Kafka Connect type, as Debezium's envelope spells it.
type connectSchema struct {
	Type, Name, Field string
	Parameters        struct {
		Scale     json.Number
		Precision json.Number `json:"connect.decimal.precision"`
	}
	Fields []connectSchema
	Items  *connectSchema
	// Undescribed marks an integer that came through Protobuf, which drops the name of its logical type.
	Undescribed bool

	columns object // of a row: the names of its fields
}

var variableScale = &connectSchema{Name: registry.VariableScale}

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
	switch strings.TrimPrefix(strings.TrimPrefix(s.Name, "io.debezium.time."), registry.ConnectData) {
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

// connectKinds has Connect's own types, and the logical types that are neither counts nor what their base type says.
var connectKinds = map[string]value.Kind{
	"boolean": value.Boolean, "int8": value.TinyInt, "int16": value.SmallInt, "int32": value.Int, "int64": value.BigInt,
	"float": value.Float, "float32": value.Float, "double": value.Double, "float64": value.Double,
	"string": value.String, "bytes": value.Bytes, "array": value.Array, "map": value.Any, "struct": value.Any,
	registry.ConnectDecimal: value.Decimal, registry.VariableScale: value.Decimal, "io.debezium.data.Bits": value.Decimal,
	"io.debezium.data.Json": value.Any, "io.debezium.time.ZonedTimestamp": value.TimestampTZ,
	"io.debezium.time.IsoDate": value.Date, "io.debezium.time.IsoTime": value.Time, "io.debezium.time.IsoTimestamp": value.Timestamp,
}

// valueType returns the type of what append gives.
func (s *connectSchema) valueType() (t value.Type, known bool) {
	if s == nil {
		return t, false
	}
	t.Kind, _ = s.temporal()
	if t.Kind != value.Any {
		return t, true
	}
	t.Kind, known = connectKinds[s.Name]
	if !known {
		t.Kind, known = connectKinds[s.Type]
	}
	switch {
	case t.Kind == value.Array:
		elem, _ := s.Items.valueType()
		t.Elem = &elem
	case s.Name == registry.ConnectDecimal:
		if sized, err := value.ParseType(fmt.Sprintf("decimal(%s,%s)", s.Parameters.Precision, s.Parameters.Scale)); err == nil {
			t = sized
		}
	}
	return t, known
}

// appendConnect appends a value as its declared type. What the value means comes from the message's
// schema or, with none, from that type.
func appendConnect(dst, raw []byte, s *connectSchema, t *value.Type) (_ []byte, err error) {
	if stream.IsNull(raw) {
		return t.Append(dst, raw)
	}
	if s == nil {
		if raw, err = readUndescribed(raw, t); err != nil {
			return dst, err
		}
		if t.IsNotFinite(raw) {
			return append(dst, raw...), nil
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
	if t.IsNotFinite(raw) {
		return append(dst, raw...), nil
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
	case strings.HasPrefix(s.Name, "io.debezium.time.Iso") && bytes.HasSuffix(raw, []byte(`Z"`)): // a wall clock, as if it were UTC's
		return append(append(dst, raw[:len(raw)-2]...), '"'), nil
	case s.Name == registry.ConnectDecimal && (&value.Type{Kind: value.Decimal}).IsNotFinite(raw):
		return append(dst, raw...), nil
	case s.Name == registry.ConnectDecimal && (raw[0] == '"' || stream.IsBase64(raw)):
		return appendUnscaled(dst, raw, []byte(s.Parameters.Scale))
	case s.Name == registry.VariableScale && raw[0] == '{':
		parts := parseObject(raw)
		return appendUnscaled(dst, parts.get("value"), parts.get("scale"))
	case s.Name == "io.debezium.data.Bits" && (raw[0] == '"' || stream.IsBase64(raw)):
		bits, err := integerBytes(raw)
		slices.Reverse(bits)
		return new(big.Int).SetBytes(bits).Append(dst, 10), err
	case s.Type == "bytes" && (raw[0] == '"' || stream.IsBase64(raw)):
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
		return variableScale.append(nil, raw)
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
	if infinity := infinityOf(raw, kind); infinity != "" {
		return append(dst, infinity...), nil
	}
	n, err := value.ParseInt(raw, 64)
	if err == nil && kind == value.Time {
		return appendElapsed(dst, n, unit), nil
	}
	if out, ok := value.AppendCount(dst, n, unit, kind); ok && err == nil {
		return out, nil
	}
	return dst, fmt.Errorf("cannot read %.40s as a %s: %w", raw, kind, cmp.Or(err, value.ErrRange))
}

// infinities are the counts that Debezium gives PostgreSQL's infinite times. They differ by unit and by its version,
// and none is a real time in any.
var infinities = []struct {
	kind        value.Kind
	count, json string
}{
	{value.Timestamp, "9223372036825200000", value.Infinity}, {value.Timestamp, "-9223372036832400000", value.MinusInfinity},
	{value.Timestamp, "9223372036854775807", value.Infinity}, {value.Timestamp, "-9223372036854775808", value.MinusInfinity},
	{value.Date, "2146033979", value.Infinity}, {value.Date, "-2147472692", value.Infinity}, {value.Date, "-2147472691", value.MinusInfinity},
}

// infinityOf returns the JSON for one of those counts, or else nothing.
func infinityOf(count []byte, kind value.Kind) string {
	for _, i := range infinities {
		if i.kind == kind && i.count == string(count) {
			return i.json
		}
	}
	return ""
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

func integerBytes(raw []byte) ([]byte, error) {
	if len(raw) <= len(`""`) || len(raw) > maxInteger {
		return nil, fmt.Errorf("a number in base64 has %d characters, not 1 to %d", max(len(raw)-2, 0), maxInteger)
	}
	return bytesOf(raw)
}

// bytesOf reads a string of base64, or the base64 form that a binary format gives.
func bytesOf(raw []byte) ([]byte, error) {
	text, err := new(stream.Arena).Bytes(raw)
	if err != nil || stream.IsBase64(raw) {
		return text, err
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
