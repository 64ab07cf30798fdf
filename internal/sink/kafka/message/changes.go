package message

import (
	"bytes"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"kpipe/internal/format"
	"kpipe/internal/format/cdc"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

func openChangeEncoder(o *Options) *cdc.Encoder {
	options := cdc.Options{Kind: o.Changes.DatabaseType, Envelope: o.Changes.Envelope}
	for _, r := range o.Changes.PrimaryKey {
		options.PrimaryKey = append(options.PrimaryKey, r.name)
	}
	return o.Format.NewChangeEncoder(options)
}

// describesChange reports whether a flat change row's member is about the change, rather than a column.
func describesChange(m stream.Member) bool {
	a, ok := stream.AttributeNamed(m.Name)
	return ok && (a == stream.Op || a == stream.Database || a == stream.Table || a == stream.EventTime || a == stream.DDL)
}

// A changeBody writes each row as a change by itself. The sender may yet join the halves of an update.
type changeBody struct {
	*Layout
	row    *row
	render *renderer
	plain  *plainBody // for the key
}

func (b *changeBody) build(r *stream.Record, d *Details, memory *Memory) (err error) {
	memory.changes = append(memory.changes, cdc.Change{
		WriteTime: time.Now().UnixMilli(),
		// No run reads a line a nanosecond, so a later run's numbers are greater.
		Sequence: b.started.UnixMilli()*1e6 + b.row.Line,
	})
	c, arena := &memory.changes[len(memory.changes)-1], &memory.Arena
	if err := b.describe(c, arena); err != nil {
		return err
	}
	if c.Op != format.OpDDL {
		if c.Columns, err = b.columns(memory); err != nil {
			return err
		}
		if r.Key, err = b.key(arena); err != nil {
			return err
		}
	}
	d.Change, r.Value = c, arena.Keep(b.ChangeEncoder.Append(arena.Tail(), c))
	return nil
}

func (b *changeBody) describe(c *cdc.Change, arena *stream.Arena) (err error) {
	if c.Database, err = b.text(stream.Database, b.Changes.Database, arena); err != nil {
		return err
	}
	if c.Table, err = b.text(stream.Table, b.Changes.Table, arena); err != nil {
		return err
	}
	if c.Statement, err = b.text(stream.DDL, nil, arena); err != nil {
		return err
	}
	eventTime, known, err := b.row.Int(stream.EventTime)
	if err != nil {
		return err
	}
	c.EventTime = cdc.Unknown
	if known {
		c.EventTime = eventTime
	}
	op, err := b.text(stream.Op, nil, arena)
	switch {
	case err != nil:
		return err
	case c.Statement != nil:
		c.Op = format.OpDDL
	case op == nil || string(op) == "+I":
		c.Op, c.Snapshot = format.OpInsert, op == nil || b.Changes.Snapshot || eventTime == cdc.Unknown
	case string(op) == "-U":
		c.Op = format.OpUpdateBefore
	case string(op) == "+U":
		c.Op = format.OpUpdateAfter
	case string(op) == "-D":
		c.Op = format.OpDelete
	default:
		return fmt.Errorf("__op__ is %.20q, not +I, -U, +U or -D, and the row has no __ddl__", op)
	}
	return nil
}

// text returns the text of an attribute, unless a flag overrides it.
func (b *changeBody) text(a stream.Attribute, override []byte, arena *stream.Arena) ([]byte, error) {
	if override != nil {
		return override, nil
	}
	text, err := b.row.attribute(a, nil, arena)
	if err == nil && !utf8.Valid(text) {
		return nil, fmt.Errorf("%s: %w", a, errNotUTF8)
	}
	return text, err
}

func (b *changeBody) columns(memory *Memory) ([]cdc.Column, error) {
	if b.row.isTombstone() {
		return nil, errors.New("it is a tombstone, which has no columns to make a change of")
	}
	cells, err := b.row.columns()
	if err != nil {
		return nil, err
	}
	start := len(memory.columns)
	for i := range cells {
		c := &cells[i]
		col, content := cdc.Column{Name: memory.keep(c.name), Kind: changeKind(c)}, c.json
		switch {
		case c.isTime():
			col.Time, err = b.time(c)
		case col.Kind == value.Bytes:
			content, err = b.render.content(c)
		}
		if err != nil {
			return nil, err
		}
		if !c.isNull() {
			col.Value = memory.keep(content)
		}
		memory.columns = append(memory.columns, col)
	}
	return memory.columns[start:], nil
}

func (b *changeBody) time(c *cell) (time.Time, error) {
	if c.isFinerThan(b.ChangeEncoder.Precision) {
		b.render.losses |= fractionDropped
	}
	if b.ChangeEncoder.WallClock {
		return c.typ.Wall(c.moment), nil
	}
	return c.instant()
}

// changeKind goes by the declared type, else by the value.
func changeKind(c *cell) value.Kind {
	if !c.isNull() && c.json[0] == '"' && !c.isTime() { // NaN among them
		return value.String
	}
	switch c.kind() {
	case value.Boolean, value.Bytes, value.Date:
		return c.kind()
	case value.TinyInt, value.SmallInt, value.Int, value.BigInt:
		return value.BigInt
	case value.Float, value.Double, value.Decimal:
		return value.Decimal
	case value.Timestamp, value.TimestampTZ:
		return value.Timestamp
	case value.Array, value.Map, value.Row:
		return value.Row
	}
	switch {
	case c.isNull():
		return value.String
	case c.isBytes():
		return value.Bytes
	case c.json[0] == '{' || c.json[0] == '[':
		return value.Row
	case c.json[0] == 't' || c.json[0] == 'f':
		return value.Boolean
	case bytes.ContainsAny(c.json, ".eE"):
		return value.Decimal
	}
	if _, err := value.ParseInt(c.json, 64); err != nil {
		return value.Decimal
	}
	return value.BigInt
}

// key never takes the record's own key, which may not be the same for all changes to a row.
func (b *changeBody) key(arena *stream.Arena) ([]byte, error) {
	for _, ref := range b.Changes.PrimaryKey {
		c, err := b.row.cell(ref)
		if err != nil {
			return nil, err
		}
		if c.json == nil {
			return nil, fmt.Errorf("--primary-key %s: the row has no such column", ref.name)
		}
	}
	if len(b.Key) == 0 {
		return nil, nil
	}
	null := b.NullKey
	if null == nil { // a null key would have no partition of its own
		null = []byte{}
	}
	key, err := b.plain.joinKey(arena, null)
	if err != nil {
		return nil, err
	}
	return b.KeyType.serialize(arena, key)
}
