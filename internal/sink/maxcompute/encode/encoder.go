package encode

import (
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
	"kpipe/internal/table"
	"kpipe/internal/value"
)

// A Batch is a run of encoded rows.
type Batch struct {
	Table       *mc.Table // what they were encoded for
	Records     mc.Rows
	Rows        []Row
	LargestCell int
	Ignored     int64  // values that --ignore-unknown left out
	UnknownEnum string // describes an enum value that was stored as its number, if one was
}

// A Row is one record of a Batch.
type Row struct {
	End       mc.Position
	Partition string
}

// Truncate keeps the first n rows.
func (b *Batch) Truncate(n int) {
	var end mc.Position
	if n > 0 {
		end = b.Rows[n-1].End
	}
	b.Records.Truncate(end)
	b.Rows = b.Rows[:n]
}

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() {
	b.Truncate(0)
	*b = Batch{Records: b.Records, Rows: b.Rows}
}

// An Encoder adds rows to batches by one plan. It is not safe for concurrent use.
type Encoder struct {
	// Now is the time of loading.
	Now time.Time
	// Final says that the table and the descriptors have been updated for these rows, as far as
	// they can be. Until then a field that is unknown is never left out.
	Final bool

	plan    *Plan
	root    *node
	columns []column // by slot
	stamps  []stamp
	members []stream.Member

	cells      cellWriter
	json       jsonWriter
	protobuf   protobufWriter
	partitions partitioner
}

// A column is a top-level node.
type column struct {
	*node
	tag              mc.Tag
	generated        string // the expression for a value that the row leaves out
	choosesPartition bool
	cell             mc.Value // as last written, if it chooses the partition
}

// A stamp is a time column that a flat row's time attribute, such as __timestamp__, goes to by its name.
// Its numbers are then known to be milliseconds, while those of an ordinary field are not.
type stamp struct {
	*node
	attribute stream.Attribute
}

// NewEncoder returns an encoder for one goroutine.
func NewEncoder(p *Plan) *Encoder {
	e := &Encoder{plan: p, root: p.newRoot(), cells: cellWriter{Options: p.Options}}
	for slot, n := range e.root.fields {
		e.columns = append(e.columns, column{node: n, tag: mc.ColumnTag(slot, &n.Type), generated: p.Table.Generated[n.path]})
	}
	for _, level := range p.Layout.Levels {
		e.columns[level.Slot].choosesPartition = true
		if level.FromLoadTime {
			e.columns[level.Slot].generated = mc.CurrentTime
		}
	}
	for _, a := range table.TimeAttributes {
		if i := table.Find(p.Layout.Slots, a.String()); i >= 0 && e.columns[i].Kind.HasDate() && !e.columns[i].IsDeclared() {
			e.stamps = append(e.stamps, stamp{e.columns[i].node, a})
		}
	}
	if p.Layout.UsesAttributes() {
		e.root.preset = make([][]byte, len(e.columns))
	}
	e.json = jsonWriter{cells: &e.cells, shape: p.Shape}
	e.protobuf = protobufWriter{cells: &e.cells, plan: p, root: e.root, bound: map[protoreflect.MessageDescriptor]*message{}}
	e.partitions = partitioner{Options: p.Options, layout: p.Layout, columns: e.columns, names: map[string]string{}}
	return e
}

// Encode adds a row to a batch, or says why it cannot.
func (e *Encoder) Encode(row *stream.Row, batch *Batch) error {
	record := &e.cells.record
	e.cells.startRow(batch.LargestCell)
	m, err := e.read(row)
	if err != nil {
		return err
	}
	stored := len(e.plan.Table.Columns)
	if err := e.write(0, stored, m); err != nil {
		return err
	}
	// The other slots are written only to be read back as partition values.
	columnsEnd := record.Mark()
	if err := e.write(stored, len(e.columns), m); err != nil {
		return err
	}
	partition, err := e.partitions.choose(e.Now)
	if err != nil {
		return err
	}
	record.Rewind(columnsEnd)
	if record.Len() > mc.MaxRowBytes {
		return fmt.Errorf("the row has more than the %d bytes that the service takes", mc.MaxRowBytes)
	}
	record.AppendTo(&batch.Records)
	batch.Rows = append(batch.Rows, Row{batch.Records.End(), partition})
	batch.Table, batch.LargestCell = e.plan.Table, e.cells.largest
	batch.Ignored += e.json.ignored + e.protobuf.ignored
	if e.protobuf.unknownEnum != "" {
		batch.UnknownEnum = e.protobuf.unknownEnum
	}
	return nil
}

// read puts the row's attributes and JSON columns in their slots, and reads its Protobuf message if it has one.
func (e *Encoder) read(row *stream.Row) (*message, error) {
	p := e.plan
	if e.root.preset != nil {
		if err := p.Layout.PlaceAttributes(e.root.preset, row, e.Now, &e.cells.arena); err != nil {
			return nil, err
		}
	}
	for _, s := range e.stamps {
		s.Unit = 0
		if !row.IsRecord() && row.Get(s.attribute) != nil {
			s.Unit = value.Millis
		}
	}
	members, err := p.Shape.JSONColumns(row, &e.members)
	if err != nil {
		return nil, err
	}
	e.json.startRow(row, p.IgnoreUnknown && (e.Final || !p.Shape.Evolve))
	if p.ByPosition {
		return nil, e.placeByPosition(row, members)
	}
	if err := e.json.place(e.root, members); err != nil || p.Messages == nil {
		return nil, err
	}
	return e.protobuf.read(row, e.Final)
}

func (e *Encoder) placeByPosition(row *stream.Row, members []stream.Member) error {
	e.members = append(e.members[:0], members...)
	members = stream.Distinct(e.members)
	t := e.plan.Table
	leavesOutGenerated := len(members) == len(t.Columns)-len(t.Generated)
	if len(members) != len(t.Columns) && !leavesOutGenerated {
		return fmt.Errorf("the row has %d columns and the table %d; --by-position needs the same number", len(members), len(t.Columns))
	}
	if op := row.Get(stream.Op); op != nil && string(op) != `"+I"` && table.Find(t.Columns, stream.Op.String()) != 0 {
		return errors.New("change rows load as a log, so with --by-position the table's first column must be op")
	}
	clear(e.root.values)
	copy(e.root.values, e.root.preset)
	for slot := range t.Columns {
		if e.columns[slot].generated == "" || !leavesOutGenerated {
			e.root.values[slot], members = members[0].Value, members[1:]
		}
	}
	return nil
}

// write writes some slots, each from the Protobuf message if there is one with a field for it.
func (e *Encoder) write(from, to int, m *message) (err error) {
	columns, values := e.columns[from:to], e.root.values[from:to]
	for i := range columns {
		c, json := &columns[i], values[i]
		null := e.plan.Shape.IsNull(json)
		var f *field
		if m != nil && m.byColumn[from+i] != nil {
			if json != nil {
				return c.errorf("both a field of the message and something else go to it")
			}
			f = m.byColumn[from+i]
			null = f.isNull(&e.protobuf.record)
		}
		if null && c.generated == "" {
			if c.NotNull {
				return c.errorf("it is NOT NULL, and the row has no value for it")
			}
			c.cell = nil
			continue
		}
		e.cells.startCell(c.tag)
		switch {
		case null:
			err = e.cells.generate(c, e.Now)
		case f != nil:
			err = e.protobuf.writeField(f, &e.protobuf.record)
		default:
			err = e.json.write(c.node, json)
		}
		if err == nil && (c.choosesPartition || e.cells.size() > e.cells.largest) {
			err = e.cells.endCell(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
