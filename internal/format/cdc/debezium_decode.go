package cdc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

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
