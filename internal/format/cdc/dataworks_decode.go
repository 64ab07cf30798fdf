package cdc

import (
	"strings"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// NewDataWorksDecoder returns the decoder of DataWorks's JSON.
func NewDataWorksDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, readDataWorks)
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
	e.convert = func(dst, name, raw []byte, t *value.Type) ([]byte, error) {
		declaredType := stream.Find(declared, string(name))
		if _, isNumber := value.ParseNumber(raw); isNumber && t.Kind.HasDate() && string(declaredType) == `"DATE"` {
			return t.AppendEpoch(dst, raw)
		}
		if t.Kind == value.Any {
			t = &value.Type{Kind: dataWorksKind(declaredType, raw), NotNull: t.NotNull}
		}
		return format.AppendPayloadAs(t, dst, raw)
	}
	before := payload.object("before").object("dataColumn", "data").inOrderOf(declared)
	after := payload.object("after").object("dataColumn", "data").inOrderOf(declared)

	switch kind := payload.text("op"); {
	case kind == "INSERT":
		return e.add(format.OpInsert, after, "after")
	case kind == "DELETE":
		return e.add(format.OpDelete, before, "before")
	case kind == "UPDATE_BEFOR" || kind == "UPDATE_BEFORE":
		return e.add(format.OpUpdateBefore, before, "before")
	case kind == "UPDATE_AFTER" || kind == "UPDATE":
		if before != nil {
			e.images = append(e.images, image{format.OpUpdateBefore, before})
		}
		return e.add(format.OpUpdateAfter, after, "after")
	case isDDLKind(kind) || payload.get("ddl") != nil:
		e.isDDL, e.statement = true, payload.object("ddl").text("text")
		return nil
	case isMarkerKind(kind), kind != "" && payload.get("before", "after") == nil: // the list of markers is open-ended
		return format.Heartbeat
	default:
		return unknownKind("payload.op", kind)
	}
}

func dataWorksKind(declared, raw []byte) value.Kind {
	switch string(declared) {
	case `"LONG"`, `"DOUBLE"`: // which also carry unsigned integers and decimals
		if _, isNumber := value.ParseNumber([]byte(strings.Trim(string(raw), `"`))); isNumber {
			return value.Decimal
		}
	case `"BOOLEAN"`:
		return value.Boolean
	case `"BYTES"`:
		return value.Bytes
	}
	return value.Any
}
