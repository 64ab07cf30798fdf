package format

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/encoding/charmap"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

func isDDLKind(kind string) bool {
	switch kind {
	case "CREATE", "ALTER", "ERASE", "QUERY", "TRUNCATE", "RENAME", "CINDEX", "DINDEX":
		return true
	}
	return false
}

func isMarkerKind(kind string) bool {
	switch kind {
	case "MHEARTBEAT", "HEARTBEAT", "TRANSACTION_BEGIN", "TRANSACTION_END", "GTID", "XACOMMIT", "XAROLLBACK":
		return true
	}
	return false
}

func readCanal(m object, e *event) error {
	e.database, e.table, e.convert = m.text("database"), m.text("table"), convertCanal
	e.setTime(m.get("es"), 0)
	kind, op := m.text("type"), OpInsert
	switch {
	case isMarkerKind(kind):
		return Heartbeat
	case isDDLKind(kind) || m.text("isDdl") == "true":
		e.isDDL, e.statement = true, m.text("sql")
		return nil
	case kind == "UPDATE":
		op = OpUpdateAfter
	case kind == "DELETE":
		op = OpDelete
	case kind != "INSERT" && kind != "INIT": // Alibaba's services mark a snapshot's rows INIT
		return unknownKind("type", kind)
	}
	rows, err := stream.Elements(nil, m.get("data"))
	if err != nil {
		return errors.New(`"data" is not a list of rows`)
	}
	old, _ := stream.Elements(nil, m.get("old"))
	if op == OpUpdateAfter && m.get("old") != nil && len(old) != len(rows) {
		return fmt.Errorf(`"data" has %d rows, but "old" has %d`, len(rows), len(old))
	}
	for i, text := range rows {
		row := parseObject(text)
		if op == OpUpdateAfter {
			before := row
			if old != nil {
				before = row.overlay(parseObject(old[i]))
			}
			e.images = append(e.images, image{OpUpdateBefore, before})
		}
		if err := e.add(op, row, "data"); err != nil {
			return err
		}
	}
	return nil
}

// convertCanal knows that Canal spells each byte of a binary column as one character.
func convertCanal(dst, _, value []byte, t *column.Type) ([]byte, error) {
	if t.Kind != column.Bytes || value[0] != '"' {
		return appendPayloadAs(t, dst, value)
	}
	text, err := new(stream.Arena).Text(value)
	if err == nil {
		text, err = charmap.ISO8859_1.NewEncoder().Bytes(text)
	}
	if err != nil {
		return dst, errors.New("it is not binary data, which Canal writes as ISO-8859-1 text")
	}
	return t.AppendText(dst, text)
}

func readMaxwell(m object, e *event) error {
	e.database, e.table = m.text("database"), m.text("table")
	e.setTime(m.get("ts"), 3)
	kind, row := m.text("type"), m.object("data")
	switch kind {
	case "insert", "bootstrap-insert":
		return e.add(OpInsert, row, "data")
	case "delete":
		return e.add(OpDelete, row, "data")
	case "update":
		e.images = append(e.images, image{OpUpdateBefore, row.overlay(m.object("old"))})
		return e.add(OpUpdateAfter, row, "data")
	case "bootstrap-start", "bootstrap-complete", "heartbeat":
		return Heartbeat
	case "database-create", "database-alter", "database-drop", "table-create", "table-alter", "table-drop":
		e.isDDL, e.statement = true, m.text("sql")
		e.setTime(m.get("ts"), 0)
		return nil
	}
	return unknownKind("type", kind)
}

func readOGG(m object, e *event) error {
	e.table = m.text("table")
	if dot := strings.LastIndexByte(e.table, '.'); dot >= 0 {
		e.database, e.table = e.table[:dot], e.table[dot+1:]
	}
	if when, err := column.ParseTimestamp([]byte(m.text("op_ts")), time.UTC); err == nil {
		e.millis = when.UnixMilli()
	}
	switch kind := m.text("op_type"); kind {
	case "I":
		return e.add(OpInsert, m.object("after"), "after")
	case "U":
		return cmp.Or(e.add(OpUpdateBefore, m.object("before"), "before"), e.add(OpUpdateAfter, m.object("after"), "after"))
	case "D":
		return e.add(OpDelete, m.object("before"), "before")
	case "T":
		e.truncate()
		return nil
	default:
		return unknownKind("op_type", kind)
	}
}

// readDataWorks reads layout 0.0.1 and, by the second of each pair of names, layout 2.0.
func readDataWorks(m object, e *event) error {
	schema, payload := m.object("schema"), m.object("payload")
	source := schema.object("source")
	e.database, e.table = source.text("dbName", "schema"), source.text("tableName", "table")
	e.setTime(payload.object("timestamp").get("eventTime"), 0)

	var declared object // each column's name and type
	entries, _ := stream.Elements(nil, schema.get("dataColumn", "column"))
	for _, entry := range entries {
		c := parseObject(entry)
		declared = append(declared, stream.Member{Name: []byte(c.text("name")), Value: c.get("type")})
	}
	e.convert = func(dst, name, value []byte, t *column.Type) ([]byte, error) {
		declaredType := column.Member(declared, string(name))
		if _, isNumber := column.ParseNumber(value); isNumber && t.Kind.HasDate() && string(declaredType) == `"DATE"` {
			return t.AppendEpoch(dst, value)
		}
		if t.Kind == column.Any {
			t = &column.Type{Kind: dataWorksKind(declaredType, value), NotNull: t.NotNull}
		}
		return appendPayloadAs(t, dst, value)
	}
	before := payload.object("before").object("dataColumn", "data").inOrderOf(declared)
	after := payload.object("after").object("dataColumn", "data").inOrderOf(declared)

	switch kind := payload.text("op"); {
	case kind == "INSERT":
		return e.add(OpInsert, after, "after")
	case kind == "DELETE":
		return e.add(OpDelete, before, "before")
	case kind == "UPDATE_BEFOR" || kind == "UPDATE_BEFORE":
		return e.add(OpUpdateBefore, before, "before")
	case kind == "UPDATE_AFTER" || kind == "UPDATE":
		if before != nil {
			e.images = append(e.images, image{OpUpdateBefore, before})
		}
		return e.add(OpUpdateAfter, after, "after")
	case isDDLKind(kind) || payload.get("ddl") != nil:
		e.isDDL, e.statement = true, payload.object("ddl").text("text")
		return nil
	case isMarkerKind(kind), kind != "" && payload.get("before", "after") == nil: // the list of markers is open-ended
		return Heartbeat
	default:
		return unknownKind("payload.op", kind)
	}
}

func dataWorksKind(declared, value []byte) column.Kind {
	switch string(declared) {
	case `"LONG"`, `"DOUBLE"`: // which also carry unsigned integers and decimals
		if _, isNumber := column.ParseNumber([]byte(strings.Trim(string(value), `"`))); isNumber {
			return column.Decimal
		}
	case `"BOOLEAN"`:
		return column.Boolean
	case `"BYTES"`:
		return column.Bytes
	}
	return column.Any
}
