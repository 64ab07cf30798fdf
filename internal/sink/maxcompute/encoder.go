package mcsink

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// An encoder turns rows into records for one plan. Each worker has its own.
type encoder struct {
	*config
	plan *plan
	// settled says that the table and the descriptors have had their chance to
	// catch up with this row, so that what is still unknown is final.
	settled bool
	now     time.Time // of the batch

	root     *node // its fields are the plan's slots
	messages map[protoreflect.MessageDescriptor]*message
	walker   *walker // nil if the flags rule walks out
	record   mc.Record
	arena    stream.Arena
	columns  []stream.Member
	scratch  []byte
	digits   []byte
	specs    map[string]string

	holdsBytes  bool  // base64 forms in the current row are bytes, not payload that looks like them
	unescaped   bool  // no string in the current row has an escape
	ignored     int64 // fields that the current row has lost to --ignore-unknown
	cellStart   int   // where the current cell starts in the record
	largestCell int   // in the batch
}

func newEncoder(cfg *config, p *plan) *encoder {
	e := &encoder{
		config: cfg, plan: p,
		root:     newNode(&mc.Type{Kind: mc.Struct, Fields: p.slots}, ""),
		messages: map[protoreflect.MessageDescriptor]*message{},
		specs:    map[string]string{},
	}
	for slot, n := range e.root.fields {
		n.head = mc.ColumnHead(slot, n.Kind)
	}
	for _, slot := range p.metadata {
		e.root.fields[slot].markMetadata()
	}
	for _, l := range p.levels {
		n := e.root.fields[l.slot]
		n.choosesPartition, n.shortcut = true, 0
	}
	if cfg.protobuf == nil && !cfg.byPosition && !cfg.emptyAsNull {
		e.walker = new(walker)
	}
	return e
}

// encode adds a row to out, or says why it cannot.
func (e *encoder) encode(row *stream.Row, out *output) (err error) {
	e.arena.Reset()
	e.record.Reset()
	e.largestCell, e.ignored = out.largestCell, 0
	e.holdsBytes = !row.IsRecord() || row.Get(stream.ByteColumns) != nil
	e.unescaped = bytes.IndexByte(row.Text, '\\') < 0
	clear(e.root.values)
	if err := e.gatherAttributes(row); err != nil {
		return err
	}
	var m *message
	stored := len(e.plan.table.Columns)
	draft, drafted := e.draft(row)
	if !drafted {
		if m, err = e.gatherColumns(row); err != nil {
			return err
		}
		if err := e.writeCells(0, stored, m); err != nil {
			return err
		}
	}
	// The other slots are written only to be read back as partition values.
	columnsEnd := e.record.Mark()
	if err := e.writeCells(stored, len(e.plan.slots), m); err != nil {
		return err
	}
	partition, err := e.partition()
	if err != nil {
		return err
	}
	switch e.record.Rewind(columnsEnd); {
	case drafted:
		draft.AppendTo(&out.rows)
	case e.record.Len() > mc.MaxRowBytes:
		return fmt.Errorf("the row has more than the %d bytes that the service takes", mc.MaxRowBytes)
	default:
		e.record.AppendTo(&out.rows)
	}
	out.placed = append(out.placed, placedRow{out.rows.End(), partition})
	out.largestCell = e.largestCell
	out.ignored += e.ignored
	return nil
}

// gatherAttributes puts the row's metadata, and the attributes that choose its partition, in their slots.
func (e *encoder) gatherAttributes(row *stream.Row) error {
	if err := e.gatherMetadata(row); err != nil {
		return err
	}
	if row.IsRecord() {
		for _, l := range e.plan.levels {
			if l.fromAttribute {
				e.root.values[l.slot] = row.Get(l.attribute)
			}
		}
	}
	return nil
}

// gatherColumns puts the row's JSON columns in their slots, and scans its Protobuf message if it has one.
func (e *encoder) gatherColumns(row *stream.Row) (*message, error) {
	columns, err := e.jsonColumns(row, &e.columns)
	if err != nil {
		return nil, err
	}
	if e.byPosition {
		return nil, e.placeByPosition(row, columns)
	}
	if err := e.place(e.root, columns); err != nil || e.protobuf == nil {
		return nil, err
	}
	return e.readMessage(row)
}

