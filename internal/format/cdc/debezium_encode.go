package cdc

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"kpipe/internal/format"
	"kpipe/internal/format/registry"
	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// NewDebeziumEncoder returns an encoder of Debezium's change events, as Kafka Connect's JSON converter writes them.
func NewDebeziumEncoder(o Options) *Encoder {
	o.Kind = strings.ToLower(o.Kind)
	return &Encoder{
		Precision: time.Nanosecond, TypedWallClocks: o.Envelope, PartialUpdates: true, Placeholder: UnavailableValue,
		untyped: !o.Envelope, appendMessage: o.appendDebezium,
	}
}

func (o Options) appendDebezium(dst []byte, m message) []byte {
	if !o.Envelope {
		return o.debeziumEvent(dst, m, debeziumValue)
	}
	dst = debeziumSchema(append(dst, `{"schema":`...), m)
	return append(o.debeziumEvent(append(dst, `,"payload":`...), m, debeziumTypedValue), '}')
}

// debeziumEvent writes DDL as an event of Debezium's schema change topic.
func (o Options) debeziumEvent(dst []byte, m message, appendValue func([]byte, *Column) []byte) []byte {
	dst = append(dst, '{')
	if m.Op != format.OpDDL {
		dst = debeziumImage(append(dst, `"before":`...), m.before, appendValue)
		dst = debeziumImage(append(dst, `,"after":`...), m.after, appendValue)
	}
	dst = stream.AppendString(append(stream.Comma(dst), `"source":{"connector":`...), []byte(o.Kind))
	dst = strconv.AppendBool(append(appendInt(dst, `,"ts_ms":`, m.eventTime()), `,"snapshot":"`...), m.Snapshot)
	dst = appendText(appendText(dst, `","db":`, m.Database), `,"table":`, m.Table)
	if m.Schema != nil {
		dst = appendText(dst, `,"schema":`, m.Schema)
	}
	if m.HasSchema { // Debezium has the names in its keys, and ours are only the values
		dst = m.appendPrimaryKey(append(dst, `,"primary_key":`...))
	}
	dst = append(dst, '}')
	switch {
	case m.Op == format.OpDDL:
		dst = appendText(appendText(dst, `,"databaseName":`, m.Database), `,"ddl":`, m.Statement)
	case m.after == nil:
		dst = append(dst, `,"op":"d"`...)
	case m.before != nil || m.Partial:
		dst = append(dst, `,"op":"u"`...)
	case m.Snapshot:
		dst = append(dst, `,"op":"r"`...)
	default:
		dst = append(dst, `,"op":"c"`...)
	}
	return append(appendInt(dst, `,"ts_ms":`, m.WriteTime), '}')
}

const (
	debeziumTime   = `{"type":"int64","optional":true,"field":"ts_ms"}`
	debeziumSource = `{"type":"struct","optional":false,"field":"source","fields":[{"type":"string","optional":false,"field":"connector"},` +
		debeziumTime + `,{"type":"string","optional":true,"field":"snapshot"},` +
		`{"type":"string","optional":true,"field":"db"},{"type":"string","optional":true,"field":"table"}`
	debeziumTableSchema = `,{"type":"string","optional":true,"field":"schema"},` +
		`{"type":"array","optional":true,"field":"primary_key","items":{"type":"string","optional":false}}`
)

var debeziumTypes = []string{
	value.String: `"string"`, value.Boolean: `"boolean"`, value.BigInt: `"int64"`, value.Decimal: `"double"`, value.Bytes: `"bytes"`,
	value.Row:       `"string","name":"io.debezium.data.Json"`,
	value.Date:      `"int32","name":"io.debezium.time.Date"`,
	value.Timestamp: `"string","name":"io.debezium.time.ZonedTimestamp"`,
}

func debeziumSchema(dst []byte, m message) []byte {
	dst = append(dst, `{"type":"struct","optional":false,"fields":[`...)
	source := debeziumSource + "]}"
	if m.HasSchema || m.Schema != nil {
		source = debeziumSource + debeziumTableSchema + "]}"
	}
	if m.Op == format.OpDDL {
		return append(append(dst, source...), `,{"type":"string","optional":true,"field":"databaseName"},`+
			`{"type":"string","optional":true,"field":"ddl"},`+debeziumTime+`]}`...)
	}
	for _, field := range [...]string{"before", "after"} {
		dst = append(append(append(dst, `{"type":"struct","optional":true,"field":"`...), field...), `","fields":[`...)
		for i := range m.Columns {
			dst = append(append(stream.Comma(dst), `{"type":`...), debeziumType(m, i)...)
			dst = append(appendText(dst, `,"optional":true,"field":`, m.Columns[i].Name), '}')
		}
		dst = append(dst, "]},"...)
	}
	return append(append(dst, source...), `,{"type":"string","optional":false,"field":"op"},`+debeziumTime+`]}`...)
}

