package maxcompute

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	// Short is the first length or count that takes more than one byte.
	Short = 0x80

	draftBytes = 16 << 10
)

// Room is the memory of one Draft at a time. Any uint16 is a place in it with
// a word after it, which spares the bounds checks.
type Room struct{ wire, summed [1<<16 + 8]byte }

// Draft writes the same bytes as Record, for small rows and the commonest
// values, and much faster: its room never grows, and each method returns the
// draft that follows, so the lengths stay in registers. Going back to an
// earlier draft undoes what came after it.
type Draft struct {
	room         *Room
	wire, summed uint16
}

// Draft starts a row.
func (r *Room) Draft() Draft { return Draft{room: r} }

// Len is the size of the row so far.
func (d Draft) Len() int { return int(d.wire) }

// Full reports whether the row has outgrown a draft. Ask after each value.
func (d Draft) Full() bool { return d.wire|d.summed >= draftBytes }

// Head is what comes before a value.
type Head struct {
	wire, summed         [4]byte
	wireSize, summedSize uint16
}

// ColumnHead is what Record.Column writes.
func ColumnHead(index int, kind Kind) (h Head) {
	var r Record
	r.Column(index, kind)
	h.wireSize, h.summedSize = uint16(copy(h.wire[:], r.wire)), uint16(copy(h.summed[:], r.summed))
	return h
}

// ItemHead is what Record.Item writes.
func ItemHead() Head { return Head{wireSize: 1} }

// Start starts a column or an item.
func (d Draft) Start(h *Head) Draft {
	*(*[4]byte)(d.room.wire[d.wire:]) = h.wire
	*(*[4]byte)(d.room.summed[d.summed:]) = h.summed
	return Draft{d.room, d.wire + h.wireSize, d.summed + h.summedSize}
}

// Bool is Record.Bool.
func (d Draft) Bool(v bool) Draft {
	var b byte
	if v {
		b = 1
	}
	d.room.wire[d.wire], d.room.summed[d.summed] = b, b
	return Draft{d.room, d.wire + 1, d.summed + 1}
}

// Int is Record.Int.
func (d Draft) Int(v int64) Draft {
	binary.LittleEndian.PutUint64(d.room.summed[d.summed:], uint64(v))
	return Draft{d.room, d.wire + uint16(binary.PutUvarint(d.room.wire[d.wire:], uint64(v<<1^v>>63))), d.summed + 8}
}

// Double is Record.Double.
func (d Draft) Double(v float64) Draft {
	binary.LittleEndian.PutUint64(d.room.wire[d.wire:], math.Float64bits(v))
	binary.LittleEndian.PutUint64(d.room.summed[d.summed:], math.Float64bits(v))
	return Draft{d.room, d.wire + 8, d.summed + 8}
}

// Timestamp is Record.Timestamp.
func (d Draft) Timestamp(seconds int64, nanos int32) Draft {
	d = d.Int(seconds)
	binary.LittleEndian.PutUint32(d.room.summed[d.summed:], uint32(nanos))
	return Draft{d.room, d.wire + uint16(binary.PutVarint(d.room.wire[d.wire:], int64(nanos))), d.summed + 4}
}

// BytesBefore is Record.Bytes for the text before the first end, which it
// seeks while it copies. It also returns that length, or -1 if there is no end.
func (d Draft) BytesBefore(text *[Short]byte, end byte) (Draft, int) {
	const each = 0x0101010101010101
	for n := uint16(0); n < Short; n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		binary.LittleEndian.PutUint64(d.room.wire[d.wire+1+n:], word)
		binary.LittleEndian.PutUint64(d.room.summed[d.summed+n:], word)
		word ^= each * uint64(end)
		if zeros := (word - each) &^ word & (each * 0x80); zeros != 0 { // exact for the lowest byte
			n += uint16(bits.TrailingZeros64(zeros) / 8)
			d.room.wire[d.wire] = byte(n)
			return Draft{d.room, d.wire + 1 + n, d.summed + n}, int(n)
		}
	}
	return d, -1
}

// Array starts an ARRAY. Once its items are written, call SetCount on d, not on the result.
func (d Draft) Array() Draft { return Draft{d.room, d.wire + 1, d.summed} }

// SetCount completes the array that starts at d, unless n is too large for a draft.
func (d Draft) SetCount(n int) bool {
	d.room.wire[d.wire] = byte(n)
	return n < Short
}

// Append adds what r has written since a Mark, or as much as makes the draft Full.
func (d Draft) Append(r *Record, since Position) Draft {
	d.wire += uint16(copy(d.room.wire[d.wire:draftBytes], r.wire[since.data:]))
	d.summed += uint16(copy(d.room.summed[d.summed:draftBytes], r.summed[since.sums:]))
	return d
}

// AppendTo is Record.AppendTo.
func (d Draft) AppendTo(rows *Rows) { rows.add(d.room.wire[:d.wire], d.room.summed[:d.summed]) }
