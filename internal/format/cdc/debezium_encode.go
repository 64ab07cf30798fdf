package cdc

import (
	"strconv"
	"strings"
	"time"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

type debezium struct{ Options }

// NewDebeziumEncoder returns an encoder of Debezium's change events, as Kafka Connect's JSON converter writes them.
func NewDebeziumEncoder(o Options) Encoder {
	o.Kind = strings.ToLower(o.Kind)
	return debezium{o}
}

func (debezium) Precision() time.Duration { return time.Nanosecond }

func (debezium) WritesWallClock() bool { return false }

var debeziumTypes = [...]string{
	String: `"string"`, Boolean: `"boolean"`, Integer: `"int64"`, Number: `"double"`, Bytes: `"bytes"`,
	Nested:    `"string","name":"io.debezium.data.Json"`,
	Date:      `"int32","name":"io.debezium.time.Date"`,
	Timestamp: `"string","name":"io.debezium.time.ZonedTimestamp"`,
}

func (d debezium) Append(dst []byte, c *Change) []byte {
	switch {
	case c.Op == DDL:
		return d.schemaChange(dst, c)
	case c.Op == Before || c.Op == Delete:
		return d.event(dst, 'd', c, c, nil)
	case c.Snapshot:
		return d.event(dst, 'r', c, nil, c)
	}
	return d.event(dst, 'c', c, nil, c)
}

func (d debezium) AppendUpdate(dst []byte, before, after *Change) ([]byte, bool) {
	if d.Envelope && !sameShape(before.Columns, after.Columns) {
		return dst, false
	}
	return d.event(dst, 'u', after, before, after), true
}

func (d debezium) event(dst []byte, op byte, c, before, after *Change) []byte {
	if d.Envelope {
		dst = append(dst, `{"schema":{"type":"struct","optional":false,"fields":[`...)
		dst = debeziumStruct(debeziumStruct(dst, "before", c, before), "after", c, before)
		dst = append(dst, debeziumSource+`,{"type":"string","optional":false,"field":"op"},`+debeziumTime+`]},"payload":`...)
	}
	dst = d.image(append(dst, `{"before":`...), before)
	dst = d.image(append(dst, `,"after":`...), after)
	dst = append(append(d.source(append(dst, ','), c), `,"op":"`...), op, '"')
	return d.end(dst, c)
}

// schemaChange writes an event of Debezium's schema change topic.
func (d debezium) schemaChange(dst []byte, c *Change) []byte {
	if d.Envelope {
		dst = append(dst, `{"schema":{"type":"struct","optional":false,"fields":[`+debeziumSource+
			`,{"type":"string","optional":true,"field":"databaseName"},{"type":"string","optional":true,"field":"ddl"},`+debeziumTime+`]},"payload":`...)
	}
	dst = appendText(d.source(append(dst, '{'), c), `,"databaseName":`, c.Database)
	return d.end(appendText(dst, `,"ddl":`, c.Statement), c)
}

const (
	debeziumTime   = `{"type":"int64","optional":true,"field":"ts_ms"}`
	debeziumSource = `{"type":"struct","optional":false,"field":"source","fields":[{"type":"string","optional":false,"field":"connector"},` +
		debeziumTime + `,{"type":"string","optional":true,"field":"snapshot"},` +
		`{"type":"string","optional":true,"field":"db"},{"type":"string","optional":true,"field":"table"}]}`
)

func (d debezium) source(dst []byte, c *Change) []byte {
	dst = stream.AppendString(append(dst, `"source":{"connector":`...), []byte(d.Kind))
	dst = strconv.AppendBool(append(appendInt(dst, `,"ts_ms":`, c.eventTime()), `,"snapshot":"`...), c.Snapshot)
	return append(appendText(appendText(dst, `","db":`, c.Database), `,"table":`, c.Table), '}')
}

func (d debezium) end(dst []byte, c *Change) []byte {
	dst = append(appendInt(dst, `,"ts_ms":`, c.WriteTime), '}')
	if d.Envelope {
		return append(dst, '}')
	}
	return dst
}

func debeziumStruct(dst []byte, field string, c, before *Change) []byte {
	dst = append(append(append(dst, `{"type":"struct","optional":true,"field":"`...), field...), `","fields":[`...)
	for i := range c.Columns {
		dst = append(append(comma(dst, i), `{"type":`...), debeziumTypes[typeOf(c.Columns, i, before.columns())]...)
		dst = append(appendText(dst, `,"optional":true,"field":`, c.Columns[i].Name), '}')
	}
	return append(dst, "]},"...)
}

func (d debezium) image(dst []byte, c *Change) []byte {
	switch {
	case c == nil:
		return append(dst, "null"...)
	case d.Envelope:
		return appendRow(dst, c.Columns, debeziumTypedValue)
	}
	return appendRow(dst, c.Columns, debeziumValue)
}

func debeziumTypedValue(dst []byte, c *Column) []byte {
	if c.Type == Nested {
		return stream.AppendString(dst, c.Value)
	}
	return debeziumValue(dst, c)
}

func debeziumValue(dst []byte, c *Column) []byte {
	switch c.Type {
	case Bytes:
		return value.AppendQuotedBase64(dst, c.Value)
	case Date:
		year, month, day := c.Time.Date()
		return strconv.AppendInt(dst, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()/value.SecondsPerDay, 10)
	case Timestamp:
		return append(c.Time.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	}
	return append(dst, c.Value...)
}
