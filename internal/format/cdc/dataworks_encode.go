package cdc

import (
	"strconv"
	"time"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

type dataWorks struct{ Options }

// NewDataWorksEncoder returns an encoder of the built-in JSON of DataWorks, version 0.0.1.
func NewDataWorksEncoder(o Options) Encoder { return dataWorks{o} }

func (dataWorks) Precision() time.Duration { return time.Millisecond }

func (dataWorks) WritesWallClock() bool { return false }

const dataWorksEnd = `},"version":"0.0.1"}`

var dataWorksTypes = [...]string{
	String: "STRING", Boolean: "BOOLEAN", Integer: "LONG", Number: "DOUBLE", Nested: "STRING", Bytes: "BYTES", Date: "DATE", Timestamp: "DATE",
}

func (d dataWorks) Append(dst []byte, c *Change) []byte {
	switch c.Op {
	case Insert:
		return d.message(dst, "INSERT", c, nil, c)
	case Before:
		return d.message(dst, "UPDATE_BEFOR", c, c, nil) // as DataWorks spells it
	case After:
		return d.message(dst, "UPDATE_AFTER", c, nil, c)
	case Delete:
		return d.message(dst, "DELETE", c, c, nil)
	}
	return d.message(dst, kindOfDDL(c.Statement), c, nil, nil)
}

func (d dataWorks) AppendUpdate(dst []byte, before, after *Change) ([]byte, bool) {
	if !sameShape(before.Columns, after.Columns) {
		return dst, false
	}
	return d.message(dst, "UPDATE_AFTER", after, before, after), true
}

func (d dataWorks) message(dst []byte, op string, c, before, after *Change) []byte {
	dst = d.schema(dst, c, before)
	dst = dataWorksImage(append(dst, `,"payload":{"before":`...), before)
	dst = dataWorksImage(append(dst, `,"after":`...), after)
	sequence, eventTime := c.Sequence, c.eventTime()
	if c.Snapshot {
		sequence, eventTime = -1, -1
	}
	dst = appendInt(dst, `,"sequenceId":"`, sequence)
	dst = appendInt(dst, `","timestamp":{"eventTime":`, eventTime)
	dst = appendInt(dst, `,"systemTime":`, c.WriteTime)
	dst = appendInt(dst, `,"checkpointTime":`, eventTime)
	dst = append(append(dst, `},"op":"`...), op...)
	if c.Op == DDL {
		return append(appendText(dst, `","ddl":{"text":`, c.Statement), "}"+dataWorksEnd...)
	}
	return append(dst, `","ddl":null`+dataWorksEnd...)
}

func (d dataWorks) schema(dst []byte, c, before *Change) []byte {
	dst = append(dst, `{"schema":{"dataColumn":`...)
	if c.Op == DDL {
		dst = append(dst, `null,"primaryKey":null`...)
	} else {
		dst = append(dst, '[')
		for i := range c.Columns {
			dst = appendText(comma(dst, i), `{"name":`, c.Columns[i].Name)
			dst = append(append(append(dst, `,"type":"`...), dataWorksTypes[typeOf(c.Columns, i, before.columns())]...), `"}`...)
		}
		dst = d.appendPrimaryKey(append(dst, `],"primaryKey":`...))
	}
	dst = stream.AppendString(append(dst, `,"source":{"dbType":`...), []byte(d.Kind))
	dst = appendText(dst, `,"dbName":`, c.Database)
	return append(appendText(dst, `,"tableName":`, c.Table), "}}"...)
}

func dataWorksImage(dst []byte, c *Change) []byte {
	if c == nil {
		return append(dst, "null"...)
	}
	return append(appendRow(append(dst, `{"dataColumn":`...), c.Columns, dataWorksValue), '}')
}

func dataWorksValue(dst []byte, c *Column) []byte {
	switch c.Type {
	case Nested:
		return stream.AppendString(dst, c.Value)
	case Bytes:
		return value.AppendQuotedBase64(dst, c.Value)
	case Date, Timestamp:
		return strconv.AppendInt(dst, c.Time.UnixMilli(), 10)
	}
	return append(dst, c.Value...)
}

func (dataWorks) AppendHeartbeat(dst []byte, millis int64) []byte {
	dst = append(dst, `{"schema":{"dataColumn":null,"primaryKey":null,"source":null},"payload":{"before":null,"after":null,"sequenceId":null`...)
	dst = appendInt(dst, `,"timestamp":{"eventTime":`, millis)
	dst = appendInt(dst, `,"checkpointTime":`, millis)
	return append(dst, `},"op":"MHEARTBEAT","ddl":null`+dataWorksEnd...)
}