func (e *encoder) placeByPosition(row *stream.Row, columns []stream.Member) error {
	all := e.plan.table.Columns
	leavesOutGenerated := len(columns) == e.plan.ordinaryColumns
	if len(columns) != len(all) && !leavesOutGenerated {
		return fmt.Errorf("the row has %d columns and the table %d; --by-position needs the same number", len(columns), len(all))
	}
	if op := row.Get(stream.Op); op != nil && string(op) != `"+I"` && findColumn(e.plan.slots, stream.Op.String()) != 0 {
		return errors.New("change rows load as a log, so with --by-position the table's first column must be op")
	}
	for slot := range all {
		if all[slot].Generated == "" || !leavesOutGenerated {
			e.root.values[slot], columns = columns[0].Value, columns[1:]
		}
	}
	return nil
}

// jsonColumns returns a row's columns, but for those inside a Protobuf message. It may use scratch for them.
func (c *config) jsonColumns(row *stream.Row, scratch *[]stream.Member) ([]stream.Member, error) {
	if !row.IsRecord() {
		if c.protobuf == nil {
			return row.Members, nil
		}
		*scratch = slices.DeleteFunc(append((*scratch)[:0], row.Members...), func(m stream.Member) bool {
			return string(m.Name) == c.protobuf.from.String()
		})
		return *scratch, nil
	}
	var fields []stream.Member
	if value := row.Get(stream.Value); c.protobuf == nil {
		switch fields = row.Fields; {
		case stream.IsNull(value):
			return nil, errTombstone
		case len(fields) == 0 && (value[0] != '{' || stream.IsBase64(value)):
			return nil, errors.New("the value is not a JSON object; decode it with kproj --format, " +
				"or give kmc-sink a Protobuf schema, or store it whole with kproj __value__")
		}
	}
	op := row.Get(stream.Op)
	if op == nil {
		return fields, nil
	}
	*scratch = append(append((*scratch)[:0], stream.Member{Name: opName, Value: op}), fields...)
	return *scratch, nil
}

var (
	opName       = []byte("__op__")
	errTombstone = errors.New("the message is null (a tombstone), which a table cannot hold; filter it out with kproj --where")
)

// writeCells writes some slots, each from the Protobuf message if that has a field for it.
func (e *encoder) writeCells(from, to int, m *message) (err error) {
	for slot := from; slot < to; slot++ {
		n, value := e.root.fields[slot], e.root.values[slot]
		var f *field
		null := e.isNull(value)
		if m != nil && m.byColumn[slot] != nil {
			if value != nil {
				return n.errorf("both a field of the message and something else go to it")
			}
			f = m.byColumn[slot]
			null = f.isNull()
		}
		if null && n.generated == "" {
			if n.cell = nil; n.notNull {
				return n.errorf("it is NOT NULL, and the row has no value for it")
			}
			continue
		}
		e.record.Column(slot, n.Kind)
		e.cellStart = e.record.Len()
		switch {
		case null:
			err = e.generate(n)
		case f != nil:
			err = e.field(f)
		default:
			err = e.json(n, value)
		}
		if err != nil {
			return err
		}
		if n.choosesPartition || e.record.Len()-e.cellStart > e.largestCell {
			if err := e.endCell(n); err != nil {
				return err
			}
		}
	}
	return nil
}

// generate writes the value of a generated column, which the tunnel leaves to the client.
// The time of loading is in UTC, as in the service, and no flag for the rows' own times applies.
func (e *encoder) generate(n *node) error {
	switch {
	case n.generated != mc.CurrentTime || !n.Kind.IsTime():
		return n.errorf("it is generated by %s, which kmc-sink cannot compute, and the row has no value for it", n.generated)
	case n.Kind == mc.Date:
		e.record.Int(e.now.Unix() / secondsPerDay)
	case n.Kind == mc.DateTime:
		e.record.Int(e.now.UnixMilli())
	default:
		e.record.Timestamp(e.now.Unix(), int32(e.now.Nanosecond()))
	}
	return nil
}

// endCell keeps the cell just written, and measures it.
func (e *encoder) endCell(n *node) error {
	cell := e.record.Since(e.cellStart)
	n.cell = cell
	size := len(cell)
	if n.Kind.IsText() || n.Kind == mc.Binary || n.Kind == mc.JSON {
		size = len(cell.Bytes())
	}
	if size > e.maxCell {
		return e.tooLarge(n)
	}
	e.largestCell = max(e.largestCell, size)
	return nil
}

// item starts a value inside a cell. A short input can stand for a vast cell,
// such as [{},{},...] for wide structs, so the size is checked on the way.
func (e *encoder) item(n *node) error {
	if e.record.Len()-e.cellStart > e.maxCell {
		return e.tooLarge(n)
	}
	e.record.Item()
	return nil
}

func (e *encoder) tooLarge(n *node) error {
	return n.errorf("the value has more than the %d bytes of --max-cell-size", e.maxCell)
}
