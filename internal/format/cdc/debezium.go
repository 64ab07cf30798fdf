package cdc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// NewDebeziumDecoder returns the decoder of Debezium's JSON.
func NewDebeziumDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, new(debeziumReader).read)
}

// A debeziumReader remembers the schemas that it has parsed, since every message repeats its own.
type debeziumReader struct {
	mu      sync.Mutex
	schemas map[string]*connectSchema
	size    int
}

// maxSchemaCache is in bytes of schema text.
const maxSchemaCache = 8 << 20

func (d *debeziumReader) read(m object, e *event) error {
	var schemaText []byte
	if stream.Find(m, "payload") != nil && m.get("op") == nil {
		if m.get("payload") == nil {
			return format.Tombstone
		}
		schemaText, m = m.get("schema"), m.object("payload")
	}
	source := m.object("source")
	e.database, e.table = source.text("db"), source.text("table", "collection")
	e.setTime(source.get("ts_ms"), 0)
	schema, err := d.rowSchema(schemaText)
	if err != nil {
		return err
	}
	e.convert = func(dst, name, raw []byte, t *value.Type) ([]byte, error) {
		return appendConnect(dst, raw, schema.field(string(name)), t)
	}
	kind := m.text("op")
	if (kind == "u" || kind == "d") && m.get("before") == nil {
		return errors.New(`"before" holds no row; in PostgreSQL, set the table's REPLICA IDENTITY to FULL`)
	}
	switch {
	case kind == "c" || kind == "r":
		return e.add(format.OpInsert, m.object("after"), "after")
	case kind == "u":
		return cmp.Or(e.add(format.OpUpdateBefore, m.object("before"), "before"), e.add(format.OpUpdateAfter, m.object("after"), "after"))
	case kind == "d":
		return e.add(format.OpDelete, m.object("before"), "before")
	case kind == "t":
		e.truncate()
	case kind == "" && m.get("ddl") != nil:
		e.isDDL, e.statement, e.database = true, m.text("ddl"), cmp.Or(e.database, m.text("databaseName"))
	case kind == "m", kind == "" && len(m) == 1 && m.get("ts_ms") != nil,
		kind == "" && m.get("id") != nil && (m.text("status") == "BEGIN" || m.text("status") == "END"):
		return format.Heartbeat
	default:
		return unknownKind("op", kind)
	}
	return nil
}

// rowSchema returns the schema of a row, or nil if the message has none.
func (d *debeziumReader) rowSchema(text []byte) (*connectSchema, error) {
	if text == nil {
		return nil, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if schema, ok := d.schemas[string(text)]; ok {
		return schema, nil
	}
	var envelope connectSchema
	if err := json.Unmarshal(text, &envelope); err != nil {
		return nil, fmt.Errorf(`"schema" is not a Kafka Connect schema: %w`, err)
	}
	d.size += len(text)
	if d.schemas == nil || d.size > maxSchemaCache {
		d.schemas, d.size = map[string]*connectSchema{}, len(text)
	}
	schema := cmp.Or(envelope.field("after"), envelope.field("before"))
	d.schemas[string(text)] = schema
	return schema, nil
}

// NewDebeziumEncoder returns an encoder of Debezium's change events, as Kafka Connect's JSON converter writes them.
func NewDebeziumEncoder(o Options) *Encoder {
	o.Kind = strings.ToLower(o.Kind)
	return &Encoder{Precision: time.Nanosecond, untyped: !o.Envelope, appendMessage: o.appendDebezium}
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
	dst = append(appendText(appendText(dst, `","db":`, m.Database), `,"table":`, m.Table), '}')
	switch {
	case m.Op == format.OpDDL:
		dst = appendText(appendText(dst, `,"databaseName":`, m.Database), `,"ddl":`, m.Statement)
	case m.after == nil:
		dst = append(dst, `,"op":"d"`...)
	case m.before != nil:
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
		`{"type":"string","optional":true,"field":"db"},{"type":"string","optional":true,"field":"table"}]}`
)

var debeziumTypes = []string{
	value.String: `"string"`, value.Boolean: `"boolean"`, value.BigInt: `"int64"`, value.Decimal: `"double"`, value.Bytes: `"bytes"`,
	value.Row:       `"string","name":"io.debezium.data.Json"`,
	value.Date:      `"int32","name":"io.debezium.time.Date"`,
	value.Timestamp: `"string","name":"io.debezium.time.ZonedTimestamp"`,
}

func debeziumSchema(dst []byte, m message) []byte {
	dst = append(dst, `{"type":"struct","optional":false,"fields":[`...)
	if m.Op == format.OpDDL {
		return append(dst, debeziumSource+`,{"type":"string","optional":true,"field":"databaseName"},`+
			`{"type":"string","optional":true,"field":"ddl"},`+debeziumTime+`]}`...)
	}
	for _, field := range [...]string{"before", "after"} {
		dst = append(append(append(dst, `{"type":"struct","optional":true,"field":"`...), field...), `","fields":[`...)
		for i := range m.Columns {
			dst = append(append(stream.Comma(dst), `{"type":`...), debeziumTypes[m.kind(i)]...)
			dst = append(appendText(dst, `,"optional":true,"field":`, m.Columns[i].Name), '}')
		}
		dst = append(dst, "]},"...)
	}
	return append(dst, debeziumSource+`,{"type":"string","optional":false,"field":"op"},`+debeziumTime+`]}`...)
}

func debeziumImage(dst []byte, c *Change, appendValue func([]byte, *Column) []byte) []byte {
	if c == nil {
		return append(dst, "null"...)
	}
	return appendRow(dst, c.Columns, appendValue)
}

func debeziumTypedValue(dst []byte, c *Column) []byte {
	if c.Kind == value.Row {
		return stream.AppendString(dst, c.Value)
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