// declaredTypes has the Connect types that a declared type gives, where they are not those of debeziumTypes.
var declaredTypes = map[value.Kind]string{
	value.TinyInt: `"int8"`, value.SmallInt: `"int16"`, value.Int: `"int32"`, value.Float: `"float"`, value.Double: `"double"`,
	value.Time:        `"int64","name":"io.debezium.time.MicroTime"`,
	value.Timestamp:   `"int64","name":"io.debezium.time.MicroTimestamp"`,
	value.TimestampTZ: debeziumTypes[value.Timestamp], value.Any: debeziumTypes[value.Row], value.Map: debeziumTypes[value.Row],
}

// debeziumType returns what follows "type": in the schema of column i.
func debeziumType(m message, i int) string {
	t := m.Columns[i].Type
	switch {
	case t == nil || t.Kind == value.Null:
		return debeziumTypes[m.kind(i)]
	case t.Kind == value.Decimal && t.Precision > 0:
		return fmt.Sprintf(`"bytes","name":"%s","parameters":{"scale":"%d","connect.decimal.precision":"%d"}`, registry.ConnectDecimal, t.Scale, t.Precision)
	case t.Kind == value.Decimal:
		return `"struct","name":"` + registry.VariableScale + `","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}]`
	case isPlainArray(t):
		return `"array","items":{"optional":true,"type":` + cmp.Or(declaredTypes[t.Elem.Kind], debeziumTypes[t.Elem.Kind]) + "}"
	case t.Kind == value.Array:
		return debeziumTypes[value.Row]
	}
	return cmp.Or(declaredTypes[t.Kind], debeziumTypes[t.Kind])
}

// isPlainArray reports whether Connect spells an array's elements as the line format does.
func isPlainArray(t *value.Type) bool {
	return t != nil && t.Kind == value.Array && (t.Elem.Kind == value.String || t.Elem.Kind >= value.Boolean && t.Elem.Kind <= value.Double)
}

func debeziumImage(dst []byte, c *Change, appendValue func([]byte, *Column) []byte) []byte {
	if c == nil {
		return append(dst, "null"...)
	}
	return appendRow(dst, c.Columns, appendValue)
}

func debeziumTypedValue(dst []byte, c *Column) []byte {
	switch t := c.Type; {
	case t != nil && t.Kind == value.Any && c.Kind != value.String, c.Kind == value.Row && !isPlainArray(t):
		return stream.AppendString(dst, c.Value)
	case t == nil:
	case t.Kind == value.Timestamp && c.Kind == value.Timestamp:
		return strconv.AppendInt(dst, c.Time.UnixMicro(), 10)
	case t.IsNotFinite(c.Value):
		for _, i := range infinities {
			if i.kind == t.Kind && i.json == string(c.Value) {
				return append(dst, i.count...)
			}
		}
	case t.Kind == value.Time:
		if clock, err := value.ParseClock(typed.Bare(c.Value)); err == nil {
			return strconv.AppendInt(dst, clock.Microseconds(), 10)
		}
	case t.Kind == value.Decimal && t.Precision == 0:
		scale := value.ScaleOf(c.Value)
		if unscaled, err := value.AppendUnscaled(nil, c.Value, value.MaxDigits, scale); err == nil {
			return append(value.AppendQuotedBase64(append(appendInt(dst, `{"scale":`, int64(scale)), `,"value":`...), unscaled), '}')
		}
	}
	return debeziumValue(dst, c)
}

func debeziumValue(dst []byte, c *Column) []byte {
	switch c.Kind {
	case value.Bytes:
		return value.AppendQuotedBase64(dst, c.Value)
	case value.Date:
		year, month, day := c.Time.Date()
		return strconv.AppendInt(dst, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()/value.SecondsPerDay, 10)
	case value.Timestamp:
		return append(c.Time.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	return append(dst, c.Value...)
}
