package load

import (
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
	record   mc.Record
	arena    stream.Arena
	columns  []stream.Member
	scratch  []byte
	digits   []byte
	cells    []mc.Value // by slot, where the plan's partitions need them
	cellEnd  int        // the length of the record at which the current cell is too large
	specs    map[string]string

	holdsBytes  bool // base64 forms in the current row are bytes, not payload that looks like them
	largestCell int
	ignored     int64 // fields that the current row has lost to --ignore-unknown
}

func newEncoder(cfg *config, p *plan) *encoder {
	return &encoder{
		config: cfg, plan: p,
		root:     newNode(&mc.Type{Kind: mc.Struct, Fields: p.slots}, ""),
		messages: map[protoreflect.MessageDescriptor]*message{},
		cells:    make([]mc.Value, len(p.slots)),
		specs:    map[string]string{},
	}
}

// encode adds a row to out, or says why it cannot.
func (e *encoder) encode(row *stream.Row, out *output) error {
	e.arena.Reset()
	e.record.Reset()
	e.largestCell, e.ignored = 0, 0
	e.holdsBytes = !row.IsRecord() || row.Get(stream.ByteColumns) != nil
	clear(e.root.values)
	if err := e.gather(row); err != nil {
		return err
	}
	var m *message
	if e.protobuf != nil {
		var err error
		if m, err = e.readMessage(row); err != nil {
			return err
		}
	}
	stored := len(e.plan.table.Columns)
	for i := range stored {
		if err := e.cell(i, m); err != nil {
			return err
		}
	}
	// The other slots are written only to be read back as partition values.
	columnsEnd := e.record.Mark()
	for i := stored; i < len(e.cells); i++ {
		if err := e.cell(i, m); err != nil {
			return err
		}
	}
	partition, err := e.partition()
	if err != nil {
		return err
	}
	e.record.Rewind(columnsEnd)
	if e.record.Len() > mc.MaxRowBytes {
		return fmt.Errorf("the row has more than the %d bytes that the service takes", mc.MaxRowBytes)
	}
	e.record.AppendTo(&out.rows)
	out.placed = append(out.placed, placedRow{out.rows.End(), partition})
	out.largestCell = max(out.largestCell, e.largestCell)
	out.ignored += e.ignored
	return nil
}

// gather puts the row's JSON columns and its metadata in their slots.
func (e *encoder) gather(row *stream.Row) error {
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
	columns, err := e.jsonColumns(row, &e.columns)
	if err != nil {
		return err
	}
	if !e.byPosition {
		return e.place(e.root, columns)
	}
	if want := len(e.plan.table.Columns); len(columns) != want {
		return fmt.Errorf("the row has %d columns and the table %d; --by-position needs the same number", len(columns), want)
	}
	if op := row.Get(stream.Op); op != nil && string(op) != `"+I"` && findColumn(e.plan.slots, stream.Op.String()) != 0 {
		return errors.New("change rows load as a log, so with --by-position the table's first column must be op")
	}
	for i, m := range columns {
		e.root.values[i] = m.Value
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

// cell writes one slot, from the Protobuf message if that has a field for it.
func (e *encoder) cell(slot int, m *message) error {
	n, value := e.root.fields[slot], e.root.values[slot]
	var f *field
	if m != nil {
		f = m.byColumn[slot]
	}
	if f != nil && value != nil {
		return n.errorf("both a field of the message and something else go to it")
	}
	if f == nil && e.isNull(value) || f != nil && f.isNull() {
		e.cells[slot] = nil
		if n.notNull {
			return n.errorf("it is NOT NULL, and the row has no value for it")
		}
		return nil
	}
	e.record.Column(slot, n.Kind)
	start := e.record.Len()
	e.cellEnd = start + e.maxCell
	var err error
	switch {
	case f != nil:
		err = e.field(f)
	case !e.holdsBytes && value[0] == '{' && slices.Contains(e.plan.metadata, slot): // a key is no payload
		e.holdsBytes = true
		err = e.json(n, value)
		e.holdsBytes = false
	default:
		err = e.json(n, value)
	}
	if err != nil {
		return err
	}
	cell := e.record.Since(start)
	if len(e.plan.levels) > 0 {
		e.cells[slot] = cell
	}
	if size := len(cell); size > e.largestCell {
		if n.Kind.IsText() || n.Kind == mc.Binary || n.Kind == mc.JSON {
			size = len(cell.Bytes())
		}
		if size > e.maxCell {
			return e.tooLarge(n)
		}
		e.largestCell = max(e.largestCell, size)
	}
	return nil
}

// item starts a value inside a cell. A short input can stand for a vast cell,
// such as [{},{},...] for wide structs, so the size is checked on the way.
func (e *encoder) item(n *node) error {
	if e.record.Len() > e.cellEnd {
		return e.tooLarge(n)
	}
	e.record.Item()
	return nil
}

func (e *encoder) tooLarge(n *node) error {
	return n.errorf("the value has more than the %d bytes of --max-cell-size", e.maxCell)
}
