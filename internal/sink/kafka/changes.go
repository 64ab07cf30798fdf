package kafkasink

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"kpipe/internal/column"
	"kpipe/internal/format/cdc"
	"kpipe/internal/format/formats"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// changeOptions are the settings of the modes for change data.
type changeOptions struct {
	encoder         cdc.Encoder
	primaryKey      []*ref
	database, table []byte
	snapshot        bool
	splitUpdates    bool
	heartbeat       time.Duration
}

func newChangeEncoder(m mode, kind string, primaryKey []string, envelope bool) cdc.Encoder {
	f, _ := formats.Encodable().Find(string(m))
	return f.NewChangeEncoder(cdc.Options{Kind: kind, PrimaryKey: primaryKey, Envelope: envelope})
}

// describesChange reports whether a flat change row's member is about the change, rather than a column.
func describesChange(name []byte) bool {
	a, ok := stream.AttributeNamed(name)
	return ok && (a == stream.Op || a == stream.Database || a == stream.Table || a == stream.EventTime || a == stream.DDL)
}

func errUnordered(t *topic) error {
	return stream.Usage.Errorf("changes without a key stay in order only in one partition, and topic %s has %d: give --primary-key, or --partition", t.Name, t.Partitions)
}

// buildChange writes the row as a message by itself. The sink may yet join the halves of an update.
func (b *builder) buildChange(m *kafka.Message, n *note) (err error) {
	out := b.out
	out.changes = append(out.changes, cdc.Change{
		WriteTime: time.Now().UnixMilli(),
		// No run reads a line a nanosecond, so a later run's numbers are greater.
		Sequence: b.started.UnixMilli()*1e6 + b.row.Line,
	})
	c := &out.changes[len(out.changes)-1]
	if err := b.describeChange(c); err != nil {
		return err
	}
	if c.Op != cdc.DDL {
		if c.Columns, err = b.changeColumns(); err != nil {
			return err
		}
		if m.Key, err = b.changeKey(); err != nil {
			return err
		}
	}
	if c.Op == cdc.Before || c.Op == cdc.After {
		n.half = c
	}
	m.Value = out.arena.Keep(b.changes.encoder.Append(out.arena.Tail(), c))
	return nil
}

func (b *builder) describeChange(c *cdc.Change) (err error) {
	if c.Database, err = b.changeText(stream.Database, b.changes.database); err != nil {
		return err
	}
	if c.Table, err = b.changeText(stream.Table, b.changes.table); err != nil {
		return err
	}
	if c.Statement, err = b.changeText(stream.DDL, nil); err != nil {
		return err
	}
	eventTime, known, err := b.row.Int(stream.EventTime)
	if err != nil {
		return err
	}
	if c.EventTime = cdc.Unknown; known {
		c.EventTime = eventTime
	}
	op, err := b.changeText(stream.Op, nil)
	switch {
	case err != nil:
		return err
	case c.Statement != nil:
		c.Op = cdc.DDL
	case op == nil || string(op) == "+I":
		c.Op, c.Snapshot = cdc.Insert, op == nil || b.changes.snapshot || eventTime == cdc.Unknown
	case string(op) == "-U":
		c.Op = cdc.Before
	case string(op) == "+U":
		c.Op = cdc.After
	case string(op) == "-D":
		c.Op = cdc.Delete
	default:
		return fmt.Errorf("__op__ is %.20q, not +I, -U, +U or -D, and the row has no __ddl__", op)
	}
	return nil
}

// changeText returns the text of an attribute, unless a flag overrides it.
func (b *builder) changeText(a stream.Attribute, override []byte) ([]byte, error) {
	if override != nil {
		return override, nil
	}
	text, err := b.attribute(a, nil)
	if err == nil && !utf8.Valid(text) {
		return nil, fmt.Errorf("%s: %w", a, errNotUTF8)
	}
	return text, err
}

func (b *builder) changeColumns() ([]cdc.Column, error) {
	if b.isMessage() && stream.IsNull(b.row.Get(stream.Value)) {
		return nil, errors.New("it is a tombstone, which has no columns to make a change of")
	}
	cells, err := b.columns()
	if err != nil {
		return nil, err
	}
	out, start := b.out, len(b.out.columns)
	for i := range cells {
		c := &cells[i]
		col := cdc.Column{Name: out.keep(c.name), Type: changeType(c), Time: c.time}
		switch {
		case c.isNull():
		case col.Type == cdc.Bytes:
			content, err := b.content(c)
			if err != nil {
				return nil, err
			}
			col.Value = out.keep(content)
		default:
			col.Value = out.keep(c.json)
		}
		if c.isTime() && b.mode == dataWorksMode && c.time.Nanosecond()%1e6 != 0 {
			b.losses |= fractionDropped
		}
		out.columns = append(out.columns, col)
	}
	return out.columns[start:], nil
}

// changeType goes by the declared type, else by the value.
func changeType(c *cell) cdc.Type {
	if !c.isNull() && c.json[0] == '"' && !c.isTime() { // NaN among them
		return cdc.String
	}
	switch c.kind {
	case column.Any:
	case column.Boolean:
		return cdc.Boolean
	case column.TinyInt, column.SmallInt, column.Int, column.BigInt:
		return cdc.Integer
	case column.Float, column.Double, column.Decimal:
		return cdc.Number
	case column.Bytes:
		return cdc.Bytes
	case column.Date:
		return cdc.Date
	case column.Timestamp, column.TimestampTZ:
		return cdc.Timestamp
	case column.Array, column.Map, column.Row:
		return cdc.Nested
	}
	switch {
	case c.isNull():
		return cdc.String
	case c.isBytes():
		return cdc.Bytes
	case c.json[0] == '{' || c.json[0] == '[':
		return cdc.Nested
	case c.json[0] == 't' || c.json[0] == 'f':
		return cdc.Boolean
	case bytes.ContainsAny(c.json, ".eE"):
		return cdc.Number
	}
	if _, err := column.ParseInt(c.json, 64); err != nil {
		return cdc.Number
	}
	return cdc.Integer
}

// changeKey never takes the record's own key, which may not be the same for all changes to a row.
func (b *builder) changeKey() ([]byte, error) {
	for _, r := range b.changes.primaryKey {
		if c, err := b.cell(r); err != nil {
			return nil, err
		} else if c.json == nil {
			return nil, fmt.Errorf("--primary-key %s: the row has no such column", r.name)
		}
	}
	if len(b.key) == 0 {
		return nil, nil
	}
	null := b.nullKey
	if null == nil { // a null key would have no partition of its own
		null = []byte{}
	}
	key, err := b.join(b.key, null, b.keyType)
	if err != nil {
		return nil, err
	}
	return b.keyType.serialize(&b.out.arena, key)
}
