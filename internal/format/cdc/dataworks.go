package cdc

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"kpipe/internal/format"
	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// NewDataWorksDecoder returns the decoder of DataWorks's JSON.
func NewDataWorksDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, dialect{read: readDataWorks})
}

// readDataWorks reads layout 0.0.1 and, by the second of each pair of names, layout 2.0.
func readDataWorks(m object, _ *format.Record, e *event) error {
	schema, payload := m.object("schema"), m.object("payload")
	source := schema.object("source")
	e.database, e.table = source.text("dbName", "schema"), source.text("tableName", "table")
	if source.get("dbName") != nil {
		e.schema = source.text("schemaName", "schema")
	}
	e.primaryKey = schema.names("primaryKey", "pk")
	e.setTime(payload.object("timestamp").get("eventTime"), value.Millis)

	var declared object // each column's name and type
	entries, _ := stream.Elements(nil, schema.get("dataColumn", "column"))
	for _, entry := range entries {
		c := parseObject(entry)
		declared = append(declared, stream.Member{Name: []byte(strings.ToValidUTF8(c.text("name"), "?")), Value: c.get("type")})
	}
	e.columns = declared
	e.typeOf = func(name []byte) (value.Type, bool) {
		if kind, ok := dataWorksKinds[e.declaredAs(name)]; ok && schema.get("column") == nil {
			return value.Type{Kind: kind}, true
		}
		return parseSQLType(e.declaredAs(name))
	}
	e.convert = func(dst, name, raw []byte, t *value.Type) ([]byte, error) {
		declaredType := stream.Find(declared, string(name))
		if _, isNumber := value.ParseNumber(raw); isNumber && t.Kind.HasDate() && string(declaredType) == `"DATE"` {
			return t.AppendEpoch(dst, raw)
		}
		if t.Kind == value.Any {
			t = &value.Type{Kind: dataWorksKind(declaredType, raw), NotNull: t.NotNull}
		}
		return appendSpelled(dst, raw, string(bytes.Trim(declaredType, `"`)), t)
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
			e.images = append(e.images, image{op: format.OpUpdateBefore, row: before})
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

// dataWorksKinds has the types of layout 0.0.1 that SQL lacks, or means in another way.
var dataWorksKinds = map[string]value.Kind{"LONG": value.BigInt, "DOUBLE": value.Decimal, "DATE": value.Timestamp}

// dataWorksKind is the type of a column when nobody asks for the message's types.
func dataWorksKind(declared, raw []byte) value.Kind {
	switch string(declared) {
	case `"LONG"`, `"DOUBLE"`: // which also carry unsigned integers and decimals
		if _, isNumber := value.ParseNumber(typed.Bare(raw)); isNumber {
			return value.Decimal
		}
	case `"BOOLEAN"`:
		return value.Boolean
	case `"BYTES"`:
		return value.Bytes
	}
	return value.Any
}

// NewDataWorksEncoder returns an encoder of the built-in JSON of DataWorks, version 0.0.1.
func NewDataWorksEncoder(o Options) *Encoder {
	return &Encoder{Precision: time.Millisecond, AppendHeartbeat: appendDataWorksHeartbeat, appendMessage: o.appendDataWorks}
}

const dataWorksEnd = `},"version":"0.0.1"}`

var dataWorksTypes = []string{
	value.String: "STRING", value.Boolean: "BOOLEAN", value.BigInt: "LONG", value.Decimal: "DOUBLE",
	value.Row: "STRING", value.Bytes: "BYTES", value.Date: "DATE", value.Timestamp: "DATE",
}

var dataWorksOps = map[string]string{
	format.OpInsert: "INSERT", format.OpDelete: "DELETE", format.OpUpdateAfter: "UPDATE_AFTER",
	format.OpUpdateBefore: "UPDATE_BEFOR", // as DataWorks spells it
}

func (o Options) appendDataWorks(dst []byte, m message) []byte {
	dst = o.dataWorksSchema(dst, m)
	dst = dataWorksImage(append(dst, `,"payload":{"before":`...), m.before)
	dst = dataWorksImage(append(dst, `,"after":`...), m.after)
	sequence, eventTime := m.Sequence, m.eventTime()
	if m.Snapshot {
		sequence, eventTime = -1, snapshotTime
	}
	dst = appendInt(dst, `,"sequenceId":"`, sequence)
	dst = appendInt(dst, `","timestamp":{"eventTime":`, eventTime)
	dst = appendInt(dst, `,"systemTime":`, m.WriteTime)
	dst = append(appendInt(dst, `,"checkpointTime":`, eventTime), `},"op":"`...)
	if m.Op == format.OpDDL {
		return append(appendText(append(dst, kindOfDDL(m.Statement)...), `","ddl":{"text":`, m.Statement), "}"+dataWorksEnd...)
	}
	return append(append(dst, dataWorksOps[m.Op]...), `","ddl":null`+dataWorksEnd...)
}

func (o Options) dataWorksSchema(dst []byte, m message) []byte {
	if m.Op == format.OpDDL {
		dst = append(dst, `{"schema":{"dataColumn":null,"primaryKey":null`...)
	} else {
		dst = append(dst, `{"schema":{"dataColumn":[`...)
		for i := range m.Columns {
			dst = appendText(stream.Comma(dst), `{"name":`, m.Columns[i].Name)
			dst = append(append(append(dst, `,"type":"`...), dataWorksTypes[m.declaredKind(i)]...), `"}`...)
		}
		dst = m.appendPrimaryKey(append(dst, `],"primaryKey":`...))
	}
	dst = stream.AppendString(append(dst, `,"source":{"dbType":`...), []byte(o.Kind))
	dst = appendText(dst, `,"dbName":`, m.Database)
	if m.Schema != nil {
		dst = appendText(dst, `,"schemaName":`, m.Schema)
	}
	return append(appendText(dst, `,"tableName":`, m.Table), "}}"...)
}

func dataWorksImage(dst []byte, c *Change) []byte {
	if c == nil {
		return append(dst, "null"...)
	}
	return append(appendRow(append(dst, `{"dataColumn":`...), c.Columns, dataWorksValue), '}')
}

func dataWorksValue(dst []byte, c *Column) []byte {
	switch c.Kind {
	case value.Row:
		return stream.AppendString(dst, c.Value)
	case value.Bytes:
		return value.AppendQuotedBase64(dst, c.Value)
	case value.Date, value.Timestamp:
		return strconv.AppendInt(dst, c.Time.UnixMilli(), 10)
	}
	return append(dst, c.Value...)
}

func appendDataWorksHeartbeat(dst []byte, millis int64) []byte {
	dst = append(dst, `{"schema":{"dataColumn":null,"primaryKey":null,"source":null},"payload":{"before":null,"after":null,"sequenceId":null`...)
	dst = appendInt(dst, `,"timestamp":{"eventTime":`, millis)
	dst = appendInt(dst, `,"checkpointTime":`, millis)
	return append(dst, `},"op":"MHEARTBEAT","ddl":null`+dataWorksEnd...)
}
