package maxcompute

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"kpipe/internal/value"
)

// The tags that end a record and that make up a block's trailer.
const (
	tagEndRecord = "\x80\xc0\xff\x7f"
	tagCount     = "\xf0\xff\xff\x7f"
	tagChecksum  = "\xf8\xff\xff\x7f"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record builds one row in the tunnel's format, which borrows Protobuf's
// varints but is not Protobuf. Call Column and a value's method for each column
// that is not NULL, in the table's order; then AppendTo.
//
// The checksum covers the values in another form than the one sent. Record
// gathers that form beside the wire bytes and sums it in one call, which is
// several times faster than a call for each value.
type Record struct {
	wire   []byte
	summed []byte
}

// Reset starts a new row.
func (r *Record) Reset() { r.wire, r.summed = r.wire[:0], r.summed[:0] }

// Len is the size of the row so far.
func (r *Record) Len() int { return len(r.wire) }

// Mark returns a place to Rewind to.
func (r *Record) Mark() Position { return Position{len(r.wire), len(r.summed)} }

// Rewind drops what was written after a Mark.
func (r *Record) Rewind(p Position) { r.wire, r.summed = r.wire[:p.data], r.summed[:p.sums] }

// Since returns the bytes written after the row had the given length.
func (r *Record) Since(length int) Value { return r.wire[length:] }

// A Tag says which column a value is in.
type Tag struct{ number, wireType uint32 }

// ColumnTag returns the tag of the column with the given index, counted from 0.
func ColumnTag(index int, t *value.Type) Tag {
	tag := Tag{number: uint32(index + 1), wireType: 2}
	switch {
	case isVarint(t):
		tag.wireType = 0
	case t.Kind == value.Double:
		tag.wireType = 1
	case t.Kind == value.Float:
		tag.wireType = 5
	}
	return tag
}

func isVarint(t *value.Type) bool {
	return t.Kind == value.Boolean || t.Kind.IsInteger() || t.Kind == value.Date || IsDateTime(t)
}

// Column starts a column's value.
func (r *Record) Column(tag Tag) {
	r.wire = binary.AppendUvarint(r.wire, uint64(tag.number<<3|tag.wireType))
	r.summed = binary.LittleEndian.AppendUint32(r.summed, tag.number)
}

// Bool writes a BOOLEAN.
func (r *Record) Bool(v bool) {
	var b byte
	if v {
		b = 1
	}
	r.wire, r.summed = append(r.wire, b), append(r.summed, b)
}

// Int writes an integer of any width.
func (r *Record) Int(v int64) {
	r.wire = binary.AppendVarint(r.wire, v)
	r.summed = binary.LittleEndian.AppendUint64(r.summed, uint64(v))
}

// Float writes a FLOAT.
func (r *Record) Float(v float32) {
	r.wire = binary.LittleEndian.AppendUint32(r.wire, math.Float32bits(v))
	r.summed = binary.LittleEndian.AppendUint32(r.summed, math.Float32bits(v))
}

// Double writes a DOUBLE.
func (r *Record) Double(v float64) {
	r.wire = binary.LittleEndian.AppendUint64(r.wire, math.Float64bits(v))
	r.summed = binary.LittleEndian.AppendUint64(r.summed, math.Float64bits(v))
}

// Bytes writes text of any kind, a BINARY, or a DECIMAL's digits.
func (r *Record) Bytes(v []byte) {
	r.wire = append(binary.AppendUvarint(r.wire, uint64(len(v))), v...)
	r.summed = append(r.summed, v...)
}

// Time writes a value of any time type, and drops the digits that it does not keep.
// The wall clock of a DATE or TIMESTAMP_NTZ is given as a time in UTC.
func (r *Record) Time(t *value.Type, at time.Time) {
	switch {
	case t.Kind == value.Date:
		r.Int(at.Truncate(24*time.Hour).Unix() / value.SecondsPerDay)
	case IsDateTime(t):
		r.Int(at.UnixMilli())
	default:
		r.Int(at.Unix())
		r.wire = binary.AppendVarint(r.wire, int64(at.Nanosecond()))
		r.summed = binary.LittleEndian.AppendUint32(r.summed, uint32(at.Nanosecond()))
	}
}

// Count starts an ARRAY of n items. A MAP is an array of keys and then one of
// values; a STRUCT is an item for each field, with no count.
func (r *Record) Count(n int) { r.wire = binary.AppendUvarint(r.wire, uint64(n)) }

// Item starts an item whose value follows.
func (r *Record) Item() { r.wire = append(r.wire, 0) }

// NullItem writes an item that is NULL.
func (r *Record) NullItem() { r.wire = append(r.wire, 1) }

// AppendTo ends the row and adds it to rows.
func (r *Record) AppendTo(rows *Rows) {
	sum := crc32.Checksum(r.summed, castagnoli)
	rows.Data = binary.AppendUvarint(append(append(rows.Data, r.wire...), tagEndRecord...), uint64(sum))
	rows.sums = binary.LittleEndian.AppendUint32(rows.sums, sum)
}

// Value is one encoded value.
type Value []byte

// Int reads back what Record.Int wrote.
func (v Value) Int() int64 {
	n, _ := binary.Varint(v)
	return n
}

// Time reads back what Record.Time wrote, without the nanoseconds of a timestamp.
func (v Value) Time(t *value.Type) time.Time {
	switch {
	case t.Kind == value.Date:
		return time.Unix(v.Int()*value.SecondsPerDay, 0).UTC()
	case IsDateTime(t):
		return time.UnixMilli(v.Int()).UTC()
	}
	return time.Unix(v.Int(), 0).UTC()
}

// Bytes reads back what Record.Bytes wrote.
func (v Value) Bytes() []byte {
	_, size := binary.Uvarint(v)
	return v[size:]
}

// Rows is a run of finished records.
type Rows struct {
	Data []byte
	sums []byte // each record's checksum
}

// Count is the number of records.
func (r *Rows) Count() int { return len(r.sums) / 4 }

// Position is a place between two records, or inside a Record. The zero Position is the start.
type Position struct{ data, sums int }

// End is the position after the last record.
func (r *Rows) End() Position { return Position{len(r.Data), len(r.sums)} }

// Truncate drops the records from p on, and keeps their memory.
func (r *Rows) Truncate(p Position) { r.Data, r.sums = r.Data[:p.data], r.sums[:p.sums] }

// Append adds the records of src between two positions.
func (r *Rows) Append(src *Rows, from, to Position) {
	r.Data = append(r.Data, src.Data[from.data:to.data]...)
	r.sums = append(r.sums, src.sums[from.sums:to.sums]...)
}

// Memory is the number of bytes that r holds on to.
func (r *Rows) Memory() int { return cap(r.Data) + cap(r.sums) }

// Trailer counts and sums the records of one block.
type Trailer struct {
	Count int64
	sum   uint32
}

// Add notes that rows come next in the block.
func (t *Trailer) Add(rows *Rows) {
	t.Count += int64(rows.Count())
	t.sum = crc32.Update(t.sum, castagnoli, rows.sums)
}

// Bytes returns what ends the block.
func (t Trailer) Bytes() []byte {
	b := binary.AppendVarint([]byte(tagCount), t.Count)
	return binary.AppendUvarint(append(b, tagChecksum...), uint64(t.sum))
}
